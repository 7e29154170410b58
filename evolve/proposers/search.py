"""The generator that needs no model: trace the failing tests, have the generator propose edits, and screen them."""

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from improve import Candidate, Files, Refused, Run, Spent, Version

from ..judge.boundary import is_own_project, is_test
from ..judge.cheats import tree_or_empty
from .experience import Experience, lessons
from ..shared.launch import Mutation, generate, generator_files, or_fail
from ..shared.records import Records, diff
from ..shared.suite import FAILED, PASSED, Suite

NEIGHBOUR_SECONDS, NEIGHBOURS = 2, 200  # of passing tests, traced to rank lines and run to screen out regressions
MOST_FAILING = 50  # traced in one generation
Generator = Callable[[Version, int], Sequence[Candidate]]


@dataclass(frozen=True)
class Found:
    """One search: the edits that mended its goal, the best first, and what it took."""

    hits: Sequence[Mutation]
    tried: int
    seconds: float


@dataclass
class Searcher:
    """Searches one version of the source. Tests are traced once, for all its goals."""

    suite: Suite
    files: Files
    lines: dict[str, Mapping[str, Sequence[int]]] = field(default_factory=dict)
    seconds: dict[str, tuple[float, float]] = field(default_factory=dict)  # of CPU and on the clock

    @property
    def sources(self) -> dict[str, str]:
        return {path: text for path, text in self.files.items() if not is_test(path)}

    def trace(self, tests: Sequence[str], durations: Mapping[str, float]) -> None:
        report = self.suite.run(self.files, tests, sources=self.sources, trace=True)
        for event in report.events["trace"]:
            test, reached = event["test"], event["lines"].items()
            self.lines[test] = {path: lines for path, lines in reached if tree_or_empty(self.files[path]).body}
            self.seconds[test] = event["seconds"], durations.get(test, 0)

    def problem(self, goal: str, failing: Sequence[str] = (), passing: Sequence[str] = ()) -> dict[str, Any]:
        """All that the generator is told."""
        return {
            "sources": {path: self.files[path] for path in self.lines[goal]},
            "goal": self.lines[goal],
            "failing": [self.lines[test] for test in failing],
            "passing": [self.lines[test] for test in passing],
        }

    def screen(
        self, mutations: Mapping[str, Sequence[Mutation]], failing: Sequence[str] = (), passing: Sequence[str] = ()
    ) -> dict[str, Found]:
        """Try each goal's edits in order, all in one pytest process. Raises Refused where that breaks down."""
        shared = {"failing": failing, "passing": passing, "lines": self.lines, "seconds": self.seconds}
        searches = [
            shared | {"goal": goal, "timeout": self.suite.timeout, "mutations": [vars(mutation) for mutation in some]}
            for goal, some in mutations.items()
        ]
        report = self.suite.run(
            self.files, [*mutations, *failing, *passing], timeout=self.suite.timeout * (len(searches) + 1),
            sources=self.sources, searches=searches,
        )  # fmt: skip
        found = {}
        for event in report.events["search"]:
            best_first = sorted(event["hits"], key=lambda hit: -hit["mended"])
            hits = [mutations[event["goal"]][hit["index"]] for hit in best_first]
            found[event["goal"]] = Found(hits, event["tried"], event["seconds"])
        if found.keys() != mutations.keys():
            raise Refused(f"the screening run {report.problem or 'lost a test'}: {report.output[-300:]}")
        return found


@dataclass(frozen=True)
class Search:
    """Proposes, for the failing test that runs the least code, the edit that mends the most tests."""

    run: Run
    suite: Suite
    records: Records
    goals: Sequence[str] = ()  # parts of test ids; none means every failing test
    experience: Experience = field(default_factory=Experience)  # from before this run
    budget: int | None = None  # where it is to be less than the generator's own

    def __call__(self, champion: Version, n: int) -> list[Candidate]:
        with or_fail("The search"):
            return next(([candidate] for candidate in self.repairs(champion)), [])

    def repairs(self, champion: Version) -> Iterator[Candidate]:
        evidence, searcher = champion.score.evidence, Searcher(self.suite, champion.files)
        failing = self.failing(evidence)
        if not any(map(self.wanted, failing)):
            self.run.say(f"The search needs a failing test{' that --goal names' * bool(self.goals)}, and none is left.")
            return
        passing = self.neighbours(evidence, failing)
        searcher.trace([*failing, *passing], evidence["durations"])
        failing, passing = ([test for test in tests if searcher.lines.get(test)] for tests in (failing, passing))
        if not failing:
            self.run.say("The failing tests run no line of --source in pytest's own process, so there is none to edit.")
        given_up = {record.goal for record in self.records.all if record.outcome == "unsolved"}
        failing.sort(key=lambda test: (test in given_up, sum(map(len, searcher.lines[test].values()))))
        for goal in filter(self.wanted, failing):
            check_budgets(self.run)
            yield from self.repair(searcher, goal, [test for test in failing if test != goal], passing)

    def repair(self, searcher: Searcher, goal: str, failing: list[str], passing: list[str]) -> Iterator[Candidate]:
        files, problem = searcher.files, searcher.problem(goal, failing, passing)
        generator = generator_files(files if is_own_project(self.run.root) else {})
        # This run's wins are left out: ranked by them, `x + 1 > y` is found before `x >= y`.
        problem |= {"wins": self.experience.wins, "rewrites": self.experience.after(self.records.all).rewrites}
        (mutations,) = generate(self.suite.sandbox, generator, [problem])
        if refused := {record.patch for record in self.records.recent if record.outcome == "refused"}:
            mutations = [mutation for mutation in mutations if diff(files, mutation.apply(files)) not in refused]
        found = searcher.screen({goal: mutations[: self.budget]}, failing, passing)[goal]
        measured: dict[str, Any] = {"search": {"candidates": found.tried, "seconds": round(found.seconds, 3)}}
        effort = f"{found.tried} candidate{'s' * (found.tried != 1)} in {found.seconds:.2f} s"
        effort += f" ({found.tried / found.seconds:.0f} a second)" if found.tried else ""
        self.run.say(f"Searched {effort} for {goal}{'' if found.hits else ': none mends it'}.")
        if not found.hits:
            reason = f"none of {effort} mends it"
            self.records.add(goal, "", outcome="unsolved", stage="search", reason=reason, measured=measured)
            return
        changed, description = found.hits[0].apply(files), describe(found.hits[0], files)
        measured |= lessons(found.hits[0], files)
        self.records.add(goal, description, diff(files, changed), measured=measured)
        yield Candidate(description, files=changed)

    def wanted(self, test: str) -> bool:
        return not self.goals or any(goal in test for goal in self.goals)

    def failing(self, evidence: Mapping[str, Any]) -> list[str]:
        """The failing tests, but for those that were searched in vain since the last keep. The wanted come first."""
        spent = {record.goal for record in self.records.recent if record.outcome == "unsolved"}
        failing = [test for test, result in evidence["results"].items() if result == FAILED and test not in spent]
        return sorted(failing, key=lambda test: not self.wanted(test))[:MOST_FAILING]

    def neighbours(self, evidence: Mapping[str, Any], failing: Sequence[str]) -> list[str]:
        """Passing tests to screen with: those that a refused patch broke, then quick ones, the nearest first."""
        files, durations = {test.partition("::")[0] for test in failing}, evidence["durations"]
        passing = [test for test, result in evidence["results"].items() if result == PASSED]
        broken = {test for record in self.records.all for test in record.broke[:3]}
        chosen, seconds = [test for test in passing if test in broken], 0.0
        for test in sorted(passing, key=lambda test: (test.partition("::")[0] not in files, durations[test])):
            if test not in broken and len(chosen) < NEIGHBOURS and seconds + durations[test] < NEIGHBOUR_SECONDS:
                chosen.append(test)
                seconds += durations[test]
        return chosen


def check_budgets(run: Run) -> None:
    """The loop looks only between generations, and one of those may search many goals in vain."""
    run.calls.afford(0)
    if (stop := run.settings.results / f"{run.settings.tag}.stop").exists():
        stop.unlink()
        raise Spent("stop-file")


def describe(mutation: Mutation, files: Files) -> str:
    """A commit subject: the function, and its line as it now reads."""
    old, new = files[mutation.path], mutation.apply(files)[mutation.path]
    around = [
        node.name
        for node in ast.walk(tree_or_empty(old))
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        and node.lineno <= mutation.line <= (node.end_lineno or 0)
    ]
    start = old.rfind("\n", 0, min(edit[0] for edit in mutation.edits)) + 1
    line = new[start:].partition("\n")[0].partition("  #")[0].strip()
    return f"Fix {around[-1] if around else PurePosixPath(mutation.path).name}: {line}"
