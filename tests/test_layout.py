"""The package's imports run one way, and the manual names all that it exports."""

import ast
import graphlib
import inspect
import re

from conftest import ROOT

import improve

PARTS = re.findall(r"(?m)^    (\w+) ", improve.__doc__)


def imports_of(path):
    """The modules that a file imports from, with the names that it takes from each."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module, [alias.name for alias in node.names]
        elif isinstance(node, ast.Import):
            yield from ((alias.name, []) for alias in node.names)


def imports_by_module():
    return {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): [
            module for module, _ in imports_of(path) if module.startswith("improve")
        ]
        for path in ROOT.glob("improve/*/**/*.py")
    }


def test_the_packages_docstring_lists_its_parts():
    assert sorted(PARTS) == sorted(path.parent.name for path in ROOT.glob("improve/*/__init__.py"))


def test_a_part_imports_only_from_those_above_it():
    for module, imported in imports_by_module().items():
        above = PARTS[: PARTS.index(module.split(".")[1]) + 1]
        for other in imported:
            assert other.startswith(tuple(f"improve.{part}" for part in above)), (module, other)


def test_no_modules_import_each_other_in_a_circle():
    imports = imports_by_module()
    assert set(graphlib.TopologicalSorter(imports).static_order()) >= set(imports)


def test_the_companions_import_only_what_is_exported():
    imported = set()
    for path in [*ROOT.glob("improve_*/**/*.py"), *ROOT.glob("voice/*.py")]:
        for module, names in imports_of(path):
            assert not module.startswith("improve."), path
            if module == "improve":
                imported.update(names)
    assert imported - set(improve.__all__) == {"__version__"}


def test_the_reference_has_an_entry_for_each_exported_name_and_no_other():
    page = (ROOT / "docs/reference.md").read_text()
    entries = re.findall(r"(?m)^\| `(\w+)(\(.*?\))?` \|", page)
    assert sorted(name for name, _ in entries) == sorted(improve.__all__)
    for name, arguments in entries:
        if arguments:
            real = inspect.signature(getattr(improve, name)).parameters
            assert re.findall(r"\w+", arguments) == list(real), name


def test_every_member_in_the_reference_exists(repo):
    page = (ROOT / "docs/reference.md").read_text()
    members = re.findall(r"`([A-Za-z]+)\.(\w+)", page)
    assert len(members) > 30
    with improve.Run(improve.Settings("t"), ["draft.txt"]) as run:
        owners = {"Run": run, "Calls": run.calls, "Guards": improve.Guards(run.files)}
        for owner, member in members:
            if owner in improve.__all__:
                assert hasattr(owners.get(owner, getattr(improve, owner)), member), member
