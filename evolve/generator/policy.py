"""Where to look first, what to try first, and for how long."""

import ast
import math
from collections.abc import Mapping, Sequence

from .syntax import Source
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
PARAMETER, CONSTANT, PRIMITIVE, LOOP = 1, 2, 3, 1  # what each part adds to the cost of a program


def cost(operator: str, suspicion: float, wins: int = 0) -> float:
    """Edits are tried in rising order of this."""
    place = ORDER.index(operator) if operator in ORDER else len(ORDER)
    return (place + 1) / suspicion**2 * ((1 - wins) if wins < 0 else 1 / (1 + wins))


def price(primitive: Primitive, wins: int) -> int:
    """A primitive's part in the cost of a program: less if it has been in keeps, and more if in refusals."""
    return PRIMITIVE + LOOP * primitive.loops - max(-1, min(1, wins))


def suspects(
    source: Source, path: str, goal: Lines, failing: Sequence[Lines], passing: Sequence[Lines]
) -> dict[int, float]:
    """How suspect each line that the goal runs is, by Ochiai's measure: run by failing tests, and by few others."""
    found = {}
    for line in goal[path]:
        failed, passed = (sum(line in test.get(path, ()) for test in tests) for tests in ([goal, *failing], passing))
        found[line] = failed / math.sqrt((1 + len(failing)) * (failed + passed))
    uses: dict[str, float] = {}
    for node in ast.walk(source.tree):
        if isinstance(node, ast.Name | ast.Attribute) and node.lineno in found:
            name = node.id if isinstance(node, ast.Name) else node.attr
            uses[name] = max(uses.get(name, 0), found[node.lineno])
    # Constants and defaults ran on import, before any test, so no coverage shows them.
    for name, value in source.definitions():
        for line in range(value.lineno, (value.end_lineno or 0) + 1) if name in uses else ():
            found.setdefault(line, ON_IMPORT * uses[name])
    return found
