"""The real tree: its parts import in one direction, and it keeps patches away from its own gate.

These tests use no git, since `--self` runs them in a scratch checkout that has none.
"""

import ast
import importlib.util
import tomllib

import pytest
from conftest import ROOT

import improve
from improve_evolve.judge.boundary import Boundary
from improve_evolve.shared.paths import GENERATOR, is_own_project

# Each part may import only itself and those before it.
PARTS = ["generator", "probe", "shared", "judge", "proposers", "self_improvement", "lab"]
PARTS += ["command", "cli"]
PACKAGE = ROOT / "improve_evolve"
MODULES = sorted(PACKAGE.rglob("*.py"))


def package_of(file):
    return ".".join(["improve_evolve", *file.parent.relative_to(PACKAGE).parts])


def imports(file):
    """The full dotted name of all that a module imports, even inside a function."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            written = "." * node.level + (node.module or "")
            module = importlib.util.resolve_name(written, package_of(file))
            yield from (f"{module}.{alias.name}" for alias in node.names)


def imported_from(package, file):
    """The names, directly within a package, that a module's imports lead to."""
    names = [name.split(".") for name in imports(file)]
    return {name[1] for name in names if name[0] == package and len(name) > 1}


def modules_of(part):
    found = [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]
    assert found
    return found


def test_every_module_belongs_to_a_part():
    tops = {file.relative_to(PACKAGE).parts[0].removesuffix(".py") for file in MODULES}
    assert tops == {"__init__", *PARTS}
    assert not list(imports(PACKAGE / "__init__.py"))


@pytest.mark.parametrize("part", PARTS)
def test_no_import_runs_back_up(part):
    allowed = set(PARTS[: PARTS.index(part) + 1])
    for file in modules_of(part):
        assert imported_from("improve_evolve", file) <= allowed, file


@pytest.mark.parametrize("part", ["generator", "probe"])
def test_what_is_copied_into_another_process_imports_no_other_part(part):
    for file in modules_of(part):
        assert imported_from("improve_evolve", file) <= {part}, file
        assert not imported_from("improve", file), file


def test_only_exported_names_are_taken_from_improve():
    for file in MODULES:
        assert imported_from("improve", file) <= {*improve.__all__, "__version__"}, file


def test_every_subpackage_is_installed():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    assert set(map(package_of, MODULES)) <= set(settings["tool"]["setuptools"]["packages"])


def fault(path):
    """Why a patch may not change one of this repository's files, with `--source .`."""
    return Boundary(ROOT.resolve(), ["."]).fault(path, {path: "old"}, {path: "new"})


def test_this_repository_is_recognised_as_our_own():
    assert is_own_project(ROOT)


def test_of_this_repositorys_evolve_only_the_generator_may_change():
    for file in [
        ROOT / "improve.py",
        *ROOT.glob("improve/**/*.py"),
        *MODULES,
        *PACKAGE.glob("tasks/*.toml"),
    ]:
        path = file.relative_to(ROOT).as_posix()
        if file.is_relative_to(ROOT / GENERATOR):
            assert fault(path) == "", path
        else:
            assert "belongs to the loop" in fault(path), path
