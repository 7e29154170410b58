"""Syntax trees tied to their text, so that an edit changes its own characters and no others."""

import ast
import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

Function = ast.FunctionDef | ast.AsyncFunctionDef
# The expressions that can stand anywhere without brackets.
ATOMS = (
    ast.Name,
    ast.Constant,
    ast.Call,
    ast.Attribute,
    ast.Subscript,
    ast.List,
    ast.Dict,
    ast.Set,
    ast.ListComp,
)
LINE_END = re.compile(r"\r\n?|\n")
AROUND_AN_OPERATOR = re.compile(
    r"""
      \#[^\r\n]*  # a comment
    | [()]        # the bracket of an operand
    | \\          # a backslash that continues the line
    """,
    re.VERBOSE,
)


class Edit(NamedTuple):
    start: int
    end: int
    text: str


class Source:
    """A module's text and its tree. Raises SyntaxError where the text does not parse."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tree = ast.parse(text)
        self.starts = [0] + [line_end.end() for line_end in LINE_END.finditer(text)]  # of lines
        self.newline = "\r\n" if "\r\n" in text else "\n"

    def offset(self, line: int, column: int) -> int:
        """The place in the text of a line and column of the tree, which counts UTF-8 bytes."""
        start = self.starts[line - 1]
        before = self.text[start : start + column].encode()[:column]
        return start + len(before.decode())

    def span(self, node: ast.expr | ast.stmt) -> tuple[int, int]:
        start = self.offset(node.lineno, node.col_offset)
        end = self.offset(node.end_lineno or 0, node.end_col_offset or 0)
        return start, end

    def of(self, node: ast.expr | ast.stmt) -> str:
        start, end = self.span(node)
        return self.text[start:end]

    def operand(self, node: ast.expr) -> str:
        """A node's text, in brackets unless it can stand anywhere without them."""
        if isinstance(node, ATOMS):
            return self.of(node)
        return f"({self.of(node)})"

    def replace(self, node: ast.expr | ast.stmt, text: str) -> Edit:
        start, end = self.span(node)
        return Edit(start, end, text)

    def rename(self, node: ast.Name | ast.Attribute, name: str) -> Edit:
        """Replace a name, or what follows the last dot."""
        _, end = self.span(node)
        return Edit(end - len(last_name(node)), end, name)

    def between(self, left: ast.expr, right: ast.expr, symbol: str) -> Edit:
        """Replace the operator between two operands, and leave the brackets and comments there."""
        _, start = self.span(left)
        end, _ = self.span(right)
        gap = AROUND_AN_OPERATOR.sub(lambda found: " " * len(found[0]), self.text[start:end])
        blanks_before = len(gap) - len(gap.lstrip())
        return Edit(start + blanks_before, start + len(gap.rstrip()), symbol)

    def definitions(self) -> Iterator[tuple[str, ast.expr]]:
        """The values that names get on import: a module's and a class's constants, and defaults."""
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Module | ast.ClassDef):
                yield from assignments(node.body)
            elif isinstance(node, ast.arguments):
                yield from defaults(node)

    def sites(self, lines: Container[int]) -> Iterator["Site"]:
        """Each expression and statement that starts on these lines.

        Annotations and formatted strings are left out.
        """

        def walk(parent: ast.AST, function: Function | None) -> Iterator[Site]:
            if isinstance(parent, Function):
                function = parent
            annotations = (getattr(parent, "annotation", None), getattr(parent, "returns", None))
            for node in ast.iter_child_nodes(parent):
                if node in annotations or isinstance(node, ast.JoinedStr):
                    continue
                if isinstance(node, ast.expr | ast.stmt) and node.lineno in lines:
                    yield Site(self, node, parent, function)
                yield from walk(node, function)

        return walk(self.tree, None)


def last_name(node: ast.Name | ast.Attribute) -> str:
    """The `b` of `b` or of `a.b`."""
    if isinstance(node, ast.Name):
        return node.id
    return node.attr


def assignments(body: Sequence[ast.stmt]) -> Iterator[tuple[str, ast.expr]]:
    """Each plain name that these statements assign to, with its value."""
    for statement in body:
        if isinstance(statement, ast.Assign):
            targets = statement.targets
        elif isinstance(statement, ast.AnnAssign):
            targets = [statement.target]
        else:
            continue
        for target in targets:
            if isinstance(target, ast.Name) and statement.value:
                yield target.id, statement.value


def defaults(arguments: ast.arguments) -> Iterator[tuple[str, ast.expr]]:
    """Each parameter that has a default, with its value, from the last to the first."""
    parameters = arguments.posonlyargs + arguments.args + arguments.kwonlyargs
    values = arguments.defaults + arguments.kw_defaults
    for parameter, value in zip(reversed(parameters), reversed(values), strict=False):
        if value:
            yield parameter.arg, value


@dataclass(frozen=True)
class Site:
    """A place where an edit may be made: a node, and what is around it."""

    source: Source
    node: ast.expr | ast.stmt
    parent: ast.AST
    function: Function | None

    @property
    def line(self) -> int:
        return self.node.lineno

    @property
    def text(self) -> str:
        return self.source.of(self.node)

    @property
    def is_value(self) -> bool:
        """Whether this is an expression that is read, and neither called nor thrown away."""
        if not isinstance(self.node, ast.expr):
            return False
        written = isinstance(getattr(self.node, "ctx", None), ast.Store | ast.Del)
        called = isinstance(self.parent, ast.Call) and self.parent.func is self.node
        thrown_away = isinstance(self.parent, ast.Expr)
        return not (written or called or thrown_away)

    @property
    def is_owner(self) -> bool:
        """Whether this is the `a` of `a.b` or of `a[b]`."""
        if not isinstance(self.parent, ast.Attribute | ast.Subscript):
            return False
        return self.parent.value is self.node

    @property
    def variables(self) -> list[str]:
        """The parameters and local names of the function around this site."""
        if not self.function:
            return []
        parameters = []
        stored = []
        for node in ast.walk(self.function):
            if isinstance(node, ast.arg) and node.arg not in ("self", "cls"):
                parameters.append(node.arg)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                stored.append(node.id)
        return list(dict.fromkeys(parameters + stored))

    def become(self, text: str, *, atom: bool = True) -> Edit:
        """Replace the node. Text that is no atom gets brackets where its parent binds tightly."""
        start, end = self.source.span(self.node)
        whole = self.source.text
        bracketed = whole.endswith("(", 0, start) and whole.startswith(")", end)
        tight = self.is_owner or isinstance(self.parent, ast.BinOp | ast.UnaryOp | ast.Await)
        if tight and not atom and not bracketed:
            text = f"({text})"
        return Edit(start, end, text)
