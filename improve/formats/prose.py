"""A file's running text: its paragraphs, and the words in them that must stay."""

from __future__ import annotations

import io
import itertools
import re
import tokenize
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

from improve.base.safe_text import lf
from improve.formats.fences import fenced_off
from improve.formats.reading import (
    CODE_SPAN,
    PROGRAMS,
    blanked,
    fenced_blocks,
    language_of,
    read_as,
)
from improve.text.pages import joined
from improve.text.patches import apply_patch
from improve.text.patterns import LETTER, LINK, QUOTATION, VARIABLE
from improve.text.spans import Span, Splice

# In a mask, which is as long as its text: a character that no edit may change, and a break that no
# sentence crosses.
FIXED = "\0"
BREAK = "\n"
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
        breaks = spans_of(BLOCKS_SET_APART.get(language, BLOCKS_SET_APART["plain"]), text)
        fixed = [Span(at, at + 1) for at, char in enumerate(text) if char != prose[at]]
    breaks += fenced_off(language, text)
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


@lru_cache(maxsize=4)
def prose_mask(path: str, text: str) -> str:
    """A copy of a text, as long as it is, with each paragraph of running text on one line.

    Within a paragraph, each character of code, markup, a link, a variable or a quotation is FIXED,
    and a wrap is spaces, with any comment mark that opens the next line. All else is a BREAK.
    """
    same_length = lf(text.replace("\r\n", " \n"))
    return mask_of(language_of(path, same_length), same_length)


def prose_spans(path: str, text: str) -> list[Span]:
    """Each paragraph or list item of running text; of a program, those of its comments.

    Code, tables, headings, block quotations and what the author has fenced off have none.
    """
    mask = prose_mask(path, text)
    runs = spans_of(re.compile(r"[^\n ](?:[^\n]*[^\n ])?"), mask)
    return [run for run in runs if LETTER.search(mask, *run)]
