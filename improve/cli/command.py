"""The flags of the `improve` command. All else is imported late, so that --help starts at once."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Sequence
from functools import partial

from improve.cli.parser import Given, Parser, positive

DESCRIPTION = """Improve a file by edits, and keep only the ones that prove themselves.

One model proposes edits, and a separate judge votes on each one in both orders. Each win is a
commit on improve/<tag>. Your file and your checkout are left as they were, until you --apply.
"""
MOST_NUMBERS = 100_000  # in one range; no run has as many edits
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
        from improve.cli.start import fill_in

        fill_in(args)


def numbers_list(text: str) -> list[int]:
    """An argument type for "2" or "2,5-7"."""
    numbers: list[int] = []
    for part in text.replace(",", " ").split() or [""]:
        found = re.fullmatch(r"(\d{1,9})(?:[-\u2013](\d{1,9}))?", part)
        first, last = (int(found[1]), int(found[2] or found[1])) if found else (0, 0)
        if not 0 < first <= last < first + MOST_NUMBERS:
            raise argparse.ArgumentTypeError(
                f"{text!r} is not a list of numbers from 1, such as 2,5-7"
            )
        numbers += range(first, last + 1)
    return numbers


def climb(args: argparse.Namespace) -> int:
    from improve.cli.start import climb_file_or_stdin

    return climb_file_or_stdin(args)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the `improve` command, and return its exit status."""
    status = ArtifactParser().execute(climb, argv)
    if status in (1, 2):
        from improve.cli.stdin import give_back_unread

        give_back_unread(sys.argv[1:] if argv is None else argv)
    return status
