import json
import shlex
from pathlib import Path

import pytest
from evolve_kit import PYTEST, own_project, records
from fork_server import forks

from improve_evolve import cli, command
from improve_evolve.generator import primitives
from improve_evolve.judge.exam import Task
from improve_evolve.self_improvement import archive
from improve_evolve.self_improvement.forms import forms_in
from improve_evolve.self_improvement.invent import Recipe, ideas
from improve_evolve.self_improvement.settings import assign
from improve_evolve.shared.launch import generator_files

EXAM = Task(
    "band",
    "def f(a, b):\n    return a < 5 < b\n",
    ["f(5, 5) and f(1, 9) and not f(6, 9) and not f(1, 4)"],
)
RECIPES = [("<", "<=", "each"), ("_", "-_", "each")]
ENTRY_WITH_A_PATH = {"id": "../abc", "description": "", "rewrites": [], "validation": {"test": ""}}


@pytest.fixture
def clone(empty_repo):
    recipes = assign(generator_files({})["recipes.py"], "RECIPES", repr(tuple(RECIPES)))
    return own_project(empty_repo, {"recipes.py": recipes})


def explore(repo, *args):
    assert repo.run("explore", *args, main=cli.main).code == 0
    return json.loads(Path("results/archive.json").read_text())["entries"]


def test_the_archive_is_bounded_unverified_and_applies_nothing(clone):
    entries = explore(clone, "--max-candidates", 20, "--meta-depth", 4)
    kinds = {(entry["depth"], entry["kind"]) for entry in entries}
    assert kinds == {(1, "operator"), (2, "composition"), (3, "recipe"), (4, "recipe")}
    assert len({entry["id"] for entry in entries}) == len(entries) == 20
    assert {entry["status"] for entry in entries} == {"unverified"}
    assert clone.git("status", "--porcelain") == ""
    assert clone.git("branch") == "* main"


def test_each_plans_test_fails_without_its_change_and_passes_with_it(empty_repo, monkeypatch):
    for entry in explore(empty_repo):
        test = entry["validation"]["test"] + "test_one_edit_makes_the_change()"
        with pytest.raises(AssertionError):
            exec(test, {})
        with monkeypatch.context() as patched:
            patched.setattr(primitives, "PRIMITIVES", entry["rewrites"])
            exec(test, {})


@forks()
def test_entries_go_through_the_gate_and_only_a_gain_is_kept(clone, monkeypatch):
    monkeypatch.setattr(command, "load_tasks", lambda name: [EXAM])
    entries = explore(clone, "--max-candidates", 6)
    good = next(entry for entry in entries if entry["recipe"] == ["<", "<=", "all"])
    plan = shlex.split(good["validation"]["command"])[1:]
    result = clone.run(*plan, "--goal", entries[0]["id"], "--test", PYTEST, "--json", main=cli.main)
    assert result.code == 0, result.err
    assert (result.json["keeps"], result.json["verdict"]) == (1, "improved"), result.err
    outcomes = [(record["outcome"], record["stage"]) for record in records(plan[-1])]
    assert outcomes == [("refused", "exam"), ("kept", "rerun")]


def test_a_kept_recipe_changes_what_is_thought_up_next():
    forms = forms_in(["y = a < f(b) < c", "len(x)"])
    assert forms == ["_0 < _1 < _2", "len(_0)"]
    recipes = [Recipe(*row) for row in RECIPES]
    kept = next(ideas(recipes, forms, 3))
    before = {idea.rewrites for idea in ideas(recipes, forms, 1)}
    after = {idea.rewrites for idea in ideas([*recipes, kept.recipe], forms, 1)}
    assert after - before == {kept.rewrites} == {(("_0 < _1 < _2", "_0 <= _1 <= _2"),)}
    assert "len(_0)" not in [rewrites[0][0] for rewrites in before]  # a list cannot be negated


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "Run `improve-evolve explore` first"),
        ("[1", "damaged"),
        ({"format": archive.FORMAT + 1}, "newer"),
        ({"format": 1, "entries": []}, "no entry 'abc'"),
        ({"format": 1, "entries": [ENTRY_WITH_A_PATH]}, "damaged"),
    ],
)
def test_a_bad_archive_gets_one_line(clone, content, words):
    if isinstance(content, dict):
        content = json.dumps(content)
    if content:
        clone.write("a.json", content)
    result = clone.run("run", "--from-archive", "a.json", "--goal", "abc", main=cli.main)
    assert result.code == 2
    assert result.err.count("\n") == 1
    assert words in result.err
