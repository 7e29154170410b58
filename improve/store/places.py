"""Where a run is kept: its tag, its results folder and its repository."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from improve.base.errors import RunFailed
from improve.base.settings import Settings, run_file
from improve.formats.reading import is_notebook_json
from improve.store.git import NoRepository, Repository, run_git
from improve.store.saved import paths_of, peek
from improve.text.files import is_unicode, nearest_existing


def tag_for(file: Path, results: Path) -> str:
    """The tag of a file's run: its name, with a number where another file has taken that."""
    name = re.sub(r"[^\w-]+", "-", file.stem).strip("-")[:50] or "text"
    saved = sorted(results.glob(f"{name}*.state.json"))
    taken = set()
    for path in saved:
        tag = path.name.removesuffix(".state.json")
        state = peek(path)
        if not state or not re.fullmatch(rf"{name}(-\d+)?", tag):
            continue
        if paths_of(state, results) == [file.resolve()]:
            return tag
        taken.add(tag)
    with suppress(RunFailed, OSError):  # a run whose results are in another folder has its branch
        listed = run_git(
            nearest_existing(file.parent),
            "branch",
            "--list",
            "--format=%(refname:lstrip=3)",
            "improve/*",
        )
        stored = {path.name.removesuffix(".state.json") for path in saved}
        taken |= set(os.fsdecode(listed).split()) - stored
    tags = itertools.chain([name], (f"{name}-{n}" for n in itertools.count(2)))
    return next(tag for tag in tags if tag not in taken)


def way_to(folder: Path, results: Path) -> str:
    """From the results folder, so that the two can be moved together."""
    if folder.drive != results.resolve().drive:
        return str(folder)
    return os.path.relpath(folder, results.resolve())


def repository_for(settings: Settings, anywhere: bool, paths: Sequence[Path]) -> Repository:
    """The files' repository. With `anywhere`, files that have none get our own."""
    folder = nearest_existing(paths[0].parent)
    saved = peek(run_file(settings, "state.json"))
    if saved and saved.history_folder and paths_of(saved, settings.results)[0].parent == folder:
        return Repository(folder, own_history(settings))
    try:
        return Repository(folder)
    except NoRepository:
        if not anywhere:
            raise
        return Repository(folder, own_history(settings))


def own_history(settings: Settings) -> Path:
    """Our own repository, for files that have none. It is made at its first use."""
    home = (settings.make_results() / "history").resolve()
    if not (home / ".git" / "HEAD").exists():
        run_git(home.parent, "init", "--quiet", "--template=", home.name)
    return home


def codec_for(settings: Settings, path: Path, data: bytes) -> str:
    """The codec that was asked for, or else that of the saved run. Empty where there is neither."""
    if settings.encoding or settings.restart or is_unicode(data):
        return settings.encoding
    saved = peek(run_file(settings, "state.json"))
    if not saved:
        return ""
    names = dict(zip(paths_of(saved, settings.results), saved.original.files, strict=True))
    return saved.encodings.get(names.get(path, ""), "")


def is_climbed_raw(settings: Settings, path: Path) -> bool:
    """Whether the saved run has a notebook's JSON as its text, as those of earlier releases do."""
    saved = None if settings.restart else peek(run_file(settings, "state.json"))
    if not saved:
        return False
    texts = dict(zip(paths_of(saved, settings.results), saved.original.files.values(), strict=True))
    return is_notebook_json(texts.get(path, ""))
