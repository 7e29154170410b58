"""A pytest plugin that fails a test that hangs. pytest-xdist's workers load it too.

It has no assertions, so pytest may spare the time: PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import json
import math
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import CodeType, FrameType

import pytest

from .calls import SourceFiles
from .messages import SECOND_HANG, TIMEOUT, Job

KIT = Path(__file__).parent.parent
AGAIN = 1  # seconds until a test that caught its failure is failed again
LOOKS = 20  # at what a test is doing, within its limit
MANY_CALLS = 10  # a test that keeps making new calls into the source may take so many limits


def clock() -> float:
    """Seconds that pass even while a test has `time` mocked or frozen."""
    return os.times().elapsed


def withdraw(plugin: str) -> bool:
    """Keep a plugin from the processes that start from now on. False if that was done already."""
    plugins = os.environ.get("PYTEST_PLUGINS", "").split(",")
    os.environ["PYTEST_PLUGINS"] = ",".join(name for name in plugins if name != plugin)
    return plugin in plugins


def name_of(nodeid: str, config: pytest.Config, scratch: str) -> str:
    """A test's id from the repository's root, the same in every checkout."""
    file, separator, rest = nodeid.partition("::")
    path = os.path.relpath(config.rootpath / file, scratch)
    return path + separator + rest.replace(scratch, "")


@pytest.hookimpl(hookwrapper=True)
def pytest_collection(session: pytest.Session) -> Iterator[None]:
    if withdraw(__name__):  # by now the workers have started
        job: Job = json.loads((KIT / "job.json").read_bytes())
        if "hang_seconds" in job and "sources" not in job:  # a screening has limits of its own
            sources = json.loads((KIT / "paths.json").read_bytes())["sources"]
            session.config.pluginmanager.register(Deadline(job, sources))
    yield


class Deadline:
    def __init__(self, job: Job, sources: list[str]) -> None:
        self.job = job
        self.files = SourceFiles(job["scratch"], sources)
        self.stuck: set[CodeType] = set()  # the functions in which tests have hung

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Iterator[None]:
        with self.limited(item):
            yield

    pytest_runtest_setup = pytest_runtest_teardown = pytest_runtest_call

    @contextmanager
    def limited(self, item: pytest.Item) -> Iterator[None]:
        is_taken = signal.getsignal(signal.SIGALRM) != signal.SIG_DFL  # as by pytest-timeout
        if is_taken or threading.current_thread() is not threading.main_thread():
            yield
            return
        test = name_of(item.nodeid, item.config, self.job["scratch"])
        limits = self.job.get("limits", {})
        limit = limits.get(test, self.job["hang_seconds"])
        if test in limits:  # which knows better than another test's hang
            look = Watch(self.files, limit, stuck=set())
        else:
            look = Watch(self.files, limit, self.stuck)
        step = max(0.01, round(limit / LOOKS, 2))
        signal.signal(signal.SIGALRM, look)
        signal.setitimer(signal.ITIMER_REAL, step, step)
        try:
            yield
        finally:
            _, interval = signal.getitimer(signal.ITIMER_REAL)
            if math.isclose(interval, step, abs_tol=0.005):  # or a fixture has set its own alarm
                signal.setitimer(signal.ITIMER_REAL, 0)
            if signal.getsignal(signal.SIGALRM) is look:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)


class Watch:
    """A signal handler, which looks at what one test is doing, and fails it if it hangs.

    It hangs when it begins no new call into the source in time. Most slow tests make many calls.
    """

    def __init__(self, files: SourceFiles, limit: float, stuck: set[CodeType]) -> None:
        self.files = files
        self.limit = limit
        self.stuck = stuck
        self.start = clock()
        self.call: FrameType | None = None  # the last one that it was seen in
        self.call_start = self.start
        self.quiet_until = self.start

    def __call__(self, _: int, frame: FrameType | None) -> None:
        __tracebackhide__ = True
        now = clock()
        frames = self.source_frames(frame)
        if frames and frames[-1] is not self.call:
            if self.call:
                self.call_start = now
            self.call = frames[-1]
        codes = [each.f_code for each in frames]
        patience = self.limit
        if self.stuck.intersection(codes):
            patience *= SECOND_HANG
        waited = now - self.start
        hangs = now - self.call_start >= patience or waited >= self.limit * MANY_CALLS
        if hangs and now >= self.quiet_until:
            self.stuck.update(codes[:1])
            self.quiet_until = now + AGAIN
            pytest.fail(f"{TIMEOUT}: the test was still running after {waited:.1f} s")

    def source_frames(self, frame: FrameType | None) -> list[FrameType]:
        """The source's frames on a stack, the innermost first."""
        found = []
        while frame:
            if self.files.path_of(frame):
                found.append(frame)
            frame = frame.f_back
        return found
