"""The commands that climb: `run` and `try`."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from improve import Guards, InputError, Judge, Run, Settings, digest, plain
from improve_suite.base.views import Part
from improve_suite.judging.guarding import Guarding
from improve_suite.judging.metric import MetricJudge
from improve_suite.project.assembly import Suite, metric_judge, original_files
from improve_suite.project.config import Project
from improve_suite.project.models import choose_for_role
from improve_suite.project.narrowing import NarrowedRun
from improve_suite.project.search import Search, Wishes
from improve_suite.proposing.mutator import (
    INSTRUCTIONS,
    METRIC_HONESTY,
    METRIC_TASK,
    RUNNER_TASK,
    Mutator,
    Variants,
)
from improve_suite.proposing.variants import read_variant

MARKER = "improve-suite"  # an empty file in a run's folder, by which `clean` knows our runs
# A variant is known by its description, and the ledger shortens long ones. So a variant is named
# by this many characters from the end of its path.
NAME_CHARACTERS = 90


class DefaultThreshold(float):
    """A --threshold that the user did not type. It is a pass rate, so a metric does without it."""


THRESHOLD = DefaultThreshold(90)


def run_command(args: argparse.Namespace) -> int:
    """Climb with a model as the mutator."""
    project = Project.from_args(args)
    if args.metric and isinstance(args.threshold, DefaultThreshold):
        args.threshold = None
    if args.apply and not project.artifacts:
        with Run(Settings.from_args(args)) as run:  # the saved run knows its own files
            return run.apply()

    with Run(climbing_settings(args), project.require_artifacts("improve")) as run:
        if run.only_applies:
            return run.apply()
        for path, text in original_files(run).items():
            if not text.strip():
                raise InputError(f"{path} is empty. Write a first draft to improve.")
        suite = load_suite(args, project, run)
        own_model = args.model or args.evaluator or project.model
        if project.promptfoo:  # --model names one of its providers, which may be no model of ours
            own_model = project.model
        model = choose_for_role(run, "mutator", own_model)
        guards = guards_for(args, project, run)
        begin(args, project, run, suite)
        if model.small and (project.runner or args.metric):
            run.say(
                "The embedded model seldom manages edits to code or configs. "
                "Set --mutator, or use: improve-suite try"
            )
        if suite is None:
            judge = judge_by_metric(args, run, guards)
            task = METRIC_TASK.format(direction=direction(args))
            instructions = INSTRUCTIONS.format(task=task, honesty=METRIC_HONESTY)
            mutator = Mutator(model, instructions, judge.critique, guards.context, args.goal)
            return run.finish(judge, mutator)
        search = search_by_cases(args, run, suite, guards)
        if model.small and not project.runner:
            return run.finish(search.judge, search.small_mutator(model))
        return run.finish(search.judge, search.mutator(model, RUNNER_TASK))


def try_command(args: argparse.Namespace) -> int:
    """Climb with the user's files as the candidates."""
    project = Project.from_args(args)
    artifacts = project.require_artifacts("improve")
    with Run(settings_for_variants(args, artifacts, len(set(args.files))), artifacts) as run:
        versions = {
            plain(name)[-NAME_CHARACTERS:].strip(): read_variant(name, run.files, project.view)
            for name in args.files
        }
        if run.only_applies:
            remedy = "Use --restart, or another --tag."
            names = ", ".join(map(str, artifacts))
            raise InputError(f"{names} or its branch has changed since this run began. {remedy}")
        suite = load_suite(args, project, run)
        guards = guards_for(args, project, run)
        begin(args, project, run, suite)
        judge: Judge
        if suite is None:
            judge = judge_by_metric(args, run, guards)
        else:
            judge = search_by_cases(args, run, suite, guards).judge

        variants = Variants(versions, next_iteration(run))
        status = run.finish(judge, variants)
        if run.state:
            for line in variants.describe_outcomes(run.state.attempts):
                run.say(line)
        return status


def climbing_settings(args: argparse.Namespace) -> Settings:
    return replace(Settings.from_args(args), encoding=args.encoding)


def settings_for_variants(
    args: argparse.Namespace, artifacts: Sequence[Path], count: int
) -> Settings:
    """Limits that let every variant reach the gate.

    They depend on how far the tag has come, and a run's settings are fixed once it is open. So the
    run is first opened just to look.
    """
    settings = climbing_settings(args)
    with Run(settings, artifacts) as run:
        limit = next_iteration(run) + count
    return replace(settings, max_iterations=limit, patience=limit, candidates=count)


def next_iteration(run: Run) -> int:
    if run.state:
        return len(run.state.rows)
    return 1  # the baseline will be iteration 0


def wishes_of(args: argparse.Namespace) -> Wishes:
    return Wishes(args.goal, args.worked_examples, args.seed)


def load_suite(args: argparse.Namespace, project: Project, run: Run) -> Suite | None:
    """None where a metric takes the place of the cases."""
    if args.metric:
        return None
    suite = Suite.load(args, project, run)
    wishes_of(args).check(suite)
    return suite


def guards_for(args: argparse.Namespace, project: Project, run: Run) -> Guards:
    if isinstance(project.view, Part):
        return Guards.from_args(args, NarrowedRun(run, original_files(run), project.view))
    return Guards.from_args(args, run)


def direction(args: argparse.Namespace) -> str:
    return "low" if args.minimize else "high"


def begin(args: argparse.Namespace, project: Project, run: Run, suite: Suite | None) -> None:
    """Start or resume the run. This is the first step that writes, so check every input before."""
    if suite is None:
        metric = [args.metric, direction(args)]
        if args.metric_name:
            metric.append(args.metric_name)
        run.begin(metric=digest(metric))
    else:
        run.begin(**suite.identity)
    (run.folder() / MARKER).touch()

    commands = "\n".join([project.runner, args.metric, args.check])
    if any(f"{run.root}/{path}" in commands for path in run.files):
        run.say(
            "Warning: a command names your own copy of the artifact, and sees no edit. "
            "Use a relative path."
        )


def judge_by_metric(args: argparse.Namespace, run: Run, guards: Guards) -> MetricJudge:
    if not args.check:
        run.say(
            "With no --check, an edit can gain by being wrong, "
            "so applying the result will take --review or --force."
        )
    return metric_judge(args, run, Guarding(guards))


def search_by_cases(args: argparse.Namespace, run: Run, suite: Suite, guards: Guards) -> Search:
    run.say(suite.describe_split(args.holdout))
    return Search(run, suite, guards, wishes_of(args))
