"""The pytest plugin: reports each test's result, and narrows a run to the tests that its job names.

It has no assertions, so pytest may spare the time: PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from .screen import Screen, in_child

KIT = Path(__file__).parent.parent
OUTPUT_TAIL = 3000  # characters kept of a failure


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Iterator[None]:
    # Workers, and any pytest that a test starts, must not report as well.
    plugins = os.environ.get("PYTEST_PLUGINS", "").split(",")
    if __name__ in plugins:
        os.environ["PYTEST_PLUGINS"] = ",".join(name for name in plugins if name != __name__)
        job = json.loads((KIT / "job.json").read_bytes())
        config.option.maxfail, config.option.continue_on_collection_errors = 0, True
        if job["tests"] is not None and hasattr(config.option, "numprocesses"):
            config.option.numprocesses, config.option.dist = 0, "no"
        config.pluginmanager.register(Probe(config, job))
    yield


class Probe:
    def __init__(self, config: pytest.Config, job: dict[str, Any]) -> None:
        self.config, self.job, self.scratch = config, job, job["scratch"]
        self.wanted = set(job["tests"] or ())  # tests, files or folders
        self.files = {test.partition("::")[0] for test in self.wanted}
        self.screen: Screen | None = None
        # Taken now, since a test may have `open` or `json` mocked while its result is reported.
        self.log, self.encode = (KIT / "events.jsonl").open("ab", buffering=0), json.JSONEncoder().encode
        config.add_cleanup(self.log.close)

    def emit(self, event: str, **details: object) -> None:
        self.log.write(f"{self.encode({'event': event, **details})}\n".encode())

    def name(self, nodeid: str) -> str:
        """A test's id from the repository's root, the same in every checkout."""
        file, mark, rest = nodeid.partition("::")
        return os.path.relpath(self.config.rootpath / file, self.scratch) + mark + rest.replace(self.scratch, "")

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        if self.job["tests"] is None or collection_path.is_dir() or collection_path.name == "__init__.py":
            return None
        path = os.path.relpath(collection_path, self.scratch)
        return None if path in self.files or any(str(folder) in self.files for folder in Path(path).parents) else True

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        def wanted(test: str) -> bool:
            file = Path(test.partition("::")[0])
            return not self.wanted.isdisjoint([test, test.rpartition("::")[0], str(file), *map(str, file.parents)])

        if self.job["tests"] is not None:
            items[:] = [item for item in items if wanted(self.name(item.nodeid))]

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

    def result(self, report: pytest.CollectReport | pytest.TestReport, seconds: float, collector: bool) -> None:
        output = report.longreprtext.replace(self.scratch + os.sep, "")[-OUTPUT_TAIL:] if report.failed else ""
        test = self.name(report.nodeid)
        self.emit("result", test=test, outcome=report.outcome, seconds=seconds, output=output, collector=collector)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        def run_all() -> bool:
            for item, following in zip(session.items, [*session.items[1:], None]):  # noqa: B905 - Python 3.9
                item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
            return True

        if "rounds" in self.job:
            if not all(in_child(run_all) for _ in range(self.job["rounds"])):
                raise session.Interrupted("a round of tests ended early")
        elif "sources" in self.job:
            items = {self.name(item.nodeid): item for item in session.items}
            self.screen = Screen(items, Path(self.scratch), self.job["sources"])
            for test in items if self.job.get("trace") else ():
                self.emit(
                    "trace", test=test, **in_child(partial(self.screen.trace, test)) or {"lines": {}, "seconds": 0}
                )
            for search in self.job.get("searches", ()):
                self.emit("search", **self.screen.search(search))
        else:
            return None
        return True

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        self.emit("finish", status=int(exitstatus))
