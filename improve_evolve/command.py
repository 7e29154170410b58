"""`improve-evolve run`: puts a project, its proposers and the gate together, and climbs."""

import argparse
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from improve import Attempt, Candidate, Files, InputError, Model, Run, Sandbox, Settings, Version

from .judge.exam import Exam, load_tasks
from .judge.gate import Gate
from .judge.project import Project
from .proposers import Proposer
from .proposers.fields import Deriver
from .proposers.goals import Goal, read_goals
from .proposers.model import Writer
from .proposers.search import Search
from .proposers.stubs import Synthesis
from .self_improvement.archive import Archivist, Entry, read_archive
from .self_improvement.learn import Learner
from .shared.environment import search_path
from .shared.paths import GENERATOR, in_generator, is_own_project
from .shared.records import Records
from .shared.repository import repository_root
from .shared.suite import HANG_SECONDS, Suite
from .shared.summary import summarise

MODEL_VARIABLES = ("IMPROVE_MUTATOR", "GEMINI_API_KEY", "GOOGLE_API_KEY")


@dataclass(frozen=True)
class Plan:
    """What the flags ask for, once they are checked."""

    project: Project
    folder: str  # where the tests run, from the root
    goals: Sequence[Goal]
    generator: str  # model, search, archive or practice
    entries: Sequence[Entry]  # of the archive


def evolve(args: argparse.Namespace) -> int:
    if args.from_archive:
        args.own = True
    if args.apply and not args.source and not args.own:
        with Run(Settings.from_args(args)) as run:
            return run.apply()
    if args.own and not args.tag:
        args.tag = "archive" if args.from_archive else "self"
    plan = make_plan(args)
    project = plan.project
    with Run(Settings.from_args(args), [project.root / path for path in project.sources]) as run:
        model = run.model("mutator") if plan.generator == "model" else None
        run.begin(**identity(plan, args.test, run))
        gate = make_gate(args, plan, run)
        proposers = make_proposers(plan, run, gate, model, args.prompt_chars)
        announce(args, plan, run)

        def propose(champion: Version, attempts: Sequence[Attempt], n: int) -> Sequence[Candidate]:
            gate.records.settle()
            for proposer in proposers:
                if candidates := proposer(champion, n):
                    return candidates
            return []

        try:
            return run.finish(gate, propose)
        finally:
            if run.state:
                run.say(f"Summary: {summarise(gate.records)}")


def announce(args: argparse.Namespace, plan: Plan, run: Run) -> None:
    """Say what was decided that the flags do not show."""
    if plan.generator == "search" and not args.generator:
        run.say("Generator: search, since no model or goal is given.")
    if plan.generator == "model" and not (args.generator or args.mutator or plan.goals):
        run.say(
            f"Generator: model, since {model_variable()} is set. --generator search needs none."
        )
    if args.tasks:
        run.say(f"Goals: {len(plan.goals)}, of which the first is: {plan.goals[0].text}")


def make_plan(args: argparse.Namespace) -> Plan:
    """Raises InputError for flags, a project, a task file or an archive that cannot be used."""
    if args.own:
        project = find_own_project(args)
        folder = "."
    elif args.source:
        project = Project.find(args.source, args.immutable)
        folder = project.here
    else:
        raise InputError(
            "--source is missing. Give the files or folders that may change, or see --help."
        )
    goals = [Goal(" ".join(text.split())) for text in args.goal if text.strip()]
    if args.tasks:
        goals += read_goals(args.tasks)
    generator = choose_generator(args, goals)
    entries = []
    if args.from_archive:
        entries = read_archive(args.from_archive, args.goal)
    return Plan(project, folder, goals, generator, entries)


def find_own_project(args: argparse.Namespace) -> Project:
    if not args.source:
        root = repository_root(Path.cwd())
        if is_own_project(root):
            return Project.find([root / GENERATOR], args.immutable)
    flag = "--from-archive" if args.from_archive else "--self"
    raise InputError(
        f"{flag} works in a clone of auto-improve, and takes no --source. For other code, drop it."
    )


def choose_generator(args: argparse.Namespace, goals: Sequence[Goal]) -> str:
    if args.from_archive:
        if args.generator or args.mutator or args.tasks:
            raise InputError(
                "--from-archive brings its own patches. "
                "Leave out --generator, --mutator and --tasks."
            )
        return "archive"
    if args.generator == "model":
        return "model"
    if not args.generator and (goals or args.mutator or model_variable()):
        return "model"
    if args.own:
        if goals:
            raise InputError(
                "--self draws its own goals from practice. Add --generator model to give it yours."
            )
        return "practice"
    return "search"


def model_variable() -> str:
    """The first variable that is set, of those that give a model. Empty where none is."""
    return next((name for name in MODEL_VARIABLES if os.environ.get(name, "").strip()), "")


def identity(plan: Plan, test_command: str, run: Run) -> dict[str, str]:
    """What must stay the same for a run to be resumed."""
    ours: Files = {}  # the run's own new tests do not count, though --apply has written them
    if run.state:
        ours = run.state.champion.files
    return {
        "--source": "\n".join(sorted(plan.project.boundary.sources)),
        "test command": test_command,
        "working folder": plan.folder,
        "tests": plan.project.fingerprint(without=ours),
    }


def make_gate(args: argparse.Namespace, plan: Plan, run: Run) -> Gate:
    project = plan.project
    path = search_path(project.root / project.here, project.root)
    granted = Sandbox.from_settings(run.settings)
    sandbox = replace(granted, env={"PATH": path, **granted.env}, megabytes=args.test_memory)
    hang = args.hang_timeout or min(HANG_SECONDS, args.test_timeout / 2)
    suite = Suite(args.test, args.test_timeout, sandbox, run.scratch, run.root, plan.folder, hang)
    exam = None
    if is_own_project(run.root) and any(map(in_generator, run.files)):
        exam = Exam(load_tasks("exam"), sandbox)
    return Gate(suite, project.boundary, Records(run), project.tests(), exam, wants_live_code=True)


def make_proposers(
    plan: Plan, run: Run, gate: Gate, model: Model | None, prompt_chars: int
) -> list[Proposer]:
    """Those to ask in each generation, in order, until one has a candidate."""
    records = gate.records
    sandbox = gate.suite.sandbox
    test_folder = os.path.normpath(f"{plan.folder}/tests")
    if model:
        return [
            Writer(model, gate.suite, records, gate.tests, plan.goals, test_folder, prompt_chars)
        ]
    if plan.generator == "archive":
        return [Archivist(plan.entries, records)]
    if plan.generator == "practice":
        return [Learner(run, Exam(load_tasks("practice"), sandbox), records)]
    deriver = Deriver(records, gate.tests, plan.goals, test_folder)
    if deriver.covers_every_goal(run.files):
        return [deriver]
    test_ids = [goal.text for goal in plan.goals]
    return [
        deriver,
        Synthesis(run, sandbox, records, gate.tests, test_ids),
        Search(run, gate.suite, records, test_ids, chooses=True),
    ]
