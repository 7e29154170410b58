"""The judge and the proposer of `fix`: the core's, with the linter, --since and finished files."""

import argparse
import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from improve import (
    Attempt,
    ByFile,
    Candidate,
    Files,
    Project,
    Refused,
    Rubric,
    Run,
    Score,
    Version,
    digest,
)

from .finished import add_finished
from .headings import LinkedHeadings
from .lint import Finding, Linter, as_advice
from .since import WHOLE, Scope
from .summary import FileRow, summary_of
from .text import lines_of


@dataclass(frozen=True)
class Inputs:
    """What `fix` has gathered before the run begins."""

    rubric: Rubric
    linter: Linter | None
    earlier: Mapping[str, str]  # under --since, each file as it was
    finished: Mapping[str, Score]  # by Mender.finished_key
    unread: Sequence[FileRow]  # the files that never joined the run


class Mender(ByFile):
    def __init__(self, run: Run, args: argparse.Namespace, inputs: Inputs) -> None:
        # What the mutator was told under one of these does not hold under another.
        identity = {"--since": args.since, "--lint": digest(args.lint)}
        super().__init__(run, args, inputs.rubric, args.goal, **identity)
        self.args = args
        self.inputs = inputs
        self.linter = inputs.linter
        self.headings = LinkedHeadings(run.root)
        self.has_small_mutator = run.model("mutator").small
        texts = run.state.champion.files if run.state else run.files
        self.scopes = {
            path: Scope.between(inputs.earlier.get(path, ""), texts[path]) for path in run.files
        }

    def findings(self, path: str, text: str) -> list[Finding]:
        """Those in the lines that may be edited."""
        if not self.linter:
            return []
        found = self.linter.of(path, text)
        if self.scopes[path] == WHOLE:
            return found
        open_lines = {line for passage in self.scopes[path].passages(text) for line in passage}
        lines = dict(enumerate(lines_of(text), 1))
        return [finding for finding in found if lines.get(finding.line) in open_lines]

    def finished_key(self, path: str, text: str, scope: Scope) -> str:
        args = self.args
        messages = [finding.message for finding in self.findings(path, text)]
        guards = [Project.in_use(args.protect, [text]), args.allow, args.max_words, args.check]
        return digest([self.key(text), messages, scope.fixed, guards])

    def finished_score(self, path: str, text: str) -> Score | None:
        """Where some run had nothing left to mend, in all the text or in these same lines."""
        for scope in (WHOLE, self.scopes[path]):
            if score := self.inputs.finished.get(self.finished_key(path, text, scope)):
                return score
        return None

    def remember_finished(self) -> None:
        if not self.run.state:
            return
        scores = {}
        for outcome in self.outcomes():
            path = outcome.path
            if outcome.finished and outcome.score:
                text = self.run.state.champion.files[path]
                scores[self.finished_key(path, text, self.scopes[path])] = outcome.score
        add_finished(self.run.settings, scores)

    def score_file(self, path: str, text: str) -> Score:
        return self.finished_score(path, text) or super().score_file(path, text)

    def propose(
        self, champion: Version, attempts: Sequence[Attempt], n: int
    ) -> Sequence[Candidate]:
        [(path, text)] = champion.files.items()
        scope = self.scopes[path]
        if not scope.passages(text) or self.finished_score(path, text):
            return []
        notes = [
            champion.score.feedback,
            as_advice(self.findings(path, text), text),
            scope.advice(text),
        ]
        score = dataclasses.replace(champion.score, feedback="\n\n".join(filter(None, notes)))
        if self.has_small_mutator and scope != WHOLE:  # it follows no advice
            text = "\n\n".join("\n".join(passage) for passage in scope.passages(text))
        return super().propose(Version({path: text}, score), attempts, n)

    def guard(self, champion: Files, candidate: Files) -> None:
        [(path, text)] = candidate.items()
        if not self.scopes[path].allows(text):
            raise Refused("touches a line that has not changed (--since)")
        super().guard(champion, candidate)
        if "syntax" not in self.args.allow:
            self.headings.guard(path, champion[path], text)
        if self.linter:
            self.linter.guard(path, champion[path], text)

    def rows(self) -> list[FileRow]:
        rows = [FileRow.of(outcome) for outcome in self.outcomes()]
        if self.linter and (state := self.run.state):
            before, after = (
                self.linter.findings({path: version.files[path] for path in self.run.files})
                for version in (state.original, state.champion)
            )
            rows = [
                dataclasses.replace(
                    row, findings_before=len(before[row.path]), findings_after=len(after[row.path])
                )
                for row in rows
            ]
        return sorted([*rows, *self.inputs.unread], key=lambda row: row.path)

    def remarks(self, version: Version, final: bool) -> str:
        return summary_of(self.rows(), linted=bool(self.linter)) if final else ""
