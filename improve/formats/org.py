"""Org. It has no parser here, so its words can change and its markup cannot."""

from __future__ import annotations

from improve.formats.parts import (
    IN_PARAGRAPH,
    Kind,
    Part,
    Reader,
    Rule,
    lowered,
    scan,
    tables,
    without_code,
)
from improve.text.patterns import URL

BEFORE = r"""(?<![^\s({'"-])"""  # what may stand before a mark of emphasis
AFTER = r"""(?![^\s.,;:!?)}'"\[-])"""
RULES = (
    Rule(
        Kind.LISTING,
        r"(?i:^[ \t]*\#\+begin_(?P<of>src|example|export)[ ]?(?P<name>[\w+-]*)"
        r"[\s\S]*?^[ \t]*\#\+end_(?P=of))",
    ),
    Rule(
        Kind.ERROR, r"(?i:^[ \t]*\#\+begin_(?:src|example|export)[\s\S]*)", "a block is left open"
    ),
    Rule(Kind.LISTING, r"(?:^[ \t]*:(?:[ ].*)?$\n?)+(?P<name>)"),
    Rule(Kind.WHOLE, r"(?i:^[ \t]*\#\+(?:begin|end)_.*)"),
    Rule(Kind.KEPT, r"(?i:^[ \t]*\#\+(?:title|subtitle|caption|description):)"),
    Rule(
        Kind.KEPT, r"^[ \t]*(?:\#\+\w+|:[\w+-]+|SCHEDULED|DEADLINE|CLOSED|CLOCK):.* | <<[^<>\n]+>>"
    ),
    Rule(Kind.COMMENT, r"^[ \t]*\#(?:[ ].*)?$"),
    Rule(Kind.WHOLE, r"^\*+[ ](?:(?:TODO|DONE|NEXT|WAITING)[ ])?(?:\[\#\w\])? | (?<=\s):[\w@:]+:$"),
    Rule(
        Kind.CODE,
        rf"{BEFORE}(?P<mark>[=~])(?P<name>\S(?:{IN_PARAGRAPH}{{0,300}}?\S)??)(?P=mark){AFTER}",
    ),
    Rule(
        Kind.WHOLE, r"\[\[[^\[\]]+\][\[\]] | [<\[]\d{4}-\d\d-\d\d[^\]>\n]*[\]>] | \{\{\{.*?\}\}\}"
    ),
    Rule(Kind.WHOLE, r"\[(?:fn|cite)[:/][^\[\]\s]+\]"),
    Rule(Kind.NESTED, URL),
    Rule(Kind.TOGGLE, rf"{BEFORE}[*/_=~](?=\S) | (?<=\S)[*/_=~]{AFTER}"),
)
PAIRS = (
    Rule(Kind.OPEN, r"(?i:^[ \t]*\#\+begin_(?P<name>\w+))", "the block {}"),
    Rule(Kind.CLOSE, r"(?i:^[ \t]*\#\+end_(?P<name>\w+))", "the block {}"),
    Rule(Kind.OPEN, r"\[\[", "a link"),
    Rule(Kind.CLOSE, r"\]\]", "a link"),
)
OVERLAYS = (
    Rule(Kind.DEFINES, r"^\[fn:(?P<name>[^\]\s]+)\]", "the footnote {}"),
    Rule(Kind.USES, r"\[fn:(?P<name>[^\]\s:]+)\]", "the footnote {}"),
    Rule(Kind.MAY_USE, r"\[\[\*?(?P<name>[^\[\]]+)\]", "the heading {}"),
    Rule(
        Kind.DEFINES,
        r"^\*+[ ](?:(?:TODO|DONE)[ ])?(?P<name>.*?)(?:\s+:[\w@:]+:)?$",
        "the heading {}",
    ),
    Rule(Kind.QUOTE, r"(?i:^[ \t]*\#\+begin_(?P<of>quote|verse)[\s\S]*?\#\+end_(?P=of))"),
)
APART = Rule(Kind.APART, r"^\*+[ ].* | ^[ \t]*\#\+.*")


def org_parts(text: str) -> list[Part]:
    parts = scan(text, *RULES)
    rest = without_code(text, parts)
    parts += lowered(scan(rest, *PAIRS) + scan(rest, *OVERLAYS))
    return [*parts, *scan(rest, APART), *tables(rest, r"[ \t]*\|.*")]


ORG = Reader(
    "Org",
    "org",
    org_parts,
    advice="Keep its keywords, drawers, tags, dates and link targets as they are, and add none.",
)
