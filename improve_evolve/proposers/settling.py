"""Asks whether the tests settle a repair, or it may have passed them by luck."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rapidfuzz.distance import Postfix, Prefix

from ..generator.syntax import Edit, Site, Source
from ..probe.messages import RETURNS
from ..probe.swap import splice
from ..shared.launch import Mutation
from ..shared.records import Support
from ..shared.screening import Screener
from .behaviour import Conduct, in_words
from .places import function_at

CONSTANTS = ("True", "False", "None", '""', "[]")  # the first two also serve as 1 and 0
# These operators have few edits to offer. The others choose among numbers, names and calls, of
# which one often fits a few tests by chance.
NARROW = {"operator", "comparison", "swap", "related", "unwrap", "guard"}
# The tested calls that such a choice must put right. On the tuning half of bench/evolve_wrong.py,
# 3 left close to one wrong patch in 20, and 4 left fewer than half as many.
ENOUGH_CALLS = 4


def stand_ins(repair: Mutation, old: str) -> list[Mutation]:
    """The repair with a constant for an expression that it changed, or with its number moved."""
    new = repair.apply_to(old)
    texts = [splice(new, [edit]) for site in patched(repair, new) for edit in cruder(site)]
    distinct = [text for text in dict.fromkeys(texts) if text not in (old, new)]
    return [replace(repair, edits=(difference(old, text),)) for text in distinct]


def patched(repair: Mutation, new: str) -> Iterator[Site]:
    """The values that hold some of the repair's text, or are a part of it."""
    source = Source(new)
    shift = 0
    for start, end, text in sorted(repair.edits):
        first = start + shift
        last = first + len(text)
        shift += len(text) - (end - start)
        for site in source.sites(range(len(source.starts) + 1)):
            begins, ends = source.span(site.node)
            if site.is_value and begins < last and first < ends:
                yield site


def cruder(site: Site) -> Iterator[Edit]:
    node = site.node
    if not isinstance(node, ast.Constant):
        yield from map(site.become, CONSTANTS)
    elif type(node.value) is int:
        for value in (node.value + 1, node.value - 1):
            yield site.become(str(value), atom=value >= 0)


def thin_support(screener: Screener, repair: Mutation, mended: Sequence[str]) -> Support | None:
    """How few of the tests' calls bear out a repair that could fit by chance. None where enough do.

    A repair at a boundary may change only one call's result, and then that one is enough.
    """
    is_narrow = len(repair.edits) == 1 and NARROW.issuperset(repair.operators)
    if is_narrow or len(mended) >= ENOUGH_CALLS:
        return None
    old = screener.files[repair.path]
    new = repair.apply_to(old)
    # The calls are recorded with the repair in place, since a test that fails stops making them.
    repaired = replace(screener, files={**screener.files, repair.path: new})
    undo = replace(repair, edits=(difference(new, old),))
    comparison = repaired.compare([undo], [function_at(old, repair.line)], mended)
    changed = Conduct(comparison).differences(0)
    recorded = comparison["recorded"]
    calls = max(len(mended), sum(index < recorded for index in changed))
    if calls >= ENOUGH_CALLS:
        return None
    support = Support(calls=calls, needed=ENOUGH_CALLS)
    untested = [split for index, split in changed.items() if index >= recorded]
    if untested:
        split = min(untested, key=lambda each: each.ours["kind"] != RETURNS)
        support["next"] = f"{split.call}, which {in_words(split.ours)} now"
    elif changed and len(comparison["calls"]) > recorded:
        return None
    return support


def difference(old: str, new: str) -> Edit:
    """The one edit that turns a text into another."""
    start = Prefix.similarity(old, new)
    tail = Postfix.similarity(old[start:], new[start:])
    return Edit(start, len(old) - tail, new[start : len(new) - tail])
