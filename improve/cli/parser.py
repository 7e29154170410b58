"""The flags that every command shares."""

from __future__ import annotations

import argparse
import dataclasses
import math
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

from improve.base.errors import InputError, RunFailed
from improve.base.safe_text import plain
from improve.base.settings import GRANTS, shared_settings
from improve.base.version import __version__
from improve.guards.names import GUARD_NAMES


def positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    """An argument type for a finite `int` or `float` above zero."""
    wanted = "a whole number" if kind is int else "a number"

    def read(text: str) -> float:
        with suppress(ValueError):
            if 0 < kind(text) < math.inf:
                return kind(text)
        raise argparse.ArgumentTypeError(f"{text!r} is not {wanted} above 0")

    return read


def guard_names(text: str) -> list[str]:
    """An argument type for "figure" or "figure,link"."""
    given = text.lower().replace(",", " ").split()
    if not given or not set(given) <= set(GUARD_NAMES):
        raise argparse.ArgumentTypeError(f"{text!r} is none of: {', '.join(GUARD_NAMES)}")
    return given


class Given(argparse.Action):
    """Stores a flag's value, and adds its name to `given`, so that a default can be told apart."""

    def __call__(self, _: Any, args: argparse.Namespace, value: Any, flag: Any = None) -> None:
        setattr(args, self.dest, value)
        args.given = {self.dest, *getattr(args, "given", ())}


class Parser(argparse.ArgumentParser):
    """An argument parser with the flags that every command shares, and one-line errors."""

    def __init__(self, **options: Any) -> None:
        options.setdefault("allow_abbrev", False)
        super().__init__(**options)
        self.add_argument("--version", action="version", version=f"auto-improve {__version__}")

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")

    def add_run_flags(self, **defaults: Any) -> None:
        """Add the flags that `Settings.from_args` reads, and --status.

        `defaults` replace those of Settings.
        """
        for setting in shared_settings():
            if setting.default is not dataclasses.MISSING:
                defaults.setdefault(setting.name, setting.default)
        threshold_help = "stop at this score"
        if defaults["threshold"] is not None:
            threshold_help += " (%(default)s, where an iteration keeps one edit)"

        add = self.add_argument_group("the run").add_argument
        add_model = partial(add, metavar="MODEL")
        add_count = partial(add, action=Given, type=positive(int), metavar="N")
        add_switch = partial(add, action="store_true")
        add(
            "--tag",
            help="names the run: its branch is improve/TAG, and the same command resumes it",
        )
        add_model(
            "--mutator",
            help="proposes: gemini-NAME, openai:NAME, anthropic:NAME, command:CMD or local",
        )
        add_model(
            "--evaluator", help="judges (both default to Gemini where its key is set, else local)"
        )
        add_count("--candidates", help="candidates in each iteration (%(default)s)")
        add_count(
            "--max-iterations",
            help="stop after so many iterations of this tag in all (%(default)s)",
        )
        add("--threshold", action=Given, type=float, metavar="SCORE", help=threshold_help)
        add_count("--patience", help="stop after so many discards in a row (%(default)s)")
        add_count(
            "--max-calls", help="make at most so many model calls, the final verdict's included"
        )
        add("--max-minutes", type=positive(float), metavar="M", help="stop climbing after so long")
        add_count("--workers", help="most calls in flight (%(default)s)")
        add_switch(
            "--restart", help="start again, keeping the old branch and log under another name"
        )
        add_switch("--rescore", help="go on from the best text, with a changed rubric or cases")
        add_switch("--apply", help="write a proven result into the working file")
        add_switch("--force", help="with --apply, write an unproven result too")
        add_switch("--open", help="open the review page in your browser")
        add_switch("--verbose", help="print each change in full, and the count of its votes")
        add_switch("--status", help="show the run's table, or with no tag all runs")
        add_switch("--json", help="print the outcome as JSON, and progress on stderr")
        self.set_defaults(**defaults)

    def add_guard_flags(self) -> None:
        """Add the flags that `Guards.from_args` reads."""
        add = self.add_argument_group("guards").add_argument
        add(
            "--context",
            action="append",
            default=[],
            metavar="FILE",
            help="facts that the mutator may use (repeatable)",
        )
        add(
            "--protect",
            action="append",
            default=[],
            metavar="TEXT",
            help="words, or a regular expression, that must stay as they are (repeatable)",
        )
        add(
            "--max-words",
            type=positive(int),
            metavar="N",
            help="cap on length (the larger of 1.5 times and 300 more)",
        )
        add(
            "--allow",
            action="extend",
            type=guard_names,
            default=[],
            metavar="GUARD",
            help="waive a guard, by the name that its refusal gives (repeatable)",
        )
        add(
            "--check",
            default="",
            metavar="CMD",
            help="must pass in a scratch checkout that holds the candidate",
        )
        add(
            "--check-timeout",
            type=positive(float),
            default=120,
            metavar="S",
            help="its deadline (%(default)s seconds)",
        )
        self.add_sandbox_flags()

    def add_sandbox_flags(self) -> None:
        """Add the sandbox's flags, which `Settings.from_args` reads."""
        add = self.add_argument_group("the sandbox, in which a model's code runs").add_argument
        add(
            "--grant",
            action="append",
            default=[],
            metavar="WHAT",
            help=f"let it use {GRANTS} (repeatable)",
        )
        add("--no-sandbox", action="store_true", help="run it with all your rights and secrets")

    def complete(self, args: argparse.Namespace) -> None:
        """Fill in whatever follows from the other arguments."""

    def execute(
        self, command: Callable[[argparse.Namespace], int], argv: Sequence[str] | None = None
    ) -> int:
        """Parse the arguments, and run the command or --status.

        An expected failure becomes one line and an exit status.
        """
        with suppress(ValueError):  # off the main thread
            signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            args = self.parse_args(argv)
            from improve.cli.status import show_status  # only now, so that --help loads little
            from improve.store.places import results_for_tag

            self.complete(args)
            if getattr(args, "tag", None) and not hasattr(args, "results"):
                args.results = results_for_tag(args.tag)
            if getattr(args, "status", False):
                return show_status(args)
            return command(args)
        except (InputError, RunFailed, OSError) as error:
            print(f"error: {plain(str(error))}", file=sys.stderr)
            return 2 if isinstance(error, InputError) else 1
        except KeyboardInterrupt:
            return 130
