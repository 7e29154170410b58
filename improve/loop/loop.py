"""The loop: iterations until something says stop, and then the final verdict."""

from __future__ import annotations

import dataclasses
import math
from contextlib import suppress
from copy import deepcopy

from improve.base.errors import InputError, Refused, RunFailed, Spent, Unjudged
from improve.base.safe_text import number
from improve.base.settings import run_file
from improve.base.vocabulary import Verdict, Version
from improve.judging.decoys import Unfit
from improve.judging.judge import WideJudge
from improve.loop.files import FilesIteration, FilesJudge
from improve.loop.iteration import Iteration, Setup
from improve.loop.narrow import NarrowIteration
from improve.loop.turn import Turn
from improve.loop.wide import WideIteration
from improve.reporting.report import CRASH_LIMIT, STOPS
from improve.store.state import VERDICTS
from improve.text.anchors import carry_over


class Loop:
    """Runs iterations until something says stop, and then gives the final verdict."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.judge = setup.judge
        self.settings = setup.settings
        self.ledger = setup.ledger
        self.calls = setup.calls
        self.journal = setup.journal
        self.console = setup.console
        self.report = setup.report

    def run(self) -> str:
        """Returns the stop reason. Raises RunFailed where the climb cannot go on."""
        try:
            stop = self.climb()
        except Spent as spent:
            stop = str(spent)
        except (Unjudged, Refused) as error:
            raise RunFailed(
                f"The baseline could not be scored: {error}. Check the judge, then run this again."
            ) from error
        except Unfit:
            self.journal.clear()  # or a better model of the same name would never be asked
            raise
        if self.ledger.saved:
            self.conclude(stop)
        if stop in STOPS:  # where a budget ran out, the unfinished iteration's replies stay
            self.journal.clear()
        return stop

    def climb(self) -> str:
        """Each iteration proposes edits, has them judged, and commits those that win."""
        self.report.expectation(self.judge.cost, self.iteration().cost())
        if not self.ledger.saved:
            self.score_baseline()
        if self.ledger.state.unmeasured:
            self.measure_again()
        self.show_checklist()
        resumed_at = self.ledger.next_iteration()
        self.calls.reserve = self.judge.cost.verdict
        if self.scores_only_at_the_end:
            self.calls.reserve += self.judge.cost.baseline
        while not (stop := self.stop_reason(resumed_at)):
            iteration = self.iteration()
            self.calls.afford(iteration.cost() - self.journal.paid_for)
            row = iteration.run()
            self.report.row(row)
            self.journal.clear()
            if row.status == "keep":
                self.retire_repaired()
        return stop

    def iteration(self) -> Iteration:
        self.ledger.check_kind(by_file=isinstance(self.judge, FilesJudge))
        if isinstance(self.judge, FilesJudge):
            return FilesIteration(self.setup)
        if self.settings.edits == 1:
            return NarrowIteration(self.setup)
        if not isinstance(self.judge, WideJudge) or len(self.setup.artifact.files) > 1:
            raise InputError("This climb keeps one edit in an iteration. Leave `edits` at 1.")
        return WideIteration(self.setup, [Turn(self.setup)])

    @property
    def scores_only_at_the_end(self) -> bool:
        return isinstance(self.judge, WideJudge) and not self.judge.scores_each_iteration

    def score_baseline(self) -> None:
        self.console.step("Scoring the baseline")
        files = self.setup.artifact.files
        baseline = Version(files, self.judge.score(files, None))
        self.report.row(self.ledger.start(baseline, self.judge.minimize))
        self.console.say(self.judge.remarks(baseline, final=False))

    def measure_again(self) -> None:
        """Score the texts that the author has changed."""
        self.console.step("Scoring the text as it now stands")
        state = self.ledger.state
        champion = Version(state.champion.files, self.judge.score(state.champion.files, None))
        original = state.original
        if not state.has_result:
            original = champion
        elif "original" in state.unmeasured:
            original = Version(original.files, self.judge.score(original.files, None))
        memory = deepcopy(self.ledger.memory)
        self.ledger.amend(original=original, champion=champion, unmeasured=(), memory=memory)
        self.console.say(f"The text on the branch now scores {number(champion.score.value)}.")

    def show_checklist(self) -> None:
        state = self.ledger.state
        if state.checklist and not state.is_by_file and not state.verdict:
            items = [f"  - {item.text}" for item in state.checklist]
            self.console.say("\n".join(["The goal, as a checklist:", *items]))

    def retire_repaired(self) -> None:
        """A held edit waits no longer once a keep has rewritten its passage."""
        state = self.ledger.state
        attempts = list(state.attempts)
        for index, places in state.anchors.items():
            attempt = attempts[int(index)]
            if attempt.outcome != "held" or attempt.iteration == state.iterations:
                continue
            files = state.champion.files
            if any(carry_over(places[path], files.get(path, "")) is None for path in places):
                reason = f"a later edit took its place; it was held, since it {attempt.reason}"
                attempts[int(index)] = dataclasses.replace(attempt, outcome="lost", reason=reason)
        if attempts != list(state.attempts):
            self.ledger.amend(attempts=attempts)

    def stop_reason(self, resumed_at: int) -> str:
        state = self.ledger.state
        latest = [row.status for row in state.rows[resumed_at:][-CRASH_LIMIT:]]
        if latest.count("crash") == CRASH_LIMIT:
            return "crashes"
        with suppress(FileNotFoundError):
            run_file(self.settings, "stop").unlink()
            return "stop-file"
        has_just_been_asked_again = state.allowed_from == self.ledger.next_iteration()
        if self.reached_threshold() and not has_just_been_asked_again:
            return "threshold"
        if state.iterations_used >= self.settings.max_iterations:
            return "max-iterations"
        if state.discards_since_keep >= self.settings.patience:
            return "plateau"
        return ""

    def reached_threshold(self) -> bool:
        if self.settings.threshold is None or isinstance(self.judge, FilesJudge):
            return False  # file by file, each stops at the threshold by itself
        score = self.ledger.state.score
        if score is None or self.ledger.state.goal_met is False:
            return False
        if self.ledger.state.minimize:
            return score <= self.settings.threshold
        return score >= self.settings.threshold

    def conclude(self, stop: str) -> None:
        """Measure what is left, and have the whole result compared with the original."""
        state = self.ledger.state
        self.calls.deadline = math.inf
        if self.scores_only_at_the_end:
            self.calls.reserve = self.judge.cost.verdict
        if state.has_result and not state.verdict:
            with suppress(Unjudged, Spent):  # which leaves it unmeasured, and the summary says so
                if state.score is None and self.scores_only_at_the_end:
                    self.score_result()
                self.iteration().check_goal()
        self.calls.reserve = 0
        self.ledger.conclude(self.final_verdict() if self.can_conclude(stop) else None)

    def score_result(self) -> None:
        """For a judge that scores no iteration: the last row gets the result's score."""
        self.console.step("Scoring the result")
        state = self.ledger.state
        score = self.judge.score(state.champion.files, None)
        rows = list(state.rows)
        last = max(n for n, row in enumerate(rows) if row.commit)
        if rows[last].score is None and rows[last].commit == state.tip:
            earlier = [row.score for row in rows if row.commit and row.score is not None]
            delta = round(score.value - earlier[-1], 12)
            rows[last] = dataclasses.replace(rows[last], score=score.value, delta=delta)
        self.ledger.amend(champion=Version(state.champion.files, score), unmeasured=(), rows=rows)

    def can_conclude(self, stop: str) -> bool:
        """Where an outage or a budget let nothing be judged, there is no evidence either way."""
        state = self.ledger.state
        if state.unmeasured:
            return bool(state.verdict)
        if state.has_result or state.verdict:
            return True
        judged = any(row.status != "crash" for row in state.rows[max(1, state.allowed_from) :])
        return stop != "crashes" and (judged or stop in STOPS)

    def final_verdict(self) -> Verdict:
        state = self.ledger.state
        if state.verdict:
            return state.verdict
        if not state.has_result:
            since = " since your own changes" if state.first else ""
            return Verdict(False, f"nothing was kept{since}")
        self.console.step("Comparing the result with the original")
        try:
            verdict = self.iteration().conclude()
        except (Unjudged, Spent) as error:
            raise RunFailed(
                f"There is no final verdict ({error}). The keeps are safe: run this again."
            ) from error
        self.console.event(
            "verdict", verdict=VERDICTS[verdict.keep], reason=verdict.reason, votes=verdict.votes
        )
        return verdict
