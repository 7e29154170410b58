"""Reads the first run of the suite, and names the cause where a climb cannot start from it."""

import re
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

from improve import InputError

from ..shared.paths import is_test
from ..shared.results import ALL_PASSED, FAILED, NO_TESTS, PASSED, Report, file_of, having
from ..shared.wording import first_of

OUTPUT_SHOWN = 300  # characters, from a test command that does not work
OWN_ENVIRONMENT = re.compile(r"(?<![\w.-])(tox|nox)(?![\w./-])")  # not tox.ini, nor .tox/py
PYTEST_TALLY = re.compile(r"\d+ (passed|failed|errors?)\b.* in [\d.]+ ?s")  # 2 passed in 0.03s
FRAME = re.compile(r"^(\S+\.py):\d+: in ", re.MULTILINE)  # shop/prices.py:3: in <module>
ERROR = re.compile(r"^E +(\w[\w.]*(?:Error|Exception)\b.*)", re.MULTILINE)  # E   ImportError: ...
NO_MODULE = re.compile(r"No module named '([\w.]+)'")
MEND_IMPORT = "Install or generate what is missing, or mend that error, and run this again."


def check_baseline(command: str, report: Report, sources: Collection[str]) -> None:
    """Raise InputError unless the command ran pytest to its end, and could import most files."""
    problem = report.problem
    if not problem and not report.failures and report.done.code not in (ALL_PASSED, NO_TESTS):
        problem = report.done.problem
    if problem:
        raise InputError(diagnose(command, problem, report))
    unreadable = unreadable_files(report)
    broken = [file for file in unreadable if not awaits_the_source(report.failures[file], sources)]
    working = {file_of(test) for test in having(PASSED, report.results)}
    if len(broken) > len(working):
        raise InputError(
            f"pytest cannot collect {first_of(broken)}, which is most of the suite: "
            f"{cause(report.failures[broken[0]])}. {MEND_IMPORT}"
        )


def warnings(report: Report) -> Iterator[str]:
    """What makes a suite that does run guard less than its author may think."""
    if unreadable := unreadable_files(report):
        why = cause(report.failures[unreadable[0]])
        yield f"Warning: pytest cannot collect {first_of(unreadable)}: {why}."
    if report.hung:
        yield (
            f"Warning: {first_of(report.hung)} did not end in time, which counts as failing. "
            "If it is only slow, raise --hang-timeout (or pytest-timeout's limit), and --restart."
        )


def diagnose(command: str, problem: str, report: Report) -> str:
    output = report.output
    said = " ".join(output.split())[-OUTPUT_SHOWN:] or "nothing"
    has_reported = report.events["start"] or report.events["finish"]
    runner = OWN_ENVIRONMENT.search(command)
    if runner and not has_reported:
        return (
            f"`{command}` {problem}, since {runner[0]} builds an environment of its own in each "
            "scratch copy, and keeps from pytest the variables that load this tool's plugin. "
            "Activate an environment that has the tests' dependencies (`tox devenv` makes one), "
            "and give --test the pytest command itself."
        )
    if report.done.code is None:
        return (
            f"`{command}` {problem} on the source as it stands. Raise --test-timeout, print less, "
            "or lower --hang-timeout where tests hang."
        )
    if "No module named 'improve_probe'" in output:
        return (
            f"`{command}` replaces or ignores PYTHONPATH, by which pytest finds this tool's "
            "plugin. Have it add to the variable, as in PYTHONPATH=src:$PYTHONPATH."
        )
    if "while loading conftest" in output:
        return f"No test can run, since conftest.py cannot load: {cause(output)}. {MEND_IMPORT}"
    if not has_reported and PYTEST_TALLY.search(output):
        return (
            f"`{command}` {problem}, since it runs pytest without this tool's plugin. "
            "Have it pass on PYTHONPATH and PYTEST_PLUGINS, or give --test pytest itself."
        )
    return (
        f"`{command}` {problem} in a scratch checkout of the source as it stands. "
        f"Give a --test that runs pytest there, or --grant what it needs. It said: {said}"
    )


def unreadable_files(report: Report) -> list[str]:
    return sorted(name for name in report.uncollected if report.results[name] == FAILED)


def cause(traceback: str) -> str:
    """The last error of one of pytest's tracebacks, and the file that raised it."""
    errors = ERROR.findall(traceback) or traceback.strip().splitlines() or ["no reason given"]
    error = str(errors[-1])[:OUTPUT_SHOWN].rstrip(".")
    frames = FRAME.findall(traceback)
    if frames and "SyntaxError" not in error:
        return f"{error}, in {frames[-1]}"
    return error


def awaits_the_source(traceback: str, sources: Collection[str]) -> bool:
    """Whether a test file only asks for what the source does not have yet. A patch can add that."""
    frames = FRAME.findall(traceback)
    if not frames or not is_test(frames[-1]) or "SyntaxError" in traceback:
        return False
    packages = {folder for path in sources for folder in PurePosixPath(path).parent.parts}
    missing = NO_MODULE.search(traceback)
    if not missing:
        return True
    package, _, module = missing[1].partition(".")
    return package in packages and bool(module)
