"""What a path is: a test, configuration, or a part of this project itself."""

import re
import unicodedata
from pathlib import Path

from improve import Files

PACKAGE = Path(__file__).parent.parent  # improve_evolve, as it is installed
TASKS = PACKAGE / "tasks"
PROBE = PACKAGE / "probe"

GENERATOR = "improve_evolve/generator"  # in this project, the only part of evolve that may change

TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")
TEST_FOLDERS = {"test", "tests"}
CONFIGURATION = re.compile(
    r"""
      conftest\.py
    | setup\.(py|cfg)           # setup.py
    | (nox|tox)file\.py         # noxfile.py
    | (hatch|pdm)_build\.py     # hatch_build.py
    | (site|user)customize\.py  # sitecustomize.py
    | makefile
    | manifest\.in
    | pyproject\.toml
    | \.?pytest\.(ini|toml)     # pytest.ini
    | tox\.(ini|toml)           # tox.ini
    | .*\.pth                   # hook.pth
    | requirements.*\.txt       # requirements-dev.txt
    | \.coveragerc
    """,
    re.VERBOSE,
)


def fold(path: str) -> str:
    """A path as a file system that ignores case would compare it."""
    return unicodedata.normalize("NFKC", path).casefold()


def is_test(path: str) -> bool:
    """Whether a file is named as a test, or lies in a folder of tests."""
    *folders, name = fold(path).split("/")
    if TEST_FILE.fullmatch(name) or name in ("test.py", "tests.py"):
        return True
    return any(folder in TEST_FOLDERS for folder in folders)


def is_configuration(path: str) -> bool:
    """Test, packaging and CI settings. The last live in hidden folders, such as .github."""
    parts = fold(path).split("/")
    if CONFIGURATION.fullmatch(parts[-1]):
        return True
    return any(part.startswith(".") for part in parts)


def tests_in(files: Files) -> dict[str, str]:
    return {path: text for path, text in files.items() if is_test(path)}


def sources_in(files: Files) -> dict[str, str]:
    return {path: text for path, text in files.items() if not is_test(path)}


def changes(old: Files, new: Files) -> dict[str, str]:
    """The files of `new` that `old` lacks, or holds with another text."""
    return {path: text for path, text in new.items() if text != old.get(path)}


def in_generator(path: str) -> bool:
    return path.startswith(f"{GENERATOR}/")


def is_own_project(root: Path) -> bool:
    """Whether a repository is a clone of auto-improve, which no patch may free from its gate."""
    return (root / GENERATOR).exists() and (root / "improve_evolve/judge/boundary.py").exists()
