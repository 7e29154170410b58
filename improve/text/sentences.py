"""Where a text's sentences end."""

from __future__ import annotations

import itertools
import re

from improve.text.spans import Span

# These lead into what follows, so a stop after one ends no sentence.
ABBREVIATIONS = frozenset(
    """
    mr mrs ms mx dr prof st mt rev hon gen col capt lt sgt messrs vs cf viz approx incl excl resp
    fr hr frau bzw vgl ggf evtl inkl mme mlle sr sra srta dra dott sig dhr mevr
    """.split()  # noqa: SIM905
)
# These are words too, so they are abbreviations only before a number.
BEFORE_A_NUMBER = frozenset(
    """
    no nos nr fig figs eq eqs sec ch chap vol p pp art tab ref ca est ext
    jan feb mar apr jun jul aug sep sept oct nov dec
    """.split()  # noqa: SIM905
)
STOP = re.compile(
    r"""
      (?P<marks>[.!?…؟।]+) [)\]"'”’»*_]* [^\S\r\n\u00a0\u202f]+ (?=\S)
    | [。！？]+ [」』）”]* [ ]* (?=\S)
    | \n[\r\n]*
    """,
    re.VERBOSE,
)
LAST_WORD = re.compile(r"[\w.]*\Z")
LONGEST_ABBREVIATION = 12
WRAPPED = re.compile(
    r"""
      ^.{50,}[\w,;][ \t]*\r?\n(?=[ \t]*[^\W_](?!\d*[.)][ ]))    # a long line, and then a word
    | ^[^\n=;:(){}]*\w[ ]\w+,?[ \t]*\r?\n(?=[a-z]+[ ,.])        # words, and then a small letter
    """,
    re.VERBOSE | re.MULTILINE,
)


def word_before(text: str, at: int) -> str:
    found = LAST_WORD.search(text, max(0, at - LONGEST_ABBREVIATION), at)
    return found[0] if found else ""


def leads_on(word: str, following: str) -> bool:
    """Whether a word with a full stop after it is a title, an initial or the like of "e.g."."""
    if word.lower() in ABBREVIATIONS or word.lower() in ("e.g", "i.e", "z.b", "d.h"):
        return True
    if word.lower() in BEFORE_A_NUMBER:
        return following.isdigit()
    return len(word) == 1 and word.isupper() and word != "I"


def ends_a_sentence(text: str, stop: re.Match[str]) -> bool:
    if not stop["marks"]:
        return True
    word = word_before(text, stop.start())
    following = text[stop.end()]
    if following.islower():
        # People do write in small letters, but then the stop follows a whole word.
        is_short_form = "." in word or len(word) < 2 or word.lower() in ("etc", "al", "inc", "ltd")
        if is_short_form or stop[0].strip() not in (".", "!", "?"):
            return False
    if stop["marks"] != ".":
        return True
    if word.isdigit() and len(word) < 3:
        before = text[max(0, stop.start() - LONGEST_ABBREVIATION) : stop.start() - len(word)]
        return bool(before.rpartition("\n")[2].strip(" \t>#"))  # or it numbers a list's item
    return not leads_on(word, following)


def stops_in(text: str) -> list[int]:
    """The offsets after each sentence and each line, with the text's start and its end."""
    stops = [stop.end() for stop in STOP.finditer(text) if ends_a_sentence(text, stop)]
    return sorted({0, *stops, len(text)})


def pieces_of(text: str) -> list[str]:
    """A text cut after each sentence and each line. Together, the pieces are the text."""
    return [text[start:end] for start, end in itertools.pairwise(stops_in(text))]


def sentence_stops(text: str) -> list[int]:
    """Like `stops_in`, but a line that is only wrapped goes on in the next."""
    wraps = {match.end() for match in WRAPPED.finditer(text)}
    for end in re.finditer(r"\.\r?\n(?=[ \t]*(\w))", text):
        word = word_before(text, end.start())
        if len(word) > 1 and leads_on(word, end[1]):
            wraps.add(end.end())
    return [stop for stop in stops_in(text) if stop not in wraps]


def sentence_spans(text: str, paragraph: Span | None = None) -> list[Span]:
    """Each sentence of a text, without the space around it.

    With `paragraph`, only the sentences of that span, in which no line's end counts as a stop.
    """
    start, end = paragraph or Span(0, len(text))
    part = re.sub(r"[\r\n]", " ", text[start:end]) if paragraph else text
    spans = []
    for first, last in itertools.pairwise(sentence_stops(part)):
        piece = part[first:last]
        if piece.strip():
            opening = start + last - len(piece.lstrip())
            spans.append(Span(opening, opening + len(piece.strip())))
    return spans
