"""Files of short texts in a fixed frame: gettext's translations, and subtitles."""

from __future__ import annotations

import re

from improve.formats.parts import Kind, Part, Reader, Rule, scan

STRING = r'"(?:[^"\\\n]|\\.)*+"[ \t]*$'
STRINGS = rf"[ \t]*{STRING}(?:\n{STRING})*"
GETTEXT_RULES = (
    Rule(Kind.FIXED, rf'^msgid[ ]""\nmsgstr{STRINGS}'),  # the header
    Rule(Kind.FIXED, rf"^msg(?:id|ctxt|id_plural){STRINGS} | ^\#.*"),
    Rule(Kind.ERROR, r'^(?=msgstr\S*[ ]""[ ]*(?!\n")$)', "a translation is empty"),
    Rule(Kind.FIXED, r'^msgstr(?:\[\d+\])?[ ]+"'),
    Rule(Kind.MARK, r'\\["\\] | ^" | "[ \t]*$'),
    Rule(
        Kind.KEPT, r"\\[nt] | %(?:\(\w+\)|\d\$)[-+0\#\d.]*[a-z] | \{\w+[^{}\n]*\} | </?\w[^<>\n]*>"
    ),
    Rule(Kind.FIXED, r"%[-+0\#\d.]*l*[sdifuxc%] | \{\}"),  # these go by their order
    Rule(Kind.ERROR, r'["\\]', "a {} in a string must be escaped", r"\{}"),
)
GETTEXT_LINES = Rule(
    Kind.ERROR,
    r'^(?![ \t]*$|\#|(?:msg\S+[ ]+)?".*(?<![^\\]\\)"[ \t]*$).+',
    "a string is not closed",
)
TIME = r"(?:\d+:)?\d\d?:\d\d[.,]\d+"
TIMING = rf"(?:.+\n)?{TIME}(?:[ ]*-->[ ]*|,){TIME}.*"  # with the cue's number
OPENS_A_BLOCK = r"(?:\A|(?<=\n\n))"
SUBTITLE_RULES = (
    Rule(Kind.FIXED, rf"{OPENS_A_BLOCK}(?:{TIMING}|(?:WEBVTT|STYLE|REGION)\b.*(?:\n.+)*)"),
    Rule(Kind.COMMENT, rf"{OPENS_A_BLOCK}NOTE\b.*(?:\n.+)*"),
    Rule(Kind.ERROR, rf"{OPENS_A_BLOCK}.+", "a blank line parts some words from their cue"),
    Rule(Kind.ERROR, "-->", "a cue's words cannot hold -->"),
    Rule(Kind.OPEN, r"<(?P<name>[biu]|font)\b[^<>\n]*>", "<{}>"),
    Rule(Kind.CLOSE, r"</(?P<name>[biu]|font)>", "<{}>"),
    Rule(Kind.KEPT, r"<[\w/][^<>\n]*>|\{\\[^{}\n]*\}"),
)
EMPTY_CUE = Rule(Kind.ERROR, rf"^{TIME}[ ,].*(?!\n.*\S)$", "a cue has no words")


def gettext_parts(text: str) -> list[Part]:
    return scan(text, *GETTEXT_RULES) + scan(text, GETTEXT_LINES)


def subtitle_parts(text: str) -> list[Part]:
    # A line of spaces parts two cues too.
    tidy = re.sub(r"(?m)^[ \t]+$", lambda line: "\n" * len(line[0]), text)
    return scan(tidy, *SUBTITLE_RULES) + scan(tidy, EMPTY_CUE)


GETTEXT = Reader(
    "gettext",
    "po pot",
    gettext_parts,
    advice="Change only the words of a msgstr, and keep its placeholders.",
    wraps=False,
)
SUBTITLES = Reader(
    "subtitles",
    "srt vtt sbv",
    subtitle_parts,
    advice="Change only the words of a cue. Keep every cue, with its number and its times.",
    wraps=False,
)
