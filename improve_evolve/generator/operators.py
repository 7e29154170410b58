"""The kinds of small edit. Each takes a place in the syntax tree, and gives the edits that fit."""

import ast
import itertools
from collections.abc import Callable, Iterator

from .primitives import primitive
from .syntax import ATOMS, Edit, Site, last_name

# What each operator may have been meant to be, the likeliest first.
ARITHMETIC: dict[type[ast.AST], list[str]] = {
    ast.Add: ["-", "*"],
    ast.Sub: ["+"],
    ast.Mult: ["+", "/", "//", "**"],
    ast.Div: ["//", "*"],
    ast.FloorDiv: ["/", "%", "*"],
    ast.Mod: ["//"],
    ast.Pow: ["*"],
    ast.BitAnd: ["|", "^"],
    ast.BitOr: ["&", "^"],
    ast.BitXor: ["&", "|"],
    ast.LShift: [">>"],
    ast.RShift: ["<<"],
}
COMPARISONS: dict[type[ast.AST], list[str]] = {
    ast.Lt: ["<=", ">", ">=", "!="],
    ast.LtE: ["<", ">=", ">", "=="],
    ast.Gt: [">=", "<", "<=", "!="],
    ast.GtE: [">", "<=", "<", "=="],
    ast.Eq: ["!=", "<=", ">="],
    ast.NotEq: ["==", "<", ">"],
    ast.Is: ["is not", "=="],
    ast.IsNot: ["is", "!="],
    ast.In: ["not in"],
    ast.NotIn: ["in"],
}
# Functions and methods that are mistaken for one another.
FAMILIES = (
    ("min", "max", "sum", "len"),
    ("any", "all"),
    ("int", "float", "round", "abs"),
    ("floor", "ceil", "trunc"),
    ("sorted", "reversed", "list", "set", "tuple"),
    ("lower", "upper", "casefold", "title"),
    ("strip", "lstrip", "rstrip"),
    ("startswith", "endswith"),
    ("find", "rfind", "index"),
    ("split", "rsplit"),
    ("partition", "rpartition"),
    ("ljust", "rjust"),
    ("append", "extend"),
    ("keys", "values", "items"),
    ("pop", "popleft"),
    ("add", "discard", "remove"),
    ("union", "intersection", "difference"),
    ("bisect_left", "bisect_right"),
    ("isdigit", "isalpha", "isalnum"),
    ("str", "repr"),
)
WRAPPERS = (
    "abs({})",
    "len({})",
    "sorted({})",
    "list({})",
    "int({})",
    "max(0, {})",
    "{}.lower()",
    "{}.strip()",
)
FALLBACKS = ("0", "None", "[]", '""', "False", "True")  # what an early return may give
COMPUTED = (ast.Name, ast.Call, ast.BinOp, ast.Attribute, ast.Subscript)
ASSIGNABLE = (ast.Name, ast.Attribute, ast.Subscript)
MOST_SWAPPED = 5  # of a call's arguments or a tuple's items


def operator(site: Site) -> Iterator[Edit]:
    """Another operator: `-` for `+`, `+=` for `=`, `or` for `and`, or `continue` for `break`."""
    node = site.node
    if isinstance(node, ast.BinOp):
        for symbol in ARITHMETIC.get(type(node.op), []):
            yield site.source.between(node.left, node.right, symbol)
    elif isinstance(node, ast.AugAssign):
        for symbol in ARITHMETIC.get(type(node.op), []):
            yield site.source.between(node.target, node.value, f"{symbol}=")
        yield site.source.between(node.target, node.value, "=")
    elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ASSIGNABLE):
        yield site.source.between(node.targets[-1], node.value, "+=")
    elif isinstance(node, ast.BoolOp):
        opposite = "or" if isinstance(node.op, ast.And) else "and"
        for left, right in itertools.pairwise(node.values):
            yield site.source.between(left, right, opposite)
    elif isinstance(node, ast.Break):
        yield site.become("continue")
    elif isinstance(node, ast.Continue):
        yield site.become("break")


def comparison(site: Site) -> Iterator[Edit]:
    """Another comparison, or `not` before a condition that is no comparison."""
    node = site.node
    if isinstance(node, ast.Compare):
        sides = itertools.pairwise([node.left, *node.comparators])
        for kind, (left, right) in zip(node.ops, sides, strict=True):
            for symbol in COMPARISONS[type(kind)]:
                yield site.source.between(left, right, symbol)
    elif isinstance(node, ast.expr) and getattr(site.parent, "test", None) is node:
        yield site.become(f"not {site.source.operand(node)}")


def off_by_one(site: Site) -> Iterator[Edit]:
    """One more, or one less."""
    node = site.node
    if isinstance(node, ast.Constant) and type(node.value) is int:
        for value in (node.value + 1, node.value - 1):
            yield site.become(str(value), atom=value >= 0)
        return
    if not site.is_value or not isinstance(node, COMPUTED) or site.is_owner:
        return
    # In `x + 2` the constant itself is moved, so neither `x` nor the sum is shifted again.
    if isinstance(site.parent, ast.BinOp) and is_shifted(site.parent):
        return
    if isinstance(node, ast.BinOp) and is_shifted(node):
        if site.source.of(node.right) == "1":
            yield site.become(site.source.of(node.left), atom=isinstance(node.left, ATOMS))
        return
    yield site.become(f"{site.text} + 1", atom=False)
    yield site.become(f"{site.text} - 1", atom=False)


def is_shifted(node: ast.BinOp) -> bool:
    return isinstance(node.op, ast.Add | ast.Sub) and isinstance(node.right, ast.Constant)


def swap(site: Site) -> Iterator[Edit]:
    """Two arguments, items, operands or branches change places."""
    node = site.node
    source = site.source
    parts: list[ast.expr] = []
    if isinstance(node, ast.Call):
        parts = node.args
    elif isinstance(node, ast.Tuple):
        parts = node.elts
    elif isinstance(node, ast.BinOp):
        parts = [node.left, node.right]
    elif isinstance(node, ast.IfExp):
        parts = [node.body, node.orelse]
    for left, right in itertools.combinations(parts[:MOST_SWAPPED], 2):
        start, left_end = source.span(left)
        right_start, end = source.span(right)
        middle = source.text[left_end:right_start]
        yield Edit(start, end, source.of(right) + middle + source.of(left))


def name(site: Site) -> Iterator[Edit]:
    """Another constant, another local name, or another attribute of the same object."""
    node = site.node
    if isinstance(node, ast.Name) and site.is_value:
        constants = [defined for defined, _ in site.source.definitions() if defined.isupper()]
        if node.id in constants:
            yield from map(site.become, constants)
        else:
            yield from map(site.become, site.variables)
    elif isinstance(node, ast.Attribute):
        owner = ast.dump(node.value)
        for other in ast.walk(site.source.tree):
            if isinstance(other, ast.Attribute) and ast.dump(other.value) == owner:
                yield site.source.rename(node, other.attr)


def related(site: Site) -> Iterator[Edit]:
    """A call of another function or method of the same family."""
    if not isinstance(site.node, ast.Call):
        return
    called = site.node.func
    if not isinstance(called, ast.Name | ast.Attribute):
        return
    for family in FAMILIES:
        if last_name(called) in family:
            for relative in family:
                yield site.source.rename(called, relative)


def constant(site: Site) -> Iterator[Edit]:
    """The other truth value; or in place of a number 0, 1, a local name or its negative."""
    node = site.node
    if not isinstance(node, ast.Constant) or not site.is_value:
        return
    if isinstance(node.value, bool):
        yield site.become(str(not node.value))
    elif isinstance(node.value, int | float):
        yield from map(site.become, ["0", "1", *site.variables])
        yield site.become(f"-{site.text}", atom=False)


def unwrap(site: Site) -> Iterator[Edit]:
    """An operation or a call gives way to one of its operands."""
    node = site.node
    operands: list[ast.expr] = []
    if isinstance(node, ast.UnaryOp):
        operands = [node.operand]
    elif isinstance(node, ast.BinOp):
        operands = [node.left, node.right]
    elif isinstance(node, ast.BoolOp):
        operands = node.values
    elif isinstance(node, ast.Call) and site.is_value:
        operands = node.args[:1]
        if isinstance(node.func, ast.Attribute):
            operands.append(node.func.value)
    for operand in operands:
        yield site.become(site.source.of(operand), atom=isinstance(operand, ATOMS))


def wrap(site: Site) -> Iterator[Edit]:
    """A call around a value."""
    node = site.node
    if not site.is_value or not isinstance(node, COMPUTED):
        return
    for form in WRAPPERS:
        if form.startswith("{}"):
            yield site.become(form.format(site.source.operand(node)))
        else:
            yield site.become(form.format(site.text))


def guard(site: Site) -> Iterator[Edit]:
    """Return early, before a statement, where a name that it reads is empty or None."""
    node = site.node
    if not isinstance(node, ast.stmt) or site.parent is not site.function:
        return
    start, _ = site.source.span(node)
    line_start = site.source.starts[node.lineno - 1]
    indent = site.source.text[line_start:start]
    if indent.strip():  # the statement does not begin its line
        return
    step = " " * (node.col_offset - site.function.col_offset)
    if "\t" in indent:
        step = "\t"
    next_line = site.source.newline + indent
    read = names_read(node)
    for variable in site.variables:
        if variable not in read:
            continue
        tests = (f"not {variable}", f"{variable} is None")
        for test, result in itertools.product(tests, FALLBACKS):
            yield Edit(start, start, f"if {test}:{next_line}{step}return {result}{next_line}")


def names_read(statement: ast.stmt) -> set[str]:
    names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
    return {node.id for node in names if isinstance(node.ctx, ast.Load)}


OPERATORS: dict[str, Callable[[Site], Iterator[Edit]]] = {
    "primitive": primitive,
    "operator": operator,
    "comparison": comparison,
    "off-by-one": off_by_one,
    "swap": swap,
    "name": name,
    "related": related,
    "constant": constant,
    "unwrap": unwrap,
    "wrap": wrap,
    "guard": guard,
}
