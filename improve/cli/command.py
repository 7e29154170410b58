"""The flags of the `improve` command."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from improve.base.settings import results_from_env
from improve.cli.climb import STDIN, climb_artifact, iterations_for
from improve.cli.parser import Given, Parser, positive
from improve.cli.revise import numbers_list
from improve.cli.stdin import climb_stdin
from improve.formats.opening import text_size
from improve.store.places import tag_for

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
        add_count(
            "--sweeps",
            default=2,
            help="sweeps that an edit must all win; left out, as many as the judge needs",
        )
        add = self.add_argument_group("your say").add_argument
        add_numbers = partial(add, action="extend", type=numbers_list, default=[], metavar="N,N-N")
        add("--review", action="store_true", help="go through the edits: keep, drop or reword each")
        add_numbers("--drop", help="take these keeps off the branch (--status numbers them)")
        add_numbers("--take", help="commit these held edits")
        add("--expect", metavar="DIGEST", help="refuse if the run has changed since this digest")
        self.add_run_flags()
        self.add_guard_flags()
        self.set_defaults(given=set())

    def complete(self, args: argparse.Namespace) -> None:
        if args.file and args.artifact:
            self.error("FILE and --artifact name the same thing; give only one")
        if (args.drop or args.take or args.expect) and (args.review or args.restart):
            self.error("--drop, --take and --expect go with neither --review nor --restart")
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
        size = text_size(args.artifact)
        defaults = {
            "threshold": None,  # a text that scores well may still have faults
            "eval_runs": 1,  # votes choose the edits, and the score is only a check
            "max_iterations": iterations_for(size, args.max_iterations),
        }
        return defaults


def climb_file_or_stdin(args: argparse.Namespace) -> int:
    return climb_stdin(args) if args.file == STDIN else climb_artifact(args)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the `improve` command, and return its exit status."""
    return ArtifactParser().execute(climb_file_or_stdin, argv)
