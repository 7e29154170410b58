"""Runs the project's tests in a scratch checkout, with the probe to say what each one did."""

import json
import os
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from improve import Files, temporary_folder

from ..probe.messages import Job
from .paths import PROBE
from .results import Events, Report
from .sandbox import Sandbox
from .snapshot import Snapshot


@dataclass(frozen=True)
class Suite:
    command: str
    timeout: float
    sandbox: Sandbox
    checkout: Callable[[Files], AbstractContextManager[Path]]
    root: Path  # the user's checkout, from which nothing may be imported
    folder: str = ""  # where the command runs, from the root

    def run(
        self,
        files: Files,
        tests: Collection[str] | None = None,
        *,
        timeout: float | None = None,
        job: Job | None = None,
    ) -> Report:
        """Run every test, or only the named tests and files. `job` asks more of the probe."""
        with (
            self.checkout(files) as scratch,
            temporary_folder() as kit,
        ):
            whole_job = Job(scratch=str(scratch), tests=None)
            if tests is not None:
                whole_job["tests"] = list(tests)
            if job:
                whole_job.update(job)
            self.pack(kit, scratch, files, whole_job)
            cwd = scratch / self.folder
            cwd.mkdir(parents=True, exist_ok=True)
            snapshot = Snapshot(scratch)
            start = time.monotonic()
            done = self.sandbox.run(
                self.command,
                cwd=cwd,
                work=kit,
                writable=[scratch],
                timeout=timeout or self.timeout,
                env=probe_variables(kit, whole_job),
            )
            seconds = time.monotonic() - start
            return Report(done, seconds, snapshot.touched(), read_events(kit / "events.jsonl"))

    def pack(self, kit: Path, scratch: Path, files: Files, job: Job) -> None:
        """Fill a folder with the probe and with all that it is told."""
        shutil.copytree(PROBE, kit / "improve_probe")
        shutil.copy(PROBE / "redirect.py", kit / "sitecustomize.py")
        paths = {
            "root": str(self.root),
            "scratch": str(scratch),
            "sources": list(files),
            "installed": {installed_name(scratch, path): path for path in files},
        }
        (kit / "paths.json").write_text(json.dumps(paths))
        (kit / "job.json").write_text(json.dumps(job))


def installed_name(scratch: Path, path: str) -> str:
    """Where a source file would lie under site-packages, had the project been installed."""
    file = PurePosixPath(path)
    for folder in file.parents:
        if not (scratch / folder / "__init__.py").exists():
            return file.relative_to(folder).as_posix()
    return file.as_posix()


def probe_variables(kit: Path, job: Job) -> dict[str, str]:
    """The environment variables that make Python and pytest load the probe."""
    variables = {
        "PYTHONPATH": prepended("PYTHONPATH", str(kit), os.pathsep),
        "PYTEST_PLUGINS": prepended("PYTEST_PLUGINS", "improve_probe.plugin", ","),
    }
    if "searches" in job:  # a cached module would hide an edit of the same size
        variables["PYTHONDONTWRITEBYTECODE"] = "1"
    return variables


def prepended(variable: str, first: str, separator: str) -> str:
    if rest := os.environ.get(variable):
        return first + separator + rest
    return first


def read_events(file: Path) -> Events:
    events: dict[str, list[Mapping[str, Any]]] = defaultdict(list)
    if not file.is_file():
        return events
    for line in file.read_bytes().splitlines():
        with suppress(ValueError, LookupError, TypeError):  # a line that a deadline cut short
            event = json.loads(line)
            events[event["event"]].append(event)
    return events
