"""What a reader finds in a text: the parts that are not prose, each with what an edit may do."""

from __future__ import annotations

import enum
import importlib.util
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from improve.text.patches import apply_patch
from improve.text.spans import Span, Splice, joined


class Kind(enum.Enum):
    # These take the place of prose.
    CODE = "a code span or a formula, a change to which is held"
    LISTING = "a block of code; its name is its language"
    MARK = "markup that may change freely"
    CHECKED = "markup that may change only where the format's parser is installed"
    WHOLE = "markup that may be moved, or cut with its words, but not altered or made up"
    KEPT = "markup that may only be moved"
    FIXED = "markup that must stay, and in its order"
    OPEN = "the start of a pair"
    CLOSE = "the end of a pair"
    COMMENT = "what no reader sees"
    # These lie over prose, or over other parts.
    ERROR = "something broken; its name says what"
    TOGGLE = "a mark that starts and ends a pair within a paragraph, as * does"
    DEFINES = "what a reference can lead to"
    USES = "a reference"
    MAY_USE = "a reference if its name is defined, and otherwise words"
    QUOTE = "a block quotation"
    APART = "words that are no running text, such as a heading or a table"
    NESTED = "a stretch that can only be read in one piece"


OVERLAYS = {
    Kind.ERROR,
    Kind.TOGGLE,
    Kind.DEFINES,
    Kind.USES,
    Kind.MAY_USE,
    Kind.QUOTE,
    Kind.APART,
    Kind.NESTED,
}


class Part(NamedTuple):
    start: int
    end: int
    kind: Kind
    name: str = ""
    repair: str = ""  # of an error: what to put in its place, where that is certain

    @property
    def span(self) -> Span:
        return Span(self.start, self.end)


class Rule(NamedTuple):
    """A verbose, multi-line pattern for one kind of part.

    The part's name is `name`, with the pattern's group `name` in the place of {}. Where there is
    no such group, that is the whole match.
    """

    kind: Kind
    pattern: str
    name: str = "{}"
    repair: str = ""  # with the whole match in the place of {}


def no_errors(text: str) -> list[str]:
    return []


@dataclass(frozen=True)
class Reader:
    """How to read one format. Its functions get LF line ends, and any stretch between two seams."""

    title: str
    suffixes: str
    parts: Callable[[str], list[Part]]
    errors: Callable[[str], list[str]] = no_errors  # by its parser, besides those among the parts
    packages: Sequence[str] = ()  # that its parser needs
    seam: str = r"\n\n(?=\S)"  # outside any part, the text after this can be read by itself
    advice: str = ""  # for the mutator
    wraps: bool = True  # whether a line of its prose may be broken at any space


def is_installed(packages: Iterable[str]) -> bool:
    modules = {"markdown-it-py": "markdown_it", "pyyaml": "yaml"}
    needed = [modules.get(name, name.replace("-", "_")) for name in packages]
    return all(importlib.util.find_spec(module) for module in needed)


@cache
def one_pattern(rules: tuple[Rule, ...]) -> re.Pattern[str]:
    """All the rules as alternatives, with each one's number added to the names of its groups."""
    alternatives = []
    for number, rule in enumerate(rules):
        pattern = re.sub(r"\(\?P([<=]\w+)", rf"(?P\g<1>_{number}", rule.pattern)
        alternatives.append(f"(?:{pattern}\n)(?P<rule_{number}>)")
    return re.compile("|".join(alternatives), re.VERBOSE | re.MULTILINE)


def scan(text: str, *rules: Rule) -> list[Part]:
    """The parts that some rules find, from left to right. Of two at one place, the first wins."""
    pattern = one_pattern(rules)
    parts = []
    for match in pattern.finditer(text):
        number = str(match.lastgroup).removeprefix("rule_")
        rule = rules[int(number)]
        found = match[f"name_{number}" if f"name_{number}" in pattern.groupindex else 0] or ""
        name = rule.name.replace("{}", " ".join(found.split()))
        parts.append(Part(*match.span(), rule.kind, name, rule.repair.replace("{}", match[0])))
    return parts


def blanked(text: str, spans: Iterable[Span]) -> str:
    """With spaces in the place of all but the line ends of some spans."""
    patch = []
    for start, end in joined(spans):
        lines = text[start:end].split("\n")
        patch.append(Splice(start, end, "\n".join(" " * len(line) for line in lines)))
    return apply_patch(text, patch)


def without(text: str, parts: Iterable[Part], *kinds: Kind) -> str:
    return blanked(text, [part.span for part in parts if part.kind in kinds])


def without_code(text: str, parts: Iterable[Part]) -> str:
    return without(text, parts, Kind.CODE, Kind.LISTING, Kind.COMMENT)


def lowered(parts: Iterable[Part]) -> list[Part]:
    return [part._replace(name=part.name.lower()) for part in parts]


def tables(text: str, rule_line: str) -> Iterator[Part]:
    """Each table whose cells are parted by |, and each row that is not as wide as its first."""
    for table in re.finditer(r"(?m)(?:^(?=.*\|).*(?:\n|\Z))+", text):
        rows = list(re.compile(r".+").finditer(text, *table.span()))
        has_rule = any(re.fullmatch(rule_line, row[0]) for row in rows)
        if not has_rule and not re.match(r"\s*\|.*\|", table[0]):
            continue
        yield Part(*table.span(), Kind.APART)
        if not has_rule:
            yield Part(*table.span(), Kind.ERROR, "a table's row is cut off from its head")
        widths = [len(re.findall(r"(?<!\\)\|", row[0].strip(" \t>")[1:-1])) + 1 for row in rows]
        for row, width in zip(rows, widths, strict=True):
            if width != widths[0] and "-+-" not in row[0]:
                message = f"a row of a table with {widths[0]} columns has {width}"
                yield Part(*row.span(), Kind.ERROR, message)
            elif rows[0][0].rstrip().endswith("|") and not row[0].rstrip().endswith("|"):
                yield Part(*row.span(), Kind.ERROR, "a table's row is not closed")


IN_PARAGRAPH = r"(?:[^\n]|\n(?![ \t]*\n))"  # any one character, but for a paragraph's end
ESCAPE = Rule(Kind.MARK, r"\\[^\w\s]")
EMPHASIS = (
    Rule(
        Kind.TOGGLE, r"(?<=\S)\*\*|\*\*(?=\S)|(?<=[^\s*])\*(?!\d)|(?<![\d*])\*(?=[^\s./])|(?<=\*)\*"
    ),
    Rule(Kind.TOGGLE, r"(?<!\w)_(?=\S)|(?<=\S)_(?!\w)"),
)
