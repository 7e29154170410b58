"""Makes the conditions of some functions report which way they go."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

NOTE = "_improve_note"  # the built-in that a watched condition calls
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def functions_in(tree: ast.AST, names: Collection[str]) -> list[ast.AST]:
    return [node for node in ast.walk(tree) if isinstance(node, FUNCTIONS) and node.name in names]


def numbers_in(tree: ast.Module, names: Collection[str]) -> Iterator[Any]:
    """Those that these functions spell out, and those of the module's constants that they use."""
    nodes = [node for function in functions_in(tree, names) for node in ast.walk(function)]
    used = {node.id for node in nodes if isinstance(node, ast.Name)}
    for statement in tree.body:
        if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) in used:
            nodes.append(statement.value)
    for node in nodes:
        if isinstance(node, ast.Constant) and type(node.value) in (int, float):
            yield node.value


def conditions_in(function: ast.AST) -> Iterator[ast.expr]:
    """Each comparison, and each test of a branch or a loop with its parts."""
    for node in ast.walk(function):
        if isinstance(node, ast.Compare):
            yield node
        elif isinstance(node, (ast.If, ast.IfExp, ast.While)):
            yield from with_parts(node.test)
        elif isinstance(node, ast.comprehension):
            for test in node.ifs:
                yield from with_parts(test)


def with_parts(test: ast.expr) -> Iterator[ast.expr]:
    if not isinstance(test, ast.Constant):
        yield test
    if isinstance(test, ast.BoolOp):
        for part in test.values:
            yield from with_parts(part)


class Watcher(ast.NodeTransformer):
    """Counts, for each condition, the calls in which it was false and those in which it held."""

    def __init__(self, names: Collection[str]) -> None:
        self.names = names  # of the functions to watch
        self.texts: dict[ast.AST, str] = {}
        self.counts: dict[str, list[int]] = {}
        self.in_this_call: set[tuple[str, bool]] = set()
        setattr(builtins, NOTE, self.note)

    def watch(self, tree: ast.Module) -> ast.Module:
        functions = functions_in(tree, self.names)
        for function in functions:
            for condition in conditions_in(function):
                self.texts[condition] = ast.unparse(condition)
        for function in functions:
            ast.fix_missing_locations(self.visit(function))
        return tree

    def visit(self, node: ast.AST) -> ast.AST:
        self.generic_visit(node)
        if not isinstance(node, ast.expr) or node not in self.texts:
            return node
        text = ast.Constant(self.texts.pop(node))
        return ast.copy_location(ast.Call(ast.Name(NOTE, ast.Load()), [text, node], []), node)

    def note(self, text: str, value: object) -> object:
        with suppress(Exception):  # a comparison of arrays has no truth value
            self.in_this_call.add((text, bool(value)))
        return value

    def end_call(self) -> None:
        for text, held in self.in_this_call:
            self.counts.setdefault(text, [0, 0])[held] += 1
        self.in_this_call.clear()
