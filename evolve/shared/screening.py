"""Traces tests, and tries the generator's edits against them. The search and the exam both do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from improve import Files, Refused

from ..probe.messages import Change, Job, Lines, SearchJob
from .launch import ERROR_TAIL, Mutation, Problem
from .paths import sources_in
from .suite import Suite
from .trees import tree_or_empty


@dataclass(frozen=True)
class Found:
    """One search: the edits that mended its goal, the best first, and what it took."""

    hits: Sequence[Mutation]
    tried: int
    seconds: float


@dataclass
class Screener:
    """Screens edits to one version of the source. Tests are traced once, for all its goals."""

    suite: Suite
    files: Files
    lines: dict[str, Lines] = field(default_factory=dict)  # for each traced test
    seconds: dict[str, tuple[float, float]] = field(default_factory=dict)  # of CPU and on the clock

    def trace(self, tests: Sequence[str], durations: Mapping[str, float]) -> None:
        """Learn which lines each test runs, in the files that parse, and how long it takes."""
        job = Job(sources=sources_in(self.files), trace=True)
        for event in self.suite.run(self.files, tests, job=job).events["trace"]:
            test = event["test"]
            reached = event["lines"]
            self.lines[test] = {path: reached[path] for path in reached if self.parses(path)}
            self.seconds[test] = (event["seconds"], durations.get(test, 0))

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
    ) -> dict[str, Found]:
        """Try each goal's edits in order, in one pytest process. Raises Refused if that breaks."""
        searches = [
            SearchJob(
                goal=goal,
                failing=failing,
                passing=passing,
                lines=self.lines,
                seconds=self.seconds,
                timeout=self.suite.timeout,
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
            best_first = sorted(event["hits"], key=lambda hit: -hit["mended"])
            hits = [mutations[goal][hit["index"]] for hit in best_first]
            found[goal] = Found(hits, event["tried"], event["seconds"])
        if found.keys() != mutations.keys():
            problem = report.problem or "lost a test"
            raise Refused(f"the screening run {problem}: {report.output[-ERROR_TAIL:]}")
        return found


def as_change(mutation: Mutation) -> Change:
    return Change(path=mutation.path, line=mutation.line, edits=mutation.edits)
