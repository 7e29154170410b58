"""Runs the project's tests in a scratch checkout, with the probe to say what each one did."""

import json
import os
import re
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any, Self

from improve import Completed, Files, Sandbox, Scratch, keyless_env, temporary_folder

from ..probe.messages import SECOND_HANG, Job
from .paths import PROBE
from .results import Events, Evidence, Report
from .snapshot import Snapshot

HANG_SECONDS = 30
SLOWDOWN = 5  # a test that ended before may take so many times as long, whatever the limit
PLUGINS = "improve_probe.plugin,improve_probe.deadline"
# The variables that load the probe: what separates their items, and where each one's is kept.
LOADERS = {"PYTHONPATH": (":", "IMPROVE_PROBE_PATH"), "PYTEST_PLUGINS": (",", "IMPROVE_PROBES")}


@dataclass(frozen=True)
class Suite:
    command: str
    timeout: float
    sandbox: Sandbox
    checkout: Callable[[Files], AbstractContextManager[Path | Scratch]]
    root: Path  # the user's checkout, from which nothing may be imported
    folder: str = ""  # where the command runs, from the root
    hang_seconds: float = HANG_SECONDS  # after which a test fails
    limits: Mapping[str, float] = field(default_factory=dict)  # for tests that have their own

    def after(self, evidence: Evidence) -> Self:
        """The same suite, which waits less for the tests that hung, and more for the slow ones."""
        limits = {}
        for test, seconds in evidence["durations"].items():
            if SLOWDOWN * seconds > self.hang_seconds:
                limits[test] = SLOWDOWN * seconds
        for test in evidence.get("hung", ()):
            limits[test] = SECOND_HANG * self.hang_seconds
        return replace(self, limits=limits)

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
            self.checkout(files) as copy,
            temporary_folder() as kit,
        ):
            scratch, import_paths = root_and_imports(copy, files)
            whole_job = Job(
                scratch=str(scratch), tests=None, hang_seconds=self.hang_seconds, limits=self.limits
            )
            if tests is not None:
                whole_job["tests"] = list(tests)
            if job:
                whole_job.update(job)
            self.pack(kit, scratch, files, whole_job)
            cwd = scratch / self.folder
            cwd.mkdir(parents=True, exist_ok=True)
            snapshot = Snapshot(scratch)
            start = time.monotonic()
            done = self.sandbox_for(copy).run(
                keeping_the_probe(self.command),
                cwd=cwd,
                work=kit,
                writable=[scratch],
                timeout=timeout or self.timeout,
                env=keyless_env() | probe_variables(kit, import_paths, whole_job),
            )
            seconds = time.monotonic() - start
            events = read_events(kit / "events.jsonl")
            if isinstance(copy, Scratch):
                done, events = without_secrets(copy, done, events)
            return Report(done, seconds, snapshot.touched(), events)

    def sandbox_for(self, copy: Path | Scratch) -> Sandbox:
        """A scratch copy's own sandbox knows what the copy links to."""
        if isinstance(copy, Path):
            return self.sandbox
        return replace(copy.sandbox, env=self.sandbox.env, megabytes=self.sandbox.megabytes)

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


def root_and_imports(copy: Path | Scratch, files: Files) -> tuple[Path, Sequence[Path]]:
    """A copy's root, and the folders in it where Python must look first."""
    if isinstance(copy, Path):
        return copy, ()
    depth = len(PurePosixPath(next(iter(files))).parts)  # of the file that is its `artifact`
    return copy.artifact.parents[depth - 1], copy.import_paths


def without_secrets(copy: Scratch, done: Completed, events: Events) -> tuple[Completed, Events]:
    """Tests may print a secret that they were granted, and a model is shown what they print."""
    blank = copy.without_secrets
    blanked: dict[str, list[Mapping[str, Any]]] = defaultdict(list)
    for kind, those in events.items():
        for event in those:
            if isinstance(event.get("output"), str):
                event = {**event, "output": blank(event["output"])}
            blanked[kind].append(event)
    return replace(done, stdout=blank(done.stdout), stderr=blank(done.stderr)), blanked


def keeping_the_probe(command: str) -> str:
    """A shell line in which `PYTHONPATH=src` adds to what loads the probe, and does not drop it."""
    for name, (separator, keeper) in LOADERS.items():
        command = re.sub(rf"(?<![\w$-]){name}=", f"{name}=${{{keeper}}}{separator}", command)
    return command


def installed_name(scratch: Path, path: str) -> str:
    """Where a source file would lie under site-packages, had the project been installed."""
    file = PurePosixPath(path)
    for folder in file.parents:
        if not (scratch / folder / "__init__.py").exists():
            return file.relative_to(folder).as_posix()
    return file.as_posix()


def probe_variables(kit: Path, import_paths: Sequence[Path], job: Job) -> dict[str, str]:
    """The environment variables that make Python and pytest load the probe."""
    ours = {"PYTHONPATH": ":".join(map(str, [kit, *import_paths])), "PYTEST_PLUGINS": PLUGINS}
    variables = {}
    for name, (separator, keeper) in LOADERS.items():
        variables[name] = prepended(name, ours[name], separator)
        variables[keeper] = ours[name]
    if "sources" in job:  # a cached module would hide an edit of the same size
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
