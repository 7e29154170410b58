"""What the tests did: the report of one run, and the evidence that a score keeps of it."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NotRequired, TypedDict, cast

from improve import Completed, Version, plain

from ..probe.messages import HUNG

PASSED = "passed"
SKIPPED = "skipped"
FAILED = "failed"
WORST_LAST = (PASSED, SKIPPED, FAILED)
OUTPUT_TAIL = 3000  # characters kept of the command's own output

# pytest's exit statuses for a run that reached its end.
ALL_PASSED = 0
SOME_FAILED = 1
NO_TESTS = 5

Results = Mapping[str, str]  # test -> its outcome
Events = Mapping[str, Sequence[Mapping[str, Any]]]  # the probe's, by kind; empty for any other kind
Marks = Mapping[str, int | None]  # task -> the candidates that it took, or None if it is unsolved


def file_of(test: str) -> str:
    return test.partition("::")[0]


def having(outcome: str, results: Results) -> list[str]:
    return [test for test, result in results.items() if result == outcome]


@dataclass
class Report:
    """One run of the test command. A test has its worst result of any phase, subtest or round."""

    done: Completed
    seconds: float
    touched: Sequence[str]  # the checkout's files that the run changed
    events: Events
    results: dict[str, str] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)  # test -> its output
    durations: dict[str, float] = field(default_factory=dict)
    passes: Counter[str] = field(default_factory=Counter)  # test -> the rounds that it passed
    # The files that pytest could not import, or skipped whole.
    uncollected: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        for event in self.events["result"]:
            test = event["test"]
            outcome = event["outcome"]
            if outcome not in WORST_LAST:  # such as a plugin's "rerun"
                continue
            self.results[test] = max(outcome, self.results.get(test, PASSED), key=WORST_LAST.index)
            self.durations[test] = round(event["seconds"], 4)
            if outcome == PASSED:
                self.passes[test] += 1
            if outcome == FAILED:
                self.failures.setdefault(test, plain(event["output"], lines=True))
            if event["collector"]:
                self.uncollected.add(test)

    @property
    def loaded(self) -> set[str]:
        """The source files that really ran from the scratch checkout."""
        return {event["path"] for event in self.events["loaded"]}

    @property
    def hung(self) -> list[str]:
        """The tests that failed by running out of time."""
        return [test for test, output in self.failures.items() if HUNG in output]

    @property
    def output(self) -> str:
        return plain(self.done.stdout + self.done.stderr, lines=True).strip()[-OUTPUT_TAIL:]

    @property
    def problem(self) -> str:
        """Why the results are not whole. Empty where pytest ran to its end, failures or not."""
        started = [event["test"] for event in self.events["start"]]
        unfinished = [test for test in started if test not in self.results]
        statuses = [event["status"] for event in self.events["finish"]]
        where = f" in {unfinished[-1]}" if unfinished else ""
        if self.done.code is None:
            return self.done.problem + where
        if not started and not statuses:
            return "gave no results from pytest"
        if any(status not in (ALL_PASSED, SOME_FAILED, NO_TESTS) for status in statuses):
            return f"was broken off{where}"
        if unfinished or not statuses:
            return f"ended early{where}"
        return ""

    def not_passed(self, tests: Collection[str]) -> list[str]:
        return [test for test in tests if self.results.get(test) != PASSED]


class Evidence(TypedDict):
    """What the gate keeps with a score, from a run of the whole suite. It is stored as JSON."""

    churn: Sequence[str]  # the files that the suite wrote before any patch
    gains: NotRequired[Sequence[str]]  # the tests that the patch mended; the baseline has none
    exam: Marks | None  # where the source is the generator itself
    results: Results
    durations: Mapping[str, float]
    seconds: float
    failures: Mapping[str, str]  # the output of the first failing tests
    uncollected: Sequence[str]
    hung: NotRequired[Sequence[str]]  # version 0.1.0 did not store it


def evidence_of(version: Version) -> Evidence:
    return cast(Evidence, version.score.evidence)


def files_run(evidence: Evidence, tests: Collection[str]) -> list[str]:
    """Those of these test files that the suite runs, in order."""
    files = {file_of(test) for test in evidence["results"]}
    return sorted(files.intersection(tests))
