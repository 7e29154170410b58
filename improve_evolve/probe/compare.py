"""Runs plausible changes beside the original, on calls derived from those that the tests make."""

from __future__ import annotations

import ast
import os
import signal
import stat
import sys
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from .calls import Call, Recorder, derive, numbers_in
from .inputs import describe
from .messages import HANGS, RAISES, RETURNS, Behaviour, Change, CompareJob, Comparison, Outcome
from .screen import Screen, in_child, prepare_fork

CALL_SECONDS = 0.05  # of CPU; a call that takes longer counts as one that hangs
MOST_HANGS = 5  # after so many, a version's other calls are not made
VERSION_SECONDS = 10  # on the clock, for all the calls of one version
LONGEST = 160  # characters shown of a call or a result
# The audit events by which a call could change something outside its process.
EFFECTS = ("os.", "shutil.", "subprocess.", "socket.", "ctypes.", "sqlite3.", "tempfile.")
HARMLESS = ("os.listdir", "os.scandir")  # importing needs them


class Overrun(BaseException):
    """A call ran on. This is no Exception, so that the code does not catch it."""


def compare(screen: Screen, job: CompareJob) -> Comparison:
    """Call it in a fork, since it runs the tests."""
    recorded = []
    for test, seconds in job["tests"].items():
        recorder = Recorder(screen.files)
        screen.run_traced(test, recorder, seconds)
        recorded += recorder.calls
    paths = sorted({change["path"] for change in job["changes"]})
    constants: list[float] = []
    for path in paths:
        constants += numbers_in(ast.parse(screen.module(path).text), job["functions"])
    calls = derive(recorded, constants)

    def behave(change: Change | None) -> Behaviour:
        prepare_fork()
        signal.setitimer(signal.ITIMER_REAL, VERSION_SECONDS)
        names = [global_name(call) for call in calls.values()]
        if change:
            screen.module(change["path"]).swap(change["edits"])
        forbid_effects()
        return make_calls(list(map(renewed, calls.values(), names)))

    def run(change: Change | None) -> Behaviour | None:
        try:
            behaviour: Behaviour | None = in_child(partial(behave, change))
            return behaviour
        finally:
            for path in paths:
                screen.module(path).restore()

    return Comparison(
        calls=[shortened(text) for text in calls],
        recorded=len({call.written() for call in recorded}),
        originals=[run(None), run(None)],
        changed=[run(change) for change in job["changes"]],
    )


def global_name(call: Call) -> str:
    """The name that its module has for the function. Empty for a method or a wrapped one."""
    name = call.function.__name__
    if call.function.__globals__.get(name) is call.function:
        return name
    return ""


def renewed(call: Call, name: str) -> Call:
    """An edit to a default runs the module again, which makes a new function of the same name."""
    return call._replace(function=call.function.__globals__.get(name, call.function))


def forbid_effects() -> None:
    """From now on write no file, start nothing and reach no server.

    No test has vouched for these arguments, and a path that is one letter shorter is another path.
    """
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in map(int, os.listdir("/dev/fd")):  # files and connections that are open
        with suppress(OSError):
            if not stat.S_ISFIFO(os.fstat(descriptor).st_mode):
                os.dup2(nowhere, descriptor)

    def check(event: str, details: tuple[Any, ...]) -> None:
        writes = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR | os.O_CREAT)
        if writes or (event.startswith(EFFECTS) and event not in HARMLESS):
            raise PermissionError(f"a derived call may not use {event}")

    sys.addaudithook(check)


def overrun(*_: object) -> None:
    raise Overrun


def make_calls(calls: Sequence[Call]) -> Behaviour:
    signal.signal(signal.SIGPROF, overrun)
    outcomes = []
    hangs = 0
    for call in calls:
        outcome = outcome_of(call)
        outcomes.append(outcome)
        hangs += outcome["kind"] == HANGS
        if hangs == MOST_HANGS:
            break
    return outcomes


def outcome_of(call: Call) -> Outcome:
    """What a call returns, with what it made of its arguments where it changed them."""
    try:
        signal.setitimer(signal.ITIMER_PROF, CALL_SECONDS, CALL_SECONDS)
        try:
            own = call.copy()
            text = describe(own.function(*own.arguments, **own.keywords))
            if (after := own.written()) != call.written():
                text += f", leaving its arguments as {after[after.index('(') :]}"
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    except Overrun:
        return Outcome(kind=HANGS, text="", digest=0)
    except (Exception, SystemExit) as error:
        return Outcome(kind=RAISES, text=type(error).__name__, digest=0)
    return Outcome(kind=RETURNS, text=shortened(text), digest=zlib.crc32(ascii(text).encode()))


def shortened(text: str) -> str:
    if len(text) <= LONGEST:
        return text
    return text[:LONGEST] + "..."
