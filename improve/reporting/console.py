"""Progress for a person, and events for a program."""

from __future__ import annotations

import itertools
import json
import os
import re
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from improve.base.safe_text import now, plain, redact
from improve.base.settings import Settings
from improve.text.patterns import leading_space, trailing_space

COLOURS = {"keep": 32, "discard": 31, "crash": 33, "baseline": 36, "bold": 1, "dim": 2}
UNSPACED = r"[\u3000-\u9fff\uff00-\uffef]"  # Chinese and Japanese, where a character is a word
CLEAR_LINE = "\r\x1b[K"


class Console:
    """Progress for a person, and events for a program. All text passes through `plain`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.live = ""  # the step under way, which a terminal shows below the rest
        wants_plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
        self.fancy = self.stream.isatty() and not wants_plain

    @property
    def stream(self) -> TextIO:
        if self.settings.json or self.settings.piped:
            return sys.stderr
        return sys.stdout

    def paint(self, text: str, colour: str) -> str:
        text = plain(text, lines=True)
        if not self.fancy:
            return text
        return f"\x1b[{COLOURS[colour]}m{text}\x1b[0m"

    def write(self, text: str) -> None:
        """Print text that is already safe."""
        if self.fancy:
            width = shutil.get_terminal_size().columns - 1
            text = CLEAR_LINE + text + self.paint(self.live[:width], "dim")
        encoding = self.stream.encoding or "utf-8"
        printable = text.encode(encoding, "replace").decode(encoding)
        with suppress(BrokenPipeError):  # a closed pager is no reason to lose the run
            print(printable, end="", file=self.stream, flush=True)

    def say(self, text: str) -> None:
        if text:
            self.write(plain(text, lines=True) + "\n")

    def step(self, text: str) -> None:
        self.live = plain(text)
        self.write("")

    def event(self, kind: str, **details: object) -> None:
        if not self.settings.events:
            return
        line = json.dumps({"event": kind, "tag": self.settings.tag, "time": now(), **details})
        path = Path(self.settings.events)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8") as file:
            file.write(f"{redact(line)}\n")  # in one piece, since other threads write too

    def word_diff(self, old: str, new: str) -> str:
        """One changed passage, with [-what was cut-] and {+what was put+}."""
        from rapidfuzz.distance import Indel

        word_or_line_start = re.compile(rf"\n[ \t]*|{UNSPACED}|(?:(?!{UNSPACED})\S)+")
        before = word_or_line_start.findall(old.strip())
        after = word_or_line_start.findall(new.strip())
        shown = []
        steps = Indel.opcodes(before, after)
        for same, group in itertools.groupby(steps, key=lambda step: step.tag == "equal"):
            stretch = list(group)
            cut = " ".join(before[stretch[0].src_start : stretch[-1].src_end])
            put = " ".join(after[stretch[0].dest_start : stretch[-1].dest_end])
            if same:
                shown.append(plain(cut, lines=True))
                continue
            if cut.strip():
                shown += [leading_space(cut), self.paint(f"[-{cut.strip()}-]", "discard")]
            if put.strip():
                marked = self.paint(f"{{+{put.strip()}+}}", "keep")
                shown += [leading_space(put), marked, trailing_space(put)]
            else:
                shown.append(put)
        text = " ".join(piece for piece in shown if piece)
        text = re.sub(rf"(?<={UNSPACED}) (?={UNSPACED})", "", text)
        return "  " + re.sub(r" ?\n ?", "\n  ", text)
