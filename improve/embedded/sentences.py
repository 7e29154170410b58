"""The running text of a file, as the embedded model is given it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from improve.base.safe_text import lf
from improve.formats.prose import FIXED, prose_mask, prose_spans
from improve.text.differences import differing_stretches
from improve.text.patterns import GLUE, words
from improve.text.sentences import sentence_spans
from improve.text.spans import Span

SHORTEST_SENTENCE = 3  # words
LONGEST_SENTENCE = 90
SHARED_GLUE = frozenset(words("a am an in on so me was do as is we s t d m"))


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
        """A rewrite of it, wrapped where the sentence was, so that a comment keeps its marks."""
        new = rewrite.split()
        if not new:
            return ""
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


def sentence_at(text: str, mask: str, span: Span) -> Sentence:
    found = []
    at = span.start
    for word in re.compile(r"\S+").finditer(mask, *span):
        found.append(Word(text[slice(*word.span())], lf(text[at : word.start()]), FIXED in word[0]))
        at = word.end()
    return Sentence(span, found)


def sentences_of(path: str, text: str) -> list[Sentence]:
    """The sentences of a file's running text, in order."""
    mask = prose_mask(path, text)
    sentences = []
    for paragraph in prose_spans(path, text):
        for span in sentence_spans(mask, paragraph):
            masked = mask[span.start : span.end]
            is_long_enough = len(masked.split()) >= SHORTEST_SENTENCE
            if is_long_enough and 1 < len(words(masked)) <= LONGEST_SENTENCE:
                sentences.append(sentence_at(text, mask, span))
    return sentences


def is_english(text: str) -> bool:
    """In English about one word in four is glue that no neighbouring language has."""
    found = words(text)
    if not all(word.isascii() for word in found) and not any(word in GLUE for word in found):
        return False
    glue = [word for word in found if word in GLUE and word not in SHARED_GLUE]
    return len(found) < 20 or len(glue) >= len(found) / 10


def can_be_cut(text: str, span: Span) -> bool:
    """Not where a bare bullet, comment mark or tag would be left."""
    before = text[max(0, span.start - 10) : span.start]
    has_one_after = re.compile(r"[ \t]+\S").match(text, span.end)
    return bool(has_one_after or re.search(r"(?:\A|[\r\n]|[.!?][ \t]+)\Z", before))
