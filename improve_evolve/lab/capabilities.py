"""Measures what the search writes or mends from public assertions, on cases that it never sees."""

import json
import time
from collections.abc import Sequence
from functools import partial
from typing import TypedDict

from .attempt import Knowledge, Result, attempt
from .bench import bench, on_every_core, progress
from .cases import Problem, load, pose


class TaskReport(TypedDict):
    """One task in the output of --json. docs/evolve-evidence.md lists the fields."""

    task: str
    family: str
    solved: bool
    public_pass: bool
    hidden_transfer: float | None
    regressions: int
    primitives_reused: list[str]
    candidates_tried: int
    seconds: float
    patch: str
    reason: str


def capabilities(seed: int, as_json: bool) -> None:
    start = time.monotonic()
    with bench():
        problems = [pose(task, seed) for task in load("capabilities")]
        tasks = [report(result) for result in attempt_all(problems, Knowledge())]
    solved = sum(task["solved"] for task in tasks)
    total = len(tasks)
    seconds = round(time.monotonic() - start, 1)
    if as_json:
        summary = {"seed": seed, "solved": solved, "total": total, "seconds": seconds}
        print(json.dumps({**summary, "tasks": tasks}))
        return
    for family in dict.fromkeys(task["family"] for task in tasks):
        marks = [task["solved"] for task in tasks if task["family"] == family]
        print(f"{family:10} {sum(marks)} of {len(marks)}")
    print(
        f"Solved {solved} of {total} ({solved / total:.0%}) on hidden cases; "
        f"seed {seed}, {seconds:.0f} s."
    )


def attempt_all(
    problems: Sequence[Problem], knowledge: Knowledge, budget: int | None = None
) -> list[Result]:
    """Attempt each problem, and print a line for it as it ends."""

    def job(problem: Problem) -> Result:
        result = attempt(problem, knowledge, budget)
        progress(describe(result))
        return result

    return on_every_core(partial(job, problem) for problem in problems)


def describe(result: Result) -> str:
    if result.kept:
        status = "solved"
        detail = result.record.description.partition(": ")[2]
    else:
        status = result.record.outcome
        detail = result.record.reason
    return f"{status:8} {result.name:16} {result.candidates:>7,} tried  {detail}"


def report(result: Result) -> TaskReport:
    hidden_transfer = None
    if result.hidden:
        hidden_transfer = round(sum(result.hidden) / len(result.hidden), 3)
    return TaskReport(
        task=result.name,
        family=result.problem.task.family,
        solved=bool(result.kept),
        public_pass=result.public_pass,
        hidden_transfer=hidden_transfer,
        regressions=len(result.record.broke),
        primitives_reused=result.used,
        candidates_tried=result.candidates,
        seconds=round(result.seconds, 2),
        patch=result.record.description,
        reason=result.record.reason,
    )
