"""The judge of a text: it scores by a rubric, votes on edits, and gives the final verdict."""

from __future__ import annotations

import dataclasses
import math
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

from improve.base.errors import Spent
from improve.base.memory import Memory
from improve.base.safe_text import digest, plain
from improve.base.threads import parallel
from improve.base.vocabulary import Attempt, Cost, Files, Flag, Judge, Score, Verdict, Version
from improve.guards.guards import Guards
from improve.judging.assignment import Assignment
from improve.judging.ballots import Poll, calls_for_a_sweep
from improve.judging.comparison import Comparison, Voter
from improve.judging.scoring import Marks, Scorer, average
from improve.judging.votes import (
    CAREFUL,
    ONE_SWEEP,
    VERDICT_BARS,
    Bar,
    Ruling,
    Vote,
    count_votes,
    mirror_tally,
    needs_more,
    steadiness,
    wins_missing,
    with_doubts,
)
from improve.models.model import Model
from improve.text.pages import Page, separate_changes
from improve.text.patches import Patch, apply_patch

# In points: over one deviation of the difference between two-pass means, where a pass varies by 4.
CLEARLY_BELOW = 5
FIRST_VERDICT_SWEEP = 2  # so that its questions are others than the edits were asked
SMALLEST_FULL_BUDGET = 10  # calls; under a smaller one, only one sweep is held back for the verdict


def only_text(files: Files) -> str:
    [text] = files.values()
    return text


class WideJudge(Judge):
    """A judge that can vote on many edits to one file, each by itself."""

    scores_each_iteration = True  # or else only the original and the result are scored

    @abstractmethod
    def poll_edits(self, files: Files, patches: Sequence[Patch]) -> list[list[Vote]]:
        """The votes on each patch. Raises Unjudged, or Unfit."""

    @abstractmethod
    def poll_cost(self, edits: int) -> int:
        """The calls that `poll_edits` expects to make."""

    def decide(self, votes: Sequence[Vote], flags: Sequence[Flag]) -> Ruling:
        """Whether an edit with these votes is kept, held or lost. Raises Unjudged."""
        return with_doubts(count_votes(votes), votes, flags, may_cut=False)

    def conclude_on(self, original: Version, result: Version, patches: Sequence[Patch]) -> Verdict:
        """Like `conclude`, given the separate changes that the climb made to the original."""
        return self.conclude(original, result)

    def clearly_below(self, score: float, other: float) -> bool:
        return score < other - CLEARLY_BELOW

    def check_goal(self, files: Files) -> bool:
        """Answer the goal's checklist for this version. False where it cannot, or already has."""
        return False

    def hear_of(self, attempts: Sequence[Attempt]) -> None:
        """Learn what became of the edits so far."""


class RubricJudge(WideJudge):
    """Asks a model. With `sweeps`, an edit must win just so many, and all of them.

    Without, the judge makes as many as its own steadiness calls for.
    """

    def __init__(
        self,
        model: Model,
        assignment: Assignment,
        guards: Guards,
        memory: Memory,
        *,
        passes: int = 1,
        sweeps: int | None = None,
    ) -> None:
        assert assignment.rubric
        self.name = model.name
        self.calls = model.calls
        self.assignment = assignment
        self.rubric = assignment.rubric
        self.guards = guards
        self.memory = memory
        self.passes = passes
        self.sweeps = sweeps
        self.scorer = Scorer(model, self.rubric, assignment, memory)
        self.voter = Voter(model, assignment)
        memory.meet(model.name)
        verdict = 2 * (sweeps or 2) if self.calls.max_calls >= SMALLEST_FULL_BUDGET else 2
        gate = passes - 1 + 2 * (sweeps or 2)
        self.cost = Cost(baseline=passes, score=1, gate=gate, verdict=verdict)

    def guard(self, champion: Files, candidate: Files) -> None:
        self.guards(champion, candidate)

    def flags(self, champion: Files, candidate: Files) -> Sequence[Flag]:
        return self.guards.flags(champion, candidate)

    def score(self, files: Files, champion: Version | None) -> Score:
        # A candidate gets one pass here, and the rest at the gate if it comes first.
        return self.scorer.score(only_text(files), 1 if champion else self.passes)

    def check_goal(self, files: Files) -> bool:
        text = only_text(files)
        if self.assignment.goal.is_checked(text):
            return False
        self.scorer.with_checklist(text, text)
        return True

    def hear_of(self, attempts: Sequence[Attempt]) -> None:
        self.scorer.settled = [each for each in attempts if each.outcome in ("held", "refused")]

    def remarks(self, version: Version, final: bool) -> str:
        marks = Marks.of(version.score)
        if not final:
            return marks.table(self.rubric)
        wanted = plain(marks.missing_fact).rstrip(".")
        return f"To go further: {wanted}, with --context FILE." if wanted else ""

    # -- Edits

    @property
    def steadiness(self) -> str:
        return steadiness(self.memory.mirrors.values())

    def note_mirrors(self, occasion: object, votes: Sequence[Vote]) -> None:
        self.memory.mirrors[digest(occasion)] = mirror_tally(votes)

    def decide(self, votes: Sequence[Vote], flags: Sequence[Flag]) -> Ruling:
        bar = (2 * self.sweeps,) if self.sweeps else (1, *CAREFUL[1:])
        return with_doubts(count_votes(votes, bar), votes, flags, self.assignment.may_cut)

    def poll_cost(self, edits: int) -> int:
        return (self.sweeps or 1) * calls_for_a_sweep(edits, self.memory)

    def poll_edits(self, files: Files, patches: Sequence[Patch]) -> list[list[Vote]]:
        poll = Poll(self.voter, self.memory, files, patches, self.flags)
        poll.take(range(self.sweeps or 1), range(len(patches)))
        self.note_mirrors([files, patches], list(chain(*poll.votes)))
        if self.sweeps:
            return poll.votes
        bar = CAREFUL if self.steadiness in ("doubtful", "unsteady") else ONE_SWEEP
        sweep = 1
        with suppress(Spent):  # a small budget allows no second sweep
            while edits := [n for n, votes in enumerate(poll.votes) if needs_more(votes, bar)]:
                poll.take([sweep], edits)
                sweep += 1
        return poll.votes

    def gate(self, champion: Version, challenger: Version) -> Verdict:
        """One edit by itself. There are no decoys here, so it always takes two sweeps."""
        [(path, text)] = champion.files.items()
        new = only_text(challenger.files)
        flags = self.flags(champion.files, challenger.files)
        patch = sorted(chain(*separate_changes(text, new)))
        notes = self.assignment.first_draft(text)
        comparison = self.voter.comparison(path, Page(text, whole=True), patch, flags, notes)
        bar = (2 * self.sweeps,) if self.sweeps else CAREFUL
        jobs: list[Any] = [partial(self.vote_until_decided, comparison, bar, 0)]
        jobs += [partial(self.scorer.score, new)] * (self.passes - 1)
        votes, *passes = parallel(jobs)
        self.note_mirrors([text, new], votes)
        score = average(self.rubric, [challenger.score, *passes])
        verdict = self.decide(votes, flags)
        # The champion was picked for a high score, which may have been luck, so only a fresh score
        # can veto.
        if verdict.keep and self.clearly_below(score.value, champion.score.value):
            fresh = self.score(champion.files, None).value
            if self.clearly_below(score.value, fresh):
                verdict = Ruling(False, f"scored {score.value:g}, clearly below {fresh:g}", votes)
        return dataclasses.replace(verdict, score=score)

    def vote_until_decided(self, comparison: Comparison, bar: Bar, first: int) -> list[Vote]:
        """Sweep, up to two at a time, until the bar is cleared, out of reach or past the budget."""
        votes: list[Vote] = []
        while needs_more(votes, bar):
            wanted = math.ceil((wins_missing(votes, bar) or 0) / 2)
            affordable = int(min(wanted, 2, self.calls.spare / 2))
            if votes and not affordable:
                break
            start = first + len(votes) // 2
            votes += self.voter.sweep([comparison], range(start, start + max(1, affordable)))
        return votes

    # -- The final verdict

    def conclude(self, original: Version, result: Version) -> Verdict:
        patches = separate_changes(only_text(original.files), only_text(result.files))
        return self.conclude_on(original, result, patches)

    def conclude_on(self, original: Version, result: Version, patches: Sequence[Patch]) -> Verdict:
        """Compare the whole original with the whole of what these changes make of it."""
        [(path, text)] = original.files.items()
        patch = sorted(chain(*patches))
        flags = self.flags(original.files, {path: apply_patch(text, patch)})
        comparison = self.voter.comparison(path, Page(text), patch, flags)
        bar = (2 * self.sweeps,) if self.sweeps else VERDICT_BARS[self.steadiness]
        votes = self.vote_until_decided(comparison, bar, FIRST_VERDICT_SWEEP)
        if not needs_more(votes, bar):
            return count_votes(votes, bar)
        if self.steadiness == "unsteady":
            reason = "--max-calls allowed too few votes for a judge that contradicts itself"
            return Verdict(False, reason, votes)
        return count_votes(votes)  # all that the budget allowed
