"""Generations of tasks, each set from the last one's results, with a control that never learns."""

import itertools
import json
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, TypedDict

from ..generator.policy import PROGRAMS
from .attempt import Knowledge, Result, attempt
from .bench import bench, on_every_core, progress
from .capabilities import TaskReport, attempt_all, report
from .cases import Task, load, pose
from .compose import from_keeps, from_refusal

NEW_TASKS = 6  # in each generation
SMALLEST_BUDGET = PROGRAMS // 4
LARGEST_BUDGET = 2 * PROGRAMS
SHORTEST_CHAIN = 2
HEADER = (
    "Generation  Learned  Difficulty   Budget  Rejected    Solved  "
    "Beyond generation 0 at that budget"
)


class GenerationReport(TypedDict):
    """One generation in the output of --json."""

    generation: int
    budget: int
    difficulty: int
    learned: int  # functions that it could build on
    rejected: dict[str, int]  # unfit tasks, by reason
    solved: int
    total: int
    beyond_generation_0: list[str]  # the tasks that it solved, and the control did not
    tasks: list[TaskReport]


class Pace(NamedTuple):
    budget: int  # programs for each task
    difficulty: int  # solved functions that a new task chains; 1 is the given tasks

    def after(self, new: Sequence[Result]) -> "Pace":
        """The next generation's pace, from how this one did on its new tasks.

        It is harder if two thirds were solved. Under one third it is easier, with more to spend.
        """
        costs = [result.candidates for result in new if result.kept]
        difficulty = self.difficulty
        if not costs or 3 * len(costs) < len(new):
            budget = 2 * self.budget
            difficulty -= 1
        else:
            budget = max(SMALLEST_BUDGET, 2 * max(costs))
            if 3 * len(costs) >= 2 * len(new):
                difficulty += 1
        return Pace(min(LARGEST_BUDGET, budget), max(SHORTEST_CHAIN, difficulty))


def curriculum(seed: int, generations: int, as_json: bool) -> None:
    with bench():
        missing = [task for task in load("capabilities") if not task.is_repair]
        rows = teach(missing, seed, generations, Pace(PROGRAMS, difficulty=1))
    if as_json:
        print(json.dumps({"seed": seed, "generations": rows}))
        return
    print(HEADER)
    for row in rows:
        print(describe(row))


def teach(tasks: Sequence[Task], seed: int, generations: int, pace: Pace) -> list[GenerationReport]:
    """Generation 0, which is the given tasks, and so many after it."""
    knowledge = Knowledge()
    known = list(tasks)
    missed: list[Result] = []
    reports = []
    for generation in range(generations + 1):
        own_seed = f"{seed}.{generation}"
        rejected: Counter[str] = Counter()
        if generation == 0:
            new = [pose(task, seed) for task in tasks]
        else:
            composed = from_keeps(knowledge.library, known, pace.difficulty, own_seed, rejected)
            new = list(itertools.islice(composed, NEW_TASKS))
            known += [problem.task for problem in new]
        progress(
            f"Generation {generation}: {len(new)} new tasks, {len(missed)} again, "
            f"{pace.budget:,} programs each"
        )
        again = [from_refusal(result, own_seed) for result in missed]
        results = attempt_all(new + again, knowledge, pace.budget)
        solved = [result for result in results if result.kept]
        beyond = []
        if generation > 0:
            beyond = beyond_the_control(solved, pace.budget)
        reports.append(
            GenerationReport(
                generation=generation,
                budget=pace.budget,
                difficulty=pace.difficulty,
                learned=len(knowledge.library),
                rejected=dict(rejected),
                solved=len(solved),
                total=len(results),
                beyond_generation_0=beyond,
                tasks=[report(result) for result in results],
            )
        )
        knowledge = knowledge.after(results)
        pace = pace.after(results[: len(new)])
        missed = [result for result in results if not result.kept]
    return reports


def beyond_the_control(solved: Sequence[Result], budget: int) -> list[str]:
    """The names of those that are not solved with no knowledge, on the same cases and budget."""
    jobs = [partial(attempt, result.problem, Knowledge(), budget) for result in solved]
    return [control.name for control in on_every_core(jobs) if not control.kept]


def describe(row: GenerationReport) -> str:
    cells = [
        f"{row['generation']:10}",
        f"{row['learned']:7}",
        f"{row['difficulty']:10}",
        f"{row['budget']:7,}",
        f"{sum(row['rejected'].values()):8}",
        f"{row['solved']:2} of {row['total']:2}",
        ", ".join(row["beyond_generation_0"]),
    ]
    return "  ".join(cells).rstrip()
