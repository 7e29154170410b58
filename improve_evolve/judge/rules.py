"""The gate's rules for reading a test run: what is a gain, and what is a loss."""

from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from improve import Refused

from ..shared.results import FAILED, PASSED, SKIPPED, Evidence, Report, file_of, having
from ..shared.wording import first_of

FAILURES_SHOWN = 3  # the failing tests whose output goes with a refusal


class Failed(Refused):
    """A refusal, with the output that shows it and the tests that the patch broke."""

    def __init__(self, reason: str, output: str = "", broke: Sequence[str] = ()) -> None:
        super().__init__(reason)
        self.output = output
        self.broke = broke


def refuse_any(tests: Collection[str], fault: str, report: Report) -> None:
    """Raise Failed, unless there are no such tests."""
    if tests:
        raise Failed(f"{first_of(tests)} {fault}", output_of(tests, report))


def output_of(tests: Collection[str], report: Report) -> str:
    """How the first of these tests failed, or else all that the command printed."""
    first = sorted(tests)[:FAILURES_SHOWN]
    failures = [report.failures[test] for test in first if test in report.failures]
    return "\n\n".join(failures) or report.output


def within(test: str, collectors: Collection[str]) -> bool:
    """Whether a test is, or lies in, one of these classes, files or folders."""
    file = PurePosixPath(file_of(test))
    owner = test.rpartition("::")[0]
    names = [test, owner, str(file), *map(str, file.parents)]
    return any(name in collectors for name in names)


def possible_gains(focused: Report, new_files: Collection[str]) -> list[str]:
    """The tests that pass in a run of the failing and the new ones.

    Raises Failed where there is none, or where a new test does not pass or does not run.
    """
    new = [test for test in focused.results if within(test, new_files)]
    refuse_any(focused.not_passed(new), "is new, and does not pass", focused)
    if never_run := set(new_files) - {file_of(test) for test in new}:
        raise Failed(f"the test command does not collect {first_of(never_run)}", focused.output)
    gains = having(PASSED, focused.results)
    if not gains:
        failures = list(focused.failures.values())[:FAILURES_SHOWN]
        raise Failed("no failing test passes now", "\n\n".join(failures))
    return gains


def proven_gains(gains: Sequence[str], without: Report) -> list[str]:
    """Those that fail without the patch, in every round. Raises Failed where none does."""
    failed = set(having(FAILED, without.results))
    proven = [test for test in gains if not without.passes[test] and within(test, failed)]
    if not proven:
        fault = "does not fail without the patch, so it proves nothing or is flaky"
        refuse_any(gains, fault, without)
    return proven


def check_nothing_lost(before: Evidence, report: Report) -> None:
    """Raise Failed unless every test does at least as well as it did."""
    old = before["results"]
    new = report.results

    # A test is not newly failing if its file could not even be imported before.
    unreadable = {name for name in before["uncollected"] if old[name] == FAILED}
    failing = [
        test
        for test in having(FAILED, new)
        if old.get(test) != FAILED and not within(test, unreadable)
    ]
    if broken := sorted(test for test in failing if old.get(test) == PASSED):
        reason = f"{first_of(broken)} passed, and now fails"
        raise Failed(reason, output_of(broken, report), broke=broken)
    refuse_any(failing, "now fails", report)

    # Such a file has not vanished if its tests now stand in its place.
    opened = {name for name in before["uncollected"] if has_tests(name, new)}
    vanished = [test for test in old if test not in new and test not in opened]
    refuse_any(vanished, "vanished", report)

    skipped = [test for test in having(SKIPPED, new) if old.get(test) in (PASSED, FAILED)]
    refuse_any(skipped, "turned skipped", report)

    if report.done.code and not report.failures:
        raise Failed(f"every test passed, but the command {report.done.problem}", report.output)


def has_tests(collector: str, tests: Collection[str]) -> bool:
    return any(test != collector and within(test, [collector]) for test in tests)
