"""Tries many small edits in one pytest process. Each is patched into a fork, which runs a test."""

from __future__ import annotations

import gc
import json
import os
import signal
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from types import FrameType
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

from .calls import SourceFiles
from .messages import Change, Hit, SearchJob, SearchResult, Trace
from .swap import Module

SLOWDOWN = 10  # a candidate may use so many times a test's CPU time,
LEAST_CPU = 0.04  # and at least so many seconds
WAITING = 2  # seconds on top of that, for a candidate that blocks or a machine that is busy
LOOK_FURTHER = 200  # candidates tried after the first that mends the goal
MOST_HITS = 40  # that are gathered


def in_child(job: Callable[[], Any]) -> Any:
    """Run a job in a fork, and give its JSON result. None if it raised, crashed or was cut off."""
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            with open(writer, "w", encoding="utf-8") as pipe:
                json.dump(job(), pipe)
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, "rb") as answer:
        data = answer.read()
    _, status = os.waitpid(child, 0)
    if status != 0 or not data:
        return None
    return json.loads(data)


def limit_time(cpu: float, clock: float) -> None:
    """Set this fork's deadlines, for work that took so many seconds without the edit."""
    signal.setitimer(signal.ITIMER_PROF, max(LEAST_CPU, SLOWDOWN * cpu))
    signal.setitimer(signal.ITIMER_REAL, WAITING + SLOWDOWN * max(cpu, clock))


def prepare_fork() -> None:
    """Silence this fork, and let the system end it at a deadline, whatever the code catches."""
    gc.freeze()  # a collection would make the fork copy every page of its parent
    for number in (signal.SIGPROF, signal.SIGALRM):
        signal.signal(number, signal.SIG_DFL)
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)


def describe_nothing(*_: object, **__: object) -> str:
    return ""


def reaching(job: SearchJob, tests: Sequence[str], change: Change) -> list[str]:
    """Those of the tests that a change can affect."""

    def runs_its_line(test: str) -> bool:
        return change["line"] in job["lines"][test].get(change["path"], ())

    if not runs_its_line(job["goal"]):  # then the line runs on import, before every test
        return list(tests)
    return [test for test in tests if runs_its_line(test)]


class Screen:
    """The collected tests, ready to be traced, or run against one edit after another."""

    def __init__(
        self, items: dict[str, pytest.Item], scratch: Path, sources: Mapping[str, str]
    ) -> None:
        self.items = items
        self.scratch = scratch
        self.sources = sources
        self.files = SourceFiles(str(scratch), sources)
        self.subtest_failed = False
        self.modules: dict[str, Module] = {}
        for item in items.values():  # describing a failure would take longer than all the rest
            item.repr_failure = describe_nothing  # type: ignore[method-assign]
            item._repr_failure_py = describe_nothing  # type: ignore[method-assign,assignment]

    def passes(self, test: str) -> bool:
        reports = runtestprotocol(self.items[test], log=False)
        return all(report.passed for report in reports) and not self.subtest_failed

    def run_traced(self, test: str, tracer: Callable[..., Any], seconds: float) -> None:
        """Run a test under a trace function, for so long at most."""
        signal.signal(signal.SIGALRM, lambda *_: pytest.fail("out of time"))
        signal.setitimer(signal.ITIMER_REAL, seconds, seconds)
        sys.settrace(tracer)
        self.passes(test)
        sys.settrace(None)
        signal.setitimer(signal.ITIMER_REAL, 0)

    def trace(self, test: str, seconds: float) -> Trace:
        """The source lines that a test runs, and its CPU time. Call it in a fork."""
        reached: dict[str, set[int]] = {}
        entered = set()

        def step(frame: FrameType, event: str, _: object) -> Any:
            path = self.files.path_of(frame)
            if not path:
                return None
            if event == "line":
                reached.setdefault(path, set()).add(frame.f_lineno)
            elif event == "call" and self.files.is_entry(frame):
                entered.add(frame.f_code.co_name)
            return step

        start = time.process_time()
        self.run_traced(test, step, seconds)
        return Trace(
            lines={path: sorted(reached[path]) for path in self.sources if path in reached},
            entered=sorted(entered),
            seconds=time.process_time() - start,
        )

    def module(self, path: str) -> Module:
        if path not in self.modules:
            self.modules[path] = Module(self.scratch / path, self.sources[path])
        return self.modules[path]

    def attempt(self, job: SearchJob, change: Change, tests: Sequence[str]) -> bool:
        """Whether all these tests pass with the change, in time."""
        if not tests:
            return True
        module = self.module(change["path"])

        def run() -> bool:
            prepare_fork()
            limit_time(module.compile_seconds + LEAST_CPU, 0)
            module.swap(change["edits"])
            for test in tests:
                limit_time(*job["seconds"][test])
                if not self.passes(test):
                    return False
            return True

        try:
            return bool(in_child(run))
        finally:
            module.restore()

    def search(self, job: SearchJob) -> SearchResult:
        """Find the changes that mend the goal and break none of the passing tests at hand."""
        start = time.monotonic()
        hits: list[Hit] = []
        is_whole = False  # whether some change has mended all that it could
        tried = 0
        last = len(job["mutations"])
        while tried < last and time.monotonic() - start < job["timeout"]:
            change = job["mutations"][tried]
            if is_whole and len(change["edits"]) > len(job["mutations"][hits[0]["index"]]["edits"]):
                last = tried  # a pair of edits is no rival to a single one
                break
            tried += 1
            all_pass = partial(self.attempt, job, change)
            if not all_pass([job["goal"]]) or not all_pass(reaching(job, job["passing"], change)):
                continue
            others = reaching(job, job["failing"], change)
            mended = [test for test in others if all_pass([test])]
            hits.append(Hit(index=tried - 1, mended=[job["goal"], *mended]))
            last = min(last, tried + LOOK_FURTHER)
            is_whole |= mended == others
            is_enough = len(hits) == MOST_HITS if job["gather"] else is_whole
            if is_enough:
                last = tried
        seconds = time.monotonic() - start
        cut = tried < last
        return SearchResult(goal=job["goal"], hits=hits, tried=tried, seconds=seconds, cut=cut)
