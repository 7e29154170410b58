"""How the working files stand to a run, and writing its result into them."""

from __future__ import annotations

import itertools
from collections.abc import Callable

from improve.base.errors import RunFailed
from improve.base.vocabulary import Attempt, Files
from improve.store.ledger import Ledger
from improve.store.remarks import remarks_on
from improve.store.state import State
from improve.text.anchors import anchors_for
from improve.text.pages import Page, touches
from improve.text.patches import Patch, patch_between, shifted, trimmed
from improve.text.spans import Span


class WorkingFiles:
    """The user's own copies of the files, of a run that has a baseline."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.artifact = ledger.artifact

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
        """By path, each separate change that --apply would make, with the keeps behind it."""
        withheld = self.withheld()
        return {
            path: self.changes_with_keeps(path, text)
            for path, text in self.artifact.files.items()
            if text != self.state.champion.files[path] and path not in withheld
        }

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

    def apply(self, say: Callable[[str], None]) -> bool:
        """Write the result into them. False where it is neither proven nor forced."""
        state = self.state
        results = {
            path: text for path, text in state.champion.files.items() if not self.is_left_out(path)
        }
        withheld = [path for path in self.withheld() if path in results]
        if withheld and withheld == [path for path in state.changed if path in results]:
            say(
                "Not applied: the result is not proven better than the original. "
                "Add --force to apply it anyway, or go through it with --review."
            )
            return False
        for path in withheld:
            del results[path]
            say(f"Not applied to {path}, which is not proven better. Add --force, or --review.")
        # With no keep left, a file that had them applied is given back its original.
        merged = self.merged_with(results) if state.steps or state.base else {}
        if merged:
            self.artifact.write(merged, remarks_on(self.ledger, merged))
            self.ledger.amend(base={**(state.base or state.original.files), **results})
            say(f"Applied to {', '.join(merged)}.")
        else:
            say("There is nothing to apply.")
        return True

    def merged_with(self, results: Files) -> dict[str, str]:
        """The files that --apply must write: these, merged with the user's changes since."""
        merged = {}
        for path, result in results.items():
            ours = self.artifact.read_afresh(path)
            text: str | None = result
            if ours is not None and self.is_the_authors(path, ours):
                base = self.state.base or self.state.original.files
                text = self.artifact.repository.merge(ours, base.get(path, ""), result)
            if text is None:
                climber = "the climb's command" if self.state.is_by_file else f"`improve {path}`"
                raise RunFailed(
                    f"Your changes to {path} conflict, so nothing was applied. "
                    f"Merge {self.ledger.branch} by hand, or have {climber} do it, "
                    "with your words winning."
                )
            if text != ours:
                merged[path] = text
        return merged


def has_most_changes(text: str, old: str, new: str) -> bool:
    """Whether a text reads like the new version in most of the places where the two differ."""
    if text == old:
        return False
    forward = anchors_for(Page(old), trimmed(old, patch_between(old, new)))
    backward = anchors_for(Page(new), trimmed(new, patch_between(new, old)))
    # A cut sentence leaves nothing to look for, so the old words must be gone too.
    as_old = sum(bool(anchor.find(text)) for anchor in forward)
    as_new = sum(bool(anchor.find(text)) for anchor in backward)
    return 2 * as_old < len(forward) and 2 * as_new > len(backward)
