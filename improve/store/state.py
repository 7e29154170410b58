"""All that a run stores."""

from __future__ import annotations

import dataclasses
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from improve.base.errors import EditError, InputError
from improve.base.memory import FileMemory, Memory
from improve.base.safe_text import digest
from improve.base.settings import Settings, run_file
from improve.base.vocabulary import Attempt, Edit, Files, GoalItem, Row, Score, Verdict, Version
from improve.text.anchors import Anchor
from improve.text.history import EditHistory
from improve.text.patches import Patch, apply_patch, patch_between, patch_for, trimmed
from improve.text.spans import Splice

FORMAT = 2  # of the state. One that needs nothing of format 2 is written as format 1.
FORMAT_1_FIELDS = 10  # the first so many of a State
# How formats 1 and 2 worded a crash's reason, where a call failed for want of a service.
OUTAGE = re.compile(r"answered (5\d\d|402|408|409|429)\b|no (whole )?answer from")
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
            patch, _ = patch_for(before, own_edits)
        if apply_patch(before, patch) != text:
            patch = patch_between(before, text)
        patches[path] = trimmed(before, patch)
    return patches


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
    previous: str = ""  # where the branch stood before its last move
    verdict: Verdict | None = None  # the final verdict on this champion; it is asked for only once

    # The rest are new in format 2.
    steps: Sequence[Step] | None = None  # None until they are needed: see Ledger.steps
    memory: Memory = field(default_factory=Memory)
    apart: bool = False  # whether the branch is in our own repository, since the files have none
    encodings: Mapping[str, str] | None = None  # by path, where one is no form of Unicode
    first: Files | None = None  # as the branch began, once `original` is a later draft
    base: Files | None = None  # what the working files last agreed with, if not `original`
    unmeasured: Sequence[str] = ()  # "original" or "champion", where the score is another text's
    approved: bool = False  # whether the author's say stands in for a verdict
    anchors: Mapping[str, Anchors] | None = None  # of each held edit, by its attempt's index
    unwanted: Sequence[str] = ()  # the key of each change that the author turned down
    briefed_at: int = 0  # the first iteration that had the latest goal and context
    allowed_from: int = 0  # the first iteration that counts towards the limits

    @property
    def tip(self) -> str:
        if self.steps is None:
            return next((row.commit for row in reversed(self.rows) if row.commit), "")
        return self.steps[-1].commit if self.steps else self.rows[0].commit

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

    @classmethod
    def load(cls, path: Path) -> State | None:
        """The state in a file, or None where there is no file. Raises InputError."""
        try:
            data = json.loads(path.read_bytes())
            if data.pop("format") not in (1, FORMAT):
                raise InputError(
                    f"{path} was written by a newer auto-improve. Upgrade, or use another --tag."
                )
            data["original"] = load_version(data["original"])
            data["champion"] = load_version(data["champion"])
            data["rows"] = [load_row(row) for row in data["rows"]]
            data["attempts"] = [load_attempt(attempt) for attempt in data["attempts"]]
            if data["verdict"]:
                data["verdict"] = Verdict(**data["verdict"])
            if "anchors" in data:
                data["anchors"] = {n: load_anchors(each) for n, each in data["anchors"].items()}
            if "steps" in data:
                data["steps"] = [load_step(step) for step in data["steps"]]
            data["memory"] = Memory.load(data.get("memory", {}))
            return cls(**data)
        except FileNotFoundError:
            return None
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(
                f"{path} is damaged. Use --restart, which keeps it and the branch."
            ) from error


def dump_state(state: State) -> bytes:
    """Leave out what format 2 added where it is not needed, so that older copies can read it."""
    data = asdict(state)
    for added in dataclasses.fields(State)[FORMAT_1_FIELDS:]:
        unused = added.default
        if added.name == "memory":
            unused = Memory()
        value = getattr(state, added.name)
        if value == unused or (unused == () and not value):
            del data[added.name]
    for row in data["rows"]:
        if not row["edits"]:
            del row["edits"]
    for attempt in data["attempts"]:
        if not attempt["path"]:
            del attempt["path"]
        for edit in attempt["edits"]:
            if not edit["all"]:
                del edit["all"]
    version = FORMAT if len(data) > FORMAT_1_FIELDS else 1
    return json.dumps({"format": version, **data}).encode()


def load_row(data: Mapping[str, Any]) -> Row:
    was_an_outage = data["status"] == "crash" and bool(OUTAGE.search(data.get("reason", "")))
    return Row(**{"outage": was_an_outage, **data})


def load_anchors(data: Mapping[str, Any]) -> Anchors:
    return {path: [Anchor(*anchor) for anchor in anchors] for path, anchors in data.items()}


def load_step(data: Mapping[str, Any]) -> Step:
    patches = {
        path: [Splice(*splice) for splice in patch] for path, patch in data["patches"].items()
    }
    return Step(**{**data, "patches": patches})


def load_version(data: Mapping[str, Any]) -> Version:
    return Version(data["files"], Score(**data["score"]))


def load_attempt(data: Mapping[str, Any]) -> Attempt:
    edits = tuple(Edit(**edit) for edit in data["edits"])
    return Attempt(**{**data, "edits": edits})


def saved_paths(settings: Settings) -> list[Path]:
    """The working files of the run that is saved under a tag."""
    state = State.load(run_file(settings, "state.json"))
    if not state:
        raise InputError(
            f"There is no run named {settings.tag!r} in {settings.results}. See --status."
        )
    return paths_of(state, settings.results)


def paths_of(state: State, results: Path) -> list[Path]:
    return [(results.resolve() / state.root / path).resolve() for path in state.original.files]


def peek(path: Path) -> State | None:
    """A state, where there is a sound one."""
    try:
        return State.load(path)
    except InputError:
        return None
