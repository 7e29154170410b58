"""The judge that scores by test cases, gates case by case, and concludes on held-out cases."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby

from improve import Beaten, Cost, Files, Run, Score, Verdict, Version
from improve_suite.cases.cases import Case
from improve_suite.judging.duel import ROUNDS, Duel, confirm, part_points, points, settle
from improve_suite.judging.guarding import Guarded, Guarding
from improve_suite.running.analysis import (
    describe_worse,
    evidence_of,
    gather_evidence,
    marks_of,
    table,
)
from improve_suite.running.cache import Cache
from improve_suite.running.grader import (
    FULL,
    Grader,
    Result,
    Results,
    Tally,
    broken_cases,
    describe_errors,
    fixed_cases,
    mean_credit,
    tally,
)
from improve_suite.running.outputs import Group, save_outputs


class Prospect:
    """The best that a candidate can still do: full credit on every case that has not run yet."""

    def __init__(self, cases: int, criteria: int) -> None:
        self.most_parts = FULL * criteria
        self.best = Tally(FULL * cases, self.most_parts * cases)
        self.lock = threading.Lock()

    def add(self, result: Result) -> None:
        with self.lock:
            self.best = Tally(
                self.best.cases - FULL + result.points,
                self.best.parts - self.most_parts + result.part_points,
            )


class SuiteJudge(Guarded):
    """The score is the mean credit of `cases`, in percent. `held_out` runs only for the verdict."""

    concurrent = False  # the cases of one candidate share the workers

    def __init__(
        self,
        run: Run,
        grader: Grader,
        cases: Sequence[Case],
        held_out: Sequence[Case],
        cache: Cache,
        guards: Guarding | None = None,
    ) -> None:
        self.run = run
        self.grader = grader
        self.cases = cases
        self.held_out = held_out
        self.cache = cache
        self.guards = guards
        scorers = sum(criterion.is_scorer for criterion in grader.criteria)
        counts = {
            "case": len(cases),
            "assertion": len(grader.criteria) - scorers,
            "scorer": scorers,
        }
        parts = [counted(count, noun) for noun, count in counts.items() if count]
        self.name = f"{' and '.join(parts)}, under {grader.runner.title}"
        one_run = grader.calls_for(cases)
        self.cost = Cost(
            baseline=one_run,
            score=one_run,
            gate=2 * ROUNDS * grader.calls_per_case(cases),  # both versions on one case
            verdict=2 * grader.calls_for(held_out or cases),  # both versions, in the first round
        )

    def score(self, files: Files, champion: Version | None) -> Score:
        if champion is None:
            return self.score_baseline(files)
        return self.score_candidate(files, marks_of(champion))

    def score_baseline(self, files: Files) -> Score:
        results = self.cache.get(files)
        # An error from an attempt that never got its baseline may be the fault of a setup that
        # has since been mended, so that case is run again.
        done = {case_id for case_id, result in results.items() if not result.note}
        waiting = [case for case in self.cases if case.id not in done]
        record = partial(self.cache.put, files)
        results |= self.grader.assess(files, waiting, "score", record=record)
        self.grader.review(results.values())
        return self.to_score(results)

    def score_candidate(self, files: Files, standing: Results) -> Score:
        """Raises Beaten as soon as the candidate cannot beat the champion's `standing` results."""
        results = self.cache.get(files)
        to_beat = tally(standing)
        prospect = Prospect(len(self.cases), len(self.grader.criteria))
        for result in results.values():
            prospect.add(result)

        def record(case_id: str, result: Result) -> None:
            results[case_id] = result
            prospect.add(result)
            self.cache.put(files, case_id, result)

        def is_hopeless() -> bool:
            return prospect.best <= to_beat

        waiting = [case for case in self.cases if case.id not in results]
        # A win needs a case that the champion fails, so those go first.
        waiting.sort(key=lambda case: standing[case.id].points)
        batches = [waiting]
        if self.grader.in_batches:
            by_outcome = groupby(waiting, key=lambda case: standing[case.id].passed)
            batches = [list(batch) for _, batch in by_outcome]
        for batch in batches:
            self.grader.assess(files, batch, "score", record=record, enough=is_hopeless)
        if len(results) < len(self.cases):
            raise Beaten(
                f"dropped after {len(results)} of {len(self.cases)} cases, "
                f"since it could not win: {differences(standing, results)}"
            )
        return self.to_score(results)

    def to_score(self, results: Results) -> Score:
        evidence = gather_evidence(self.grader.criteria, self.cases, results)
        return Score(mean_credit(results), evidence=evidence, tiebreak=tally(results).parts / FULL)

    def gate(self, champion: Version, challenger: Version) -> Verdict:
        old = marks_of(champion)
        new = marks_of(challenger)
        if tally(new) <= tally(old):
            return Verdict(False, f"no gain: {differences(old, new)}")
        if tally(new).cases > tally(old).cases:
            measure = points
            unit = "cases"
        else:
            measure = part_points
            unit = "cases by assertions passed"

        # The first run picked these cases and this challenger, so only fresh runs count as proof.
        differing = [case for case in self.cases if measure(old[case.id]) != measure(new[case.id])]
        duel = Duel(self.grader, champion.files, challenger.files, differing, "gate")
        keep = confirm(duel, measure)
        latest = duel.new_runs[-1]
        for case_id, result in latest.items():
            self.cache.put(challenger.files, case_id, result)

        finding = "confirmed" if keep else "not confirmed"
        changes = duel.describe_changes(measure)
        reason = f"{finding} in {duel.describe_rounds()}; {unit}: {changes}"
        case_ids = [case.id for case in differing]
        vote = {"cases": case_ids, "runs": duel.rounds, "p": duel.p_value(measure)}
        return Verdict(keep, reason, [vote], self.to_score({**new, **latest}))

    def conclude(self, original: Version, result: Version) -> Verdict:
        if self.held_out:
            cases = self.held_out
            where = f"{len(self.held_out)} held-out cases"
        else:
            cases = self.cases
            where = "the climb's own cases, none held out"
        duel = Duel(self.grader, original.files, result.files, cases, "verdict")
        verdict = settle(
            duel,
            generalise=bool(self.held_out),
            harmless=not broken_cases(marks_of(original), marks_of(result)),
            affordable=self.affordable,
        )
        climbed = [self.cache.get(version.files) for version in (original, result)]
        groups = [
            Group("Held-out cases", self.held_out, duel.old_runs[0], duel.new_runs[0]),
            Group("Cases that were climbed", self.cases, *climbed),
        ]
        save_outputs(self.run.folder(), groups, self.grader.criteria)
        return replace(verdict, reason=f"on {where}: {verdict.reason}")

    def affordable(self, calls: int) -> bool:
        limit = self.run.settings.max_calls
        if not limit:
            return True
        return self.run.calls.made + calls <= limit

    def remarks(self, version: Version, final: bool) -> str:
        if final:
            return self.final_remarks(version)
        text = table({"passed": evidence_of(version)})
        errors = describe_errors(self.cache.get(version.files).values())
        if errors:
            text += f"\nErrors {errors}"
        return text

    def final_remarks(self, result: Version) -> str:
        state = self.run.state
        if not state or not state.keeps:
            return ""
        before = evidence_of(state.original)
        after = evidence_of(result)
        lines = [
            "",
            "On the cases that were climbed:",
            table({"original": before, "result": after}),
        ]
        if worse := describe_worse([before], [after]):
            lines.append(f"Warning: the result is worse on {worse}.")
        return "\n".join([*lines, ""])


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


def differences(old: Results, new: Results) -> str:
    return f"fixed {len(fixed_cases(old, new))}, broke {len(broken_cases(old, new))}"
