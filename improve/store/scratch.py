"""Scratch copies, in which the user's commands run on a candidate."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from improve.base.errors import Refused
from improve.base.processes import Completed, temporary_folder
from improve.base.safe_text import digest
from improve.base.settings import Settings
from improve.base.threads import stop_if_cancelled
from improve.base.vocabulary import Files
from improve.sandbox.code import examples_in, holds_code
from improve.sandbox.places import editable_folders
from improve.sandbox.sandbox import Sandbox
from improve.sandbox.secrets import (
    LONGEST_WORD,
    blanked,
    is_dotenv,
    is_secret,
    is_secret_file,
    private_values,
    public_lines,
    secrets_of,
)
from improve.store.artifact import Artifact

# An ignored file or folder is copied up to these sizes, which take about a second, and linked
# beyond them.
COPY_BYTES = 100 * 1024 * 1024
COPY_FILES = 5000
NEVER_COPIED = {".git", "__pycache__"}
NODE_CACHES = (".cache", ".vite", ".vite-temp", ".vitest", ".tmp")  # in node_modules
UNCONFINED = Sandbox(confined=False)


@dataclass(frozen=True)
class Scratch:
    """A scratch copy of the repository that holds one version of the artifact."""

    folder: Path  # stands for the user's working directory
    artifact: Path
    import_paths: tuple[Path, ...] = ()  # where Python must look first
    sandbox: Sandbox = UNCONFINED
    work: Path | None = None  # holds the copy, and the sandbox's own folders
    dotenv: Sequence[tuple[str, str]] = ()  # the private values in the user's .env files
    # Gives this copy confined, if the version has code examples that the working file lacks.
    for_new_examples: Callable[[], Scratch] | None = None

    def run(self, command: str, timeout: float, env: Mapping[str, str]) -> Completed:
        """Run one of the user's shell lines here.

        Its stderr comes without secrets. Its stdout may be graded, so it loses only the sure ones.
        """
        env = {**env, "AUTORESEARCH_ARTIFACT": str(self.artifact)}
        if self.import_paths:
            paths = [str(path) for path in self.import_paths]
            if env.get("PYTHONPATH"):
                paths.append(env["PYTHONPATH"])
            env["PYTHONPATH"] = os.pathsep.join(paths)
        done = self.sandbox.run(
            command,
            cwd=self.folder,
            timeout=timeout,
            env=env,
            writable=[] if self.work else [self.folder],
            work=self.work,
        )
        sure = [each for each in self.secrets if is_secret(*each) and len(each[1]) > LONGEST_WORD]
        stdout = blanked(done.stdout, sure)
        return replace(done, stdout=stdout, stderr=self.without_secrets(done.stderr))

    def without_secrets(self, text: str) -> str:
        """A command's output, fit for a prompt or a log."""
        return blanked(text, self.secrets)

    @cached_property
    def secrets(self) -> list[tuple[str, str]]:
        return [*self.dotenv, *secrets_of(os.environ)]


@dataclass
class Copy:
    """One copy that is being made."""

    root: Path
    linked: list[Path] = field(default_factory=list)  # the real files that it leads to
    large: list[Path] = field(default_factory=list)  # those of them that are the user's own data
    secret: list[Path] = field(default_factory=list)  # real files, of which it has copies


class Workspace:
    """Makes scratch copies. Only the holder of the tag's lock may have one."""

    def __init__(self, settings: Settings, artifact: Artifact, say: Callable[[str], None]) -> None:
        self.artifact = artifact
        self.repository = artifact.repository
        self.root = artifact.root
        self.results = settings.results
        self.sandbox = Sandbox.from_settings(settings)
        self.say = say
        self.said: set[str] = set()
        self.quick: dict[Path, bool] = {}  # whether each ignored path is small enough to copy
        self.prefix = f"improve-{digest([str(self.repository.git_folder), settings.tag])}-"
        for left_by_a_crash in Path(tempfile.gettempdir()).glob(f"{self.prefix}*"):
            shutil.rmtree(left_by_a_crash, ignore_errors=True)

    def say_once(self, text: str) -> None:
        if text not in self.said:
            self.said.add(text)
            self.say(text)

    @contextmanager
    def checkout(self, files: Files) -> Iterator[Path]:
        """The root of a copy of what git does not ignore, with these files in it."""
        with temporary_folder(self.prefix) as root:
            self.fill(Copy(root), files)
            yield root

    @contextmanager
    def scratch(self, files: Files, only_words: bool = False) -> Iterator[Scratch]:
        """A checkout with the ignored files too, in which Python imports the copy.

        Where a file is code, its commands are confined. Raises InputError if they cannot be.
        With `only_words`, the caller has made sure that a model wrote no code in the files.
        """
        with temporary_folder(self.prefix) as work:
            copy = Copy(work / "copy" / self.root.name)
            copy.root.mkdir(parents=True)
            self.fill(copy, files)
            self.add_ignored(self.root, copy)
            folder = self.counterpart(Path.cwd(), copy)
            if not folder.is_relative_to(copy.root) or not folder.is_dir():
                folder = copy.root
            protected = copy.large if self.sandbox.confined else []
            scratch = Scratch(
                folder,
                copy.root / next(iter(files)),
                tuple(copy.root / path for path in self.import_paths),
                replace(self.sandbox, confined=False, protected=protected),
                work,
                [value for path in copy.secret for value in private_values(path)],
            )
            if not only_words and any(holds_code(path, text) for path, text in files.items()):
                yield self.confine(scratch, copy, files)
            elif self.has_new_examples(files):
                yield replace(scratch, for_new_examples=lambda: self.confine(scratch, copy, files))
            else:
                yield scratch

    def has_new_examples(self, files: Files) -> bool:
        working = self.artifact.files
        return any(
            examples_in(path, text) - examples_in(path, working.get(path, ""))
            for path, text in files.items()
            if text != working.get(path)
        )

    def confine(self, scratch: Scratch, copy: Copy, files: Files) -> Scratch:
        """Put a copy in the sandbox, and take the user's secrets out of it."""
        self.sandbox.require()
        self.say_once(self.sandbox.describe())
        if not self.sandbox.confined:
            return scratch
        secret = [
            path
            for path in copy.secret
            if not self.is_granted(path, [*self.sandbox.readable, *self.sandbox.writable])
            and path.relative_to(self.root).as_posix() not in files
        ]
        for source in secret:
            target = self.counterpart(source, copy)
            if target.is_dir() and not target.is_symlink():
                shutil.rmtree(target)
            target.unlink(missing_ok=True)
            if is_dotenv(source) and target.parent.exists():
                target.write_text(public_lines(source), "utf-8")
        real = [path.resolve() for path in secret]
        linked = [path for path in copy.linked if not any(map(path.is_relative_to, real))]
        hidden = [self.root, *filter(Path.is_file, real)]
        return replace(scratch, sandbox=replace(self.sandbox, linked=linked, hidden=hidden))

    def is_granted(self, path: Path, grants: Sequence[Path]) -> bool:
        return any(path.resolve().is_relative_to(grant.resolve()) for grant in grants)

    def counterpart(self, path: Path, copy: Copy) -> Path:
        """What stands for a path in the copy. One outside the repository stands for itself."""
        if path.is_relative_to(self.root):
            return copy.root / path.relative_to(self.root)
        return path

    def fill(self, copy: Copy, files: Files) -> None:
        if self.repository.has_checkout:  # or else git knows of no other file
            self.copy_unignored(copy)
        for path, data in self.artifact.encode(files).items():
            file = copy.root / path
            if not file.resolve().is_relative_to(copy.root):
                raise Refused(f"{path!r} is in a linked folder of dependencies")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(data)

    def copy_unignored(self, copy: Copy) -> None:
        tracked = self.repository.list_files("--cached")
        untracked = self.repository.list_files("--others")
        for name in tracked + untracked:
            stop_if_cancelled()
            source = self.root / name
            target = copy.root / name
            if not os.path.lexists(source) or os.path.lexists(target):
                continue
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.is_symlink():
                self.relink(source, copy)
            elif source.is_dir():  # a submodule
                shutil.copytree(
                    source, target, symlinks=True, ignore=shutil.ignore_patterns(".git")
                )
            else:
                shutil.copy2(source, target)
        # A committed key is mostly a test's.
        suspects = untracked + [name for name in tracked if os.path.basename(name) == ".env"]
        copy.secret += filter(is_secret_file, (self.root / name for name in suspects))
        for name in self.repository.list_files("--others", "--ignored", "--directory"):
            if is_installed(self.root / name) and not os.path.lexists(copy.root / name):
                (copy.root / name).parent.mkdir(parents=True, exist_ok=True)
                self.link_installed(self.root / name, copy)

    def link_installed(self, source: Path, copy: Copy) -> None:
        copy.linked.append(source.resolve())
        if source.name == "node_modules":
            self.link_entries(source, copy)
        else:
            link(self.counterpart(source, copy), source)

    def link_entries(self, folder: Path, copy: Copy) -> None:
        """Link each entry of a folder, so that a command may add and remove entries in the copy."""
        self.counterpart(folder, copy).mkdir()
        for source in folder.iterdir():
            if source.is_symlink():  # such as npm's to a package of the workspace
                self.relink(source, copy)
            elif source.is_dir() and source.name.startswith(("@", ".bin")):
                self.link_entries(source, copy)
            elif source.name not in NODE_CACHES:
                link(self.counterpart(source, copy), source)

    def relink(self, source: Path, copy: Copy) -> None:
        """Copy a link. One that stays within the repository must lead to the candidate."""
        destination = Path(os.path.realpath(source))
        if not destination.is_relative_to(self.root):
            copy.linked.append(destination)
        if sys.platform == "win32" and destination.is_file():
            shutil.copy2(source, self.counterpart(source, copy))
        else:
            link(self.counterpart(source, copy), self.counterpart(destination, copy))

    def add_ignored(self, folder: Path, copy: Copy) -> None:
        """Bring whatever the copy lacks of one of the user's folders."""
        ours = (self.results.resolve(), Path(tempfile.gettempdir()).resolve())  # both may be inside
        for source in folder.iterdir():
            target = self.counterpart(source, copy)
            if source.name in NEVER_COPIED or source in ours or source.name.startswith(self.prefix):
                continue
            if not os.path.lexists(target):
                self.bring(source, target, copy)
            elif target.is_dir() and not target.is_symlink() and not is_installed(source):
                self.add_ignored(source, copy)

    def bring(self, source: Path, target: Path, copy: Copy) -> None:
        is_a_cache = os.path.exists(source / "CACHEDIR.TAG") and not is_installed(source)
        if is_a_cache or not os.access(source, os.R_OK):
            return  # a build cache, such as Cargo's target, must not be shared between versions
        if is_secret_file(source):
            copy.secret.append(source)
        if self.is_granted(source, self.sandbox.writable):
            link(target, source)
        elif source.is_symlink():
            self.relink(source, copy)
        elif is_installed(source):
            self.link_installed(source, copy)
        elif not self.is_quick_to_copy(source):
            self.link_large(source, copy)
        elif source.is_dir():
            target.mkdir()
            self.add_ignored(source, copy)
        elif source.is_file():
            shutil.copy2(source, target)

    def link_large(self, source: Path, copy: Copy) -> None:
        if is_secret_file(source):  # such as ~/.cache, which tools must stay free to write
            return
        name = source.relative_to(self.root)
        remedy = f"To let them change yours, add --grant write:{os.path.relpath(source)}"
        if not self.sandbox.confined:
            self.say_once(f"{name} is too large to copy, so commands share its files with you.")
        elif Sandbox.works():
            self.say_once(f"{name} is too large to copy, so commands only read its files. {remedy}")
        else:
            self.say_once(f"{name} is too large to copy, so commands do without it. {remedy}")
            return
        copy.linked.append(source)
        copy.large.append(source)
        if source.is_dir():
            self.link_entries(source, copy)
        else:
            link(self.counterpart(source, copy), source)

    def is_quick_to_copy(self, path: Path) -> bool:
        if path not in self.quick:
            self.quick[path] = self.quick.get(path.parent) or is_small(path)
        return self.quick[path]

    @cached_property
    def import_paths(self) -> list[Path]:
        """The folders from which PYTHONPATH or an editable install would import the original."""
        environments = {Path(sys.prefix), Path(os.environ.get("VIRTUAL_ENV") or sys.prefix)}
        for folder in (self.root, Path.cwd()):
            environments |= {marker.parent for marker in folder.glob("*/pyvenv.cfg")}
        entries = [Path(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep)]
        for environment in sorted(environments):
            entries += editable_folders(environment)
        paths = [entry.resolve() for entry in entries if entry.is_absolute()]
        inside = [path.relative_to(self.root) for path in paths if path.is_relative_to(self.root)]
        return list(dict.fromkeys(inside))


def is_installed(folder: Path) -> bool:
    if folder.name == "node_modules":
        return folder.is_dir()
    return os.path.exists(folder / "pyvenv.cfg")


def link(path: Path, destination: Path) -> None:
    """Make a link. Windows lets few users make symbolic ones, but anyone a junction."""
    if sys.platform != "win32":
        path.symlink_to(destination)
    elif destination.is_file():
        shutil.copy2(destination, path)
    else:
        import _winapi

        destination.mkdir(parents=True, exist_ok=True)
        _winapi.CreateJunction(str(destination), str(path))


def is_small(path: Path) -> bool:
    size = path.stat().st_size
    count = 0
    for folder, _, files in os.walk(path):
        count += len(files)
        if count > COPY_FILES:
            return False
        size += sum(os.lstat(os.path.join(folder, file)).st_size for file in files)
    return size <= COPY_BYTES
