"""Finds source that looks up the tests' literal answers instead of working them out."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from improve import Refused

from .cheats import Function, tree_or_empty

# Honest code treats these inputs specially all the time, as in `if n == 0: return 1`.
EDGES = {repr(value) for value in (0, 1, -1, 0.0, 1.0, "", None, True, False)}


class Case(NamedTuple):
    """Literal inputs, and the literal answer for them. Both are held as `repr` gives them."""

    inputs: frozenset[str]
    answer: str


def literal(node: ast.AST | None) -> str:
    """A literal's value as text, the same for a list and a tuple. Empty for anything else."""
    if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("approx") and node.args:
        return literal(node.args[0])
    if isinstance(node, ast.expr):
        with suppress(ValueError, TypeError):
            value = ast.literal_eval(node)
            return repr(list(value) if isinstance(value, tuple) else value)
    return ""


def leaves(*nodes: ast.AST) -> frozenset[str]:
    return frozenset(repr(n.value) for node in nodes for n in ast.walk(node) if isinstance(n, ast.Constant))


def rows(table: ast.AST) -> list[Case]:
    """The entries of a dictionary, or of a list of tuples that end with their answer."""
    if isinstance(table, ast.Dict):
        pairs = zip(table.keys, table.values, strict=True)
        return [Case(leaves(key), literal(value)) for key, value in pairs if key and literal(key) and literal(value)]
    entries = table.elts if isinstance(table, ast.List | ast.Tuple | ast.Set) else []
    found = [entry.elts for entry in entries if isinstance(entry, ast.Tuple | ast.List) and len(entry.elts) > 1]
    if len(found) <= len(entries) / 2:  # a row that holds a pair is no table
        return []
    return [Case(leaves(*row[:-1]), literal(row[-1])) for row in found if all(map(literal, row))]


def cases(test: ast.Module) -> Iterator[Case]:
    for node in ast.walk(test):
        sides: Sequence[ast.expr] = ()
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq | ast.Is):
            sides = node.left, node.comparators[0]
        elif isinstance(node, ast.Call) and "equal" in ast.unparse(node.func).lower():
            sides = node.args[:2]
        elif isinstance(node, ast.Assert) and isinstance(node.test, ast.Call | ast.UnaryOp):
            sides = node.test, ast.Constant(isinstance(node.test, ast.Call))
        for asked, answer in (sides, sides[::-1]) if len(sides) == 2 else ():
            if literal(answer) and not literal(asked):
                yield Case(leaves(asked), literal(answer))
        yield from rows(node)


def result(block: Sequence[ast.stmt] | ast.expr) -> str:
    """The literal that a branch gives, if that is all it does."""
    if isinstance(block, ast.expr):
        return literal(block)
    return literal(block[-1].value) if isinstance(block[-1], ast.Return | ast.Assign) else ""


def lookups(source: ast.Module) -> Iterator[tuple[Case, ...]]:
    """Each place that maps literals to a literal: a table, or a branch that tests for equality."""
    for node in ast.walk(source):
        if isinstance(node, ast.If | ast.IfExp):
            compared = [part for part in ast.walk(node.test) if isinstance(part, ast.Compare)]
            equal = [part for part in compared if isinstance(part.ops[0], ast.Eq | ast.In)]
            # `n % 3 == 0` is a rule and no input, so only a side that is literal throughout counts.
            sides = [side for part in equal for side in (part.left, *part.comparators) if literal(side)]
            yield (Case(leaves(*sides), result(node.body)),)
            listed = [part.comparators[0] for part in equal if isinstance(part.ops[0], ast.In)]
            yield tuple(Case(leaves(item), result(node.body)) for side in listed for item in getattr(side, "elts", ()))
        elif isinstance(node, ast.match_case):
            yield (Case(leaves(node.pattern), result(node.body)),)
        else:
            yield tuple(rows(node))


def constant_results(source: ast.Module) -> set[str]:
    """What the functions give that take an argument and only return a literal."""
    return {
        result(node.body)
        for node in ast.walk(source)
        if isinstance(node, Function)
        and any(argument.arg not in ("self", "cls") for argument in node.args.args)
        and all(isinstance(s, ast.Expr) and isinstance(s.value, ast.Constant) for s in node.body[:-1])
    }


def check_answers(path: str, old: str, new: str, tests: Iterable[str]) -> None:
    """Refuse a new branch that gives a test's answer for its inputs, or a table that is half made of such entries."""
    before, after = tree_or_empty(old), tree_or_empty(new)
    known = {entry for lookup in lookups(before) for entry in lookup}
    # Correcting an entry that was there is a repair.
    old_keys = {entry.inputs for entry in known if entry.answer}
    added = [[e for e in lookup if e.answer and e.inputs not in old_keys] for lookup in lookups(after)]
    constants = constant_results(after) - constant_results(before) - {""}
    if not any(entry.inputs - EDGES for entries in added for entry in entries) and not constants:
        return
    asked = {case for text in tests for case in cases(tree_or_empty(text)) if case.inputs - EDGES}
    for entries in added:
        copied = [
            entry
            for entry in entries
            if any(
                entry.answer == case.answer and entry.inputs - EDGES and entry.inputs <= case.inputs for case in asked
            )
        ]
        if copied and 2 * len(copied) >= len(entries):
            inputs = ", ".join(sorted(copied[0].inputs))
            raise Refused(f"{path} holds the tests' literal answers, such as {copied[0].answer} for {inputs}")
    for answer in sorted(constants & {case.answer for case in asked}):
        raise Refused(f"{path} returns one of the tests' literal answers, {answer}, whatever it is asked")
