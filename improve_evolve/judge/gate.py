"""The test gate. A patch is kept when a test goes from failing to passing, and none gets worse."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice

from improve import Beaten, Files, Judge, Refused, Score, Verdict, Version

from ..probe.messages import Job
from ..shared.cautions import cautions, is_settled
from ..shared.paths import changes, is_test, sources_in, tests_in
from ..shared.records import Record, Records
from ..shared.repository import ignored
from ..shared.results import (
    FAILED,
    PASSED,
    SKIPPED,
    Evidence,
    Marks,
    Report,
    Results,
    evidence_of,
    having,
)
from ..shared.snapshot import is_code_or_configuration
from ..shared.suite import Suite
from ..shared.wording import counted, first_of
from . import marks
from .answers import check_answers
from .baseline import check_baseline, warnings
from .boundary import Boundary
from .cheats import check_source, check_test
from .dead_code import check_live
from .exam import Exam
from .rules import Failed, check_nothing_lost, possible_gains, proven_gains, refuse_any

# Without the patch, and with it. A test that passes by the toss of a coin gets through them all
# once in 4,000 tries.
ROUNDS = 5
RERUN_SECONDS = 20  # slow tests get as many rounds as fit in this, and at least one
ROUND_OVERHEAD = 0.01  # seconds, so that no round counts as free
FOCUSED_GRACE = 30  # a part of the suite may take so many seconds,
FOCUSED_SLOWDOWN = 5  # plus so many times what the whole of it took
FAILURES_KEPT = 20  # the failing tests whose output is kept for the proposer


@dataclass
class Gate(Judge):
    """Takes each patch through its stages, and writes in its record how far it came."""

    suite: Suite
    boundary: Boundary
    records: Records
    tests: Files  # the project's test files as they stand
    exam: Exam | None = None  # where the source is the generator itself
    # Test files that only the `hidden` stage's scratch checkout ever holds.
    hidden: Files = field(default_factory=dict)
    wants_live_code: bool = False  # the benchmarks leave that to their hidden cases

    concurrent = False  # two runs of one suite may want the same port or file

    def __post_init__(self) -> None:
        self.name = self.suite.command

    def score(self, files: Files, champion: Version | None) -> Score:
        """Count the tests that pass in the whole suite. The other stages can only refuse."""
        if not champion:
            return self.baseline(files)
        record = self.records.current(champion.files, files)
        try:
            return self.score_patch(champion, files, record)
        except Refused as refusal:
            raise Beaten(f"{record.stage}: {refusal}") from refusal

    def score_patch(self, champion: Version, files: Files, record: Record) -> Score:
        """The stages, the cheapest first.

        The first two run nothing, but as stages of `score` their refusals count as discards.
        """
        before = evidence_of(champion)
        changed = changes(champion.files, files)
        new_tests = tests_in(changed)
        with self.stage("boundary", record):
            self.boundary.check(champion.files, files)
        with self.stage("cheats", record):
            self.check_cheats(champion.files, files)
        with self.stage("focused", record):
            focus = [*having(FAILED, before["results"]), *new_tests]
            if not focus:
                raise Refused("no test fails and it brings no new one, so nothing can be gained")
            focused = self.run(files, before, focus)
            gains = possible_gains(focused, new_tests)
        with self.stage("proof", record):
            # The new tests go with the old source, which finds out one that mends others by itself.
            without = self.rerun({**champion.files, **new_tests}, before, gains, focused.durations)
            gains = proven_gains(gains, without)
        if self.exam:
            with self.stage("exam", record):
                record.measured["exam"] = self.exam.sit(files)
                marks.compare(exam_marks(before), record.measured["exam"])
        with self.stage("suite", record):
            whole = self.run(files, before)
            check_nothing_lost(before, whole)
            refuse_any(whole.not_passed(gains), "passed alone, but not in the whole suite", whole)
            if unseen := sources_in(changed).keys() - whole.loaded:
                raise Refused(
                    f"the suite never ran the scratch checkout's {first_of(unseen)}, "
                    "so it proves nothing"
                )
        if self.hidden:
            with self.stage("hidden", record):
                self.check_hidden(files, before, record)
        evidence = gather(whole, before["churn"], record.measured.get("exam"))
        evidence["gains"] = gains
        tiebreak = marks.rank(exam_marks(evidence)) if self.exam else 0
        return Score(len(having(PASSED, whole.results)), evidence=evidence, tiebreak=tiebreak)

    def gate(self, champion: Version, challenger: Version) -> Verdict:
        """The last stage, which only the best patch of a generation reaches."""
        before = evidence_of(champion)
        after = evidence_of(challenger)
        gains = after["gains"]
        record = self.records.current(champion.files, challenger.files)
        try:
            with self.stage("rerun", record):
                again = self.rerun(challenger.files, before, gains, after["durations"])
                refuse_any(again.not_passed(gains), "is flaky: it did not pass again", again)
        except Refused as refusal:
            return Verdict(False, f"rerun: {refusal}")
        reason = f"gained {first_of(gains)}; the whole suite: {tally(after['results'])}"
        if self.exam:
            reason += f"; the exam: {marks.compare(exam_marks(before), exam_marks(after))}"
        if notes := cautions(record.measured, after["results"]):
            reason += ". " + " ".join(notes)
        return Verdict(True, reason)

    def conclude(self, original: Version, result: Version) -> Verdict:
        try:
            report = self.run(result.files, evidence_of(result))
            check_nothing_lost(evidence_of(result), report)
        except Refused as refusal:
            return Verdict(False, f"on a fresh run of the whole suite, {refusal}")
        now = tally(report.results)
        at_first = tally(evidence_of(original)["results"])
        reason = f"a fresh run of the whole suite: {now} (at the start: {at_first})"
        keeps = self.records.on_the_branch()
        unsettled = sum(not is_settled(keep.measured, report.results) for keep in keeps)
        if unsettled and not self.hidden:  # the benchmarks' hidden cases settle it
            return Verdict(
                False,
                f"the tests do not settle {counted(unsettled, 'keep')}, "
                f"so see what to check below; {reason}",
            )
        return Verdict(True, reason)

    def remarks(self, version: Version, final: bool) -> str:
        evidence = evidence_of(version)
        text = f"Tests:   {tally(evidence['results'])}"
        if self.exam:
            text += f"\nExam:    {marks.describe(exam_marks(evidence))}"
        if final:
            for record in self.records.on_the_branch():
                for caution in cautions(record.measured, evidence["results"]):
                    text += f"\nCheck:   {record.description}\n         {caution}"
        return text

    def baseline(self, files: Files) -> Score:
        """Score the source as it stands. Raises InputError where the test command does not work."""
        report = self.suite.run(files)
        check_baseline(self.name, report, files)
        for warning in warnings(report):
            self.records.run.say(warning)
        exam = self.exam.sit(files) if self.exam else None
        evidence = gather(report, report.touched, exam)
        return Score(len(having(PASSED, report.results)), evidence=evidence)

    @contextmanager
    def stage(self, name: str, record: Record) -> Iterator[None]:
        """Note in the record that the patch came this far, and why it was refused if it is."""
        record.stage = name
        try:
            yield
        except Refused as refusal:
            record.reason = str(refusal)
            if isinstance(refusal, Failed):
                record.output = refusal.output
                record.broke = refusal.broke
            raise
        finally:
            self.records.save()

    def check_cheats(self, champion: Files, candidate: Files) -> None:
        tests = {**self.tests, **tests_in(candidate)}
        for path, text in changes(champion, candidate).items():
            if is_test(path):
                check_test(path, text)
            else:
                old = champion.get(path, "")
                check_source(path, old, text)
                check_answers(path, old, text, tests.values())
                if self.wants_live_code:
                    check_live(path, old, text)

    def check_hidden(self, files: Files, before: Evidence, record: Record) -> None:
        """Run the hidden tests. A refusal gives a count and no output, so it gives nothing away."""
        try:
            report = self.run({**files, **self.hidden}, before, list(self.hidden))
        except Refused:
            raise Refused("the hidden tests did not run to their end") from None
        passed = [result == PASSED for result in report.results.values()]
        record.measured["hidden"] = passed
        if not passed or not all(passed):
            raise Refused(f"it passes {sum(passed)} of {len(passed)} hidden cases")

    def run(self, files: Files, before: Evidence, tests: Collection[str] | None = None) -> Report:
        """Run these tests, or the whole suite, once."""
        timeout = self.suite.timeout
        if tests is not None:
            timeout = self.focused_timeout(before)
        return self.trusted(self.suite.after(before).run(files, tests, timeout=timeout), before)

    def rerun(
        self, files: Files, before: Evidence, tests: Sequence[str], durations: Mapping[str, float]
    ) -> Report:
        """Run these tests for several rounds."""
        round_seconds = sum(durations[test] for test in tests) + ROUND_OVERHEAD
        rounds = max(1, min(ROUNDS, int(RERUN_SECONDS / round_seconds)))
        timeout = self.focused_timeout(before, extra=RERUN_SECONDS)
        report = self.suite.after(before).run(files, tests, timeout=timeout, job=Job(rounds=rounds))
        return self.trusted(report, before)

    def focused_timeout(self, before: Evidence, extra: float = 0) -> float:
        seconds = FOCUSED_GRACE + FOCUSED_SLOWDOWN * before["seconds"] + extra
        return min(self.suite.timeout, round(seconds + self.suite.hang_seconds))

    def trusted(self, report: Report, before: Evidence) -> Report:
        """The same report. Raises Failed where its run was cut short, or changed its checkout."""
        if report.problem:
            raise Failed(f"the test run {report.problem}", report.output)
        touched = set(report.touched) - set(before["churn"])
        # An ignored file such as `.coverage` is the tests' output, though the user has one too.
        output = [path for path in touched if not is_code_or_configuration(path)]
        if touched := touched - ignored(self.suite.root, output):
            raise Failed(f"running the tests changed {first_of(touched)} in the scratch checkout")
        return report


def gather(report: Report, churn: Sequence[str], exam: Marks | None) -> Evidence:
    return Evidence(
        churn=churn,
        exam=exam,
        results=report.results,
        durations=report.durations,
        seconds=round(report.seconds, 2),
        failures=dict(islice(report.failures.items(), FAILURES_KEPT)),
        uncollected=sorted(report.uncollected),
        hung=report.hung,
    )


def exam_marks(evidence: Evidence) -> Marks:
    assert evidence["exam"] is not None, "a run with an exam sits it for every score"
    return evidence["exam"]


def tally(results: Results) -> str:
    text = f"{len(having(PASSED, results))} passed, {len(having(FAILED, results))} failed"
    if skipped := having(SKIPPED, results):
        text += f", {len(skipped)} skipped"
    return text
