"""The commands that climb: `run` and `try`."""

import argparse
from dataclasses import replace
from pathlib import Path

from improve import (
    Files,
    Guards,
    InputError,
    Judge,
    Model,
    Propose,
    Run,
    Settings,
    Version,
    digest,
    plain,
    read_text,
)

from .assembly import Suite, metric_judge
from .cache import Cache
from .critic import Critic, without_secrets
from .judge import SuiteJudge
from .paste import PasteGuard
from .project import Project
from .propose import (
    CASES_HONESTY,
    INSTRUCTIONS,
    METRIC_HONESTY,
    METRIC_TASK,
    PROMPT_TASK,
    RUNNER_TASK,
    Mutator,
    Variants,
)
from .small import SmallMutator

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
    if args.apply and not project.artifact:
        with Run(Settings.from_args(args)) as run:  # the saved run knows its own file
            return run.apply()

    artifact = require_artifact(project)
    with Run(climbing_settings(args), [artifact]) as run:
        if run.only_applies:
            return run.apply()
        if not original_text(run).strip():
            raise InputError(f"{artifact} is empty. Write a first draft to improve.")
        suite = load_suite(args, project, run)
        model = project.mutator(run)
        guards = Guards.from_args(args, run)
        begin(args, project, run, suite)
        if model.small and (project.runner or args.metric):
            run.say(
                "The embedded model seldom manages edits to code or configs. "
                "Set --mutator, or use: improve-suite try"
            )
        if suite is None:
            mutator = mutator_for_metric(args, model, guards.context)
            return run.finish(judge_by_metric(args, run, guards), mutator)
        judge, critic = judge_by_cases(args, run, suite, guards)
        if model.small and not project.runner:
            return run.finish(judge, SmallMutator(model, critic, judge.guard, args.seed))
        return run.finish(judge, mutator_for_cases(args, project, model, critic, guards.context))


def try_command(args: argparse.Namespace) -> int:
    """Climb with the user's files as the candidates."""
    project = Project.from_args(args)
    texts = {plain(name)[-NAME_CHARACTERS:].strip(): read_text(name) for name in args.files}
    artifact = require_artifact(project)
    with Run(settings_for_variants(args, artifact, len(texts)), [artifact]) as run:
        if run.only_applies:
            remedy = "Use --restart, or another --tag."
            raise InputError(f"{artifact} or its branch has changed since this run began. {remedy}")
        suite = load_suite(args, project, run)
        guards = Guards.from_args(args, run)
        begin(args, project, run, suite)
        judge: Judge
        if suite is None:
            judge = judge_by_metric(args, run, guards)
        else:
            judge, _ = judge_by_cases(args, run, suite, guards)

        variants = Variants(texts, next_iteration(run))
        status = run.finish(judge, variants)
        if run.state:
            for line in variants.describe_outcomes(run.state.attempts):
                run.say(line)
        return status


def climbing_settings(args: argparse.Namespace) -> Settings:
    return replace(Settings.from_args(args), encoding=args.encoding)


def require_artifact(project: Project) -> Path:
    if not project.artifact:
        remedy = "Give the file to improve, or see: improve-suite find"
        raise InputError(f"--artifact is missing. {remedy}")
    return project.artifact


def settings_for_variants(args: argparse.Namespace, artifact: Path, count: int) -> Settings:
    """Limits that let every variant reach the gate.

    They depend on how far the tag has come, and a run's settings are fixed once it is open. So the
    run is first opened just to look.
    """
    settings = climbing_settings(args)
    with Run(settings, [artifact]) as run:
        limit = next_iteration(run) + count
    return replace(settings, max_iterations=limit, patience=limit, candidates=count)


def next_iteration(run: Run) -> int:
    if run.state:
        return len(run.state.rows)
    return 1  # the baseline will be iteration 0


def original_text(run: Run) -> str:
    """The artifact as it stood when the run began."""
    files: Files = run.files
    if run.state:
        files = run.state.original.files
    (text,) = files.values()
    return text


def load_suite(args: argparse.Namespace, project: Project, run: Run) -> Suite | None:
    """None where a metric takes the place of the cases."""
    if args.metric:
        return None
    return Suite.load(args, project, run)


def direction(args: argparse.Namespace) -> str:
    return "low" if args.minimize else "high"


def begin(args: argparse.Namespace, project: Project, run: Run, suite: Suite | None) -> None:
    """Start or resume the run. This is the first step that writes, so check every input before."""
    if suite is None:
        run.begin(metric=digest([args.metric, direction(args)]))
    else:
        run.begin(**suite.identity)
    (run.folder() / MARKER).touch()

    (path,) = run.files
    own_copy = f"{run.root}/{path}"
    if any(own_copy in command for command in (project.runner, args.metric, args.check)):
        run.say(
            "Warning: a command names your own copy of the artifact, and sees no edit. "
            "Use a relative path."
        )


def judge_by_metric(args: argparse.Namespace, run: Run, guards: Guards) -> Judge:
    if not args.check:
        run.say("Warning: with no --check, nothing stops an edit that gains by being wrong.")
    return metric_judge(args, run, guards)


def judge_by_cases(
    args: argparse.Namespace, run: Run, suite: Suite, guards: Guards
) -> tuple[Judge, Critic]:
    """The judge, and the critic that tells a mutator what the judge has found."""
    run.say(suite.describe_split(args.holdout))
    cache = Cache(run.folder() / "results.jsonl", digest(suite.identity))
    assertions = without_secrets(suite.grader.assertions, suite.climbed, suite.held_out)
    docs = [assertion.doc for assertion in assertions]
    known = " ".join([original_text(run), guards.context, args.goal, *docs])
    paste_guard = PasteGuard(suite.climbed, suite.held_out, known)

    def all_guards(champion: Files, candidate: Files) -> None:
        for path, text in candidate.items():
            if "paste" not in args.allow:
                paste_guard(champion[path], text)
        guards(champion, candidate)  # last, since --check is slow

    judge = SuiteJudge(run, suite.grader, suite.climbed, suite.held_out, cache, all_guards)
    return judge, Critic(suite.climbed, assertions, cache)


def mutator_for_metric(args: argparse.Namespace, model: Model, context: str) -> Propose:
    def critique(champion: Version, turn: int) -> str:
        return champion.score.feedback

    task = METRIC_TASK.format(direction=direction(args))
    instructions = INSTRUCTIONS.format(task=task, honesty=METRIC_HONESTY)
    return Mutator(model, instructions, critique, context, args.goal)


def mutator_for_cases(
    args: argparse.Namespace, project: Project, model: Model, critic: Critic, context: str
) -> Propose:
    task = RUNNER_TASK if project.runner else PROMPT_TASK
    instructions = INSTRUCTIONS.format(task=task, honesty=CASES_HONESTY)
    return Mutator(model, instructions, critic, context, args.goal)
