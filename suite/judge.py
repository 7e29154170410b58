"""The judge that scores by test cases, gates case by case, and gives its verdict on cases that chose nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from improve import Beaten, Cost, Files, Judge, Run, Score, Verdict, Version

from .analysis import evidence, marks_in, table
from .cases import Case
from .grading import Cache, Grader, Result, Results, tally
from .stats import chance

ROUNDS = 4  # the fewest fresh runs in which one steady case can pass the levels below: 1 chance in 70
GATE_LEVEL = 0.02
# The verdict looks twice, after one run and after all of them. The two levels add up to 5%.
FIRST_LEVEL, SECOND_LEVEL = 0.032, 0.018
SPREAD_LEVEL = 0.05  # that the cases which gained outnumber those which lost

Measure = Callable[[Result], int]


def passes(result: Result) -> int:
    return int(result.passed)


def assertions_passed(result: Result) -> int:
    return sum(result.marks)


@dataclass
class Duel:
    """Fresh runs of two versions on the same cases."""

    grader: Grader
    versions: tuple[Files, Files]
    cases: Sequence[Case]
    purpose: str
    old: list[Results] = field(default_factory=list)
    new: list[Results] = field(default_factory=list)

    def play(self) -> None:
        """Run both once more. They take turns to go first, so that drift favours neither."""
        turn = len(self.old)
        sides = list(zip(self.versions, (self.old, self.new), strict=True))
        for files, runs in reversed(sides) if turn % 2 else sides:
            runs.append(self.grader.assess(files, self.cases, f"{self.purpose} {turn}"))

    def groups(self, measure: Measure = passes) -> list[tuple[list[int], list[int]]]:
        return [
            ([measure(run[case.id]) for run in self.old], [measure(run[case.id]) for run in self.new])
            for case in self.cases
        ]

    def gains(self, measure: Measure = passes) -> list[int]:
        return [sum(new) - sum(old) for old, new in self.groups(measure)]

    def changes(self, measure: Measure = passes) -> str:
        gains = self.gains(measure)
        return f"{sum(gain > 0 for gain in gains)} better, {sum(gain < 0 for gain in gains)} worse"

    def runs(self) -> str:
        return f"{len(self.old)} fresh run{'s' * (len(self.old) > 1)}"


def settle(duel: Duel, *, generalise: bool, harmless: bool = True, affordable: Callable[[int], bool]) -> Verdict:
    """Play a duel until it shows whether the new version passes more cases. Chance says so at most 5% of the time.

    To `generalise`, a gain that merely repeats is not enough, for a steady model can be lucky in its cases too: it
    must also be spread over enough cases, or have broken none here and been `harmless` elsewhere.
    """
    duel.play()
    p, doubt = chance(duel.groups()), "that is within chance"
    keep = p <= FIRST_LEVEL
    if not keep and sum(duel.gains()) > 0:
        if affordable(2 * len(duel.cases) * (ROUNDS - 1)):
            for _ in range(ROUNDS - 1):
                duel.play()
            p = chance(duel.groups())
            keep = p <= SECOND_LEVEL
        else:
            doubt += ", and --max-calls leaves no room for repeats"
        spread = chance(([0], [gain]) for gain in duel.gains())
        if keep and generalise and spread > SPREAD_LEVEL and not (harmless and min(duel.gains()) >= 0):
            keep, p, doubt = False, spread, "too few cases gained to outweigh those that broke"
    before, after = (
        100 * sum(tally(run)[0] for run in runs) / (len(runs) * len(duel.cases)) for runs in (duel.old, duel.new)
    )
    reason = f"{before:.0f}% -> {after:.0f}% in {duel.runs()} ({duel.changes()}, p = {p:.2g})"
    vote = {"cases": len(duel.cases), "runs": len(duel.old), "before": before, "after": after, "p": p}
    return Verdict(keep, reason if keep or after <= before else f"{reason}: {doubt}", [vote])


class SuiteJudge(Judge):
    """The score is the pass rate on `cases`, in percent. `held_out` is run for the final verdict alone."""

    concurrent = False  # the cases of one candidate share the workers

    def __init__(
        self,
        run: Run,
        grader: Grader,
        cases: Sequence[Case],
        held_out: Sequence[Case],
        cache: Cache,
        guards: Callable[[Files, Files], None],
    ) -> None:
        self.run, self.grader, self.cache, self.guards = run, grader, cache, guards
        self.cases, self.held_out = cases, held_out
        self.name = f"{len(cases)} cases and {len(grader.assertions)} assertions, under {grader.runner.name}"
        each = grader.runner.calls_per_case
        self.cost = Cost(each * len(cases), each * len(cases), each * 2 * ROUNDS, each * 2 * len(held_out or cases))

    def guard(self, champion: Files, candidate: Files) -> None:
        self.guards(champion, candidate)

    def score(self, files: Files, champion: Version | None) -> Score:
        results = self.cache.get(files)
        if not champion:
            return self.baseline(files, results)
        standing, count = marks_in(champion.score.evidence), len(self.grader.assertions)
        bar = tally(standing)

        def record(case_id: str, result: Result) -> None:
            results[case_id] = result
            self.cache.put(files, case_id, result)

        def hopeless() -> bool:
            so_far = dict(results)
            (cases, assertions), left = tally(so_far), len(self.cases) - len(so_far)
            return (cases + left, assertions + left * count) <= bar

        # A win needs a case that the champion fails, so those go first.
        waiting = sorted((case for case in self.cases if case.id not in results), key=lambda c: standing[c.id].passed)
        self.grader.assess(files, waiting, "score", record=record, enough=hopeless)
        if len(results) < len(self.cases):
            changes = differences(standing, results)
            raise Beaten(f"dropped after {len(results)} of {len(self.cases)} cases, since it could not win: {changes}")
        return self.scored(results)

    def baseline(self, files: Files, results: dict[str, Result]) -> Score:
        # A failure from an attempt that never got its baseline may be the setup's, since mended, so it is run again.
        waiting = [case for case in self.cases if case.id not in results or results[case.id].note]
        results |= self.grader.assess(files, waiting, "score", record=partial(self.cache.put, files))
        self.grader.review(results)
        return self.scored(results)

    def scored(self, results: Results) -> Score:
        cases, assertions = tally(results)
        found = evidence(self.grader.assertions, self.cases, results)
        return Score(round(100 * cases / len(self.cases), 2), evidence=found, tiebreak=assertions)

    def gate(self, champion: Version, challenger: Version) -> Verdict:
        old, new = marks_in(champion.score.evidence), marks_in(challenger.score.evidence)
        if tally(new) <= tally(old):
            return Verdict(False, f"no gain: {differences(old, new)}")
        measure = passes if tally(new)[0] > tally(old)[0] else assertions_passed
        # The first run picked these cases and this challenger, so only fresh runs count as proof.
        differing = [case for case in self.cases if measure(old[case.id]) != measure(new[case.id])]
        duel = Duel(self.grader, (champion.files, challenger.files), differing, "gate")
        keep = False
        while not keep and len(duel.old) < ROUNDS:
            duel.play()
            if sum(duel.gains(measure)) <= 0 or sum(duel.gains()) < 0:
                break
            keep = chance(duel.groups(measure)) <= GATE_LEVEL
        for case_id, result in duel.new[-1].items():
            self.cache.put(challenger.files, case_id, result)
        what = "cases" if measure is passes else "cases by assertions passed"
        reason = f"{'confirmed' if keep else 'not confirmed'} in {duel.runs()}; {what}: {duel.changes(measure)}"
        vote = {"cases": [c.id for c in differing], "runs": len(duel.old), "p": chance(duel.groups(measure))}
        return Verdict(keep, reason, [vote], self.scored({**new, **duel.new[-1]}))

    def conclude(self, original: Version, result: Version) -> Verdict:
        old, new = marks_in(original.score.evidence), marks_in(result.score.evidence)
        duel = Duel(self.grader, (original.files, result.files), self.held_out or self.cases, "verdict")
        harmless = all(new[case_id].passed for case_id in old if old[case_id].passed)
        verdict = settle(duel, generalise=bool(self.held_out), harmless=harmless, affordable=self.affordable)
        where = f"{len(self.held_out)} held-out cases" if self.held_out else "the climb's own cases, none held out"
        return replace(verdict, reason=f"on {where}: {verdict.reason}")

    def affordable(self, runs: int) -> bool:
        limit = self.run.settings.max_calls
        return not limit or self.run.calls.made + runs * self.grader.runner.calls_per_case <= limit

    def remarks(self, version: Version, final: bool) -> str:
        if not final:
            notes = [result.note for result in self.cache.get(version.files).values() if result.note]
            warning = f"\nErrors in {len(notes)} of the cases, such as: {notes[0]}" if notes else ""
            return table({"passed": version.score.evidence}) + warning
        if not self.run.state or not self.run.state.keeps:
            return ""
        columns = {"original": self.run.state.original.score.evidence, "result": version.score.evidence}
        return f"\nOn the cases that were climbed:\n{table(columns)}\n"


def differences(old: Results, new: Results) -> str:
    fixed = sum(result.passed > old[case_id].passed for case_id, result in new.items())
    broken = sum(result.passed < old[case_id].passed for case_id, result in new.items())
    return f"fixed {fixed}, broke {broken}"
