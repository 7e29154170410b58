"""AsciiDoc. It has no parser here, so its words can change and its markup cannot."""

from __future__ import annotations

import re
from collections.abc import Iterator

from improve.formats.parts import (
    EMPHASIS,
    ESCAPE,
    IN_PARAGRAPH,
    Kind,
    Part,
    Reader,
    Rule,
    scan,
    without,
    without_code,
)
from improve.text.patterns import URL

STYLE = r"(?:^\[(?:source|listing|literal)?(?:,[ ]?(?P<name>[\w+-]+))?[^\]\n]*\]\n)"
RULES = (
    ESCAPE,
    Rule(Kind.COMMENT, r"^(?P<line>/{4,})$[\s\S]*?^(?P=line)$ | ^//.*"),
    Rule(Kind.LISTING, rf"{STYLE}?^(?P<line>-{{4,}}|\.{{4,}}|\+{{4,}}|```)\w*$[\s\S]*?^(?P=line)$"),
    Rule(Kind.ERROR, r"^(?:-{4,}|\.{4,}|\+{4,}|/{4,}|```)$[\s\S]*", "a block is left open"),
    Rule(
        Kind.LISTING,
        r"^\[(?:source|listing|literal)(?:,[ ]?(?P<name>\w+))?.*\](?!\n[-.]{4})(?:\n.+)+",
    ),
    Rule(Kind.FIXED, r"^(?:={4,}|\*{4,}|_{4,}|--|[|,:]={3,})$"),
    Rule(
        Kind.KEPT, r"^:!?[\w-]+!?:.* | ^\[.*\]$ | ^\w+::\S*\[.*\]$ | \[\[[^\[\]\n]+\]\] | (?<!\\)\|"
    ),
    Rule(Kind.WHOLE, r"^={1,6}(?=[ ]) | ^(?:NOTE|TIP|IMPORTANT|WARNING|CAUTION): | ^\+$"),
    Rule(Kind.MARK, r"^[ \t]*(?:\*+|\.+|-)(?=[ ])"),
    Rule(Kind.CODE, rf"`(?=\S)(?P<name>(?:(?!`){IN_PARAGRAPH}){{1,500}}+)(?<![\s(])`"),
    Rule(Kind.CODE, r"(?<![\w+])\+(?P<name>[^\s+](?:[^+\n]{0,200}[^\s+])?)\+(?![\w+])"),
    Rule(Kind.WHOLE, r"\b[a-z]{2,12}:[^\s\[\]]{0,500}\[ | \{[\w-]+\} | <<[^\s,>]+(?:>>|,)"),
    Rule(Kind.NESTED, URL),
    *EMPHASIS,
    Rule(Kind.TOGGLE, "`"),
)
PAIRS = (
    Rule(Kind.OPEN, r"\[", "a ["),
    Rule(Kind.CLOSE, r"\]", "a ["),
    Rule(Kind.OPEN, r"<<(?=\S)", "a <<"),
    Rule(Kind.CLOSE, r"(?<=\S)>>", "a <<"),
)
OVERLAYS = (
    Rule(Kind.APART, r"^={1,6}[ ].* | ^\|===$[\s\S]*?^\|===$ | ^\.\w.*"),
    Rule(Kind.QUOTE, r"^_{4,}$[\s\S]*?^_{4,}$ | ^\[quote.*\](?:\n[^_\n].*)+"),
    Rule(Kind.APART, r"^.+(?:::|;;)$"),  # a term, in a list of definitions
)
LITERAL = Rule(
    Kind.LISTING,
    r"(?<=[^+\s]\n\n)(?<!::\n\n)(?<!;;\n\n)[ \t]+(?![\s*.-]|\d+\.)(?P<name>).*(?:\n.+)*",
)


def underlined_titles(text: str) -> Iterator[Part]:
    """As older files have them. Only its length tells an underline from a block's delimiter."""
    listing = ""  # the delimiter of the one that is open
    for line in re.finditer(r"(?m)^(?:={2,}|-{2,}|~{2,}|\^{2,})$", text):
        start = text.rfind("\n", 0, max(0, line.start() - 1)) + 1
        title = text[start : line.start()].removesuffix("\n")
        if listing:
            listing = "" if line[0] == listing else listing
        elif title[:1].isalnum() and abs(len(title) - len(line[0])) <= 2:
            yield Part(start, line.end(), Kind.APART)
            yield Part(*line.span(), Kind.KEPT, f"the underline {line[0][:2]}")
        elif line[0].startswith("----"):
            listing = line[0]


def asciidoc_parts(text: str) -> list[Part]:
    parts = list(underlined_titles(text))
    parts += scan(without(text, parts, Kind.KEPT), LITERAL, *RULES)
    rest = without_code(text, parts)
    return parts + scan(rest, *PAIRS) + scan(rest, *OVERLAYS)


ASCIIDOC = Reader(
    "AsciiDoc",
    "adoc asciidoc",
    asciidoc_parts,
    advice="Keep its attributes, macros, anchors and block delimiters as they are, and add none.",
)
