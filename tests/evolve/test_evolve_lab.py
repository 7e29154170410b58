"""The benchmarks: their tasks are sound, their hidden cases decide, and their statistics claim no more than they may."""

import itertools
import json
import marshal
from collections import Counter
from dataclasses import replace
from random import Random

import pytest
from improve_evolve import cli
from improve_evolve.generator.programs import Space
from improve_evolve.lab import attempt, capabilities, compose, curriculum, experiment
from improve_evolve.lab.attempt import Knowledge, Result
from improve_evolve.lab.cases import HIDDEN, Case, define, load, make_task, meets, pose, standard_library
from improve_evolve.lab.margins import margin
from improve_evolve.shared.records import Record

from improve import RunFailed

TASKS = {task.name: task for task in load("capabilities")}
UNSEEN = load("unseen")


def solved(name, candidates=10, kept="def"):
    return Result(pose(TASKS[name], 0), Record(1, "", "", measured={"search": {"candidates": candidates}}), 0, kept)


def test_there_are_five_families_and_nothing_unseen_is_trained_on():
    assert Counter(task.family for task in TASKS.values()) == dict.fromkeys(["algorithm", "symbolic", "grid", "planning", "repair"], 7)  # fmt: skip
    assert not {task.name for task in UNSEEN} & TASKS.keys()
    assert len(list(standard_library())) >= 10


@pytest.mark.parametrize("task", [*TASKS.values(), *UNSEEN, *standard_library()], ids=lambda task: task.name)
def test_a_task_is_sound_and_no_single_primitive_answers_it(task):
    problem = pose(task, 1)
    assert problem == pose(task, 1) and problem.hidden != pose(task, 2).hidden
    assert not [case for case in problem.hidden if case in problem.public]
    assert not any(meets(define(problem.start), case) for case in problem.failing) and problem.failing
    assert compose.degenerate(problem, []) == ""
    if not task.source:
        space = Space(task.parameters, [list(case) for case in problem.hidden])
        leaves, wanted = [*space.parameters.values(), *space.constants.values()], marshal.dumps(space.wanted, 2)
        for primitive in (primitive for primitive in space.primitives if primitive.result == space.goal):
            for columns in itertools.product(leaves, repeat=len(primitive.arguments)):
                assert (space.run(primitive, columns) or [0, 0])[1] != wanted, primitive


def test_capabilities_reports_each_task(empty_repo, monkeypatch):
    monkeypatch.setattr(capabilities, "load", lambda name: [TASKS["turn_right"]])
    result = empty_repo.run("capabilities", "--seed", 4, "--json", main=cli.main)
    (task,) = result.json["tasks"]
    assert (result.code, result.json["solved"], result.json["total"]) == (0, 1, 1)
    assert (task["public_pass"], task["hidden_transfer"], task["regressions"]) == (True, 1, 0)
    assert set(task["primitives_reused"]) == {"transpose", "reverse"} and task["candidates_tried"] > 1
    assert [path.name for path in empty_repo.path.iterdir()] == [".git"]


def test_a_program_that_fits_only_the_public_cases_is_refused_and_its_counterexamples_become_public():
    problem = replace(pose(TASKS["spread"], 0), failing=[Case([[0, 3]], 3), Case([[5, 0, 1]], 5)])
    result = attempt.attempt(problem, Knowledge())
    assert (result.kept, result.public_pass, result.record.stage, result.record.output) == ("", True, "hidden", "")
    assert result.record.reason == f"it passes {sum(result.hidden)} of {HIDDEN} hidden cases"
    again, first = compose.from_refusal(result, "1"), problem.hidden[result.hidden.index(False)]
    assert first in again.public and first not in again.hidden


def test_an_attempt_that_changes_its_tree_ends_the_benchmark():
    def vandal(problem, box, records, budget):
        (records.run.root / "stray.txt").write_text("")
        return lambda champion, n: []

    with pytest.raises(RunFailed, match="did not leave its tree as it was"):
        attempt.attempt(pose(TASKS["spread"], 0), Knowledge(), 1, vandal)


def test_a_task_beyond_generation_0_is_solved_later_at_the_same_budget(monkeypatch):
    monkeypatch.setattr(curriculum, "NEW_TASKS", 0)
    monkeypatch.setattr(curriculum.Pace, "after", lambda self, new: self)
    first, second = curriculum.teach([TASKS["differences"], TASKS["widest_gap"]], 0, 1, curriculum.Pace(4000, 1))
    assert [task["solved"] for task in first["tasks"]] == [True, False]
    assert (second["beyond_generation_0"], second["budget"]) == (["widest_gap"], 4000)
    assert "differences()" in second["tasks"][0]["primitives_reused"]


@pytest.mark.parametrize(
    ("body", "inputs", "fault"),
    [
        ("list(values)", "numbers(2, 6, 0, 9)", "a no-op solves it"),
        ("len(values) * 0", "numbers(2, 6, 0, 9)", "a constant solves it"),
        ("abs(min(values) - max(values))", "numbers(2, 6, 0, 9)", "no hidden case tells it from a known function"),
        ("sum(values)", "numbers(1, 3, 0, 1)", "too few distinct cases"),
        ("sum(values)", "numbers(2, 6, 0, 9)", ""),
    ],
)
def test_degenerate_tasks_are_rejected(body, inputs, fault):
    task = make_task("new", f"[{inputs}]", f"def f(values):\n    return {body}\n")
    assert compose.degenerate(pose(task, 0), [TASKS["fewest_jumps"], TASKS["spread"]]) == fault  # the first can hang


def test_chains_that_undo_themselves_or_repeat_another_are_not_set(monkeypatch):
    monkeypatch.setattr(compose, "TRIES", 20)
    library, rejected = [solved("half_turn"), solved("turn_right")], Counter()
    problems = list(compose.from_keeps(library, [result.problem.task for result in library], 2, "0", rejected))
    assert [set(problem.task.family.split(" | ")) for problem in problems] == [{"half_turn", "turn_right"}]
    assert set(rejected) == {"a no-op solves it", "no hidden case tells it from a known function"}


def test_a_chain_whose_results_swell_is_not_set(monkeypatch):
    monkeypatch.setattr(compose, "TRIES", 20)
    assert list(compose.from_keeps([solved("unfold")], [], 30, "0", rejected := Counter())) == []
    assert list(rejected) == ["some result is undefined or huge"]


def test_results_set_the_next_budget_and_difficulty():
    pace, unit = curriculum.Pace(curriculum.PROGRAMS, 3), curriculum.PROGRAMS // 5
    easy, failed = solved("spread", unit), solved("spread", kept="")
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
    runs = [
        {"cell": "c", "seed": seed, "arm": arm, "solved": 3 * seed + extra, "candidates": 100 + extra, "refusals": 1}
        for seed in range(20)
        for arm, extra in (("full", 0), ("rival", 1 + seed % 2))
    ]
    text = experiment.comparison(experiment.Plan(), runs, list(experiment.aggregate(runs)))
    assert "| c | rival | 30.0 | 316.8 | -1.5 (-1.7 to -1.3) | 0.3 | loss |" in text
    assert "| c | rival | 101.5 | 0.3 | -1.5 (-1.7 to -1.3) | 0.3 | win |" in text
    assert "refused 40 patches" in text


@pytest.mark.parametrize(
    ("source", "start"),
    [
        ("def f(a, b):\n    return a * b, a / 8\n", "def f(a, b):\n    return a + b, a / 8\n"),
        ("def f(a, b):\n    return abs(a - b)\n", None),
    ],
)
def test_the_evolutionary_rival_can_mend_and_write(source, start):
    task = make_task("repair" if start else "algorithm", "numbers(2, 2, -9, 9)", source)
    problem = pose(task, 0)
    problem = replace(problem, start=start, failing=problem.public, passing=[]) if start else problem
    result = attempt.attempt(problem, Knowledge(), 5000, experiment.evolutionary)
    assert result.kept and all(result.hidden) and 0 < result.candidates <= 5000, json.dumps(vars(result.record))
