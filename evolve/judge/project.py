"""Finds a project's source and tests among the files that git does not ignore."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self

from improve import InputError, digest, plain, read_text, run_command

from .boundary import Boundary, is_configuration, is_test


def git(folder: Path, *words: str) -> str:
    done = run_command(["git", *words], cwd=folder, timeout=120)
    if "not a git repository" in done.stderr:
        raise InputError(f"{folder} is not in a git repository. Run `git init` there first.")
    if done.problem:
        raise InputError(f"git {words[0]} {done.problem} in {folder}: {plain(done.stderr)}")
    return done.stdout


def repository(path: Path) -> Path:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    folder = path.resolve() if path.is_dir() else path.resolve().parent
    return Path(git(folder, "rev-parse", "--show-toplevel").removesuffix("\n")).resolve()


@dataclass(frozen=True)
class Project:
    boundary: Boundary
    sources: Sequence[str]  # the files that a patch may change, from the root
    fixed: Sequence[str]  # its Python tests and their configuration

    @classmethod
    def find(cls, paths: Sequence[Path], immutable: Sequence[str]) -> Self:
        root = repository(paths[0])
        for path in paths:
            if repository(path) != root:
                raise InputError(f"{path} is outside {root}. Give source from one repository.")
        boundary = Boundary(root, [path.resolve().relative_to(root).as_posix() for path in paths], immutable)
        patterns = ("*.py", "*pytest.ini", "*pytest.toml")
        listed = git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *patterns)
        files = sorted({n for n in listed.split("\0") if (root / n).is_file() and (root / n).resolve() == root / n})
        sources = []
        for given, source in zip(paths, boundary.sources, strict=True):
            inside = [name for name in files if PurePosixPath(name).is_relative_to(source) and name.endswith(".py")]
            if not inside:
                raise InputError(f"--source {given} holds no Python file that git sees. Check the path and .gitignore.")
            if not (free := [name for name in inside if not is_test(name) and not boundary.locked(name)]):
                why = boundary.locked(inside[0]) or "is a test"
                raise InputError(f"Nothing in --source {given} may change: {inside[0]} {why}. Give other source.")
            sources += free
        return cls(boundary, sorted(set(sources)), [name for name in files if is_test(name) or is_configuration(name)])

    @property
    def root(self) -> Path:
        return self.boundary.root

    @property
    def here(self) -> str:
        """Where the user stands, from the root. The tests run there."""
        return os.path.relpath(Path.cwd(), self.root) if Path.cwd().is_relative_to(self.root) else "."

    def tests(self) -> dict[str, str]:
        found = {}
        for path in filter(is_test, self.fixed):
            with suppress(InputError):  # a fixture in an odd encoding has no answers to copy
                found[path] = read_text(self.root / path)
        return found

    def fingerprint(self, without: Collection[str]) -> str:
        """Changes when a test does, so that a resumed run never compares with stale results."""
        return digest({path: (self.root / path).read_bytes() for path in self.fixed if path not in without})
