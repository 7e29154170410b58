"""Putting a project's parts together for a command, with every input checked before anything is paid for."""

import argparse
from dataclasses import dataclass

from improve import Files, Guards, InputError, LocalModel, Refused, Run, digest, keyless_env, plain, read_text

from .assertions import load_assertions
from .cases import FEWEST_HELD_OUT, Case, load_cases, split
from .grading import Grader
from .metric import MetricJudge
from .project import Project
from .runners import CommandRunner, PromptRunner, Runner
from .workspace import Workspace


@dataclass(frozen=True)
class Suite:
    grader: Grader
    everything: list[Case]
    cases: list[Case]  # those to climb on
    held_out: list[Case]
    identity: dict[str, str]  # what must stay the same for a run to be resumed

    @classmethod
    def load(cls, args: argparse.Namespace, project: Project, run: Run, workspace: Workspace) -> "Suite":
        for path, flag in ((project.cases, "--cases"), (project.assertions, "--assertions")):
            if not path.exists():
                raise InputError(f"{path} does not exist. Give {flag}, or start one with: improve-suite init")
            if any(path.samefile(run.root / artifact) for artifact in run.files):
                raise InputError(f"{path} is both the artifact and {flag}. What judges is never edited; give another.")
        everything, assertions = load_cases(project.cases), load_assertions(project.assertions)
        runner: Runner
        workers = run.settings.workers if project.parallel else 1
        if project.runner:
            runner = CommandRunner(workspace, project.runner, args.timeout)
        else:
            runner = PromptRunner(run, project.task_model(run), args.max_tokens)
            workers = 1 if isinstance(runner.model, LocalModel) else workers
        runner.vet(everything)
        cases, held_out = split(everything, args.holdout, args.seed)
        identity = {
            "cases": digest(sorted(digest(dict(case.fields)) for case in everything)),
            "assertions": digest(read_text(project.assertions)),
            "runner or model": digest(runner.name),
            "held-out cases": digest(sorted(case.id for case in held_out)),
        }
        return cls(Grader(runner, assertions, workers), everything, cases, held_out, identity)

    def describe_split(self, share: float) -> str:
        if self.held_out:
            return f"Climbing on {len(self.cases)} cases; {len(self.held_out)} more are held out for the verdict."
        why = f"Too few cases to hold {FEWEST_HELD_OUT} out" if share else "No cases are held out"
        return f"{why}: climbing on all {len(self.cases)}, and the verdict rests on fresh repeats of them."


def metric_judge(args: argparse.Namespace, workspace: Workspace) -> MetricJudge:
    return MetricJudge(workspace, args.metric, minimize=args.minimize, repeats=args.repeats, timeout=args.timeout)


class Checks:
    """The core's guards, with --check run in the same kind of checkout as the runner, and last since it is slow."""

    def __init__(self, args: argparse.Namespace, run: Run, workspace: Workspace) -> None:
        self.guards = Guards.from_args(argparse.Namespace(**vars(args) | {"check": ""}), run)
        self.workspace, self.command, self.timeout = workspace, args.check, args.check_timeout
        if problem := self.check(run.state.original.files if run.state else run.files):
            raise InputError(f"The artifact must pass --check as it stands, in a scratch checkout, but {problem}")

    def __call__(self, champion: Files, candidate: Files) -> None:
        self.guards(champion, candidate)
        if problem := self.check(candidate):
            raise Refused(f"fails --check: {problem}")

    def check(self, files: Files) -> str:
        if not self.command:
            return ""
        with self.workspace.open(files) as scratch:
            done = scratch.run(self.command, self.timeout, keyless_env())
        return done.problem and f"it {done.problem}. {plain(f'{done.stdout} {done.stderr}')[-400:]}".strip()
