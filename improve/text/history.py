"""A text with all its edits, from which any can be left out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from improve.text.patches import Patch
from improve.text.spans import Splice, splits_word


@dataclass
class Piece:
    """A run of text, and the steps that wrote it and cut it. Step 0 is the original."""

    text: str
    added_by: int = 0
    removed_by: int | None = None

    def is_in(self, steps: Collection[int]) -> bool:
        return (self.added_by == 0 or self.added_by in steps) and self.removed_by not in steps


class EditHistory:
    """A text with all that was ever written in it, from which any of the steps can be left out."""

    def __init__(self, original: str) -> None:
        self.pieces = [Piece(original)]
        self.needs: dict[int, set[int]] = {}  # for each step, the earlier ones that it builds on

    def add(self, patch: Patch, may_undo: bool = False) -> None:
        """Add the next step, as a patch to the text that all the earlier ones make.

        With `may_undo`, writing where an earlier step has cut counts as building on that step.
        """
        step = len(self.needs) + 1
        needs: set[int | None] = set()
        for splice in reversed(patch):  # so that the offsets hold
            first = self.cut_at(splice.start)
            last = self.cut_at(splice.end)
            while first < last and self.pieces[first].removed_by:
                first += 1
            old = "".join(each.text for each in self.pieces[first:last] if not each.removed_by)
            added = len(splice.new) - len(old)
            # An insertion comes with its neighbour, which says on which side of a cut it goes.
            if splice.new.startswith(old) and not splits_word(splice.new, len(old)):
                needs |= self.insert(last, Piece(splice.new[len(old) :], step), may_undo)
            elif splice.new.endswith(old) and not splits_word(splice.new, added):
                needs |= self.insert(first, Piece(splice.new[:added], step), may_undo)
            else:
                needs |= self.replace(first, last, Piece(splice.new, step))
        self.needs[step] = {earlier for earlier in needs if earlier and earlier != step}

    def insert(self, index: int, new: Piece, may_undo: bool) -> set[int | None]:
        """Returns the steps that it builds on: one whose text it lies inside, if any."""
        if not new.text:
            return set()
        needs: set[int | None] = set()
        beside = self.pieces[max(0, index - 1) : index + 1]
        if len(beside) == 2 and beside[0].added_by == beside[1].added_by:
            needs.add(beside[0].added_by)
        if may_undo:
            needs |= {piece.removed_by for piece in beside}
        self.pieces.insert(index, new)
        return needs

    def replace(self, first: int, last: int, new: Piece) -> set[int | None]:
        """Returns the steps that it builds on: those that wrote or cut within these strands."""
        needs: set[int | None] = set()
        for piece in self.pieces[first:last]:
            needs.add(piece.removed_by or piece.added_by)
            piece.removed_by = piece.removed_by or new.added_by
        if new.text:
            self.pieces.insert(last, new)
        return needs

    def cut_at(self, offset: int) -> int:
        """Make a strand end at an offset of the latest text. Returns the index of the next."""
        for index, piece in enumerate(self.pieces):
            if offset == 0:
                return index
            if piece.removed_by:
                continue
            if offset < len(piece.text):
                self.pieces.insert(index + 1, Piece(piece.text[offset:], piece.added_by))
                piece.text = piece.text[:offset]
                return index + 1
            offset -= len(piece.text)
        return len(self.pieces)

    def text(self, steps: Collection[int]) -> str:
        return "".join(piece.text for piece in self.pieces if piece.is_in(steps))

    def footprint(self, step: int) -> list[Splice]:
        """Where in the latest text a step has written or cut."""
        return self.patch(self.needs.keys(), self.needs.keys() - {step})

    def patches_in_turn(self, steps: Iterable[int]) -> dict[int, list[Splice]]:
        """Each of some steps as a patch to the text of those before it, with no other step in."""
        touched = defaultdict(list)
        for index, piece in enumerate(self.pieces):
            touched[piece.added_by].append(index)
            touched[piece.removed_by or 0].append(index)
        sizes = [len(piece.text) if piece.is_in(()) else 0 for piece in self.pieces]
        patches: dict[int, list[Splice]] = {}
        for step in steps:
            patches[step] = []
            before = list(sizes)
            for index in touched[step]:
                piece = self.pieces[index]
                sizes[index] = len(piece.text) if piece.is_in(patches) else 0
                if sizes[index] != before[index]:
                    at = sum(before[:index])
                    new = piece.text if sizes[index] else ""
                    extend(patches[step], Splice(at, at + before[index], new))
        return patches

    def patch(self, base: Collection[int], steps: Collection[int]) -> list[Splice]:
        """The patch that turns the text of one set of steps into that of another."""
        splices: list[Splice] = []
        at = 0
        for piece in self.pieces:
            was_in = piece.is_in(base)
            end = at + len(piece.text) if was_in else at
            if was_in != piece.is_in(steps) and piece.text:
                extend(splices, Splice(at, end, "" if was_in else piece.text))
            at = end
        return splices


def extend(splices: list[Splice], splice: Splice) -> None:
    """Add a splice to a patch, as part of the last one where the two meet."""
    if splices and splices[-1].end == splice.start:
        last = splices.pop()
        splice = Splice(last.start, splice.end, last.new + splice.new)
    splices.append(splice)
