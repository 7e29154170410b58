"""Parses Python that may not be valid."""

import ast
import warnings
from collections.abc import Iterator

from improve import Refused

Function = ast.FunctionDef | ast.AsyncFunctionDef


def parse(path: str, text: str) -> ast.Module:
    """A file's syntax tree. Raises Refused unless the file also compiles."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(text, path, "exec", dont_inherit=True)
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError) as error:
        raise Refused(f"{path} is not valid Python: {error}") from error


def tree_or_empty(text: str) -> ast.Module:
    try:
        return parse("", text)
    except Refused:
        return ast.Module([], [])


def after_docstring(node: ast.Module | ast.FunctionDef) -> list[ast.stmt]:
    """The statements of a module or a function, without its docstring."""
    if ast.get_docstring(node):
        return node.body[1:]
    return node.body


def definitions(node: ast.AST, prefix: str = "") -> Iterator[tuple[str, Function | ast.ClassDef]]:
    """The functions, classes and methods, named as in `Cart.total`. Inner functions are not."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Function | ast.ClassDef):
            yield prefix + child.name, child
        if isinstance(child, ast.ClassDef):
            yield from definitions(child, f"{prefix}{child.name}.")
        elif not isinstance(child, Function | ast.expr):
            yield from definitions(child, prefix)
