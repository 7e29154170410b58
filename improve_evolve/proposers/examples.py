"""Reads from a test's literal assertions what a function should give for which arguments."""

import ast
import itertools
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

Row = Mapping[str, Any]  # the values of a test's parameters in one of its runs


class Example(NamedTuple):
    arguments: list[Any]
    result: Any

    @property
    def is_plain(self) -> bool:
        """Whether the generator's vocabulary has words for its values."""
        return is_plain(self.arguments) and is_plain(self.result)


def is_plain(value: object) -> bool:
    if isinstance(value, list):
        return all(map(is_plain, value))
    return isinstance(value, int | str)


def parameter_names(function: ast.FunctionDef) -> list[str]:
    return [argument.arg for argument in function.args.posonlyargs + function.args.args]


def examples(test: ast.FunctionDef, function: ast.FunctionDef) -> list[Example]:
    """What a test asserts of calls to a function, where the arguments and result are literal."""
    parameters = parameter_names(function)
    found = []
    for call, result in asserted_calls(test, function.name):
        given = dict(zip(parameters, call.args, strict=False))
        given.update({keyword.arg: keyword.value for keyword in call.keywords if keyword.arg})
        for row in parametrised(test):
            with suppress(ValueError, TypeError, KeyError):
                arguments = [value_of(given[name], row) for name in parameters]
                found.append(Example(arguments, value_of(result, row)))
    return found


def asserted_calls(test: ast.FunctionDef, name: str) -> Iterator[tuple[ast.Call, ast.expr]]:
    """Each call of a function that a test asserts to equal something, with that something."""
    for node in ast.walk(test):
        if not isinstance(node, ast.Assert):
            continue
        left, right = equated(node.test)
        for call, result in [(left, right), (right, left)]:
            if isinstance(call, ast.Call) and ast.unparse(call.func).rpartition(".")[2] == name:
                yield call, result


def equated(check: ast.expr) -> tuple[ast.expr, ast.expr]:
    """The two things that an assertion holds to be equal."""
    if isinstance(check, ast.Compare) and isinstance(check.ops[0], ast.Eq | ast.Is):
        return check.left, check.comparators[0]
    if isinstance(check, ast.UnaryOp) and isinstance(check.op, ast.Not):
        return check.operand, ast.Constant(False)
    return check, ast.Constant(True)


def value_of(node: ast.expr, row: Row) -> Any:
    """The value of a literal or of a test's parameter. Raises ValueError for anything else."""
    if isinstance(node, ast.Name) and node.id in row:
        return row[node.id]
    return ast.literal_eval(node)


def parametrised(test: ast.FunctionDef) -> list[Row]:
    """A row for each run of a test, from those of its `parametrize` tables that are literal."""
    rows: list[Row] = [{}]
    for mark in test.decorator_list:
        if isinstance(mark, ast.Call) and ast.unparse(mark.func).endswith("parametrize"):
            with suppress(ValueError, TypeError):
                pairs = itertools.product(rows, table_of(mark))
                rows = [{**row, **more} for row, more in pairs]
    return rows


def table_of(mark: ast.Call) -> list[Row]:
    """Raises ValueError or TypeError unless the mark's table is literal and well formed."""
    names, table = map(ast.literal_eval, mark.args[:2])
    if isinstance(names, str):
        names = re.findall(r"\w+", names)
    rows: list[Row] = []
    for values in table:
        if len(names) <= 1:  # pytest then takes each value bare
            values = [values]
        rows.append(dict(zip(names, values, strict=True)))
    return rows
