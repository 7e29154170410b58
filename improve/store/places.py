"""Where a run is kept: its tag, its results folder and its repository."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from improve.base.errors import InputError
from improve.base.safe_text import digest, env_value
from improve.base.settings import Settings, results_from_env, run_file
from improve.formats.reading import is_notebook_json
from improve.store.git import NoRepository, Repository, run_git
from improve.store.privacy import keep_out_of_git, needs_own_history
from improve.store.saved import paths_of, peek
from improve.store.state import State
from improve.text.anchors import has_most_changes
from improve.text.files import is_unicode, nearest_existing

HISTORY_NAMES = ("history", "improve-history")  # the second, where the first is the user's own

# -- The tag


def tag_for(file: Path, results: Path) -> str:
    """The tag of a file's run: its name, with a number where another run has taken that."""
    name = name_for(file)
    runs = runs_of(file, results)
    repository = repository_around(file.parent)
    if repository:
        here = repository.checked_out_branch()
        fitting = [tag for tag in runs if not is_of_another_branch(runs[tag], repository)]
        runs = {tag: runs[tag] for tag in sorted(fitting, key=lambda t: runs[t].checkout != here)}
    if runs:
        return next(iter(runs))
    # A damaged state keeps its tag, so that the run can say what is wrong with it.
    stored = {tag_of(path): peek(path) for path in results.glob(f"{name}*.state.json")}
    taken = {tag for tag, state in stored.items() if state}
    if repository:  # a run whose results are in another folder has its branch
        listed = repository.git("branch", "--list", "--format=%(refname:lstrip=3)", "improve/*")
        taken |= set(listed.split()) - stored.keys()
    tags = itertools.chain([name], (f"{name}-{n}" for n in itertools.count(2)))
    return next(tag for tag in tags if tag not in taken)


def name_for(file: Path) -> str:
    return re.sub(r"[^\w-]+", "-", file.stem).strip("-")[:50] or "text"


def tag_of(state_file: Path) -> str:
    return state_file.name.removesuffix(".state.json")


def runs_of(file: Path, results: Path) -> dict[str, State]:
    """By tag, the runs on this file alone that are named after it."""
    name = name_for(file)
    runs = {}
    for path in sorted(results.glob(f"{name}*.state.json")):
        state = peek(path) if re.fullmatch(rf"{name}(-\d+)?", tag_of(path)) else None
        if state and paths_of(state, results) == [file.resolve()]:
            runs[tag_of(path)] = state
    return runs


def is_of_another_branch(state: State, repository: Repository) -> bool:
    """Whether the checkout has another git branch's version of a run's files.

    Taking that for the author's changes would throw away the keeps.
    """
    if state.checkout in ("", repository.checked_out_branch()) or state.history_folder:
        return False
    if not repository.resolve(state.checkout) or repository.is_ancestor(state.tip, "HEAD"):
        return False  # that branch is gone, or this one has merged the run

    def differing_from(commit: str) -> set[str]:
        names = repository.query("diff-tree", "-r", "-z", "--name-only", commit, "HEAD")
        return set(names.split("\0"))

    differing = differing_from(state.checkout) & differing_from(state.rows[0].commit)
    for path in differing.intersection(state.original.files):
        text = (repository.read("HEAD", path) or b"").decode(errors="replace")
        if not has_most_changes(text, state.original.files[path], state.champion.files[path]):
            return True
    return False  # the files are the same, or have had the result applied


# -- The results folder
#
# It is ./results, so a run leaves notes by which a command in another folder finds it.


def results_for_file(file: Path) -> Path:
    return find_results(lambda results: bool(runs_of(file, results)), file.resolve(), "")


def results_for_tag(tag: str) -> Path:
    return find_results(lambda results: (results / f"{tag}.state.json").exists(), Path.cwd(), tag)


def find_results(has_the_run: Callable[[Path], bool], place: Path, tag: str) -> Path:
    usual = results_from_env()
    if env_value("RESULTS_DIR") or has_the_run(usual):
        return usual
    repository = repository_around(place)
    elsewhere = [repository.root / usual] if repository else []
    with suppress(OSError):
        elsewhere.insert(0, Path(os.fsdecode(note_for(place, tag, repository).read_bytes())))
    found = next(filter(has_the_run, elsewhere), None)
    return Path(way_to(found, Path.cwd())) if found else usual


def leave_notes(settings: Settings, file: Path) -> None:
    """Note where a run's results are: for its file, and for its tag in the working directory."""
    if env_value("RESULTS_DIR") or settings.results.is_absolute():  # it was chosen on purpose
        return
    for place, tag in ((file, ""), (Path.cwd(), settings.tag)):
        note = note_for(place, tag, repository_around(place))
        with suppress(OSError):  # the run can do without
            note.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            note.write_bytes(os.fsencode(settings.results.resolve()))


def note_for(place: Path, tag: str, repository: Repository | None) -> Path:
    """The note about a file, or about a tag in a folder. A tag is the same all over a checkout."""
    if repository:
        key = [str(repository.root if tag else place), tag]
        return repository.git_folder / "improve" / "results" / digest(key)
    state_home = env_value("XDG_STATE_HOME") or env_value("LOCALAPPDATA") or "~/.local/state"
    return Path(os.path.expanduser(state_home), "auto-improve", digest([str(place), tag]))


def way_to(folder: Path, start: Path) -> str:
    """A relative path where there is one, so that the two can be moved together."""
    if folder.drive != start.resolve().drive:
        return str(folder)
    return os.path.relpath(folder, start.resolve())


# -- The repository


def repository_around(place: Path) -> Repository | None:
    folder = nearest_existing(place)
    with suppress(InputError):
        return Repository(folder if folder.is_dir() else folder.parent)
    return None


def repository_for(settings: Settings, anywhere: bool, paths: Sequence[Path]) -> Repository:
    """The files' repository, or our own for private ones and, with `anywhere`, for loose ones."""
    saved = peek(run_file(settings, "state.json"))
    if saved and set(paths).isdisjoint(paths_of(saved, settings.results)):
        saved = None
    if saved and saved.history_folder:
        results = settings.results.resolve()
        return Repository((results / saved.root).resolve(), own_history(settings))
    folder = nearest_existing(paths[0].parent)
    try:
        repository = Repository(folder)
    except NoRepository:
        if not anywhere:
            raise
        return Repository(folder, own_history(settings))
    if (not saved or settings.restart) and needs_own_history(repository, paths):
        return Repository(repository.root, own_history(settings))
    return repository


def own_history(settings: Settings) -> Path:
    """Our own repository, which only its owner can read. It is made at its first use."""
    homes = [settings.make_results().resolve() / name for name in HISTORY_NAMES]
    for home in homes:
        # Nothing is ever added to its index, as it would be to a user's.
        if (home / ".git" / "HEAD").exists() and not (home / ".git" / "index").exists():
            home.chmod(0o700)
            return home
    home = next((home for home in homes if not home.exists()), homes[-1])
    home.mkdir(mode=0o700, exist_ok=True)
    keep_out_of_git(settings, home)
    run_git(home, "init", "--quiet", "--template=")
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
