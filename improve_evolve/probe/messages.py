"""The JSON that passes between improve-evolve and its pytest plugin."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypedDict

Lines = Mapping[str, Sequence[int]]  # path -> the lines that one test runs
Edits = Sequence[tuple[int, int, str]]  # each has a start, an end and the new text

TIMEOUT = "Timeout"  # how the failure of a test that hangs begins, here and in pytest-timeout
HUNG = f"Failed: {TIMEOUT}"  # and how pytest prints that
# The share of the limit for a test that hung before, or that is in a function where another did.
SECOND_HANG = 0.1

# How a call can end.
RETURNS = "returns"
RAISES = "raises"
HANGS = "hangs"


class Change(TypedDict):
    """One candidate of a search."""

    path: str
    line: int
    edits: Edits


class SearchJob(TypedDict):
    goal: str  # the test to mend
    failing: Sequence[str]  # other tests, which a change may mend too
    passing: Sequence[str]  # the tests that it must not break
    lines: Mapping[str, Lines]  # for each test
    seconds: Mapping[str, tuple[float, float]]  # for each test, of CPU and on the clock
    timeout: float
    mutations: Sequence[Change]
    gather: bool  # whether to look on for rivals of a change that mends all that it could


class CompareJob(TypedDict):
    tests: Mapping[str, float]  # those whose calls are recorded, and the seconds that each may take
    changes: Sequence[Change]
    functions: Sequence[str]  # the names of those that the changes are in


class Job(TypedDict, total=False):
    """What one run of pytest is to do. Without `rounds` or `sources`, it runs its tests once."""

    scratch: str  # the checkout's root
    tests: Sequence[str] | None  # tests, files or folders; None is the whole suite
    rounds: int  # run the tests so many times, each round in a fork
    sources: Mapping[str, str]  # the files to trace or to search
    trace: Mapping[str, float]  # the seconds that each test may take while it is traced
    searches: Sequence[SearchJob]
    compare: CompareJob
    hang_seconds: float  # after which a test fails
    limits: Mapping[str, float]  # the same, for the tests that have a limit of their own


class Trace(TypedDict):
    lines: Lines
    entered: Sequence[str]  # the functions that the test itself called
    seconds: float  # of CPU


class Hit(TypedDict):
    index: int  # of the change that mends the goal
    mended: Sequence[str]  # tests, the goal among them


class SearchResult(TypedDict):
    goal: str
    hits: list[Hit]
    tried: int
    seconds: float
    cut: bool  # by its deadline


class Outcome(TypedDict):
    """How one call ended."""

    kind: str
    text: str  # the result or the exception, perhaps shortened
    digest: int  # of the whole result


# What one version of the source did on each call, or on the first ones where it kept hanging.
Behaviour = Sequence[Outcome]


class Comparison(TypedDict):
    """A behaviour is None where its process died."""

    calls: Sequence[str]
    recorded: int  # so many of the calls, the first, are the tests' own
    originals: Sequence[Behaviour | None]  # two runs, which differ where a result is random
    changed: Sequence[Behaviour | None]  # for each change
