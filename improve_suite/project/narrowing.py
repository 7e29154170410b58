"""Climbing one part of a file, with a judge, a mutator and guards that see nothing else of it."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace

from improve import (
    Attempt,
    Candidate,
    Edit,
    EditError,
    Files,
    Flag,
    Judge,
    Propose,
    Run,
    Score,
    Scratch,
    Verdict,
    Version,
    apply_edit,
    digest,
)
from improve_suite.base.views import Part, View


def narrowed(version: Version, view: View) -> Version:
    return Version(view.shown(version.files), version.score)


class NarrowedJudge(Judge):
    def __init__(self, judge: Judge, part: Part) -> None:
        self.judge = judge
        self.part = part
        self.name = judge.name
        self.concurrent = judge.concurrent
        self.cost = judge.cost

    def guard(self, champion: Files, candidate: Files) -> None:
        self.judge.guard(self.part.shown(champion), self.part.shown(candidate))

    def flags(self, champion: Files, candidate: Files) -> Sequence[Flag]:
        return self.judge.flags(self.part.shown(champion), self.part.shown(candidate))

    def score(self, files: Files, champion: Version | None) -> Score:
        return self.judge.score(self.part.shown(files), champion and narrowed(champion, self.part))

    def gate(self, champion: Version, challenger: Version) -> Verdict:
        return self.judge.gate(narrowed(champion, self.part), narrowed(challenger, self.part))

    def conclude(self, original: Version, result: Version) -> Verdict:
        return self.judge.conclude(narrowed(original, self.part), narrowed(result, self.part))

    def remarks(self, version: Version, final: bool) -> str:
        return self.judge.remarks(narrowed(version, self.part), final)


@dataclass(frozen=True)
class NarrowedMutator:
    """Its edits are made in the part, and reach the loop as whole files."""

    propose: Propose
    part: Part
    edits: dict[str, tuple[Edit, ...]] = field(default_factory=dict)  # by the digest of those files

    def __call__(
        self, champion: Version, attempts: Sequence[Attempt], n: int
    ) -> Sequence[Candidate]:
        shown = narrowed(champion, self.part)
        attempts = [replace(each, edits=self.edits.get(each.digest, ())) for each in attempts]
        return [self.widened(each, shown.files) for each in self.propose(shown, attempts, n)]

    def widened(self, candidate: Candidate, champion: Files) -> Candidate:
        text = {**champion, **candidate.files}[self.part.name]
        try:
            for edit in candidate.edits:
                text = apply_edit(text, edit.find, edit.replace).text
        except EditError as error:  # the loop refuses it, and the mutator is shown this
            return Candidate(f"{candidate.description} ({error})")
        files = self.part.whole({self.part.name: text})
        self.edits[digest(files)] = candidate.edits
        return Candidate(candidate.description, files=files)


class NarrowedRun:
    """What `Guards.from_args` needs of a run."""

    state = None

    def __init__(self, run: Run, original: Files, part: Part) -> None:
        self.run = run
        self.part = part
        self.files = dict(part.shown(original))

    def scratch(self, files: Files) -> AbstractContextManager[Scratch]:
        return self.run.scratch(self.part.whole(files))

    def say(self, text: str) -> None:
        self.run.say(text)
