"""A Jupyter notebook, as the text of its Markdown cells."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from improve.base.errors import InputError, Refused
from improve.formats.container import Container, Remark
from improve.text.differences import Stretch, differing_stretches
from improve.text.patches import apply_patch
from improve.text.spans import Splice

# The text has one of these between two cells. They are HTML comments, so it is still Markdown.
NEXT_CELL = "<!-- next cell -->"
CODE_CELLS = "<!-- code, not shown -->"
PUNCTUATION = re.compile(r"[\s,:]*")
STRING = re.compile(r'"((?:[^"\\]|\\.)*+)"')
CHARACTER = re.compile(r"(?i)\\ud[89ab]..\\ud[c-f]..|\\u....|\\.|.")  # as a JSON string spells it


class Source(NamedTuple):
    """A Markdown cell's text, and where the file has it."""

    text: str
    start: int
    end: int


def members(data: str, at: int) -> Iterator[tuple[object, int, int]]:
    """With its span, each value in the JSON list at an offset, or key and value in an object."""
    at += 1
    while True:
        gap = PUNCTUATION.match(data, at)
        start = gap.end() if gap else at
        if data[start] in "]}":
            return
        value, at = json.JSONDecoder().raw_decode(data, start)
        yield value, start, at


def span_of(key: str, data: str, at: int) -> tuple[int, int]:
    """Of a value in the JSON object at an offset."""
    found = members(data, at)
    return {name: value[1:] for (name, _, _), value in zip(found, found, strict=True)}[key]


class Notebook(Container):
    def __init__(self, data: bytes, name: str) -> None:
        self.data = data
        self.sources: list[Source] = []
        self.dividers = [""]  # before each Markdown cell, and after the last
        try:
            self.json = data.decode()
            json.loads(self.json.removeprefix("\ufeff"))
            self.read_cells()
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            where = f" at line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
            raise InputError(
                f"{name} is damaged{where}, or is no notebook in Jupyter's format 4. "
                "Open it in Jupyter, and save it again."
            ) from error
        if not any(source.text.strip() for source in self.sources):
            raise InputError(f"{name} has no Markdown cells with words in them. Write one first.")
        self.kinds = [NEXT_CELL, CODE_CELLS]
        while any(kind in source.text for kind in self.kinds for source in self.sources):
            # A cell that quotes a divider must not be taken for two.
            self.kinds = [each.replace(" -->", ". -->") for each in self.kinds]
            self.dividers = [each.replace(" -->", ". -->") for each in self.dividers]
        parts = self.dividers[:1] if self.dividers[0] else []
        for source, divider in zip(self.sources, self.dividers[1:], strict=True):
            parts += [source.text, divider] if divider else [source.text]
        self.text = "\n\n".join(parts)

    def read_cells(self) -> None:
        cells_start, _ = span_of("cells", self.json, self.json.index("{"))
        if self.json[cells_start] != "[":
            raise TypeError("cells")
        for cell, start, _ in members(self.json, cells_start):
            if not isinstance(cell, dict):
                raise TypeError(cell)
            if cell["cell_type"] != "markdown":
                self.dividers[-1] = CODE_CELLS
                continue
            if self.sources and not self.dividers[-1]:
                self.dividers[-1] = NEXT_CELL
            text = "".join(cell["source"])
            text.encode()  # which fails on half of a surrogate pair
            self.sources.append(Source(text, *span_of("source", self.json, start)))
            self.dividers.append("")

    def cells_in(self, text: str) -> list[str]:
        """Raises Refused where the text has not this notebook's dividers."""
        dividers = [each for each in self.dividers if each]
        any_of = "|".join(map(re.escape, self.kinds))
        parts = re.split(rf"(?:\A|\n\n)({any_of})(?:\n\n|\Z)", text)
        cells = parts[::2]
        outside = [cells.pop(end) for end in (0, -1) if self.dividers[end] and cells]
        if parts[1::2] != dividers or any(outside) or len(cells) != len(self.sources):
            raise Refused(
                "changes where the notebook's cells begin or end; keep each <!-- comment --> "
                "between them as it is, with a blank line on both sides"
            )
        return cells

    def limits(self) -> list[str]:
        return [
            "These are a notebook's Markdown cells. Its code is not shown, and cannot change. "
            "Keep each <!-- comment --> between cells, with a blank line on both sides."
        ]

    def check(self, old: str, new: str) -> None:
        self.cells_in(new)

    def line_of(self, offset: int) -> int:
        if self.dividers[0]:
            offset -= len(f"{self.dividers[0]}\n\n")
        cell = 0
        while offset > len(self.sources[cell].text) and cell + 1 < len(self.sources):
            offset -= len(f"{self.sources[cell].text}\n\n{self.dividers[cell + 1]}\n\n")
            cell += 1
        _, at, end = self.sources[cell]
        for string in STRING.finditer(self.json, at, end):
            at = string.start()
            offset -= len(json.loads(string[0]))
            if offset < 0:
                break
        return self.json.count("\n", 0, at) + 1

    def with_text(self, text: str, remarks: Sequence[Remark] = ()) -> bytes:
        """The file with other words in its cells, and no other byte changed. Raises Refused."""
        if text == self.text:
            return self.data
        patch = [
            Splice(source.start, source.end, self.respelt(source, new))
            for source, new in zip(self.sources, self.cells_in(text), strict=True)
            if new != source.text
        ]
        return apply_patch(self.json, patch).encode()

    def respelt(self, source: Source, new: str) -> str:
        """A cell's source as JSON, in which each character that stays is spelt as it was."""
        old = self.json[source.start : source.end]
        strings = list(STRING.finditer(old))
        escapes = self.json.isascii() and bool(re.search(r"\\u(?!00[0-7])", self.json))
        if not strings:
            return json.dumps(new.splitlines(keepends=True), ensure_ascii=escapes)
        opening, closing = old[: strings[0].start(1)], old[strings[-1].end(1) :]
        between_lines = ""
        if len(strings) > 1:
            between_lines = old[strings[0].end(1) : strings[1].start(1)]
        elif old.startswith("[") and "\n" not in source.text[:-1]:
            between_lines = f'",{opening[1:]}'

        spellings: list[str] = []
        gaps: dict[int, str] = {}  # by character, the end of one string and the start of the next
        at = len(opening)
        for string in strings:
            gaps[len(spellings)] = gaps.get(len(spellings), "") + old[at : string.start(1)]
            spellings += CHARACTER.findall(string[1])
            at = string.end(1)

        kept: dict[int, int] = {}  # for a character of the new text, its place in the old
        i = j = 0
        ending = Stretch(len(source.text), 0, len(new), 0)
        for stretch in [*differing_stretches(source.text, new), ending]:
            kept |= zip(range(j, stretch.new_start), range(i, stretch.old_start), strict=True)
            i, j = stretch.old_end, stretch.new_end

        written = [opening]
        for j, character in enumerate(new):
            if j in kept and kept.get(j - 1) == kept[j] - 1:
                written.append(gaps.get(kept[j], ""))
            elif new[j - 1 : j] == "\n":
                written.append(between_lines)
            spelt = json.dumps(character, ensure_ascii=escapes)[1:-1]
            written.append(spellings[kept[j]] if j in kept else spelt)
        return "".join(written) + closing
