"""What a patch may touch: the source, and new test files. Checked before anything runs, and again afterwards."""

import hashlib
import os
import re
import sys
import tomllib
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path, PurePosixPath

from improve import Files, Refused

GENERATOR = "evolve/generator"  # in this project, the only part of `evolve` that may change
TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")
TEST_FOLDERS = {"test", "tests"}
CONFIGURATION = re.compile(
    r"conftest\.py|(setup|noxfile|toxfile|hatch_build|pdm_build|sitecustomize|usercustomize)\.py|makefile|manifest\.in"
    r"|pyproject\.toml|\.?pytest\.(ini|toml)|tox\.(ini|toml)|setup\.cfg|.*\.pth|requirements.*\.txt|\.coveragerc"
)
RUNNER_MODULES = {"pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments", "xdist", "improve_probe"}
CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"}


def fold(path: str) -> str:
    """A path as a file system that ignores case would compare it."""
    return unicodedata.normalize("NFKC", path).casefold()


def is_test(path: str) -> bool:
    *folders, name = fold(path).split("/")
    return bool(TEST_FILE.fullmatch(name) or name in ("test.py", "tests.py") or TEST_FOLDERS.intersection(folders))


def is_configuration(path: str) -> bool:
    """Test, packaging and CI settings. The last live in hidden folders, such as .github."""
    parts = fold(path).split("/")
    return bool(CONFIGURATION.fullmatch(parts[-1])) or any(part.startswith(".") for part in parts)


def is_own_project(root: Path) -> bool:
    if not (root / "improve.py").exists() or not (root / GENERATOR).exists():
        return False
    return any((root / path).exists() for path in ("evolve/judge/boundary.py", "evolve/boundary.py"))


@dataclass(frozen=True)
class Boundary:
    root: Path
    sources: Sequence[str]  # files and folders, from the root
    immutable: Sequence[str] = ()  # globs

    @cached_property
    def own_parts(self) -> list[str]:
        """In this project: the loop, the gate, the guards and the entry points."""
        if not is_own_project(self.root):
            return []
        globs = ["improve.py", "evolve", "__main__.py"]
        with suppress(OSError, ValueError, KeyError):
            for script in tomllib.loads((self.root / "pyproject.toml").read_text())["project"]["scripts"].values():
                module = script.partition(":")[0].removeprefix("improve_").replace(".", "/")
                globs += [f"{module}.py", f"{module}/__init__.py"]
        return globs

    def locked(self, path: str) -> str:
        """Why no patch may write there, whatever --source says. Empty where one may."""
        if is_configuration(path):
            return "is test, packaging or CI configuration"
        if any(matches(path, glob) for glob in self.immutable):
            return "is --immutable"
        if not path.startswith(f"{GENERATOR}/") and not is_test(path):
            own = (fnmatchcase(fold(path), form) for g in self.own_parts for form in (g, f"{g}/*"))
            if any(own) or (self.own_parts and fold(path).endswith("/__main__.py")):
                return "belongs to the loop, the gate, the guards or an entry point"
        return ""

    def check(self, champion: Files, candidate: Files) -> None:
        """Raise Refused unless every changed path is source or a new test file, and some source changed."""
        changed = [path for path, text in candidate.items() if text != champion.get(path)]
        for path in changed:
            if fault := self.fault(path, champion, candidate):
                raise Refused(f"{path!r} {fault}")
        if all(map(is_test, changed)):
            raise Refused("it changes no source, so no test can fail before it and pass after")

    def fault(self, path: str, champion: Files, candidate: Files) -> str:
        file, parts = self.root / path, path.split("/")
        if any(
            part in ("", ".", "..") or len(part.encode()) > 200 or re.search(r"[\\:\0-\x1f]", part) for part in parts
        ):
            return "is no plain path inside the repository"
        if file.resolve() != file:
            return "leads through a symbolic link"
        if locked := self.locked(path):
            return locked
        if is_test(path) and (path in champion or os.path.lexists(file)):
            return "is an existing test"
        if path in champion:
            return ""
        if fault := self.collision(path, candidate):
            return fault
        if is_test(path):
            return "" if TEST_FILE.fullmatch(parts[-1]) else "is among the tests, but is not named test_*.py"
        if os.path.lexists(file) or not any(PurePosixPath(path).is_relative_to(source) for source in self.sources):
            return "is outside --source"
        return "" if path.endswith(".py") else "is not a Python file"

    def collision(self, path: str, candidate: Files) -> str:
        """How a new path would stand in for another: by letter case, or by hiding a module from `import`."""
        known, folder = [PurePosixPath(other) for other in candidate], PurePosixPath()
        for part in path.split("/"):
            if (self.root / folder).is_file() or str(folder) in candidate:
                return f"is under {folder}, which is a file"
            names = set(os.listdir(self.root / folder)) if (self.root / folder).is_dir() else set()
            new = part not in names
            names |= {p.relative_to(folder).parts[0] for p in known if folder in p.parents}
            if twin := next((name for name in names if name != part and fold(name) == fold(part)), ""):
                return f"differs from {folder / twin} only by letter case"
            module = fold(part).removesuffix(".py")
            rivals = {fold(name).removesuffix(".py") for name in names if name != part}
            if "__init__.py" not in names:
                rivals |= RUNNER_MODULES | sys.stdlib_module_names - {"test"}
            if new and module in rivals:
                return f"would hide the module {module}"
            folder /= part
        return ""


def matches(path: str, glob: str) -> bool:
    """Whether a glob names the path or a folder above it, at any depth. `*` crosses folders."""
    glob = fold(glob).removeprefix("./").strip("/")
    forms = {form for g in (glob, glob.replace("**/", "")) for form in (g, f"{g}/*", f"*/{g}", f"*/{g}/*")}
    return any(fnmatchcase(fold(path), form) for form in forms)


class Snapshot:
    """A scratch checkout as it was before the tests ran."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.before = dict(self.read())

    def read(self) -> Iterator[tuple[str, str]]:
        for folder, folders, files in os.walk(self.root):
            folders[:] = [name for name in folders if name not in CACHES]
            for file in (Path(folder, name) for name in folders + files):
                path = file.relative_to(self.root).as_posix()
                if file.is_symlink():
                    yield path, f"link to {file.readlink()}"
                elif file.is_file():
                    with suppress(OSError), file.open("rb") as stream:
                        yield path, hashlib.file_digest(stream, "sha256").hexdigest()

    def touched(self) -> list[str]:
        """The files since changed or removed, and new code or configuration. Other new files are mere output."""
        after = dict(self.read())
        new = [path for path in after.keys() - self.before.keys() if self.matters(path)]
        return sorted([path for path, digest in self.before.items() if after.get(path) != digest] + new)

    @staticmethod
    def matters(path: str) -> bool:
        name = fold(path).rpartition("/")[2]
        return name.endswith(".py") or bool(CONFIGURATION.fullmatch(name))
