"""The JSON that passes between improve-evolve and its pytest plugin."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypedDict

Lines = Mapping[str, Sequence[int]]  # path -> the lines that one test runs
Edits = Sequence[tuple[int, int, str]]  # each has a start, an end and the new text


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


class Job(TypedDict, total=False):
    """What one run of pytest is to do. Without `rounds` or `sources`, it runs its tests once."""

    scratch: str  # the checkout's root
    tests: Sequence[str] | None  # tests, files or folders; None is the whole suite
    rounds: int  # run the tests so many times, each round in a fork
    sources: Mapping[str, str]  # the files to trace or to search
    trace: bool
    searches: Sequence[SearchJob]


class Trace(TypedDict):
    lines: Lines
    seconds: float  # of CPU


class Hit(TypedDict):
    index: int  # of the change that mends the goal
    mended: int  # tests, the goal among them


class SearchResult(TypedDict):
    goal: str
    hits: list[Hit]
    tried: int
    seconds: float
