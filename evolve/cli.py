"""The command line of improve-evolve."""

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from improve import Attempt, Candidate, InputError, Parser, Run, Settings, Version, positive

from . import __doc__ as description
from .boundary import GENERATOR, is_own_project
from .exam import Exam, load_tasks
from .gate import Gate
from .goals import Goal, read_goals
from .learn import Learner
from .model import Writer
from .project import Project, repository
from .records import Records
from .sandbox import Sandbox, bubblewrap_works, search_path
from .search import Search
from .suite import Suite

Generator = Callable[[Version, int], Sequence[Candidate]]
MODEL_VARIABLES = ("IMPROVE_MUTATOR", "GEMINI_API_KEY", "GOOGLE_API_KEY")


def find_project(args: argparse.Namespace) -> Project:
    if sys.platform == "win32":
        raise InputError("improve-evolve needs Linux or macOS. On Windows, run it in WSL.")
    if not args.own:
        if not args.source:
            raise InputError("--source is missing. Give the files or folders that may change, or see --help.")
        return Project.find(args.source, args.immutable)
    if args.source or not is_own_project(root := repository(Path.cwd())):
        raise InputError(
            "--self works in a clone of auto-improve, and takes no --source. For other code, leave it out."
        )
    args.tag = args.tag or "self"
    return Project.find([root / GENERATOR], args.immutable)


def choose_generator(args: argparse.Namespace, goals: Sequence[Goal]) -> str:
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
    if args.apply and not args.source and not args.own:
        with Run(Settings.from_args(args)) as run:
            return run.apply()
    project = find_project(args)
    goals = [Goal(" ".join(text.split())) for text in args.goal if text.strip()]
    goals += read_goals(args.tasks) if args.tasks else []
    kind = choose_generator(args, goals)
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
        generator: Generator
        if model:
            generator = Writer(model, records, tests, goals, os.path.normpath(f"{folder}/tests"))
        elif args.own:
            generator = Learner(run, Exam(load_tasks("practice"), sandbox), records)
        else:
            generator = Search(run, suite, records, [goal.text for goal in goals])
            run.say("" if args.generator else "Generator: search, since no model or goal is given.")

        def propose(champion: Version, attempts: Sequence[Attempt], n: int) -> Sequence[Candidate]:
            records.settle()
            return generator(champion, n)

        try:
            return run.finish(Gate(suite, project.boundary, records, tests, exam), propose)
        finally:
            if run.state:
                run.say(f"Summary: {records.summarise()}")


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="improve-evolve", description=description)
    commands = parser.add_subparsers(dest="command", required=True, parser_class=Parser)
    run = commands.add_parser("run", help="patch the source, one proven gain at a time", description=description)
    run.set_defaults(handler=evolve)
    add = run.add_argument_group("the source and its goals").add_argument
    add("--source", nargs="+", action="extend", type=Path, metavar="PATH", help="the files or folders that may change")
    add("--self", dest="own", action="store_true", help="improve this tool's own search, in a clone of it")
    add(
        "--generator",
        choices=("model", "search"),
        help="model if a goal, a mutator or a Gemini key is given; else search",
    )
    add(
        "--goal",
        action="append",
        default=[],
        metavar="TEXT",
        help="what to do; for search, part of a test's id (repeatable)",
    )
    add("--tasks", metavar="FILE", help="goals: one to a line, a Markdown list or JSON")
    add("--immutable", nargs="+", action="extend", default=[], metavar="GLOB", help="paths that no patch may write")
    add = run.add_argument_group("the tests").add_argument
    add("--test", default="python -m pytest -q", metavar="CMD", help="runs the whole pytest suite (%(default)s)")
    add("--test-timeout", type=positive(float), default=600, metavar="S", help="its deadline (%(default)s seconds)")
    add("--test-memory", type=positive(int), default=4096, metavar="MB", help="for each of its processes (%(default)s)")
    add("--no-sandbox", action="store_true", help="do without bubblewrap, for tests that need the network")
    run.add_run_flags(threshold=None)
    return parser.execute(lambda args: args.handler(args), argv)
