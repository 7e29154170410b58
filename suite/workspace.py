"""Scratch checkouts in which the user's commands find what they would find at home."""

import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from improve import Completed, Files, Run, run_command

# An ignored file or folder is copied up to these sizes, which take well under a second, and linked beyond them.
COPY_BYTES, COPY_FILES = 50 * 1024 * 1024, 2000
LEFT_OUT = {".git", "__pycache__"}


@dataclass(frozen=True)
class Scratch:
    """A checkout that holds one version. `folder` stands for the user's working directory."""

    folder: Path
    artifact: Path
    import_paths: tuple[Path, ...]

    def run(self, command: str, timeout: float, env: Mapping[str, str]) -> Completed:
        env = {**env, "AUTORESEARCH_ARTIFACT": str(self.artifact), "PWD": str(self.folder)}
        if self.import_paths:
            env["PYTHONPATH"] = os.pathsep.join(filter(None, [*map(str, self.import_paths), env.get("PYTHONPATH")]))
        return run_command(command, cwd=self.folder, timeout=timeout, env=env)


class Workspace:
    """Adds to the run's checkout the files that git ignores, and turns Python's imports towards it."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.linked: set[Path] = set()

    @contextmanager
    def open(self, files: Files) -> Iterator[Scratch]:
        with self.run.checkout(files) as root:
            self.fill(self.run.root, root)
            here = root / (Path.cwd().relative_to(self.run.root) if Path.cwd().is_relative_to(self.run.root) else "")
            imports = tuple(root / path for path in self.import_paths)
            yield Scratch(here if here.is_dir() else root, root / next(iter(files)), imports)

    def fill(self, source: Path, root: Path) -> None:
        """Bring whatever the checkout at `root` lacks of one of the user's folders."""
        own = (root, root.parent, self.run.settings.results.resolve())  # TMPDIR may be inside the repository
        for entry in source.iterdir():
            copy = root / entry.relative_to(self.run.root)
            if entry.name in LEFT_OUT or copy.is_symlink() or entry in own:
                continue
            if copy.exists():
                if copy.is_dir() and entry.is_dir():
                    self.fill(entry, root)
            elif entry.is_symlink():
                goal = entry.resolve()  # a link within the repository must lead to the candidate
                copy.symlink_to(root / goal.relative_to(self.run.root) if goal.is_relative_to(self.run.root) else goal)
            elif not os.access(entry, os.R_OK) or os.path.exists(entry / "CACHEDIR.TAG"):
                continue  # a build cache, such as Cargo's target, must not be shared between versions
            elif entry in self.linked or not is_small(entry):
                if entry not in self.linked:
                    self.run.say(f"{entry.relative_to(self.run.root)} is too large to copy, so commands share yours.")
                self.linked.add(entry)
                copy.symlink_to(entry)
            elif entry.is_dir():
                copy.mkdir()
                self.fill(entry, root)
            elif entry.is_file():
                shutil.copy2(entry, copy)

    @cached_property
    def import_paths(self) -> list[Path]:
        """The repository's folders that PYTHONPATH or an editable install would import the original from."""
        root = self.run.root
        homes = {Path(sys.prefix), Path(os.environ.get("VIRTUAL_ENV") or sys.prefix)}
        homes |= {marker.parent for folder in (root, Path.cwd()) for marker in folder.glob("*/pyvenv.cfg")}
        paths = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        for site in sorted(site for home in homes for site in home.glob("lib/*/site-packages")):
            for file in site.glob("*.pth"):
                paths += file.read_text(errors="replace").splitlines()
            for file in site.glob("__editable__*finder.py"):  # setuptools maps each package to its folder
                mapping = "".join(re.findall(r"(?m)^MAPPING\b.*", file.read_text(errors="replace")))
                paths += [os.path.dirname(package) for package in re.findall(r"': '([^']+)'", mapping)]
        found = [Path(path).resolve() for path in paths if os.path.isabs(path)]
        return list(dict.fromkeys(path.relative_to(root) for path in found if path.is_relative_to(root)))


def is_small(path: Path) -> bool:
    size, count = path.stat().st_size, 0
    for folder, _, names in os.walk(path):
        count += len(names)
        if count > COPY_FILES:
            return False
        size += sum(os.lstat(os.path.join(folder, name)).st_size for name in names)
    return size <= COPY_BYTES
