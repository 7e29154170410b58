"""Fresh runs of two versions on the same cases, until they show whether the new one is better."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from improve import Files, Verdict
from improve_suite.cases.cases import Case
from improve_suite.judging.stats import Samples, chance
from improve_suite.running.analysis import describe_worse, gather_evidence
from improve_suite.running.grader import FULL, Grader, Result, Results, tally

ROUNDS = 4  # the fewest fresh runs in which one steady case can pass these levels: 1 chance in 70
GATE_LEVEL = 0.02
# The verdict looks twice, after one run and after all of them. The two levels add up to 5%.
FIRST_LEVEL = 0.032
SECOND_LEVEL = 0.018
SPREAD_LEVEL = 0.05  # for the test that the cases which gained outnumber those which lost

WITHIN_CHANCE = "that is within chance"

Measure = Callable[[Result], int]


def points(result: Result) -> int:
    return result.points


def part_points(result: Result) -> int:
    return result.part_points


@dataclass
class Duel:
    """Two versions, and the results of each round that they have played."""

    grader: Grader
    old: Files
    new: Files
    cases: Sequence[Case]
    purpose: str
    old_runs: list[Results] = field(default_factory=list)
    new_runs: list[Results] = field(default_factory=list)

    @property
    def rounds(self) -> int:
        return len(self.old_runs)

    def play(self) -> None:
        """Run both once more. They take turns to go first, so that drift favours neither."""
        purpose = f"{self.purpose} {self.rounds}"
        sides = [(self.old, self.old_runs), (self.new, self.new_runs)]
        if self.rounds % 2 == 1:
            sides.reverse()
        for files, runs in sides:
            runs.append(self.grader.assess(files, self.cases, purpose))

    def samples(self, measure: Measure) -> list[Samples]:
        """For each case, what the two versions measured in every round."""
        found: list[Samples] = []
        for case in self.cases:
            old = [measure(results[case.id]) for results in self.old_runs]
            new = [measure(results[case.id]) for results in self.new_runs]
            found.append((old, new))
        return found

    def gains(self, measure: Measure = points) -> list[int]:
        """For each case, the new version's lead over all the rounds."""
        return [sum(new) - sum(old) for old, new in self.samples(measure)]

    def p_value(self, measure: Measure = points) -> float:
        return chance(self.samples(measure))

    def describe_changes(self, measure: Measure = points) -> str:
        gains = self.gains(measure)
        better = sum(gain > 0 for gain in gains)
        worse = sum(gain < 0 for gain in gains)
        return f"{better} better, {worse} worse"

    def describe_worse(self) -> str:
        """The assertions and scorers on which the new version did worse."""
        criteria = self.grader.criteria
        before = [gather_evidence(criteria, self.cases, results) for results in self.old_runs]
        after = [gather_evidence(criteria, self.cases, results) for results in self.new_runs]
        return describe_worse(before, after)

    def describe_rounds(self) -> str:
        if self.rounds == 1:
            return "1 fresh run"
        return f"{self.rounds} fresh runs"


def confirm(duel: Duel, measure: Measure) -> bool:
    """The gate: play until the new version's lead is beyond chance, or until it has none."""
    for _ in range(ROUNDS):
        duel.play()
        is_ahead = sum(duel.gains(measure)) > 0
        has_less_credit = sum(duel.gains(points)) < 0
        if not is_ahead or has_less_credit:
            return False
        if duel.p_value(measure) <= GATE_LEVEL:
            return True
    return False


def settle(
    duel: Duel,
    *,
    generalise: bool,
    harmless: bool = True,
    affordable: Callable[[int], bool] = lambda calls: True,
) -> Verdict:
    """The verdict: whether the new version earns more credit. Chance says so in at most 5%.

    To `generalise`, a gain that merely repeats is not enough, for a steady model can be lucky in
    its cases too. The gain must also be spread over enough cases, or have broken none here and
    been `harmless` elsewhere. `affordable` says whether so many more model calls fit the budget.
    """
    duel.play()
    p = duel.p_value()
    if p <= FIRST_LEVEL:
        return verdict_on(duel, p)
    if sum(duel.gains()) <= 0:
        return verdict_on(duel, p, doubt=WITHIN_CHANCE)

    repeats = ROUNDS - 1
    if not affordable(2 * duel.grader.calls_for(duel.cases) * repeats):
        doubt = f"{WITHIN_CHANCE}, and --max-calls leaves no room for repeats"
        return verdict_on(duel, p, doubt=doubt)
    for _ in range(repeats):
        duel.play()
    p = duel.p_value()
    if p > SECOND_LEVEL:
        return verdict_on(duel, p, doubt=WITHIN_CHANCE)

    broke_nothing = harmless and min(duel.gains()) >= 0
    if generalise and not broke_nothing:
        # Here each case counts once, however often it was run.
        spread = chance(([0], [gain]) for gain in duel.gains())
        if spread > SPREAD_LEVEL:
            doubt = "too few cases gained to outweigh those that broke"
            return verdict_on(duel, spread, doubt=doubt)
    return verdict_on(duel, p)


def verdict_on(duel: Duel, p: float, *, doubt: str = "") -> Verdict:
    """A keep, unless there is a doubt. The doubt is told only where the figures show a rise."""
    before = mean_percent(duel.old_runs)
    after = mean_percent(duel.new_runs)
    reason = (
        f"{before:.0f}% -> {after:.0f}% in {duel.describe_rounds()} "
        f"({duel.describe_changes()}, p = {p:.2g})"
    )
    if doubt and after > before:
        reason += f": {doubt}"
    if worse := duel.describe_worse():
        reason += f"; worse on {worse}"
    vote = {"cases": len(duel.cases), "runs": duel.rounds, "before": before, "after": after, "p": p}
    return Verdict(not doubt, reason, [vote])


def mean_percent(runs: Sequence[Results]) -> float:
    credit = sum(tally(results).cases for results in runs) / FULL
    return 100 * credit / sum(len(results) for results in runs)
