"""Traces tests, and tries the generator's edits against them. The search and the exam both do."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import cast

from improve import Files, Refused

from ..probe.messages import Change, CompareJob, Comparison, Job, Lines, SearchJob
from .launch import ERROR_TAIL, Mutation, Problem
from .paths import sources_in
from .suite import Suite
from .trees import tree_or_empty

TRACE_SECONDS = 20  # a test that takes longer is ranked by the lines that it reached until then
HUNG_TRACE_SECONDS = 0.5  # for one that is known to hang
# With an edit, a test that hung is given the time of one that took so many seconds of CPU.
MENDED_SECONDS = 0.01
MOST_RECORDED = 12  # tests whose calls a comparison starts from


@dataclass(frozen=True)
class Found:
    """One search: the edits that mended its goal, the best first, and what it took."""

    hits: Sequence[Mutation]
    tried: int
    seconds: float
    cut: bool = False  # by its deadline
    mended: Mapping[Mutation, Sequence[str]] = field(default_factory=dict)  # tests, by each hit


@dataclass
class Screener:
    """Screens edits to one version of the source. Tests are traced once, for all its goals."""

    suite: Suite
    files: Files
    hung: Collection[str] = ()  # the tests that are known to hang
    lines: dict[str, Lines] = field(default_factory=dict)  # for each traced test
    entered: dict[str, Sequence[str]] = field(default_factory=dict)  # the functions that it calls
    seconds: dict[str, tuple[float, float]] = field(default_factory=dict)  # of CPU and on the clock

    def trace(self, tests: Sequence[str], durations: Mapping[str, float]) -> None:
        """Learn which lines each test runs, in the files that parse, and how long it takes."""
        job = Job(sources=sources_in(self.files), trace=self.patience(tests))
        parses = cache(self.parses)
        for event in self.suite.run(self.files, tests, job=job).events["trace"]:
            test = event["test"]
            reached = event["lines"]
            self.lines[test] = {path: reached[path] for path in reached if parses(path)}
            self.entered[test] = event["entered"]
            self.seconds[test] = (event["seconds"], durations.get(test, 0))
            if test in self.hung:
                self.seconds[test] = (MENDED_SECONDS, 0)

    def patience(self, tests: Sequence[str]) -> dict[str, float]:
        """The seconds that each test may take while it is traced."""
        return {test: HUNG_TRACE_SECONDS if test in self.hung else TRACE_SECONDS for test in tests}

    def parses(self, path: str) -> bool:
        return bool(tree_or_empty(self.files[path]).body)

    def problem(
        self, goal: str, failing: Sequence[str] = (), passing: Sequence[str] = ()
    ) -> Problem:
        return Problem(
            sources={path: self.files[path] for path in self.lines[goal]},
            goal=self.lines[goal],
            failing=[self.lines[test] for test in failing],
            passing=[self.lines[test] for test in passing],
        )

    def screen(
        self,
        mutations: Mapping[str, Sequence[Mutation]],
        failing: Sequence[str] = (),
        passing: Sequence[str] = (),
        *,
        gather: bool = False,
        spent: float = 0,
    ) -> dict[str, Found]:
        """Try each goal's edits in order, in one pytest process. Raises Refused if that breaks.

        With `gather` it looks on after the first hit. `spent` is taken from its deadline.
        """
        searches = [
            SearchJob(
                goal=goal,
                failing=failing,
                passing=passing,
                lines=self.lines,
                seconds=self.seconds,
                timeout=self.suite.timeout - spent,
                gather=gather,
                mutations=[as_change(mutation) for mutation in mutations[goal]],
            )
            for goal in mutations
        ]
        report = self.suite.run(
            self.files,
            [*mutations, *failing, *passing],
            timeout=self.suite.timeout * (len(searches) + 1),
            job=Job(sources=sources_in(self.files), searches=searches),
        )
        found = {}
        for event in report.events["search"]:
            goal = event["goal"]
            best_first = sorted(event["hits"], key=lambda hit: -len(hit["mended"]))
            mended = {mutations[goal][hit["index"]]: hit["mended"] for hit in best_first}
            found[goal] = Found(
                list(mended), event["tried"], event["seconds"], event["cut"], mended
            )
        if found.keys() != mutations.keys():
            problem = report.problem or "lost a test"
            raise Refused(f"the screening run {problem}: {report.output[-ERROR_TAIL:]}")
        return found

    def compare(
        self, edits: Sequence[Mutation], functions: Sequence[str], tests: Sequence[str]
    ) -> Comparison:
        """Run the edits beside the original, on calls like those of the first tests to reach them.

        Where that cannot be done, the comparison has no calls.
        """
        goal, *others = tests
        reaching = [
            test
            for test in others
            if any(edit.line in self.lines[test].get(edit.path, ()) for edit in edits)
        ]
        recorded = [goal, *reaching][:MOST_RECORDED]
        changes = [as_change(edit) for edit in edits]
        job = CompareJob(tests=self.patience(recorded), changes=changes, functions=functions)
        report = self.suite.run(
            self.files, recorded, job=Job(sources=sources_in(self.files), compare=job)
        )
        for event in report.events["comparison"]:
            return cast(Comparison, event)
        return Comparison(calls=[], recorded=0, originals=[None, None], changed=[None] * len(edits))


def as_change(mutation: Mutation) -> Change:
    return Change(path=mutation.path, line=mutation.line, edits=mutation.edits)
