"""The marks, borrowed from Markdown, that show a document's shape in its text."""

from __future__ import annotations

import re
from typing import NamedTuple

CELL_BREAK = "<br>"  # a row is one line, so this stands for a line end in a cell
OBJECT = re.compile(r"\[\^e?\d+\]|!\[[^\[\]\n]*\]")  # a note's mark; a picture or an equation
MARKER = re.compile(r"(?P<heading>#{1,9}) +|(?P<indent> *)(?:(?P<number>\d{1,3}\.)|[-*]) +")
ROW = re.compile(r"\|.*\|\s*")
RULE = re.compile(r"\|(?: *:?-{3,}:? *\|)+\s*")
NOTE = re.compile(r"(\[\^e?\d+\]): ?")

# A part of the text within which paragraphs may come and go:
# ("text", rows before it, 0), ("cell", row, column) or ("[^1]", 0, 0).
Zone = tuple[str, int, int]


class Block(NamedTuple):
    """A paragraph of the text."""

    kind: str  # its marker in a standard form: "", "##", "-", "1." or, indented, "  -"
    body: str
    start: int  # of its marker
    body_start: int

    @property
    def end(self) -> int:
        return self.body_start + len(self.body)

    @property
    def is_item(self) -> bool:
        return self.kind.endswith(("-", "."))


def kind_of(marker: re.Match[str] | None) -> str:
    if not marker:
        return ""
    if marker["heading"]:
        return marker["heading"]
    return "  " * min(len(marker["indent"]) // 2, 8) + ("1." if marker["number"] else "-")


def blocks_in(text: str, start: int, line_end: str) -> list[Block]:
    """A blank line or a marker starts a paragraph. Any other line end is a line break."""
    blocks: list[Block] = []
    is_open = False
    at = 0
    for line in text.split(line_end):
        marker = MARKER.match(line.rstrip())
        end = at + len(line.rstrip())
        if line.strip() and is_open and not marker:
            body = text[blocks[-1].body_start - start : end]
            blocks[-1] = blocks[-1]._replace(body=body)
        elif line.strip():
            body_start = end - len(line[marker.end() if marker else 0 :].strip())
            first = at if marker else body_start
            blocks.append(
                Block(kind_of(marker), text[body_start:end], start + first, start + body_start)
            )
        is_open = bool(line.strip())
        at += len(line) + len(line_end)
    return blocks


def outline(text: str) -> dict[Zone, list[Block]]:
    """The text's paragraphs, by zone. An empty cell or note has one, with no words."""
    spans: dict[Zone, list[int]] = {}
    zone: Zone = ("text", 0, 0)
    rows = at = 0
    for line in text.split("\n"):
        note = NOTE.match(line)
        if RULE.fullmatch(line):
            pass  # the line under a table's first row
        elif ROW.fullmatch(line):
            for column, cell in enumerate(re.finditer(r"\| ?([^|]*)(?=\|)", line)):
                spans["cell", rows, column] = [at + cell.start(1), at + cell.end(1)]
            rows += 1
            zone = ("text", rows, 0)
        elif note and (note[1], 0, 0) not in spans:
            zone = (note[1], 0, 0)
            spans[zone] = [at + note.end(), at + len(line)]
        elif line.strip():
            spans.setdefault(zone, [at, at])[1] = at + len(line)
        at += len(line) + 1
    return {
        zone: blocks_in(text[start:end], start, CELL_BREAK if zone[0] == "cell" else "\n")
        or [Block("", "", start, start)]
        for zone, (start, end) in spans.items()
    }


def shape(text: str) -> list[tuple[Zone, str, str]]:
    """What a text says, without what Word decides: the numbers of items, and blank space."""
    return [
        (zone, block.kind, re.sub(rf"(\n|{CELL_BREAK})\s+", r"\1", block.body))
        for zone, blocks in outline(text).items()
        for block in blocks
    ]
