"""Finding a rubric's dimensions and their points in its text."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

from improve.base.errors import InputError
from improve.text.patterns import LETTER, leading_space

UNIT = r"(?:points?|pts?\.?|marks?|%|percent)"
AMOUNT = rf"""
    (?: (?:weight|max(?:imum)?|up[ ]to|out[ ]of|worth)\W{{0,2}}     # weight: 40
      | 0\s*(?:[-–]|to)\s*                                          # 0-40
      | /                                                           # /40
    )?
    (?P<amount>\d+(?:[.,]\d+)?)\s*(?P<unit>{UNIT})?(?:[ ]max)?      # 12.5 pts max
"""
AMOUNT_ALONE = re.compile(AMOUNT, re.VERBOSE | re.IGNORECASE)
AMOUNT_IN_BRACKETS = re.compile(  # Call to action (CTA) (40 points): is it plain?
    rf"""
    (?P<name>[^()\[\]]+?(?:\([^()\d]*\))?)      # Call to action (CTA)
    \W*?[(\[]{AMOUNT}[)\]]                      # (40 points)
    (?:[\s:.–—-].*)?                            # : is it plain?
    """,
    re.VERBOSE | re.IGNORECASE,
)
AMOUNT_LAST = re.compile(  # Clarity: 40 points - is it plain?
    rf"""
    (?P<name>[^:]+?)                            # Clarity
    (?P<mark>\s*[-–—:=,\t]|\s)\s*{AMOUNT}       # : 40 points
    (?:\s+[-–—].*|[:.,](?:\s.*)?)?              # - is it plain?
    """,
    re.VERBOSE | re.IGNORECASE,
)
AMOUNT_FIRST = re.compile(  # 40% - Clarity: is it plain?
    rf"""
    [(\[]?{AMOUNT}[)\]]?                        # 40%
    \s*[-–—:\s]\s*(?P<name>[^:]+?)              # - Clarity
    (?:(?::|\s[-–—]).*)?                        # : is it plain?
    """,
    re.VERBOSE | re.IGNORECASE,
)
LINE_MARKUP = re.compile(r"^[\s#>]*(?:[-+•]\s+)?(?:\d+[.)]\s+)?")  # "### 1. " or "> - "
POINTS_HEADER = re.compile(rf"(?i)(weight|max|score|{UNIT})\D*$")
LONGEST_DIMENSION_LINE = 1000  # characters that are read, which bounds the patterns' backtracking


class UnclearRubric(InputError):
    """A rubric whose dimensions only a model could read."""

    def __init__(self, message: str, text: str) -> None:
        super().__init__(message)
        self.text = text.strip()


class Layout(IntEnum):
    """Where in a rubric a dimension is written. The earlier is the likelier to be meant."""

    HEADING = 0
    TABLE = 1
    LINE = 2
    BULLET = 3


class Level(NamedTuple):
    layout: Layout
    depth: int  # a heading's hashes, or a line's indentation


class Dimension(NamedTuple):
    name: str
    points: float
    # False for "Line length: 80" or "10 points: flawless", which count only where they total 100.
    sure: bool


def rubric_lines(text: str) -> list[str]:
    without_code_or_comments = re.sub(r"(?s)```.+?```|<!--.*?-->", "", text)
    return unicodedata.normalize("NFKC", without_code_or_comments).splitlines()


def dimensions_by_level(text: str) -> dict[Level, list[Dimension]]:
    """Every line that reads as a name with points, grouped by how it is laid out."""
    groups = defaultdict(list)
    table = TableReader()
    for line in rubric_lines(text):
        level = level_of(line)
        if level.layout != Layout.HEADING and "|" in line:
            row = table.read(line)
            if row:
                level = Level(Layout.TABLE, 0)
                line = row
        dimension = read_dimension(line, heading=level.layout == Layout.HEADING)
        if dimension:
            groups[level].append(dimension)
    return groups


def level_of(line: str) -> Level:
    if hashes := re.match(r"\s*(#+)", line):
        return Level(Layout.HEADING, len(hashes[1]))
    indent = len(leading_space(line))
    if re.match(r"\s*[-+*•]\s", line):
        return Level(Layout.BULLET, indent)
    return Level(Layout.LINE, indent)


class TableReader:
    """Reads the rows of a Markdown table, and remembers which column holds the points."""

    def __init__(self) -> None:
        self.column: int | None = None

    def read(self, line: str) -> str:
        """The row as "Name (points)". Empty where it has no name or no points."""
        row = re.sub(r"[*`]", "", line).strip().strip("|")
        cells = [text.strip() for text in row.split("|")]
        headers = [index for index, text in enumerate(cells) if POINTS_HEADER.match(text)]
        if headers and self.column is None:
            self.column = headers[0]
        amounts = [text for text in cells[self.column :] if AMOUNT_ALONE.fullmatch(text)]
        labels = [text for text in cells if LETTER.search(text) and text not in amounts]
        if not labels or not amounts:
            return ""
        if self.column is None:
            return f"{labels[0]} ({amounts[-1]})"
        return f"{labels[0]} ({amounts[0]})"


def read_dimension(line: str, heading: bool) -> Dimension | None:
    unemphasised = re.sub(r"\*|__|`", "", line[:LONGEST_DIMENSION_LINE])
    bare = LINE_MARKUP.sub("", unemphasised).rstrip(" #")
    match = (
        AMOUNT_IN_BRACKETS.fullmatch(bare)
        or AMOUNT_LAST.fullmatch(bare)
        or AMOUNT_FIRST.fullmatch(bare)
    )
    if not match:
        return None
    name = match["name"].strip(" :-–—")
    points = float(match["amount"].replace(",", "."))
    if not LETTER.search(name) or re.match(r"(?i)(sub|grand )?total\b", name):
        return None
    if points == 0 or (points > 100 and not match["unit"]):  # such as a year
        return None
    return Dimension(name, points, is_surely_points(match, heading))


def is_surely_points(match: re.Match[str], heading: bool) -> bool:
    if match.re is AMOUNT_IN_BRACKETS:
        return True
    if match.re is AMOUNT_FIRST:
        return heading and bool(match["unit"])
    if heading:
        return bool(match["unit"] or match["mark"].strip())
    return match["unit"] not in (None, "%")


def total_points(dimensions: Iterable[Dimension]) -> float:
    return sum(dimension.points for dimension in dimensions)


def choose_dimensions(groups: Mapping[Level, Sequence[Dimension]]) -> Sequence[Dimension]:
    """The likeliest set of two or more, else the likeliest single one, else "Overall"."""
    sets: list[Sequence[Dimension]] = []

    headings = []  # of any depth, since people mix them by mistake
    for level, group in groups.items():
        if level.layout == Layout.HEADING:
            headings += [dimension for dimension in group if dimension.points < 100]
    if total_points(headings) == 100:
        sets.append(headings)

    for _, group in sorted(groups.items()):
        if total_points(group) == 100:
            sets.append(group)
        else:
            sets.append([dimension for dimension in group if dimension.sure])

    for dimensions in sets:
        if len(dimensions) >= 2:
            return dimensions
    for dimensions in sets:
        if dimensions:
            return dimensions
    return [Dimension("Overall", 100, sure=True)]
