"""Syntax trees tied to their text, so that an edit changes its own characters and no others."""

import ast
import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import NamedTuple

Function = ast.FunctionDef | ast.AsyncFunctionDef
ATOMS = (ast.Name, ast.Constant, ast.Call, ast.Attribute, ast.Subscript, ast.List, ast.Dict, ast.Set, ast.ListComp)


class Edit(NamedTuple):
    start: int
    end: int
    text: str


class Source:
    def __init__(self, text: str) -> None:
        self.text, self.tree = text, ast.parse(text)
        self.starts = [0, *(match.end() for match in re.finditer(r"\r\n?|\n", text))]
        self.newline = "\r\n" if "\r\n" in text else "\n"

    def offset(self, line: int, column: int) -> int:
        start = self.starts[line - 1]  # the tree counts columns in UTF-8 bytes
        return start + len(self.text[start : start + column].encode()[:column].decode())

    def span(self, node: ast.expr | ast.stmt) -> tuple[int, int]:
        return self.offset(node.lineno, node.col_offset), self.offset(node.end_lineno or 0, node.end_col_offset or 0)

    def of(self, node: ast.expr | ast.stmt) -> str:
        return self.text[slice(*self.span(node))]

    def operand(self, node: ast.expr) -> str:
        """A node's text, in brackets unless it can stand anywhere without them."""
        return self.of(node) if isinstance(node, ATOMS) else f"({self.of(node)})"

    def replace(self, node: ast.expr | ast.stmt, text: str) -> Edit:
        return Edit(*self.span(node), text)

    def between(self, left: ast.expr, right: ast.expr, symbol: str) -> Edit:
        """Replace the operator between two operands, leaving the brackets and comments around it."""
        start, end = self.span(left)[1], self.span(right)[0]
        gap = re.sub(r"#[^\r\n]*|[()\\]", lambda match: " " * len(match[0]), self.text[start:end])
        first, last = start + len(gap) - len(gap.lstrip()), start + len(gap.rstrip())
        return Edit(first, last, symbol)

    def definitions(self) -> Iterator[tuple[str, ast.expr]]:
        """The values that names get on import: constants of the module and its classes, and defaults."""
        for node in ast.walk(self.tree):
            for statement in node.body if isinstance(node, ast.Module | ast.ClassDef) else ():
                if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
                    targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
                    yield from ((target.id, statement.value) for target in targets if isinstance(target, ast.Name))
            if isinstance(node, ast.arguments):
                names = [argument.arg for argument in node.posonlyargs + node.args + node.kwonlyargs]
                defaults = zip(reversed(names), reversed(node.defaults + node.kw_defaults), strict=False)
                yield from ((name, value) for name, value in defaults if value)

    def sites(self, lines: Container[int]) -> Iterator["Site"]:
        """Each expression and statement that starts on these lines, but for annotations and formatted strings."""

        def walk(parent: ast.AST, function: Function | None) -> Iterator[Site]:
            hints = getattr(parent, "annotation", None), getattr(parent, "returns", None)
            for node in ast.iter_child_nodes(parent):
                if node in hints or isinstance(node, ast.JoinedStr):
                    continue
                if isinstance(node, ast.expr | ast.stmt) and node.lineno in lines:
                    yield Site(self, node, parent, function)
                yield from walk(node, node if isinstance(node, Function) else function)

        return walk(self.tree, None)


@dataclass(frozen=True)
class Site:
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
        read = isinstance(self.node, ast.expr) and isinstance(getattr(self.node, "ctx", ast.Load()), ast.Load)
        return read and not isinstance(self.parent, ast.Expr) and getattr(self.parent, "func", None) is not self.node

    @property
    def variables(self) -> list[str]:
        """The parameters and local names of the function around this site."""
        nodes = list(ast.walk(self.function)) if self.function else []
        parameters = [node.arg for node in nodes if isinstance(node, ast.arg) and node.arg not in ("self", "cls")]
        stored = [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
        return list(dict.fromkeys(parameters + stored))

    def become(self, text: str, *, atom: bool = True) -> Edit:
        """Replace the node. An expression that is no atom gets brackets where its parent could bind more tightly."""
        tight = isinstance(self.parent, ast.BinOp | ast.UnaryOp | ast.Await) or (
            isinstance(self.parent, ast.Attribute | ast.Subscript) and self.parent.value is self.node
        )
        start, end = self.source.span(self.node)
        bracketed = self.source.text[start - 1 : start] == "(" and self.source.text[end : end + 1] == ")"
        return Edit(start, end, f"({text})" if tight and not atom and not bracketed else text)
