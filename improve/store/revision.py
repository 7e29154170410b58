"""The author's say: accepting, dropping, taking and rewording edits."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from improve.base.errors import Refused
from improve.base.safe_text import brief
from improve.base.threads import uninterrupted
from improve.base.vocabulary import Files, Version
from improve.store.ledger import Ledger
from improve.store.removal import Removal
from improve.store.state import Anchors, State, Step, patches_between, replay
from improve.store.working import WorkingFiles
from improve.text.anchors import anchors_for, carry_over, change_keys
from improve.text.differences import changed_region
from improve.text.pages import Page
from improve.text.patches import Patch, shifted


class Revision:
    """The author's changes to a run's branch.

    Nothing is written until `save`, which may be called after each decision.
    """

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.steps = list(self.state.steps)
        self.attempts = list(self.state.attempts)
        self.accepted = set(self.state.accepted)  # the keeps that the author has said yes to
        self.unwanted = set(self.state.unwanted)
        self.anchors = dict(self.state.anchors)
        self.tip_before = self.state.tip
        self.old_branch = ""  # which has `tip_before`, once a save has taken it off the branch

    @property
    def state(self) -> State:
        """As it was last saved."""
        return self.ledger.state

    @property
    def files(self) -> Files:
        return replay(self.state.first_files, self.steps)

    @property
    def keeps(self) -> list[int]:
        """Each one's attempt, in the order of the branch. That index never changes."""
        return [step.attempt for step in self.steps if step.attempt is not None]

    @property
    def held(self) -> list[int]:
        return [index for index, attempt in enumerate(self.attempts) if attempt.outcome == "held"]

    def copy(self) -> Revision:
        """One on which a change can be tried, and then given to `become`."""
        other = Revision(self.ledger)
        other.become(self)
        return other

    def become(self, other: Revision) -> None:
        self.steps = list(other.steps)
        self.attempts = list(other.attempts)
        self.accepted = set(other.accepted)
        self.unwanted = set(other.unwanted)
        self.anchors = dict(other.anchors)

    def step_of(self, keep: int) -> Step:
        return next(step for step in self.steps if step.attempt == keep)

    def mark(self, index: int, outcome: str, reason: str) -> None:
        attempt = self.attempts[index]
        self.attempts[index] = dataclasses.replace(attempt, outcome=outcome, reason=reason)

    def accept(self, keep: int) -> None:
        self.accepted.add(keep)

    def turn_down(self, old: Files, new: Files) -> None:
        """Remember a change, so that it is never made again."""
        self.unwanted |= keys_between(old, new)

    def removal(self, *keeps: int) -> Removal:
        return Removal(self.state.first_files, self.steps, keeps)

    def is_built_on(self, keep: int) -> bool:
        """Whether the author's own words need a keep."""
        return any(step.attempt is None for step in self.removal(keep).dependants(keep))

    def drop(self, *keeps: int) -> list[int]:
        """Remove some keeps. Returns the later ones that built on them, which are now held.

        Raises Refused where the author's own words build on one.
        """
        removal = self.removal(*keeps)
        needs: dict[int, int] = {}  # for each later keep, a dropped one that it builds on
        for keep in keeps:
            for step in removal.dependants(keep):
                if step.attempt is None:
                    raise Refused("your own changes build on it")
                needs.setdefault(step.attempt, keep)
        held = [index for index in self.keeps if index in needs and index not in keeps]
        for index in held:
            self.anchors[str(index)] = self.anchors_of(self.step_of(index))
            needed = brief(self.attempts[needs[index]].description, 60)
            self.mark(index, "held", f'builds on "{needed}", which was dropped')
        for keep in keeps:
            self.turn_down(*removal.either_side(keep))
            self.mark(keep, "dropped", "the author dropped it")
        self.steps = removal.remaining(keeps)
        return held

    def anchors_of(self, step: Step) -> Anchors:
        before = replay(self.state.first_files, self.steps[: self.steps.index(step)])
        return {
            path: anchors_for(Page(before.get(path, "")), patch)
            for path, patch in step.patches.items()
        }

    def either_side(self, index: int) -> tuple[Files, Files]:
        """The files without an edit, and with it. Raises Refused for one that no longer applies."""
        if self.attempts[index].outcome == "held":
            return self.files, self.step_for(index).apply(self.files)
        return self.removal(index).either_side(index)

    def step_for(self, held: int) -> Step:
        """A held edit, as a step on top of the others. Raises Refused."""
        before = self.files
        patches = {}
        for path, anchors in self.anchors[str(held)].items():
            patch = carry_over(anchors, before.get(path, ""))
            if patch is None:
                raise Refused("its passage has changed since")
            patches[path] = patch
        step = Step(self.attempts[held].description, patches, held)
        self.ledger.artifact.encode_for_branch(step.apply(before), self.state.tip)
        return step

    def take_together(self, held: Iterable[int]) -> None:
        """Commit each held edit that fits the text as it is now, and meets no other of them.

        That is where the review page shows them. The rest stay held.
        """
        fitting = {}
        for index in held:
            with suppress(Refused):
                fitting[index] = self.step_for(index)
        applied: dict[str, Patch] = {}
        for index, step in fitting.items():
            if not meet(step.patches, applied):
                patches = {p: shifted(each, applied.get(p, ())) for p, each in step.patches.items()}
                self.take(index, dataclasses.replace(step, patches=patches))
                applied |= {p: [*applied.get(p, ()), *each] for p, each in step.patches.items()}

    def take(self, held: int, step: Step | None = None) -> None:
        """Commit a held edit. Raises Refused."""
        step = step or self.step_for(held)
        if harm := self.ledger.artifact.harm_of(self.files, step.apply(self.files)):
            raise Refused(f"it {harm}, which can only be done by hand")
        self.steps.append(step)
        self.accept(held)
        self.mark(held, "kept", f"the author took it, though it {self.attempts[held].reason}")

    def decline(self, held: int) -> None:
        with suppress(Refused):
            self.turn_down(*self.either_side(held))
        self.mark(held, "dropped", "the author dropped it")

    def add_own(self, files: Files, description: str, commit: str = "") -> None:
        """Add the author's version, as a step of its own."""
        self.ledger.artifact.encode_for_branch(files, commit or self.state.tip)
        self.steps.append(Step(description, patches_between(self.files, files), commit=commit))

    def new_state(self, steps: Sequence[Step], **fields: Any) -> State:
        old = self.state
        state = dataclasses.replace(
            old,
            steps=list(steps),  # copies, since the next decision changes ours
            attempts=list(self.attempts),
            unwanted=sorted(self.unwanted),
            anchors=dict(self.anchors),
            accepted=sorted(self.accepted.intersection(self.keeps)),
            approved=old.approved or (old.improved and not old.unproven),
        )
        files = self.files
        if files != old.champion.files:
            # The old score and verdict are of another text, unless this is the original again.
            champion = Version(files, old.champion.score)
            unmeasured = {*old.unmeasured, "champion"}
            if files == old.original.files and "original" not in unmeasured:
                champion = old.original
                unmeasured.clear()
            state = dataclasses.replace(
                state,
                champion=champion,
                base=WorkingFiles(self.ledger).base(),
                unmeasured=sorted(unmeasured),
                verdict=None,
                seen=old.seen_with([files]),
            )
        return dataclasses.replace(state, **fields)

    def save(self, **fields: Any) -> str:
        """Store the decisions so far, and rebuild the branch. Returns `old_branch`.

        A branch that is checked out stays where it is, until the run is next opened.
        """
        ledger = self.ledger
        old = self.state
        if self.steps != list(old.steps):
            self.steps = ledger.branch.rebuild(old, self.steps)
        state = self.new_state(self.steps, **fields)
        finished = state.verdict is not None
        if state.tip == old.tip:
            ledger.save_without_moving(state, finished)
            return self.old_branch
        with uninterrupted():
            state = dataclasses.replace(state, branch_behind_at=old.branch_at)
            ledger.save_without_moving(state, finished)
            is_safe = self.old_branch or ledger.repository.is_ancestor(self.tip_before, state.tip)
            if not is_safe:
                self.old_branch = f"improve/{ledger.branch.set_aside(self.tip_before)}"
            if not ledger.branch.is_checked_out():
                ledger.save(state, finished)
        return self.old_branch


def meet(one: Mapping[str, Patch], other: Mapping[str, Patch]) -> bool:
    """Whether two changes to the same files overlap or touch."""
    pairs = ((a, b) for path in one for a in one[path] for b in other.get(path, ()))
    return any(a.start <= b.end and b.start <= a.end for a, b in pairs)


def keys_between(old: Files, new: Files) -> set[str]:
    keys: set[str] = set()
    for path, after in new.items():
        before = old.get(path, "")
        in_before, in_after = changed_region(before, after)  # a long text is slow to compare
        keys |= change_keys(before[slice(*in_before)], after[slice(*in_after)])
    return keys
