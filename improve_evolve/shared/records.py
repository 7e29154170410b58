"""What became of each patch. Later generations read these records, and so does the summary."""

import difflib
import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NotRequired, TypedDict

from improve import Attempt, Files, InputError, Run, plain, write_whole

from .results import Marks

FORMAT = 1
LINE = re.compile(r".*\n|.+")  # str.splitlines would also split where git does not


class Effort(TypedDict):
    candidates: int
    seconds: NotRequired[float]
    cut: NotRequired[float]  # the deadline that ended the search, if one did


class Rival(TypedDict):
    """Another edit that passes the tests, and a call on which it differs from the chosen one."""

    line: str
    call: str
    ours: str  # as in "returns 3"
    theirs: str
    tie: bool  # whether it is as plausible


class Support(TypedDict):
    """The tests' calls or examples that bear a patch out, where they are too few."""

    calls: int
    needed: NotRequired[int]
    next: NotRequired[str]  # a call to test, as in "f(2), which returns 3 now"


class Measured(TypedDict, total=False):
    search: Effort
    used: list[str]  # the operators or primitives in the patch
    rewrite: list[str]  # before and after, where a repair of two edits can be made in one
    rival: Rival
    stand_in: str  # a cruder line than the repair's, which passes too
    support: Support
    uncompared: int  # other edits that pass, where no call could be made to compare them
    unmended: list[str]  # the same function's tests that a repair leaves failing
    practice: Marks
    exam: Marks
    hidden: list[bool]  # whether it passed each hidden case


@dataclass
class Record:
    generation: int
    goal: str
    description: str
    patch: str = ""
    outcome: str = ""  # kept, refused, outscored or unsolved; empty during its generation
    stage: str = "apply"  # the last one that it reached
    reason: str = ""
    output: str = ""
    broke: Sequence[str] = ()  # tests that had passed
    measured: Measured = field(default_factory=lambda: Measured())

    def settle(self, attempt: Attempt) -> None:
        """Take the outcome from the loop. The gate's own reason, where it gave one, stays."""
        if attempt.outcome == "kept":
            self.outcome = "kept"
        elif attempt.outcome in ("spare", "outscored") and not self.reason:
            self.outcome = "outscored"
        else:
            self.outcome = "refused"
        if not self.reason:
            self.reason = attempt.reason


def diff(old: Files, new: Files) -> str:
    """A patch that `git apply` takes."""
    patch = []
    for path, text in sorted(new.items()):
        old_name = f"a/{path}" if path in old else "/dev/null"
        old_lines = LINE.findall(old.get(path, ""))
        for line in difflib.unified_diff(old_lines, LINE.findall(text), old_name, f"b/{path}"):
            patch.append(line)
            if not line.endswith("\n"):
                patch.append("\n\\ No newline at end of file\n")
    return "".join(patch)


def read_records(file: Path) -> list[Record]:
    """The saved records, if there are any. Raises InputError where they cannot be read."""
    if not file.exists():
        return []
    try:
        saved = json.loads(file.read_bytes())
        if saved["format"] != FORMAT:
            raise InputError(
                f"{file} was written by a newer auto-improve. Upgrade, or use another --tag."
            )
        return [Record(**record) for record in saved["records"]]
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{file} is damaged. Delete it, or use --restart.") from error


class Records:
    """A run's records, in a file beside its state.

    The state has the last word on each outcome, so a kill loses only the unfinished generation.
    A proposer adds one record for each candidate, in their order, and one for each goal that got
    none.
    """

    def __init__(self, run: Run) -> None:
        self.run = run
        self.file = run.folder() / "records.json"
        self.all = read_records(self.file)
        self.settle()

    @property
    def generation(self) -> int:
        if not self.run.state:
            return 0
        return len(self.run.state.rows)

    @property
    def recent(self) -> list[Record]:
        """The records made on the present champion."""
        last_keep = max((record.generation for record in self.having("kept")), default=0)
        return [record for record in self.all if record.generation > last_keep]

    def having(self, outcome: str) -> list[Record]:
        return [record for record in self.all if record.outcome == outcome]

    def on_the_branch(self) -> list[Record]:
        """The keeps that the author has not dropped."""
        self.settle()
        return [
            record
            for record in self.having("kept")
            if any(attempt.outcome == "kept" for attempt in self.attempts(record.generation))
        ]

    def add(
        self,
        goal: str,
        description: str,
        patch: str = "",
        *,
        output: str = "",
        measured: Measured | None = None,
    ) -> None:
        record = Record(self.generation, plain(goal), plain(description), patch, output=output)
        if measured:
            record.measured = measured
        self.all.append(record)
        self.save()

    def add_unsolved(self, goal: str, effort: Effort, reason: str = "") -> None:
        record = Record(
            self.generation,
            plain(goal),
            description="",
            outcome="unsolved",
            stage="search",
            reason=reason,
            measured=Measured(search=effort),
        )
        self.all.append(record)
        self.save()

    def current(self, champion: Files, candidate: Files) -> Record:
        """The record of a candidate that is being judged."""
        patch = diff(champion, candidate)
        return next(record for record in self.all if not record.outcome and record.patch == patch)

    def settle(self) -> None:
        """Take the outcomes from the run's state, and drop the candidates that it never saw."""
        waiting = [record for record in self.all if not record.outcome]
        for generation in {record.generation for record in waiting}:
            records = [record for record in waiting if record.generation == generation]
            for record, attempt in zip(records, self.attempts(generation), strict=False):
                record.settle(attempt)
        self.all = [record for record in self.all if record.outcome]

    def attempts(self, generation: int) -> list[Attempt]:
        if not self.run.state:
            return []
        return [attempt for attempt in self.run.state.attempts if attempt.iteration == generation]

    def save(self) -> None:
        saved = {"format": FORMAT, "records": [asdict(record) for record in self.all]}
        write_whole(self.file, json.dumps(saved, indent=1).encode())
