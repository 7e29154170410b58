"""The running text of a file, as the embedded model is given it."""

from __future__ import annotations

import io
import itertools
import re
import tokenize
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from improve.base.safe_text import lf
from improve.formats.reading import (
    CODE_SPAN,
    PROGRAMS,
    blanked,
    fenced_blocks,
    language_of,
    read_as,
)
from improve.text.differences import differing_stretches
from improve.text.pages import joined
from improve.text.patches import apply_patch
from improve.text.patterns import LETTER, LINK, QUOTATION, VARIABLE, words
from improve.text.spans import Span, Splice

# In a mask, which is as long as its text: a character that no edit may change, and a break that no
# sentence crosses.
FIXED = "\0"
BREAK = "\n"
SHORTEST_SENTENCE = 3  # words
LONGEST_SENTENCE = 90
FULL_LINE = 50  # characters, after which a line may have been wrapped
LINE_MARKER = re.compile(r"\s*(?P<bullet>(?:[-*+•]|\d{1,3}[.)]|\[\^\w+\]:)\s+(?:\[[ xX]\]\s+)?)?")
SET_APART = re.compile(  # a line that is no running text of the author's
    r"""
      \s*(?: >|\#{1,6}\s|\|                 # a quotation, a heading, a table
           | \[[^\]^]+\]:\s                 # [label]: https://a.example
           | \$\s                           # a command
         )
    | .*\S(?:\s\|\s|\t|[ ]{3})\s*\S         # columns
    | [\W_]*$                               # a rule
    """,
    re.VERBOSE,
)
UNDERLINED = r"^.+\n *(?:={3,}|-{3,}|~{3,}|\^{3,}) *$"
BLOCKS_SET_APART = {
    "plain": re.compile(rf"(?m){UNDERLINED}"),
    "markdown": re.compile(
        rf"(?m){UNDERLINED}|<!--[\s\S]*?-->|<(table|blockquote|pre)\b[\s\S]*?</\1>"
        r"|^ {0,3}>.*(?:\n *[^\s>].*)*"  # a quotation goes on without its mark
    ),
    "rst": re.compile(rf"(?m){UNDERLINED}"),
    "latex": re.compile(
        r"""
          \\begin\{(tabular|quot|equation|align)\w*\*?\}[\s\S]*?\\end\{\1\w*\*?\}
        | \\(?:begin|end|(?:sub)*section|chapter|title|author|label)\*?\{.*?\}
        | \\item\b | \\\\ | (?<!\\)%.*
        """,
        re.VERBOSE,
    ),
    "html": re.compile(
        r"""
          <(table|blockquote|pre|script|style|head|h[1-6])\b[\s\S]*?(?:</\1>|\Z) | <!--[\s\S]*?-->
        | </?(?!(?:a|b|i|em|strong|code|span|kbd|abbr|sup|sub)\b)[!\w][^<>]*>
        """,
        re.VERBOSE | re.IGNORECASE,
    ),
}
LIKE_CODE = re.compile(
    r"""
      (?<![\w-])--?[a-z][\w-]*                          # --flag
    | (?<!\w)\w+(?:(?:[_/\\=]+|\.(?=[a-z]{2}))\w+)+     # a_b, a/b, notes.txt
    | (?<!\w)(?:\w+\(\)|[a-z]+[A-Z]\w*)                 # f(), camelCase
    | \$[^$\s][^$\n]{0,200}(?<!\s)\$                    # $x + y$
    """,
    re.VERBOSE,
)
SENTENCE_END = re.compile(
    r"""
    (?<!\b[A-Z])(?<!\b(?:Mr|Ms|Dr|St|No|vs|cf))(?<!\b(?:Mrs|Fig|Inc|Ltd|e\.g|i\.e))(?<!\bProf)
    [.!?]+[)\]*_]*[ ]+(?=[(\[*_`"“]*[A-Z\0])
    """,
    re.VERBOSE,
)
COMMENT = re.compile(r"(?m)^[ \t]*(?:\#+|//[/!]?|--|;+|/\*+|\*)[ ](?P<words>.*?)(?:\*/)?[ ]*$")
CODE_IN_A_COMMENT = re.compile(
    r"""
      [={}]|;\s*$|>>>|^\s*[\w.]+\(.*\)\s*$                      # code that is commented out
    | \b(?:noqa|pragma|pylint|eslint|shellcheck|SPDX|Copyright)\b|^\s*(?:type|fmt|ruff):
    | ^\s*(?:import|from|define|include|return)\s\S+(?:\s(?:import|as)\s.*)?$
    """,
    re.VERBOSE,
)
FIELD = re.compile(r"(?m)^[ ]*(?::[\w ]+:|@\w+ \w+|\w+(?: \(.*?\))?:)(?=\s)")  # name (int): ...
DOCTEST = re.compile(r"(?m)^[ ]*>>>.*(?:\n.*\S.*)*|(?<=::)\n(?:\n*[ ]+\S.*)+")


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


def covered(mask: str, spans: Iterable[Span], filler: str) -> str:
    return apply_patch(mask, [Splice(a, b, filler * (b - a)) for a, b in joined(spans)])


def spans_of(pattern: re.Pattern[str], text: str, group: int | str = 0) -> list[Span]:
    return [Span(*match.span(group)) for match in pattern.finditer(text)]


def python_comments(text: str) -> list[Span]:
    """The words of its comments and docstrings."""
    starts = list(itertools.accumulate((len(line) + 1 for line in text.split("\n")), initial=0))
    spans = []
    opens_a_statement = True
    with suppress(SyntaxError, tokenize.TokenError):
        for token in tokenize.generate_tokens(io.StringIO(text).readline):
            start = starts[token.start[0] - 1] + token.start[1]
            end = start + len(token.string)
            if token.type == tokenize.COMMENT and token.string.startswith("# "):
                spans.append(Span(start + 2, end))
            elif opens_a_statement and token.string.startswith(('"""', "'''")):
                spans.append(Span(start + 3, end - 3))
            if token.type not in (tokenize.COMMENT, tokenize.NL):
                opens_a_statement = token.type in (tokenize.NEWLINE, tokenize.INDENT)
    return spans


def comments_of(language: str, text: str) -> str:
    """A program, with spaces in the place of all but the words of its comments."""
    spans = python_comments(text) if language == "python" else spans_of(COMMENT, text, "words")
    edges = [0, *itertools.chain(*spans), len(text)]
    return blanked(text, map(Span, edges[::2], edges[1::2]))


def line_by_line(text: str, prose: str, is_program: bool) -> str:
    """The prose, with a break at each line's end unless the line is only wrapped there."""
    mask: list[str] = []
    above = ""  # the running text of the last line
    for written, line in zip(text.split("\n"), prose.split("\n"), strict=True):
        seen = line if is_program else written
        if (
            not line.strip()
            or SET_APART.match(seen)
            or (is_program and CODE_IN_A_COMMENT.search(line))
        ):
            mask += [BREAK, BREAK * len(line)]
            above = ""
            continue
        marker = LINE_MARKER.match(seen)
        assert marker
        body = line[marker.end() :]
        follows_code = is_program and LETTER.search(written[: marker.end()])
        may_go_on = above.strip() and not marker["bullet"] and not follows_code
        is_wrapped = may_go_on and (len(above.strip()) >= FULL_LINE or body[:1].islower())
        joint = " " if is_wrapped else BREAK
        mask += [joint, joint * marker.end(), body]
        above = seen
    return "".join(mask[1:])


def mask_of(language: str, text: str) -> str:
    """A text with LF line ends, with all but its running prose made FIXED or a BREAK."""
    if language in PROGRAMS:
        prose = comments_of(language, text)
        breaks = spans_of(FIELD, prose) + spans_of(DOCTEST, prose) + fenced_blocks(prose).code
        breaks += [Span(at, at + 3) for at, _ in spans_of(re.compile("\"\"\"|'''"), text)]
        fixed = spans_of(CODE_SPAN, prose)
    else:
        prose = read_as(language, text).prose
        breaks = spans_of(BLOCKS_SET_APART[language], text)
        fixed = [Span(at, at + 1) for at, char in enumerate(text) if char != prose[at]]
    mask = line_by_line(text, prose, language in PROGRAMS)
    fixed = [span for span in fixed if mask[span.start] != BREAK]
    for pattern in (QUOTATION, LINK, VARIABLE, LIKE_CODE):
        fixed += spans_of(pattern, mask.replace(BREAK, "\x01"))
    # A stray quotation mark must not take in the paragraphs up to the next one.
    fixed = [span for span in fixed if BREAK not in mask[span.start : span.end]]
    inked = [
        Span(start + word.start(), start + word.end())
        for start, end in fixed
        for word in re.finditer(r"\S+", text[start:end])
        if language not in PROGRAMS or mask[start + word.start()] != " "
    ]
    return covered(covered(mask, inked, FIXED), breaks, BREAK)[: len(text)]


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
    same_length = lf(text.replace("\r\n", " \n"))
    mask = mask_of(language_of(path, same_length), same_length)
    sentences = []
    for run in re.finditer(r"[^\n]*[^\n ]", mask):
        ends = [stop.end() for stop in SENTENCE_END.finditer(mask, *run.span())]
        for start, end in itertools.pairwise([run.start(), *ends, run.end()]):
            own_words = words(mask[start:end])
            is_long_enough = len(mask[start:end].split()) >= SHORTEST_SENTENCE
            if is_long_enough and 1 < len(own_words) <= LONGEST_SENTENCE:
                sentences.append(sentence_at(text, mask, start, end))
    return sentences
