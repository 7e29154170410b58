"""What a run's steps would be without some of them."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from improve.base.vocabulary import Files
from improve.store.state import Step, history_of, replay


class Removal:
    """Works out the removal of any of some keeps. A step is known by its place, from 1."""

    def __init__(self, first: Files, steps: Sequence[Step], keeps: Collection[int]) -> None:
        self.first = first
        self.steps = dict(enumerate(steps, 1))
        self.files = replay(first, steps)
        self.places = {step.attempt: n for n, step in self.steps.items()}
        paths: set[str] = set()
        for step in steps:  # no step can build on a keep but through a shared file
            if step.attempt in keeps or not paths.isdisjoint(step.patches):
                paths.update(step.patches)
        self.histories = {path: history_of(path, first, steps) for path in paths}

    def gone_with(self, keep: int) -> set[int]:
        """The places of a keep, and of all the steps that build on it."""
        gone = {self.places[keep]}
        for n in range(self.places[keep] + 1, len(self.steps) + 1):
            if any(history.needs[n] & gone for history in self.histories.values()):
                gone.add(n)
        return gone

    def dependants(self, keep: int) -> list[Step]:
        return [self.steps[n] for n in sorted(self.gone_with(keep))[1:]]

    def remaining(self, keeps: Collection[int]) -> list[Step]:
        """The steps that can stay, each as a patch to what those before it now make."""
        gone = {n for keep in keeps for n in self.gone_with(keep)}
        staying = [n for n in self.steps if n not in gone]
        anew = {path: history.patches_in_turn(staying) for path, history in self.histories.items()}
        steps = []
        for n in staying:
            step = self.steps[n]
            if n > min(gone):
                moved = {path: anew[path][n] for path in step.patches if path in anew}
                step = replace(step, patches={**step.patches, **moved})
            steps.append(step)
        return steps

    def either_side(self, keep: int) -> tuple[Files, Files]:
        """The files without a keep, and with it: as they are now, or else as when it was made."""
        place = self.places[keep]
        if self.dependants(keep):
            before = replay(self.first, (self.steps[n] for n in range(1, place)))
            return before, self.steps[place].apply(before)
        others = self.steps.keys() - {place}
        without = dict(self.files)
        for path in self.steps[place].patches:
            without[path] = self.histories[path].text(others)
            if path not in self.first and all(path not in self.steps[n].patches for n in others):
                del without[path]  # the keep made it
        return without, self.files
