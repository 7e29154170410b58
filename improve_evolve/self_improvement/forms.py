"""The forms of expressions, such as `_0[_1:_2]`, which have a hole for each operand."""

import ast
import builtins
import itertools
import re
import warnings
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import Any

HOLE = re.compile(r"_(\d+)")
SAMPLES = (0, 1, 2, 3, [5, 3, 8, 1])  # what is put into the holes, to see whether two forms differ


def forms_in(sources: Iterable[str]) -> list[str]:
    """The forms in this code: those with the most operands first, and then the commonest."""
    counts: Counter[str] = Counter()
    for source in sources:
        counts.update(form_of(node) for node in ast.walk(ast.parse(source)) if has_a_form(node))
    return sorted(counts, key=lambda form: (-form.count("_"), -counts[form], form))


def has_a_form(node: ast.AST) -> bool:
    return isinstance(node, ast.Compare | ast.BinOp | ast.Subscript) or calls_a_built_in(node)


def calls_a_built_in(node: ast.AST) -> bool:
    if not isinstance(node, ast.Call) or node.keywords:
        return False
    return ast.unparse(node.func) in dir(builtins)


def form_of(node: ast.AST) -> str:
    copy = ast.parse(ast.unparse(node), mode="eval").body
    return ast.unparse(Opener(copy).visit(copy))


class Opener(ast.NodeTransformer):
    """Puts a new hole for each operand of one expression. Calls of built-ins stay, at any depth."""

    def __init__(self, top: ast.expr) -> None:
        self.top = top
        self.numbers = itertools.count()

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Call) and calls_a_built_in(node):
            return ast.Call(node.func, [self.visit(argument) for argument in node.args], [])
        if node is self.top or isinstance(node, ast.Slice) or not isinstance(node, ast.expr):
            return self.generic_visit(node)
        return ast.Name(f"_{next(self.numbers)}")


@cache
def can_differ(before: str, after: str) -> bool:
    """Whether both forms can be worked out for some numbers and lists, and then differ."""
    holes = sorted({hole[0] for hole in HOLE.finditer(before)})
    with suppress(SyntaxError), warnings.catch_warnings(action="ignore"):
        differ = compile(f"({before}) != ({after})", "form", "eval")
        for values in itertools.product(SAMPLES, repeat=len(holes)):
            with suppress(ArithmeticError, LookupError, TypeError, ValueError):
                if eval(differ, dict(zip(holes, values, strict=True))):
                    return True
    return False
