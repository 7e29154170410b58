"""Places in a text, and where its words begin and end."""

from __future__ import annotations

import itertools
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from improve.base.errors import EditError

NEWLINE = re.compile(r"\r\n|\r|\n")
INSIDE_WORD = re.compile(
    r"""
      (?<=[^\W\u3040-\u9fff])[^\W\u3040-\u9fff]     # ca|t; Chinese and Japanese break anywhere
    | (?<=\d)[.,]\d                                 # 10|.5
    | (?<=\d[.,])\d                                 # 10.|5
    | (?<=n)['’]t\b                                 # can|'t
    | (?<=n['’])t\b                                 # can'|t
    """,
    re.VERBOSE,
)


class Span(NamedTuple):
    start: int
    end: int


class Splice(NamedTuple):
    """What takes the place of one span of a text."""

    start: int
    end: int
    new: str


def joined(spans: Iterable[Span]) -> list[Span]:
    """The spans in order, with those that overlap or meet made one."""
    result: list[Span] = []
    for span in sorted(spans):
        if result and span.start <= result[-1].end:
            last = result.pop()
            span = Span(last.start, max(last.end, span.end))
        result.append(span)
    return result


def with_line_ends_of(text: str, span: Span, new: str) -> str:
    """Give new lines the line ends of the ones that they replace, or of the nearest line."""
    replaced = NEWLINE.findall(text, span.start, span.end)
    if not replaced:
        nearest = NEWLINE.search(text, span.end) or NEWLINE.search(text)
        replaced = [nearest[0] if nearest else "\n"]
    ends = itertools.chain(replaced, itertools.repeat(replaced[-1]))
    return re.sub("\n", lambda _: next(ends), new)


def is_combining(char: str) -> bool:
    return unicodedata.category(char).startswith("M")


def splits_word(text: str, at: int) -> bool:
    """Whether a cut at this offset would fall inside a word or a number."""
    if not 0 < at < len(text):
        return False
    if is_combining(text[at]):
        return True
    if is_combining(text[at - 1]) and text[at].isalpha():
        return True
    return bool(INSIDE_WORD.match(text, at))


def occurrences(pattern: str, text: str) -> list[Span]:
    """Every match, overlapping ones too."""
    compiled = re.compile(pattern)
    spans = []
    at = 0
    while match := compiled.search(text, at):
        spans.append(Span(*match.span()))
        at = match.start() + 1
    return spans


def only(spans: Sequence[Span]) -> Span | None:
    """The one span, or None where there is none. Raises EditError where there are several."""
    if len(spans) > 1:
        raise EditError(
            f"`find` matches {len(spans)} places; quote more of the text around the one you mean"
        )
    return spans[0] if spans else None


def whole_words(text: str, spans: Sequence[Span]) -> list[Span]:
    return [span for span in spans if not any(splits_word(text, edge) for edge in span)]


def with_line_ends_like(known: str, text: str) -> str:
    """A text that git gave back, with the line ends that another version of it has."""
    line_ends = set(NEWLINE.findall(known))
    if NEWLINE.split(text) == NEWLINE.split(known):
        return known
    if len(line_ends) == 1:
        return NEWLINE.sub(line_ends.pop(), text)
    return text
