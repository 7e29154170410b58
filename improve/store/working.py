"""How the working files stand to a run, and writing its result into them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence

from improve.base.errors import InputError, RunFailed
from improve.base.safe_text import counted
from improve.base.threads import uninterrupted
from improve.base.vocabulary import Attempt, Files
from improve.store.artifact import Remarks
from improve.store.backups import Backups
from improve.store.git import run_git
from improve.store.ledger import Ledger
from improve.store.state import Applied, State
from improve.text.anchors import anchors_for, carry_over, has_most_changes
from improve.text.pages import Page, separate_changes, touches
from improve.text.patches import Patch, apply_patch, collide, shifted
from improve.text.spans import Span


class WorkingFiles:
    """The user's own copies of the files, of a run that has a baseline."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.artifact = ledger.artifact
        self.backups = Backups(ledger.file("files") / "before-apply")

    @property
    def state(self) -> State:
        return self.ledger.state

    def base(self) -> Files:
        """The version that they were last made from, by --apply or with git."""
        base = dict(self.state.base or self.state.original.files)
        for path, text in self.artifact.files.items():
            champion = self.state.champion.files.get(path, "")
            if text == champion or has_most_changes(text, base.get(path, ""), champion):
                base[path] = champion
        return base

    def have_the_result(self) -> bool:
        return self.state.champion.files == self.artifact.files

    def were_edited(self) -> bool:
        """Whether the author has changed them since they last agreed with the run."""
        return any(self.is_the_authors(path, text) for path, text in self.artifact.files.items())

    def is_the_authors(self, path: str, text: str) -> bool:
        """Whether a text has changes of the author's, which must not be overwritten."""
        state = self.state
        if state.base is None:  # any version of the branch may have been checked out
            return bool(state.unseen({path: text}))
        known = (state.base, state.original.files, state.champion.files)
        return all(text != files.get(path) for files in known)

    def is_left_out(self, path: str) -> bool:
        """Whether a file of a file-by-file climb was deleted, or was not given this time."""
        is_here = path in self.artifact.files and path not in self.artifact.unwritten
        return self.state.is_by_file and not is_here

    def withheld(self) -> list[str]:
        """The changed files that are neither proven, approved nor forced."""
        return [] if self.state.approved or self.ledger.settings.force else self.state.unproven

    def pending_changes(self) -> dict[str, list[tuple[Patch, list[Attempt]]]]:
        """By path, each separate change that --apply would make, with the keeps behind it.

        The author may have written more during the run, so the artifact is first read again.
        """
        withheld = self.withheld()
        pending = {}
        for path, old in list(self.artifact.files.items()):
            if old == self.state.champion.files[path] or path in withheld:
                continue
            text = self.artifact.read_afresh(path)
            if text is None:
                continue
            self.artifact.files[path] = text
            changes = self.changes_with_keeps(path, old)
            patches = carry_changes([patch for patch, _ in changes], old, text)
            pairs = zip(patches, changes, strict=True)
            if found := [(patch, keeps) for patch, (_, keeps) in pairs if patch]:
                pending[path] = found
        return pending

    def pending_patch(self, say: Callable[[str], None]) -> bytes:
        """Those changes, for `git apply` at the root."""
        changes = self.pending_changes()
        for path in [path for path in changes if self.artifact.branch_path(path) != path]:
            del changes[path]
            say(f"The patch leaves out {path}, a Word file. --apply writes its tracked changes.")
        before = {path: self.artifact.files[path] for path in changes}
        after = {
            path: apply_patch(before[path], [splice for patch, _ in found for splice in patch])
            for path, found in changes.items()
        }
        if not changes:
            return b""
        commits = self.ledger.branch.commit(self.state.tip, [(before, "Before"), (after, "After")])
        return run_git(self.artifact.repository.home, "diff-tree", "--patch", "--binary", *commits)

    def changes_with_keeps(self, path: str, old: str) -> list[tuple[Patch, list[Attempt]]]:
        patches = self.ledger.changes_since(path, old)
        everything = list(itertools.chain(*patches))
        footprints = self.ledger.footprints(path)
        found = []
        for patch in patches:
            written = [Span(at, at + len(new)) for at, _, new in shifted(patch, everything)]
            keeps = [
                self.state.attempts[step.attempt]
                for step, places in footprints
                if step.attempt is not None and any(touches(span, places) for span in written)
            ]
            found.append((patch, keeps))
        return found

    def apply(self, say: Callable[[str], None], remarks_on: Callable[[Files], Remarks]) -> bool:
        """Write the result into them. False where it is neither proven nor forced."""
        state = self.state
        results = {
            path: text for path, text in state.champion.files.items() if not self.is_left_out(path)
        }
        withheld = [path for path in self.withheld() if path in results]
        if withheld and withheld == [path for path in state.changed if path in results]:
            why = state.doubt or "the result is not proven better than the original"
            say(
                f"Not applied: {why}. "
                "Add --force to apply it anyway, or go through it with --review."
            )
            return False
        for path in withheld:
            del results[path]
            say(f"Not applied to {path}, which is not proven better. Add --force, or --review.")
        # With no keep left, a file that had them applied is given back its original.
        merged = self.merged_with(results) if state.steps or state.base else {}
        if merged:
            remarks = remarks_on({path: text for path, (_, text) in merged.items()})
            self.write(merged, {**(state.base or state.original.files), **results}, remarks)
            undo = f"improve --tag {self.ledger.settings.tag} --undo"  # the companions have none
            say(f"Applied to {', '.join(merged)}. To take it back: {undo}")
        else:
            say("There is nothing to apply.")
        return True

    def merged_with(self, results: Files) -> dict[str, tuple[str | None, str]]:
        """For each file that --apply must write, its text now and with the result merged in."""
        state = self.state
        merged = {}
        for path, result in results.items():
            ours = self.artifact.read_afresh(path)
            if ours is None and path in state.original.files and path not in state.unwritten:
                raise RunFailed(
                    f"{path} was moved or deleted, so nothing was applied. "
                    f"Put it back, or take the result from {self.ledger.branch}."
                )
            text: str | None = result
            if ours is not None and self.is_the_authors(path, ours):
                base = state.base or state.original.files
                text = self.artifact.repository.merge(ours, base.get(path, ""), result)
            if text is None:
                climber = "the climb's command" if state.is_by_file else f"`improve {path}`"
                raise RunFailed(
                    f"Your changes to {path} conflict, so nothing was applied. "
                    f"Merge {self.ledger.branch} by hand, or have {climber} do it, "
                    "with your words winning."
                )
            if text != ours:
                merged[path] = ours, text
        return merged

    def write(
        self, merged: Mapping[str, tuple[str | None, str]], base: Files, remarks: Remarks
    ) -> None:
        """The files' old texts are stored first, so that even a kill loses none of them."""
        state = self.state
        old_base = state.base or state.original.files
        applied = {
            path: Applied(before, after, old_base.get(path, ""), base[path])
            for path, (before, after) in merged.items()
        }
        texts = {path: each.after for path, each in applied.items()}
        with uninterrupted():
            self.ledger.amend(applied=applied)
            try:
                self.artifact.write(texts, remarks, self.backups)
            except RunFailed:
                self.ledger.amend(applied=state.applied)
                raise
            self.ledger.amend(base=base)

    def undo(self, say: Callable[[str], None]) -> None:
        """Take the last --apply back out of them. What the author has written since stays."""
        state = self.state
        if not state.applied:
            raise InputError(f"{self.ledger.branch} has no --apply to undo.")
        base = dict(state.base or state.original.files)
        texts = {}
        created = []
        remarks = []
        for path, (before, after, base_before, base_after) in state.applied.items():
            text = self.artifact.read_afresh(path)
            if text is None and before is not None:
                raise RunFailed(
                    f"{path} was moved or deleted, so nothing was undone. Put it back first."
                )
            if before is not None and text is not None:
                texts[path], staying = self.taken_back(text, after, before)
                base[path], _ = self.taken_back(base.get(path, ""), base_after, base_before)
                if staying:
                    changes = counted(staying, "change")
                    remarks.append(f"Left in {path}: {changes} whose words you have since edited.")
            elif text in (after, None):
                created.append(path)
            else:
                remarks.append(f"{path} was new, but it stays, since you have edited it.")
        with uninterrupted():
            self.artifact.write_back(texts, self.backups)
            for path in created:
                (self.artifact.root / path).unlink(missing_ok=True)
            self.ledger.amend(applied={}, base=base, seen=state.seen_with([base]))
        if texts or created:
            remarks.insert(0, f"Took the last --apply back out of {', '.join([*texts, *created])}.")
        say("\n".join([*remarks, f"The keeps are still on {self.ledger.branch}."]))

    def taken_back(self, text: str, after: str, before: str) -> tuple[str, int]:
        """A text without the changes from `before` to `after`, and how many of those must stay."""
        if text == after:
            return before, 0
        by_lines = self.artifact.repository.merge(text, after, before)
        if by_lines is not None:
            return by_lines, 0
        patches = carry_changes(separate_changes(after, before), after, text)
        return apply_patch(text, itertools.chain(*patches)), patches.count([])


def carry_changes(changes: Sequence[Patch], old: str, text: str) -> list[Patch]:
    """Each change to an old text, as a patch to a later one. Empty where its place is gone."""
    if text == old:
        return list(changes)
    page = Page(old)
    patches: list[Patch] = []
    for change in changes:
        patch = carry_over(anchors_for(page, change), text) or []
        patches.append([] if any(collide(patch, other) for other in patches) else patch)
    return patches
