"""A text's sentences, its sections and its outline."""

from __future__ import annotations

import bisect
import re
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from improve.base.safe_text import brief, fence
from improve.base.vocabulary import T
from improve.text.patches import Patch, apply_patch, collide, moved, overlap, patch_between, trimmed
from improve.text.sentences import sentence_stops
from improve.text.spans import Span, Splice, joined, splits_word

# In characters. A text of up to about 4,000 words is shown whole. A longer one is shown about 1,300
# words at a time, so that an edit costs about the same however long the text is.
SHOWN_WHOLE = 24_000
SECTION = 8_000
PASSAGE_REACH = 200  # characters of its sentence that are shown on each side of a change
OUTLINE_LINES = 30
GAP = "\n[...]\n"
BLOCK = re.compile(
    r"""
      .{1,2000}?(?:\n\s*\n|\Z)      # a paragraph
    | .{1,2000}(?:\n|[.!?]\s|。)    # or of a long one, some whole lines or sentences
    | .{1,2000}\s                   # or whole words
    | .{1,2000}
    """,
    re.VERBOSE | re.DOTALL,
)
TITLE = re.compile(r"#+ |\\(sub)*section|<h[1-6]|(class|def|fn|func|function) ")


class Passage(NamedTuple):
    """The sentences around a change, before and after it."""

    span: Span
    old: str
    new: str

    @property
    def core(self) -> Span:
        """From the first word that differs to the last."""
        parts = trimmed(self.old, [Splice(0, len(self.old), self.new)])
        if not parts:
            return self.span
        return Span(self.span.start + parts[0].start, self.span.start + parts[-1].end)


def evenly(items: Sequence[T], most: int) -> list[T]:
    """At most so many of the items, spread over all of them."""
    if len(items) <= most:
        return list(items)
    return [items[n * len(items) // most] for n in range(most)]


class Page:
    """A text, cut into sentences for the judge and into blocks for reading by sections."""

    def __init__(self, text: str, whole: bool = False) -> None:
        self.text = text
        self.is_long = len(text) > SHOWN_WHOLE and not whole

    def __getitem__(self, span: Span) -> str:
        return self.text[span.start : span.end]

    @cached_property
    def stops(self) -> list[int]:
        """The offsets between its sentences, with its start and its end."""
        return sentence_stops(self.text)

    @cached_property
    def blocks(self) -> list[Span]:
        if not self.is_long:
            return [Span(0, len(self.text))]
        return [Span(*match.span()) for match in BLOCK.finditer(self.text)]

    def sentences_around(self, start: int, end: int) -> Span:
        """A span widened to whole sentences, or in a very long one to whole words."""
        first = self.stops[bisect.bisect_right(self.stops, max(0, start)) - 1]
        last = self.stops[bisect.bisect_left(self.stops, min(end, len(self.text)))]
        if start - first > PASSAGE_REACH:
            first = start - PASSAGE_REACH
            while first < start and splits_word(self.text, first):
                first += 1
        if last - end > PASSAGE_REACH:
            last = end + PASSAGE_REACH
            while last > end and splits_word(self.text, last):
                last -= 1
        return Span(first, last)

    def span_to_show(self, splice: Splice) -> Span:
        """Its sentences. Where a whole one comes or goes, a neighbour too, so no side is empty."""
        span = self.sentences_around(splice.start, splice.end)
        new = apply_patch(self[span], moved([splice], -span.start))
        if self[span].strip() and new.strip():
            return span
        if span.start > 0:
            return self.sentences_around(span.start - 1, span.end)
        return self.sentences_around(span.start, span.end + 1)

    def passages(self, patch: Patch) -> list[Passage]:
        return self.passages_at(joined(self.span_to_show(splice) for splice in patch), patch)

    def passages_at(self, spans: Iterable[Span], patch: Patch) -> list[Passage]:
        found = []
        for span in spans:
            inside = [part for part in patch if span.start <= part.start and part.end <= span.end]
            new = apply_patch(self[span], moved(inside, -span.start))
            found.append(Passage(span, self[span], new))
        return found

    def blocks_around(self, spans: Collection[Span]) -> list[Span]:
        """The blocks that hold these spans, and their nearest neighbours, up to a section."""
        if not self.is_long:
            return self.blocks
        held = [n for n, block in enumerate(self.blocks) if collide([block], spans)]
        held = held or [len(self.blocks) - 1]
        distance = [min(abs(n - other) for other in held) for n in range(len(self.blocks))]
        chosen = []
        size = 0
        for n in sorted(range(len(self.blocks)), key=lambda n: distance[n]):
            size += len(self[self.blocks[n]])
            if distance[n] > 0 and size > SECTION:
                break
            chosen.append(self.blocks[n])
        return sorted(chosen)

    def excerpt(self, shown: Sequence[Span], markers: Patch = ()) -> str:
        """These blocks, with markers in the place of some passages, and a sign for each gap."""
        starts = [0, *(block.end for block in shown)]
        ends = [*(block.start for block in shown), len(self.text)]
        gaps = [Splice(a, b, GAP) for a, b in zip(starts, ends, strict=True) if a < b]
        return apply_patch(self.text, [*gaps, *markers])

    def outline(self, shown: Collection[Span]) -> list[str]:
        """For a prompt that shows only these blocks: a part that outlines the others, if any."""
        hidden = [self[block].strip() for block in self.blocks if block not in shown]
        if not hidden:
            return []
        titles = [block for block in hidden if TITLE.match(block)]
        openings = evenly(titles or hidden, OUTLINE_LINES)
        lines = "\n".join(brief(block.partition("\n")[0], 60) for block in openings)
        return [
            f"The document is long. The parts left out open like this:\n{fence('outline', lines)}"
        ]


def separate_changes(old: str, new: str, footprints: Sequence[Patch] = ()) -> list[Patch]:
    """What turns one text into the other, as patches that can be judged or merged apart.

    Changes stay together where they are in one sentence, or where one edit made them. `footprints`
    has, for each edit, the places in the new text that it touched.
    """
    page = Page(old)
    groups: list[tuple[list[Splice], set[int]]] = []  # splices, and the edits that made them
    growth = 0
    last_sentences = Span(0, 0)
    for splice in trimmed(old, patch_between(old, new)):
        in_new = Span(splice.start + growth, splice.start + growth + len(splice.new))
        growth = in_new.end - splice.end
        edits = {n for n, places in enumerate(footprints) if touches(in_new, places)}
        sentences = page.sentences_around(splice.start, splice.end)
        members = [splice]
        if groups and sentences.start < last_sentences.end:
            neighbours, their_edits = groups.pop()
            members += neighbours
            edits |= their_edits
        for group in [group for group in groups if group[1] & edits]:
            groups.remove(group)
            members += group[0]
            edits |= group[1]
        groups.append((members, edits))
        last_sentences = sentences
    patches = [sorted(members) for members, _ in groups]
    return [*sorted(patches)]


def touches(span: Span, places: Patch) -> bool:
    """Whether a span overlaps one of the places, or lies against one where either is empty."""
    for place in places:
        if span.start == span.end or place.start == place.end:
            if span.start <= place.end and place.start <= span.end:
                return True
        elif overlap(span, place):
            return True
    return False
