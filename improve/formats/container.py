"""A file that contains a text among other things, as a Word file and a notebook do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from improve.text.patches import patch_between, trimmed
from improve.text.spans import Span

HELD = "Held, not made: "  # how the remark on a held edit begins


class Remark(NamedTuple):
    """A comment on an edit, for a file that can hold one."""

    text: str
    spans: Sequence[Span]  # what it is about

    @property
    def is_held(self) -> bool:
        return self.text.startswith(HELD)


class Hazard(NamedTuple):
    """Harm that an edit would do to what the file has besides its text."""

    reason: str  # "cuts through a link"
    place: object  # which tells it from another of its kind
    is_fatal: bool = True  # or else the author may have it written all the same


class Container(ABC):
    """Made from a file's bytes and name. Raises InputError where they cannot be read."""

    data: bytes
    text: str
    # Where git could not show a change to the file, the branch has only the text, under the
    # file's name and this suffix. The result is then handed back as a copy of the file.
    text_suffix = ""

    def says(self, text: str) -> bool:
        """Whether the file would be the same with this text."""
        return text == self.text

    @abstractmethod
    def limits(self) -> list[str]:
        """What the mutator must know of the text, in sentences."""

    @abstractmethod
    def check(self, old: str, new: str) -> None:
        """Raise Refused for an edit that makes no sense in this file."""

    def hazards(self, old: str, new: str) -> list[Hazard]:
        """Those of an edit, the worst first."""
        return []

    def line_of(self, offset: int) -> int | None:
        """The file's line that has this place of the text. None where the file has no lines."""
        return None

    def is_open(self, path: Path) -> bool:
        """Whether an editor has the file open, and would save over a change to it."""
        return False

    @abstractmethod
    def with_text(self, text: str, remarks: Sequence[Remark] = ()) -> bytes:
        """The file with another text in it. Raises Refused."""


def carried(remarks: Sequence[Remark], old: str, new: str) -> list[Remark]:
    """Remarks on one text, for another that is much like it."""
    patch = trimmed(old, patch_between(old, new)) if remarks and old != new else []

    def moved(offset: int) -> int:
        growth = 0
        for start, end, words in patch:
            if offset <= start:
                break
            if offset < end:
                return start + growth + min(offset - start, len(words))
            growth += len(words) - (end - start)
        return offset + growth

    return [
        Remark(text, [Span(moved(start), moved(end)) for start, end in spans])
        for text, spans in remarks
    ]
