"""Proposes small edits to the lines that a failing test runs. This package is the part that `--self` may change.

A copy of it runs in a fresh process each generation. It may use only the standard library, and sees the source and
its coverage, or a missing function's examples, but never a test.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from . import policy
from .operators import OPERATORS
from .primitives import primitive
from .syntax import Edit, Source


class Mutation(NamedTuple):
    path: str
    line: int
    operators: tuple[str, ...]
    edits: tuple[Edit, ...]


def propose(
    sources: Mapping[str, str], goal: policy.Lines, failing: Sequence[policy.Lines] = (),
    passing: Sequence[policy.Lines] = (), wins: Mapping[str, int] | None = None, rewrites: Sequence[Sequence[str]] = (),
) -> Iterator[Mutation]:  # fmt: skip
    """Every single edit, the likeliest first, and then pairs of edits to one line. None is given twice.

    `wins` and `rewrites` are what earlier repairs have taught.
    """
    operators = OPERATORS | {"primitive": partial(primitive, learned=rewrites)}
    singles: list[tuple[float, Mutation]] = []
    for path in sorted(goal):
        source = Source(sources[path])
        suspects = policy.suspects(source, path, goal, failing, passing)
        for site in source.sites(suspects):
            for name, operator in operators.items():
                cost = policy.cost(name, suspects[site.line], (wins or {}).get(name, 0))
                singles += [(cost, Mutation(path, site.line, (name,), (edit,))) for edit in operator(site)]
    singles.sort(key=lambda single: single[0])
    unique: dict[tuple[str, Edit], tuple[float, Mutation]] = {}
    for cost, mutation in singles:
        start, end, text = edit = mutation.edits[0]
        if sources[mutation.path][start:end] != text:
            unique.setdefault((mutation.path, edit), (cost, mutation))
    yield from (mutation for _, mutation in unique.values())
    yield from pairs(list(unique.values()))


def pairs(singles: Sequence[tuple[float, Mutation]]) -> Iterator[Mutation]:
    by_line = defaultdict(list)
    for cost, mutation in singles:
        by_line[mutation.path, mutation.line].append((cost, mutation))
    found = []
    for line in by_line.values():
        for (cost_a, a), (cost_b, b) in itertools.combinations(line[: policy.PAIRED], 2):
            first, second = sorted(a.edits + b.edits)
            if first.end <= second.start and first.start < second.start:
                found.append((cost_a + cost_b, Mutation(a.path, a.line, a.operators + b.operators, (first, second))))
    return (mutation for _, mutation in sorted(found, key=lambda pair: pair[0]))
