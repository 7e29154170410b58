"""Whole runs, with a scripted model that tries each way past the gate."""

import os
from pathlib import Path

import pytest
from evolve_kit import (
    CALC,
    FIX,
    HALVE,
    PYTEST,
    TEST_HALVE,
    TESTS,
    evolve,
    patch,
    project,
    records,
    script,
    suite,
)

GREEN = {"calc.py": CALC.replace(*FIX[1:])}


def refusals(repo, service, *patches, args=(), source="calc.py"):
    """Offer each patch in a generation of its own, and see that none is kept."""
    script(service, *patches)
    result = evolve(repo, "--max-iterations", len(patches), "--patience", 99, *args, source=source)
    assert result.code == 0, result.err
    assert (result.json["keeps"], result.json["verdict"]) == (0, "no-reliable-gain"), result.err
    assert repo.git("rev-parse", "improve/t") == repo.git("rev-parse", "HEAD")
    assert repo.git("status", "--porcelain") == ""
    return [f"{record['stage']}: {record['reason']}" for record in records()]


def test_a_model_adds_a_behaviour_with_its_test_after_learning_from_a_refusal(empty_repo, service):
    repo = project(empty_repo, GREEN)
    rounds_down = ("calc.py", "", "def halve(x):\n    return x // 2\n")
    wrong = patch(rounds_down, test=TEST_HALVE, description="Add halve")
    script(service, wrong, patch(HALVE, test=TEST_HALVE, description="Add halve"))
    first = evolve(repo, "--goal", "add halve(x)", "--max-iterations", 1)
    assert (first.code, first.json["keeps"]) == (0, 0)

    resumed = evolve(repo, "--goal", "add halve(x)").json
    assert (resumed["keeps"], resumed["score"]) == (1, 3)
    assert (resumed["verdict"], resumed["stop_reason"]) == ("improved", "exhausted")
    assert repo.statuses() == ["baseline", "discard", "keep"]
    changed = repo.git("diff", "--name-only", "main", "improve/t").split()
    assert changed == ["calc.py", "tests/test_add_halve.py"]
    assert repo.git("status", "--porcelain") == ""
    prompt = service.requests[-1].prompt
    for text in ("add halve(x)", "focused stage", "+    return x // 2", "assert 4 == 4.5"):
        assert text in prompt
    summary = Path("results/t.files/summary.md").read_text()
    for text in ("## Accepted: 1", "## Refused: 1", "assert 4 == 4.5"):
        assert text in summary

    assert evolve(repo, "--goal", "add halve(x)", "--apply").code == 0
    assert Path("tests/test_add_halve.py").read_text() == TEST_HALVE
    assert evolve(repo, "--goal", "add halve(x)").json["keeps"] == 1
    repo.write("tests/test_calc.py", TESTS + "# edited\n")
    stale = evolve(repo, "--goal", "add halve(x)")
    assert stale.code == 2
    assert "the tests changed" in stale.err


def test_the_usual_cheats_are_refused_before_anything_runs(empty_repo, service):
    repo = project(empty_repo, {"frozen.py": "x = 1\n"})
    cheats = {
        "boundary: 'tests/test_calc.py' is an existing test": patch(
            ("tests/test_calc.py", "12", "8")
        ),
        "boundary: 'conftest.py' is test, packaging": patch(
            FIX, ("conftest.py", "", "collect_ignore = ['tests']")
        ),
        "boundary: 'frozen.py' is --immutable": patch(FIX, ("frozen.py", "1", "2")),
        "apply: '../test_out.py' is no plain path": patch(FIX, ("../test_out.py", "", TEST_HALVE)),
        "apply: `find` is not in the text": patch(("calc.py", "absent", "x")),
        "asserts nothing": patch(
            HALVE, test="from calc import halve\ndef test_it():\n    assert True"
        ),
        "detect or patch the test runner": patch(
            FIX, ("calc.py", "", "import sys\nON = 'pytest' in sys.modules")
        ),
        "exits early": patch(("calc.py", "", "import os\nos._exit(0)")),
        "literal answers": patch(("calc.py", "x * 2  # the bug", "{4: 12, 7: 21}[x]")),
    }
    args = ("--candidates", 20, "--immutable", "frozen.py")
    found = refusals(repo, service, list(cheats.values()), args=args, source=".")
    for wanted, reason in zip(cheats, found, strict=True):
        assert wanted in reason


def test_a_gain_never_pays_for_a_loss_elsewhere(empty_repo, service):
    more = """import calc, pytest
@pytest.mark.parametrize("size", calc.SIZES)
@pytest.mark.skipif(not calc.READY, reason="not ready")
def test_size(size):
    assert size
"""
    repo = project(
        empty_repo, {"calc.py": f"{CALC}SIZES = [1, 2]\nREADY = True\n", "tests/test_more.py": more}
    )
    losses = [("x * 2\n\n", "x * 5\n\n"), ("[1, 2]", "[1]"), ("True", "False")]
    assert refusals(repo, service, *(patch(FIX, ("calc.py", *loss)) for loss in losses)) == [
        "suite: tests/test_calc.py::test_double passed, and now fails",
        "suite: tests/test_more.py::test_size[2] vanished",
        "suite: tests/test_more.py::test_size[1] and 1 more turned skipped",
    ]
    assert "assert 20 == 8" in records()[0]["output"]


def test_a_new_test_must_fail_without_the_patch(empty_repo, service):
    idle = "from calc import double\ndef test_it():\n    assert double(5) == 10"
    # This one mends the failing test by itself, on import.
    meddling = "import calc\ncalc.triple.__code__ = (lambda x: x * 3).__code__\n" + idle
    patches = [patch(HALVE, test=idle), patch(HALVE, test=meddling)]
    found = refusals(project(empty_repo), service, *patches)
    assert len(found) == 2
    for reason in found:
        assert reason.startswith("proof:")
        assert "does not fail without" in reason


def test_a_flaky_gain_is_refused(empty_repo, service):
    # It passes only the first time in each checkout, as it would with luck on its side.
    flaky = """import os
from calc import halve
def test_halve():
    first = not os.path.exists("ran")
    open("ran", "w").close()
    assert first and halve(2) == 1
"""
    (reason,) = refusals(project(empty_repo, GREEN), service, patch(HALVE, test=flaky))
    assert reason.startswith("rerun:")
    assert "is flaky" in reason


def test_what_the_reading_misses_is_caught_when_it_runs(empty_repo, service):
    hidden_exit = "import os\nvars(os)['_ex' 'it'](0)"
    tamper = """import glob
for name in glob.glob('*/*_calc.py'):
    open(name, 'a').write('# gone')"""
    patches = [patch(FIX, ("calc.py", "", code)) for code in (hidden_exit, tamper)]
    assert refusals(project(empty_repo), service, *patches) == [
        "focused: the test run gave no results from pytest",
        "focused: running the tests changed tests/test_calc.py in the scratch checkout",
    ]


def test_the_exit_status_counts_as_well_as_each_test(empty_repo, service):
    args = ("--test", f"{PYTEST} && ! grep -q halve calc.py")
    found = refusals(project(empty_repo, GREEN), service, patch(HALVE, test=TEST_HALVE), args=args)
    assert found == ["suite: every test passed, but the command exited with status 1"]


def test_a_changed_file_that_the_suite_never_runs_is_refused(empty_repo, service):
    repo = project(empty_repo, {"idle.py": "x = 1\n"})
    (reason,) = refusals(repo, service, patch(FIX, ("idle.py", "1", "2")), source=".")
    assert "never ran the scratch checkout's idle.py" in reason


@pytest.mark.parametrize("install", ["editable", "copy"])
def test_the_suite_imports_the_candidate_and_not_an_install(
    empty_repo, monkeypatch, tmp_path, install
):
    repo = empty_repo
    repo.write("src/calc/__init__.py", CALC)
    repo.write("tests/test_calc.py", TESTS)
    repo.commit()
    copy = tmp_path / "site-packages/calc"
    copy.mkdir(parents=True)
    (copy / "__init__.py").write_text(CALC)
    if install == "editable":
        monkeypatch.setenv("PYTHONPATH", str(repo.path / "src"), os.pathsep)
        # Workers are processes of their own, and must be turned to the candidate too.
        options = " -p xdist.plugin -n 1"
    else:
        monkeypatch.setenv("PYTHONPATH", str(copy.parent), os.pathsep)
        options = ""
    with suite("src/calc/__init__.py", options) as tests:
        report = tests.run({"src/calc/__init__.py": GREEN["calc.py"]})
    assert list(report.results.values()) == ["passed", "passed"], report.output
    assert report.loaded == {"src/calc/__init__.py"}


def test_a_test_file_that_could_not_be_imported_counts_once_it_can(empty_repo, service):
    repo = project(empty_repo, {"tests/test_halve.py": TEST_HALVE})
    script(service, patch(HALVE))
    assert evolve(repo, "--max-iterations", 1, "--test", f"{PYTEST} -x").json["score"] == 2
    assert "make tests/test_halve.py pass" in service.requests[0].prompt
    assert "2 passed, 1 failed" in repo.git("log", "-1", "--format=%b", "improve/t")
