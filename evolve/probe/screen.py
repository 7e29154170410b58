"""Tries many small edits in one pytest process: each is patched into a fork, which runs a test and ends."""

from __future__ import annotations

import gc
import json
import os
import signal
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import FrameType
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

from .swap import Module

TRACE_SECONDS = 20  # a test that takes longer is ranked by the lines that it reached until then
SLOWDOWN, LEAST_CPU = 10, 0.04  # a candidate may use ten times a test's CPU time, and at least 0.04 s
WAITING = 2  # seconds on top of that, for a candidate that blocks or a machine that is busy
LOOK_FURTHER = 200  # candidates tried after one that mends only some of the failing tests on its line


def in_child(job: Callable[[], Any]) -> Any:
    """Run a job in a fork, and return its JSON result. None where it raised, crashed or was cut off."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            with open(writer, "w", encoding="utf-8") as pipe:
                json.dump(job(), pipe)
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, "rb") as answer:
        data = answer.read()
    finished = os.waitpid(child, 0)[1] == 0
    return json.loads(data) if finished and data else None


class Screen:
    def __init__(self, items: dict[str, pytest.Item], scratch: Path, sources: dict[str, str]) -> None:
        self.items, self.scratch, self.sources = items, scratch, sources
        self.subtest_failed = False
        self.modules: dict[str, Module] = {}
        for item in items.values():  # describing a failure would take longer than all the rest
            item.repr_failure = item._repr_failure_py = lambda *_, **__: ""  # type: ignore[method-assign,assignment]

    def passes(self, test: str) -> bool:
        reports = runtestprotocol(self.items[test], log=False)
        return all(report.passed for report in reports) and not self.subtest_failed

    def trace(self, test: str) -> dict[str, Any]:
        """The source lines that a test runs, and its CPU time."""
        lines: dict[str, set[int]] = {str(self.scratch / path): set() for path in self.sources}
        real: dict[str, str] = {}

        def step(frame: FrameType, event: str, _: object) -> Any:
            if (name := frame.f_code.co_filename) not in real:
                real[name] = os.path.realpath(name)
            if real[name] not in lines:
                return None
            if event == "line":
                lines[real[name]].add(frame.f_lineno)
            return step

        signal.signal(signal.SIGALRM, lambda *_: pytest.fail("out of time"))
        signal.alarm(TRACE_SECONDS)
        start = time.process_time()
        sys.settrace(step)
        self.passes(test)
        sys.settrace(None)
        found = {os.path.relpath(file, self.scratch): sorted(reached) for file, reached in lines.items() if reached}
        return {"lines": found, "seconds": time.process_time() - start}

    def attempt(self, mutation: dict[str, Any], tests: list[str], seconds: dict[str, list[float]]) -> bool:
        """Whether all these tests pass with the edit. The system ends a fork that overruns, whatever it catches."""

        def limit(cpu: float, wall: float) -> None:
            signal.setitimer(signal.ITIMER_PROF, max(LEAST_CPU, SLOWDOWN * cpu))
            signal.setitimer(signal.ITIMER_REAL, WAITING + SLOWDOWN * max(cpu, wall))

        def run() -> bool:
            gc.freeze()  # a collection would make the fork copy every page of its parent
            for number in (signal.SIGPROF, signal.SIGALRM):
                signal.signal(number, signal.SIG_DFL)
            for stream in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
            limit(module.compile_seconds + LEAST_CPU, 0)
            module.swap(mutation["edits"])
            for test in tests:
                limit(*seconds[test])
                if not self.passes(test):
                    return False
            return True

        if (path := mutation["path"]) not in self.modules:
            self.modules[path] = Module(self.scratch / path, self.sources[path])
        module = self.modules[path]
        try:
            return not tests or bool(in_child(run))
        finally:
            module.restore()

    def search(self, job: dict[str, Any]) -> dict[str, Any]:
        """Find the edits that mend the goal and break none of the passing tests at hand."""

        def reaching(tests: list[str], mutation: dict[str, Any]) -> list[str]:
            path, line = mutation["path"], mutation["line"]
            on_import = line not in job["lines"][job["goal"]].get(path, ())
            return [test for test in tests if on_import or line in job["lines"][test].get(path, ())]

        start, last, tried = time.monotonic(), len(job["mutations"]), 0
        hits: list[dict[str, Any]] = []
        while tried < last and time.monotonic() - start < job["timeout"]:
            mutation, tried = job["mutations"][tried], tried + 1
            attempt = partial(self.attempt, mutation, seconds=job["seconds"])
            if attempt([job["goal"]]) and attempt(reaching(job["passing"], mutation)):
                others = reaching(job["failing"], mutation)
                mended = [test for test in others if attempt([test])]
                hits.append({"index": tried - 1, "mended": len(mended) + 1})
                last = tried if mended == others else min(last, tried + LOOK_FURTHER)
        return {"goal": job["goal"], "hits": hits, "tried": tried, "seconds": time.monotonic() - start}
