"""The passages in which two texts differ."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from improve.text.sentences import pieces_of
from improve.text.spans import Span

if TYPE_CHECKING:
    from rapidfuzz.distance import Opcodes

REGION_REACH = 1000  # characters


class Change(NamedTuple):
    start: int  # in the old text
    old: str
    new: str


class Stretch(NamedTuple):
    """Where two lists differ: a slice of each."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


def differing_stretches(old: Sequence[str], new: Sequence[str]) -> list[Stretch]:
    """By the fewest replacements, insertions and deletions."""
    from rapidfuzz.distance import Levenshtein

    return stretches_of(Levenshtein.opcodes(old, new, score_hint=16))


def unshared_stretches(old: Sequence[str], new: Sequence[str]) -> list[Stretch]:
    """All but the most that two lists have in common. Slower, so it is for short ones."""
    from rapidfuzz.distance import Indel

    return stretches_of(Indel.opcodes(old, new))


def stretches_of(steps: Opcodes) -> list[Stretch]:
    stretches: list[Stretch] = []
    for step in steps:
        if step.tag == "equal":
            continue
        if stretches and stretches[-1].old_end == step.src_start:
            stretches[-1] = stretches[-1]._replace(old_end=step.src_end, new_end=step.dest_end)
        else:
            stretches.append(Stretch(step.src_start, step.src_end, step.dest_start, step.dest_end))
    return stretches


def with_margin(stretch: Stretch, margin: int) -> Stretch:
    """Give a pure insertion or deletion some neighbours: those before it, or else those after."""
    old_start, old_end, new_start, new_end = stretch
    if old_start < old_end and new_start < new_end:
        return stretch
    if min(old_start, new_start) >= margin:
        return Stretch(old_start - margin, old_end, new_start - margin, new_end)
    return Stretch(old_start, old_end + margin, new_start, new_end + margin)


def one_by_one(stretch: Stretch) -> list[Stretch]:
    """Pair off the items of a stretch that has as many after as before."""
    old = range(stretch.old_start, stretch.old_end)
    new = range(stretch.new_start, stretch.new_end)
    if len(old) != len(new):
        return [stretch]
    return [Stretch(i, i + 1, j, j + 1) for i, j in zip(old, new, strict=True)]


def changes(old: str, new: str, margin: int = 0, *, apart: bool = False) -> list[Change]:
    """The runs of sentences or lines that differ.

    A pure insertion or deletion gets `margin` of its neighbours. With `apart`, a run that has as
    many sentences after as before is given one sentence at a time.
    """
    before = pieces_of(old)
    after = pieces_of(new)
    offsets = list(itertools.accumulate(map(len, before), initial=0))
    stretches = [with_margin(stretch, margin) for stretch in differing_stretches(before, after)]
    if apart:
        stretches = [pair for stretch in stretches for pair in one_by_one(stretch)]
    found = []
    for stretch in stretches:
        cut = "".join(before[stretch.old_start : stretch.old_end])
        put = "".join(after[stretch.new_start : stretch.new_end])
        found.append(Change(offsets[stretch.old_start], cut, put))
    return found


def differing_span(old: str, new: str) -> Span:
    """In the old text, from the first character that differs to the last."""
    from rapidfuzz.distance import Postfix, Prefix

    first = Prefix.similarity(old, new)
    return Span(first, len(old) - Postfix.similarity(old[first:], new[first:]))


def changed_region(old: str, new: str) -> tuple[Span, Span]:
    """In each of two texts, the paragraphs from the first difference to the last.

    Of a very long paragraph it takes only the words nearby, so a check costs what the edit does.
    """
    first, last = differing_span(old, new)
    earliest = max(0, first - REGION_REACH)
    start = old.rfind("\n\n", earliest, first) + 1
    if not start and earliest:
        start = max(earliest, old.find(" ", earliest, first))
    latest = min(len(old), last + REGION_REACH)
    end = old.find("\n\n", last, latest)
    if end < 0:
        end = latest if latest == len(old) else max(old.rfind(" ", last, latest), last)
    return Span(start, end), Span(start, end + len(new) - len(old))
