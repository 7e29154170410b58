"""Lines, tables and messages."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from improve import plain

LINE_END = re.compile(r"\r\n|\r|\n")


def lines_of(text: str) -> list[str]:
    """A text's lines without their ends. A form feed ends none, as in git and in editors."""
    lines = LINE_END.split(text)
    if not lines[-1]:
        lines.pop()
    return lines


def name_in(folder: Path, path: Path) -> str:
    return Path(os.path.relpath(path, folder)).as_posix()


def shown(path: Path) -> str:
    """A path as the user would type it from here."""
    return name_in(Path.cwd(), path)


def counted(count: int, noun: str) -> str:
    if count == 1:
        return f"1 {noun}"
    return f"{count} {noun}s"


def table(rows: Sequence[Sequence[str]]) -> str:
    cells = [[plain(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def show(text: str) -> None:
    """Print a result, made safe, in whatever characters the terminal has."""
    encoding = sys.stdout.encoding or "utf-8"
    print(plain(text, lines=True).encode(encoding, "replace").decode(encoding), flush=True)


def tell(text: str) -> None:
    """Print a remark that is no part of the result."""
    print(plain(text, lines=True), file=sys.stderr)


def report(problem: str) -> None:
    """Print what is wrong with one file, while the others go on."""
    tell(f"error: {plain(problem)}")
