"""The running text of a file, as the embedded model is given it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from improve.base.safe_text import lf
from improve.formats.prose import FIXED, prose_mask, prose_spans, spans_of
from improve.text.differences import differing_stretches
from improve.text.patterns import words
from improve.text.sentences import sentence_spans
from improve.text.spans import Span

SHORTEST_SENTENCE = 3  # words
LONGEST_SENTENCE = 90


class Word(NamedTuple):
    text: str
    gap: str  # what stands before it: a space, or a line's end with the next one's indentation
    is_fixed: bool  # whether it holds code, a link, a variable or part of a quotation


def bare_words(written: Iterable[str]) -> Counter[str]:
    return Counter(word.rstrip(".,;:?!") for word in written)


@dataclass(frozen=True)
class Sentence:
    """A sentence of running text, or a fragment such as a list item."""

    span: Span
    words: Sequence[Word]

    @property
    def fixed(self) -> Counter[str]:
        """The words that must stay as they are."""
        return bare_words(word.text for word in self.words if word.is_fixed)

    @property
    def text(self) -> str:
        """On one line."""
        return " ".join(word.text for word in self.words)

    def as_written(self, rewrite: str) -> str:
        """A rewrite of it, wrapped where the sentence was."""
        new = rewrite.split()
        gaps = [" "] * len(new)
        stretches = differing_stretches([word.text for word in self.words], new)
        for index, word in enumerate(self.words):
            at = index
            for stretch in stretches:
                if stretch.old_end <= index:
                    at = index - stretch.old_end + stretch.new_end
                elif stretch.old_start <= index:
                    at = min(index - stretch.old_start + stretch.new_start, stretch.new_end)
            if at < len(new) and word.gap not in ("", " "):
                gaps[at] = word.gap
        return "".join(gap + word for gap, word in zip(gaps, new, strict=True))[len(gaps[0]) :]


def sentence_at(text: str, mask: str, start: int, end: int) -> Sentence:
    found = []
    spans = [Span(start + a, start + b) for a, b in spans_of(re.compile(r"\S+"), mask[start:end])]
    at = spans[0].start
    for first, last in spans:
        found.append(Word(text[first:last], lf(text[at:first]), FIXED in mask[first:last]))
        at = last
    return Sentence(Span(spans[0].start, at), found)


def sentences_of(path: str, text: str) -> list[Sentence]:
    """The running text of a file, in order: of a program, that of its comments.

    Code, tables, headings and block quotations have none.
    """
    mask = prose_mask(path, text)
    sentences = []
    for paragraph in prose_spans(path, text):
        for start, end in sentence_spans(mask, paragraph):
            own_words = words(mask[start:end])
            is_long_enough = len(mask[start:end].split()) >= SHORTEST_SENTENCE
            if is_long_enough and 1 < len(own_words) <= LONGEST_SENTENCE:
                sentences.append(sentence_at(text, mask, start, end))
    return sentences
