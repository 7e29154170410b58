"""The commands that climb: `run` and `try`."""

import argparse
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from improve import Files, InputError, Judge, LocalModel, Propose, Run, Settings, Version, digest, plain, read_text

from . import propose
from .assembly import Checks, Suite, metric_judge
from .grading import Cache
from .judge import SuiteJudge
from .paste import PasteGuard
from .project import Project
from .propose import Critic, Mutator, Variants, without_secrets
from .small import SmallMutator
from .workspace import Workspace

THRESHOLD = 90.0
MARKER = "improve-suite"  # an empty file in a run's folder, by which `clean` knows the runs that are ours


def run_command(args: argparse.Namespace) -> int:
    project = Project.from_args(args)
    if args.metric and args.threshold is THRESHOLD:  # the default is a pass rate; a typed 90 is another object
        args.threshold = None
    with open_run(args, project) as run:
        if not project.artifact or run.only_applies:
            return run.apply()
        judge, mutator = prepare(args, project, run, mutating=True)
        assert mutator
        return run.finish(judge, mutator)


def try_command(args: argparse.Namespace) -> int:
    project = Project.from_args(args)
    # The ledger shortens descriptions, and a variant is known by its description.
    texts = {plain(name)[-90:].strip(): read_text(name) for name in args.files}
    with open_run(args, project) as run:
        if run.only_applies:
            raise InputError(f"{project.artifact} has changed since this run began. Use --restart, or another --tag.")
        first = len(run.state.rows) if run.state else 1
        limit = first + len(texts)
        run.settings = replace(run.settings, max_iterations=limit, patience=limit, candidates=len(texts))
        judge, _ = prepare(args, project, run, mutating=False)
        status = run.finish(judge, Variants(texts, first))
        attempts = {a.description: a for a in run.state.attempts if a.iteration >= first} if run.state else {}
        for description, attempt in attempts.items():
            outcome = {"spare": "outscored"}.get(attempt.outcome, attempt.outcome)
            reason = "another variant scored as well or better" if attempt.outcome == "spare" else attempt.reason
            run.say(f"{description.removeprefix('try ')}: {outcome}; {reason}")
        return status


def open_run(args: argparse.Namespace, project: Project) -> Run:
    if not project.artifact and not (args.apply and args.name == "run"):
        raise InputError("--artifact is missing. Give the file to improve, or see: improve-suite find")
    return Run(Settings.from_args(args), [project.artifact] if project.artifact else [])


def prepare(args: argparse.Namespace, project: Project, run: Run, *, mutating: bool) -> tuple[Judge, Propose | None]:
    """Check every input and begin the run. Gives its judge, and its mutator where one is wanted."""
    (original,) = (run.state.original.files if run.state else run.files).values()
    if mutating and not original.strip():
        raise InputError(f"{project.artifact} is empty. Write a first draft to improve.")
    workspace = Workspace(run)
    suite = None if args.metric else Suite.load(args, project, run, workspace)
    model = project.mutator(run) if mutating else None
    checks = Checks(args, run, workspace)
    context = checks.guards.context

    def mutator(instructions: str, critique: Callable[[Version, int], str]) -> Mutator | None:
        return Mutator(model, instructions, critique, context, args.goal) if model else None

    direction = "low" if args.minimize else "high"
    run.begin(**suite.identity if suite else {"metric": digest([args.metric, direction])})
    (run.folder() / MARKER).touch()
    if any(
        f"{run.root}/{path}" in command for path in run.files for command in (project.runner, args.metric, args.check)
    ):
        run.say("Warning: a command names your own copy of the artifact, and sees no edit. Use a relative path.")
    if isinstance(model, LocalModel) and (project.runner or args.metric):
        run.say("The embedded model seldom manages edits to code or configs. Set --mutator, or use: improve-suite try")

    if not suite:
        judge = metric_judge(args, workspace)
        judge.guards = checks
        if not args.check:
            run.say("Warning: with no --check, nothing stops an edit that gains by being wrong.")
        task = propose.METRIC_TASK.format(direction=direction)
        instructions = propose.INSTRUCTIONS.format(task=task, honesty=propose.METRIC_HONESTY)
        return judge, mutator(instructions, lambda champion, turn: champion.score.feedback)

    run.say(suite.describe_split(args.holdout))
    cache = Cache(Path(run.folder(), "results.jsonl"), digest(suite.identity))
    critic = Critic(suite.cases, without_secrets(suite.grader.assertions, suite.cases, suite.held_out), cache)
    known = " ".join([original, context, args.goal, *(assertion.doc for assertion in critic.assertions)])
    guards = with_paste_guard(PasteGuard(suite.cases, suite.held_out, known), checks)
    by_cases = SuiteJudge(run, suite.grader, suite.cases, suite.held_out, cache, guards)
    if isinstance(model, LocalModel) and not project.runner:
        return by_cases, SmallMutator(model, critic, guards, args.seed)
    task = propose.RUNNER_TASK if project.runner else propose.PROMPT_TASK
    instructions = propose.INSTRUCTIONS.format(task=task, honesty=propose.CASES_HONESTY)
    return by_cases, mutator(instructions, critic)


def with_paste_guard(paste: PasteGuard, checks: Checks) -> Callable[[Files, Files], None]:
    def guards(champion: Files, candidate: Files) -> None:
        for path, text in candidate.items():
            paste(champion[path], text)
        checks(champion, candidate)

    return guards
