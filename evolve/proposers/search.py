"""The search for a repair: trace the failing tests, ask the generator for edits, and try them."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from improve import Candidate, Files, Run, Version

from ..shared.launch import Mutation, generate, generator_for, or_fail
from ..shared.records import Effort, Measured, Records, diff
from ..shared.results import FAILED, PASSED, Evidence, evidence_of, file_of, having
from ..shared.screening import Found, Screener
from ..shared.suite import Suite
from ..shared.trees import Function, tree_or_empty
from ..shared.wording import counted
from .budgets import check_budgets
from .experience import Experience, lessons
from .goals import is_wanted

# Passing tests are traced to rank the lines, and run to screen out regressions.
NEIGHBOURS = 200
NEIGHBOUR_SECONDS = 2  # for all of them
BROKEN_REMEMBERED = 3  # of the tests that each refused patch broke
MOST_FAILING = 50  # traced in one generation


@dataclass(frozen=True)
class Search:
    """Proposes, for the failing test that runs the least code, the edit that mends most tests."""

    run: Run
    suite: Suite
    records: Records
    goals: Sequence[str] = ()  # parts of test ids; none means every failing test
    experience: Experience = field(default_factory=Experience)  # from before this run
    budget: int | None = None  # where it is to be less than the generator's own

    def __call__(self, champion: Version, n: int) -> list[Candidate]:
        with or_fail("The search"):
            candidate = self.first_repair(champion)
        if not candidate:
            return []
        return [candidate]

    def first_repair(self, champion: Version) -> Candidate | None:
        evidence = evidence_of(champion)
        failing = self.failing(evidence)
        if not any(map(self.wanted, failing)):
            needed = "a failing test that --goal names" if self.goals else "a failing test"
            self.run.say(f"The search needs {needed}, and none is left.")
            return None
        passing = self.neighbours(evidence, failing)
        screener = Screener(self.suite, champion.files)
        screener.trace([*failing, *passing], evidence["durations"])
        failing = [test for test in failing if screener.lines.get(test)]
        passing = [test for test in passing if screener.lines.get(test)]
        if not failing:
            self.run.say(
                "The failing tests run no line of --source in pytest's own process, "
                "so there is none to edit."
            )
        given_up = {record.goal for record in self.records.having("unsolved")}
        failing.sort(key=lambda test: (test in given_up, lines_run(screener, test)))
        for goal in filter(self.wanted, failing):
            check_budgets(self.run)
            others = [test for test in failing if test != goal]
            found = self.search(screener, goal, others, passing)
            if candidate := self.record(champion.files, goal, found):
                return candidate
        return None

    def search(
        self, screener: Screener, goal: str, failing: Sequence[str], passing: Sequence[str]
    ) -> Found:
        files = screener.files
        problem = screener.problem(goal, failing, passing)
        # This run's wins are left out: ranked by them, `x + 1 > y` is found before `x >= y`.
        problem["wins"] = self.experience.wins
        problem["rewrites"] = self.experience.after(self.records.all).rewrites
        generator = generator_for(self.run.root, files)
        (mutations,) = generate(self.suite.sandbox, generator, [problem])
        refused = {record.patch for record in self.records.recent if record.outcome == "refused"}
        if refused:
            mutations = [
                each for each in mutations if diff(files, each.apply(files)) not in refused
            ]
        return screener.screen({goal: mutations[: self.budget]}, failing, passing)[goal]

    def record(self, files: Files, goal: str, found: Found) -> Candidate | None:
        """Say how a search went, add its record, and give its best edit if it has one."""
        effort = Effort(candidates=found.tried, seconds=round(found.seconds, 3))
        tried = f"{counted(found.tried, 'candidate')} in {found.seconds:.2f} s"
        if found.tried:
            tried += f" ({found.tried / found.seconds:.0f} a second)"
        if not found.hits:
            self.run.say(f"Searched {tried} for {goal}: none mends it.")
            self.records.add_unsolved(goal, effort, f"none of {tried} mends it")
            return None
        self.run.say(f"Searched {tried} for {goal}.")
        best = found.hits[0]
        changed = best.apply(files)
        description = describe(best, files)
        measured = Measured(search=effort) | lessons(best, files)
        self.records.add(goal, description, diff(files, changed), measured=measured)
        return Candidate(description, files=changed)

    def wanted(self, test: str) -> bool:
        return is_wanted(test, self.goals)

    def failing(self, evidence: Evidence) -> list[str]:
        """The failing tests, the wanted first, but none searched in vain since the last keep."""
        spent = {record.goal for record in self.records.recent if record.outcome == "unsolved"}
        failing = [test for test in having(FAILED, evidence["results"]) if test not in spent]
        failing.sort(key=lambda test: not self.wanted(test))
        return failing[:MOST_FAILING]

    def neighbours(self, evidence: Evidence, failing: Sequence[str]) -> list[str]:
        """Passing tests to screen with.

        First come those that a refused patch broke, then the quickest in the failing tests' own
        files, and then the quickest elsewhere.
        """
        durations = evidence["durations"]
        passing = having(PASSED, evidence["results"])
        broken: set[str] = set()
        for record in self.records.all:
            broken.update(record.broke[:BROKEN_REMEMBERED])
        chosen = [test for test in passing if test in broken]
        near = {file_of(test) for test in failing}
        others = [test for test in passing if test not in broken]
        others.sort(key=lambda test: (file_of(test) not in near, durations[test]))
        seconds = 0.0
        for test in others:
            if len(chosen) < NEIGHBOURS and seconds + durations[test] < NEIGHBOUR_SECONDS:
                chosen.append(test)
                seconds += durations[test]
        return chosen


def lines_run(screener: Screener, test: str) -> int:
    return sum(len(lines) for lines in screener.lines[test].values())


def describe(mutation: Mutation, files: Files) -> str:
    """A commit subject: the function, and its line as it now reads."""
    old = files[mutation.path]
    place = PurePosixPath(mutation.path).name
    for node in ast.walk(tree_or_empty(old)):  # the innermost function comes last
        if isinstance(node, Function) and node.lineno <= mutation.line <= (node.end_lineno or 0):
            place = node.name
    edit_start = min(start for start, _, _ in mutation.edits)
    line_start = old.rfind("\n", 0, edit_start) + 1
    line = mutation.apply_to(old)[line_start:].partition("\n")[0]
    code = line.partition("  #")[0].strip()
    return f"Fix {place}: {code}"
