"""Measures what the search can write or mend from public assertions alone, on cases that it never sees."""

import json
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from .attempt import Knowledge, Result, attempt, bench, on_every_core, progress
from .cases import Problem, load, pose


def report(result: Result) -> dict[str, Any]:
    task, hidden = result.problem.task, result.hidden
    return {
        "task": task.name, "family": task.family, "solved": bool(result.kept), "public_pass": result.public_pass,
        "hidden_transfer": round(sum(hidden) / len(hidden), 3) if hidden else None,
        "regressions": len(result.record.broke), "primitives_reused": result.used,
        "candidates_tried": result.candidates, "seconds": round(result.seconds, 2),
        "patch": result.record.description, "reason": result.record.reason,
    }  # fmt: skip


def line(result: Result) -> str:
    status = "solved" if result.kept else result.record.outcome
    said = result.record.description.partition(": ")[2] if result.kept else result.record.reason
    return f"{status:8} {result.problem.task.name:16} {result.candidates:>7,} tried  {said}"


def attempt_all(problems: Sequence[Problem], knowledge: Knowledge, budget: int | None = None) -> list[Result]:
    def job(problem: Problem) -> Result:
        progress(line(result := attempt(problem, knowledge, budget)))
        return result

    return on_every_core(partial(job, problem) for problem in problems)


def capabilities(seed: int, as_json: bool) -> None:
    start = time.monotonic()
    with bench():
        tasks = list(map(report, attempt_all([pose(task, seed) for task in load("capabilities")], Knowledge())))
    solved, seconds = sum(task["solved"] for task in tasks), round(time.monotonic() - start, 1)
    if as_json:
        print(json.dumps({"seed": seed, "solved": solved, "total": len(tasks), "seconds": seconds, "tasks": tasks}))
        return
    for family in dict.fromkeys(task["family"] for task in tasks):
        marks = [task["solved"] for task in tasks if task["family"] == family]
        print(f"{family:10} {sum(marks)} of {len(marks)}")
    print(f"Solved {solved} of {len(tasks)} ({solved / len(tasks):.0%}) on hidden cases; seed {seed}, {seconds:.0f} s.")
