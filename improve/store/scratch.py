"""Scratch copies, in which the user's commands run on a candidate."""

from __future__ import annotations

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from improve.base.errors import Refused
from improve.base.processes import Completed, run_command, temporary_folder
from improve.base.safe_text import digest
from improve.base.settings import Settings
from improve.base.threads import stop_if_cancelled
from improve.base.vocabulary import Files
from improve.store.artifact import Artifact

# An ignored file or folder is copied up to these sizes, which take well under a second, and linked
# beyond them.
COPY_BYTES = 50 * 1024 * 1024
COPY_FILES = 2000
NEVER_COPIED = {".git", "__pycache__"}


@dataclass(frozen=True)
class Scratch:
    """A scratch copy of the repository that holds one version of the artifact."""

    folder: Path  # stands for the user's working directory
    artifact: Path
    import_paths: tuple[Path, ...] = ()  # where Python must look first

    def run(self, command: str, timeout: float, env: Mapping[str, str]) -> Completed:
        """Run one of the user's shell lines here."""
        env = {**env, "AUTORESEARCH_ARTIFACT": str(self.artifact), "PWD": str(self.folder)}
        if self.import_paths:
            paths = [str(path) for path in self.import_paths]
            if env.get("PYTHONPATH"):
                paths.append(env["PYTHONPATH"])
            env["PYTHONPATH"] = os.pathsep.join(paths)
        return run_command(command, cwd=self.folder, timeout=timeout, env=env)


class Workspace:
    """Makes scratch copies. Only the holder of the tag's lock may have one."""

    def __init__(self, settings: Settings, artifact: Artifact, say: Callable[[str], None]) -> None:
        self.artifact = artifact
        self.repository = artifact.repository
        self.root = artifact.root
        self.results = settings.results
        self.say = say
        self.linked: set[Path] = set()  # ignored, and too large to copy
        self.prefix = f"improve-{digest([str(self.repository.git_folder), settings.tag])}-"
        for left_by_a_crash in Path(tempfile.gettempdir()).glob(f"{self.prefix}*"):
            shutil.rmtree(left_by_a_crash, ignore_errors=True)

    @contextmanager
    def checkout(self, files: Files) -> Iterator[Path]:
        """The root of a copy of what git does not ignore, with these files in it."""
        with temporary_folder(self.prefix) as copy:
            if not self.repository.is_apart:  # or else git knows of no other file
                self.copy_unignored(copy)
                self.link_dependencies(copy)
            for path, data in self.artifact.encode(files).items():
                file = copy / path
                if not file.resolve().is_relative_to(copy):
                    raise Refused(f"{path!r} is in a linked folder of dependencies")
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(data)
            yield copy

    @contextmanager
    def scratch(self, files: Files) -> Iterator[Scratch]:
        """A checkout with the ignored files too, in which Python imports the copy."""
        with self.checkout(files) as copy:
            self.add_ignored(self.root, copy)
            folder = self.counterpart(Path.cwd(), copy)
            if not folder.is_relative_to(copy) or not folder.is_dir():
                folder = copy
            import_paths = tuple(copy / path for path in self.import_paths)
            yield Scratch(folder, copy / next(iter(files)), import_paths)

    def counterpart(self, path: Path, copy: Path) -> Path:
        """What stands for a path in the copy. One outside the repository stands for itself."""
        if path.is_relative_to(self.root):
            return copy / path.relative_to(self.root)
        return path

    def copy_unignored(self, copy: Path) -> None:
        for name in self.repository.list_files("--cached", "--others"):
            stop_if_cancelled()
            source = self.root / name
            target = copy / name
            if source.is_dir() and not source.is_symlink():  # a submodule
                ignore = shutil.ignore_patterns(".git")
                shutil.copytree(source, target, symlinks=True, ignore=ignore, dirs_exist_ok=True)
            elif os.path.lexists(source) and not os.path.lexists(target):
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(source, target, follow_symlinks=False)

    def link_dependencies(self, copy: Path) -> None:
        for name in self.repository.list_files("--others", "--ignored", "--directory"):
            source = self.root / name
            link = copy / name
            is_installed = source.name == "node_modules" or (source / "pyvenv.cfg").exists()
            if is_installed and not os.path.lexists(link):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(source, target_is_directory=True)

    def add_ignored(self, folder: Path, copy: Path) -> None:
        """Bring whatever the copy lacks of one of the user's folders."""
        ours = (copy, copy.parent, self.results.resolve())  # TMPDIR may be inside the repository
        for source in folder.iterdir():
            target = self.counterpart(source, copy)
            if source.name in NEVER_COPIED or source in ours or target.is_symlink():
                continue
            if not target.exists():
                self.bring(source, target, copy)
            elif target.is_dir() and source.is_dir():
                self.add_ignored(source, copy)

    def bring(self, source: Path, target: Path, copy: Path) -> None:
        if source.is_symlink():  # a link within the repository must lead to the candidate
            target.symlink_to(self.counterpart(source.resolve(), copy))
        elif not os.access(source, os.R_OK) or os.path.exists(source / "CACHEDIR.TAG"):
            return  # a build cache, such as Cargo's target, must not be shared between versions
        elif source in self.linked:
            target.symlink_to(source)
        elif not is_quick_to_copy(source):
            name = source.relative_to(self.root)
            self.say(f"{name} is too large to copy, so commands share yours.")
            self.linked.add(source)
            target.symlink_to(source)
        elif source.is_dir():
            target.mkdir()
            self.add_ignored(source, copy)
        elif source.is_file():
            shutil.copy2(source, target)

    @cached_property
    def import_paths(self) -> list[Path]:
        """The folders from which PYTHONPATH or an editable install would import the original."""
        environments = {Path(sys.prefix), Path(os.environ.get("VIRTUAL_ENV") or sys.prefix)}
        for folder in (self.root, Path.cwd()):
            environments |= {marker.parent for marker in folder.glob("*/pyvenv.cfg")}
        sites = [site for home in environments for site in home.glob("lib/*/site-packages")]
        entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        for site in sorted(sites):
            entries += editable_folders(site)
        paths = [Path(entry).resolve() for entry in entries if os.path.isabs(entry)]
        inside = [path.relative_to(self.root) for path in paths if path.is_relative_to(self.root)]
        return list(dict.fromkeys(inside))


def editable_folders(site: Path) -> list[str]:
    """The folders that the editable installs in a site-packages import from."""
    folders = []
    for file in site.glob("*.pth"):
        folders += file.read_text(errors="replace").splitlines()
    for file in site.glob("__editable__*finder.py"):  # setuptools maps each package to its folder
        mapping = "".join(re.findall(r"(?m)^MAPPING\b.*", file.read_text(errors="replace")))
        folders += [os.path.dirname(package) for package in re.findall(r"': '([^']+)'", mapping)]
    return folders


def is_quick_to_copy(path: Path) -> bool:
    size = path.stat().st_size
    count = 0
    for folder, _, files in os.walk(path):
        count += len(files)
        if count > COPY_FILES:
            return False
        size += sum(os.lstat(os.path.join(folder, file)).st_size for file in files)
    return size <= COPY_BYTES
