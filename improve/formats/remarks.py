"""What a file that can hold comments is told about the edits in it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from improve.text.spans import Span

HELD = "Held, not made: "  # how the remark on a held edit begins


class Remark(NamedTuple):
    text: str
    spans: Sequence[Span]  # what it is about, in the text that is written

    @property
    def is_held(self) -> bool:
        return self.text.startswith(HELD)
