"""Compares the full loop with an evolutionary one and with its own ablations, on the same problems and budgets."""

import csv
import io
import platform
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from random import Random
from statistics import fmean, variance
from typing import Any

from improve import Candidate, RunFailed, Version, read_text, write_whole

from ..judge.exam import Exam, load_tasks
from ..proposers.experience import Experience, lessons
from ..generator import policy
from ..shared.launch import generator_files, launch, or_fail
from ..shared.records import Record, Records, diff
from ..shared.sandbox import Sandbox
from ..proposers.search import Generator
from ..proposers.stubs import written
from .attempt import MODULE, Knowledge, attempt, bench, on_every_core, progress, sandbox
from .capabilities import attempt_all
from .cases import Problem, Task, load, pose, standard_library
from .margins import margin

FULL = "full"
MEASURES = {"solved": "Tasks solved on hidden cases, %", "candidates": "Candidates for a task, solved or not"}


@dataclass(frozen=True)
class Plan:
    seeds: int = 20
    tasks: int = 4  # drawn for each run
    programs: int = 25_000  # the budget for a missing function: 50 generations of the evolutionary loop
    edits: int = policy.BUDGET  # and for a bug
    lessons: int = 1  # every so-manieth training task is used


QUICK = Plan(seeds=2, tasks=1, programs=5000, edits=200, lessons=9)


def evolutionary(problem: Problem, box: Sandbox, records: Records, budget: int) -> Generator:
    def propose(champion: Version, n: int) -> list[Candidate]:
        name, text = problem.task.name, champion.files[MODULE]
        cases = {"failing": list(map(tuple, problem.failing)), "passing": list(map(tuple, problem.passing))}
        broken = repr({"source": text, "name": name, **cases})  # JSON would turn a result's tuple into a list
        job = {"missing": {"parameters": problem.task.parameters, "cases": problem.public}, "budget": budget}
        generator = generator_files({}) | {"rival.py": read_text(Path(__file__).with_name("rival.py"))}
        job |= {"seed": repr(problem.public), "broken": broken if problem.task.source else None}
        with or_fail("The evolutionary loop"), launch(box, generator, "breed", **job) as found:
            mended = found.get("source") or (found.get("expression") and written(text, name, found["expression"]))
            measured = {"search": {"candidates": found["tried"]}}
        if not mended:
            records.add(name, "", outcome="unsolved", stage="search", measured=measured)
            return []
        records.add(name, f"Evolve {name}", diff(champion.files, {MODULE: mended}), measured=measured)
        return [Candidate(f"Evolve {name}", files={MODULE: mended})]

    return propose


def train(plan: Plan) -> Knowledge:
    """One pass over the capability tasks and the practice repairs. No cell holds any of them."""
    progress("Training on the capability and practice tasks")
    problems = [pose(task, "training") for task in load("capabilities")[:: plan.lessons]]
    knowledge = Knowledge().after(attempt_all(problems, Knowledge(), plan.programs))
    practised = []
    with or_fail("Practice"):
        trials = Exam(load_tasks("practice")[:: plan.lessons], sandbox()).trials({})
    for trial in trials:
        if trial.solved:
            measured = lessons(trial.tried[-1], {trial.task.path: trial.task.source})
            practised.append(Record(0, trial.task.name, "", outcome="kept", measured=measured))
    return replace(knowledge, experience=knowledge.experience.after(practised))


def arms(knowledge: Knowledge) -> dict[str, dict[str, Any]]:
    wins, rewrites = knowledge.experience.wins, knowledge.experience.rewrites
    return {
        FULL: {"knowledge": knowledge},
        "evolutionary": {"knowledge": Knowledge(), "rival": evolutionary},
        "no history": {"knowledge": replace(knowledge, experience=Experience(rewrites=rewrites))},
        "no learned primitives": {"knowledge": Knowledge(experience=Experience(wins))},
    }


def run(
    cell: str, tasks: Sequence[Task], seed: int, plan: Plan, options: Mapping[str, Mapping[str, Any]]
) -> list[dict[str, Any]]:
    """Every arm on one seed's problems."""
    problems = [pose(task, seed) for task in Random(f"{cell} {seed}").sample(tasks, plan.tasks)]
    budget, rows = plan.edits if problems[0].task.source else plan.programs, []
    for arm, option in options.items():
        results = [attempt(problem, budget=budget, **option) for problem in problems]
        rows.append({
            "cell": cell, "seed": seed, "arm": arm, "budget": budget,
            "solved": fmean(100 * bool(result.kept) for result in results),
            "candidates": fmean(result.candidates for result in results),
            "refusals": sum(result.record.outcome == "refused" for result in results),
            "seconds": round(sum(result.seconds for result in results), 1),
            "outcomes": " ".join(f"{result.problem.task.name}={result.record.outcome}" for result in results),
        })  # fmt: skip
    progress(f"{cell}, seed {seed}: " + ", ".join(f"{row['arm']} {row['solved']:.0f}%" for row in rows))
    return rows


def aggregate(runs: Sequence[Mapping[str, Any]]) -> Iterator[dict[str, Any]]:
    def series(cell: str, arm: str, measure: str) -> list[float]:
        return [row[measure] for row in runs if (row["cell"], row["arm"]) == (cell, arm)]

    for measure in MEASURES:
        for cell, arm in dict.fromkeys((row["cell"], row["arm"]) for row in runs):
            own = series(cell, arm, measure)
            row = {"measure": measure, "cell": cell, "arm": arm, "seeds": len(own)}
            lead = margin(series(cell, FULL, measure), own, lower_is_better=measure == "candidates")._asdict()
            row |= {"mean": fmean(own), "variance": variance(own)}
            yield row | {f"margin_{name}": "" if arm == FULL else value for name, value in lead.items()}


def comparison(plan: Plan, runs: Sequence[Mapping[str, Any]], totals: Sequence[Mapping[str, Any]]) -> str:
    def figure(value: float, sign: str = "") -> str:
        return f"{value:{sign},.{int(abs(value) < 1000)}f}"

    lines = [
        f"{plan.seeds} paired seeds of {plan.tasks} task{'s' * (plan.tasks > 1)} each, on Python "
        f"{platform.python_version()}. Every arm may try {plan.programs:,} programs for a missing function, and "
        f"{plan.edits:,} edits for a bug. The margin is the full loop's result less the arm's, with its 95% bootstrap "
        f"interval. The gate refused {sum(row['refusals'] for row in runs)} patches, and each left its tree as it was."
    ]
    for measure, title in MEASURES.items():
        lines += [f"\n**{title}**\n", "| Cell | Arm | Mean | Variance | Margin | Its variance | For the full loop |"]
        lines.append("|---|---|---|---|---|---|---|")
        for row in (row for row in totals if row["measure"] == measure):
            cells = [row["cell"], row["arm"], figure(row["mean"]), figure(row["variance"]), "", "", ""]
            if row["arm"] != FULL:
                mean, low, high = (figure(row[f"margin_{name}"], "+") for name in ("mean", "low", "high"))
                cells[4:] = f"{mean} ({low} to {high})", figure(row["margin_variance"]), row["margin_verdict"]
            lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def write_csv(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]))
    writer.writeheader()
    writer.writerows({name: round(v, 3) if isinstance(v, float) else v for name, v in row.items()} for row in rows)
    write_whole(path, text.getvalue().encode())


def experiment(plan: Plan, folder: Path) -> None:
    cells = {"unseen tasks": load("unseen"), "standard library": list(standard_library())}
    if len(cells["standard library"]) < plan.tasks:
        raise RunFailed("This Python has no source files for its standard library. Use one that has.")
    with bench():
        options = arms(train(plan))
        jobs = (partial(run, *cell, seed, plan, options) for cell in cells.items() for seed in range(plan.seeds))
        runs = [row for rows in on_every_core(jobs) for row in rows]
    write_csv(folder / "runs.csv", runs)
    write_csv(folder / "aggregate.csv", totals := list(aggregate(runs)))
    write_whole(folder / "comparison.md", (text := comparison(plan, runs, totals)).encode())
    print(f"{text}\nWrote runs.csv, aggregate.csv and comparison.md in {folder}.")
