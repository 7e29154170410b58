"""improve.py reads from top to bottom, and the manual names all that it exports."""

import ast
import inspect
import re

from conftest import ROOT

import improve

SOURCE = (ROOT / "improve.py").read_text()
TREE = ast.parse(SOURCE)
HEADINGS = {
    SOURCE.count("\n", 0, match.start()): match[1]
    for match in re.finditer(r"# -{98}\n# (.*)", SOURCE)
}


def section_of(node):
    """The line at which a node's section begins."""
    return max((line for line in HEADINGS if line < node.lineno), default=0)


def definitions():
    for node in TREE.body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name, node
        elif isinstance(node, ast.Assign):
            yield node.targets[0].id, node
        elif isinstance(node, ast.AnnAssign):
            yield node.target.id, node


def test_the_contents_list_the_sections_in_order():
    contents = re.findall(
        r"(?m)^#   (\S.*?)(?:  .*)?$", SOURCE.split("# Contents")[1].split("from __future__")[0]
    )
    assert contents == list(HEADINGS.values())


def test_a_section_uses_only_those_above_it():
    homes = {name: section_of(node) for name, node in definitions()}
    early = [
        f"{node.id}, at line {node.lineno}"
        for node in ast.walk(TREE)
        if isinstance(node, ast.Name) and homes.get(node.id, 0) > section_of(node)
    ]
    assert early == []


def test_no_name_is_defined_twice_or_shadowed_by_a_local():
    defined = [name for name, _ in definitions()]
    assert len(defined) == len(set(defined))
    taken = {name for name, value in vars(improve).items() if callable(value)}
    shadows = set()
    for function in ast.walk(TREE):
        if not isinstance(function, ast.FunctionDef):
            continue
        for node in ast.walk(function):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                shadows.add(node.id)
            elif isinstance(node, ast.arg):
                shadows.add(node.arg)
    assert shadows & taken == set()


def test_the_companions_import_only_what_is_exported():
    imported = set()
    for folder in ("suite", "evolve", "voice", "prose"):
        for path in (ROOT / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.ImportFrom) and node.module == "improve":
                    imported |= {alias.name for alias in node.names}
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
