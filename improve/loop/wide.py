"""An iteration that keeps many edits: each file takes a turn, and the winners are committed."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Sequence

from improve.base.errors import Unjudged
from improve.base.safe_text import brief
from improve.base.vocabulary import Attempt, Row, Score, Verdict
from improve.loop.iteration import Iteration, Setup, in_play
from improve.loop.turn import Turn
from improve.store.ledger import Commit


class WideIteration(Iteration):
    """With one file, there is one turn."""

    def __init__(self, setup: Setup, turns: Sequence[Turn]) -> None:
        super().__init__(setup)
        self.turns = turns
        self.taken: dict[Turn, tuple[list[Commit], list[Attempt]]] = {}

    def cost(self) -> int:
        """That of one turn, since it takes only as many as the budget covers."""
        return self.turns[0].cost()

    def run(self) -> Row:
        [turn] = self.turns
        try:
            turn.take()
        except Unjudged as error:
            for fix in in_play(turn.fixes):
                fix.end("waiting", error)
            turn.anchor_held(turn.fixes, len(self.state.attempts))
            return self.crash(error, turn.attempts())
        self.taken[turn] = turn.commits(), turn.attempts()
        return self.commit(turn.score_after() if turn.is_scored else None)

    def conclude(self) -> Verdict:
        [turn] = self.turns
        return turn.conclude()

    def commit(self, score: Score | None) -> Row:
        """Log the iteration at the score after it, if that was measured."""
        attempts: list[Attempt] = []
        commits: list[Commit] = []
        for turn in self.turns:  # in the order of the files, whichever finished first
            if turn in self.taken:
                turn.anchor_held(turn.fixes, len(self.state.attempts) + len(attempts))
                commits += self.taken[turn][0]
                attempts += self.taken[turn][1]
        fates = Counter(attempt.outcome for attempt in attempts)
        tally = ", ".join(f"{count} {outcome}" for outcome, count in fates.items())
        before = self.state.score
        if not commits:
            row = Row(
                self.number,
                "",
                before,
                None if before is None else 0,
                "discard",
                "no edit was kept",
            )
            return self.ledger.record(dataclasses.replace(row, reason=tally), attempts)
        description = brief(commits[0].attempt.description, 100) or "edit"
        if len(commits) > 1:
            description = f"{brief(description, 70)}, and {len(commits) - 1} more"
        row = Row(
            self.number, "", None, None, "keep", description, reason=tally, edits=len(commits)
        )
        if score and before is not None:
            row = dataclasses.replace(row, score=score.value, delta=round(score.value - before, 12))
        return self.ledger.keep(row, attempts, commits, score)
