"""Grouping changed words as a reader wants them: a rewritten sentence is one old and one new."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from improve.text.patches import Patch, trimmed
from improve.text.patterns import trailing_space
from improve.text.sentences import sentence_stops


class Part(NamedTuple):
    """Some text, with the change that writes it (0 for none) and those that cut it."""

    text: str
    added_by: int = 0
    removed_by: tuple[int, ...] = ()

    @property
    def changes(self) -> set[int]:
        return {self.added_by, *self.removed_by} - {0}


Passage = list[Part]  # shown as one old text and one new; or a single part that nothing changes


def text_of(parts: Iterable[Part], chosen: Collection[int]) -> str:
    return "".join(
        part.text
        for part in parts
        if (not part.added_by or part.added_by in chosen)
        and not any(change in chosen for change in part.removed_by)
    )


def changes_in(parts: Iterable[Part]) -> set[int]:
    return {change for part in parts for change in part.changes}


def parts_of(text: str, patch: Patch) -> list[Part]:
    """A text with one change, whose id is 1."""
    parts = []
    at = 0
    for start, end, new in trimmed(text, patch):
        parts += [Part(text[at:start]), Part(text[start:end], removed_by=(1,)), Part(new, 1)]
        at = end
    return [*parts, Part(text[at:])]


def passages_of(parts: Sequence[Part], by_line: bool = False) -> list[Passage]:
    """The whole text, as changed passages and the unchanged text between them.

    With `by_line`, which suits code, a changed passage is of whole lines.
    """
    passages: list[Passage] = []
    for sentence in sentences_of(parts, by_line):
        if by_line:
            pieces = [sentence]
        else:
            pieces = as_one_passage(sentence) if is_rewritten(sentence) else runs_of(sentence)
        for piece in pieces:
            add_passage(passages, piece)
    return passages


def add_passage(passages: list[Passage], new: Passage) -> None:
    """Join it to the last where both are unchanged, or one edit's with no word between."""
    changes = changes_in(new)
    if passages and not changes and not changes_in(passages[-1]):
        passages[-1] = [Part(text_of(passages[-1] + new, ()))]
    elif passages and changes & changes_in(passages[-1]):
        passages[-1] += new
    elif len(passages) > 1 and changes & changes_in(passages[-2]) and is_a_gap(passages[-1]):
        passages[-2:] = [passages[-2] + passages[-1] + new]
    else:
        passages.append(list(new) if changes else [Part(text_of(new, ()))])


def is_a_gap(passage: Passage) -> bool:
    """Whether it is unchanged, has no word, and ends no paragraph."""
    text = text_of(passage, ())
    return not changes_in(passage) and not any(map(str.isalnum, text)) and text.count("\n") < 2


def runs_of(parts: Iterable[Part]) -> list[Passage]:
    written = (part for part in parts if part.text)
    return [list(run) for _, run in itertools.groupby(written, key=lambda part: bool(part.changes))]


def sentences_of(parts: Sequence[Part], by_line: bool = False) -> list[Passage]:
    """Cut the text wherever a sentence ends, both with the changes and without them."""
    everything = changes_in(parts)
    stops_in = line_stops if by_line else sentence_stops
    old_stops = stops_in(text_of(parts, ()))
    new_stops = set(stops_in(text_of(parts, everything)))
    sentences: list[Passage] = [[]]
    in_old = in_new = 0  # where the part begins
    for part in parts:
        first = bisect.bisect_left(old_stops, in_old)
        last = bisect.bisect_right(old_stops, in_old + len(part.text))
        at = 0
        for stop in (offset - in_old for offset in old_stops[first:last]):
            if (stop == 0 or not part.changes) and in_new + stop in new_stops:
                sentences[-1].append(Part(part.text[at:stop]))
                sentences.append([])
                at = stop
        sentences[-1].append(part._replace(text=part.text[at:]))
        in_old += len(text_of([part], ()))
        in_new += len(text_of([part], everything))
    written = ([part for part in sentence if part.text] for sentence in sentences)
    return [sentence for sentence in written if sentence]


def line_stops(text: str) -> list[int]:
    return list(itertools.accumulate(map(len, text.splitlines(keepends=True)), initial=0))


def as_one_passage(sentence: Passage) -> list[Passage]:
    """A whole sentence, and apart from it the space that follows."""
    *rest, last = sentence
    if last.changes:
        return [[*rest, last]]
    return [[*rest, Part(last.text.rstrip())], *runs_of([Part(trailing_space(last.text))])]


def is_rewritten(sentence: Sequence[Part]) -> bool:
    """Whether one edit, or one and those upon it, left too little of a sentence to read around."""
    runs = [run for run in runs_of(sentence) if changes_in(run)]
    if len(runs) < 2 or not set.intersection(*map(changes_in, runs)):
        return False
    if not any(part.added_by for part in sentence):  # cuts alone are easy to read past
        return False
    unchanged = sum(len(part.text) for part in sentence if not part.changes)
    changed = sum(len(part.text) for part in sentence if part.changes)
    return changed * (len(runs) - 1) > unchanged
