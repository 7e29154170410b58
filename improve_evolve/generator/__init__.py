"""Proposes small edits to the lines that a failing test runs. This is all that `--self` may change.

A copy of this package runs in a fresh process each generation. It may use only the standard
library. It sees the source and its coverage, or a missing function's examples, but never a test.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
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


class Priced(NamedTuple):
    cost: float
    mutation: Mutation


def propose(
    sources: Mapping[str, str],
    goal: policy.Lines,
    failing: Sequence[policy.Lines] = (),
    passing: Sequence[policy.Lines] = (),
    wins: Mapping[str, int] | None = None,
    rewrites: Sequence[Sequence[str]] = (),
) -> Iterator[Mutation]:
    """Every single edit, the likeliest first, then pairs of edits to one line. None is given twice.

    `wins` and `rewrites` are what earlier repairs have taught.
    """
    wins = wins or {}
    repertoire = OPERATORS | {"primitive": partial(primitive, learned=rewrites)}
    singles = []
    for path in sorted(goal):
        source = Source(sources[path])
        suspects = policy.suspects(source, path, goal, failing, passing)
        for site in source.sites(suspects):
            for name, operator in repertoire.items():
                cost = policy.cost(name, suspects[site.line], wins.get(name, 0))
                for edit in operator(site):
                    singles.append(Priced(cost, Mutation(path, site.line, (name,), (edit,))))
    singles = distinct(cheapest_first(singles), sources)
    for single in singles:
        yield single.mutation
    for pair in cheapest_first(pairs(singles)):
        yield pair.mutation


def cheapest_first(found: Iterable[Priced]) -> list[Priced]:
    return sorted(found, key=lambda priced: priced.cost)


def distinct(singles: Sequence[Priced], sources: Mapping[str, str]) -> list[Priced]:
    """The first of each edit, leaving out those that change nothing."""
    firsts: dict[tuple[str, Edit], Priced] = {}
    for single in singles:
        path = single.mutation.path
        (edit,) = single.mutation.edits
        if sources[path][edit.start : edit.end] != edit.text:
            firsts.setdefault((path, edit), single)
    return list(firsts.values())


def pairs(singles: Sequence[Priced]) -> Iterator[Priced]:
    """Each two of a line's likeliest edits that do not overlap."""
    by_line = defaultdict(list)
    for single in singles:
        by_line[single.mutation.path, single.mutation.line].append(single)
    for (path, line), on_line in by_line.items():
        for (cost_a, a), (cost_b, b) in itertools.combinations(on_line[: policy.PAIRED], 2):
            first, second = sorted(a.edits + b.edits)
            if first.end <= second.start and first.start < second.start:
                both = Mutation(path, line, a.operators + b.operators, (first, second))
                yield Priced(cost_a + cost_b, both)
