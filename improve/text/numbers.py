"""The figures in a text, in digits or in words, and what each is worth."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

DIGITS = re.compile(r"\d+(?:[.,٫٬]\d+|['’ \u00a0\u202f]\d{3}(?!\d))*")
NO_FIGURE = re.compile(  # digits that claim nothing
    r"""
      (?:^[ \t>#*-]*|(?<=[:;][ ]))\(?\d{1,2}(?:\.\d{1,2})*[.)](?=\s)    # 1. a list, or: 2) one
    | \(\d{1,2}\)(?=[ ]\w)                                              # (1) within a sentence
    | \[\^?\d{1,3}\]                                                    # a note: [^1], [2]
    | \b(?i:step)[ ]\d{1,2}\b                                           # Step 2
    | (?<![A-Za-z])[A-Za-z]+\d(?:\w|\.\d)*                              # a name: S3, B2B
    | # A limit that a prompt sets: at most 3 sentences
      \b(?i:most|under|within|than|to|in|exactly)[ ]\d+(?:[-–]\d+)?[ ]
      (?:words|sentences?|paragraphs?|bullets?|lines|characters|tokens)\b
    """,
    re.VERBOSE | re.MULTILINE,
)
SMALL_NUMBERS = [  # each from 0
    """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen""",
    "zeroth first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth",
    "never once twice thrice",
    "none single double triple quadruple",
    "neither a both",
]
OTHER_SMALL_NUMBERS = [  # which a source may have; in an edit they are too like other words
    "x january february march april may june july august september october november december",
    "x jan feb mar apr may jun jul aug sep oct nov dec",
    "null eins zwei drei vier fünf sechs sieben acht neun zehn elf zwölf",
    "zéro un deux trois quatre cinq six sept huit neuf dix onze douze",
    "cero uno dos tres cuatro cinco seis siete ocho nueve diez once doce",
    "ноль один два три четыре пять шесть семь восемь девять десять",
]
TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
NUMBER_WORDS = {
    **{word: value for value, word in enumerate(SMALL_NUMBERS[0].split())},
    **{word: 20 + 10 * index for index, word in enumerate(TENS)},
    **SCALES,
    **{char: int(unicodedata.numeric(char)) for char in "〇一二三四五六七八九十百千万億亿"},
}
ANY_NUMBER_WORD = "|".join(word for word in NUMBER_WORDS if word.isascii())
SPELLED = re.compile(
    rf"""
      \b(?:{ANY_NUMBER_WORD})\b(?:(?:[ -]|(?<=hundred)[ ]and[ ])(?:{ANY_NUMBER_WORD})\b)*
    | [〇一二三四五六七八九十百千万億亿]+
    """,
    re.VERBOSE | re.IGNORECASE,
)
SCALED = re.compile(r"(?i) ?(thousand|k|million|m|billion|bn|万)(?![a-z])")
DIGITS_AND_SCALE = re.compile(r"(?i)\d ?(hundred|thousand|million|billion|万|億|亿)")
NUMBER = re.compile(  # without "one", which is as often a pronoun
    rf"(?i){DIGITS.pattern}|\b(?!ones?\b)"
    rf"(?:{ANY_NUMBER_WORD}|half|twice|double|triple|third|fourth|fifth)(?:(?<=[dn])s)?\b"
)


def ascii_digits(text: str) -> str:
    return re.sub(r"\d", lambda digit: str(unicodedata.decimal(digit[0])), text)


def only_digits(text: str) -> str:
    return ascii_digits(re.sub(r"\D", "", text))


def values_of(digits: str) -> set[str]:
    """Each thing that a figure may mean: 1,500 is 1500, or 1.5 in much of Europe."""
    text = ascii_digits(digits)
    parts = re.split(r"\D", text)
    if len(parts) == 1:
        return {text.lstrip("0") or "0"}
    values = set()
    whole = "".join(parts[:-1]).lstrip("0") or "0"
    is_grouped = all(len(part) == 3 for part in parts[1:-1])
    if is_grouped and len(parts[-1]) == 3:
        values.add("".join(parts).lstrip("0") or "0")
    if is_grouped and text[-len(parts[-1]) - 1] in ".,٫":
        values.add(f"{whole}.{parts[-1]}".rstrip("0").rstrip("."))
    return values or {".".join(parts)}  # a version, or a date


def spelled_value(phrase: str) -> int:
    """Of "two hundred and five", or of 二百五."""
    total = current = 0
    for word in re.findall(r"[a-z]+|[^\x00-\x7f]", phrase.lower()):
        value = NUMBER_WORDS.get(word, 0)
        if word not in SCALES and (word.isascii() or value < 10):
            current += value
        elif word.isascii() and value < 1000:
            current = (current or 1) * value
        elif value >= 10_000 and total < value:  # 二十万 multiplies all before it
            total = ((total + current) or 1) * value
            current = 0
        else:
            total += (current or 1) * value
            current = 0
    return total + current


class Figure(NamedTuple):
    written: str
    values: Collection[str]
    in_words: bool


def figures_in(text: str) -> list[Figure]:
    figures = []
    for match in DIGITS.finditer(text):
        values = values_of(match[0])
        scaled = SCALED.match(text, match.end())
        if scaled and len(match[0]) < 16 and match[0].count(".") < 2:
            scale = {"t": 1e3, "k": 1e3, "m": 1e6, "b": 1e9, "万": 1e4}[scaled[1][0].lower()]
            values |= {f"{float(value) * scale:.0f}" for value in values if value.count(".") < 2}
        figures.append(Figure(match[0], values, in_words=False))
    for match in SPELLED.finditer(DIGITS_AND_SCALE.sub("", text)):
        figures.append(Figure(match[0], {str(spelled_value(match[0][:200]))}, in_words=True))
    return figures


@lru_cache(maxsize=8192)  # most lines are the same in every version of a text
def values_in_line(line: str) -> frozenset[str]:
    return frozenset(value for figure in figures_in(line) for value in figure.values)


@lru_cache(maxsize=4)
def values_in_sources(text: str, parts: bool = True) -> set[str]:
    """Every value that a text can be said to give; with `parts`, the 10 of 10.5 too."""
    values = {"0"}  # as in 9:00
    values = values.union(*map(values_in_line, text.split("\n")))
    if parts:
        values |= {ascii_digits(run).lstrip("0") or "0" for run in set(re.findall(r"\d+", text))}
    present = set(re.findall(r"[^\W_]+", text.lower()))
    for series in SMALL_NUMBERS + OTHER_SMALL_NUMBERS:
        values |= {str(value) for value, word in enumerate(series.split()) if word in present}
    values |= {str(value) for word, value in NUMBER_WORDS.items() if present & {word, f"{word}s"}}
    if "half" in present:
        values |= {"50", "0.5", "1", "2"}
    return values
