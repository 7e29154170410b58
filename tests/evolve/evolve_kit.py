"""A tiny project, and a scripted model that patches it."""

import json
from contextlib import contextmanager
from pathlib import Path

from fork_server import forks

from improve import Run, Settings
from improve_evolve.cli import main
from improve_evolve.self_improvement.settings import assign
from improve_evolve.shared.environment import default_sandbox
from improve_evolve.shared.launch import generator_files
from improve_evolve.shared.suite import Suite

CALC = """def double(x):
    return x * 2


def triple(x):
    return x * 2  # the bug
"""
TESTS = """from calc import double, triple


def test_double():
    assert double(4) == 8


def test_triple():
    assert triple(4) == 12
    assert triple(7) == 21
"""
FIX = ("calc.py", "x * 2  # the bug", "x * 3")
HALVE = ("calc.py", "", "def halve(x):\n    return x / 2\n")
TEST_HALVE = "from calc import halve\n\n\ndef test_halve():\n    assert halve(9) == 4.5\n"
# Plugins are not looked for, which spares each of the many pytest processes a third of its time.
PYTEST = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -q"


def project(repo, files=None):
    for path, text in ({"calc.py": CALC, "tests/test_calc.py": TESTS} | (files or {})).items():
        repo.write(path, text)
    repo.commit()
    return repo


def own_project(repo, changes):
    """A stand-in for this project, whose generator has learned no primitive."""
    generator = generator_files({}) | changes
    generator["primitives.py"] = assign(generator["primitives.py"], "PRIMITIVES", "()")
    for path, text in generator.items():
        repo.write(f"improve_evolve/generator/{path}", text)
    for path in ("improve_evolve/judge/boundary.py", "improve_evolve/__init__.py"):
        repo.write(path, "")
    repo.write("conftest.py", "")
    repo.commit()
    return repo


def patch(*edits, test="", description="a patch"):
    edits = [{"path": path, "find": find, "replace": replace} for path, find, replace in edits]
    return {"description": description, "edits": edits, "test": test}


def script(service, *generations):
    """Each generation is a patch, or a list of them."""
    replies = iter(generations)

    def reply(request):
        patches = next(replies)
        if not isinstance(patches, list):
            patches = [patches]
        return {"candidates": patches}

    service.script = reply


@forks()
def evolve(repo, *args, source="calc.py"):
    flags = ["--source", source, "--tag", "t", "--test", PYTEST, "--json"]
    return repo.run("run", *flags, *args, main=main)


@contextmanager
def suite(source, options=""):
    with Run(Settings("t"), [source]) as run:
        yield Suite(PYTEST + options, 300, default_sandbox(), run.scratch, run.root)


def records(tag="t"):
    return json.loads(Path(f"results/{tag}.files/records.json").read_text())["records"]
