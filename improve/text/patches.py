"""Edits as offsets, so that they can be combined and taken apart."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

from improve.base.errors import EditError
from improve.base.safe_text import lf
from improve.base.vocabulary import Edit
from improve.text.differences import Stretch, changes, differing_stretches, with_margin
from improve.text.ladder import exact_matches, locate, locate_all
from improve.text.spans import Span, Splice, joined

Patch = Sequence[Splice]  # one change to a text: its splices are in order, and do not overlap
WORD_OR_MARK = r"[^\W\u3040-\u9fff]+|\S"  # each character of Chinese or Japanese is a word
ATOM = re.compile(rf"{WORD_OR_MARK}|\s+")


def apply_patch(text: str, patch: Iterable[Splice]) -> str:
    pieces = []
    at = 0
    for splice in sorted(patch):
        pieces += [text[at : splice.start], splice.new]
        at = splice.end
    return "".join(pieces) + text[at:]


def overlap(one: Span | Splice, other: Span | Splice) -> bool:
    return one.start == other.start or (one.start < other.end and other.start < one.end)


def collide(one: Iterable[Span | Splice], other: Collection[Span | Splice]) -> bool:
    return any(overlap(ours, theirs) for ours in one for theirs in other)


def moved(patch: Patch, distance: int) -> list[Splice]:
    return [Splice(start + distance, end + distance, new) for start, end, new in patch]


def shifted(patch: Patch, applied: Patch) -> list[Splice]:
    """A patch, for the text that another one makes. The two must not collide."""
    splices = []
    for splice in patch:
        growth = sum(
            len(new) - (end - start) for start, end, new in applied if start < splice.start
        )
        splices += moved([splice], growth)
    return splices


def written_by(patch: Patch) -> list[Span]:
    """Where each splice's text stands in the text that a patch makes."""
    spans = []
    growth = 0
    for start, end, new in patch:
        spans.append(Span(start + growth, start + growth + len(new)))
        growth += len(new) - (end - start)
    return spans


def composed(text: str, first: Patch, second: Patch) -> list[Splice]:
    """One patch to a text, from a first one and a second to the text that the first makes."""
    between = apply_patch(text, first)
    written = written_by(first)
    patch = []
    growth = 0  # by the first patch, so far
    for start, end in joined([*written, *(Span(start, end) for start, end, _ in second)]):
        old_start = start - growth
        for splice, span in zip(first, written, strict=True):
            if start <= span.start <= end:
                growth += len(splice.new) - (splice.end - splice.start)
        inside = [splice for splice in second if start <= splice.start <= end]
        new = apply_patch(between[start:end], moved(inside, -start))
        patch.append(Splice(old_start, end - growth, new))
    return patch


def patch_between(old: str, new: str) -> list[Splice]:
    """A patch of whole sentences, for where nothing is known of how one text became the other."""
    return [
        Splice(change.start, change.start + len(change.old), change.new)
        for change in changes(old, new, apart=True)
    ]


def trimmed(text: str, patch: Patch) -> list[Splice]:
    """The same change, without the words that were quoted and left as they were."""
    splices = []
    for splice in patch:
        before = ATOM.findall(text[splice.start : splice.end])
        after = ATOM.findall(splice.new)
        offsets = list(itertools.accumulate(map(len, before), initial=splice.start))
        for stretch in changed_words(before, after):
            new = "".join(after[stretch.new_start : stretch.new_end])
            splices.append(Splice(offsets[stretch.old_start], offsets[stretch.old_end], new))
    return splices


def changed_words(before: Sequence[str], after: Sequence[str]) -> list[Stretch]:
    """Where two lists of atoms differ. Changes with no word between them count as one."""
    stretches: list[Stretch] = []
    for stretch in differing_stretches(before, after):
        if before and stretch.old_start == stretch.old_end:
            stretch = with_margin(stretch, 1)  # an insertion is tied to its neighbour
        if stretches and not "".join(before[stretches[-1].old_end : stretch.old_start]).strip():
            last = stretches.pop()
            stretch = stretch._replace(old_start=last.old_start, new_start=last.new_start)
        stretches.append(stretch)
    return stretches


def locate_edit(text: str, edit: Edit, near: Span | None = None) -> tuple[list[Splice], str]:
    """Like `locate`. A quote that the text has twice may still be the only one `near`."""
    if edit.all:
        return locate_all(text, edit.find, edit.replace), "exact"
    if near and exact_matches(text[near.start : near.end], lf(edit.find)):
        splice, rung = locate(text[near.start : near.end], edit.find, edit.replace)
        return moved([splice], near.start), rung
    splice, rung = locate(text, edit.find, edit.replace)
    return [splice], rung


def patch_for(
    text: str, edits: Sequence[Edit], near: Span | None = None
) -> tuple[list[Splice], list[str]]:
    """The patch that a candidate's edits make together, and their rungs. Raises EditError."""
    with suppress(EditError):
        located = [locate_edit(text, edit, near) for edit in edits]
        patch = sorted(splice for splices, _ in located for splice in splices)
        if not any(overlap(one, other) for one, other in itertools.pairwise(patch)):
            return patch, [rung for _, rung in located]

    # A later edit may quote what an earlier one wrote, so try them in turn.
    new = text
    rungs = []
    for edit in edits:
        splices, rung = locate_edit(new, edit)
        new = apply_patch(new, splices)
        rungs.append(rung)
    return patch_between(text, new), rungs
