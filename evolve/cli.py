"""The command line of improve-evolve."""

import argparse
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from improve import InputError, Parser, Settings, positive, read_text

from . import __doc__ as description
from .self_improvement import archive
from .proposers import ground
from .judge.boundary import GENERATOR, is_own_project
from .command import evolve
from .lab import capabilities, curriculum, experiment
from .lab.attempt import sandbox
from .judge.project import repository

ARCHIVE, TASKS, EXPERIMENT = "archive.json", "tasks.json", "experiment"  # in the results folder


def destination(given: Path | None, name: str, *, folder: bool = False) -> Path:
    """Where to write, with its folder made."""
    path = given or Settings("any").make_results() / name
    if path.exists() and path.is_dir() != folder:
        raise InputError(f"{path} is {'not ' * folder}a folder. Give another --out.")
    (path if folder else path.parent).mkdir(parents=True, exist_ok=True)
    return path


def read_issues(args: argparse.Namespace) -> None:
    ground.ground(args.repository, args.limit_per_repo, args.allow, destination(args.out, TASKS))


def explore(args: argparse.Namespace) -> None:
    files = {}  # in a clone, its own generator; elsewhere, the installed one
    with suppress(InputError):
        if is_own_project(root := repository(Path.cwd())):
            files = {f"{GENERATOR}/{file.name}": read_text(file) for file in (root / GENERATOR).glob("*.py")}
    archive.explore(sandbox(), files, args.max_candidates, args.meta_depth, destination(args.out, ARCHIVE))


def compare(args: argparse.Namespace) -> None:
    plan = experiment.QUICK if args.quick else experiment.Plan()
    if args.seeds == 1:
        raise InputError("One seed has no variance. Give --seeds 2 or more; a win needs 20.")
    experiment.experiment(replace(plan, seeds=args.seeds or plan.seeds), destination(args.out, EXPERIMENT, folder=True))


def add_run(commands: Any) -> None:
    run = commands.add_parser("run", help="patch the source, one proven gain at a time", description=description)
    run.set_defaults(handler=evolve)
    add = run.add_argument_group("the source and its goals").add_argument
    add("--source", nargs="+", action="extend", type=Path, metavar="PATH", help="the files or folders that may change")
    add("--self", dest="own", action="store_true", help="improve this tool's own search, in a clone of it")
    add(
        "--from-archive",
        nargs="?",
        type=Path,
        const=Settings("any").results / ARCHIVE,
        metavar="FILE",
        help="like --self, but try what `explore` wrote; --goal picks entries by id",
    )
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


def add_layers(commands: Any) -> None:
    def command(name: str, summary: str, handler: object) -> Any:
        (parser := commands.add_parser(name, help=summary, description=summary)).set_defaults(handler=handler)
        return parser.add_argument

    def seeded(add: Any) -> None:
        add("--seed", type=int, default=0, metavar="N", help="draws the cases and the bugs (%(default)s)")
        add("--json", action="store_true", help="print the results as JSON")

    count, names = positive(int), {"nargs": "+", "action": "extend", "type": ground.repository_name}
    summary = "measure the search on tasks with hidden cases"
    seeded(command("capabilities", summary, lambda args: capabilities.capabilities(args.seed, args.json)))

    summary = "have the loop set itself harder tasks, and build on those it solves"
    add = command("curriculum", summary, lambda args: curriculum.curriculum(args.seed, args.generations, args.json))
    add("--generations", type=count, default=3, metavar="N", help="after the given tasks (%(default)s)")
    seeded(add)

    add = command("ground", "read public GitHub issues into a file for run --tasks", read_issues)
    add("--repository", required=True, metavar="OWNER/NAME", help="whose open issues to read", **names)
    add("--limit-per-repo", type=count, default=10, metavar="N", help="the newest so many (%(default)s)")
    add("--allow", default=[], metavar="OWNER/NAME", help="also save these ones' code and tracebacks, as text", **names)
    add("--out", type=Path, metavar="FILE", help=f"the task file (results/{TASKS})")

    add = command("explore", "write down unverified changes to the generator, and apply none", explore)
    add("--max-candidates", type=count, default=96, metavar="N", help="entries in the archive (%(default)s)")
    levels = "1 for operators, 2 for compositions too, 3 or more for changes to how they are proposed (%(default)s)"
    add("--meta-depth", type=count, default=3, metavar="N", help=levels)
    add("--out", type=Path, metavar="FILE", help=f"the archive (results/{ARCHIVE})")

    add = command("experiment", "compare the loop with an evolutionary one and with its ablations", compare)
    add("--seeds", type=count, metavar="N", help=f"paired seeds in each cell ({experiment.Plan.seeds})")
    add("--quick", action="store_true", help="only show that it runs, with too little to claim anything")
    add("--out", type=Path, metavar="FOLDER", help=f"for the tables (results/{EXPERIMENT})")


def dispatch(args: argparse.Namespace) -> int:
    if sys.platform == "win32":
        raise InputError("improve-evolve needs Linux or macOS. On Windows, run it in WSL.")
    return args.handler(args) or 0


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="improve-evolve", description=description)
    commands = parser.add_subparsers(dest="command", required=True, parser_class=Parser)
    add_run(commands)
    add_layers(commands)
    return parser.execute(dispatch, argv)
