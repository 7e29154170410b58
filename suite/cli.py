"""The command line of improve-suite."""

import argparse
import io
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress

from improve import InputError, Parser, positive

from .cleaning import clean_command
from .climbing import THRESHOLD, run_command, try_command
from .finding import find_command
from .measuring import assess_command, compare_command, report_command
from .metric import FEWEST_REPEATS
from .starter import init_command

Command = Callable[[argparse.Namespace], int]


def within(kind: Callable[[str], float], low: float, high: float, wanted: str) -> Callable[[str], float]:
    def convert(text: str) -> float:
        with suppress(ValueError):
            if low <= kind(text) <= high:
                return kind(text)
        raise argparse.ArgumentTypeError(f"{text!r} is not {wanted}")

    return convert


COUNT = positive(int)


def add_target_flags(parser: Parser) -> None:
    add = parser.add_argument_group("the artifact and its cases (flags outrank .autoresearch/config.json)").add_argument
    add("--artifact", metavar="FILE", help="the prompt, config or program, in a git repository")
    add("--cases", metavar="FILE", help="JSON lines, a JSON array or CSV, with id, input and category")
    add("--assertions", metavar="FILE", help="a Python file with a list named ASSERTIONS")
    add("--runner", metavar="CMD", help="prints the output for a case; without it the artifact is a system prompt")
    add("--model", help="answers under the prompt: sonnet, opus, haiku, gemini-NAME, openai:NAME, local, ...")
    add("--parallel", action=argparse.BooleanOptionalAction, help="run cases at once (yes, unless there is a runner)")
    add("--timeout", type=positive(float), default=300, metavar="S", help="for each run of a command (%(default)s s)")
    share = within(float, 0, 0.9, "a share from 0 to 0.9")
    add("--holdout", type=share, default=1 / 3, metavar="SHARE", help="of the cases, kept for the verdict (a third)")
    add("--seed", type=int, default=0, metavar="N", help="chooses the held-out cases (%(default)s)")
    add("--max-tokens", type=COUNT, default=256, metavar="N", help="cuts the embedded model's answers (%(default)s)")
    add = parser.add_argument_group("a number, in place of cases").add_argument
    add("--metric", default="", metavar="CMD", help="prints the number last")
    add("--minimize", action="store_true", help="lower is better")
    add("--maximize", action="store_true", help="higher is better")
    repeats = within(int, FEWEST_REPEATS, 50, f"a whole number from {FEWEST_REPEATS} to 50")
    add("--repeats", type=repeats, default=7, metavar="N", help="interleaved runs of each version (%(default)s)")


def build() -> Parser:
    parser = Parser(prog="improve-suite", description="Climb a prompt, config or program against test cases.")
    commands = parser.add_subparsers(dest="name", metavar="COMMAND", required=True)

    def command(name: str, function: Command, summary: str) -> Parser:
        made = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        made.set_defaults(command=function)
        return made

    run = command("run", run_command, "climb until 90 in 100 cases pass, or for 15 iterations")
    trial = command("try", try_command, "put variants written elsewhere through the same gate")
    assess = command("assess", assess_command, "run every case, and show what fails")
    compare = command("compare", compare_command, "run two versions side by side")
    report = command("report", report_command, "print a run's story as Markdown")
    init = command("init", init_command, "write starter files")
    find = command("find", find_command, "list the prompts and configs worth climbing")
    clean = command("clean", clean_command, "remove logs and caches, after listing them and asking")

    trial.add_argument("files", nargs="+", metavar="FILE", help="a whole new version of the artifact")
    compare.add_argument("first", metavar="FILE", help="a version; alone, it is compared with the artifact")
    compare.add_argument("second", metavar="FILE", nargs="?", help="the version that may be better")
    for climbing, threshold in ((run, THRESHOLD), (trial, None)):
        add_target_flags(climbing)
        climbing.add_run_flags(max_iterations=15, patience=15, threshold=threshold)
        climbing.add_guard_flags()
    run.add_argument("--goal", default="", metavar="TEXT", help="what you want, in words, for the mutator")
    trial.set_defaults(goal="")
    for measuring in (assess, compare):
        add_target_flags(measuring)
        measuring.add_argument("--workers", type=COUNT, default=8, metavar="N", help="most cases at once (%(default)s)")
    for printing in (assess, compare, find):
        printing.add_argument("--json", action="store_true", help="print the result as JSON")
    report.add_argument("--tag", help="the run's name")
    init.add_argument("--artifact", metavar="FILE", help="the file to climb; left out, a starter prompt.txt")
    init.add_argument("--runner", metavar="CMD", help="prints the output for a case")
    init.add_argument("--model", help="answers under the prompt")
    find.add_argument("folder", nargs="?", default=".", metavar="FOLDER", help="where to look (here)")
    clean.add_argument("--tag", help="only this run")
    clean.add_argument("--branches", action="store_true", help="remove the runs' branches too")
    clean.add_argument("--inputs", action="store_true", help="remove the config, its cases and its assertions too")
    clean.add_argument("--yes", action="store_true", help="do not ask")
    return parser


def dispatch(args: argparse.Namespace) -> int:
    if hasattr(args, "metric"):
        if args.metric and (args.cases or args.assertions or args.runner):
            raise InputError("--metric takes the place of --cases, --assertions and --runner. Guard it with --check.")
        if not args.metric and (args.minimize or args.maximize):
            raise InputError("--minimize and --maximize go with --metric. Give the command that prints the number.")
        if args.metric and args.minimize == args.maximize and (args.minimize or args.name != "assess"):
            raise InputError("--metric needs a direction. Give either --minimize or --maximize.")
    command: Command = args.command
    return command(args)


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a file's name may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="replace")
    return build().execute(dispatch, argv)
