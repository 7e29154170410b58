"""Typst, in which code holds markup, and markup holds code."""

from __future__ import annotations

import re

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
)
from improve.text.patterns import URL, without_phrases

RAW = r"```[\s\S]*?```|`[^`]*`"
COMMENT = r"//.*|/\*[\s\S]*?\*/"
MATH = rf"\$(?!\d+[.,]?\d*\s+[a-z]{{2}})(?:\\.|(?!\$){IN_PARAGRAPH}){{1,3000}}+\$"
STATEMENT = r"#(?:let|set|show|import|include|if|for|while|context)\b"
IN_MARKUP = rf"\\.|{RAW}|{URL}|{COMMENT}|{MATH}|(?P<code>#(?:[^\W\d][\w-]*|(?=[({{])))|[\[\]]"
IN_CODE = rf'"(?:\\.|[^"\\])*+"|{RAW}|{COMMENT}|{MATH}|\.?[^\W\d][\w-]*|[\s\S]'
CLOSERS = {"(": ")", "{": "}", "[": "]"}
RULES = (
    ESCAPE,
    Rule(Kind.LISTING, r"```(?P<name>\w*)[\s\S]*?```"),
    Rule(Kind.CODE, r"`(?P<name>[^`]*)`"),
    Rule(Kind.NESTED, URL),
    Rule(Kind.COMMENT, COMMENT),
    Rule(Kind.CODE, MATH),
    Rule(Kind.ERROR, r"\$(?=\d)|\#|(?<=\w)@", "a {} is bare", r"\{}"),
    Rule(Kind.ERROR, r"[$`]|/\*", "a {} is not closed"),
    Rule(Kind.WHOLE, r"<[\w:.-]+>|@[\w:.-]*\w|^[ ]*=+(?=[ ])"),
    Rule(Kind.MARK, r"(?<=[^\W_])[*_](?=[^\W_])"),
    Rule(Kind.TOGGLE, r"\*"),
    EMPHASIS[1],
)
OVERLAYS = (
    Rule(Kind.DEFINES, r"<(?P<name>[\w:.-]+)>", "the label <{}>"),
    Rule(Kind.USES, r"(?<![\w\\])@(?P<name>[\w:.-]*\w)", "the label <{}>"),
    Rule(Kind.APART, r"^[ ]*=+[ ][^<\n]*"),
)
DEEPEST = 100  # brackets within brackets


class Modes:
    """Finds the code in a text, and the brackets that do not match."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.parts: list[Part] = []
        self.markup(0, 0)

    def error(self, at: int, bracket: str) -> None:
        self.parts.append(Part(at, at + 1, Kind.ERROR, f"a {bracket} is not balanced"))

    def part(self, start: int, end: int, kind: Kind) -> Part:
        """Some code, in whose comments and strings the words may change."""
        code = " ".join(re.sub(r"(?<!\S)//.*", "//", self.text[start:end]).split())
        return Part(start, end, kind, without_phrases(code))

    def markup(self, at: int, depth: int) -> int:
        """Read up to the ] that ends some content, or at depth 0 to the end. Returns where."""
        start = at
        while found := re.compile(IN_MARKUP).search(self.text, at):
            at = found.end()
            if found["code"] and depth < DEEPEST:
                at = self.code(found.start(), at, depth + 1)
            elif found[0] == "[" and depth < DEEPEST:
                at = self.markup(at, depth + 1) + 1
            elif found[0] == "]" and depth:
                return found.start()
            elif found[0] == "]":
                self.error(found.start(), "]")
        if depth:
            self.error(start - 1, "[")
        return len(self.text)

    def goes_on(self, token: str, is_statement: bool) -> bool:
        """Whether code that has no bracket open takes in this token."""
        if is_statement:
            return token not in "\n;])}"
        return token in ("(", "[") or (token.startswith(".") and len(token) > 1)

    def code(self, start: int, at: int, depth: int) -> int:
        """Read the code that a # opens. Returns where it ends."""
        is_statement = bool(re.compile(STATEMENT).match(self.text, start))
        kind = Kind.KEPT if is_statement else Kind.WHOLE
        expected: list[str] = []
        run = start  # where the code since the last content began
        while found := re.compile(IN_CODE).match(self.text, at):
            token = found[0]
            if not expected and at > start + 1 and not self.goes_on(token, is_statement):
                break
            at = found.end()
            if token == "[":
                self.parts.append(self.part(run, at, kind))
                run = self.markup(at, depth)
                at = min(run + 1, len(self.text))
            elif token in CLOSERS:
                expected.append(CLOSERS[token])
            elif expected[-1:] == [token]:
                expected.pop()
            elif token in (")", "}", "]"):
                self.error(found.start(), token)
        if expected:
            self.error(start, expected[-1])
        self.parts.append(self.part(run, at, kind))
        is_quotation = self.text.startswith(("#quote[", "#quote("), start)
        self.parts.append(Part(start, at, Kind.QUOTE if is_quotation else Kind.NESTED))
        return at


def typst_parts(text: str) -> list[Part]:
    parts = Modes(text).parts
    parts += scan(without(text, parts, Kind.KEPT, Kind.WHOLE), *RULES)
    return parts + scan(without(text, parts, Kind.CODE, Kind.LISTING, Kind.COMMENT), *OVERLAYS)


TYPST = Reader(
    "Typst",
    "typ",
    typst_parts,
    advice="Keep its code, labels and formulas as they are, and add none.",
)
