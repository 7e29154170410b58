"""Where to look first, what to try first, and for how long."""

import ast
import math
from collections.abc import Mapping, Sequence

from .syntax import Source, last_name
from .vocabulary import Primitive

Lines = Mapping[str, Sequence[int]]  # path -> the lines that one test runs

BUDGET = 1000  # candidates for one failing test
PAIRED = 60  # the likeliest edits to a line, which are also tried two at a time
ORDER = (
    "primitive",
    "operator",
    "comparison",
    "off-by-one",
    "swap",
    "name",
    "related",
    "constant",
    "unwrap",
    "wrap",
    "guard",
)
ON_IMPORT = 0.7  # how suspect a constant or a default is, beside the line that uses it
PROGRAMS = 200_000  # candidates for one missing function

# What each part adds to the cost of a program.
PARAMETER = 1
CONSTANT = 2
PRIMITIVE = 3
LOOP = 1


def cost(operator: str, suspicion: float, wins: int = 0) -> float:
    """Edits are tried in rising order of this. Keeps make an operator cheaper, refusals dearer."""
    place = len(ORDER)
    if operator in ORDER:
        place = ORDER.index(operator)
    factor = 1 - wins if wins < 0 else 1 / (1 + wins)
    return (place + 1) / suspicion**2 * factor


def price(primitive: Primitive, wins: int) -> int:
    """A primitive's part in a program's cost: less if it was in keeps, and more if in refusals."""
    discount = max(-1, min(1, wins))
    return PRIMITIVE + LOOP * primitive.loops - discount


def suspects(
    source: Source, path: str, goal: Lines, failing: Sequence[Lines], passing: Sequence[Lines]
) -> dict[int, float]:
    """How suspect each line is that the goal runs.

    This is Ochiai's measure, which is high for a line that failing tests run and few others do.
    """
    all_failing = [goal, *failing]
    suspicion = {}
    for line in goal[path]:
        failed = sum(line in test.get(path, ()) for test in all_failing)
        passed = sum(line in test.get(path, ()) for test in passing)
        suspicion[line] = failed / math.sqrt(len(all_failing) * (failed + passed))
    # Constants and defaults ran on import, before any test, so no coverage shows them.
    names = suspect_names(source, suspicion)
    for name, value in source.definitions():
        if name in names:
            for line in range(value.lineno, (value.end_lineno or 0) + 1):
                suspicion.setdefault(line, ON_IMPORT * names[name])
    return suspicion


def suspect_names(source: Source, suspicion: Mapping[int, float]) -> dict[str, float]:
    """Each name on a suspect line is as suspect as the worst line that uses it."""
    names: dict[str, float] = {}
    for node in ast.walk(source.tree):
        if isinstance(node, ast.Name | ast.Attribute) and node.lineno in suspicion:
            name = last_name(node)
            names[name] = max(names.get(name, 0), suspicion[node.lineno])
    return names
