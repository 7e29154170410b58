"""From the flags of the `improve` command to the job that they ask for."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from improve.base.settings import STDIN
from improve.cli.climb import climb_artifact, iterations_for
from improve.cli.estimate import show_estimate
from improve.cli.project import Project
from improve.cli.stdin import climb_stdin
from improve.formats.opening import text_size
from improve.store.places import results_for_file, tag_for


def fill_in(args: argparse.Namespace) -> None:
    """The tag, and the defaults that depend on the file."""
    if args.file and args.file != STDIN and args.tag is None:
        args.results = results_for_file(Path(args.file))
        args.tag = tag_for(Path(args.file), args.results)
    if args.artifact and args.edits > 1:
        for name, value in wide_defaults(args).items():
            if name not in args.given:
                setattr(args, name, value)


def wide_defaults(args: argparse.Namespace) -> dict[str, Any]:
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
