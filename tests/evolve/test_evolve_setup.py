"""Projects as people have them: generated modules, their own PYTHONPATH, and tests that hang."""

from argparse import Namespace

import pytest
from evolve_kit import PYTEST, evolve, project, records, suite
from fork_server import forks

from improve_evolve import command
from improve_evolve.judge.baseline import awaits_the_source, warnings
from improve_evolve.proposers.choice import Chooser
from improve_evolve.shared.launch import Mutation
from improve_evolve.shared.screening import MENDED_SECONDS, Screener

HANGS = """def steps(n):
    count = 0
    while n != 0:
        n += 1
        count += 1
    return count
"""


@pytest.mark.parametrize(
    ("files", "test", "message"),
    [
        (
            {"calc.py": "import _version", "tests/test_late.py": "def test_it(): import calc"},
            PYTEST,
            "most of the suite: ModuleNotFoundError: No module named '_version', in calc.py",
        ),
        ({"conftest.py": "import absent"}, PYTEST, "conftest.py cannot load: ModuleNotFoundError"),
        ({"t.sh": f"PYTHONPATH=. {PYTEST}"}, "sh t.sh", "replaces or ignores PYTHONPATH"),
    ],
)
def test_a_suite_that_cannot_start_ends_the_run_with_its_cause(empty_repo, files, test, message):
    result = evolve(project(empty_repo, files), "--test", test)
    assert result.code == 2
    assert message in result.err.splitlines()[-1]
    assert empty_repo.git("branch", "--list", "improve/*") == ""


@pytest.mark.parametrize(
    ("file", "error", "can_be_written"),
    [
        ("tests/test_a.py", "ImportError: cannot import name 'halve' from 'shop'", True),
        ("tests/test_a.py", "ModuleNotFoundError: No module named 'shop.tax'", True),
        ("tests/test_a.py", "ModuleNotFoundError: No module named 'shop'", False),
        ("tests/test_a.py", "ModuleNotFoundError: No module named 'freezegun'", False),
        ("src/shop/__init__.py", "ModuleNotFoundError: No module named 'shop._version'", False),
    ],
)
def test_a_test_may_wait_for_what_a_patch_can_add(file, error, can_be_written):
    traceback = f"{file}:1: in <module>\n    import it\nE   {error}"
    assert awaits_the_source(traceback, ["src/shop/__init__.py"]) is can_be_written


@forks()
def test_a_test_that_hangs_fails_and_is_given_little_time_from_then_on(empty_repo):
    tests = "from calc import steps\ndef test_it():\n    assert (steps(3), steps(5)) == (3, 5)\n"
    project(empty_repo, {"calc.py": HANGS, "tests/test_calc.py": tests})
    test = "tests/test_calc.py::test_it"
    at = HANGS.index("+=")
    edits = [Mutation("calc.py", 4, ("test",), ((at, at + 2, new),)) for new in ("*=", "-=")]
    with suite("calc.py") as runner:
        report = runner.run({"calc.py": HANGS}, job={"hang_seconds": 0.1})
        screener = Screener(runner, {"calc.py": HANGS}, report.hung)
        screener.trace([test], {test: 600})
        found = screener.screen({test: edits})[test]
    assert (report.problem, report.results) == ("", {test: "failed"})
    assert "test_it did not end in time" in next(warnings(report))
    assert (screener.seconds[test], found.hits) == ((MENDED_SECONDS, 0), edits[1:])
    later = runner.after({"durations": {test: 30, "slow": 20, "quick": 1}, "hung": [test]})
    assert later.limits == {test: 3, "slow": 100}


def test_a_test_hangs_in_a_worker_too_but_not_while_it_makes_new_calls(empty_repo):
    source = "import time\ndef wait(seconds):\n    time.sleep(seconds)\n"
    tests = """from calc import wait
def test_slow():
    for _ in range(100):
        wait(0.01)
def test_stuck():
    wait(600)
"""
    project(empty_repo, {"calc.py": source, "tests/test_calc.py": tests})
    with suite("calc.py", " -p xdist.plugin -n 1") as runner:
        report = runner.run({"calc.py": source}, job={"hang_seconds": 0.8})
    assert (report.problem, report.hung) == ("", ["tests/test_calc.py::test_stuck"])


def test_a_search_that_was_cut_says_so_and_goes_on_with_more_time(empty_repo, monkeypatch):
    tests = "import calc\ndef test_it():\n    assert calc.f() == 'other'\n"
    repo = project(empty_repo, {"calc.py": "def f():\n    return 1\n", "tests/test_calc.py": tests})
    screen = Chooser.screen
    with monkeypatch.context() as patched:  # as if the search had used up its 600 seconds
        patched.setattr(Chooser, "screen", lambda *given: screen(*given[:4], spent=600))
        cut = evolve(repo)
    assert (cut.code, cut.json["stop_reason"]) == (0, "test-timeout")
    assert "with a larger --test-timeout" in cut.err
    assert "nothing is left" not in cut.err
    assert evolve(repo).json["stop_reason"] == "test-timeout"
    assert evolve(repo, "--test-timeout", 700).json["stop_reason"] == "exhausted"
    assert ["cut" in record["measured"]["search"] for record in records()] == [True, False]


@pytest.mark.parametrize("variable", command.MODEL_VARIABLES)
def test_self_chooses_its_generator_as_any_run_does(monkeypatch, variable):
    def chosen(generator=None):
        flags = Namespace(own=True, generator=generator, from_archive=None, mutator=None)
        return command.choose_generator(flags, [])

    assert chosen() == "practice"
    monkeypatch.setenv(variable, "something")
    assert (chosen(), chosen("search")) == ("model", "practice")
