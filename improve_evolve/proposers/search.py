"""The search for a repair: trace the failing tests, ask the generator for edits, and try them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from improve import Candidate, Run, Spent, Version

from ..shared.launch import Mutation, generate, generator_for, or_fail
from ..shared.records import Effort, Measured, Records, diff
from ..shared.results import FAILED, PASSED, Evidence, evidence_of, file_of, having
from ..shared.screening import Found, Screener
from ..shared.suite import Suite
from ..shared.wording import counted, first_of
from .budgets import check_budgets
from .choice import Choice, Chooser
from .experience import Experience, lessons
from .goals import is_wanted
from .places import edited_lines, span_at

# Passing tests are traced to rank the lines, and run to screen out regressions.
NEIGHBOURS = 200
NEIGHBOUR_SECONDS = 2  # for all of them
BROKEN_REMEMBERED = 3  # of the tests that each refused patch broke
MOST_FAILING = 50  # traced at a time


@dataclass(frozen=True)
class Search:
    """Proposes, for the failing test that runs the least code, the edit that mends most tests."""

    run: Run
    suite: Suite
    records: Records
    goals: Sequence[str] = ()  # parts of test ids; none means every failing test
    experience: Experience = field(default_factory=Experience)  # from before this run
    budget: int | None = None  # where it is to be less than the generator's own
    chooses: bool = False  # among all the plausible edits; the benchmarks take the first

    def __call__(self, champion: Version, n: int) -> list[Candidate]:
        with or_fail("The search"):
            candidate = self.first_repair(champion)
        if candidate:
            return [candidate]
        if cut := self.cut_short():
            self.run.say(
                f"The search for {first_of(cut)} was cut short. "
                "Run this again with a larger --test-timeout to give it more time."
            )
            raise Spent("test-timeout")
        return []

    def first_repair(self, champion: Version) -> Candidate | None:
        failing = self.failing(evidence_of(champion))
        if not any(map(self.wanted, failing)) and not self.cut_short():
            needed = "a failing test that --goal names" if self.goals else "a failing test"
            self.run.say(f"The search needs {needed}, and none is left.")
        for start in range(0, len(failing), MOST_FAILING):
            batch = failing[start : start + MOST_FAILING]
            if any(map(self.wanted, batch)) and (candidate := self.repair_among(champion, batch)):
                return candidate
        return None

    def repair_among(self, champion: Version, failing: Sequence[str]) -> Candidate | None:
        evidence = evidence_of(champion)
        passing = self.neighbours(evidence, failing)
        screener = Screener(self.suite.after(evidence), champion.files, evidence.get("hung", ()))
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
            mutations = self.mutations(screener, goal, others, passing)
            if self.chooses:
                choice = Chooser(screener, evidence, goal, others, passing).choose(mutations)
            else:
                choice = Choice(screener.screen({goal: mutations}, others, passing)[goal])
            if choice.found.hits:
                return self.offer(screener, goal, others, choice)
            self.give_up(goal, choice, len(mutations))
        return None

    def mutations(
        self, screener: Screener, goal: str, failing: Sequence[str], passing: Sequence[str]
    ) -> list[Mutation]:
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
        return mutations[: self.budget]

    def give_up(self, goal: str, choice: Choice, proposed: int) -> None:
        """Say why a search found nothing, and add its record."""
        found = choice.found
        effort = effort_of(found)
        result = "none mends it"
        if choice.refusals:
            result = (
                f"it passes only with {counted(len(choice.refusals), 'edit')} of the kind that "
                f"switches code off ({choice.refusals[0]})"
            )
        if found.cut:
            effort["cut"] = self.suite.timeout
            result = f"--test-timeout cut the search, with {proposed - found.tried} still to try"
        self.run.say(f"Searched {pace(found)} for {goal}: {result}.")
        self.records.add_unsolved(goal, effort, f"searched {pace(found)}: {result}")

    def offer(
        self, screener: Screener, goal: str, failing: Sequence[str], choice: Choice
    ) -> Candidate:
        """Give a search's best edit, and add its record."""
        files = screener.files
        found = choice.found
        best = found.hits[0]
        self.run.say(f"Searched {pace(found)} for {goal}.")
        measured = Measured(search=effort_of(found)) | lessons(best, files) | choice.doubts
        left = [test for test in failing if test not in found.mended[best]]
        verb = "Fix"
        if unmended := of_the_same_function(screener, best, goal, left):
            measured["unmended"] = unmended
            verb = "Partly fix"
        function, _ = span_at(files[best.path], best.line)
        place = function or PurePosixPath(best.path).name
        description = f"{verb} {place}: {edited_lines(best, files)[0]}"
        changed = best.apply(files)
        self.records.add(goal, description, diff(files, changed), measured=measured)
        return Candidate(description, files=changed)

    def wanted(self, test: str) -> bool:
        return is_wanted(test, self.goals)

    def searched(self) -> dict[str, float]:
        """The tests searched in vain since the last keep, each with the deadline that cut it."""
        unsolved = [record for record in self.records.recent if record.outcome == "unsolved"]
        return {record.goal: record.measured["search"].get("cut", math.inf) for record in unsolved}

    def cut_short(self) -> list[str]:
        searched = self.searched()
        return [test for test in searched if searched[test] < math.inf and self.wanted(test)]

    def failing(self, evidence: Evidence) -> list[str]:
        """The failing tests, the wanted first, but none that has had as long a search in vain."""
        searched = self.searched()
        failing = having(FAILED, evidence["results"])
        failing = [test for test in failing if searched.get(test, 0) < self.suite.timeout]
        return sorted(failing, key=lambda test: not self.wanted(test))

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


def effort_of(found: Found) -> Effort:
    return Effort(candidates=found.tried, seconds=round(found.seconds, 3))


def pace(found: Found) -> str:
    text = f"{counted(found.tried, 'candidate')} in {found.seconds:.2f} s"
    if found.tried:
        text += f" ({found.tried / found.seconds:.0f} a second)"
    return text


def of_the_same_function(
    screener: Screener, repair: Mutation, goal: str, tests: Sequence[str]
) -> list[str]:
    """Those that run the repaired function, by calling it or by calling what the goal calls."""
    function, span = span_at(screener.files[repair.path], repair.line)
    ways_in = {function, *screener.entered[goal]}
    return [
        test
        for test in tests
        if ways_in.intersection(screener.entered[test])
        and any(line in span for line in screener.lines[test].get(repair.path, ()))
    ]
