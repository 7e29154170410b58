"""The test gate. A score is the number of tests gained: ones that failed before a patch and pass with it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from improve import Files, InputError, Judge, Refused, Score, Verdict, Version

from .answers import check_answers
from .boundary import Boundary, is_test
from .cheats import check_source, check_test
from .exam import Exam
from .records import Record, Records
from .suite import FAILED, PASSED, SKIPPED, Report, Suite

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


@dataclass
class Gate(Judge):
    suite: Suite
    boundary: Boundary
    records: Records
    tests: Files  # the project's test files as they stand
    exam: Exam | None = None  # where the source is the generator itself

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

    def guard(self, champion: Files, candidate: Files) -> None:
        record = self.records.current(champion, candidate)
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
        """Run the failing tests and the new ones. This can refuse a patch, but never keep it."""
        if not champion:
            return self.baseline(files)
        record, before = self.records.current(champion.files, files), champion.score.evidence
        new_files = [path for path in files if is_test(path) and path not in champion.files]
        try:
            with self.stage("focused", record):
                focus = having(FAILED, before["results"]) + new_files
                if not focus:
                    raise Refused("no test fails and it brings no new one, so nothing can be gained")
                report = self.run(files, before, focus)
                gains = self.gains(before, report, new_files)
            with self.stage("proof", record):
                # The new tests go with the old source, so that one which mends others by side effect is found out.
                old_source = {**champion.files, **{path: files[path] for path in new_files}}
                gains = self.proven(gains, report, self.rerun(old_source, before, gains, report))
            evidence: dict[str, Any] = {"gains": gains}
            if self.exam:
                with self.stage("exam", record):
                    evidence["exam"] = record.measured["exam"] = self.exam.sit(files)
                    self.exam.compare(before["exam"], evidence["exam"])
        except Refused as refusal:
            return Score(champion.score.value, evidence={"refused": f"{record.stage}: {refusal}"})
        return Score(champion.score.value + len(gains), evidence=evidence)

    def gate(self, champion: Version, challenger: Version) -> Verdict:
        before, claimed = champion.score.evidence, challenger.score.evidence
        if "refused" in claimed:
            return Verdict(False, claimed["refused"])
        record, gains = self.records.current(champion.files, challenger.files), claimed["gains"]
        changed = [path for path, text in challenger.files.items() if text != champion.files.get(path)]
        try:
            with self.stage("suite", record):
                report = self.run(challenger.files, before)
                self.hold(before, report)
                refuse("passed alone, but not in the whole suite", self.missing(gains, report), report)
                if unseen := [path for path in changed if not is_test(path) and path not in report.loaded]:
                    raise Refused(f"the suite never ran the scratch checkout's {some(unseen)}, so it proves nothing")
            with self.stage("rerun", record):
                again = self.rerun(challenger.files, before, gains, report)
                refuse("is flaky: it did not pass again", self.missing(gains, again), again)
        except Refused as refusal:
            return Verdict(False, f"{record.stage}: {refusal}", score=Score(champion.score.value))
        reason = f"gained {some(gains)}; the whole suite: {tally(report.results)}"
        evidence = self.evidence(report, before["churn"])
        if self.exam:
            evidence["exam"] = claimed["exam"]
            reason += f"; the exam: {self.exam.compare(before['exam'], claimed['exam'])}"
        return Verdict(True, reason, score=Score(challenger.score.value, evidence=evidence))

    def conclude(self, original: Version, result: Version) -> Verdict:
        try:
            report = self.run(result.files, result.score.evidence)
            self.hold(result.score.evidence, report)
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
        evidence = self.evidence(report, report.touched)
        return Score(0, evidence=evidence | ({"exam": self.exam.sit(files)} if self.exam else {}))

    @staticmethod
    def evidence(report: Report, churn: Collection[str]) -> dict[str, Any]:
        return {
            "results": report.results, "durations": report.durations, "seconds": round(report.seconds, 2),
            "failures": dict(list(report.failures.items())[:FAILURES_KEPT]), "uncollected": sorted(report.uncollected),
            "churn": list(churn),  # what the suite wrote in its checkout before any patch
        }  # fmt: skip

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

    def rerun(self, files: Files, before: Mapping[str, Any], tests: Sequence[str], last: Report) -> Report:
        seconds = sum(last.durations[test] for test in tests)
        return self.run(files, before, tests, max(1, min(ROUNDS, int(RERUN_SECONDS / (seconds + 0.01)))))

    @staticmethod
    def missing(tests: Collection[str], report: Report) -> list[str]:
        return [test for test in tests if report.results.get(test) != PASSED]

    @staticmethod
    def gains(before: Mapping[str, Any], report: Report, new_files: Sequence[str]) -> list[str]:
        """The tests that may be gains: they pass, and either failed or are new."""
        new = [test for test in report.results if within(test, new_files)]
        refuse("is new, and does not pass", Gate.missing(new, report), report)
        if unrun := set(new_files) - {test.partition("::")[0] for test in new}:
            raise Failed(f"the test command does not collect {some(unrun)}", report.output)
        if not (gains := having(PASSED, report.results)):
            raise Failed("no failing test passes now", "\n\n".join(list(report.failures.values())[:3]))
        return gains

    @staticmethod
    def proven(gains: Sequence[str], report: Report, without: Report) -> list[str]:
        """Those that fail without the patch, in every round."""
        failed = set(having(FAILED, without.results))
        proven = [test for test in gains if not without.passes[test] and within(test, failed)]
        refuse("does not fail without the patch, so it proves nothing or is flaky", [] if proven else gains, without)
        return proven

    @staticmethod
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
