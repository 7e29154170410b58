"""A run's files with every change in place, so that the text of any choice can be read off."""

from __future__ import annotations

import bisect
import copy
import itertools
from collections.abc import Mapping
from contextlib import suppress

from improve.base.errors import Refused
from improve.reporting.passages import Part
from improve.store.revision import Revision, meet
from improve.text.history import EditHistory
from improve.text.patches import Patch


class Choices:
    """The keeps and held edits that the author can choose among. Each is known by an id.

    A step's id is its place on the branch, from 1. Those of the held edits follow.
    """

    def __init__(self, revision: Revision) -> None:
        steps = revision.steps
        self.keeps = {n: step for n, step in enumerate(steps, 1) if step.attempt is not None}
        self.held = dict(enumerate(revision.held, len(steps) + 1))  # each one's attempt
        self.held_patches: dict[int, Mapping[str, Patch]] = {}  # of those that still apply
        self.by_hand: set[int] = set()  # those that apply, but that the file cannot take
        files = revision.files
        for id, index in self.held.items():
            with suppress(Refused):
                step = revision.step_for(index)
                self.held_patches[id] = step.patches
                if revision.ledger.artifact.harm_of(files, step.apply(files)):
                    self.by_hand.add(id)
        self.needs: dict[int, set[int]] = {id: set() for id in range(1, len(steps) + 1)}
        self.needs |= {id: set() for id in self.held}

        parts = {path: self.weave(path, revision) for path in files}
        # The author's own steps always stay, and so does all that they build on.
        self.fixed: set[int] = set()
        for id in range(len(steps), 0, -1):
            if id in self.fixed or id not in self.keeps:
                self.fixed |= {id, *self.needs[id]}
        self.parts = {path: self.without_fixed(each) for path, each in parts.items()}

    def weave(self, path: str, revision: Revision) -> list[Part]:
        """All that a file has held or may hold. This also finds what each change needs."""
        history = EditHistory(revision.state.first_files.get(path, ""))
        ids = [0]  # by the history's own numbers
        for id, step in enumerate(revision.steps, 1):
            if path in step.patches:
                history.add(step.patches[path], may_undo=step.attempt is None)
                self.needs[id] |= {ids[n] for n in history.needs[len(ids)]}
                ids.append(id)
        parts = []
        for piece in history.pieces:
            removed_by = (ids[piece.removed_by],) if piece.removed_by else ()
            parts.append(Part(piece.text, ids[piece.added_by], removed_by))

        # Held edits may overlap, so each is tried alone. Offsets count cut text too.
        written: dict[int, list[Part]] = {}
        cut: list[tuple[int, int, int]] = []
        for id, patches in self.held_patches.items():
            if path not in patches:
                continue
            trial = EditHistory("")
            trial.pieces = [copy.copy(piece) for piece in history.pieces]
            trial.needs = dict(history.needs)
            trial.add(patches[path])
            self.needs[id] |= {ids[n] for n in trial.needs[len(ids)]}
            at = 0
            for piece in trial.pieces:
                if piece.added_by == len(ids):
                    written.setdefault(at, []).append(Part(piece.text, id))
                    continue
                if piece.removed_by == len(ids):
                    cut.append((at, at + len(piece.text), id))
                at += len(piece.text)
        return with_held_edits(parts, written, cut)

    def without_fixed(self, parts: list[Part]) -> list[Part]:
        return [
            part._replace(added_by=0) if part.added_by in self.fixed else part
            for part in parts
            if self.fixed.isdisjoint(part.removed_by)
        ]

    def clashes(self, id: int) -> list[int]:
        """The other held edits that cannot be taken with this one."""
        ours = self.held_patches.get(id, {})
        others = self.held_patches.items()
        return [other for other, theirs in others if other != id and meet(ours, theirs)]


def with_held_edits(
    parts: list[Part], written: Mapping[int, list[Part]], cut: list[tuple[int, int, int]]
) -> list[Part]:
    """The parts, with what held edits write at each offset and cut between two."""
    text = "".join(part.text for part in parts)
    starts = list(itertools.accumulate((len(part.text) for part in parts), initial=0))
    edges = sorted({*starts, *written, *(edge for start, end, _ in cut for edge in (start, end))})
    result = []
    for start, end in itertools.pairwise(edges):
        part = parts[bisect.bisect_right(starts, start) - 1]
        cutters = [id for first, last, id in cut if first <= start < last]
        result += written.get(start, [])
        result.append(Part(text[start:end], part.added_by, (*part.removed_by, *cutters)))
    return result + written.get(len(text), [])
