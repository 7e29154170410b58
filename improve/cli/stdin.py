"""`improve -`: the text comes on stdin, and the result goes to stdout.

An editor puts stdout in the place of its selection, so even a failure prints a whole text.
"""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from improve.base.errors import InputError
from improve.base.safe_text import digest
from improve.base.settings import STDIN, Settings, run_file
from improve.cli.climb import climb_text, iterations_for, own_settings
from improve.cli.revise import revises
from improve.formats.unnamed import suffix_for
from improve.judging.judge import only_text
from improve.loop.run import Run, check_setup
from improve.store.places import own_history
from improve.store.saved import paths_of, peek
from improve.text.files import decode_file, write_whole

MOST_GIVEN_BACK = 32 * 1024 * 1024  # bytes; more is no editor's selection, and may never end


def read_stdin() -> bytes | None:
    """All of it, or None where there is too much. It can be read only once."""
    with sys.stdin:
        data = sys.stdin.buffer.read(MOST_GIVEN_BACK + 1)
    return data if len(data) <= MOST_GIVEN_BACK else None


def write_stdout(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def give_back_unread(argv: Sequence[str]) -> None:
    """Where a command failed before it had read the text, as over a wrong flag."""
    is_unread = sys.stdin and not sys.stdin.closed and not sys.stdin.isatty()
    if STDIN in argv and "--json" not in argv and is_unread:
        write_stdout(read_stdin() or b"")


def climb_stdin(args: argparse.Namespace) -> int:
    if args.apply or revises(args):
        raise InputError("With -, the result goes to stdout. To apply or review it, give a file.")
    data = read_stdin()
    if data is None:
        raise InputError("The text on stdin is over 1 MB. Split it and give one part at a time.")
    text = data.decode(errors="replace")
    outcome = None
    try:
        if not data.strip():
            raise InputError("There is no text on stdin. Pipe in a first draft, or give a file.")
        # The same text gets the same tag, so the same pipe resumes.
        args.tag = args.tag or f"stdin-{digest(data)[:8]}"
        if "max_iterations" not in args.given and args.edits > 1:
            args.max_iterations = iterations_for(len(data), args.max_iterations)
        settings = own_settings(args)
        check_setup(settings)
        text, encoding = decode_file(data, "The text on stdin", settings.encoding)
        with Run(settings, [store_input(settings, data, suffix_for(text))]) as run:
            try:
                status = climb_text(run, args)
            finally:
                outcome = run.outcome
            if run.state and (run.state.improved or settings.force):
                text = only_text(run.state.champion.files)
                data = encoding.encode(text)
        return status
    finally:
        if args.json:
            ending = vars(outcome) if outcome else {"stop_reason": "failed"}
            print(json.dumps({**ending, "text": text}))
        else:
            write_stdout(data)


def store_input(settings: Settings, data: bytes, suffix: str) -> Path:
    """Make a file of the text, in our own repository. Only its run's own file is replaced."""
    home = own_history(settings)
    saved = None if settings.restart else peek(run_file(settings, "state.json"))
    path = home / f"{settings.tag}{suffix}"
    if saved:
        path = paths_of(saved, settings.results)[0]
        if path.parent != home or not path.name.startswith(settings.tag):
            raise InputError(f"The tag {settings.tag!r} is a run on {path}. Use another --tag.")
    elif path.exists() and path.read_bytes() != data:
        path = home / f"{settings.tag}-{digest(data)[:8]}{suffix}"
    write_whole(path, data)
    return path
