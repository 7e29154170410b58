"""Lays out as much of a project as fits a budget: excerpts, and an outline of the rest."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from improve import fence

from .pieces import IMPORTS, Library, Piece

OUTLINE_SHARE = 0.25  # of the room, which excerpts leave to the outline
LEAST_CUT = 500  # characters; a piece is not cut down to less
GAP = 2  # lines between two excerpts, which are shown so that the two are one
LABEL = 70  # characters around an excerpt, besides its path


class View:
    """Takes pieces, the most wanted first, for as long as they fit."""

    def __init__(self, library: Library, room: int) -> None:
        self.library = library
        self.room = room
        self.left = int(room * (1 - OUTLINE_SHARE))
        self.shown: dict[str, set[int]] = {}  # path -> its lines

    def add(self, pieces: Iterable[Piece], *, cut: bool = False) -> None:
        """A piece that is too long is passed over, or with `cut`, shown as far as it fits."""
        for piece in pieces:
            lines = self.library.lines(piece.path)
            shown = self.shown.get(piece.path, set())
            cost = self.overhead(piece)
            taken = []
            for number in piece.numbers:
                size = 0 if number in shown else len(lines[number - 1]) + 1
                if cost + size > self.left:
                    break
                cost += size
                taken.append(number)
            fits = len(taken) == len(piece.numbers)
            if taken and (fits or (cut and cost >= LEAST_CUT)):
                self.shown[piece.path] = shown | set(taken)
                self.left -= cost

    def overhead(self, piece: Piece) -> int:
        if {piece.first - 1, piece.first} & self.shown.get(piece.path, set()):
            return 0
        return LABEL + len(piece.path)

    def holds(self, piece: Piece) -> bool:
        return self.shown.get(piece.path, set()).issuperset(piece.numbers)

    def render(self, sources: Sequence[str]) -> str:
        excerpts = [
            f"File {piece.path}, lines {piece.first}-{piece.last}:\n"
            + fence("document", self.library.text(piece))
            for path in self.shown
            for piece in self.runs(path)
        ]
        text = "\n\n".join(excerpts)
        if outline := self.outline(sources, self.room - len(text) - LABEL):
            text += f"\n\nThe rest of the source:\n{fence('outline', outline)}"
        return text

    def runs(self, path: str) -> Iterator[Piece]:
        """The shown lines of a file, as runs. Only blank lines may lie within one unasked."""
        lines = self.library.lines(path)
        run = None
        for number in sorted(self.shown[path]):
            if run and number - run.last <= GAP + 1 and not any(lines[run.last : number - 1]):
                run = replace(run, last=number)
                continue
            if run:
                yield run
            run = Piece(path, number, number)
        if run:
            yield run

    def outline(self, sources: Sequence[str], room: int) -> str:
        """The fullest form that fits. Files that have excerpts come first."""
        paths = sorted(sources, key=lambda path: path not in self.shown)
        forms: list[Callable[[Piece], str]] = [
            lambda piece: piece.name + piece.signature,
            lambda piece: piece.name,
            lambda piece: piece.name.partition(".")[0],
        ]
        for form in forms:
            entries = [self.entry(path, form) for path in paths]
            text = "\n".join(filter(None, entries))
            if len(text) <= room:
                return text
        return shortened(paths, entries, room)

    def entry(self, path: str, form: Callable[[Piece], str]) -> str:
        if self.holds(self.library.whole(path)):
            return ""
        rest = [piece for piece in self.library.pieces(path) if not self.holds(piece)]
        names = [name for name, _ in groupby(map(form, rest)) if name != IMPORTS]
        return f"{path}: {', '.join(names)}"


def shortened(paths: Sequence[str], entries: Sequence[str], room: int) -> str:
    """Names for the first files, only paths for the next, and a count of the others."""
    lines = []
    left = room - LABEL
    for index, (path, entry) in enumerate(zip(paths, entries, strict=True)):
        line = entry if len(entry) < left / 2 else path
        left -= len(line) + 1
        if left < 0:
            lines.append(f"and {len(paths) - index} more files")
            break
        lines.append(line)
    return "\n".join(filter(None, lines))
