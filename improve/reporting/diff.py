"""A change, for the terminal: its sentences as they were, and as they are."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterator, Sequence

from improve.base.safe_text import lf, plain
from improve.reporting.console import Console
from improve.reporting.passages import (
    Part,
    changes_in,
    parts_of,
    passages_of,
    sentences_of,
    text_of,
)
from improve.text.patches import patch_between


def show_changes(console: Console, path: str, old: str, new: str) -> None:
    """Print each run of changed sentences, under its line number in the old text."""
    old, new = lf(old), lf(new)
    for offset, parts in changed_sentences(parts_of(old, patch_between(old, new))):
        line = old.count("\n", 0, offset) + 1
        console.write(console.paint(f"{path}:{line}", "dim") + "\n")
        start = old.rfind("\n", 0, offset) + 1
        indent = old[start:offset] if old[start:offset].isspace() else ""
        console.write(side(console, [Part(indent), *parts], is_new=False))
        console.write(side(console, [Part(indent), *parts], is_new=True))


def changed_sentences(parts: Sequence[Part]) -> Iterator[tuple[int, list[Part]]]:
    """Each run of them, with its offset in the old text."""
    offset = 0
    for changes, run in itertools.groupby(sentences_of(parts), key=changes_in):
        together = list(itertools.chain(*run))
        if changes:
            yield offset, together
        offset += len(text_of(together, ()))


def side(console: Console, parts: Sequence[Part], is_new: bool) -> str:
    """One version's lines, each after a sign, and with the changed words in colour."""
    sign, colour, chosen = ("+", "added", {1}) if is_new else ("-", "cut", set())
    if not text_of(parts, chosen).strip():
        return ""
    width = console.width - len("  + ") if console.stream.isatty() else math.inf
    lines = [""]
    column = 0
    for passage in passages_of(parts):
        for word in re.findall(r"\n|\S+ ?|[^\S\n]+", plain(text_of(passage, chosen), lines=True)):
            if word == "\n" or (column and column + len(word) > width):
                lines.append("")
                column = 0
            if word != "\n":
                lines[-1] += console.paint(word, colour) if changes_in(passage) else word
                column += len(word)
    shown = "\n".join(lines).strip("\n")
    return "".join(f"  {sign} {line}".rstrip() + "\n" for line in shown.split("\n"))
