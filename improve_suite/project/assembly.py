"""Putting a project's parts together, with every input checked before anything is paid for."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Self

from improve import Files, InputError, Run, digest, read_text
from improve_suite.base.views import View
from improve_suite.cases.cases import Case, load_cases
from improve_suite.cases.holdout import FEWEST_HELD_OUT, split
from improve_suite.grading.assertions import load_criteria
from improve_suite.grading.criteria import Criterion
from improve_suite.judging.guarding import Guard, Guarding
from improve_suite.judging.metric import Metric, MetricJudge
from improve_suite.project.config import Project
from improve_suite.project.models import choose_for_role, choose_task_model
from improve_suite.promptfoo.guard import TemplateGuard
from improve_suite.promptfoo.project import Promptfoo
from improve_suite.promptfoo.runner import PromptfooRunner
from improve_suite.promptfoo.tests import Tests
from improve_suite.prompts.prompts import Prompts
from improve_suite.running.grader import Grader
from improve_suite.running.runners import CommandRunner, PromptRunner, Runner


@dataclass(frozen=True)
class Material:
    """What judges: the cases, and what grades their outputs."""

    cases: list[Case]
    criteria: Sequence[Criterion]
    source: str  # of the criteria. A run cannot be resumed once it has changed.
    prompts: Prompts | None = None  # None where promptfoo, a command or a function runs the cases
    cases_digest: str = ""  # where the cases' fields may differ from one reading to the next
    view: View = field(default_factory=View)
    template_guard: Guard | None = None  # for a prompt that promptfoo fills

    @property
    def has_rubrics(self) -> bool:
        return any(criterion.calls(case) for criterion in self.criteria for case in self.cases)


@dataclass(frozen=True)
class Suite:
    """A project's cases, and the means to run and grade them."""

    material: Material
    grader: Grader
    climbed: list[Case]
    held_out: list[Case]

    @classmethod
    def load(cls, args: argparse.Namespace, project: Project, run: Run) -> Self:
        """Raises InputError for cases, assertions or a model that cannot be used."""
        if project.promptfoo:
            material, grader = load_promptfoo(args, project.promptfoo, run)
        else:
            material = own_material(project, run, args.timeout)
            grader = make_grader(args, project, run, material)
        return cls(material, grader, *split(material.cases, args.holdout, args.seed))

    @property
    def identity(self) -> dict[str, str]:
        """What must stay the same for a run to be resumed, by name."""
        fields = sorted(digest(dict(case.fields)) for case in self.material.cases)
        return {
            "cases": self.material.cases_digest or digest(fields),
            "assertions": digest(self.material.source),
            "runner or model": digest(self.grader.runner.name),
            "held-out cases": digest(sorted(case.id for case in self.held_out)),
        }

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


def original_files(run: Run) -> Files:
    """The artifacts as they stood when the run began, in the order in which they were given."""
    saved = run.state.original.files if run.state else {}
    return {path: saved.get(path, text) for path, text in run.files.items()}


def own_material(project: Project, run: Run, timeout: float) -> Material:
    check_judging_file(project.cases, "--cases", run)
    check_judging_file(project.assertions, "--assertions", run)
    prompts = None if project.runner else Prompts(original_files(run))
    cases = load_cases(project.cases, prompts.variables if prompts else ())
    evaluator = partial(choose_for_role, run, "evaluator", project.model)
    criteria = load_criteria(project.assertions, timeout, evaluator)
    return Material(cases, criteria, read_text(project.assertions), prompts)


def load_promptfoo(
    args: argparse.Namespace, project: Promptfoo, run: Run
) -> tuple[Material, Grader]:
    (text,) = run.files.values()
    tests = Tests(project, text)
    guard = TemplateGuard(
        project.artifact.name,
        is_in_config=project.artifact.samefile(project.program.config),
        allows_new_variables="variable" in getattr(args, "allow", ()),
    )
    material = Material(
        tests.cases,
        tests.criteria,
        source="promptfoo",
        cases_digest=tests.fingerprint,
        view=project.view,
        template_guard=guard,
    )
    runner = PromptfooRunner(run, project, tests, args.timeout)
    return material, Grader(runner, material.criteria, workers=1, in_batches=True)


def check_judging_file(path: Path, flag: str, run: Run) -> None:
    if not path.exists():
        remedy = f"Give {flag}, or start one with: improve-suite init"
        raise InputError(f"{path} does not exist. {remedy}")
    if any(path.samefile(run.root / artifact) for artifact in run.files):
        raise InputError(
            f"{path} is both the artifact and {flag}. What judges is never edited; give another."
        )


def make_grader(args: argparse.Namespace, project: Project, run: Run, material: Material) -> Grader:
    runner: Runner
    runs_at_once = project.parallel
    if material.prompts:
        runner = prompt_runner(args, project, run, material, material.prompts)
        runs_at_once = runs_at_once and not runner.model.small
    else:
        runner = CommandRunner(run, project.runner, args.timeout, [project.cases])
        runner.vet(material.cases)
    for criterion in material.criteria:
        for warning in criterion.warnings(material.cases):
            run.say(warning)
    # A model can grade several outputs at once, even where they are made one by one.
    workers = run.settings.workers if runs_at_once or material.has_rubrics else 1
    return Grader(runner, material.criteria, workers, not runs_at_once)


def prompt_runner(
    args: argparse.Namespace, project: Project, run: Run, material: Material, prompts: Prompts
) -> PromptRunner:
    prompts.meet(material.cases)
    for warning in prompts.warnings(material.cases):
        run.say(warning)
    if material.has_rubrics:
        model = choose_task_model(run, project.model, "model")
    else:  # the evaluator has no other job, so its flag names this model and outranks the config
        name = args.model or run.settings.evaluator or project.model
        model = choose_task_model(run, name, "evaluator")
    request = {name: value for name, value in project.request.items() if model.takes(name)}
    if unsent := [name for name in project.request if name not in request]:
        run.say(f"Warning: {model.name} is not sent {', '.join(unsent)}, which it does not take.")
    return PromptRunner(run, model, prompts, request, args.max_tokens)


def metric_judge(args: argparse.Namespace, run: Run, guards: Guarding | None = None) -> MetricJudge:
    metric = Metric(
        args.metric, args.metric_name, args.minimize, args.repeats, args.timeout, bool(run.state)
    )
    return MetricJudge(run.scratch, metric, guards)
