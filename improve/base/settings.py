"""The flags that every command shares."""

from __future__ import annotations

import argparse
import dataclasses
import math
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

from improve.base.errors import InputError

GRANTS = "network, env:NAME, read:PATH or write:PATH"  # what --grant takes
STDIN = "-"  # in the place of a file


def results_from_env() -> Path:
    return Path(os.environ.get("RESULTS_DIR") or "results")


@dataclass(frozen=True)
class Settings:
    """The flags that every command shares, and the environment's part in them."""

    tag: str
    _: KW_ONLY
    max_iterations: int = 10
    candidates: int = 3
    edits: int = 1  # that an iteration may keep; with more than one, it is a wide iteration
    threshold: float | None = 90
    patience: int = 5
    max_calls: int | None = None
    max_minutes: float | None = None
    workers: int = 8
    mutator: str = ""
    evaluator: str = ""
    restart: bool = False
    rescore: bool = False
    apply: bool = False
    force: bool = False
    json: bool = False
    grant: Sequence[str] = field(default_factory=list)  # to a model's code, such as "network"
    no_sandbox: bool = False
    verbose: bool = False
    open: bool = False  # the review page, in a browser
    encoding: str = ""  # of the artifact, where it is not to be detected
    piped: bool = False  # the artifact came on stdin, so stdout is kept for the result
    results: Path = field(default_factory=results_from_env)
    events: str = field(default_factory=lambda: os.environ.get("IMPROVE_EVENTS_LOG", ""))

    def __post_init__(self) -> None:
        if self.threshold is not None and math.isnan(self.threshold):
            raise InputError("--threshold is not a number. Give a score, such as 90.")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError as error:
            raise InputError(
                f"--encoding {self.encoding!r} is unknown. Give one such as cp1252, gbk or utf-8."
            ) from error
        if not is_tag(self.tag or ""):
            raise InputError(
                f"--tag {self.tag!r} cannot name a branch and a file. "
                "Use letters, digits, '-' and '_'."
            )

    @classmethod
    def from_args(cls, args: argparse.Namespace) -> Settings:
        if args.tag is None:
            raise InputError("--tag is missing. Give the run a name, such as --tag email.")
        known = [setting.name for setting in shared_settings()]
        return cls(**{name: getattr(args, name) for name in known if hasattr(args, name)})

    def make_results(self) -> Path:
        """The results folder, made if it is missing. One that we make ignores itself."""
        if not self.results.exists():
            # Under another name at first, so that no kill can leave it without that file.
            unfinished = self.results.with_name(f".{self.results.name}.{os.urandom(4).hex()}")
            unfinished.mkdir(parents=True)
            (unfinished / ".gitignore").write_text("*\n")
            try:
                unfinished.rename(self.results)
            except OSError:  # another run or thread has just made it
                shutil.rmtree(unfinished)
        return self.results


def shared_settings() -> list[dataclasses.Field[Any]]:
    """The settings that every command has a flag for. A command sets the others itself."""
    own = ("edits", "encoding", "piped")
    return [each for each in dataclasses.fields(Settings) if each.name not in own]


def is_tag(name: str) -> bool:
    """Whether a name will do for both a git branch and a file."""
    if ".." in name or name.endswith((".", ".lock")):
        return False
    return bool(re.fullmatch(r"\w[\w.+=,-]{0,99}", name))


def run_file(settings: Settings, suffix: str) -> Path:
    """One of a run's files in the results folder, such as its "tsv"."""
    return settings.results / f"{settings.tag}.{suffix}"
