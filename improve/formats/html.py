"""HTML, by Python's own parser."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from html.parser import HTMLParser

from improve.formats.parts import Kind, Part, Reader, Rule, scan, without
from improve.text.patterns import words

NEVER_CLOSED = words("area base br col embed hr img input link meta param source track wbr")
NEED_NOT_CLOSE = words("body colgroup dd dt head html li option p tbody td tfoot th thead tr")
CONTENTS = {  # of the elements that hold no running text
    **dict.fromkeys(["pre", "script", "style"], Kind.LISTING),
    **dict.fromkeys(["code", "kbd", "samp", "tt"], Kind.CODE),
    **dict.fromkeys(["blockquote"], Kind.QUOTE),
    **dict.fromkeys(["table", "title", "h1", "h2", "h3", "h4", "h5", "h6"], Kind.APART),
}
ENTITY = Rule(Kind.MARK, r"&\#?\w{1,10};")
ANCHORS = (
    Rule(Kind.DEFINES, r"""\s(?:id|name)=["']?(?P<name>[^\s"'>]+)""", "the anchor #{}"),
    Rule(Kind.USES, r"""\shref=["']\#(?P<name>[^"']+)""", "the anchor #{}"),
)


def tag_part(start: int, end: int, written: str) -> Part:
    name = re.split(r"[\s/>]", written.lstrip("</"), maxsplit=1)[0]
    name = name.lower() if name.isupper() else name  # a component's name has both cases
    if written.endswith("/>") or name in NEVER_CLOSED or name in NEED_NOT_CLOSE:
        return Part(start, end, Kind.MARK, f"<{name}>")
    return Part(start, end, Kind.CLOSE if written.startswith("</") else Kind.OPEN, f"<{name}>")


def stray_quotes(start: int, tag: str) -> Iterator[Part]:
    """Where an attribute's value is ended early, by a quotation mark among its words."""
    for value in re.finditer(r"""=\s*(?:"[^"]*"|'[^']*')(\w?)""", tag):
        if value[1]:
            yield Part(start, start + 1, Kind.ERROR, "a quotation mark ends an attribute early")


def contents(text: str, tags: Sequence[Part]) -> Iterator[Part]:
    """What the elements hold, where that is no running text."""
    opened: dict[str, list[Part]] = {name: [] for name in CONTENTS}
    for tag in tags:
        name = tag.name.strip("<>")
        if tag.kind is Kind.OPEN and name in CONTENTS:
            opened[name].append(tag)
        elif tag.kind is Kind.CLOSE and opened.get(name):
            start = opened[name].pop().end
            held = text[start : tag.start] if CONTENTS[name] is Kind.CODE else ""
            yield Part(start, tag.start, CONTENTS[name], held)
    for name in ("pre", "script", "style", "table"):
        yield from (Part(tag.end, len(text), CONTENTS[name]) for tag in opened[name][:1])


class Tags(HTMLParser):
    def __init__(self, text: str) -> None:
        super().__init__()
        self.text = text
        self.lines = [0, *itertools.accumulate(len(line) + 1 for line in text.split("\n"))]
        self.parts: list[Part] = []

    @property
    def at(self) -> int:
        line, column = self.getpos()
        return self.lines[line - 1] + column

    def handle_starttag(self, tag: str, attrs: object) -> None:
        written = self.get_starttag_text() or ""
        self.parts.append(tag_part(self.at, self.at + len(written), written.lower()))
        self.parts += stray_quotes(self.at, written)
        if "<" in re.sub(r""""[^"]*"|'[^']*'""", "", written[1:]):
            self.parts.append(Part(self.at, self.at + 1, Kind.ERROR, "a tag is not closed"))

    def handle_startendtag(self, tag: str, attrs: object) -> None:
        self.handle_starttag(tag, attrs)

    def handle_endtag(self, tag: str) -> None:
        self.parts.append(tag_part(self.at, self.text.find(">", self.at) + 1, f"</{tag}>"))

    def handle_comment(self, data: str) -> None:
        end = self.text.find(">", self.at + len(data) + 2) + 1
        self.parts.append(Part(self.at, end or len(self.text), Kind.COMMENT))

    def handle_decl(self, decl: str) -> None:
        self.parts.append(Part(self.at, self.at + len(decl) + 3, Kind.KEPT, f"<!{decl}>"))


def html_parts(text: str) -> list[Part]:
    tags = Tags(text)
    try:
        tags.feed(text)
    except AssertionError:  # which is how this parser turns down "<![ x"
        return [Part(0, len(text), Kind.ERROR, "a declaration is not closed")]
    parts = [*tags.parts, *contents(text, tags.parts)]
    rest = without(text, parts, Kind.MARK, Kind.OPEN, Kind.CLOSE, Kind.COMMENT, Kind.KEPT)
    unread = Rule(Kind.ERROR, r"<(?:/?[A-Za-z]|!--)", "a tag or a comment is not closed")
    return parts + scan(rest, ENTITY, unread) + scan(text, *ANCHORS)


HTML = Reader("HTML", "html htm", html_parts, seam=r"(?=<(?:p|div|li|h\d|section|dt|dd)[\s>])")
