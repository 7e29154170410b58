"""What every kind of iteration shares."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TypeVar

from improve.base.errors import Refused
from improve.base.safe_text import brief, digest, plain
from improve.base.settings import Settings
from improve.base.vocabulary import (
    Attempt,
    Candidate,
    Files,
    Judge,
    Propose,
    Row,
    Score,
    Verdict,
    Version,
)
from improve.formats.fitting import patch_for_file
from improve.judging.judge import WideJudge
from improve.judging.votes import Ruling
from improve.models.calls import Calls, Journal
from improve.reporting.console import Console
from improve.reporting.report import Report
from improve.store.artifact import Artifact
from improve.store.ledger import Ledger
from improve.store.revision import keys_between
from improve.store.state import State, patches_between
from improve.text.anchors import anchors_for
from improve.text.pages import Page
from improve.text.patches import Patch, apply_patch

NO_EDITS = "has no usable edits; each needs `find` and `replace`"


@dataclass
class Draft:
    """A candidate on its way through one iteration. It is still in play while it has no outcome."""

    candidate: Candidate
    files: Files = field(default_factory=dict)
    rungs: list[str] = field(default_factory=list)
    score: Score | None = None
    outcome: str = ""  # as in Attempt
    reason: str = ""
    path: str = ""  # as in Attempt
    cuts: Sequence[str] = ()
    cautions: Sequence[str] = ()

    def end(self, outcome: str, reason: object) -> None:
        self.outcome = outcome
        self.reason = str(reason)

    def take_note_of(self, verdict: Ruling) -> None:
        """End it, unless it won."""
        self.reason = verdict.reason
        self.cuts = tuple(verdict.cuts)
        self.cautions = verdict.warnings
        if not verdict.keep:
            self.outcome = "held" if verdict.held else "lost"

    def patches(self, champion: Files) -> Mapping[str, Patch]:
        return patches_between(champion, self.files, self.candidate.edits)

    def notes(self) -> list[str]:
        """For its commit's message."""
        cuts = [f"Cut, as the goal asks: {plain(fact)}" for fact in self.cuts]
        return cuts + [f"Warning: it {plain(caution)}." for caution in self.cautions]

    def apply_to(self, champion: Files) -> Files:
        """The files that the candidate makes. Raises Refused."""
        if not self.candidate.edits and not self.candidate.files:
            raise Refused(NO_EDITS)
        files = {**champion, **self.candidate.files}
        for edit in self.candidate.edits:
            path = edit.path or next(iter(files))
            if path not in files:
                raise Refused(f"there is no file {path!r} to edit")
            splices, rungs = patch_for_file(path, files[path], [edit])
            files[path] = apply_patch(files[path], splices)
            self.rungs += rungs
        if files == champion:
            raise Refused("changes nothing")
        return files

    def as_attempt(self, iteration: int) -> Attempt:
        return Attempt(
            iteration,
            brief(self.candidate.description),
            # Only a candidate that is all edits can be tried again on another champion.
            edits=() if self.candidate.files else self.candidate.edits,
            outcome=self.outcome,
            reason=brief(self.reason, 600),
            score=self.score.value if self.score else None,
            digest=self.fingerprint(),
            path=self.path,
            cuts=self.cuts,
        )

    def fingerprint(self) -> str:
        return digest(self.files)


AnyDraft = TypeVar("AnyDraft", bound=Draft)


def in_play(drafts: Sequence[AnyDraft]) -> list[AnyDraft]:
    return [draft for draft in drafts if not draft.outcome]


@dataclass(frozen=True)
class Setup:
    """All that a climb works with."""

    judge: Judge
    propose: Propose
    mutator: str  # its name, for commit messages
    settings: Settings
    artifact: Artifact
    ledger: Ledger
    calls: Calls
    journal: Journal
    console: Console
    report: Report


class Worker:
    """Proposes edits to the champion, guards them, and notes what became of them."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.judge = setup.judge
        self.settings = setup.settings
        self.ledger = setup.ledger
        self.console = setup.console
        self.outages_before = setup.calls.outages

    @property
    def state(self) -> State:
        return self.ledger.state

    @property
    def champion(self) -> Version:
        return self.state.champion

    @property
    def number(self) -> int:
        return self.ledger.next_iteration()

    def step(self, doing: str) -> None:
        self.console.step(f"Iteration {self.number}: {doing}")

    def propose(self, n: int) -> Sequence[Candidate]:
        """A long text is checked against the goal only once the mutator has been through it."""
        if not any(Page(text).is_long for text in self.champion.files.values()):
            self.check_goal()
        self.step("proposing")
        candidates = self.setup.propose(self.champion, self.state.history, n)
        if not candidates and self.check_goal():
            candidates = self.setup.propose(self.champion, self.state.history, n)
        return candidates

    def check_goal(self) -> bool:
        """Have the judge answer the checklist for the champion. False where there was no need."""
        return isinstance(self.judge, WideJudge) and self.judge.check_goal(self.champion.files)

    def tell_the_judge(self, drafts: Sequence[Draft]) -> None:
        """So that its critique does not ask for what is already held or refused."""
        if isinstance(self.judge, WideJudge):
            latest = [draft.as_attempt(self.number) for draft in drafts]
            self.judge.hear_of([*self.state.history, *latest])

    def anchor_held(self, drafts: Sequence[Draft], first: int) -> None:
        """Note where each held draft goes. `first` is the index that the first attempt gets."""
        champion = self.champion.files
        for index, draft in enumerate(drafts, first):
            if draft.outcome == "held":
                self.ledger.anchors[str(index)] = {
                    path: anchors_for(Page(champion.get(path, "")), patch)
                    for path, patch in draft.patches(champion).items()
                }

    def refuse_unwanted(self, candidate: Candidate, files: Files) -> None:
        """The author has the last word."""
        state = self.state
        dropped = [attempt.edits for attempt in state.attempts if attempt.outcome == "dropped"]
        if candidate.edits and candidate.edits in dropped:
            raise Refused("the author dropped this edit")
        if state.unwanted and not keys_between(self.champion.files, files).isdisjoint(
            state.unwanted
        ):
            raise Refused("the author dropped or undid this change")

    def guard(self, champion: Files, candidate: Files) -> None:
        self.setup.artifact.check(champion, candidate)
        self.judge.guard(champion, candidate)

    def attempt(self, draft: Draft) -> Attempt:
        """What became of a draft. The events log is told too."""
        attempt = draft.as_attempt(self.number)
        self.console.event("candidate", **asdict(attempt), rungs=draft.rungs)
        return attempt

    def crash(self, error: object, attempts: Sequence[Attempt]) -> Row:
        row = Row(self.number, "", None, None, "crash", "nothing could be judged")
        outage = self.setup.calls.outages > self.outages_before
        return self.ledger.record(replace(row, reason=str(error), outage=outage), attempts)

    def trailers(self, score: str) -> str:
        facts = {"Score": score, "Judge": self.judge.name, "Mutator": self.setup.mutator}
        return "".join(f"{name}: {plain(value)}\n" for name, value in facts.items() if value)


class Iteration(Worker, ABC):
    """One step up from the champion. It never asks what kind of artifact it is climbing."""

    @abstractmethod
    def cost(self) -> int:
        """The calls that it expects to make."""

    @abstractmethod
    def run(self) -> Row:
        """Make the step, and record it. Raises Spent where nothing is left to try."""

    def conclude(self) -> Verdict:
        """Compare the champion with the original."""
        return self.judge.conclude(self.ledger.state.original, self.champion)
