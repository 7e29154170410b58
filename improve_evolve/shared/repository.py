"""The few git commands that are needed outside a run."""

from collections.abc import Collection
from pathlib import Path

from improve import InputError, RunFailed, run_git


def git(folder: Path, *words: str) -> str:
    """What a git command prints. Raises InputError where it fails."""
    try:
        return run_git(folder, *words).decode(errors="replace")
    except RunFailed as error:
        if "not a git repository" in str(error):
            raise InputError(
                f"{folder} is not in a git repository. Run `git init` there first."
            ) from error
        raise InputError(f"In {folder}, {error}") from error


def ignored(root: Path, paths: Collection[str]) -> set[str]:
    """Those of these files that exist in a repository, and that git ignores."""
    if not paths:
        return set()
    listed = git(
        root, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--", *paths
    )
    return set(listed.split("\0")).intersection(paths)


def repository_root(path: Path) -> Path:
    """The root of the repository that holds a file or folder. Raises InputError if none does."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    folder = path.resolve()
    if not folder.is_dir():
        folder = folder.parent
    top = git(folder, "rev-parse", "--show-toplevel").removesuffix("\n")
    return Path(top).resolve()
