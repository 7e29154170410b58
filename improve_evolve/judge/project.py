"""Finds a project's source and tests among the files that git does not ignore."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self

from improve import InputError, digest, read_text

from ..shared.paths import is_configuration, is_test
from ..shared.repository import git, repository_root
from .boundary import Boundary

ENDINGS = (".py", "pytest.ini", "pytest.toml")


@dataclass(frozen=True)
class Project:
    boundary: Boundary
    sources: Sequence[str]  # the files that a patch may change, from the root
    fixed: Sequence[str]  # its Python tests and their configuration

    @classmethod
    def find(cls, paths: Sequence[Path], immutable: Sequence[str]) -> Self:
        """Raises InputError unless the paths share a repository, and each holds some source."""
        root = repository_root(paths[0])
        for path in paths:
            if repository_root(path) != root:
                raise InputError(f"{path} is outside {root}. Give source from one repository.")
        boundary = Boundary(root, [from_root(root, path) for path in paths], immutable)
        files = python_files(root)
        sources = set()
        for path in paths:
            sources.update(changeable(boundary, path, files))
        fixed = [name for name in files if is_test(name) or is_configuration(name)]
        return cls(boundary, sorted(sources), fixed)

    @property
    def root(self) -> Path:
        return self.boundary.root

    @property
    def here(self) -> str:
        """Where the user stands, from the root. The tests run there."""
        if not Path.cwd().is_relative_to(self.root):
            return "."
        return os.path.relpath(Path.cwd(), self.root)

    def tests(self) -> dict[str, str]:
        found = {}
        for path in filter(is_test, self.fixed):
            with suppress(InputError):  # a fixture in an odd encoding has no answers to copy
                found[path] = read_text(self.root / path)
        return found

    def fingerprint(self, without: Collection[str]) -> str:
        """Changes when a test does, so that a resumed run never compares with stale results."""
        paths = [path for path in self.fixed if path not in without]
        return digest({path: (self.root / path).read_bytes() for path in paths})


def from_root(root: Path, path: Path) -> str:
    return path.resolve().relative_to(root).as_posix()


def python_files(root: Path) -> list[str]:
    """The Python files and pytest settings that git sees, leaving out any behind a link."""
    listed = git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    found = set()
    for name in listed.split("\0"):
        file = root / name
        if name.endswith(ENDINGS) and file.is_file() and file.resolve() == file:
            found.add(name)
    return sorted(found)


def changeable(boundary: Boundary, given: Path, files: Sequence[str]) -> list[str]:
    """The files in one --source that a patch may change. Raises InputError where there is none."""
    source = from_root(boundary.root, given)
    python = [name for name in files if name.endswith(".py")]
    inside = [name for name in python if PurePosixPath(name).is_relative_to(source)]
    if not inside:
        raise InputError(
            f"--source {given} holds no Python file that git sees. Check the path and .gitignore."
        )
    free = [name for name in inside if not is_test(name) and not boundary.locked(name)]
    if not free:
        why = boundary.locked(inside[0]) or "is a test"
        raise InputError(
            f"Nothing in --source {given} may change: {inside[0]} {why}. Give other source."
        )
    return free
