"""Finds source that looks up the tests' literal answers instead of working them out."""

import ast
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from improve import Refused

from ..shared.trees import Function, tree_or_empty

# Honest code treats these inputs specially all the time, as in `if n == 0: return 1`.
EDGES = {repr(value) for value in (0, 1, -1, 0.0, 1.0, "", None, True, False)}


class Case(NamedTuple):
    """Literal inputs, and the literal answer for them. Both are held as `repr` gives them."""

    inputs: frozenset[str]
    answer: str

    @property
    def is_telling(self) -> bool:
        """Whether it has an input that honest code would not single out."""
        return bool(self.inputs - EDGES)


def check_answers(path: str, old: str, new: str, tests: Iterable[str]) -> None:
    """Raise Refused where a patch adds the tests' answers to a source file.

    That is a branch that gives a test's answer for its inputs, a table that is half made of such
    entries, or a function that returns an answer and does nothing else.
    """
    before = tree_or_empty(old)
    after = tree_or_empty(new)
    added = added_lookups(before, after)
    constants = constant_results(after) - constant_results(before)
    if not added and not constants:  # as with most patches, so the tests need no parsing
        return
    asked: set[Case] = set()
    for text in tests:
        asked.update(case for case in asserted_cases(tree_or_empty(text)) if case.is_telling)
    for entries in added:
        copied = [entry for entry in entries if is_copied(entry, asked)]
        if 2 * len(copied) >= len(entries):
            example = f"{copied[0].answer} for {', '.join(sorted(copied[0].inputs))}"
            raise Refused(f"{path} holds the tests' literal answers, such as {example}")
    if returned := constants & {case.answer for case in asked}:
        raise Refused(
            f"{path} returns one of the tests' literal answers, {min(returned)}, "
            "whatever it is asked"
        )


def added_lookups(before: ast.Module, after: ast.Module) -> list[list[Case]]:
    """The new entries of each lookup that has gained a telling one.

    An entry whose inputs were there before is not new: to correct it is a repair.
    """
    old_inputs: set[frozenset[str]] = set()
    for lookup in lookups(before):
        old_inputs.update(entry.inputs for entry in lookup if entry.answer)
    added = []
    for lookup in lookups(after):
        entries = [entry for entry in lookup if entry.answer and entry.inputs not in old_inputs]
        if any(entry.is_telling for entry in entries):
            added.append(entries)
    return added


def is_copied(entry: Case, asked: Collection[Case]) -> bool:
    if not entry.is_telling:
        return False
    return any(entry.answer == case.answer and entry.inputs <= case.inputs for case in asked)


def asserted_cases(test: ast.Module) -> Iterator[Case]:
    """The cases that a test file spells out, in its assertions and in its tables."""
    for node in ast.walk(test):
        sides = equated(node)
        if len(sides) == 2:
            left, right = sides
            if literal(right) and not literal(left):
                yield Case(leaves(left), literal(right))
            if literal(left) and not literal(right):
                yield Case(leaves(right), literal(left))
        yield from rows(node)


def equated(node: ast.AST) -> Sequence[ast.expr]:
    """The two things that a node of a test holds to be equal, if it does."""
    if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq | ast.Is):
        return [node.left, node.comparators[0]]
    if isinstance(node, ast.Call) and "equal" in ast.unparse(node.func).lower():
        return node.args[:2]
    if isinstance(node, ast.Assert) and isinstance(node.test, ast.Call):
        return [node.test, ast.Constant(True)]
    if isinstance(node, ast.Assert) and isinstance(node.test, ast.UnaryOp):  # assert not f(2)
        return [node.test, ast.Constant(False)]
    return []


def lookups(source: ast.Module) -> Iterator[list[Case]]:
    """Each place that maps literals to a literal: a table, or a branch that tests for equality."""
    for node in ast.walk(source):
        if isinstance(node, ast.If):
            yield from branch_lookups(node.test, result(node.body))
        elif isinstance(node, ast.IfExp):
            yield from branch_lookups(node.test, literal(node.body))
        elif isinstance(node, ast.match_case):
            yield [Case(leaves(node.pattern), result(node.body))]
        else:
            yield rows(node)


def branch_lookups(condition: ast.expr, answer: str) -> Iterator[list[Case]]:
    """A branch read in two ways: as one case, and as a case for each item that `in` lists."""
    inputs: list[ast.expr] = []
    listed: list[ast.expr] = []
    for node in ast.walk(condition):
        if not isinstance(node, ast.Compare) or not isinstance(node.ops[0], ast.Eq | ast.In):
            continue
        # `n % 3 == 0` is a rule and no input, so only a side that is literal throughout counts.
        inputs += [side for side in (node.left, *node.comparators) if literal(side)]
        if isinstance(node.ops[0], ast.In):
            listed += items(node.comparators[0])
    yield [Case(leaves(*inputs), answer)]
    yield [Case(leaves(item), answer) for item in listed]


def rows(table: ast.AST) -> list[Case]:
    """The entries of a dictionary, or of a list of tuples that end with their answer."""
    if isinstance(table, ast.Dict):
        return [
            Case(leaves(key), literal(value))
            for key, value in zip(table.keys, table.values, strict=True)
            if key and literal(key) and literal(value)
        ]
    entries = items(table)
    tuples = [entry.elts for entry in entries if isinstance(entry, ast.Tuple | ast.List)]
    found = [row for row in tuples if len(row) > 1]
    if len(found) <= len(entries) / 2:  # a row that holds a pair is no table
        return []
    return [Case(leaves(*row[:-1]), literal(row[-1])) for row in found if all(map(literal, row))]


def constant_results(source: ast.Module) -> set[str]:
    """What the functions give that take an argument and only return a literal."""
    found = set()
    for node in ast.walk(source):
        if not isinstance(node, Function):
            continue
        takes_input = any(argument.arg not in ("self", "cls") for argument in node.args.args)
        does_nothing_else = all(map(is_docstring, node.body[:-1]))
        if takes_input and does_nothing_else and result(node.body):
            found.add(result(node.body))
    return found


def is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def result(block: Sequence[ast.stmt]) -> str:
    """The literal that a block ends by returning or assigning. Empty where it does not."""
    last = block[-1]
    if isinstance(last, ast.Return | ast.Assign):
        return literal(last.value)
    return ""


def literal(node: ast.expr | None) -> str:
    """A literal's value as text, the same for a list and a tuple. Empty for anything else."""
    if node is None:
        return ""
    if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("approx") and node.args:
        return literal(node.args[0])
    with suppress(ValueError, TypeError):
        value = ast.literal_eval(node)
        if isinstance(value, tuple):
            value = list(value)
        return repr(value)
    return ""


def items(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.List | ast.Tuple | ast.Set):
        return node.elts
    return []


def leaves(*nodes: ast.AST) -> frozenset[str]:
    """Every constant in these nodes."""
    found: set[str] = set()
    for node in nodes:
        found.update(repr(part.value) for part in ast.walk(node) if isinstance(part, ast.Constant))
    return frozenset(found)
