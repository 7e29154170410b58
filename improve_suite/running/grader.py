"""Running cases on a version, and grading their outputs."""

import math
import sys
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, redirect_stdout
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from improve import Files, parallel
from improve_suite.base.text import excerpt
from improve_suite.cases.cases import Case
from improve_suite.grading.checks import Check
from improve_suite.grading.criteria import Criterion, Output
from improve_suite.running.runners import Answer, Runner

FORMAT = 1  # of results as JSON: in the cache, and from `assess` and `compare`
KEPT_CHARACTERS = 20_000  # of an output, after it has been graded whole
STEP_CHARACTERS = 1000  # of a reply within a pipeline
NOTE_CHARACTERS = 600
FULL = 1000  # points for full credit. Points are whole, so that the tests on them can be exact.


@dataclass(frozen=True)
class Result:
    """One run of one case."""

    marks: Sequence[bool | None]  # for each assertion, whether it passed; None if it did not apply
    output: str = ""
    note: str = ""  # the runner's problem, or what the criteria raised
    scores: Sequence[float] = ()  # from each scorer
    reasons: Sequence[str] = ()  # what the criteria that gave less than full credit said
    steps: Sequence[str] = ()  # the replies to the earlier prompts of a pipeline
    ran: bool = True  # false where the note is the runner's problem

    @property
    def holds(self) -> bool:
        """Whether no assertion failed."""
        return False not in self.marks

    @property
    def points(self) -> int:
        """The case's credit: none where an assertion failed, and else the mean of its scores."""
        if not self.holds:
            return 0
        if not self.scores:
            return FULL
        return round(FULL * sum(self.scores) / len(self.scores))

    @property
    def passed(self) -> bool:
        return self.points == FULL

    @property
    def credits(self) -> list[float]:
        """From each criterion, in their order. One that did not apply takes nothing away."""
        return [*(float(mark is not False) for mark in self.marks), *self.scores]

    @property
    def part_points(self) -> int:
        """The points of each criterion by itself, added up."""
        return round(FULL * sum(self.credits))


Results = Mapping[str, Result]  # by case id


class Tally(NamedTuple):
    """The points of the cases, and those of their parts. Versions are ordered by this pair."""

    cases: int
    parts: int


def tally(results: Results) -> Tally:
    return Tally(
        cases=sum(result.points for result in results.values()),
        parts=sum(result.part_points for result in results.values()),
    )


def mean_credit(results: Results) -> float:
    """In percent. Without scorers, it is the share of the cases that passed."""
    return round(100 * tally(results).cases / FULL / len(results), 2)


def fixed_cases(old: Results, new: Results) -> list[str]:
    """The ids that gained credit. `new` may hold only some of the cases."""
    return [case_id for case_id in new if new[case_id].points > old[case_id].points]


def broken_cases(old: Results, new: Results) -> list[str]:
    """The ids that lost credit. `new` may hold only some of the cases."""
    return [case_id for case_id in new if new[case_id].points < old[case_id].points]


def describe_errors(results: Iterable[Result]) -> str:
    """How many results carry an error, and the first. Empty where none does."""
    notes = [result.note for result in results if result.note]
    if not notes:
        return ""
    return f"in {len(notes)} of the cases, such as: {notes[0]}"


@dataclass(frozen=True)
class Grader:
    runner: Runner
    criteria: Sequence[Criterion]  # the assertions, and then the scorers
    workers: int
    one_run_at_a_time: bool = False  # though the outputs are graded by all the workers
    in_batches: bool = False  # whether the runner pays for all the cases as soon as it is opened

    def calls_for(self, cases: Sequence[Case]) -> int:
        """The model calls that it takes to run and grade the cases once."""
        grading = sum(criterion.calls(case) for case in cases for criterion in self.criteria)
        return self.runner.calls_for(cases) + grading

    def calls_per_case(self, cases: Sequence[Case]) -> int:
        return math.ceil(self.calls_for(cases) / len(cases))

    def check(self, criterion: Criterion, output: Output, case: Case) -> Check:
        if not criterion.applies_to(case):
            return Check(None)
        if output.problem:
            return Check(0)
        return criterion.check(output, case)

    def grade(self, output: Output, case: Case) -> Result:
        marks: list[bool | None] = []
        scores = []
        reasons = []
        errors = []
        for criterion in self.criteria:
            check = self.check(criterion, output, case)
            if criterion.is_scorer:
                scores.append(round(FULL * (check.credit or 0)) / FULL)
            else:
                marks.append(None if check.credit is None else bool(check.credit))
            if check.reason and check.credit != 1:
                reasons.append(excerpt(f"{criterion.name}: {check.reason}", NOTE_CHARACTERS))
            if check.error:
                errors.append(check.error)
        return Result(
            marks,
            output=excerpt(output.text, KEPT_CHARACTERS),
            note=output.problem or excerpt("; ".join(errors), NOTE_CHARACTERS),
            scores=scores,
            reasons=reasons,
            steps=[excerpt(step, STEP_CHARACTERS) for step in output.steps],
            ran=not output.problem,
        )

    def assess(
        self,
        files: Files,
        cases: Sequence[Case],
        purpose: str,
        *,
        record: Callable[[str, Result], None] = lambda case_id, result: None,
        enough: Callable[[], bool] = lambda: False,
    ) -> dict[str, Result]:
        """Run the cases afresh, in order. Raises Unjudged where one cannot be run or graded.

        Each result goes to `record` as it arrives. No case is started once there is `enough`.
        """
        if not cases or enough():
            return {}
        results: dict[str, Result] = {}
        turn: AbstractContextManager[object] = nullcontext()
        if self.one_run_at_a_time:
            turn = threading.Lock()

        def run_case(answer: Answer, case: Case) -> None:
            with turn:
                if not self.in_batches and enough():
                    return
                output = answer(case)
            result = self.grade(output, case)
            results[case.id] = result
            record(case.id, result)

        # An assertion's stray print must not spoil --json.
        with self.runner.open(files, cases, purpose) as answer, redirect_stdout(sys.stderr):
            parallel([partial(run_case, answer, case) for case in cases], self.workers)
        return {case.id: results[case.id] for case in cases if case.id in results}

    def review(self, results: Iterable[Result]) -> None:
        """Raise where the results of a whole assessment point to a fault in the setup."""
        self.runner.review(["" if result.ran else result.note for result in results])
