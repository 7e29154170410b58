"""Compares the full loop with an evolutionary one and with its own ablations.

Every arm gets the same problems and the same budgets.
"""

import itertools
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from random import Random
from statistics import fmean

from improve import RunFailed, write_whole

from ..judge.exam import Exam, load_tasks
from ..proposers.experience import Experience, lessons
from ..shared.environment import default_sandbox
from ..shared.launch import or_fail
from ..shared.records import Record
from .attempt import Knowledge, Rival, attempt
from .bench import bench, on_every_core, progress
from .capabilities import attempt_all
from .cases import Task, load, pose, standard_library
from .evolutionary import Evolutionary
from .plan import Plan
from .tables import FULL, Row, aggregate, comparison, write_csv


@dataclass(frozen=True)
class Arm:
    name: str
    knowledge: Knowledge
    rival: Rival | None = None


def experiment(plan: Plan, folder: Path) -> None:
    cells = {"unseen tasks": load("unseen"), "standard library": list(standard_library())}
    if len(cells["standard library"]) < plan.tasks:
        raise RunFailed(
            "This Python has no source files for its standard library. Use one that has."
        )
    with bench():
        arms = make_arms(train(plan))
        jobs = [
            partial(run_seed, cell, cells[cell], seed, plan, arms)
            for cell, seed in itertools.product(cells, range(plan.seeds))
        ]
        rows = list(itertools.chain.from_iterable(on_every_core(jobs)))
    totals = aggregate(rows)
    text = comparison(plan, rows, totals)
    write_csv(folder / "runs.csv", [asdict(row) for row in rows])
    write_csv(folder / "aggregate.csv", [total.columns() for total in totals])
    write_whole(folder / "comparison.md", text.encode())
    print(f"{text}\nWrote runs.csv, aggregate.csv and comparison.md in {folder}.")


def train(plan: Plan) -> Knowledge:
    """One pass over the capability tasks and the practice repairs. No cell holds any of them."""
    progress("Training on the capability and practice tasks")
    problems = [pose(task, "training") for task in load("capabilities")[:: plan.training_step]]
    knowledge = Knowledge().after(attempt_all(problems, Knowledge(), plan.programs))
    practice = Exam(load_tasks("practice")[:: plan.training_step], default_sandbox())
    with or_fail("Practice"):
        trials = practice.trials({})
    practised = []
    for trial in trials:
        if trial.solved:
            measured = lessons(trial.repair, {trial.task.path: trial.task.source})
            practised.append(Record(0, trial.task.name, "", outcome="kept", measured=measured))
    return replace(knowledge, experience=knowledge.experience.after(practised))


def make_arms(knowledge: Knowledge) -> list[Arm]:
    only_rewrites = Experience(rewrites=knowledge.experience.rewrites)
    only_wins = Experience(wins=knowledge.experience.wins)
    return [
        Arm(FULL, knowledge),
        Arm("evolutionary", Knowledge(), Evolutionary),
        Arm("no history", Knowledge(knowledge.library, only_rewrites)),
        Arm("no learned primitives", Knowledge(experience=only_wins)),
    ]


def run_seed(
    cell: str, tasks: Sequence[Task], seed: int, plan: Plan, arms: Sequence[Arm]
) -> list[Row]:
    """Every arm on one seed's problems."""
    drawn = Random(f"{cell} {seed}").sample(tasks, plan.tasks)
    problems = [pose(task, seed) for task in drawn]
    budget = plan.edits if drawn[0].is_repair else plan.programs
    rows = []
    for arm in arms:
        results = [attempt(problem, arm.knowledge, budget, arm.rival) for problem in problems]
        solved = [result for result in results if result.kept]
        row = Row(
            cell=cell,
            seed=seed,
            arm=arm.name,
            budget=budget,
            solved=100 * len(solved) / len(results),
            candidates=fmean(result.candidates for result in results),
            refusals=sum(result.record.outcome == "refused" for result in results),
            seconds=round(sum(result.seconds for result in results), 1),
            outcomes=" ".join(f"{result.name}={result.record.outcome}" for result in results),
        )
        rows.append(row)
    shares = ", ".join(f"{row.arm} {row.solved:.0f}%" for row in rows)
    progress(f"{cell}, seed {seed}: {shares}")
    return rows
