"""A stand-in for pytest, which lets the real search try its edits by calling a function directly.

It is some thirty times as quick, and serves only for modules of pure functions.
"""

import ast
import copy
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import FrameType, SimpleNamespace
from typing import Any

from improve import Files
from improve_evolve.lab.attempt import MODULE
from improve_evolve.lab.cases import Case
from improve_evolve.probe import compare
from improve_evolve.probe.calls import Call, derive, numbers_in
from improve_evolve.probe.messages import Behaviour, Change, CompareJob, Comparison, Job, SearchJob
from improve_evolve.probe.screen import Screen
from improve_evolve.probe.swap import splice

CALL_SECONDS = 0.004  # of CPU, where a right answer takes microseconds


def function_in(source: str, name: str) -> Callable[..., Any]:
    space: dict[str, Any] = {}
    exec(compile(source, MODULE, "exec"), space)
    function: Callable[..., Any] = space[name]
    return function


def meets_all(source: str, name: str, cases: Sequence[Case]) -> bool:
    signal.signal(signal.SIGPROF, compare.overrun)
    try:
        function = function_in(source, name)
        for case in cases:
            arguments = copy.deepcopy(case.arguments)
            signal.setitimer(signal.ITIMER_PROF, CALL_SECONDS)
            try:
                if function(*arguments) != case.result:
                    return False
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
    except (Exception, compare.Overrun):
        return False
    return True


@dataclass
class DirectSuite(Screen):
    """Does the probe's jobs, for tests that each assert some cases of one function."""

    name: str
    tests: Mapping[str, Sequence[Case]]
    source: str = ""  # of the present job
    timeout: float = 600

    def run(self, files: Files, tests: Sequence[str], job: Job, timeout: float = 0) -> object:
        self.source = files[MODULE]
        events = {
            "trace": [self.traced(test) for test in job.get("trace", ())],
            "search": [self.search(search) for search in job.get("searches", ())],
            "comparison": [self.compared(job["compare"])] if "compare" in job else [],
        }
        return SimpleNamespace(events=events)

    def attempt(self, job: SearchJob, change: Change, tests: Sequence[str]) -> bool:
        cases = [case for test in tests for case in self.tests[test]]
        return meets_all(splice(self.source, change["edits"]), self.name, cases)

    def traced(self, test: str) -> dict[str, object]:
        lines = set()

        def step(frame: FrameType, event: str, _: object) -> Any:
            if event == "line":
                lines.add(frame.f_lineno)
            return step if frame.f_code.co_filename == MODULE else None

        sys.settrace(step)
        meets_all(self.source, self.name, self.tests[test])
        sys.settrace(None)
        return {"test": test, "lines": {MODULE: sorted(lines)}, "entered": [], "seconds": 0}

    def compared(self, job: CompareJob) -> Comparison:
        original = function_in(self.source, self.name)
        cases = [case for test in job["tests"] for case in self.tests[test]]
        constants = list(numbers_in(ast.parse(self.source), job["functions"]))
        calls = derive([Call(original, case.arguments, {}) for case in cases], constants)

        def behave(source: str) -> Behaviour:
            function = function_in(source, self.name)
            return compare.make_calls([call._replace(function=function) for call in calls.values()])

        changed = [behave(splice(self.source, change["edits"])) for change in job["changes"]]
        return Comparison(
            calls=list(calls),
            recorded=len(cases),
            originals=[behave(self.source)] * 2,
            changed=changed,
        )
