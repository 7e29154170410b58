"""The `improve-prose` command line."""

import argparse
import os
from collections.abc import Sequence

from improve import Parser, positive

from .compare import compare
from .fix import FORMATS, fix
from .score import score

EDITS = 40  # as for `improve FILE`


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(
        prog="improve-prose", description="Score, compare and mend the prose of a repository."
    )
    commands = parser.add_subparsers(required=True, metavar="{fix,score,compare}")
    for command, add_flags, summary in (
        (fix, add_fix_flags, "mend files on one branch, with a commit for each edit"),
        (score, add_score_flags, "print each file's dimensions and notes, and change nothing"),
        (compare, add_compare_flags, "vote on two drafts, and name the facts added or lost"),
    ):
        own = commands.add_parser(command.__name__, help=summary, description=summary)
        add_flags(own)
        own.set_defaults(command=command)
    return parser.execute(lambda args: int(args.command(args)), argv)


def add_fix_flags(parser: Parser) -> None:
    add_file_flags(parser)
    add_rubric_flags(parser)
    add = parser.add_argument_group("mending").add_argument
    add("--since", default="", metavar="REF", help="only the lines that changed since this commit")
    add(
        "--lint",
        default=os.environ.get("IMPROVE_LINT", ""),
        metavar="CMD",
        help="a linter, given the files' names: its findings are mended, and none may be added",
    )
    add("--format", choices=list(FORMATS), help="print the keeps for reviewdog, or as a patch")
    add(
        "--edits",
        type=positive(int),
        default=EDITS,
        metavar="N",
        help="that an iteration may keep in each file (%(default)s)",
    )
    add("--encoding", default="", metavar="NAME", help="of all the files; left out, it is detected")
    add = parser.add_argument_group("your say").add_argument
    add("--review", action="store_true", help="go through the edits: keep, drop or reword each")
    for flag, summary in (
        ("--drop", "take these keeps off the branch (--status numbers them)"),
        ("--take", "commit these held edits"),
    ):
        add(flag, action="append", default=[], metavar="N,N", help=summary)
    parser.add_run_flags(threshold=None)  # a text that scores well may still have faults
    parser.add_guard_flags()


def add_score_flags(parser: Parser) -> None:
    add_file_flags(parser)
    add_rubric_flags(parser)
    parser.add_argument(
        "--min-score", type=out_of_100, metavar="N", help="exit with 1 if a file scores less"
    )
    add_judge_flags(parser)


def add_compare_flags(parser: Parser) -> None:
    parser.add_argument("old", metavar="OLD", help="the earlier draft")
    parser.add_argument("new", metavar="NEW", help="the later draft")
    add_rubric_flags(parser)
    add_judge_flags(parser)


def add_file_flags(parser: Parser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="files, folders and globs")
    add(
        "--exclude",
        action="append",
        default=[],
        metavar="GLOB",
        help="leave these files or folders out (repeatable)",
    )


def add_rubric_flags(parser: Parser) -> None:
    add = parser.add_argument
    add(
        "--criteria",
        default="",
        metavar="RUBRIC",
        help="a Markdown file or a bundled rubric's name; left out, one is inferred",
    )
    add("--goal", default="", metavar="TEXT", help="what you want of the text")


def add_judge_flags(parser: Parser) -> None:
    """For the commands that have no run."""
    add = parser.add_argument_group("the judge").add_argument
    add(
        "--evaluator",
        default="",
        metavar="MODEL",
        help="gemini-NAME, openai:NAME, anthropic:NAME, command:CMD or local",
    )
    add("--context", action="append", default=[], metavar="FILE", help="facts that it may rely on")
    add("--max-calls", type=positive(int), metavar="N", help="make at most so many model calls")
    add("--max-minutes", type=positive(float), metavar="M", help="start no call after so long")
    add("--workers", type=positive(int), default=8, metavar="N", help="most calls in flight (8)")
    add("--json", action="store_true", help="print the result as JSON")
    parser.set_defaults(tag="prose")  # which Settings needs, though nothing is stored under it


def out_of_100(text: str) -> float:
    try:
        if 0 <= float(text) <= 100:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a score from 0 to 100")
