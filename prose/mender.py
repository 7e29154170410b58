"""The judge and the proposer of `fix`: the core's, with the linter, --since and finished files."""

import argparse
import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from improve import (
    Attempt,
    ByFile,
    Candidate,
    FileOutcome,
    Files,
    Refused,
    Rubric,
    Run,
    Score,
    Version,
    digest,
)

from .finished import add_finished
from .lint import Finding, Linter, as_advice
from .since import Scope
from .text import lines_of, table


@dataclass(frozen=True)
class FileRow:
    """One file in the summary, and in `files` of --json."""

    path: str
    status: str  # finished, unfinished or failed
    baseline: float | None = None
    score: float | None = None
    keeps: int = 0
    held: int = 0
    verdict: str | None = None  # None for a file that is unchanged
    findings_before: int | None = None
    findings_after: int | None = None
    error: str | None = None

    def cells(self) -> dict[str, str]:
        return {
            "File": self.path,
            "Score": from_to(self.baseline, self.score),
            "Keeps": str(self.keeps),
            "Held": str(self.held),
            "Findings": from_to(self.findings_before, self.findings_after),
            "Verdict": self.verdict or "unchanged",
            "Status": self.status,
        }


def from_to(before: float | None, after: float | None) -> str:
    if before is None and after is None:
        return ""
    return " -> ".join("?" if value is None else f"{value:g}" for value in (before, after))


@dataclass(frozen=True)
class Limits:
    """What narrows the mending of each file."""

    linter: Linter | None
    earlier: Mapping[str, str]  # under --since, each file as it was
    finished: Mapping[str, Score]  # by Mender.finished_key
    unread: Sequence[FileRow]  # the files that never joined the run


class Mender(ByFile):
    def __init__(self, run: Run, args: argparse.Namespace, rubric: Rubric, limits: Limits) -> None:
        self.limits = limits
        self.linter = limits.linter
        self.guard_flags = [args.protect, args.allow, args.max_words, args.check]
        # What the mutator was told under one of these does not hold under another.
        identity = {"--since": args.since, "--lint": digest(args.lint)}
        super().__init__(run, args, rubric, args.goal, **identity)

    def scope(self, path: str, text: str) -> Scope:
        return Scope.between(self.limits.earlier.get(path, ""), text)

    def findings(self, path: str, text: str) -> list[Finding]:
        """Those in the lines that may be edited."""
        if not self.linter:
            return []
        found = self.linter.of(path, text)
        if not self.limits.earlier.get(path):
            return found
        open_lines = {line for passage in self.scope(path, text).changed for line in passage}
        lines = dict(enumerate(lines_of(text), 1))
        return [finding for finding in found if lines.get(finding.line) in open_lines]

    def finished_key(self, path: str, text: str, fixed: Sequence[Sequence[str]]) -> str:
        messages = [finding.message for finding in self.findings(path, text)]
        lines = [line for passage in fixed for line in passage]
        return digest([self.key(text), messages, lines, self.guard_flags])

    def finished_score(self, path: str, text: str) -> Score | None:
        """Where some run had nothing left to mend, in all the text or in these same lines."""
        for fixed in ([], self.scope(path, text).fixed):
            if score := self.limits.finished.get(self.finished_key(path, text, fixed)):
                return score
        return None

    def remember_finished(self) -> None:
        if not self.run.state:
            return
        scores = {}
        for outcome in self.outcomes():
            text = self.run.state.champion.files[outcome.path]
            if outcome.finished and outcome.score:
                key = self.finished_key(outcome.path, text, self.scope(outcome.path, text).fixed)
                scores[key] = outcome.score
        add_finished(self.run.settings, scores)

    def score_file(self, path: str, text: str) -> Score:
        return self.finished_score(path, text) or super().score_file(path, text)

    def propose(
        self, champion: Version, attempts: Sequence[Attempt], n: int
    ) -> Sequence[Candidate]:
        [(path, text)] = champion.files.items()
        scope = self.scope(path, text)
        if not scope.changed or self.finished_score(path, text):
            return []
        notes = [
            champion.score.feedback,
            as_advice(self.findings(path, text), text),
            scope.advice(),
        ]
        score = dataclasses.replace(champion.score, feedback="\n\n".join(filter(None, notes)))
        return super().propose(Version(champion.files, score), attempts, n)

    def guard(self, champion: Files, candidate: Files) -> None:
        [(path, text)] = candidate.items()
        if not self.scope(path, champion[path]).allows(text):
            raise Refused("touches a line that has not changed (--since)")
        super().guard(champion, candidate)
        if self.linter:
            self.linter.guard(path, champion[path], text)

    def rows(self) -> list[FileRow]:
        before: Mapping[str, Sequence[Finding]] = {}
        after: Mapping[str, Sequence[Finding]] = {}
        if self.linter and self.run.state:
            before = self.linter.findings(self.run.state.original.files)
            after = self.linter.findings(self.run.state.champion.files)
        rows = list(self.limits.unread)
        for outcome in self.outcomes():
            row = row_for(outcome)
            if outcome.path in before:
                row = dataclasses.replace(
                    row,
                    findings_before=len(before[outcome.path]),
                    findings_after=len(after[outcome.path]),
                )
            rows.append(row)
        return sorted(rows, key=lambda row: row.path)

    def remarks(self, version: Version, final: bool) -> str:
        if not final:
            return ""
        rows = self.rows()
        cells = [row.cells() for row in rows]
        columns = [name for name in cells[0] if self.linter or name != "Findings"]
        lines = ["", table([columns, *([row[name] for name in columns] for row in cells)]), ""]
        if self.linter:
            before = sum(row.findings_before or 0 for row in rows)
            after = sum(row.findings_after or 0 for row in rows)
            lines.insert(0, f"Lint:    {before} -> {after} findings")
        return "\n".join(lines)


def row_for(outcome: FileOutcome) -> FileRow:
    status = "unfinished"
    if outcome.fault:
        status = "failed"
    elif outcome.finished:
        status = "finished"
    return FileRow(
        outcome.path,
        status,
        baseline=outcome.baseline.value if outcome.baseline else None,
        score=outcome.score.value if outcome.score else None,
        keeps=outcome.keeps,
        held=outcome.held,
        verdict=outcome.verdict or None,
        error=outcome.fault or None,
    )
