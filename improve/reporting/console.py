"""Progress for a person, and events for a program."""

from __future__ import annotations

import json
import os
import shutil
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from improve.base.safe_text import now, plain, redact
from improve.base.settings import Settings

COLOURS = {
    "keep": "32",
    "discard": "31",
    "crash": "33",
    "baseline": "36",
    "bold": "1",
    "dim": "2",
    "cut": "31;9",
    "added": "32;4",
}
CLEAR_LINE = "\r\x1b[K"
NO_WRAP, WRAP = "\x1b[?7l", "\x1b[?7h"  # since some characters take two columns


class Console:
    """Progress for a person, and events for a program. All text passes through `plain`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.live = ""  # the step under way, which a terminal shows below the rest
        self.is_live_shown = False
        self.is_mid_line = False
        self.lock = threading.RLock()  # the threads that make calls print too
        wants_plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
        self.fancy = self.stream.isatty() and not wants_plain

    @property
    def stream(self) -> TextIO:
        if self.settings.json or self.settings.piped:
            return sys.stderr
        return sys.stdout

    @property
    def width(self) -> int:
        return shutil.get_terminal_size((100, 24)).columns - 1

    def paint(self, text: str, colour: str) -> str:
        text = plain(text, lines=True)
        if not self.fancy:
            return text
        return f"\x1b[{COLOURS[colour]}m{text}\x1b[0m"

    def write(self, text: str) -> None:
        """Print text that is already safe."""
        with self.lock:
            if text:
                self.is_mid_line = not text.endswith("\n")
            if self.is_live_shown:
                text = CLEAR_LINE + text
            # The step is erased with its whole line, so it must have that line to itself.
            self.is_live_shown = bool(self.fancy and self.live) and not self.is_mid_line
            if self.is_live_shown:
                text += NO_WRAP + self.paint(self.live[: self.width], "dim") + WRAP
            encoding = self.stream.encoding or "utf-8"
            printable = text.encode(encoding, "replace").decode(encoding)
            with suppress(BrokenPipeError):  # a closed pager is no reason to lose the run
                print(printable, end="", file=self.stream, flush=True)

    def say(self, text: str) -> None:
        if text:
            self.write(plain(text, lines=True) + "\n")

    def detail(self, text: str) -> None:
        """Say it only with --verbose."""
        if self.settings.verbose:
            self.say(text)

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
