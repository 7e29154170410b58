"""Runs the project's tests in a scratch checkout, and reads what each one did."""

import json
import os
import shutil
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from improve import Completed, Files, plain

from ..judge.boundary import Snapshot
from .sandbox import Sandbox

PROBE = Path(__file__).parent.with_name("probe")
PASSED, SKIPPED, FAILED = "passed", "skipped", "failed"
WORST_LAST = (PASSED, SKIPPED, FAILED)
OUTPUT_TAIL = 3000  # characters kept of the command's own output


@dataclass
class Report:
    """One run of the test command. A test has its worst result of any phase, subtest or round."""

    done: Completed
    seconds: float
    touched: Collection[str]  # the checkout's files that the run changed
    events: Mapping[str, Sequence[Mapping[str, Any]]]
    results: dict[str, str] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    durations: dict[str, float] = field(default_factory=dict)
    passes: Counter[str] = field(default_factory=Counter)
    uncollected: set[str] = field(default_factory=set)  # files that pytest could not import, or skipped whole

    def __post_init__(self) -> None:
        for event in self.events["result"]:
            test, outcome = event["test"], event["outcome"]
            if outcome not in WORST_LAST:  # such as a plugin's "rerun"
                continue
            self.results[test] = max(outcome, self.results.get(test, PASSED), key=WORST_LAST.index)
            self.durations[test] = round(event["seconds"], 4)
            self.passes[test] += outcome == PASSED
            if outcome == FAILED:
                self.failures.setdefault(test, plain(event["output"], lines=True))
            if event["collector"]:
                self.uncollected.add(test)

    @property
    def loaded(self) -> set[str]:
        return {event["path"] for event in self.events["loaded"]}

    @property
    def output(self) -> str:
        return plain(self.done.stdout + self.done.stderr, lines=True).strip()[-OUTPUT_TAIL:]

    @property
    def problem(self) -> str:
        """Why the results are not whole. Empty where pytest ran to its end, with or without failures."""
        unfinished = [event["test"] for event in self.events["start"] if event["test"] not in self.results]
        where = f" in {unfinished[-1]}" if unfinished else ""
        if self.done.code is None:
            return self.done.problem + where
        if not self.events["finish"]:
            return f"ended early{where}" if self.events["start"] else "gave no results from pytest"
        if any(event["status"] not in (0, 1, 5) for event in self.events["finish"]):  # 5: there were no tests
            return f"was broken off{where}"
        return f"ended early{where}" if unfinished else ""


def installed_names(scratch: Path, sources: Collection[str]) -> dict[str, str]:
    """Where each source file would lie under site-packages, had the project been installed."""
    names = {}
    for path in sources:
        top = next((up for up in PurePosixPath(path).parents if not (scratch / up / "__init__.py").exists()), "")
        names[PurePosixPath(path).relative_to(top).as_posix()] = path
    return names


@dataclass(frozen=True)
class Suite:
    command: str
    timeout: float
    sandbox: Sandbox
    checkout: Callable[[Files], AbstractContextManager[Path]]
    root: Path  # the user's checkout, from which nothing may be imported
    folder: str = ""  # where the command runs, from the root

    def run(
        self, files: Files, tests: Collection[str] | None = None, *, timeout: float | None = None, **job: object
    ) -> Report:
        """Run every test, or only the named tests and files. `job` goes to the probe."""
        with self.checkout(files) as scratch, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
            kit = Path(name).resolve()
            shutil.copytree(PROBE, kit / "improve_probe")
            shutil.copy(PROBE / "redirect.py", kit / "sitecustomize.py")
            paths = {"root": str(self.root), "scratch": str(scratch), "sources": list(files)}
            (kit / "paths.json").write_text(json.dumps(paths | {"installed": installed_names(scratch, files)}))
            job |= {"scratch": str(scratch), "tests": None if tests is None else list(tests)}
            (kit / "job.json").write_text(json.dumps(job))
            env = {
                "PYTHONPATH": os.pathsep.join(filter(None, [str(kit), os.environ.get("PYTHONPATH")])),
                "PYTEST_PLUGINS": ",".join(filter(None, ["improve_probe.plugin", os.environ.get("PYTEST_PLUGINS")])),
            }
            if "searches" in job:  # a cached module would hide an edit of the same size
                env["PYTHONDONTWRITEBYTECODE"] = "1"
            (cwd := scratch / self.folder).mkdir(parents=True, exist_ok=True)
            before, start = Snapshot(scratch), time.monotonic()
            done = self.sandbox.run(
                self.command, cwd=cwd, work=kit, writable=[scratch], timeout=timeout or self.timeout, env=env
            )
            return Report(done, time.monotonic() - start, before.touched(), read_events(kit / "events.jsonl"))


def read_events(file: Path) -> dict[str, list[Mapping[str, Any]]]:
    events = defaultdict(list)
    for line in file.read_bytes().splitlines() if file.is_file() else []:
        with suppress(ValueError, LookupError, TypeError):  # a line that a deadline cut short
            event = json.loads(line)
            events[event["event"]].append(event)
    return events
