"""The benchmarks: their tasks are sound, hidden cases decide, and the statistics are modest."""

import itertools
from collections import Counter
from dataclasses import replace
from random import Random

import pytest
from fork_server import forks

from improve import RunFailed
from improve_evolve import cli
from improve_evolve.generator.programs import Space, key_of
from improve_evolve.lab import capabilities, compose, curriculum, tables
from improve_evolve.lab.attempt import Knowledge, Result, attempt
from improve_evolve.lab.cases import (
    HIDDEN,
    Case,
    define,
    load,
    make_task,
    meets,
    pose,
    standard_library,
)
from improve_evolve.lab.evolutionary import Evolutionary
from improve_evolve.lab.margins import margin
from improve_evolve.lab.plan import Plan
from improve_evolve.shared.records import Record

TASKS = {task.name: task for task in load("capabilities")}
UNSEEN = load("unseen")


def solved(name, candidates=10, kept="def"):
    record = Record(1, "", "", measured={"search": {"candidates": candidates}})
    return Result(pose(TASKS[name], 0), record, 0, kept)


def test_there_are_five_families_and_nothing_unseen_is_trained_on():
    families = Counter(task.family for task in TASKS.values())
    assert families == {"algorithm": 7, "symbolic": 7, "grid": 7, "planning": 7, "repair": 7}
    assert not {task.name for task in UNSEEN} & TASKS.keys()
    assert len(list(standard_library())) >= 10


@pytest.mark.parametrize(
    "task", [*TASKS.values(), *UNSEEN, *standard_library()], ids=lambda task: task.name
)
def test_a_task_is_sound_and_no_single_primitive_answers_it(task):
    problem = pose(task, 1)
    assert problem == pose(task, 1)
    assert problem.hidden != pose(task, 2).hidden
    assert not [case for case in problem.hidden if case in problem.public]
    assert problem.failing
    assert not any(meets(define(problem.start), case) for case in problem.failing)
    assert compose.degenerate(problem, []) == ""
    if task.is_repair:
        return
    space = Space(task.parameters, [list(case) for case in problem.hidden])
    leaves = [*space.parameters.values(), *space.constants.values()]
    fitting = [primitive for primitive in space.primitives if primitive.result == space.goal]
    for primitive in fitting:
        for columns in itertools.product(leaves, repeat=len(primitive.arguments)):
            if outcome := space.run(primitive, columns):
                _, key = outcome
                assert key != key_of(space.wanted), primitive


@forks()
def test_capabilities_reports_each_task(empty_repo, monkeypatch):
    monkeypatch.setattr(capabilities, "load", lambda name: [TASKS["turn_right"]])
    result = empty_repo.run("capabilities", "--seed", 4, "--json", main=cli.main)
    (task,) = result.json["tasks"]
    assert (result.code, result.json["solved"], result.json["total"]) == (0, 1, 1)
    assert (task["public_pass"], task["hidden_transfer"], task["regressions"]) == (True, 1, 0)
    assert set(task["primitives_reused"]) == {"transpose", "reverse"}
    assert task["candidates_tried"] > 1
    assert [path.name for path in empty_repo.path.iterdir()] == [".git"]


@forks()
def test_a_program_that_fits_only_public_cases_is_refused_and_its_counterexamples_become_public():
    problem = replace(pose(TASKS["spread"], 0), failing=[Case([[0, 3]], 3), Case([[5, 0, 1]], 5)])
    result = attempt(problem, Knowledge())
    assert (result.kept, result.public_pass) == ("", True)
    assert (result.record.stage, result.record.output) == ("hidden", "")
    assert result.record.reason == f"it passes {sum(result.hidden)} of {HIDDEN} hidden cases"
    again = compose.from_refusal(result, "1")
    first_missed = problem.hidden[result.hidden.index(False)]
    assert first_missed in again.public
    assert first_missed not in again.hidden


@forks()
def test_an_attempt_that_changes_its_tree_ends_the_benchmark():
    def vandal(problem, box, records, budget):
        (records.run.root / "stray.txt").write_text("")
        return lambda champion, n: []

    with pytest.raises(RunFailed, match="did not leave its tree as it was"):
        attempt(pose(TASKS["spread"], 0), Knowledge(), 1, vandal)


@forks()
def test_a_task_beyond_generation_0_is_solved_later_at_the_same_budget(monkeypatch):
    monkeypatch.setattr(curriculum, "NEW_TASKS", 0)
    monkeypatch.setattr(curriculum.Pace, "after", lambda self, new: self)
    tasks = [TASKS["differences"], TASKS["widest_gap"]]
    first, second = curriculum.teach(tasks, seed=0, generations=1, pace=curriculum.Pace(4000, 1))
    assert [task["solved"] for task in first["tasks"]] == [True, False]
    assert (second["beyond_generation_0"], second["budget"]) == (["widest_gap"], 4000)
    assert "differences()" in second["tasks"][0]["primitives_reused"]


@pytest.mark.parametrize(
    ("body", "inputs", "fault"),
    [
        ("list(values)", "numbers(2, 6, 0, 9)", "a no-op solves it"),
        ("len(values) * 0", "numbers(2, 6, 0, 9)", "a constant solves it"),
        (
            "abs(min(values) - max(values))",
            "numbers(2, 6, 0, 9)",
            "no hidden case tells it from a known function",
        ),
        ("sum(values)", "numbers(1, 3, 0, 1)", "too few distinct cases"),
        ("sum(values)", "numbers(2, 6, 0, 9)", ""),
    ],
)
def test_degenerate_tasks_are_rejected(body, inputs, fault):
    task = make_task("new", f"[{inputs}]", f"def f(values):\n    return {body}\n")
    known = [TASKS["fewest_jumps"], TASKS["spread"]]  # the first can hang
    assert compose.degenerate(pose(task, 0), known) == fault


def test_chains_that_undo_themselves_or_repeat_another_are_not_set(monkeypatch):
    monkeypatch.setattr(compose, "TRIES", 20)
    library = [solved("half_turn"), solved("turn_right")]
    known = [result.problem.task for result in library]
    rejected = Counter()
    (problem,) = compose.from_keeps(library, known, 2, "0", rejected)
    assert set(problem.task.family.split(" | ")) == {"half_turn", "turn_right"}
    assert set(rejected) == {"a no-op solves it", "no hidden case tells it from a known function"}


def test_a_chain_whose_results_swell_is_not_set(monkeypatch):
    monkeypatch.setattr(compose, "TRIES", 20)
    rejected = Counter()
    assert list(compose.from_keeps([solved("unfold")], [], 30, "0", rejected)) == []
    assert list(rejected) == ["some result is undefined or huge"]


def test_results_set_the_next_budget_and_difficulty():
    pace = curriculum.Pace(curriculum.PROGRAMS, 3)
    unit = curriculum.PROGRAMS // 5
    easy = solved("spread", unit)
    failed = solved("spread", kept="")
    assert pace.after([easy, easy, failed]) == (2 * unit, 4)
    assert pace.after([easy, failed]) == (2 * unit, 3)
    assert pace.after([failed]) == (2 * curriculum.PROGRAMS, 2)


@pytest.mark.parametrize(
    ("leads", "verdict"),
    [
        ([1, 2] * 10, "win"),
        ([-1, -2] * 10, "loss"),
        ([1, -1] * 10, "no clear difference"),
        ([1] + [0] * 19, "no clear difference"),
        ([0.1] * 20, "degenerate"),
        ([0] * 20, "identical"),
        ([1, 2] * 9, "too few seeds"),
    ],
)
def test_a_win_needs_an_interval_that_clears_zero_and_has_width(leads, verdict):
    theirs = [Random(at).random() for at in range(len(leads))]
    found = margin([a + b for a, b in zip(leads, theirs, strict=True)], theirs)
    assert (found.verdict, found.mean) == (verdict, pytest.approx(sum(leads) / len(leads)))
    assert found.low <= round(found.mean, 9) <= found.high


def test_the_comparison_pairs_by_seed_and_shows_losses():
    def row(seed, arm, extra):
        measures = {"solved": 3 * seed + extra, "candidates": 100 + extra, "refusals": 1}
        return tables.Row("c", seed, arm, budget=1, seconds=0, outcomes="", **measures)

    rows = []
    for seed in range(20):
        rows += [row(seed, "full", 0), row(seed, "rival", 1 + seed % 2)]
    text = tables.comparison(Plan(), rows, tables.aggregate(rows))
    assert "| c | rival | 30.0 | 316.8 | -1.5 (-1.7 to -1.3) | 0.3 | loss |" in text
    assert "| c | rival | 101.5 | 0.3 | -1.5 (-1.7 to -1.3) | 0.3 | win |" in text
    assert "refused 40 patches" in text


@forks()
def assert_the_rival_solves(problem):
    result = attempt(problem, Knowledge(), 5000, Evolutionary)
    assert result.kept, result.record
    assert all(result.hidden), result.record
    assert 0 < result.candidates <= 5000


def test_the_evolutionary_rival_can_mend():
    source = "def f(a, b):\n    return a * b, a / 8\n"
    problem = pose(make_task("repair", "numbers(2, 2, -9, 9)", source), 0)
    broken = source.replace("*", "+")
    assert_the_rival_solves(replace(problem, start=broken, failing=problem.public, passing=[]))


def test_the_evolutionary_rival_can_write():
    source = "def f(a, b):\n    return abs(a - b)\n"
    assert_the_rival_solves(pose(make_task("algorithm", "numbers(2, 2, -9, 9)", source), 0))
