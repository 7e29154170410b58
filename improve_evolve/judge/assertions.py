"""Reads a test for what it asserts, and for whether that could ever fail."""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ..shared.trees import Function

ASSERTING = re.compile(
    r"""
    (.*\.)?
    (   assert(?!ionError)\w*  # self.assertEqual, mock.assert_called_once
      | raises                 # pytest.raises
      | warns                  # pytest.warns
      | deprecated_call        # pytest.deprecated_call
    )
    """,
    re.VERBOSE | re.IGNORECASE,
)
SUPPRESSING = re.compile(r"(\w+\.)?suppress\(")
CATCHES_A_FAILURE = re.compile(r"\b(AssertionError|Exception|BaseException)\b")
NEVER = ("False", "0", "None", "[]", "()", "''")  # as a condition, or as what a loop goes over
PURE_BUILT_INS = {"len", "bool", "int", "str", "sum", "all", "any"}


def assertions(body: Sequence[ast.stmt]) -> Iterator[ast.expr]:
    """What a block asserts, leaving out what is never reached and what an `except` swallows."""
    for statement in body:
        if isinstance(statement, ast.Return | ast.Raise):
            return
        if isinstance(statement, ast.Assert):
            yield statement.test
        elif isinstance(statement, ast.Expr) and is_asserting(statement.value):
            yield statement.value
        elif isinstance(statement, ast.With | ast.AsyncWith):
            yield from assertions_in_with(statement)
        elif isinstance(statement, ast.Try):
            yield from assertions_in_try(statement)
        elif isinstance(statement, ast.If | ast.While):
            yield from assertions_under(statement.test, statement.body, statement.orelse)
        elif isinstance(statement, ast.For | ast.AsyncFor):
            yield from assertions_under(statement.iter, statement.body, statement.orelse)


def assertions_in_with(statement: ast.With | ast.AsyncWith) -> Iterator[ast.expr]:
    managers = [item.context_expr for item in statement.items]
    yield from filter(is_asserting, managers)
    if not any(map(suppresses_a_failure, managers)):
        yield from assertions(statement.body)


def assertions_in_try(statement: ast.Try) -> Iterator[ast.expr]:
    if not any(map(catches_a_failure, statement.handlers)):
        yield from assertions(statement.body)
    yield from assertions(statement.orelse)
    yield from assertions(statement.finalbody)
    for handler in statement.handlers:
        yield from assertions(handler.body)


def assertions_under(
    condition: ast.expr, body: Sequence[ast.stmt], otherwise: Sequence[ast.stmt]
) -> Iterator[ast.expr]:
    if ast.unparse(condition) not in NEVER:
        yield from assertions(body)
    yield from assertions(otherwise)


def is_asserting(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and bool(ASSERTING.fullmatch(ast.unparse(node.func)))


def suppresses_a_failure(manager: ast.expr) -> bool:
    text = ast.unparse(manager)
    return bool(SUPPRESSING.match(text) and CATCHES_A_FAILURE.search(text))


def catches_a_failure(handler: ast.ExceptHandler) -> bool:
    if handler.type is None:
        return True
    return bool(CATCHES_A_FAILURE.search(ast.unparse(handler.type)))


def has_a_real_assertion(function: Function) -> bool:
    return any(can_fail(check, function) for check in assertions(function.body))


def can_fail(check: ast.expr, function: Function) -> bool:
    """Whether an assertion depends on anything but constants, and is no plain tautology."""
    if isinstance(check, ast.Call) and is_asserting(check):
        if not check.args:  # such as mock.assert_called_once()
            return True
        if len(check.args) == 2 and all_alike(check.args):
            return False
        return any(varies(argument, function) for argument in check.args)
    if isinstance(check, ast.BoolOp):
        parts = [can_fail(part, function) for part in check.values]
        if isinstance(check.op, ast.Or):
            return all(parts)
        return any(parts)
    if isinstance(check, ast.Compare) and all_alike([check.left, *check.comparators]):
        return False
    if isinstance(check, ast.Tuple | ast.List | ast.Lambda | ast.JoinedStr):  # true as they stand
        return False
    return varies(check, function)


def all_alike(nodes: Sequence[ast.expr]) -> bool:
    return len({ast.dump(node) for node in nodes}) == 1


def varies(value: ast.expr, function: Function) -> bool:
    fixed = constant_names(function) | PURE_BUILT_INS
    return any(isinstance(node, ast.Name) and node.id not in fixed for node in ast.walk(value))


def constant_names(function: Function) -> set[str]:
    """The names that a function sets only once, and to a constant."""
    stores: Counter[str] = Counter()
    constants = set()
    for node in ast.walk(function):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            stores[node.id] += 1
        elif isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant):
            constants.add(ast.unparse(node.targets[0]))
    return {name for name in constants if stores[name] == 1}
