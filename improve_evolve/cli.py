"""The command line of improve-evolve."""

import argparse
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from improve import Files, InputError, Parser, Settings, positive, read_text

from .command import evolve
from .lab.capabilities import capabilities
from .lab.curriculum import curriculum
from .lab.experiment import experiment
from .lab.plan import QUICK, Plan
from .proposers.ground import ground, repository_name
from .proposers.model import PROMPT_CHARS
from .self_improvement.explore import explore
from .shared.environment import default_sandbox
from .shared.paths import GENERATOR, is_own_project
from .shared.repository import repository_root
from .shared.suite import HANG_SECONDS

DESCRIPTION = (
    "Improve Python code behind its own tests. "
    "Each patch that proves itself is a commit on improve/<tag>."
)
# What the commands write in the results folder.
ARCHIVE = "archive.json"
TASKS = "tasks.json"
EXPERIMENT = "experiment"

Commands: TypeAlias = "argparse._SubParsersAction[Parser]"
Handler = Callable[[argparse.Namespace], int | None]  # gives the exit status, or None for 0


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="improve-evolve", description=DESCRIPTION)
    commands = parser.add_subparsers(dest="command", required=True, parser_class=Parser)
    add_run(commands)
    add_capabilities(commands)
    add_curriculum(commands)
    add_ground(commands)
    add_explore(commands)
    add_experiment(commands)
    return parser.execute(dispatch, argv)


def dispatch(args: argparse.Namespace) -> int:
    if sys.platform == "win32":
        raise InputError("improve-evolve needs Linux or macOS. On Windows, run it in WSL.")
    return args.handler(args) or 0


def add_run(commands: Commands) -> None:
    parser = commands.add_parser(
        "run", help="patch the source, one proven gain at a time", description=DESCRIPTION
    )
    parser.set_defaults(handler=evolve)
    add_source_flags(parser)
    add_test_flags(parser)
    parser.add_run_flags(threshold=None)


def add_source_flags(parser: Parser) -> None:
    add = parser.add_argument_group("the source and its goals").add_argument
    add(
        "--source",
        nargs="+",
        action="extend",
        type=Path,
        metavar="PATH",
        help="the files or folders that may change",
    )
    add(
        "--self",
        dest="own",
        action="store_true",
        help="improve this tool's own search, in a clone of it",
    )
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
    add(
        "--immutable",
        nargs="+",
        action="extend",
        default=[],
        metavar="GLOB",
        help="paths that no patch may write",
    )
    add(
        "--prompt-chars",
        type=positive(int),
        default=PROMPT_CHARS,
        metavar="N",
        help="the most characters that a model is shown at a time (%(default)s)",
    )


def add_test_flags(parser: Parser) -> None:
    add = parser.add_argument_group("the tests").add_argument
    add(
        "--test",
        default="python -m pytest -q",
        metavar="CMD",
        help="runs the whole pytest suite (%(default)s)",
    )
    add(
        "--test-timeout",
        type=positive(float),
        default=600,
        metavar="S",
        help="its deadline, and that of one search (%(default)s seconds)",
    )
    add(
        "--hang-timeout",
        type=positive(float),
        metavar="S",
        help=f"a test that is stuck for longer fails ({HANG_SECONDS} seconds, "
        "or half of --test-timeout if that is less)",
    )
    add(
        "--test-memory",
        type=positive(int),
        default=4096,
        metavar="MB",
        help="for each of its processes (%(default)s)",
    )
    parser.add_sandbox_flags()


def add_command(commands: Commands, name: str, summary: str, handler: Handler) -> Parser:
    parser = commands.add_parser(name, help=summary, description=summary)
    parser.set_defaults(handler=handler)
    return parser


def add_benchmark_flags(parser: Parser) -> None:
    parser.add_argument(
        "--seed",
        type=int,
        default=0,
        metavar="N",
        help="draws the cases and the bugs (%(default)s)",
    )
    parser.add_argument("--json", action="store_true", help="print the results as JSON")


def add_capabilities(commands: Commands) -> None:
    summary = "measure the search on tasks with hidden cases"
    add_benchmark_flags(add_command(commands, "capabilities", summary, run_capabilities))


def run_capabilities(args: argparse.Namespace) -> None:
    capabilities(args.seed, args.json)


def add_curriculum(commands: Commands) -> None:
    summary = "have the loop set itself harder tasks, and build on those it solves"
    parser = add_command(commands, "curriculum", summary, run_curriculum)
    parser.add_argument(
        "--generations",
        type=positive(int),
        default=3,
        metavar="N",
        help="after the given tasks (%(default)s)",
    )
    add_benchmark_flags(parser)


def run_curriculum(args: argparse.Namespace) -> None:
    curriculum(args.seed, args.generations, args.json)


def add_ground(commands: Commands) -> None:
    summary = "read public GitHub issues into a file for run --tasks"
    add = add_command(commands, "ground", summary, run_ground).add_argument
    add(
        "--repository",
        required=True,
        nargs="+",
        action="extend",
        type=repository_name,
        metavar="OWNER/NAME",
        help="whose open issues to read",
    )
    add(
        "--limit-per-repo",
        type=positive(int),
        default=10,
        metavar="N",
        help="the newest so many (%(default)s)",
    )
    add(
        "--allow",
        nargs="+",
        action="extend",
        type=repository_name,
        default=[],
        metavar="OWNER/NAME",
        help="also save these ones' code and tracebacks, as text",
    )
    add("--out", type=Path, metavar="FILE", help=f"the task file (results/{TASKS})")


def run_ground(args: argparse.Namespace) -> None:
    ground(args.repository, args.limit_per_repo, args.allow, output_file(args.out, TASKS))


def add_explore(commands: Commands) -> None:
    summary = "write down unverified changes to the generator, and apply none"
    add = add_command(commands, "explore", summary, run_explore).add_argument
    add(
        "--max-candidates",
        type=positive(int),
        default=96,
        metavar="N",
        help="entries in the archive (%(default)s)",
    )
    add(
        "--meta-depth",
        type=positive(int),
        default=3,
        metavar="N",
        help="1 for operators, 2 for compositions too, "
        "3 or more for changes to how they are proposed (%(default)s)",
    )
    add("--out", type=Path, metavar="FILE", help=f"the archive (results/{ARCHIVE})")


def run_explore(args: argparse.Namespace) -> None:
    files = generator_of_this_clone()
    out = output_file(args.out, ARCHIVE)
    explore(default_sandbox(), files, args.max_candidates, args.meta_depth, out)


def generator_of_this_clone() -> Files:
    """Outside a clone of this project there is none, and the installed generator serves."""
    try:
        root = repository_root(Path.cwd())
        if not is_own_project(root):
            return {}
        modules = (root / GENERATOR).glob("*.py")
        return {f"{GENERATOR}/{file.name}": read_text(file) for file in modules}
    except InputError:
        return {}


def add_experiment(commands: Commands) -> None:
    summary = "compare the loop with an evolutionary one and with its ablations"
    add = add_command(commands, "experiment", summary, run_experiment).add_argument
    add(
        "--seeds", type=positive(int), metavar="N", help=f"paired seeds in each cell ({Plan.seeds})"
    )
    add(
        "--quick",
        action="store_true",
        help="only show that it runs, with too little to claim anything",
    )
    add("--out", type=Path, metavar="FOLDER", help=f"for the tables (results/{EXPERIMENT})")


def run_experiment(args: argparse.Namespace) -> None:
    if args.seeds == 1:
        raise InputError("One seed has no variance. Give --seeds 2 or more; a win needs 20.")
    plan = QUICK if args.quick else Plan()
    if args.seeds:
        plan = replace(plan, seeds=args.seeds)
    experiment(plan, output_folder(args.out, EXPERIMENT))


def output_file(given: Path | None, default_name: str) -> Path:
    """The file to write, with its folder made."""
    path = given or Settings("any").make_results() / default_name
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give another --out.")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def output_folder(given: Path | None, default_name: str) -> Path:
    """The folder to write in, made if it is missing."""
    path = given or Settings("any").make_results() / default_name
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is not a folder. Give another --out.")
    path.mkdir(parents=True, exist_ok=True)
    return path
