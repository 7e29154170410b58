"""`improve-evolve run`: puts a project, a generator and the gate together, and climbs."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

from improve import Attempt, Candidate, InputError, Run, Settings, Version

from .self_improvement.archive import Archivist, read_archive
from .judge.boundary import GENERATOR, is_own_project
from .judge.exam import Exam, load_tasks
from .proposers.fields import Deriver
from .judge.gate import Gate
from .proposers.goals import Goal, read_goals
from .self_improvement.learn import Learner
from .proposers.model import Writer
from .judge.project import Project, repository
from .shared.records import Records
from .shared.sandbox import Sandbox, bubblewrap_works, search_path
from .proposers.search import Generator, Search
from .proposers.stubs import Synthesis
from .shared.suite import Suite

MODEL_VARIABLES = ("IMPROVE_MUTATOR", "GEMINI_API_KEY", "GOOGLE_API_KEY")


def find_project(args: argparse.Namespace) -> Project:
    if not args.own:
        if not args.source:
            raise InputError("--source is missing. Give the files or folders that may change, or see --help.")
        return Project.find(args.source, args.immutable)
    if args.source or not is_own_project(root := repository(Path.cwd())):
        flag = "--from-archive" if args.from_archive else "--self"
        raise InputError(f"{flag} works in a clone of auto-improve, and takes no --source. For other code, drop it.")
    args.tag = args.tag or ("archive" if args.from_archive else "self")
    return Project.find([root / GENERATOR], args.immutable)


def choose_generator(args: argparse.Namespace, goals: Sequence[Goal]) -> str:
    if args.from_archive:
        if args.generator or args.mutator or args.tasks:
            raise InputError("--from-archive brings its own patches. Leave out --generator, --mutator and --tasks.")
        return "archive"
    keyed = not args.own and any(os.environ.get(name, "").strip() for name in MODEL_VARIABLES)
    chosen: str = args.generator or ("model" if goals or args.mutator or keyed else "search")
    if chosen == "search" and args.own and goals:
        raise InputError("--self draws its own goals from practice. Add --generator model to give it yours.")
    return chosen


def make_sandbox(args: argparse.Namespace, project: Project, run: Run) -> Sandbox:
    confined = not args.no_sandbox and bubblewrap_works()
    if not confined:
        why = "--no-sandbox is set" if args.no_sandbox else "bubblewrap is missing or does not work here"
        run.say(f"Warning: {why}, so candidates can reach your files and the network.")
    return Sandbox(search_path(project.root / project.here, project.root), args.test_memory, confined)


def evolve(args: argparse.Namespace) -> int:
    args.own = args.own or bool(args.from_archive)
    if args.apply and not args.source and not args.own:
        with Run(Settings.from_args(args)) as run:
            return run.apply()
    project = find_project(args)
    goals = [Goal(" ".join(text.split())) for text in args.goal if text.strip()]
    goals += read_goals(args.tasks) if args.tasks else []
    kind = choose_generator(args, goals)
    entries = read_archive(args.from_archive, args.goal) if args.from_archive else []
    with Run(Settings.from_args(args), [project.root / path for path in project.sources]) as run:
        model = run.model("mutator") if kind == "model" else None
        ours = run.state.champion.files if run.state else {}
        folder = "." if args.own else project.here
        identity = {"--source": "\n".join(sorted(project.boundary.sources)), "test command": args.test}
        run.begin(**identity, **{"working folder": folder, "tests": project.fingerprint(without=ours)})
        sandbox, records, tests = make_sandbox(args, project, run), Records(run), project.tests()
        suite = Suite(args.test, args.test_timeout, sandbox, run.checkout, run.root, folder)
        evolves_itself = is_own_project(run.root) and any(path.startswith(f"{GENERATOR}/") for path in run.files)
        exam = Exam(load_tasks("exam"), sandbox) if evolves_itself else None
        generators: list[Generator]
        parts, test_folder = [goal.text for goal in goals], os.path.normpath(f"{folder}/tests")
        if model:
            generators = [Writer(model, records, tests, goals, test_folder)]
        elif kind == "archive":
            generators = [Archivist(entries, records)]
        elif args.own:
            generators = [Learner(run, Exam(load_tasks("practice"), sandbox), records)]
        else:
            deriver = Deriver(records, tests, goals, test_folder)
            generators = [deriver]
            if not goals or set(goals) - {goal for goal, *_ in deriver.asked(run.files)}:
                generators += [Synthesis(run, sandbox, records, tests, parts), Search(run, suite, records, parts)]
            run.say("" if args.generator else "Generator: search, since no model or goal is given.")

        def propose(champion: Version, attempts: Sequence[Attempt], n: int) -> Sequence[Candidate]:
            records.settle()
            return next(filter(None, (generator(champion, n) for generator in generators)), [])

        try:
            return run.finish(Gate(suite, project.boundary, records, tests, exam), propose)
        finally:
            if run.state:
                run.say(f"Summary: {records.summarise()}")
