"""What a patch may touch: the source, and new test files. This is checked before anything runs."""

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from improve import Files, Refused

from ..shared.paths import (
    TEST_FILE,
    changes,
    fold,
    in_generator,
    is_configuration,
    is_own_project,
    is_test,
)

RUNNER_MODULES = {
    "pytest",
    "_pytest",
    "py",
    "pluggy",
    "iniconfig",
    "packaging",
    "pygments",
    "xdist",
    "improve_probe",
}
# What a new module outside any package could stand in for. A folder named `test` is too common.
IMPORTABLE = RUNNER_MODULES | (sys.stdlib_module_names - {"test"})
# In a clone of this project: the loop, the gate, the guards, and what builds or starts them.
OWN_FOLDERS = ("improve", "improve_evolve", "tools")
OWN_FILES = ("improve.py", "improve_launch.py")
ENTRY_POINTS = ("__main__.py", "cli.py")
LONGEST_NAME = 200  # bytes, for one part of a path
ODD_CHARACTER = re.compile(r"[\\:\0-\x1f]")


@dataclass(frozen=True)
class Boundary:
    root: Path
    sources: Sequence[str]  # files and folders, from the root
    immutable: Sequence[str] = ()  # globs

    def check(self, champion: Files, candidate: Files) -> None:
        """Raise Refused unless some source changed, and each other change is a new test file."""
        changed = changes(champion, candidate)
        for path in changed:
            if fault := self.fault(path, champion, candidate):
                raise Refused(f"{path!r} {fault}")
        if all(map(is_test, changed)):
            raise Refused("it changes no source, so no test can fail before it and pass after")

    def fault(self, path: str, champion: Files, candidate: Files) -> str:
        """Why the candidate may not write this path. Empty where it may."""
        if not all(map(is_plain_name, path.split("/"))):
            return "is no plain path inside the repository"
        file = self.root / path
        if file.resolve() != file:
            return "leads through a symbolic link"
        if reason := self.locked(path):
            return reason
        if is_test(path) and (path in champion or os.path.lexists(file)):
            return "is an existing test"
        if path in champion:
            return ""
        return self.new_file_fault(path, candidate)

    def new_file_fault(self, path: str, candidate: Files) -> str:
        if collision := self.collision(path, candidate):
            return collision
        if is_test(path):
            if TEST_FILE.fullmatch(PurePosixPath(path).name):
                return ""
            return "is among the tests, but is not named test_*.py"
        inside = any(PurePosixPath(path).is_relative_to(source) for source in self.sources)
        if not inside or os.path.lexists(self.root / path):
            return "is outside --source"
        if not path.endswith(".py"):
            return "is not a Python file"
        return ""

    def locked(self, path: str) -> str:
        """Why no patch may write there, whatever --source says. Empty where one may."""
        if is_configuration(path):
            return "is test, packaging or CI configuration"
        if any(matches(path, glob) for glob in self.immutable):
            return "is --immutable"
        if is_own_part(path) and is_own_project(self.root):
            return "belongs to the loop, the gate, the guards or an entry point"
        return ""

    def collision(self, path: str, candidate: Files) -> str:
        """How a new path would stand in for another: by letter case, or by hiding a module."""
        folder = PurePosixPath()
        for name in path.split("/"):
            if (self.root / folder).is_file() or str(folder) in candidate:
                return f"is under {folder}, which is a file"
            on_disk = names_on_disk(self.root / folder)
            names = on_disk | names_within(folder, candidate)
            for other in sorted(names - {name}):
                if fold(other) == fold(name):
                    return f"differs from {folder / other} only by letter case"
            if name not in on_disk and hides_a_module(name, names):
                return f"would hide the module {module_of(name)}"
            folder /= name
        return ""


def is_own_part(path: str) -> bool:
    if in_generator(path):
        return False
    parts = fold(path).split("/")
    return parts[0] in (*OWN_FOLDERS, *OWN_FILES) or parts[-1] in ENTRY_POINTS


def is_plain_name(name: str) -> bool:
    if name in ("", ".", ".."):
        return False
    return len(name.encode()) <= LONGEST_NAME and not ODD_CHARACTER.search(name)


def names_on_disk(folder: Path) -> set[str]:
    if not folder.is_dir():
        return set()
    return set(os.listdir(folder))


def names_within(folder: PurePosixPath, files: Files) -> set[str]:
    """The names that these files would give a folder's listing."""
    paths = map(PurePosixPath, files)
    return {path.relative_to(folder).parts[0] for path in paths if folder in path.parents}


def module_of(name: str) -> str:
    return fold(name).removesuffix(".py")


def hides_a_module(name: str, listing: set[str]) -> bool:
    """Whether `import` could take a new name for another, in a folder with this listing."""
    module = module_of(name)
    if any(module_of(other) == module for other in listing - {name}):
        return True
    return "__init__.py" not in listing and module in IMPORTABLE


def matches(path: str, glob: str) -> bool:
    """Whether a glob names the path or a folder above it, at any depth. `*` crosses folders."""
    glob = fold(glob).removeprefix("./").strip("/")
    forms = []
    for stem in (glob, glob.replace("**/", "")):  # `**/` may stand for no folder at all
        forms += [stem, f"{stem}/*", f"*/{stem}", f"*/{stem}/*"]
    return any(fnmatchcase(fold(path), form) for form in forms)
