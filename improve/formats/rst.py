"""reStructuredText. Patterns find its prose, since docutils gives no offsets, only errors."""

from __future__ import annotations

import itertools
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from improve.formats.parts import (
    EMPHASIS,
    ESCAPE,
    IN_PARAGRAPH,
    Kind,
    Part,
    Reader,
    Rule,
    lowered,
    scan,
    without,
    without_code,
)
from improve.text.patterns import URL

BODY = r"(?:\n(?:[ ]*\n)*(?P=indent)[ \t]+\S.*)"  # a line that is indented further
NOTES = "note|warning|tip|hint|important|caution|attention|danger|error|seealso|admonition|todo"
CODE = "code|code-block|sourcecode|math|raw|doctest|testcode|testoutput|ipython|graphviz"
LISTS = "toctree|autosummary|include|literalinclude|index|highlight|role|default-role"
NAME = r"[^\W_]+(?:[-._+][^\W_]+)*"
BLOCKS = (
    Rule(Kind.LISTING, rf"^(?P<indent>[ ]*)\.\.[ ](?:{CODE})::[ ]*(?P<name>\S*).*{BODY}*"),
    Rule(Kind.LISTING, r"^[ ]*>>>[ ](?P<name>).*(?:\n.*\S.*)*", "python"),
    Rule(Kind.KEPT, rf"^(?P<indent>[ ]*)\.\.[ ](?:(?:{LISTS})::|\|.+?\|[ ]).*{BODY}*"),
    Rule(Kind.KEPT, r"^[ ]*\.\.[ ]_[^:\n]+:[ ]*$"),  # a label, which other pages may use
    Rule(Kind.CHECKED, rf"^(?P<indent>[ ]*)(?:\.\.[ ]_|__[ ]).*{BODY}*"),
    Rule(Kind.CHECKED, rf"^[ ]*\.\.[ ](?:(?:{NOTES}|rubric|topic|sidebar)::|\[[^\]\s]+\])"),
    Rule(Kind.WHOLE, r"^[ ]*\.\.[ ][\w:+.-]+::.*(?:\n[ ]+:[\w-]+:.*)*"),
    Rule(Kind.COMMENT, rf"^(?P<indent>[ ]*)\.\.(?:[ ].*|(?=\n[ ]*\S)){BODY}*"),
)
LITERAL_BLOCK = (
    rf"(?m)^(?P<indent>[ ]*)(?:[-*+][ ]+|\d+\.[ ]+)?(?![ ]|\.\.[ ]).*::[ ]*(?=\n[ ]*\n)({BODY}+)"
)
INLINE = (
    ESCAPE,
    Rule(Kind.CHECKED, r"""^(?P<mark>[-=~^"'`\#*+_:.])(?P=mark)+[ ]*$"""),
    Rule(Kind.CODE, rf"``(?P<name>\S(?:{IN_PARAGRAPH}{{0,500}}?\S)??)``(?!\w)"),
    Rule(Kind.CODE, rf":(?:code|math|samp|command):`(?P<name>{IN_PARAGRAPH}{{1,500}}?)`"),
    Rule(Kind.WHOLE, r":[\w:+.-]+:`(?=[^`<]{1,500}\s<[^`]*>`)"),  # its words may change
    Rule(Kind.WHOLE, r"(?<=\s)<[^`<>]{1,500}>`(?!_)"),
    Rule(Kind.WHOLE, r":[\w:+.-]+:`[^`]{1,500}`"),
    Rule(Kind.MARK, r"(?<![^\s(\[\"'*/-])`(?=\S[^`<]{0,500}\s<[^`]*>`_) | <[^`<>]{1,500}>`__?"),
    Rule(Kind.NESTED, rf"(?<!\w)`[^`\s](?:[^`]{{0,500}}[^`\s])?`(?:__?)?(?!\w) | {URL}"),
    Rule(Kind.MARK, r"\[[\w\#*.-]+\]_"),
    Rule(Kind.CHECKED, r"^[ ]*(?::\w[^:\n`]*:|[-*+]|(?:\d+|\#)\.)(?=\s)"),
    EMPHASIS[0],
    Rule(Kind.ERROR, "`", "a ` is not closed"),
)
REFERENCES = (
    Rule(Kind.DEFINES, r"^[ ]*\.\.[ ]_`?(?P<name>[^:\n`]+)`?:", "the target {}"),
    Rule(Kind.DEFINES, r"^[ ]*\.\.[ ](?P<name>\[[^\]\s]+\]|\|.+?\|)", "{}"),
    Rule(Kind.DEFINES, r"`(?P<name>[^`<]{1,500}?)\s+<[^`]*>`_(?!_)", "the target {}"),
    Rule(Kind.USES, r"`(?P<name>[^`<]{1,500})`_(?!_)", "the target {}"),
    Rule(Kind.USES, rf"(?<![^\s(])(?P<name>{NAME})_(?![^\s.,;:!?)])", "the target {}"),
    Rule(Kind.USES, r"(?P<name>\[[\w\#*.-]+\])_"),
    Rule(Kind.USES, r"(?<![^\s(])\|[^|\s](?:[^|\n]{0,80}[^|\s])?\|(?!\w(?<!_))"),
    Rule(Kind.KEPT, r"`__(?<!>`__)|^[ ]*(?:__[ ]|\.\.[ ]__:)"),  # links that go by their order
)
TITLE = r"""(?mx)
    ^(?:(?P<over>[-=~^"'`\#*+_]{3,})\n)?
    (?P<title>(?=.*\w).*+)\n
    (?P<under>(?P<mark>[-=~^"'`\#*+_])(?P=mark)+)$
"""
GRID = r"(?m)^([ ]*)\+[-=+]+\+(?:\n\1[+|].*)+"


def width_of(text: str) -> int:
    seen = [char for char in text if not unicodedata.combining(char)]
    return len(seen) + sum(unicodedata.east_asian_width(char) in "WF" for char in seen)


def titles(text: str, unlisted: str) -> Iterator[Part]:
    for found in re.finditer(TITLE, unlisted):
        title = text[found.start("title") : found.end("title")]
        yield Part(*found.span(), Kind.APART)
        yield Part(*found.span(), Kind.DEFINES, f"the target {' '.join(title.lower().split())}")
        if len(found["under"]) < width_of(title.rstrip()):
            line = found["under"][0] * width_of(title.rstrip())
            repair = f"{line}\n{title}\n{line}" if found["over"] else f"{title}\n{line}"
            yield Part(*found.span(), Kind.ERROR, "a title is longer than its underline", repair)


def grids(text: str) -> Iterator[Part]:
    """Each table that is drawn with lines, and each row whose right edge has moved."""
    for table in re.finditer(GRID, text):
        yield Part(*table.span(), Kind.APART)
        border, *rows = re.compile(".+").finditer(text, *table.span())
        columns = [len(column) for column in border[0].split("+")[1:-1]]
        for row in rows:
            if width_of(row[0].rstrip()) == len(border[0]):
                continue
            indent, *cells, _ = [*row[0].split("|"), ""] if "|" not in row[0] else row[0].split("|")
            cells = [cell.rstrip() for cell in cells]
            room = [width - width_of(cell) for width, cell in zip(columns, cells, strict=False)]
            padded = [cell + " " * spaces for cell, spaces in zip(cells, room, strict=False)]
            fits = len(cells) == len(columns) and min(room) >= 0
            repair = "|".join([indent, *padded, ""]) if fits else ""
            yield Part(*row.span(), Kind.ERROR, "a table's row does not fit its columns", repair)


def rst_parts(text: str) -> list[Part]:
    blocks = scan(text, *BLOCKS)
    literal = re.finditer(LITERAL_BLOCK, without_code(text, blocks)) if "::" in text else ()
    parts = [Part(*found.span(2), Kind.LISTING) for found in literal]
    parts += scan(without_code(text, parts), *BLOCKS) if parts else blocks
    unlisted = without_code(text, parts)
    parts += scan(without(unlisted, parts, Kind.KEPT, Kind.CHECKED, Kind.WHOLE), *INLINE)
    quotation = Rule(Kind.QUOTE, rf"^(?P<indent>[ ]*)\.\.[ ](?:epigraph|pull-quote)::{BODY}*")
    references = lowered(scan(without_code(text, parts), *REFERENCES))
    found = [references, scan(unlisted, quotation), titles(text, unlisted), grids(text)]
    return [*parts, *itertools.chain(*found)]


def docutils_errors(text: str) -> list[str]:
    from docutils import frontend, utils
    from docutils.parsers.rst import Parser

    settings = frontend.get_default_settings(Parser)
    settings.report_level = settings.halt_level = 5  # print nothing, and go on
    settings.file_insertion_enabled = settings.raw_enabled = False
    settings.syntax_highlight = "none"
    document = utils.new_document("text", settings)
    errors: list[str] = []

    def note(message: Any) -> None:
        said = message.children[0].astext().partition("\n")[0]
        # Sphinx's roles and directives are unknown here, and the parts already guard those.
        if message["level"] > 1 and not said.startswith("Unknown"):
            errors.append(re.sub(r"\s*(?:in table )?line \d+|\.$", "", said))

    document.reporter.attach_observer(note)
    try:
        Parser().parse(text, document)
    except Exception as error:  # a few odd texts make it fail
        errors.append(f"docutils cannot read it: {type(error).__name__}")
    return errors


RST = Reader(
    "reStructuredText",
    "rst",
    rst_parts,
    docutils_errors,
    packages=["docutils"],
    seam=r"\n\n(?=[\w.])",
    advice="Keep its labels, the names of its links, its roles and its directives as they are.",
)
