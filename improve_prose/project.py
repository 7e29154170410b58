"""The files that the command line names, or else the project's settings."""

import argparse
from collections.abc import Iterable
from pathlib import Path

from improve import InputError, Project

from .selection import Pattern, Selection, git_names, is_prose, repository_of
from .text import shown


def select(
    project: Project, args: argparse.Namespace, results: Path, takes_ignored: bool
) -> Selection:
    here = Path.cwd().resolve()
    patterns = [Pattern(text, here) for text in args.paths]
    patterns = patterns or [Pattern(text, project.folder) for text in project.paths]
    if not patterns:
        raise InputError("Give files, folders or globs, or list `paths` in .improve.toml.")
    exclude = [Pattern(text, project.folder) for text in project.exclude]
    exclude += [Pattern(text, here) for text in args.exclude]
    spare = [Path(name).resolve() for name in (results, args.criteria, *args.context) if name]
    spare = [path for path in spare if not here.is_relative_to(path)]
    selection = Selection(exclude, spare, takes_ignored and bool(args.paths))
    for pattern in patterns:
        selection.add(pattern)
    if not args.paths:
        for file in selection.files - open_to_settings(project.folder, selection.files):
            selection.files.remove(file)
            selection.problems[file] = (
                f"The settings name {shown(file)}, which is no prose and is not in git. "
                "Add it to git, or give it on the command line."
            )
    return selection


def open_to_settings(folder: Path, files: Iterable[Path]) -> set[Path]:
    """Those that are prose, or in git. A pull request can also take `.env` out of `.gitignore`."""
    root = repository_of(folder)
    tracked = {root / name for name in git_names(root, "ls-files", "-z")} if root else set()
    return {file for file in files if is_prose(file.name) or file in tracked}
