"""An iteration that keeps one edit: mutate, score, gate, commit."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from functools import partial

from improve.base.errors import Beaten, Refused, Spent, Unjudged
from improve.base.safe_text import brief, digest, lf, number
from improve.base.threads import parallel
from improve.base.vocabulary import Attempt, Candidate, Row, Score, Verdict, Version
from improve.judging.votes import Ruling
from improve.loop.iteration import Draft, Iteration, in_play
from improve.proposing.proposer import still_applies
from improve.reporting.report import explain
from improve.store.ledger import Commit
from improve.store.state import State


def runners_up(state: State) -> list[Candidate]:
    """The candidates that beat the last champion's score, and were passed over for a keep."""
    last = state.rows[-1]
    if last.status != "keep":
        return []
    text = lf("\n".join(state.champion.files.values()))
    candidates = []
    for attempt in state.attempts:
        is_spare = attempt.iteration == last.iteration and attempt.outcome == "spare"
        if is_spare and still_applies(attempt, text):
            candidates.append(Candidate(attempt.description, attempt.edits))
    return candidates


class NarrowIteration(Iteration):
    """Scores a few candidates, and keeps the best if it wins the gate."""

    def cost(self) -> int:
        return 1 + self.settings.candidates * self.judge.cost.score + self.judge.cost.gate

    def run(self) -> Row:
        """Mutate, score, gate, commit."""
        drafts = self.prepare(runners_up(self.ledger.state))  # these cost no proposal
        try:
            if not in_play(drafts):
                drafts = self.prepare(self.mutate())
            self.tell_the_judge(drafts)
            self.score(in_play(drafts))
            challenger = self.pick(drafts)
            verdict = self.gate(challenger)
        except Unjudged as error:
            return self.crash(error, self.attempts(drafts))
        return self.commit(drafts, challenger, verdict)

    def mutate(self) -> Sequence[Candidate]:
        candidates = self.propose(self.settings.candidates)
        if not candidates:
            raise Spent("exhausted")
        return candidates

    def prepare(self, candidates: Sequence[Candidate]) -> list[Draft]:
        """Apply and guard each candidate. One that fails either is refused, and the rest go on."""
        state = self.ledger.state
        judged = {digest(state.original.files)}
        for attempt in state.history:
            if attempt.outcome in ("kept", "lost", "held", "outscored"):
                judged.add(attempt.digest)

        drafts = [Draft(candidate) for candidate in candidates]
        for draft in drafts:
            try:
                files = draft.apply_to(self.champion.files)
                self.refuse_unwanted(draft.candidate, files)
                fingerprint = digest(files)
                if fingerprint in judged:
                    raise Refused("repeats a text that was already judged")
                judged.add(fingerprint)
                self.guard(self.champion.files, files)
                draft.files = files
            except Refused as refusal:
                draft.end("refused", refusal)
        return drafts

    def score(self, drafts: Sequence[Draft]) -> None:
        self.step("scoring")
        workers = self.settings.workers if self.judge.concurrent else 1
        parallel([partial(self.measure, draft) for draft in drafts], workers)

    def measure(self, draft: Draft) -> None:
        try:
            score = self.judge.score(draft.files, self.champion)
            if not math.isfinite(score.value):
                raise Unjudged(f"the score is {score.value}")
            draft.score = score
        except Beaten as error:
            draft.end("outscored", error)
        except Refused as error:
            draft.end("refused", error)
        except Unjudged as error:
            draft.end("failed", error)

    def rank(self, score: Score | None) -> tuple[float, float]:
        """Higher is better, whichever way the judge counts."""
        if not score:
            return -math.inf, 0
        if self.judge.minimize:
            return -score.value, score.tiebreak
        return score.value, score.tiebreak

    def pick(self, drafts: Sequence[Draft]) -> Draft:
        """Choose the challenger, and end the others. Raises Unjudged where none was measured."""
        to_beat = self.champion.score
        for draft in drafts:
            if not draft.score:
                continue
            scored = (
                f"scored {number(draft.score.value)} against the champion's {number(to_beat.value)}"
            )
            if self.rank(draft.score) > self.rank(to_beat):
                draft.end("spare", f"{scored}, but another was gated; it may be offered again")
            else:
                draft.end("outscored", f"{scored}, so it was not gated")
        measured = [draft for draft in drafts if draft.outcome in ("spare", "outscored")]
        if not measured:
            raise Unjudged("; ".join(dict.fromkeys(draft.reason for draft in drafts)))
        return max(measured, key=lambda draft: self.rank(draft.score))

    def gate(self, challenger: Draft) -> Verdict:
        self.step("gating")
        if not challenger.score:  # it was beaten before it had one
            return Verdict(False, challenger.reason)
        try:
            verdict = self.judge.gate(self.champion, Version(challenger.files, challenger.score))
        except Unjudged as error:
            challenger.end("failed", error)
            raise
        challenger.score = verdict.score or challenger.score
        challenger.end("kept" if verdict.keep else "lost", verdict.reason)
        if isinstance(verdict, Ruling):
            challenger.take_note_of(verdict)
        elif verdict.keep:
            flags = self.judge.flags(self.champion.files, challenger.files)
            challenger.cautions = [flag.warning for flag in flags]
        return verdict

    def commit(self, drafts: Sequence[Draft], challenger: Draft, verdict: Verdict) -> Row:
        """Log the challenger at its own score, and commit it if it won."""
        for vote in verdict.votes:
            self.console.event("vote", iteration=self.number, vote=vote)
        self.anchor_held(drafts, len(self.state.attempts))
        attempts = self.attempts(drafts, challenger)
        description = brief(challenger.candidate.description, 100) or "edit"
        row = Row(self.number, "", None, None, "discard", description, reason=verdict.reason)
        if not challenger.score:
            return self.ledger.record(row, attempts)

        before = self.champion.score.value
        after = challenger.score.value
        row = dataclasses.replace(row, score=after, delta=round(after - before, 12))
        if challenger.outcome == "held":
            row = dataclasses.replace(row, reason=f"held, since it {verdict.reason}")
        if not verdict.keep:
            return self.ledger.record(row, attempts)

        row = dataclasses.replace(row, status="keep")
        trailers = self.trailers(f"{number(before)} -> {number(after)}")
        cautions = challenger.cautions
        body = "\n".join([explain(verdict), *challenger.notes()])
        message = f"{description}\n\n{body}\n\n{trailers}"
        attempt = challenger.as_attempt(self.number)
        if cautions:
            self.setup.report.edit(attempt, cautions)
        commit = Commit(challenger.files, message, attempt, cautions=cautions)
        return self.ledger.keep(row, attempts, [commit], challenger.score)

    def attempts(self, drafts: Sequence[Draft], challenger: Draft | None = None) -> list[Attempt]:
        """What became of each draft. All but the challenger, which has the row, get a line."""
        waited = [candidate.edits for candidate in runners_up(self.ledger.state)]
        attempts = []
        for draft in drafts:
            attempts.append(self.attempt(draft))
            still_waits = draft.outcome == "spare" and draft.candidate.edits in waited
            if draft is not challenger and not still_waits:
                self.setup.report.edit(attempts[-1])
        return attempts
