"""A file's running text: its paragraphs, and the words in them that must stay."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable
from functools import lru_cache

from improve.base.safe_text import lf
from improve.formats.comments import CODE_IN_A_COMMENT, comment_words
from improve.formats.fences import fenced_off
from improve.formats.markdown import plain_parts
from improve.formats.parts import OVERLAYS, Kind, blanked
from improve.formats.programs import PROGRAMS
from improve.formats.reading import Reading, language_of, read_as
from improve.text.patches import apply_patch
from improve.text.patterns import LETTER, LINK, QUOTATION, VARIABLE
from improve.text.spans import Span, Splice, joined

# In a mask, which is as long as its text: a character that no edit may change, and a break that no
# sentence crosses.
FIXED = "\0"
BREAK = "\n"
FULL_LINE = 50  # characters, after which a line may have been wrapped
LINE_MARKER = r"[\s>]*(?P<bullet>(?:[-+•]|\*+|\.+|\d{1,3}[.)]|\[\^\w+\]:)\s+(?:\[[ xX]\]\s+)?)?"
SET_APART = r"""(?x)                        # a line that is no running text of the author's
      \s*(?: \#{1,6}\s|\|                   # a heading, a table
           | \$\s                           # a command
         )
    | [ ]*\S.*?(?<=\S)(?:\s\|\s|\t|[ ]{3})\s*\S   # columns
    | [\W_]*$                               # a rule
"""
FIELD_LINE = r"[\w-]+(?::|[ ]?=)[ ]"  # To: Sam
HARD_BREAKS = {"markdown": ("  ", "\\"), "mdx": ("  ", "\\"), "asciidoc": (" +",), "typst": ("\\",)}
# Markup after which a sentence does not go on.
BLOCK_MARKUP = r"""(?ix)
      </?(?!(?:a|b|i|em|strong|code|span|kbd|abbr|sup|sub)\b)[!\w]
    | \\(?:begin|end|label|item|\\) | [ ]*(?:!!!|\?\?\?|:::|\.\.[ ]|\[.*\]:)
"""
LIKE_CODE = r"""(?x)
      (?<![\w-])--?[a-z][\w-]*                          # --flag
    | (?<!\w)\w+(?:(?:[_/\\=]+|\.(?=[a-z]{2}))\w+)+     # a_b, a/b, notes.txt
    | (?<!\w)(?:\w+\(\)|[a-z]+[A-Z]\w*)                 # f(), camelCase
    | \$[^$\s][^$\n]{0,200}(?<!\s)\$                    # $x + y$
"""
NO_SENTENCE_OF_A_DOCSTRING = r"""(?xm)
      ^[ ]*(?::[\w ]+:|@\w+[ ]\w+|\w+(?:[ ]\(.*?\))?:)(?=\s)    # name (int): ...
    | ^[ ]*>>>.*(?:\n.*\S.*)* | (?<=::)\n(?:\n*[ ]+\S.*)+       # an example
"""


def covered(mask: str, spans: Iterable[Span], filler: str) -> str:
    return apply_patch(mask, [Splice(a, b, filler * (b - a)) for a, b in joined(spans)])


def spans_of(pattern: re.Pattern[str] | str, text: str) -> list[Span]:
    return [Span(*match.span()) for match in re.finditer(pattern, text)]


def line_by_line(language: str, text: str, prose: str, full_line: int) -> str:
    """The prose, with a break at each line's end unless the line is only wrapped there."""
    is_program = language in PROGRAMS
    mask: list[str] = []
    above = ""  # the running text of the last line, if the next may go on with it
    for written, line in zip(text.split("\n"), prose.split("\n"), strict=True):
        seen = line if is_program else written
        is_code = is_program and re.search(CODE_IN_A_COMMENT, line)
        if not line.strip() or is_code or re.match(SET_APART, seen):
            mask += [BREAK, BREAK * len(line)]
            above = ""
            continue
        marker = re.match(LINE_MARKER, seen)
        assert marker
        body = line[marker.end() :]
        follows_code = is_program and LETTER.search(written[: marker.end()])
        stands_alone = marker["bullet"] or follows_code or re.match(FIELD_LINE, body)
        is_wrapped = above and not stands_alone and (len(above) >= full_line or body[:1].islower())
        joint = " " if is_wrapped else BREAK
        mask += [joint, joint * marker.end(), body]
        above = "" if written.endswith(HARD_BREAKS.get(language, ())) else seen.strip()
    return "".join(mask[1:])


def program_mask(language: str, text: str) -> str:
    edges = [0, *itertools.chain(*comment_words(language, text)), len(text)]
    prose = blanked(text, map(Span, edges[::2], edges[1::2]))
    parts = plain_parts(prose)
    breaks = spans_of(NO_SENTENCE_OF_A_DOCSTRING, prose) + spans_of("\"{3}|'{3}", text)
    breaks += [part.span for part in parts if part.kind is not Kind.CODE]
    mask = line_by_line(language, text, prose, FULL_LINE)
    code = [part.span for part in parts if part.kind is Kind.CODE]
    return covered(with_fixed(mask, prose, code), breaks, BREAK)


def running_text(reading: Reading, full_line: int = FULL_LINE) -> str:
    """The mask of a document, in which only its code and its markup are FIXED."""
    text = reading.text
    breaks = reading.spans(Kind.LISTING, Kind.COMMENT, Kind.APART, Kind.QUOTE)
    breaks += reading.spans(Kind.KEPT, Kind.FIXED) if reading.language != "gettext" else []
    markup = [part.span for part in reading.parts if part.kind not in OVERLAYS]
    breaks += [span for span in markup if re.compile(BLOCK_MARKUP).match(text, *span)]
    if reading.language == "gettext":  # whose frame stands on the same line as its words
        breaks += spans_of(r'(?m)^(?:msg\S+ +)?"|"$', text)
    mask = line_by_line(reading.language, text, reading.prose, full_line)
    return covered(with_fixed(mask, text, markup), breaks, BREAK)


def with_fixed(mask: str, text: str, spans: Iterable[Span]) -> str:
    """With FIXED for each character of these spans that is in a paragraph, and is no space."""
    inked = [
        Span(*word.span())
        for span in spans
        if BREAK not in mask[span.start : span.end]  # as after a stray quotation mark
        for word in re.compile(r"\S+").finditer(text, *span)
    ]
    return covered(mask, inked, FIXED)


def mask_of(language: str, text: str) -> str:
    """A text with LF line ends, with all but its running prose made FIXED or a BREAK."""
    if language in PROGRAMS:
        mask = program_mask(language, text)
    else:
        mask = running_text(read_as(language, text))
    one_line = mask.replace(BREAK, "\x01")
    patterns = (QUOTATION, LINK, VARIABLE, LIKE_CODE)
    fixed = [span for pattern in patterns for span in spans_of(pattern, one_line)]
    return covered(with_fixed(mask, mask, fixed), fenced_off(language, text), BREAK)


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
    runs = spans_of(r"[^\n ](?:[^\n]*[^\n ])?", mask)
    return [run for run in runs if LETTER.search(mask, *run)]
