"""Whole runs that take too long for `make test`. .ci/evolve runs them."""

from pathlib import Path

from evolve_kit import CALC, FIX, PYTEST, TESTS, evolve, patch, project, records, script
from fork_server import forks

from improve_evolve.cli import main


def test_ignored_files_and_the_commands_own_pythonpath_are_there(empty_repo, service):
    files = {
        ".gitignore": "_version.py\n*.log\n",
        "src/_version.py": "",
        "runs.log": "",
        "src/calc.py": f"import _version\n{CALC}",
        "tests/test_calc.py": f"{TESTS}    open('runs.log', 'w').write('ran')\n",
    }
    for path, text in files.items():
        empty_repo.write(path, text)
    empty_repo.commit()
    script(service, patch(("src/calc.py", *FIX[1:])))
    flags = ["--test", f"PYTHONPATH=src {PYTEST}", "--max-iterations", 1]
    outcome = evolve(empty_repo, *flags, source="src").json
    assert (outcome["baseline"], outcome["score"], outcome["verdict"]) == (1, 2, "improved")
    assert (empty_repo.path / "runs.log").read_text() == ""


def test_a_tie_is_committed_with_the_test_to_add_and_is_not_called_improved(empty_repo):
    tests = """from calc import fits
def test_exactly():
    assert fits(2, 2) is True
def test_words():
    assert fits(0, 0) == "nothing"
"""
    source = "def fits(a, b):\n    if a:\n        return a < b\n"
    repo = project(empty_repo, {"calc.py": source, "tests/test_calc.py": tests})
    flags = ["--max-iterations", 1, "--generator", "search", "--goal", "exactly"]
    result = evolve(repo, *flags)
    assert (result.json["keeps"], result.json["verdict"]) == (1, "no-reliable-gain")
    (record,) = records()
    rival = record["measured"]["rival"]
    chosen = {}
    exec(repo.git("show", "improve/t:calc.py"), chosen)
    assert rival["ours"] == f"returns {eval(rival['call'], chosen)}" != rival["theirs"]
    commit = repo.git("log", "-1", "--format=%B", "improve/t")
    assert commit.startswith("Partly fix fits: ")
    for text in (commit, result.err, Path("results/t.files/summary.md").read_text()):
        assert f"Add a test of {rival['call']}, which {rival['ours']} now" in text
        assert "it leaves tests/test_calc.py::test_words failing" in text
    assert evolve(repo, *flags, "--apply").json["verdict"] == "no-reliable-gain"
    assert Path("calc.py").read_text() == source


@forks()
def test_the_experiment_runs_every_arm_in_every_cell(empty_repo):
    result = empty_repo.run("experiment", "--quick", "--out", "out", main=main)
    assert result.code == 0, result.err
    _, *rows = Path("out/runs.csv").read_text().splitlines()
    assert len(rows) == 2 * 4 * 2  # seeds, arms and cells
