"""Bad input, task files and budgets."""

import random
import re
from pathlib import Path

import pytest
from conftest import ROOT
from evolve_kit import evolve, patch, project, script

from improve import InputError
from improve_evolve.cli import main
from improve_evolve.proposers.goals import Goal, read_goals
from improve_evolve.shared.records import diff


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--source", "absent.py"], "does not exist"),
        (["--source", "tests"], "is a test"),
        (["--source", "notes.txt"], "holds no Python file"),
        (["--immutable", "*.py"], "is --immutable"),
        (["--self"], "works in a clone"),
        (["--test-timeout", "0"], "above 0"),
        (["--tasks", "notes.txt"], "holds no open goal"),
        (["--test", "true"], "gave no results from pytest"),
        (["--test", "tox -e py"], "tox builds an environment of its own"),
        (["--test", "echo 2 passed in 0.1s"], "pass on PYTHONPATH and PYTEST_PLUGINS"),
        (["--test", "no-such-runner"], "not found"),
        (["--test", "sleep 30", "--test-timeout", "0.1"], "Raise --test-timeout"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_no_branch(empty_repo, args, message):
    result = evolve(project(empty_repo, {"notes.txt": ""}), *args)
    assert result.code == 2
    assert message in result.err.splitlines()[-1]
    assert empty_repo.git("branch", "--list", "improve/*") == ""


def test_the_source_and_the_command_must_be_named(empty_repo):
    assert "--source is missing" in empty_repo.run("run", "--tag", "t", main=main).err
    assert empty_repo.run(main=main).code == 2


def flags_in(text):
    return set(re.findall(r"--[a-z-]+", text))


@pytest.mark.parametrize(
    "command", ["run", "capabilities", "curriculum", "ground", "explore", "experiment"]
)
def test_every_flag_is_in_the_manual(capsys, command):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    pages = ("evolve.md", "evolve-evidence.md", "usage.md")
    manual = "".join((ROOT / "docs" / page).read_text() for page in pages)
    assert flags_in(capsys.readouterr().out) - {"--help"} <= flags_in(manual)


def test_a_run_obeys_the_stop_file_and_the_call_budget(empty_repo, service):
    repo = project(empty_repo)
    repo.write("results/t.stop", "")
    assert evolve(repo).json["stop_reason"] == "stop-file"
    script(service, patch(("calc.py", "absent", "x")))
    assert evolve(repo, "--max-calls", 1).json["stop_reason"] == "max-calls"
    assert len(service.requests) == 1


@pytest.mark.parametrize(
    "text",
    [
        "add halve\nround to cents\n",
        "\ufeff# Goals\r\n\r\n  add  halve \r\nround to cents",
        "To do:\n\n- [x] done already\n- [ ] add halve\n* round to cents\n---\n",
        "add halve\n- round to cents\n",
        "- add halve\nround to cents\n",
        "- [x] done already\n\nadd halve\n\n**Later:**\n  - round to cents\n",
        "---\ntitle: Goals\n---\nGoals\n=====\n\n#later\nadd halve <!-- a\nb -->\nround to cents",
        "- [x] done already\n```\n- not this\n```\n- add halve\n- round to cents",
        "1. add halve\n2) round to cents\n",
        '["add halve", {"goal": "round to cents", "url": "https://example.com/1"}]',
        '{"format": 1, "tasks": [{"goal": "add halve"}, '
        '{"goal": "round to cents", "detail": null}]}',
    ],
)
def test_a_task_file_is_read_as_people_write_it(tmp_path, text):
    file = tmp_path / "tasks"
    file.write_bytes(text.encode())
    assert read_goals(str(file)) == [Goal("add halve"), Goal("round to cents")]


def test_what_stands_under_an_item_is_its_detail(tmp_path):
    file = tmp_path / "tasks.md"
    file.write_text("- add halve\n  - of floats too\n- round\n")
    assert read_goals(str(file)) == [Goal("add halve", "- of floats too"), Goal("round")]


def test_an_issues_number_is_no_heading_and_a_fenced_block_is_no_goal(tmp_path):
    file = tmp_path / "tasks.md"
    block = "```diff\n- start = n\n+ start = n - 1\n# a comment\n\n  kept\n```"
    file.write_text(f"# Goals\n#12 fix paging\n{block}\nround\n  - to cents\n")
    assert read_goals(str(file)) == [Goal("#12 fix paging", block), Goal("round", "- to cents")]
    file.write_text("- fix paging\n\n~~~\n- round\n")
    with pytest.raises(InputError, match="fence on line 3"):
        read_goals(str(file))


def test_any_task_file_gives_goals_or_a_clear_error(tmp_path):
    chance = random.Random(0)
    file = tmp_path / "tasks"
    pieces = ["[", "]", "{", "}", '"goal"', '"tasks"', ":", ","]
    pieces += ["- ", "[ ] ", "[x]", "\n", "  ", "word", "1", "#", "null", "```", "<!--", "---"]
    for _ in range(500):
        file.write_text("".join(chance.choices(pieces, k=chance.randrange(10))))
        try:
            assert all(goal.text for goal in read_goals(str(file))), file.read_text()
        except InputError as error:
            assert str(file) in str(error)


def test_a_recorded_patch_is_one_that_git_applies(empty_repo):
    old = {"a.py": "x = 1\r\ny = 2"}
    new = {"a.py": "x = 1\r\ny = 3\n", "tests/test_a.py": "pass\n"}
    empty_repo.write("a.py", old["a.py"])
    empty_repo.git("apply", empty_repo.write("patch", diff(old, new)))
    assert {path: Path(path).read_bytes().decode() for path in new} == new
