"""The pytest plugin: reports each test's result, and narrows a run to the tests that its job names.

It has no assertions, so pytest may spare the time: PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pytest

from .compare import compare
from .deadline import KIT, name_of, withdraw
from .messages import HUNG, Job, Trace
from .screen import Screen, in_child

OUTPUT_TAIL = 3000  # characters kept of a failure


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Iterator[None]:
    if withdraw(__name__):  # workers, and any pytest that a test starts, must not report as well
        job: Job = json.loads((KIT / "job.json").read_bytes())
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True
        if job["tests"] is not None and hasattr(config.option, "numprocesses"):
            config.option.numprocesses = 0
            config.option.dist = "no"
        config.pluginmanager.register(Probe(config, job))
    yield


def with_folders(file: str) -> list[str]:
    """A file, and each folder above it."""
    path = Path(file)
    return [str(path), *map(str, path.parents)]


class Probe:
    """Carries out one job, through pytest's hooks."""

    def __init__(self, config: pytest.Config, job: Job) -> None:
        self.config = config
        self.job = job
        self.scratch = job["scratch"]
        self.whole_suite = job["tests"] is None
        self.wanted = set(job["tests"] or ())  # tests, files or folders
        self.wanted_paths = {test.partition("::")[0] for test in self.wanted}
        self.screen: Screen | None = None
        self.saw_a_hang = False
        # Taken now, since a test may have `open` or `json` mocked while its result is reported.
        self.log = (KIT / "events.jsonl").open("ab", buffering=0)
        self.encode = json.JSONEncoder().encode
        config.add_cleanup(self.log.close)

    def emit(self, event: str, **details: object) -> None:
        line = self.encode({"event": event, **details})
        self.log.write(f"{line}\n".encode())

    def name(self, nodeid: str) -> str:
        return name_of(nodeid, self.config, self.scratch)

    def is_wanted(self, test: str) -> bool:
        """Whether the job names this test, its class, its file or a folder above that."""
        file = test.partition("::")[0]
        owner = test.rpartition("::")[0]
        return any(name in self.wanted for name in [test, owner, *with_folders(file)])

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """True skips a file, and None leaves the choice to pytest."""
        if self.whole_suite or collection_path.is_dir() or collection_path.name == "__init__.py":
            return None
        file = os.path.relpath(collection_path, self.scratch)
        if any(path in self.wanted_paths for path in with_folders(file)):
            return None
        return True

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        if not self.whole_suite:
            items[:] = [item for item in items if self.is_wanted(self.name(item.nodeid))]

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self.result(report, 0, collector=True)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.emit("start", test=self.name(nodeid))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self.screen:
            self.screen.subtest_failed |= report.failed
        elif report.when == "call" or not report.passed:
            self.result(report, report.duration, collector=False)

    def result(
        self, report: pytest.CollectReport | pytest.TestReport, seconds: float, collector: bool
    ) -> None:
        output = ""
        if report.failed:
            output = report.longreprtext.replace(self.scratch + os.sep, "")[-OUTPUT_TAIL:]
            self.saw_a_hang |= HUNG in output
        self.emit(
            "result",
            test=self.name(report.nodeid),
            outcome=report.outcome,
            seconds=seconds,
            output=output,
            collector=collector,
        )

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        """True says that the tests have been run here, and None leaves them to pytest."""
        if "rounds" in self.job:
            self.run_rounds(session)
            return True
        if "sources" in self.job:
            self.run_screen(session)
            return True
        return None

    def run_rounds(self, session: pytest.Session) -> None:
        for _ in range(self.job["rounds"]):
            saw_a_hang = in_child(partial(self.run_round, session.items))
            if saw_a_hang is None:
                raise session.Interrupted("a round of tests ended early")
            if saw_a_hang:  # each further round would wait as long
                break

    def run_round(self, items: list[pytest.Item]) -> bool:
        following = [*items[1:], None]
        for index, item in enumerate(items):
            item.ihook.pytest_runtest_protocol(item=item, nextitem=following[index])
        return self.saw_a_hang

    def run_screen(self, session: pytest.Session) -> None:
        items = {self.name(item.nodeid): item for item in session.items}
        self.screen = Screen(items, Path(self.scratch), self.job["sources"])
        limits = self.job.get("trace", {})
        for test in items:
            if test in limits:
                trace = in_child(partial(self.screen.trace, test, limits[test]))
                if trace is None:
                    trace = Trace(lines={}, entered=[], seconds=0)
                self.emit("trace", test=test, **trace)
        if "compare" in self.job:
            comparison = in_child(partial(compare, self.screen, self.job["compare"]))
            if comparison:
                self.emit("comparison", **comparison)
        for search in self.job.get("searches", ()):
            self.emit("search", **self.screen.search(search))

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        self.emit("finish", status=int(exitstatus))
