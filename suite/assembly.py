"""Putting a project's parts together, with every input checked before anything is paid for."""

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from improve import Guards, InputError, Run, digest, read_text

from .assertions import load_assertions
from .cases import Case, load_cases
from .grading import Grader
from .holdout import FEWEST_HELD_OUT, split
from .metric import MetricJudge
from .project import Project
from .runners import CommandRunner, PromptRunner, Runner


@dataclass(frozen=True)
class Suite:
    """A project's cases, and the means to run and grade them."""

    grader: Grader
    all_cases: list[Case]
    climbed: list[Case]
    held_out: list[Case]
    identity: dict[str, str]  # what must stay the same for a run to be resumed, by name

    @classmethod
    def load(cls, args: argparse.Namespace, project: Project, run: Run) -> Self:
        """Raises InputError for cases, assertions or a model that cannot be used."""
        check_judging_file(project.cases, "--cases", run)
        check_judging_file(project.assertions, "--assertions", run)
        all_cases = load_cases(project.cases)
        assertions = load_assertions(project.assertions)
        runner, workers = choose_runner(args, project, run)
        runner.vet(all_cases)
        climbed, held_out = split(all_cases, args.holdout, args.seed)
        identity = {
            "cases": digest(sorted(digest(dict(case.fields)) for case in all_cases)),
            "assertions": digest(read_text(project.assertions)),
            "runner or model": digest(runner.name),
            "held-out cases": digest(sorted(case.id for case in held_out)),
        }
        return cls(Grader(runner, assertions, workers), all_cases, climbed, held_out, identity)

    def describe_split(self, share: float) -> str:
        if self.held_out:
            return (
                f"Climbing on {len(self.climbed)} cases; "
                f"{len(self.held_out)} more are held out for the verdict."
            )
        why = "No cases are held out"
        if share:
            why = f"Too few cases to hold {FEWEST_HELD_OUT} out"
        return (
            f"{why}: climbing on all {len(self.climbed)}, "
            "and the verdict rests on fresh repeats of them."
        )


def check_judging_file(path: Path, flag: str, run: Run) -> None:
    if not path.exists():
        remedy = f"Give {flag}, or start one with: improve-suite init"
        raise InputError(f"{path} does not exist. {remedy}")
    if any(path.samefile(run.root / artifact) for artifact in run.files):
        raise InputError(
            f"{path} is both the artifact and {flag}. What judges is never edited; give another."
        )


def choose_runner(args: argparse.Namespace, project: Project, run: Run) -> tuple[Runner, int]:
    """The runner, and how many cases it may run at once."""
    workers = run.settings.workers if project.parallel else 1
    if project.runner:
        return CommandRunner(run, project.runner, args.timeout), workers
    model = project.task_model(run)
    if model.small:
        workers = 1
    return PromptRunner(run, model, args.max_tokens), workers


def metric_judge(args: argparse.Namespace, run: Run, guards: Guards | None = None) -> MetricJudge:
    return MetricJudge(
        run,
        args.metric,
        minimize=args.minimize,
        repeats=args.repeats,
        timeout=args.timeout,
        guards=guards,
    )
