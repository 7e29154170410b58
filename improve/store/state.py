"""All that a run stores."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from improve.base.errors import EditError
from improve.base.memory import FileMemory, Memory
from improve.base.safe_text import digest
from improve.base.vocabulary import Attempt, Edit, Files, GoalItem, Row, Verdict, Version
from improve.formats.fitting import patch_for_file
from improve.text.anchors import Anchor
from improve.text.history import EditHistory
from improve.text.patches import Patch, apply_patch, patch_between, trimmed

VERDICTS = {True: "improved", False: "no-reliable-gain"}


Anchors = Mapping[str, Sequence[Anchor]]  # by path


@dataclass(frozen=True)
class Step:
    """One commit on the branch, after the baseline: a keep, or a change of the author's own."""

    description: str
    patches: Mapping[str, Patch]  # by path, to the files before it
    attempt: int | None = None  # of a keep, its index among the attempts
    commit: str = ""
    cautions: Sequence[str] = ()

    def apply(self, files: Files) -> dict[str, str]:
        result = dict(files)
        for path, patch in self.patches.items():
            result[path] = apply_patch(files.get(path, ""), patch)
        return result


class Applied(NamedTuple):
    """What --apply did to one working file, and to the version that the file last agreed with."""

    before: str | None  # None where there was no file
    after: str
    base_before: str
    base_after: str


def patches_between(old: Files, new: Files, edits: Sequence[Edit] = ()) -> dict[str, Patch]:
    """For each changed file, its patch. The edits that made it tell the exact places."""
    patches: dict[str, Patch] = {}
    for path, text in new.items():
        before = old.get(path, "")
        if text == old.get(path):
            continue
        own_edits = [edit for edit in edits if (edit.path or next(iter(old))) == path]
        patch: Patch = []
        with suppress(EditError):
            patch, _ = patch_for_file(path, before, own_edits)
        if apply_patch(before, patch) != text:
            patch = patch_between(before, text)
        patches[path] = trimmed(before, patch)
    return patches


def replay(files: Files, steps: Iterable[Step]) -> Files:
    for step in steps:
        files = step.apply(files)
    return files


def history_of(path: str, first: Files, steps: Sequence[Step]) -> EditHistory:
    history = EditHistory(first.get(path, ""))
    for step in steps:
        history.add(step.patches.get(path, ()), may_undo=step.attempt is None)
    return history


@dataclass(frozen=True)
class State:
    """All that a run needs to go on."""

    root: str  # the repository, from the results folder
    identity: Mapping[str, str]  # what may not change within a run, such as the rubric
    minimize: bool
    original: Version
    champion: Version
    seen: Mapping[str, Sequence[str]]  # for each path, the digest of every version on the branch
    rows: Sequence[Row] = ()
    attempts: Sequence[Attempt] = ()
    verdict: Verdict | None = None  # the final verdict on this champion; it is asked for only once
    steps: Sequence[Step] = ()
    branch_behind_at: str | None = None  # where the branch stands, until it has moved to `tip`
    memory: Memory = field(default_factory=Memory)
    history_folder: str = ""  # our own repository, from the results folder, if the branch is there
    encodings: Mapping[str, str] = field(default_factory=dict)  # by path, if no form of Unicode
    checkout: str = ""  # the git branch whose version of the files the run is of
    unwritten: Sequence[str] = ()  # the files that did not exist when it began
    first: Files | None = None  # as the branch began, once `original` is a later draft
    base: Files | None = None  # what the working files last agreed with, if not `original`
    applied: Mapping[str, Applied] = field(default_factory=dict)  # by path, the last --apply
    squashed: str = ""  # the commit that --squash last made
    unmeasured: Sequence[str] = ()  # "original" or "champion", where the score is another text's
    approved: bool = False  # whether the author's say stands in for a verdict
    accepted: Sequence[int] = ()  # each keep that the author said yes to, by its attempt's index
    anchors: Mapping[str, Anchors] = field(default_factory=dict)  # of each held edit, likewise
    unwanted: Sequence[str] = ()  # the key of each change that the author turned down
    briefings: Sequence[str] = ()  # the digest of each goal and context that it has had
    briefed_at: int = 0  # the first iteration that had the latest goal and context
    allowed_from: int = 0  # the first iteration that counts towards the limits

    @property
    def tip(self) -> str:
        return self.steps[-1].commit if self.steps else self.rows[0].commit

    @property
    def branch_at(self) -> str:
        """Where we left the branch. Empty where it has yet to be made."""
        return self.tip if self.branch_behind_at is None else self.branch_behind_at

    @property
    def first_files(self) -> Files:
        """What the first step applies to."""
        return self.first or self.original.files

    @property
    def baseline(self) -> float | None:
        """The original's score, if that very text was measured."""
        return None if "original" in self.unmeasured else self.original.score.value

    @property
    def score(self) -> float | None:
        """The champion's score, if that very text was measured."""
        return None if "champion" in self.unmeasured else self.champion.score.value

    @property
    def iterations_used(self) -> int:
        """Of the present allowance. One that an outage spoilt is given back."""
        rows = self.rows[max(1, self.allowed_from) :]
        return sum(not row.outage for row in rows)

    @property
    def history(self) -> list[Attempt]:
        """The attempts that still count. What lost under an earlier goal or context may now win."""
        return [
            attempt
            for attempt in self.attempts
            if attempt.iteration >= self.briefed_at
            or attempt.outcome in ("kept", "held", "dropped")
        ]

    @property
    def checklist(self) -> list[GoalItem]:
        """The goal's items, as they stand for the champion. Empty where there is no goal."""
        return self.memory.checklist(self.champion.files)

    @property
    def goal_met(self) -> bool | None:
        answers = [item.met for item in self.checklist]
        if False in answers:
            return False
        return True if answers and all(answers) else None

    @property
    def unmet(self) -> list[str]:
        left = [item for item in self.checklist if item.met is False]
        return [f"{item.text}: {item.note}".removesuffix(": ") for item in left]

    @property
    def has_result(self) -> bool:
        return self.champion.files != self.original.files

    @property
    def iterations(self) -> int:
        return len(self.rows) - 1  # the first row is the baseline

    @property
    def keeps(self) -> int:
        return sum(attempt.outcome == "kept" for attempt in self.attempts)

    @property
    def held(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.outcome == "held"]

    @property
    def discards_since_keep(self) -> int:
        discards = 0
        for row in self.rows[self.allowed_from :]:
            if row.status == "keep":
                discards = 0
            elif row.status == "discard":
                discards += 1
        return discards

    @property
    def improved(self) -> bool:
        return bool(self.verdict and self.verdict.keep)

    @property
    def doubt(self) -> str:
        """Why a result that won its verdict is not to be applied unread, if there is a reason."""
        return self.verdict.doubt if self.verdict else ""

    @property
    def is_by_file(self) -> bool:
        return bool(self.memory.files)

    @property
    def changed(self) -> list[str]:
        original = self.original.files
        return [path for path, text in self.champion.files.items() if text != original.get(path)]

    def change_to(self, path: str) -> str:
        """The digest of a file's original and its result, by which its own verdict is stored."""
        return digest([self.original.files.get(path), self.champion.files[path]])

    def verdict_on(self, path: str) -> bool | None:
        """In a file-by-file climb, whether a file's result won its own verdict, if it has one."""
        return self.memory.files.get(path, FileMemory()).verdicts.get(self.change_to(path))

    @property
    def unproven(self) -> list[str]:
        """The changed files that no verdict has called improved."""
        if self.is_by_file:
            return [path for path in self.changed if not self.verdict_on(path)]
        return [] if self.improved and not self.doubt else self.changed

    def unseen(self, files: Files) -> list[str]:
        """Those of some files that are no version from the branch."""
        return [path for path, text in files.items() if digest(text) not in self.seen.get(path, ())]

    def seen_with(self, versions: Iterable[Files]) -> dict[str, Sequence[str]]:
        seen = dict(self.seen)
        for files in versions:
            for path, text in files.items():
                seen[path] = list(dict.fromkeys([*seen.get(path, ()), digest(text)]))
        return seen

    @property
    def fingerprint(self) -> str:
        """For --expect: it changes with the texts, and with what --drop or --take would pick."""
        keeps = [step.attempt for step in self.steps]
        held = [index for index, attempt in enumerate(self.attempts) if attempt.outcome == "held"]
        return digest([self.tip, self.original.files, self.champion.files, keeps, held])[:12]
