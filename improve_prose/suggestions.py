"""--format: what --apply would change, as reviewdog's suggestions."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from improve import Attempt, ByFile, Run, plain

from .text import shown

BOM = "\ufeff"
FINAL_LINE_END = re.compile(r"\r?\n\Z")
# What would make a link, an image or a tag of a model's words in a comment.
MARKUP = re.compile(r"[\\`*_\[\]<>#&]")
# Where a space of no width undoes what no backslash can.
ACTIVE = re.compile(
    r"""
      (?<=[@\#])(?=\w) | (?<=\bGH-)(?=\d)   # a mention, an address or an issue
    | (?<=:)(?=//) | (?<=\bwww)(?=\.)       # a bare URL
    | (?<!\S)(?=/\w) | (?<=(?<!\S)/)(?=\w)  # a bot's command: /approve
    """,
    re.VERBOSE | re.IGNORECASE,
)

# One separate change to a file: each start, end and new text, and the keeps behind it.
Change = tuple[Sequence[tuple[int, int, str]], Sequence[Attempt]]
LinesAt = Callable[[Sequence[int]], Sequence[int | None]]  # of the file, by offsets in its text


@dataclass(frozen=True)
class Hunk:
    """One replacement in a file, and the keeps behind it."""

    start: int
    end: int
    new: str
    keeps: Sequence[Attempt]


def hunks_of(text: str, changes: Iterable[Change]) -> list[Hunk]:
    """One for each run of lines that change together.

    A forge replaces whole lines, so two suggestions on one line could not both be taken.
    """
    pieces = [Hunk(*splice, keeps) for splices, keeps in changes for splice in splices]
    hunks: list[Hunk] = []
    for hunk in sorted(pieces, key=lambda piece: (piece.start, piece.end)):
        if hunks and belong_together(text, hunks[-1], hunk):
            hunk = merged(text, hunks.pop(), hunk)
        hunks.append(hunk)
    if hunks and hunks[-1].end == len(text) and text.endswith("\n"):
        hunks.append(before_the_final_line_end(text, hunks))
    return hunks


def belong_together(text: str, first: Hunk, second: Hunk) -> bool:
    """They share a line, or are parts of one edit on neighbouring lines."""
    line_ends = text.count("\n", first.end, second.start)
    return line_ends == 0 or (line_ends == 1 and any(keep in first.keeps for keep in second.keeps))


def merged(text: str, first: Hunk, second: Hunk) -> Hunk:
    new = first.new + text[first.end : second.start] + second.new
    return Hunk(first.start, second.end, new, list(dict.fromkeys([*first.keeps, *second.keeps])))


def before_the_final_line_end(text: str, hunks: list[Hunk]) -> Hunk:
    """Take off the last hunk, and give it an end on a line that exists."""
    hunk = hunks.pop()
    # One that adds or cuts the last lines takes in the line before.
    if hunk.start == len(text) or not hunk.new.endswith("\n"):
        start = text.rfind("\n", 0, max(0, hunk.start - 1)) + 1
        if hunks and hunks[-1].end >= start:
            hunk = merged(text, hunks.pop(), hunk)
        else:
            hunk = Hunk(start, hunk.end, text[start : hunk.start] + hunk.new, hunk.keeps)
    end = len(FINAL_LINE_END.sub("", text))
    return Hunk(hunk.start, end, FINAL_LINE_END.sub("", hunk.new), hunk.keeps)


def position(text: str, offset: int) -> dict[str, int]:
    """Lines and columns count from 1, and columns count bytes of UTF-8."""
    line_start = text.rfind("\n", 0, offset) + 1
    column = len(text[line_start:offset].encode()) + 1
    return {"line": text.count("\n", 0, offset) + 1, "column": column}


def message_for(hunk: Hunk, places: Mapping[Attempt, int]) -> str:
    lines = []
    for keep in hunk.keeps:
        line = f"{keep.description} ({keep.reason})"
        if places[keep] > 1:
            line += f". This is one of {places[keep]} suggestions that go together"
        lines.append(line)
    return "\n\n".join(as_text(line) for line in lines) or "A change that was made in review"


def as_text(words: str) -> str:
    """Words that stay words where a forge renders Markdown."""
    words = ACTIVE.sub("\u200b", plain(words))
    return MARKUP.sub(r"\\\g<0>", words)


def diagnostics(
    file: Path, text: str, changes: Sequence[Change], lines_at: LinesAt
) -> list[dict[str, Any]]:
    data = file.read_bytes()
    is_utf8 = data.removeprefix(BOM.encode()) == text.encode()
    prefix = BOM if data.startswith(BOM.encode()) else ""
    hunks = hunks_of(text, changes)
    places = Counter(keep for hunk in hunks for keep in hunk.keeps)
    lines = lines_at([offset for hunk in hunks for offset in (hunk.start, hunk.end)])
    found = []
    for hunk, first, last in zip(hunks, lines[::2], lines[1::2], strict=True):
        span = {
            "start": position(prefix + text, len(prefix) + hunk.start),
            "end": position(prefix + text, len(prefix) + hunk.end),
        }
        diagnostic: dict[str, Any] = {"message": message_for(hunk, places)}
        if is_utf8:
            diagnostic["suggestions"] = [{"range": span, "text": hunk.new}]
        else:  # a suggestion would write UTF-8 among the file's other bytes
            span = {"start": {"line": first}, "end": {"line": last}} if first and last else {}
            change = f'Replace "{text[hunk.start : hunk.end]}" with "{hunk.new}".'
            diagnostic["message"] += f"\n\n{as_text(change)}"
        diagnostic["location"] = {"path": shown(file)} | ({"range": span} if span else {})
        # This is all that reviewdog's local reporter prints.
        place = ":".join(map(str, [shown(file), *span.get("start", {}).values()]))
        diagnostic["original_output"] = plain(f"{place}: {diagnostic['message']}")
        found.append(diagnostic)
    return found


def as_rdjson(found: Sequence[Mapping[str, Any]]) -> bytes:
    result = {"source": {"name": "improve-prose"}, "severity": "INFO", "diagnostics": found}
    return f"{json.dumps(result)}\n".encode()


def rdjson(run: Run, judge: ByFile) -> bytes:
    changes = judge.changes()
    found = []
    for path in sorted(changes):
        lines_at = partial(judge.lines_at, path)
        found += diagnostics(run.root / path, run.files[path], changes[path], lines_at)
    return as_rdjson(found)
