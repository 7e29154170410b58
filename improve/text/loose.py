"""The loose rungs of the edit ladder: finding a passage that was misquoted."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from improve.base.errors import EditError
from improve.base.safe_text import brief
from improve.text.numbers import NUMBER
from improve.text.patterns import NEGATION
from improve.text.spans import Span, occurrences, only, splits_word

PLAIN_FORMS = {"'": "‘’‚‛′ʼ´", '"': "“”„‟″«»", "-": "‐‑‒–—―−", "": "\u200b\u00ad\ufeff\u2060"}
LOOKALIKES = {char: form for form, chars in PLAIN_FORMS.items() for char in chars}
SPARE_SPACING = r"""
      [ ][ ]+               # a run of spaces
    | [ ](?=-)              # a space before a dash
    | [ ](?<=-[ ])          # a space after a dash
    | -(?<=\w-)(?=-\w)      # the first hyphen of "one--two"
    | -(?<=[ ]-)(?=-[ ])    # the first hyphen of "one -- two"
"""
LINE_MARKS = r"""(?xm)       # what a quote leaves out as it joins lines
      \\(?=\r?\n)                   # a hard break
    | (?<=\n)[ \t]*(?:>[ >]*|//+[ ]|\#[ ]) # the mark that a quotation or a comment goes on with
    | (?<=[ ])"\r?\n"               # a gettext string that goes on
"""
TOKEN = re.compile(
    r"""
      \d+(?:[.,]\d+)*       # 1,234.5
    | [\u3040-\u9fff]       # one character of Chinese or Japanese
    | \w+(?:'\w+)?          # don't
    | \S                    # a mark
    """,
    re.VERBOSE,
)
DECISIVE = re.compile(  # tokens that a misquote may not add, drop or misspell
    r"""
      one|first|second|last|all|any|some|only                   # which, and how many
    | always|rarely|must|may|should                             # how binding
    | and|or|if|in|is                                           # logic, in prose and in code
    | before|after|more|less|least|most|over|under|above|below  # comparisons
    | true|false|null|almost
    | [^\w,.;:'\"]                                              # an operator: + < =
    | \w                                                        # a label: Plan B
    """,
    re.VERBOSE | re.IGNORECASE,
)
INTERCHANGEABLE = {"a", "an", "the", "this", "that", "which", ",", ".", ";", ":", "'", '"'}
FUZZY_SHORTEST = 20  # characters; a shorter quote is like too many things
FUZZY_FLOOR = 85  # similarity out of 100: allows one word in seven to be left out
FUZZY_LEAD = 8  # over the runner-up: more than one word's worth in a sentence of twelve
FUZZY_PROBE = 120  # a long quote is located by its ends, since alignment time grows with its length
FUZZY_PLACES = 4  # the most that are compared
FUZZY_REACH = 32  # characters either side of an aligned end in which a word's edge is looked for
MOST_IDLE_WORDS = 3  # that a misquote may add or drop in one place


class Folded(NamedTuple):
    """A text in canonical form."""

    text: str
    origin: list[int]  # for each character, the offset that it came from


def match_loosely(text: str, find: str) -> tuple[str, Span]:
    """The second and third rungs: the one that matched, and where. Raises EditError."""
    folded = fold(text)
    needle = fold(find).text.strip()
    rung = "canonical"
    span = match_canonically(folded, needle)
    if not span and "\n" not in find.strip() and re.search(LINE_MARKS, text):
        unmarked = fold(re.sub(LINE_MARKS, lambda marks: " " * len(marks[0]), text))
        span = match_canonically(unmarked, needle)
        folded = unmarked if span else folded
    if not span:
        rung = "fuzzy"
        span = match_nearly(folded.text, needle)
    return rung, Span(folded.origin[span.start], folded.origin[span.end - 1] + 1)


def plain_form(char: str) -> str:
    if char.isspace():
        return " "
    if char in LOOKALIKES:
        return LOOKALIKES[char]
    if char.isnumeric():
        return char  # x² is not x2
    return unicodedata.normalize("NFKD", char)


def fold(text: str) -> Folded:
    """Undo what a model changes as it quotes: Unicode forms, quotes, dashes and white space."""
    forms = {char: plain_form(char) for char in set(text)}
    # Most characters keep their length, and those are folded in one quick pass.
    text = text.translate({ord(char): form for char, form in forms.items() if len(form) == 1})
    resized = {char: form for char, form in forms.items() if len(form) != 1}
    pattern = "|".join([SPARE_SPACING, *map(re.escape, resized)])

    pieces = []
    origin: list[int] = []
    at = 0
    for match in re.finditer(pattern, text, re.VERBOSE):
        start, end = match.span()
        if match[0] in resized:
            form = resized[match[0]]
        elif "-" in text[max(0, start - 1) : end + 1]:
            form = ""  # a dash is one hyphen, with no space around it
        else:
            form = " "
        pieces += [text[at:start], form]
        origin += range(at, start)
        origin += [start] * len(form)
        at = end
    pieces.append(text[at:])
    origin += range(at, len(text))
    return Folded("".join(pieces), origin)


def match_canonically(folded: Folded, needle: str) -> Span | None:
    def is_clean_edge(at: int) -> bool:
        inside = 0 < at < len(folded.origin)
        splits_a_character = inside and folded.origin[at - 1] == folded.origin[at]  # as in "ﬁ"
        return not splits_a_character and not splits_word(folded.text, at)

    if not needle:
        return None
    spans = occurrences(re.escape(needle), folded.text)
    return only([span for span in spans if is_clean_edge(span.start) and is_clean_edge(span.end)])


class Alignment(NamedTuple):
    similarity: float  # out of 100
    start: int
    end: int


class Place(NamedTuple):
    """A passage that is like a quote."""

    similarity: float
    start: int
    end: int
    head_similarity: float  # of the quote's opening alone, by which it was found


def match_nearly(text: str, needle: str) -> Span:
    """The last rung: a passage that is close, clearly the closest, and the same in meaning."""
    places = similar_places(text, needle)
    if not places or max(places).similarity < FUZZY_FLOOR:
        raise EditError(
            "`find` is not in the text; copy it from the current version, character for character"
        )
    best = max(places)
    if has_a_rival(best, places):
        raise EditError(
            "`find` is not in the text, and is close to several passages; "
            "copy the one you mean exactly"
        )
    found = text[best.start : best.end]
    if not same_meaning(TOKEN.findall(needle), TOKEN.findall(found)):
        raise EditError(
            f'`find` differs in meaning from the nearest passage, which reads "{brief(found)}"'
        )
    return Span(best.start, best.end)


def similar_places(text: str, needle: str) -> list[Place]:
    """The few passages whose opening is most like the quote's, in that order."""
    if len(needle) < FUZZY_SHORTEST:
        return []
    places: list[Place] = []
    unsearched = text
    while len(places) < FUZZY_PLACES:
        head = align(needle[:FUZZY_PROBE], unsearched)
        if head.similarity < FUZZY_FLOOR - 2 * FUZZY_LEAD:
            break
        places.append(place_from(head, text, needle))
        blank = "\0" * (head.end - head.start)
        unsearched = unsearched[: head.start] + blank + unsearched[head.end :]
    return places


def align(probe: str, haystack: str, offset: int = 0) -> Alignment:
    from rapidfuzz import fuzz

    # Padded, since rapidfuzz swaps the two roles when the probe is the longer.
    found = fuzz.partial_ratio_alignment(probe, haystack.ljust(len(probe), "\0"))
    if not found:
        return Alignment(0, offset, offset)
    return Alignment(found.score, offset + found.dest_start, offset + found.dest_end)


def place_from(head: Alignment, text: str, needle: str) -> Place:
    """The whole passage that begins where the quote's opening was found."""
    from rapidfuzz import fuzz

    opening = needle[:FUZZY_PROBE]
    closing = needle[-FUZZY_PROBE:]
    tail = head
    if len(needle) > FUZZY_PROBE:  # the passage may be a fifth shorter or longer than the quote
        earliest = max(head.start, head.start + len(needle) * 4 // 5 - FUZZY_PROBE)
        latest = head.start + len(needle) * 6 // 5
        tail = align(closing, text[earliest:latest], earliest)

    # An alignment is as long as its probe and cuts words, so each end moves to the best edge.
    starts = clean_edges(text, [token.start() for token in tokens_near(text, head.start)])
    start = max(starts or [head.start], key=lambda at: fuzz.ratio(opening, text[at : head.end]))
    ends = clean_edges(text, [token.end() for token in tokens_near(text, tail.end)])
    end = max(ends or [tail.end], key=lambda at: fuzz.ratio(closing, text[tail.start : at]))
    return Place(fuzz.ratio(needle, text[start:end]), start, end, head.similarity)


def tokens_near(text: str, at: int) -> Iterator[re.Match[str]]:
    return TOKEN.finditer(text, max(0, at - FUZZY_REACH), at + FUZZY_REACH)


def clean_edges(text: str, offsets: Iterable[int]) -> list[int]:
    return [at for at in offsets if not splits_word(text, at)]


def has_a_rival(best: Place, places: Sequence[Place]) -> bool:
    """Whether another passage is nearly as like the quote, or may be, since the search stopped."""
    search_stopped = len(places) == FUZZY_PLACES
    if search_stopped and best.head_similarity - places[-1].head_similarity < FUZZY_LEAD:
        return True
    others = [place for place in places if place.end <= best.start or place.start >= best.end]
    return any(best.similarity - other.similarity < FUZZY_LEAD for other in others)


def same_meaning(quoted: Sequence[str], found: Sequence[str]) -> bool:
    """Whether two token lists differ only as a misquote does: by typos, or a few idle words."""
    from rapidfuzz.distance import Levenshtein

    directions = set()
    for step in Levenshtein.opcodes(quoted, found):
        ours = quoted[step.src_start : step.src_end]
        theirs = found[step.dest_start : step.dest_end]
        if step.tag == "replace" and not all(map(is_typo, ours, theirs)):
            return False
        if step.tag in ("insert", "delete"):
            extra = [*ours, *theirs]
            at_the_start = step.src_end == 0 or step.dest_end == 0
            at_the_end = step.src_start == len(quoted) or step.dest_start == len(found)
            if at_the_start or at_the_end:
                return False
            if len(extra) > MOST_IDLE_WORDS or not all(map(is_idle, extra)):
                return False
            if not INTERCHANGEABLE.issuperset(extra):
                directions.add(step.tag)
    return len(directions) < 2  # a word added here and another dropped there is a rewording


def is_idle(word: str) -> bool:
    """Whether a token is none of a number, a negation, a name, an identifier or an operator."""
    if word in INTERCHANGEABLE:
        return True
    if NUMBER.search(word) or NEGATION.match(word) or DECISIVE.fullmatch(word):
        return False
    return word.islower() and "_" not in word


def is_typo(one: str, other: str) -> bool:
    from rapidfuzz.distance import OSA

    one = one.lower()
    other = other.lower()
    if one == other or {one, other} <= INTERCHANGEABLE:
        return True
    if min(len(one), len(other)) <= 3 or one[0] != other[0]:
        return False
    slips = 1
    if len(one) > 8 and one[:3] == other[:3]:
        slips = 2
    return OSA.distance(one, other) <= slips and is_idle(one) and is_idle(other)
