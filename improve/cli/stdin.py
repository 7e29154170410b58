"""`improve -`: the text comes on stdin, and the result goes to stdout."""

from __future__ import annotations

import argparse
import json
import sys

from improve.base.errors import InputError
from improve.base.safe_text import digest
from improve.cli.climb import climb_text, iterations_for, own_settings
from improve.cli.revise import revises
from improve.judging.judge import only_text
from improve.loop.run import Run, check_setup
from improve.store.places import own_history
from improve.text.files import read_file, write_whole


def climb_stdin(args: argparse.Namespace) -> int:
    """Improve the text on stdin. Whatever goes wrong, stdout gets a whole text."""
    if args.apply or revises(args):
        raise InputError("With -, the result goes to stdout. To apply or review it, give a file.")
    data = sys.stdin.buffer.read()
    if not data.strip():
        raise InputError("There is no text on stdin. Pipe in a first draft, or give a file.")
    text = data.decode(errors="replace")
    outcome = None
    try:
        # The same text gets the same tag, so the same pipe resumes.
        args.tag = args.tag or f"stdin-{digest(data)[:8]}"
        if "max_iterations" not in args.given and args.edits > 1:
            args.max_iterations = iterations_for(len(data), args.max_iterations)
        settings = own_settings(args)
        check_setup(settings)
        path = own_history(settings) / f"{settings.tag}.txt"
        write_whole(path, data)
        text, encoding = read_file(path, settings.encoding)
        with Run(settings, [path]) as run:
            try:
                status = climb_text(run, args)
            finally:
                outcome = run.outcome
            if run.state and (run.state.improved or settings.force):
                text = only_text(run.state.champion.files)
                data = encoding.encode(text)
        return status
    finally:
        if not args.json:
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
        else:
            ending = vars(outcome) if outcome else {"stop_reason": "failed"}
            print(json.dumps({**ending, "text": text}))
