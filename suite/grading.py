"""Running cases on a version and grading them, with a cache of what was already paid for."""

import json
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from improve import Files, digest, parallel, plain

from .assertions import Assertion
from .cases import Case
from .runners import Answer, Output, Runner

FORMAT = 1
KEPT_CHARACTERS = 20_000  # of an output, after it has been graded whole


@dataclass(frozen=True)
class Result:
    """One run of one case. `marks` has a truth value for each assertion."""

    marks: Sequence[bool]
    output: str = ""
    note: str = ""

    @property
    def passed(self) -> bool:
        return all(self.marks)


Results = Mapping[str, Result]  # by case id


def tally(results: Results) -> tuple[int, int]:
    """Cases passed, then assertions passed: versions are ordered by this pair."""
    return sum(result.passed for result in results.values()), sum(sum(result.marks) for result in results.values())


def excerpt(text: str, limit: int) -> str:
    text = plain(text, lines=True)
    return text if len(text) <= limit else f"{text[:limit]} [and {len(text) - limit} more characters]"


@dataclass(frozen=True)
class Grader:
    runner: Runner
    assertions: Sequence[Assertion]
    workers: int

    def grade(self, output: Output, case: Case) -> Result:
        shown = excerpt(output.text, KEPT_CHARACTERS)
        if output.problem:
            return Result([False] * len(self.assertions), shown, output.problem)
        checks = [assertion.check(output.text, case) for assertion in self.assertions]
        return Result([mark for mark, _ in checks], shown, excerpt("; ".join(note for _, note in checks if note), 600))

    def assess(
        self,
        files: Files,
        cases: Sequence[Case],
        purpose: str,
        *,
        record: Callable[[str, Result], None] = lambda case_id, result: None,
        enough: Callable[[], bool] = lambda: False,
    ) -> dict[str, Result]:
        """Run the cases afresh, in order, passing each result to `record`. None is started once there is `enough`."""
        results: dict[str, Result] = {}

        def run_case(answer: Answer, case: Case) -> None:
            if not enough():
                results[case.id] = self.grade(answer(case), case)
                record(case.id, results[case.id])

        if cases and not enough():
            with self.runner.open(files, purpose) as answer:
                parallel([partial(run_case, answer, case) for case in cases], self.workers)
        return {case.id: results[case.id] for case in cases if case.id in results}

    def review(self, results: Results) -> None:
        self.runner.review([Output(result.output, result.note) for result in results.values()])


class Cache:
    """The latest result of every version on every case that it ran, appended to a file as each arrives.

    Held-out cases never enter it. Lines from another suite, and one that a kill cut short, are passed over.
    """

    def __init__(self, path: Path, suite: str) -> None:
        self.path, self.suite, self.lock = path, suite, threading.Lock()
        self.versions: dict[str, Files] = {}
        self.results: dict[str, dict[str, Result]] = {}
        for line in path.read_bytes().split(b"\n") if path.exists() else []:
            with suppress(ValueError, LookupError, TypeError):
                entry = json.loads(line)
                if (entry["format"], entry["suite"]) != (FORMAT, suite):
                    continue
                if "files" in entry:
                    self.versions[entry["version"]], self.results[entry["version"]] = entry["files"], {}
                else:
                    self.results[entry["version"]][entry["case"]] = Result(**entry["result"])

    def get(self, files: Files) -> dict[str, Result]:
        with self.lock:
            return dict(self.results.get(digest(dict(files)), {}))

    def put(self, files: Files, case_id: str, result: Result) -> None:
        version = digest(dict(files))
        with self.lock, self.path.open("a", encoding="utf-8") as file:
            head = {"format": FORMAT, "suite": self.suite, "version": version}
            if version not in self.versions:
                self.versions[version], self.results[version] = files, {}
                file.write("\n" + json.dumps({**head, "files": dict(files)}))
            self.results[version][case_id] = result
            file.write("\n" + json.dumps({**head, "case": case_id, "result": vars(result)}))
