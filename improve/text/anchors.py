"""Finding a change again in a text that has changed since."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from improve.base.safe_text import digest
from improve.text.pages import Page
from improve.text.patches import WORD_OR_MARK, Patch, overlap, patch_between, trimmed
from improve.text.spans import Span, Splice, whole_words, with_line_ends_of

SAME_SENTENCE = 60  # similarity out of 100; below it, the author has written another sentence
LINE_END = re.compile(r"(?<![.!?。\n])[ \t]*(?:\r?\n|\Z)")  # of a line that has no full stop
SPACE_OR_WRAP = r"(?:[ \t]*\r?\n[ \t]*|[ \t]+)(?!\s*\n)"


class Anchor(NamedTuple):
    """A splice, known by the words around it and not by its offset."""

    before: str  # as few words of its sentence as set it apart
    cut: str
    after: str
    new: str
    rest_before: str  # the rest of its sentence
    rest_after: str
    position: int  # among the places that have those words
    places: int
    ends_line: bool = False  # with no full stop, as a list item does: only the line's end bounds it

    def matches(self, text: str) -> list[Span]:
        """Where the cut stands between its neighbours: as it was, or else wrapped otherwise."""
        parts = [self.before, self.cut, self.after]
        for as_pattern in (re.escape, rewrappable):
            pattern = "{}({}){}".format(*map(as_pattern, parts))
            matches = re.finditer(f"(?=({pattern}))", text)  # overlapping ones too
            whole = [m for m in matches if whole_words(text, [Span(*m.span(1))])]
            spans = [Span(*match.span(2)) for match in whole]
            if spans:
                return spans
        return []

    def find(self, text: str) -> Splice | None:
        """The splice for this text; None where its place is gone or in doubt."""
        from rapidfuzz import fuzz

        spans = self.matches(text)
        if len(spans) != self.places:
            return None
        span = spans[self.position]
        if self.ends_line and not is_at_a_line_end(text, span):
            return None
        lead = self.rest_before + self.before
        tail = self.after + self.rest_after
        found = text[max(0, span.start - len(lead)) : span.end + len(tail)]
        if fuzz.ratio(lead + self.cut + tail, found) < SAME_SENTENCE:
            return None
        return Splice(*span, with_line_ends_of(text, span, self.new.replace("\r\n", "\n")))


def is_at_a_line_end(text: str, cut: Span | Splice) -> bool:
    last_word_ends = cut.start + len(text[cut.start : cut.end].rstrip())
    return bool(LINE_END.match(text, last_word_ends))


def rewrappable(text: str) -> str:
    """A pattern for some text, with any line ends, and with its lines broken anywhere."""
    pattern = ""
    for part in re.split(r"(\s+)", text):
        if not part.isspace():
            pattern += re.escape(part)
        elif part.count("\n") > 1:
            pattern += r"\s+"
        else:
            pattern += SPACE_OR_WRAP
    return pattern


def anchor_of(page: Page, splice: Splice) -> Anchor:
    sentences = page.sentences_around(splice.start, splice.end)
    if splice.start == splice.end and not page[sentences]:  # between two, so it takes one of them
        sentences = page.span_to_show(splice)
    lead = page.text[sentences.start : splice.start]
    tail = page.text[splice.end : sentences.end].rstrip()
    cut = page.text[splice.start : splice.end]
    words_before = re.findall(rf"(?:{WORD_OR_MARK})\s*", lead)
    words_after = re.findall(rf"\s*(?:{WORD_OR_MARK})", tail)
    ends_line = not tail and is_at_a_line_end(page.text, splice)
    reach = 1
    while True:
        before = "".join(words_before[-reach:])
        after = "".join(words_after[:reach])
        rests = lead.removesuffix(before), tail.removeprefix(after)
        anchor = Anchor(before, cut, after, splice.new, *rests, 0, 1, ends_line)
        spans = anchor.matches(page.text)
        if len(spans) == 1 or reach >= max(len(words_before), len(words_after)):
            position = sum(span.start < splice.start for span in spans)
            return anchor._replace(position=position, places=max(len(spans), position + 1))
        reach *= 2


def anchors_for(page: Page, patch: Patch) -> list[Anchor]:
    return [anchor_of(page, splice) for splice in patch if splice.new or splice.start < splice.end]


def carry_over(anchors: Sequence[Anchor], text: str) -> list[Splice] | None:
    """A change as a patch for another text: whole, or None."""
    found = [anchor.find(text) for anchor in anchors]
    patch = sorted(splice for splice in found if splice)
    if len(patch) < len(anchors) or any(overlap(*pair) for pair in itertools.pairwise(patch)):
        return None
    return patch


def change_keys(old: str, new: str) -> set[str]:
    """For each change between two texts, a digest that knows it again, however it is quoted."""
    keys = set()
    for sentences in patch_between(old, new):
        for start, end, put in trimmed(old, [sentences]):
            before = re.findall(WORD_OR_MARK, old[max(sentences.start, start - 40) : start])
            after = re.findall(WORD_OR_MARK, old[end : min(sentences.end, end + 40)])
            keys.add(digest([before[-1:], old[start:end].split(), put.split(), after[:1]]))
    return keys


def has_most_changes(text: str, old: str, new: str) -> bool:
    """Whether a text reads like the new version in most of the places where the two differ."""
    if text == old:
        return False
    forward = anchors_for(Page(old), trimmed(old, patch_between(old, new)))
    backward = anchors_for(Page(new), trimmed(new, patch_between(new, old)))
    # A cut sentence leaves nothing to look for, so the old words must be gone too.
    as_old = sum(bool(anchor.find(text)) for anchor in forward)
    as_new = sum(bool(anchor.find(text)) for anchor in backward)
    return 2 * as_old < len(forward) and 2 * as_new > len(backward)
