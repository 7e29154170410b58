"""The flags of the `improve` command."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from improve.cli.climb import STDIN, climb_artifact, iterations_for
from improve.cli.estimate import show_estimate
from improve.cli.parser import Given, Parser, positive
from improve.cli.project import Project
from improve.cli.revise import numbers_list
from improve.cli.stdin import climb_stdin, give_back_unread
from improve.formats.opening import text_size
from improve.store.places import results_for_file, tag_for

DESCRIPTION = """Improve a file by edits, and keep only the ones that prove themselves.

One model proposes edits, and a separate judge votes on each one in both orders. Each win is a
commit on improve/<tag>. Your file and your checkout are left as they were, until you --apply.
"""
WIDE_EDITS = 40  # for `improve FILE`


class ArtifactParser(Parser):
    """The arguments of the `improve` command."""

    def __init__(self) -> None:
        usage = "improve FILE [options]\n       improve --artifact FILE --tag TAG [options]"
        super().__init__(prog="improve", usage=usage, description=DESCRIPTION)
        add = self.add_argument_group("the artifact and its judge").add_argument
        add_count = partial(add, action=Given, type=positive(int), metavar="N")
        add(
            "file",
            nargs="?",
            metavar="FILE",
            help="a text, Word or notebook file, or - for stdin",
        )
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
        add_count(
            "--sweeps",
            default=2,
            help="sweeps that an edit must all win; left out, as many as the judge needs",
        )
        add("--estimate", action="store_true", help="only say how many calls and tokens to expect")
        add = self.add_argument_group("your say").add_argument
        add_numbers = partial(add, action="extend", type=numbers_list, default=[], metavar="N,N-N")
        add("--review", action="store_true", help="go through the edits: keep, drop or reword each")
        add_numbers("--drop", help="take these keeps off the branch (--status numbers them)")
        add_numbers("--take", help="commit these held edits")
        add("--expect", metavar="DIGEST", help="refuse if the run has changed since this digest")
        add("--undo", action="store_true", help="take the last --apply back out of your files")
        add("--squash", action="store_true", help="offer the keeps as one commit, on a new branch")
        self.add_run_flags()
        self.add_guard_flags()
        self.set_defaults(given=set())

    def complete(self, args: argparse.Namespace) -> None:
        if args.file and args.artifact:
            self.error("FILE and --artifact name the same thing; give only one")
        chooses = args.drop or args.take or args.expect or args.squash
        if chooses and (args.review or args.restart):
            self.error(
                "--drop, --take, --expect or --squash go with neither --review nor --restart"
            )
        if args.undo and (chooses or args.review or args.restart or args.apply):
            self.error("--undo goes with nothing else that changes the run or the files")
        if args.file:
            args.artifact = args.file
            if "edits" not in args.given:
                args.edits = WIDE_EDITS
        if args.file and args.file != STDIN and args.tag is None:
            args.results = results_for_file(Path(args.file))
            args.tag = tag_for(Path(args.file), args.results)
        if args.artifact and args.edits > 1:
            for name, value in self.wide_defaults(args).items():
                if name not in args.given:
                    setattr(args, name, value)

    def wide_defaults(self, args: argparse.Namespace) -> dict[str, Any]:
        size = text_size(args.artifact)
        defaults = {
            "threshold": None,  # a text that scores well may still have faults
            "eval_runs": 1,  # votes choose the edits, and the score is only a check
            "max_iterations": iterations_for(size, args.max_iterations),
        }
        return defaults


def climb_file_or_stdin(args: argparse.Namespace) -> int:
    args.has_own_brief = bool(args.goal or args.context)
    if args.file:
        args.project = Project.find(None if args.file == STDIN else Path(args.file).parent)
        args.from_project = args.project.fill_in(args)
    if args.estimate:
        return show_estimate(args)
    return climb_stdin(args) if args.file == STDIN else climb_artifact(args)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the `improve` command, and return its exit status."""
    status = ArtifactParser().execute(climb_file_or_stdin, argv)
    if status in (1, 2):
        give_back_unread(sys.argv[1:] if argv is None else argv)
    return status
