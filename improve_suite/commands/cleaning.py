"""`clean`: removing what runs left behind, after listing it and asking."""

import argparse
import shutil
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from improve import InputError, Run, RunFailed, Settings, plain, run_git
from improve_suite.commands.climbing import MARKER
from improve_suite.commands.measuring import ASSESSMENT, shared_settings
from improve_suite.project.config import CONFIG, Project

RUN_SUFFIXES = ("tsv", "state.json", "calls.jsonl", "files", "html")


@dataclass(frozen=True)
class Branch:
    name: str
    repository: Path

    def exists(self) -> bool:
        try:
            run_git(self.repository, "show-ref", "--verify", f"refs/heads/{self.name}")
        except RunFailed:
            return False
        return True


def clean_command(args: argparse.Namespace) -> int:
    """Raises InputError for a run under way, and RunFailed for a branch that cannot go."""
    results = shared_settings().results
    tags = chosen_tags(results, args.tag)
    paths = chosen_paths(args, results, tags)
    with ExitStack() as locks:
        branches = []
        for tag in tags:
            branch = Branch(f"improve/{tag}", lock_run(tag, locks))
            if branch.exists():
                branches.append(branch)
        doomed = branches if args.branches else []

        if not paths and not doomed:
            print("There is nothing to clean.")
            return 0
        announce(paths, doomed)
        if not args.yes and not user_agrees():
            print("Nothing was removed. Answer y, or add --yes.")
            return 0
        remove(paths, doomed)

    if branches and not args.branches:
        print(f"Removed. These branches stay: {', '.join(branch.name for branch in branches)}.")
    else:
        print("Removed.")
    return 0


def chosen_tags(results: Path, wanted: str | None) -> list[str]:
    """The tags of all our runs, or the one that is wanted. Other commands' runs are left alone."""
    markers = results.glob(f"*.files/{MARKER}")
    tags = sorted(marker.parent.name.removesuffix(".files") for marker in markers)
    if not wanted:
        return tags
    if wanted not in tags:
        raise InputError(
            f"There is no improve-suite run named {wanted!r} in {results}. "
            "Leave out --tag to list them."
        )
    return [wanted]


def chosen_paths(args: argparse.Namespace, results: Path, tags: Sequence[str]) -> list[Path]:
    paths = []
    for tag in tags:
        paths += [results / f"{tag}.{suffix}" for suffix in RUN_SUFFIXES]
    if not args.tag:
        paths.append(results / ASSESSMENT)
    if args.inputs:
        project = Project.from_args(args)
        paths += [path for path in (project.cases, project.assertions, CONFIG) if path.is_file()]
    return [path for path in paths if path.exists()]


def lock_run(tag: str, locks: ExitStack) -> Path:
    """Take a run's lock, so that one under way is never cleaned. Returns its repository."""
    try:
        return locks.enter_context(Run(Settings(tag))).root
    except InputError as error:
        if "Another run" in str(error):
            raise
        return Path.cwd()  # its state or its artifact is gone, and the rest may follow


def announce(paths: Sequence[Path], branches: Sequence[Branch]) -> None:
    print("This removes:")
    for path in paths:
        print(f"  {plain(str(path))}")
    for branch in branches:
        print(f"  branch {branch.name}")


def user_agrees() -> bool:
    print("Go ahead? [y/N] ", end="", flush=True)
    if not sys.stdin:
        return False
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def remove(paths: Sequence[Path], branches: Sequence[Branch]) -> None:
    """The branches go first, since git may refuse, as it does for one that is checked out."""
    for branch in branches:
        try:
            run_git(branch.repository, "branch", "-D", branch.name)
        except RunFailed as error:
            message = f"Could not remove {branch.name}: {error}. No file was removed."
            raise RunFailed(message) from error
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
