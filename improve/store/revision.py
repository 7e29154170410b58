"""The author's say: dropping, taking, rewording and going on."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from improve.base.errors import InputError, Refused, RunFailed
from improve.base.safe_text import brief
from improve.base.vocabulary import Files, Version
from improve.store.ledger import Ledger
from improve.store.log import SHORT_COMMIT
from improve.store.state import Anchors, State, Step, history_of, patches_between
from improve.text.anchors import anchors_for, carry_over, change_keys
from improve.text.pages import Page
from improve.text.patches import Patch, apply_patch, collide, patch_between, trimmed

OWN_CHANGES = "Take in the author's changes"


class Revision:
    """The author's changes to a run's branch. Nothing is written until `save`."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.state = ledger.state
        self.steps = list(ledger.steps())
        self.attempts = list(self.state.attempts)
        self.unwanted = set(self.state.unwanted)
        self.anchors = dict(self.state.anchors or {})

    @property
    def files(self) -> Files:
        return replay(self.ledger.first, self.steps)

    @property
    def keeps(self) -> list[int]:
        """Each one's attempt, in the order of the branch. That index never changes."""
        return [step.attempt for step in self.steps if step.attempt is not None]

    @property
    def held(self) -> list[int]:
        return [index for index, attempt in enumerate(self.attempts) if attempt.outcome == "held"]

    @property
    def is_changed(self) -> bool:
        return self.steps != list(self.ledger.steps()) or self.attempts != list(self.state.attempts)

    def copy(self) -> Revision:
        """One on which a change can be tried, and then given to `become`."""
        other = Revision(self.ledger)
        other.become(self)
        return other

    def become(self, other: Revision) -> None:
        self.steps = list(other.steps)
        self.attempts = list(other.attempts)
        self.unwanted = set(other.unwanted)
        self.anchors = dict(other.anchors)

    def step_of(self, keep: int) -> Step:
        return next(step for step in self.steps if step.attempt == keep)

    def mark(self, index: int, outcome: str, reason: str) -> None:
        attempt = self.attempts[index]
        self.attempts[index] = dataclasses.replace(attempt, outcome=outcome, reason=reason)

    def turn_down(self, old: Files, new: Files) -> None:
        """Remember a change, so that it is never made again."""
        self.unwanted |= keys_between(old, new)

    def without(self, keep: int) -> tuple[list[Step], list[Step]]:
        """The steps as they would be without a keep, and those that cannot stay without it."""
        position = self.steps.index(self.step_of(keep)) + 1
        paths = set(self.step_of(keep).patches)
        for step in self.steps[position:]:  # no step can build on it but through a shared file
            if not paths.isdisjoint(step.patches):
                paths.update(step.patches)
        histories = {path: history_of(path, self.ledger.first, self.steps) for path in paths}
        gone = {position}
        for n in range(position + 1, len(self.steps) + 1):
            if any(history.needs[n] & gone for history in histories.values()):
                gone.add(n)

        remaining = self.steps[: position - 1]
        below = set(range(1, position))
        for n, step in enumerate(self.steps[position:], position + 1):
            if n not in gone:
                patches = dict(step.patches)
                for path in paths.intersection(patches):
                    patches[path] = histories[path].patch(below, below | {n})
                remaining.append(dataclasses.replace(step, patches=patches))
                below.add(n)
        return remaining, [self.steps[n - 1] for n in sorted(gone - {position})]

    def drop(self, keep: int) -> list[int]:
        """Remove a keep. Returns the later ones that built on it, which are now held.

        Raises Refused where the author's own words build on it.
        """
        remaining, dependants = self.without(keep)
        if any(step.attempt is None for step in dependants):
            raise Refused("your own changes build on it")
        self.turn_down(*self.either_side(keep))
        held = [step.attempt for step in dependants if step.attempt is not None]
        for index in held:
            self.anchors[str(index)] = self.anchors_of(self.step_of(index))
            needed = brief(self.attempts[keep].description, 60)
            self.mark(index, "held", f'builds on "{needed}", which was dropped')
        self.steps = remaining
        self.mark(keep, "dropped", "the author dropped it")
        return held

    def anchors_of(self, step: Step) -> Anchors:
        before = replay(self.ledger.first, self.steps[: self.steps.index(step)])
        return {
            path: anchors_for(Page(before.get(path, "")), patch)
            for path, patch in step.patches.items()
        }

    def either_side(self, index: int) -> tuple[Files, Files]:
        """The files without an edit, and with it. Raises Refused for one that no longer applies."""
        if self.attempts[index].outcome == "held":
            return self.files, self.step_for(index).apply(self.files)
        remaining, dependants = self.without(index)
        if not dependants:
            return replay(self.ledger.first, remaining), self.files
        position = self.steps.index(self.step_of(index))
        before = replay(self.ledger.first, self.steps[:position])
        return before, self.steps[position].apply(before)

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
        self.ledger.artifact.encode(step.apply(before))
        return step

    def take(self, held: int) -> None:
        """Commit a held edit. Raises Refused."""
        self.steps.append(self.step_for(held))
        self.mark(held, "kept", f"the author took it, though it {self.attempts[held].reason}")

    def decline(self, held: int) -> None:
        with suppress(Refused):
            self.turn_down(*self.either_side(held))
        self.mark(held, "dropped", "the author dropped it")

    def add_own(self, files: Files, description: str, commit: str = "") -> None:
        """Add the author's version, as a step of its own."""
        self.ledger.artifact.encode(files)
        self.steps.append(Step(description, patches_between(self.files, files), commit=commit))

    def retire_keeps(self, first_own: int) -> list[str]:
        """Stop counting the keeps that the author's steps, from that one on, have done away with.

        Returns the descriptions of those in whose place the author has put other words.
        """
        earlier = self.steps[:first_own]
        before = replay(self.ledger.first, earlier)
        files = self.files
        edited = {path for path in before if before[path] != files[path]}
        histories = {path: history_of(path, self.ledger.first, earlier) for path in edited}
        replaced = []
        for n, step in enumerate(earlier, 1):
            if step.attempt is None:
                continue
            fates = {"stands" for path in step.patches if path not in edited}
            for path in edited.intersection(step.patches):
                fates.add(fate_of(before[path], histories[path].footprint(n), files[path]))
            if fates == {"stands"}:
                continue
            if fates == {"undone"}:
                self.mark(step.attempt, "dropped", "the author undid it")
            else:
                self.mark(step.attempt, "outscored", "the author's own words took its place")
                replaced.append(step.description)
            self.steps[n - 1] = dataclasses.replace(step, attempt=None, cautions=())
        return replaced

    def follow_branch(self) -> None:
        """Take the branch as it stands, where the author has changed it with git."""
        ledger = self.ledger
        repository = ledger.repository
        tip = repository.resolve(ledger.ref)
        if not tip or not repository.is_ancestor(self.state.rows[0].commit, tip):
            raise InputError(
                f"{ledger.branch} was deleted, or no longer holds this run. Bring it back with "
                f"`git branch -f {ledger.branch} {self.state.tip[:SHORT_COMMIT]}`, "
                "or use --restart."
            )
        removed: dict[int, set[str]] = {}  # by attempt, the keys of its change
        while self.steps and not repository.is_ancestor(self.steps[-1].commit, tip):
            after = self.files
            step = self.steps.pop()
            if step.attempt is not None:
                removed[step.attempt] = keys_between(self.files, after)
                self.unwanted |= removed[step.attempt]
                self.mark(step.attempt, "dropped", "the author took it off the branch")

        # A rebase brings commits that leave our files alone, and only the last of each run matters.
        history = ["rev-list", "--first-parent", "--reverse", f"{self.tip}..{tip}"]
        for commit in repository.git(*history, "--", *self.state.champion.files).split():
            self.adopt(repository.resolve(f"{commit}^"), removed)
            self.adopt(commit, removed)
        self.adopt(tip, removed)
        ledger.save(self.new_state(self.steps, previous=tip), tip)

    @property
    def tip(self) -> str:
        return self.steps[-1].commit if self.steps else self.state.rows[0].commit

    def adopt(self, commit: str, removed: Mapping[int, set[str]]) -> None:
        """Add a commit that we did not make: one of our keeps again, or else the author's own."""
        if commit == self.tip:
            return
        artifact = self.ledger.artifact
        before = self.files
        # A file that the branch no longer has is left as it is on disk.
        on_disk = {path: artifact.read_afresh(path) or "" for path in before}
        after = on_disk | artifact.read_at(commit, {**self.state.champion.files, **before})
        keys = keys_between(before, after)
        subject = self.ledger.repository.message(commit).partition("\n")[0]
        for index, attempt in enumerate(self.attempts):
            is_the_same = removed.get(index) == keys or brief(attempt.description, 100) == subject
            if keys and is_the_same and attempt.outcome in ("dropped", "held"):
                patches = patches_between(before, after, attempt.edits)
                self.steps.append(Step(attempt.description, patches, index, commit))
                self.mark(index, "kept", "the author put it back on the branch")
                self.unwanted -= keys
                return
        self.turn_down(after, before)
        self.add_own(after, OWN_CHANGES, commit)
        if after != before:
            self.retire_keeps(len(self.steps) - 1)

    def take_in(self, working: Files, fault_in: Callable[[Files], str]) -> list[str]:
        """Merge the author's working files with the keeps, and start a new allowance.

        Returns the descriptions of the keeps that gave way to the author's words.
        """
        champion = self.files
        base = self.ledger.working_base()
        working = {**base, **working}  # a file that was not given stays as it was
        self.turn_down(working, base)
        edited = {path: text for path, text in working.items() if text != base.get(path)}
        merged = {**champion, **edited}
        for path in edited:
            if path in champion:  # or else it has just joined the run
                merged[path] = self.merge_beneath(merged, path, base.get(path, ""), fault_in)
        gave_way = []
        if merged != champion:
            self.add_own(merged, OWN_CHANGES)
            gave_way = self.retire_keeps(len(self.steps) - 1)
        encodings = {**(self.state.encodings or {}), **self.ledger.artifact.legacy_codecs}
        self.save(
            first=self.ledger.first,
            original=Version(dict(working), self.state.original.score),
            base=dict(working),
            seen=self.ledger.seen_with([working, merged]),
            encodings=encodings or None,
            unmeasured=["champion", "original"],
            verdict=None,
            allowed_from=self.ledger.next_iteration(),
        )
        return gave_way

    def merge_beneath(
        self, authors: Files, path: str, base: str, fault_in: Callable[[Files], str]
    ) -> str:
        """The author's text, with each change of ours that has its place and breaks nothing."""
        text = authors[path]
        page = Page(base)
        patches: list[Patch] = []
        for change in self.ledger.changes_since(path, base):
            patch = carry_over(anchors_for(page, change), text)
            if patch and not any(collide(patch, other) for other in patches):
                patches.append(patch)

        def with_all(chosen: Sequence[Patch]) -> str:
            return apply_patch(text, itertools.chain(*chosen))

        if not patches or not fault_in({**authors, path: with_all(patches)}):
            return with_all(patches)
        sound: list[Patch] = []
        for change in patches:
            if not fault_in({**authors, path: with_all([*sound, change])}):
                sound.append(change)
        return with_all(sound)

    def new_state(self, steps: Sequence[Step], **fields: Any) -> State:
        old = self.state
        state = dataclasses.replace(
            old,
            steps=steps,
            attempts=self.attempts,
            unwanted=sorted(self.unwanted),
            anchors=self.anchors or None,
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
                base=self.ledger.working_base(),
                unmeasured=sorted(unmeasured),
                verdict=None,
                seen=self.ledger.seen_with([files]),
            )
        return dataclasses.replace(state, **fields)

    def save(self, **fields: Any) -> str:
        """Rebuild the branch. Returns the branch that has the old tip, where one was needed."""
        ledger = self.ledger
        repository = ledger.repository
        old_tip = self.state.tip
        state = self.new_state(ledger.commit_steps(self.steps), previous=old_tip, **fields)
        old_branch = ""
        if state.tip != old_tip:
            ledger.check_branch_is_free()
            lock = repository.git_folder / f"{ledger.ref}.lock"
            if lock.exists():
                raise RunFailed(
                    f"Nothing was changed, since git has locked {ledger.branch}. "
                    f"If no git is running, remove {lock} and try again."
                )
        if not repository.is_ancestor(old_tip, state.tip):
            old_branch = f"improve/{ledger.old_tag()}"
            repository.git("update-ref", f"refs/heads/{old_branch}", old_tip, "")
        ledger.save(state, old_tip, finished=state.verdict is not None)
        # The log has no row for this move, so only the state can say that it is done.
        ledger.amend(previous=state.tip)
        return old_branch


def replay(files: Files, steps: Iterable[Step]) -> Files:
    for step in steps:
        files = step.apply(files)
    return files


def keys_between(old: Files, new: Files) -> set[str]:
    return {key for path in new for key in change_keys(old.get(path, ""), new[path])}


def fate_of(text: str, undoing: Patch, authors: str) -> str:
    """What the author's version did to a keep: it "stands", was "undone", or was "replaced".

    `undoing` is the patch that would take the keep out of our text.
    """
    without = apply_patch(text, undoing)
    redoing = trimmed(without, patch_between(without, text))
    if redoing and carry_over(anchors_for(Page(without), redoing), authors):
        return "undone"
    # A cut leaves nothing of its own, so it stands unless the words on either side have changed.
    if carry_over(anchors_for(Page(text), undoing), authors) is None:
        return "replaced"
    return "stands"
