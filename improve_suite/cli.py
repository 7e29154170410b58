"""The command line of improve-suite."""

import argparse
import io
import json
import math
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from improve import InputError, Parser, positive
from improve_suite.cases.holdout import MOST_HELD_OUT
from improve_suite.commands.cleaning import clean_command
from improve_suite.commands.climbing import THRESHOLD, run_command, try_command
from improve_suite.commands.finding import find_command
from improve_suite.commands.measuring import assess_command, compare_command
from improve_suite.commands.reporting import report_command
from improve_suite.commands.starter import init_command
from improve_suite.judging.metric import FEWEST_REPEATS

ITERATIONS = 15
MOST_REPEATS = 50

Command = Callable[[argparse.Namespace], int]


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(
            errors="replace"
        )  # a file's name may not fit the terminal's encoding
    return build().execute(dispatch, argv)


def dispatch(args: argparse.Namespace) -> int:
    if hasattr(args, "metric"):
        check_metric_flags(args)
    command: Command = args.command
    return command(args)


def check_metric_flags(args: argparse.Namespace) -> None:
    has_direction = args.minimize or args.maximize
    if not args.metric:
        if has_direction or args.metric_name:
            raise InputError(
                "--minimize, --maximize and --metric-name go with --metric. "
                "Give the command that prints the number."
            )
        return
    if args.cases or args.assertions or args.runner:
        raise InputError(
            "--metric takes the place of --cases, --assertions and --runner. Guard it with --check."
        )
    if args.request or getattr(args, "worked_examples", False):
        raise InputError("--request and --worked-examples go with cases. Leave them out.")
    has_both = args.minimize and args.maximize
    needs_direction = args.name != "assess"  # which only prints the number
    if has_both or (needs_direction and not has_direction):
        raise InputError("--metric needs a direction. Give either --minimize or --maximize.")


def build() -> Parser:
    parser = Parser(
        prog="improve-suite", description="Climb a prompt, config or program against test cases."
    )
    commands = parser.add_subparsers(dest="name", metavar="COMMAND", required=True)

    def add(name: str, command: Command, summary: str) -> Parser:
        sentence = f"{summary[0].upper()}{summary[1:]}."
        subparser = commands.add_parser(name, help=summary, description=sentence)
        subparser.set_defaults(command=command)
        return subparser

    goal = f"until {THRESHOLD:g} in 100 cases pass, or for {ITERATIONS} iterations"
    define_run(add("run", run_command, f"climb {goal}"))
    define_try(add("try", try_command, "put variants written elsewhere through the same gate"))
    add_measuring_flags(add("assess", assess_command, "run every case, and show what fails"))
    define_compare(add("compare", compare_command, "run two versions side by side"))
    define_report(add("report", report_command, "print a run's story as Markdown"))
    define_init(add("init", init_command, "write starter files, or have a model draft them"))
    define_find(add("find", find_command, "list the prompts and configs worth climbing"))
    define_clean(
        add("clean", clean_command, "remove logs and caches, after listing them and asking")
    )
    return parser


def define_run(parser: Parser) -> None:
    add_climbing_flags(parser, THRESHOLD)
    parser.add_argument(
        "--goal",
        type=typed,
        default="",
        metavar="TEXT",
        help="what you want, in words, for the mutator",
    )


def define_try(parser: Parser) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="a whole new version of the artifact; of several, a namesake or a folder of them",
    )
    add_climbing_flags(parser, threshold=None)
    parser.set_defaults(goal="")


def define_compare(parser: Parser) -> None:
    add = parser.add_argument
    add("first", metavar="FILE", help="a version; alone, it is compared with the artifact")
    add("second", metavar="FILE", nargs="?", help="the version that may be better")
    add_measuring_flags(parser)


def define_report(parser: Parser) -> None:
    parser.add_argument("--tag", help="the run's name")


def define_init(parser: Parser) -> None:
    add = parser.add_argument
    add(
        "--artifact",
        action=Artifacts,
        metavar="FILE",
        help="the file to climb; left out, a starter prompt.txt",
    )
    add("--runner", metavar="CMD", help="prints the output for a case")
    add("--model", help="answers under the prompt")
    add("--draft", action="store_true", help="have a model draft the cases and assertions")
    add("--goal", type=typed, default="", metavar="TEXT", help="what the draft should test")
    add("--mutator", default="", metavar="MODEL", help="writes the draft")


def define_find(parser: Parser) -> None:
    add_json_flag(parser)
    parser.add_argument(
        "folder", nargs="?", default=".", metavar="FOLDER", help="where to look (here)"
    )


def define_clean(parser: Parser) -> None:
    add = parser.add_argument
    add("--tag", help="only this run")
    add("--branches", action="store_true", help="remove the runs' branches too")
    add("--inputs", action="store_true", help="remove the config, its cases and its assertions too")
    add("--yes", action="store_true", help="do not ask")


def add_climbing_flags(parser: Parser, threshold: float | None) -> None:
    add_case_flags(parser)
    add_metric_flags(parser)
    parser.add_run_flags(max_iterations=ITERATIONS, patience=ITERATIONS, threshold=threshold)
    parser.add_guard_flags()
    # A prompt may need a figure that only the cases teach, and they will show whether it is right.
    parser.set_defaults(allow=["figure"])
    parser.add_argument(
        "--worked-examples",
        action="store_true",
        help="let edits quote the climbed cases; the held-out ones give the verdict",
    )
    parser.add_argument(
        "--encoding", default="", metavar="NAME", help="the artifact's; left out, it is detected"
    )


def add_measuring_flags(parser: Parser) -> None:
    add_case_flags(parser)
    add_metric_flags(parser)
    parser.add_argument(
        "--workers",
        type=positive(int),
        default=8,
        metavar="N",
        help="most cases at once (%(default)s)",
    )
    parser.add_argument("--evaluator", default="", metavar="MODEL", help="grades by rubrics")
    parser.add_sandbox_flags()
    add_json_flag(parser)


def add_json_flag(parser: Parser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def add_case_flags(parser: Parser) -> None:
    title = "the artifact and its cases (flags outrank .autoresearch/config.json)"
    add = parser.add_argument_group(title).add_argument
    add(
        "--artifact",
        action=Artifacts,
        metavar="FILE",
        help="the prompt, config or program, in a git repository (repeatable, for a pipeline)",
    )
    add(
        "--promptfoo",
        metavar="FILE",
        help="have promptfoo run the prompt, providers and tests of this config",
    )
    add("--prompt", default="", metavar="N", help="which of its prompts, by number or label")
    add(
        "--cases",
        metavar="FILE",
        help="JSON lines, a JSON array or CSV, with id, input and category",
    )
    add(
        "--assertions",
        metavar="FILE",
        help="a Python file with a list named ASSERTIONS, SCORERS or both",
    )
    add(
        "--runner",
        metavar="CMD",
        help="prints the output for a case; without it a model answers the artifact",
    )
    add(
        "--model",
        help="answers under the prompt: sonnet, opus, haiku, gemini-NAME, openai:NAME, local, ...",
    )
    add(
        "--request",
        action="append",
        type=setting,
        default=[],
        metavar="NAME=VALUE",
        help="a setting for that model, such as temperature=0 (repeatable)",
    )
    add(
        "--parallel",
        action=argparse.BooleanOptionalAction,
        help="run cases at once (yes, unless there is a runner)",
    )
    add(
        "--timeout",
        type=positive(float),
        default=300,
        metavar="S",
        help="for each run of a command, an assertion or a scorer (%(default)s s)",
    )
    add(
        "--holdout",
        type=within(float, 0, MOST_HELD_OUT, "a share"),
        default=1 / 3,
        metavar="SHARE",
        help="of the cases, kept for the verdict (a third)",
    )
    add("--seed", type=int, default=0, metavar="N", help="chooses the held-out cases (%(default)s)")
    add(
        "--max-tokens",
        type=positive(int),
        default=256,
        metavar="N",
        help="cuts the embedded model's answers (%(default)s)",
    )


def add_metric_flags(parser: Parser) -> None:
    add = parser.add_argument_group("a number, in place of cases").add_argument
    add("--metric", default="", metavar="CMD", help="prints the number last")
    add(
        "--metric-name",
        type=typed,
        default="",
        metavar="NAME",
        help="read the number after this name instead",
    )
    add("--minimize", action="store_true", help="lower is better")
    add("--maximize", action="store_true", help="higher is better")
    add(
        "--repeats",
        type=within(int, FEWEST_REPEATS, MOST_REPEATS, "a whole number"),
        default=7,
        metavar="N",
        help="interleaved runs of each version (%(default)s)",
    )


class Artifacts(argparse.Action):
    """Gathers every --artifact, in order. A file that is given twice counts once."""

    def __call__(self, _: Any, args: argparse.Namespace, value: Any, flag: Any = None) -> None:
        given = args.artifact or []
        if value and value not in given:
            args.artifact = [*given, value]


def typed(text: str) -> str:
    """An argparse type for words. In an ASCII locale, their accents arrive as escaped UTF-8."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def setting(text: str) -> tuple[str, Any]:
    """An argparse type for NAME=VALUE. The value is read as JSON where it can be."""
    name, equals, value = typed(text).partition("=")
    if not name.strip() or not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is no setting such as temperature=0")
    try:
        return name.strip(), json.loads(value)
    except ValueError as error:
        if value.lstrip().startswith(("{", "[")):
            raise argparse.ArgumentTypeError(f"{value!r} is not valid JSON") from error
    with suppress(ValueError):
        if math.isfinite(float(value)):  # .5
            return name.strip(), float(value)
    return name.strip(), value


def within(
    kind: Callable[[str], float], low: float, high: float, noun: str
) -> Callable[[str], float]:
    """An argparse type for a number from `low` to `high`. `noun` names it in the error."""

    def convert(text: str) -> float:
        with suppress(ValueError):
            value = kind(text)
            if low <= value <= high:
                return value
        raise argparse.ArgumentTypeError(f"{text!r} is not {noun} from {low} to {high}")

    return convert
