"""The kinds of small edit. Each takes a place in the syntax tree, and gives the edits that fit there."""

import ast
import itertools
from collections.abc import Callable, Iterator

from .primitives import primitive
from .syntax import ATOMS, Edit, Site

ARITHMETIC: dict[type[ast.AST], str] = {
    ast.Add: "- *", ast.Sub: "+", ast.Mult: "+ / // **", ast.Div: "// *", ast.FloorDiv: "/ % *", ast.Mod: "//",
    ast.Pow: "*", ast.BitAnd: "| ^", ast.BitOr: "& ^", ast.BitXor: "& |", ast.LShift: ">>", ast.RShift: "<<",
}  # fmt: skip
COMPARISONS: dict[type[ast.AST], str] = {
    ast.Lt: "<=,>,>=,!=", ast.LtE: "<,>=,>,==", ast.Gt: ">=,<,<=,!=", ast.GtE: ">,<=,<,==", ast.Eq: "!=,<=,>=",
    ast.NotEq: "==,<,>", ast.Is: "is not,==", ast.IsNot: "is,!=", ast.In: "not in", ast.NotIn: "in",
}  # fmt: skip
FAMILIES = (
    "min max sum len", "any all", "int float round abs", "floor ceil trunc", "sorted reversed list set tuple",
    "lower upper casefold title", "strip lstrip rstrip", "startswith endswith", "find rfind index", "split rsplit",
    "partition rpartition", "ljust rjust", "append extend", "keys values items", "pop popleft", "add discard remove",
    "union intersection difference", "bisect_left bisect_right", "isdigit isalpha isalnum", "str repr",
)  # fmt: skip
WRAPPERS = ("abs({})", "len({})", "sorted({})", "list({})", "int({})", "max(0, {})", "{}.lower()", "{}.strip()")
FALLBACKS = ("0", "None", "[]", '""', "False", "True")


def operator(site: Site) -> Iterator[Edit]:
    node, between = site.node, site.source.between
    if isinstance(node, ast.BinOp):
        yield from (between(node.left, node.right, new) for new in ARITHMETIC.get(type(node.op), "").split())
    elif isinstance(node, ast.AugAssign):
        yield from (
            between(node.target, node.value, f"{new}=") for new in [*ARITHMETIC.get(type(node.op), "").split(), ""]
        )
    elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name | ast.Attribute | ast.Subscript):
        yield between(node.targets[-1], node.value, "+=")
    elif isinstance(node, ast.BoolOp):
        for left, right in itertools.pairwise(node.values):
            yield between(left, right, "or" if isinstance(node.op, ast.And) else "and")
    elif isinstance(node, ast.Break | ast.Continue):
        yield site.become("continue" if isinstance(node, ast.Break) else "break")


def comparison(site: Site) -> Iterator[Edit]:
    node = site.node
    if isinstance(node, ast.Compare):
        for kind, (left, right) in zip(node.ops, itertools.pairwise([node.left, *node.comparators]), strict=True):
            yield from (site.source.between(left, right, new) for new in COMPARISONS[type(kind)].split(","))
    elif isinstance(node, ast.expr) and getattr(site.parent, "test", None) is node:
        yield site.become(f"not {site.source.operand(node)}")


def off_by_one(site: Site) -> Iterator[Edit]:
    node, parent = site.node, site.parent
    if isinstance(node, ast.Constant):
        for step in (1, -1) if type(node.value) is int else ():
            yield site.become(str(value := ast.literal_eval(node) + step), atom=value >= 0)
    elif site.is_value and isinstance(node, ast.Name | ast.Call | ast.BinOp | ast.Attribute | ast.Subscript):
        if isinstance(parent, ast.Attribute | ast.Subscript) and parent.value is node:
            return
        if isinstance(parent, ast.BinOp) and is_shifted(parent):
            return
        if not (isinstance(node, ast.BinOp) and is_shifted(node)):  # there, the constant itself is moved
            yield from (site.become(f"{site.text} {sign} 1", atom=False) for sign in "+-")
        elif site.source.of(node.right) == "1":
            yield site.become(site.source.of(node.left), atom=isinstance(node.left, ATOMS))


def is_shifted(node: ast.BinOp) -> bool:
    return isinstance(node.op, ast.Add | ast.Sub) and isinstance(node.right, ast.Constant)


def swap(site: Site) -> Iterator[Edit]:
    node, source = site.node, site.source
    parts: list[ast.expr] = []
    if isinstance(node, ast.Call):
        parts = node.args
    elif isinstance(node, ast.Tuple):
        parts = node.elts
    elif isinstance(node, ast.BinOp):
        parts = [node.left, node.right]
    elif isinstance(node, ast.IfExp):
        parts = [node.body, node.orelse]
    for left, right in itertools.combinations(parts[:5], 2):
        (start, left_end), (right_start, end) = source.span(left), source.span(right)
        yield Edit(start, end, source.of(right) + source.text[left_end:right_start] + source.of(left))


def name(site: Site) -> Iterator[Edit]:
    node = site.node
    if isinstance(node, ast.Name) and site.is_value:
        constants = [name for name, _ in site.source.definitions() if name.isupper()]
        yield from map(site.become, constants if node.id in constants else site.variables)
    elif isinstance(node, ast.Attribute):
        owner, end = ast.dump(node.value), site.source.span(node)[1]
        for other in ast.walk(site.source.tree):
            if isinstance(other, ast.Attribute) and ast.dump(other.value) == owner:
                yield Edit(end - len(node.attr), end, other.attr)


def related(site: Site) -> Iterator[Edit]:
    if isinstance(site.node, ast.Call) and isinstance(called := site.node.func, ast.Name | ast.Attribute):
        word, end = called.id if isinstance(called, ast.Name) else called.attr, site.source.span(called)[1]
        for family in map(str.split, FAMILIES):
            yield from (Edit(end - len(word), end, other) for other in family if word in family)


def constant(site: Site) -> Iterator[Edit]:
    if not isinstance(node := site.node, ast.Constant) or not site.is_value:
        return
    if isinstance(node.value, bool):
        yield site.become(str(not node.value))
    elif isinstance(node.value, int | float):
        yield from map(site.become, ["0", "1", *site.variables])
        yield site.become(f"-{site.text}", atom=False)


def unwrap(site: Site) -> Iterator[Edit]:
    node = site.node
    inner: list[ast.expr] = []
    if isinstance(node, ast.UnaryOp):
        inner = [node.operand]
    elif isinstance(node, ast.BinOp):
        inner = [node.left, node.right]
    elif isinstance(node, ast.BoolOp):
        inner = node.values
    elif isinstance(node, ast.Call) and site.is_value:
        inner = node.args[:1] + ([node.func.value] if isinstance(node.func, ast.Attribute) else [])
    yield from (site.become(site.source.of(part), atom=isinstance(part, ATOMS)) for part in inner)


def wrap(site: Site) -> Iterator[Edit]:
    node = site.node
    if site.is_value and isinstance(node, ast.Name | ast.Call | ast.BinOp | ast.Attribute | ast.Subscript):
        for form in WRAPPERS:
            yield site.become(form.format(site.source.operand(node) if form.startswith("{}") else site.text))


def guard(site: Site) -> Iterator[Edit]:
    """Return early, before a statement, where a name that it reads is empty or None."""
    node, source = site.node, site.source
    start = source.span(node)[0]
    indent = source.text[source.starts[node.lineno - 1] : start]
    if not isinstance(node, ast.stmt) or site.parent is not site.function or indent.strip():
        return
    read = {part.id for part in ast.walk(node) if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Load)}
    inner = indent + ("\t" if "\t" in indent else " " * (node.col_offset - site.function.col_offset))
    for variable in filter(read.__contains__, site.variables):
        for test, result in itertools.product((f"not {variable}", f"{variable} is None"), FALLBACKS):
            yield Edit(start, start, f"if {test}:{source.newline}{inner}return {result}{source.newline}{indent}")


OPERATORS: dict[str, Callable[[Site], Iterator[Edit]]] = {
    "primitive": primitive, "operator": operator, "comparison": comparison, "off-by-one": off_by_one, "swap": swap,
    "name": name, "related": related, "constant": constant, "unwrap": unwrap, "wrap": wrap, "guard": guard,
}  # fmt: skip
