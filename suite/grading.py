"""Running cases on a version, and grading their outputs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from improve import Files, parallel

from .assertions import Assertion
from .cases import Case
from .runners import Answer, Output, Runner
from .text import excerpt

FORMAT = 1  # of results as JSON: in the cache, and from `assess` and `compare`
KEPT_CHARACTERS = 20_000  # of an output, after it has been graded whole
NOTE_CHARACTERS = 600


@dataclass(frozen=True)
class Result:
    """One run of one case."""

    marks: Sequence[bool]  # for each assertion, whether it passed
    output: str = ""
    note: str = ""  # the runner's problem, or what the assertions raised

    @property
    def passed(self) -> bool:
        return all(self.marks)


Results = Mapping[str, Result]  # by case id


class Tally(NamedTuple):
    """How many cases and how many assertions passed. Versions are ordered by this pair."""

    cases: int
    assertions: int


def tally(results: Results) -> Tally:
    return Tally(
        cases=sum(result.passed for result in results.values()),
        assertions=sum(sum(result.marks) for result in results.values()),
    )


def pass_rate(results: Results) -> float:
    """The share of cases that passed, in percent."""
    return round(100 * tally(results).cases / len(results), 2)


def fixed_cases(old: Results, new: Results) -> list[str]:
    """The ids that failed and now pass. `new` may hold only some of the cases."""
    return [case_id for case_id in new if new[case_id].passed and not old[case_id].passed]


def broken_cases(old: Results, new: Results) -> list[str]:
    """The ids that passed and now fail. `new` may hold only some of the cases."""
    return [case_id for case_id in new if old[case_id].passed and not new[case_id].passed]


def describe_errors(results: Iterable[Result]) -> str:
    """How many results carry an error, and the first. Empty where none does."""
    notes = [result.note for result in results if result.note]
    if not notes:
        return ""
    return f"in {len(notes)} of the cases, such as: {notes[0]}"


@dataclass(frozen=True)
class Grader:
    runner: Runner
    assertions: Sequence[Assertion]
    workers: int

    def grade(self, output: Output, case: Case) -> Result:
        kept = excerpt(output.text, KEPT_CHARACTERS)
        if output.problem:
            return Result([False] * len(self.assertions), kept, output.problem)
        checks = [assertion.check(output.text, case) for assertion in self.assertions]
        marks = [check.passed for check in checks]
        note = "; ".join(check.note for check in checks if check.note)
        return Result(marks, kept, excerpt(note, NOTE_CHARACTERS))

    def assess(
        self,
        files: Files,
        cases: Sequence[Case],
        purpose: str,
        *,
        record: Callable[[str, Result], None] = lambda case_id, result: None,
        enough: Callable[[], bool] = lambda: False,
    ) -> dict[str, Result]:
        """Run the cases afresh, in order. Raises Unjudged where a model cannot be reached.

        Each result goes to `record` as it arrives. No case is started once there is `enough`.
        """
        if not cases or enough():
            return {}
        results: dict[str, Result] = {}

        def run_case(answer: Answer, case: Case) -> None:
            if enough():
                return
            result = self.grade(answer(case), case)
            results[case.id] = result
            record(case.id, result)

        with self.runner.open(files, purpose) as answer:
            parallel([partial(run_case, answer, case) for case in cases], self.workers)
        return {case.id: results[case.id] for case in cases if case.id in results}

    def review(self, results: Iterable[Result]) -> None:
        """Raise where the results of a whole assessment point to a fault in the setup."""
        self.runner.review([Output(result.output, result.note) for result in results])
