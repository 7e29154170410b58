"""Generations of tasks, each set from the results of the last, with a control that has learned nothing."""

import itertools
import json
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from ..generator.policy import PROGRAMS
from .attempt import Knowledge, Result, attempt, bench, on_every_core, progress
from .capabilities import attempt_all, report
from .cases import Task, load, pose
from .compose import from_keeps, from_refusal

NEW_TASKS = 6  # in each generation


class Pace(NamedTuple):
    budget: int  # programs for each task
    difficulty: int  # solved functions that a new task chains; 1 is the given tasks

    def after(self, new: Sequence[Result]) -> "Pace":
        """Harder if two thirds of the new tasks were solved, and easier, with more to spend, if under one third."""
        costs = [result.candidates for result in new if result.kept]
        if 3 * len(costs) < len(new) or not costs:
            return Pace(min(2 * PROGRAMS, 2 * self.budget), max(2, self.difficulty - 1))
        budget = min(2 * PROGRAMS, max(PROGRAMS // 4, 2 * max(costs)))
        return Pace(budget, max(2, self.difficulty + (3 * len(costs) >= 2 * len(new))))


def teach(tasks: Sequence[Task], seed: int, generations: int, pace: Pace) -> list[dict[str, Any]]:
    knowledge, known, summaries = Knowledge(), list(tasks), []
    missed: list[Result] = []
    for generation in range(generations + 1):
        key, rejected = f"{seed}.{generation}", Counter[str]()
        composed = from_keeps(knowledge.library, known, pace.difficulty, key, rejected)
        new = list(itertools.islice(composed, NEW_TASKS)) if generation else [pose(task, seed) for task in tasks]
        known += [problem.task for problem in new if generation]
        progress(f"Generation {generation}: {len(new)} new tasks, {len(missed)} again, {pace.budget:,} programs each")
        results = attempt_all([*new, *(from_refusal(result, key) for result in missed)], knowledge, pace.budget)
        solved = [result.problem for result in results if result.kept and generation]
        controls = on_every_core(partial(attempt, problem, Knowledge(), pace.budget) for problem in solved)
        summaries.append({
            "generation": generation, **pace._asdict(), "learned": len(knowledge.library), "rejected": dict(rejected),
            "solved": sum(bool(result.kept) for result in results), "total": len(results),
            "beyond_generation_0": [control.problem.task.name for control in controls if not control.kept],
            "tasks": list(map(report, results)),
        })  # fmt: skip
        knowledge, pace = knowledge.after(results), pace.after(results[: len(new)])
        missed = [result for result in results if not result.kept]
    return summaries


def curriculum(seed: int, generations: int, as_json: bool) -> None:
    with bench():
        rows = teach([task for task in load("capabilities") if not task.source], seed, generations, Pace(PROGRAMS, 1))
    if as_json:
        print(json.dumps({"seed": seed, "generations": rows}))
        return
    print("Generation  Learned  Difficulty   Budget  Rejected    Solved  Beyond generation 0 at that budget")
    for row in rows:
        print(
            f"{row['generation']:10}  {row['learned']:7}  {row['difficulty']:10}  {row['budget']:7,}  "
            f"{sum(row['rejected'].values()):8}  {row['solved']:2} of {row['total']:2}  "
            f"{', '.join(row['beyond_generation_0'])}".rstrip()
        )
