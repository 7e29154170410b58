"""Notices what a test run does to the files of its checkout."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from .paths import CONFIGURATION, fold

CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"}
ENVIRONMENTS = {".tox", ".nox"}  # which a test command may build in the checkout


def contents(root: Path) -> dict[str, str]:
    """A digest of each file that can be read, and the target of each link. Caches are left out."""
    found = {}
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name not in CACHES | ENVIRONMENTS]
        for name in folders + files:
            file = Path(folder, name)
            path = file.relative_to(root).as_posix()
            if file.is_symlink():
                found[path] = f"link to {file.readlink()}"
            elif file.is_file():
                with suppress(OSError), file.open("rb") as stream:
                    found[path] = hashlib.file_digest(stream, "sha256").hexdigest()
    return found


def is_code_or_configuration(path: str) -> bool:
    name = fold(path).rpartition("/")[2]
    return name.endswith(".py") or bool(CONFIGURATION.fullmatch(name))


class Snapshot:
    """A scratch checkout as it was before the tests ran."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.before = contents(root)

    def touched(self) -> list[str]:
        """The files since changed or removed, and new code or configuration.

        Any other new file is only the tests' output.
        """
        after = contents(self.root)
        changed = [path for path, digest in self.before.items() if after.get(path) != digest]
        new = after.keys() - self.before.keys()
        return sorted(changed + [path for path in new if is_code_or_configuration(path)])
