"""The test gate. A patch is kept when a test goes from failing to passing, and no test gets worse."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any

from improve import Beaten, Files, InputError, Judge, Refused, Score, Verdict, Version

from .answers import check_answers
from .boundary import Boundary, is_test
from .cheats import check_source, check_test
from .exam import Exam
from ..shared.records import Record, Records
from ..shared.suite import FAILED, PASSED, SKIPPED, Report, Suite

ROUNDS = 5  # on each side; a test that passes by the toss of a coin gets through them all once in 4,000 tries
RERUN_SECONDS = 20  # slow tests get as many rounds as fit in this, and at least one
FOCUSED_GRACE, FOCUSED_SLOWDOWN = 30, 5  # seconds, plus so many times the whole suite's, for a part of it
FAILURES_KEPT = 20  # the failing tests whose output is kept for the generator


class Failed(Refused):
    """A refusal, with the output that shows it."""

    def __init__(self, reason: str, output: str = "", broke: Sequence[str] = ()) -> None:
        super().__init__(reason)
        self.output, self.broke = output, broke


def some(tests: Collection[str]) -> str:
    first, *rest = sorted(tests)
    return first + (f" and {len(rest)} more" if rest else "")


def having(outcome: str, results: Mapping[str, str]) -> list[str]:
    return [test for test, result in results.items() if result == outcome]


def within(test: str, collectors: Collection[str]) -> bool:
    """Whether a test is, or lies in, one of these classes, files or folders."""
    file = PurePosixPath(test.partition("::")[0])
    return any(name in collectors for name in (test, test.rpartition("::")[0], *map(str, (file, *file.parents))))


def tally(results: Mapping[str, str]) -> str:
    counts = {outcome: len(having(outcome, results)) for outcome in (PASSED, FAILED, SKIPPED)}
    return ", ".join(f"{count} {outcome}" for outcome, count in counts.items() if count or outcome != SKIPPED)


def refuse(fault: str, tests: Collection[str], report: Report, *, broke: bool = False) -> None:
    if tests:
        output = "\n\n".join(report.failures[test] for test in sorted(tests)[:3] if test in report.failures)
        raise Failed(f"{some(tests)} {fault}", output or report.output, sorted(tests) if broke else ())


def not_passed(tests: Collection[str], report: Report) -> list[str]:
    return [test for test in tests if report.results.get(test) != PASSED]


def hopeful(focused: Report, new_files: Collection[str]) -> list[str]:
    """The tests that may be gains: they pass, and either failed or are new. Every new one must pass."""
    new = [test for test in focused.results if within(test, new_files)]
    refuse("is new, and does not pass", not_passed(new, focused), focused)
    if unrun := set(new_files) - {test.partition("::")[0] for test in new}:
        raise Failed(f"the test command does not collect {some(unrun)}", focused.output)
    if not (gains := having(PASSED, focused.results)):
        raise Failed("no failing test passes now", "\n\n".join(list(focused.failures.values())[:3]))
    return gains


def proven(gains: Sequence[str], without: Report) -> list[str]:
    """Those that fail without the patch, in every round."""
    failed = set(having(FAILED, without.results))
    if not (found := [test for test in gains if not without.passes[test] and within(test, failed)]):
        refuse("does not fail without the patch, so it proves nothing or is flaky", gains, without)
    return found


def hold(before: Mapping[str, Any], report: Report) -> None:
    """Raise Refused unless every test does at least as well as it did."""
    old, new = before["results"], report.results
    unreadable = {name for name in before["uncollected"] if old[name] == FAILED}
    opened = {name for name in before["uncollected"] if any(test != name and within(test, [name]) for test in new)}
    failing = [test for test in having(FAILED, new) if old.get(test) != FAILED and not within(test, unreadable)]
    refuse("passed, and now fails", [test for test in failing if old.get(test) == PASSED], report, broke=True)
    refuse("now fails", failing, report)
    refuse("vanished", [test for test in old if test not in new and test not in opened], report)
    skipped = [test for test in having(SKIPPED, new) if old.get(test, SKIPPED) != SKIPPED]
    refuse("turned skipped", skipped, report)
    if report.done.code and not report.failures:
        raise Failed(f"every test passed, but the command {report.done.problem}", report.output)


def measure(report: Report, **evidence: object) -> Score:
    """A score, with what later runs are compared to. `churn` is what the suite wrote before any patch."""
    evidence |= {
        "results": report.results, "durations": report.durations, "seconds": round(report.seconds, 2),
        "failures": dict(list(report.failures.items())[:FAILURES_KEPT]), "uncollected": sorted(report.uncollected),
    }  # fmt: skip
    return Score(len(having(PASSED, report.results)), evidence=evidence)


@dataclass
class Gate(Judge):
    suite: Suite
    boundary: Boundary
    records: Records
    tests: Files  # the project's test files as they stand
    exam: Exam | None = None  # where the source is the generator itself
    hidden: Files = field(default_factory=dict)  # test files that only this stage's scratch checkout ever holds

    concurrent = False  # two runs of one suite may want the same port or file

    def __post_init__(self) -> None:
        self.name = self.suite.command

    @contextmanager
    def stage(self, name: str, record: Record) -> Iterator[None]:
        record.stage = name
        try:
            yield
        except Refused as refusal:
            record.reason = str(refusal)
            if isinstance(refusal, Failed):
                record.output, record.broke = refusal.output, refusal.broke
            raise
        finally:
            self.records.save()

    def read(self, champion: Files, candidate: Files, record: Record) -> None:
        """Refuse what can be seen without running anything. As a stage of `score`, this counts as a discard."""
        with self.stage("boundary", record):
            self.boundary.check(champion, candidate)
        with self.stage("cheats", record):
            tests = {**self.tests, **{path: text for path, text in candidate.items() if is_test(path)}}
            for path, text in candidate.items():
                if text != champion.get(path) and is_test(path):
                    check_test(path, text)
                elif text != champion.get(path):
                    check_source(path, champion.get(path, ""), text)
                    check_answers(path, champion.get(path, ""), text, tests.values())

    def score(self, files: Files, champion: Version | None) -> Score:
        """Count the tests that pass in the whole suite. The cheaper stages before that can only refuse."""
        if not champion:
            return self.baseline(files)
        record, before = self.records.current(champion.files, files), champion.score.evidence
        changed = [path for path, text in files.items() if text != champion.files.get(path)]
        new_tests = {path: files[path] for path in changed if is_test(path)}
        try:
            self.read(champion.files, files, record)
            with self.stage("focused", record):
                if not (focus := [*having(FAILED, before["results"]), *new_tests]):
                    raise Refused("no test fails and it brings no new one, so nothing can be gained")
                report = self.run(files, before, focus)
                gains = hopeful(report, new_tests)
            with self.stage("proof", record):
                # The new tests go with the old source, so that one which mends others by side effect is found out.
                gains = proven(gains, self.rerun({**champion.files, **new_tests}, before, gains, report.durations))
            if self.exam:
                with self.stage("exam", record):
                    record.measured["exam"] = self.exam.sit(files)
                    self.exam.compare(before["exam"], record.measured["exam"])
            with self.stage("suite", record):
                hold(before, report := self.run(files, before))
                refuse("passed alone, but not in the whole suite", not_passed(gains, report), report)
                if unseen := set(changed) - new_tests.keys() - report.loaded:
                    raise Refused(f"the suite never ran the scratch checkout's {some(unseen)}, so it proves nothing")
            if self.hidden:
                with self.stage("hidden", record):
                    self.examine(files, before, record)
        except Refused as refusal:
            raise Beaten(f"{record.stage}: {refusal}") from refusal
        score = measure(report, churn=before["churn"], gains=gains, exam=record.measured.get("exam"))
        return replace(score, tiebreak=Exam.rank(record.measured["exam"])) if self.exam else score

    def examine(self, files: Files, before: Mapping[str, Any], record: Record) -> None:
        """Run the hidden tests. The refusal gives a count and no output, so that nothing of them is told."""
        try:
            results = self.run({**files, **self.hidden}, before, list(self.hidden)).results
        except Refused:
            raise Refused("the hidden tests did not run to their end") from None
        record.measured["hidden"] = passed = [result == PASSED for result in results.values()]
        if not passed or not all(passed):
            raise Refused(f"it passes {sum(passed)} of {len(passed)} hidden cases")

    def gate(self, champion: Version, challenger: Version) -> Verdict:
        before, after = champion.score.evidence, challenger.score.evidence
        try:
            with self.stage("rerun", self.records.current(champion.files, challenger.files)):
                again = self.rerun(challenger.files, before, after["gains"], after["durations"])
                refuse("is flaky: it did not pass again", not_passed(after["gains"], again), again)
        except Refused as refusal:
            return Verdict(False, f"rerun: {refusal}")
        exam = f"; the exam: {self.exam.compare(before['exam'], after['exam'])}" if self.exam else ""
        return Verdict(True, f"gained {some(after['gains'])}; the whole suite: {tally(after['results'])}{exam}")

    def conclude(self, original: Version, result: Version) -> Verdict:
        try:
            report = self.run(result.files, result.score.evidence)
            hold(result.score.evidence, report)
        except Refused as refusal:
            return Verdict(False, f"on a fresh run of the whole suite, {refusal}")
        was = tally(original.score.evidence["results"])
        return Verdict(True, f"a fresh run of the whole suite: {tally(report.results)} (at the start: {was})")

    def remarks(self, version: Version, final: bool) -> str:
        evidence = version.score.evidence
        exam = f"\nExam:    {self.exam.describe(evidence['exam'])}" if self.exam else ""
        return f"Tests:   {tally(evidence['results'])}{exam}"

    def baseline(self, files: Files) -> Score:
        report = self.suite.run(files)
        said = " ".join(report.output.split())[-300:] or "nothing"
        if report.done.code is None:
            raise InputError(
                f"`{self.name}` {report.problem} on the source as it stands. Raise --test-timeout, print less, "
                "or make a test that hangs fail (pytest-timeout does that)."
            )
        if report.problem or (report.done.code not in (0, 5) and not report.failures):
            raise InputError(
                f"`{self.name}` {report.problem or report.done.problem} in a scratch checkout of the source as it "
                f"stands. Give a --test that runs pytest there, or try --no-sandbox. It said: {said}"
            )
        return measure(report, churn=report.touched, exam=self.exam and self.exam.sit(files))

    def run(
        self, files: Files, before: Mapping[str, Any], tests: Collection[str] | None = None, rounds: int = 0
    ) -> Report:
        """Run tests, and refuse a run that was cut short or that changed its checkout."""
        timeout = FOCUSED_GRACE + FOCUSED_SLOWDOWN * before["seconds"] + (RERUN_SECONDS if rounds else 0)
        timeout = self.suite.timeout if tests is None else min(self.suite.timeout, round(timeout))
        report = self.suite.run(files, tests, timeout=timeout, **({"rounds": rounds} if rounds else {}))
        if report.problem:
            raise Failed(f"the test run {report.problem}", report.output)
        if touched := set(report.touched) - set(before["churn"]):
            raise Failed(f"running the tests changed {some(touched)} in the scratch checkout")
        return report

    def rerun(
        self, files: Files, before: Mapping[str, Any], tests: Sequence[str], durations: Mapping[str, float]
    ) -> Report:
        seconds = sum(durations[test] for test in tests)
        return self.run(files, before, tests, max(1, min(ROUNDS, int(RERUN_SECONDS / (seconds + 0.01)))))
