"""The flags of the `improve` command."""

from __future__ import annotations

import argparse
import itertools
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from improve.base.errors import RunFailed
from improve.base.settings import results_from_env
from improve.cli.climb import STDIN, climb_artifact, iterations_for
from improve.cli.parser import Given, Parser, positive
from improve.store.git import run_git
from improve.store.state import paths_of, peek
from improve.text.files import nearest_existing

DESCRIPTION = """Improve a file by edits, and keep only the ones that prove themselves.

One model proposes edits, and a separate judge votes on each one in both orders. Each win is a
commit on improve/<tag>. Your file and your checkout are left as they were, until you --apply.
"""
WIDE_EDITS = 20  # for `improve FILE`
SMALLEST_FULL_BUDGET = 12  # calls: a rubric, two scores, a proposal, and two sweeps twice


def numbers_list(text: str) -> list[int]:
    """An argument type for "2" or "2,5"."""
    numbers = text.replace(",", " ").split()
    if not numbers or not all(n.isdecimal() and int(n) > 0 for n in numbers):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of numbers from 1, such as 2,5")
    return [int(n) for n in numbers]


def tag_for(file: Path, results: Path) -> str:
    """The tag of a file's run: its name, with a number where another file has taken that."""
    name = re.sub(r"[^\w-]+", "-", file.stem).strip("-")[:50] or "text"
    saved = sorted(results.glob(f"{name}*.state.json"))
    taken = set()
    for path in saved:
        tag = path.name.removesuffix(".state.json")
        state = peek(path)
        if not state or not re.fullmatch(rf"{name}(-\d+)?", tag):
            continue
        if paths_of(state, results) == [file.resolve()]:
            return tag
        taken.add(tag)
    with suppress(RunFailed, OSError):  # a run whose results are in another folder has its branch
        listed = run_git(
            nearest_existing(file.parent),
            "branch",
            "--list",
            "--format=%(refname:lstrip=3)",
            "improve/*",
        )
        stored = {path.name.removesuffix(".state.json") for path in saved}
        taken |= set(os.fsdecode(listed).split()) - stored
    tags = itertools.chain([name], (f"{name}-{n}" for n in itertools.count(2)))
    return next(tag for tag in tags if tag not in taken)


class ArtifactParser(Parser):
    """The arguments of the `improve` command."""

    def __init__(self) -> None:
        usage = "improve FILE [options]\n       improve --artifact FILE --tag TAG [options]"
        super().__init__(prog="improve", usage=usage, description=DESCRIPTION)
        add = self.add_argument_group("the artifact and its judge").add_argument
        add_count = partial(add, action=Given, type=positive(int), metavar="N")
        add("file", nargs="?", metavar="FILE", help="the text file to improve, or - for stdin")
        add(
            "--artifact",
            metavar="FILE",
            help="in place of FILE: one edit in an iteration, in a git repository, with a --tag",
        )
        add(
            "--criteria",
            metavar="RUBRIC",
            help="a Markdown file or a bundled rubric's name; left out, one is inferred",
        )
        add("--goal", default="", metavar="TEXT", help="what you want of the text")
        add("--encoding", default="", metavar="NAME", help="the file's; left out, it is detected")
        add_count(
            "--edits",
            default=1,
            help=f"edits that an iteration may keep ({WIDE_EDITS}; with --artifact, 1)",
        )
        add_count(
            "--eval-runs", default=2, help="passes averaged in a score (1; with --edits 1, 2)"
        )
        add_count("--sweeps", default=2, help="both-order sweeps to win, all (%(default)s)")
        add = self.add_argument_group("your say").add_argument
        add_numbers = partial(add, action="extend", type=numbers_list, default=[], metavar="N,N")
        add("--review", action="store_true", help="go through the edits: keep, drop or reword each")
        add_numbers("--drop", help="take these keeps off the branch (--status numbers them)")
        add_numbers("--take", help="commit these held edits")
        self.add_run_flags()
        self.add_guard_flags()
        self.set_defaults(given=set())

    def complete(self, args: argparse.Namespace) -> None:
        if args.file and args.artifact:
            self.error("FILE and --artifact name the same thing; give only one")
        if (args.drop or args.take) and (args.review or args.restart):
            self.error("--drop and --take go with neither --review nor --restart")
        if args.file:
            args.artifact = args.file
            if "edits" not in args.given:
                args.edits = WIDE_EDITS
        if args.file and args.file != STDIN and args.tag is None:
            args.tag = tag_for(Path(args.file), results_from_env())
        if args.artifact and args.edits > 1:
            for name, value in self.wide_defaults(args).items():
                if name not in args.given:
                    setattr(args, name, value)

    def wide_defaults(self, args: argparse.Namespace) -> dict[str, Any]:
        size = os.path.getsize(args.artifact) if os.path.isfile(args.artifact) else 0
        defaults = {
            "threshold": None,  # a text that scores well may still have faults
            "eval_runs": 1,  # votes choose the edits, and the score is only a check
            "max_iterations": iterations_for(size, args.max_iterations),
        }
        if args.max_calls and args.max_calls < SMALLEST_FULL_BUDGET:
            defaults["sweeps"] = 1
        return defaults


def main(argv: Sequence[str] | None = None) -> int:
    """Run the `improve` command, and return its exit status."""
    return ArtifactParser().execute(climb_artifact, argv)
