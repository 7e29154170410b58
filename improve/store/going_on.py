"""Going on after the author has changed the working files, or the branch with git."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Mapping, Sequence

from improve.base.errors import InputError
from improve.base.safe_text import brief
from improve.base.vocabulary import Files, Version
from improve.store.ledger import Ledger
from improve.store.log import SHORT_COMMIT
from improve.store.messages import inert
from improve.store.places import is_of_another_branch
from improve.store.revision import Revision, keys_between
from improve.store.state import Step, history_of, patches_between, replay
from improve.store.working import WorkingFiles, carry_changes
from improve.text.anchors import anchors_for, carry_over
from improve.text.pages import Page
from improve.text.patches import Patch, apply_patch, patch_between, trimmed

OWN_CHANGES = "Take in the author's changes"


def open_revision(ledger: Ledger, say: Callable[[str], None]) -> Revision:
    """The branch as it now stands, for the author to change."""
    if not ledger.saved:
        raise InputError(f"There is no run named {ledger.settings.tag!r} yet. See --status.")
    if ledger.was_moved():
        OutsideChanges(ledger).follow_branch()
        say(f"{ledger.branch} was changed with git, so it is taken as it stands.")
    ledger.catch_up(finished=ledger.state.verdict is not None)
    return Revision(ledger)


def go_on(ledger: Ledger, fault_in: Callable[[Files], str], say: Callable[[str], None]) -> None:
    """Take in the author's changes to the branch, and then those to the working files."""
    were_edited = WorkingFiles(ledger).were_edited()
    if were_edited and is_of_another_branch(ledger.state, ledger.repository):
        name = ledger.state.checkout.removeprefix("refs/heads/")
        raise InputError(
            f"{ledger.branch} is a run on the files as they are on the branch {name}. "
            "Switch to that, or use another --tag."
        )
    open_revision(ledger, say)
    if were_edited:
        ledger.branch.check_is_free()
        gave_way = OutsideChanges(ledger).take_in(ledger.artifact.files, fault_in)
        say(f"Your changes are now on {ledger.branch}, merged with its keeps.")
        for description in gave_way:
            say(f'Your words stand in the place of "{description}".')


class OutsideChanges(Revision):
    """Takes in what the author has done to a run without this program."""

    def retire_keeps(self, first_own: int) -> list[str]:
        """Stop counting the keeps that the author's steps, from that one on, have done away with.

        Returns the descriptions of those in whose place the author has put other words.
        """
        earlier = self.steps[:first_own]
        before = replay(self.state.first_files, earlier)
        files = self.files
        edited = {path for path in before if before[path] != files[path]}
        histories = {path: history_of(path, self.state.first_files, earlier) for path in edited}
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
        tip = ledger.branch.tip()
        if not tip or not repository.is_ancestor(self.state.rows[0].commit, tip):
            raise InputError(
                f"{ledger.branch} was deleted, or no longer holds this run. Bring it back with "
                f"`git branch -f {ledger.branch} {self.state.tip[:SHORT_COMMIT]}`, "
                "or use --restart."
            )
        if self.state.branch_at != self.state.tip:  # no branch has ever held the last decisions
            ledger.branch.set_aside(self.state.tip)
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
        paths = map(ledger.artifact.branch_path, self.state.champion.files)
        for commit in repository.git(*history, "--", *paths).split():
            self.adopt(repository.resolve(f"{commit}^"), removed)
            self.adopt(commit, removed)
        self.adopt(tip, removed)
        ledger.save(self.new_state(self.steps), stands_at=tip)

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
            own_subject = brief(attempt.description, 100)
            is_the_same = removed.get(index) == keys or subject in (own_subject, inert(own_subject))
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
        base = WorkingFiles(self.ledger).base()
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
        encodings = {**self.state.encodings, **self.ledger.artifact.legacy_codecs}
        self.save(
            first=self.state.first_files,
            original=Version(dict(working), self.state.original.score),
            base=dict(working),
            seen=self.state.seen_with([working, merged]),
            encodings=encodings,
            unmeasured=["champion", "original"],
            checkout=self.ledger.repository.checked_out_branch(),
            verdict=None,
            allowed_from=self.ledger.next_iteration(),
        )
        return gave_way

    def merge_beneath(
        self, authors: Files, path: str, base: str, fault_in: Callable[[Files], str]
    ) -> str:
        """The author's text, with each change of ours that has its place and breaks nothing."""
        text = authors[path]
        carried = carry_changes(self.ledger.changes_since(path, base), base, text)
        patches = [patch for patch in carried if patch]

        def with_all(chosen: Sequence[Patch]) -> str:
            return apply_patch(text, itertools.chain(*chosen))

        if not patches or not fault_in({**authors, path: with_all(patches)}):
            return with_all(patches)
        sound: list[Patch] = []
        for change in patches:
            if not fault_in({**authors, path: with_all([*sound, change])}):
                sound.append(change)
        return with_all(sound)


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
