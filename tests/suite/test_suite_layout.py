"""The suite's imports run one way."""

import graphlib
import re

from conftest import ROOT
from test_layout import imports_of

import improve_suite

PARTS = re.findall(r"(?m)^    (\w+) ", improve_suite.__doc__)


def test_a_part_imports_only_from_those_above_it_and_never_in_a_circle():
    folders = ROOT.glob("improve_suite/*/__init__.py")
    assert sorted(PARTS) == sorted(path.parent.name for path in folders)
    imports = {}
    for path in ROOT.glob("improve_suite/*/*.py"):
        assert not re.search(r"(?m)^\s*from \.", path.read_text()), path
        part = path.parent.name
        own = [module for module, _ in imports_of(path) if module.startswith("improve_suite")]
        for module in own:
            assert module.split(".")[1] in PARTS[: PARTS.index(part) + 1], (path, module)
        imports[f"improve_suite.{part}.{path.stem}"] = own
    graphlib.TopologicalSorter(imports).prepare()  # raises at a circle
