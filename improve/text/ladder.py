"""The edit ladder: finding the one place that an edit means."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass

from improve.base.errors import EditError
from improve.base.safe_text import brief
from improve.text.indentation import refit
from improve.text.loose import match_loosely
from improve.text.numbers import NUMBER
from improve.text.patterns import NEGATION
from improve.text.spans import (
    Span,
    Splice,
    occurrences,
    only,
    splits_word,
    whole_words,
    with_line_ends_of,
)


@dataclass(frozen=True)
class Edited:
    """The text after an edit, and the rung that matched: exact, canonical or fuzzy."""

    text: str
    rung: str


def apply_edit(text: str, find: str, replace: str) -> Edited:
    """Replace the one passage that `find` quotes, exactly or loosely. Raises EditError."""
    splice, rung = locate(text, find, replace)
    return Edited(text[: splice.start] + splice.new + text[splice.end :], rung)


def locate(text: str, find: str, replace: str) -> tuple[Splice, str]:
    """Where an edit lands, and the rung that matched. Raises EditError."""
    find = find.replace("\r\n", "\n")
    new = replace.replace("\r\n", "\n")
    if not find:
        raise EditError(
            "`find` is empty; quote the passage to change, or the one to insert next to"
        )
    rung = "exact"
    span = match_exactly(text, find)
    if not span:
        rung, span = match_loosely(text, find)
        span, new = refit(text, span, find, new)
    new = with_line_ends_of(text, span, new)
    if new == text[span.start : span.end]:
        raise EditError("the edit changes nothing")
    return Splice(span.start, span.end, new), rung


def locate_all(text: str, find: str, replace: str) -> list[Splice]:
    """Every place where `find` stands exactly, as whole words. Raises EditError."""
    spans = whole_words(text, exact_matches(text, find.replace("\r\n", "\n")))
    if not spans:
        raise EditError("`find` is not in the text as whole words; with `all`, it must be exact")
    splices: list[Splice] = []
    for span in spans:
        if not splices or span.start >= splices[-1].end:
            new = with_line_ends_of(text, span, replace.replace("\r\n", "\n"))
            splices.append(Splice(span.start, span.end, new))
    return splices


def exact_matches(text: str, find: str) -> list[Span]:
    if not find:
        return []
    any_line_end = r"(?:\r\n|(?<!\r)\n)"
    return occurrences(any_line_end.join(re.escape(line) for line in find.split("\n")), text)


def match_exactly(text: str, find: str) -> Span | None:
    """The first rung, which forgives only line ends. Whole words win over the inside of one."""
    spans = exact_matches(text, find)
    whole = whole_words(text, spans)
    if whole:
        return only(whole)
    span = only(spans)
    if span:
        check_part_of_a_word(text, span, find)
    return span


def check_part_of_a_word(text: str, span: Span, find: str) -> None:
    """Part of a word may be edited, but not part of a number, a negation or an accented letter."""
    start, end = span
    while splits_word(text, start):
        start -= 1
    while splits_word(text, end):
        end += 1
    found = text[start:end]
    leaves_an_accent = span.end < end and unicodedata.combining(text[span.end])
    reads_otherwise = any(kind.findall(found) != kind.findall(find) for kind in (NUMBER, NEGATION))
    if leaves_an_accent or reads_otherwise:
        raise EditError(f'`find` stops inside a word or number; the text reads "{brief(found)}"')
