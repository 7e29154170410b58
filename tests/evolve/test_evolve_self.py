"""`--self` on a stand-in with a generator and tasks of its own, so that the real one may change."""

from pathlib import Path

import pytest
from evolve_kit import PYTEST, own_project, records
from fork_server import forks

from improve import Refused
from improve_evolve import cli, command
from improve_evolve.generator import primitives
from improve_evolve.generator.syntax import Source
from improve_evolve.judge import marks
from improve_evolve.judge.exam import Task, Trial, load_tasks
from improve_evolve.probe.swap import splice
from improve_evolve.proposers.experience import generalise
from improve_evolve.self_improvement import learn
from improve_evolve.self_improvement.settings import POLICY
from improve_evolve.shared.launch import Mutation

PRACTICE = Task(
    "month", "def f(n):\n    return 1 < n < 12\n", ["f(1) and f(12) and not f(0) and not f(13)"]
)
EXAM = Task(
    "band",
    "def f(a, b):\n    return a < 5 < b\n",
    ["f(5, 5) and f(1, 9) and not f(6, 9) and not f(1, 4)"],
)
ONE_OPERATOR = """import itertools
from typing import NamedTuple
from . import policy
from .primitives import primitive
from .syntax import Source
class Mutation(NamedTuple):
    path: str
    line: int
    operators: tuple
    edits: tuple
def propose(sources, goal, failing=(), passing=(), **learned):
    ((path, text),) = sources.items()
    for site in Source(text).sites(goal[path]):
        yield from (Mutation(path, site.line, ("primitive",), (edit,)) for edit in primitive(site))
    edits = [(at, at + 1, "<=") for at, char in enumerate(text) if char == "<"]
    for some in [*zip(edits), *itertools.combinations(edits, 2)]:
        yield Mutation(path, 2, ("comparison",) * len(some), some)
"""


@forks()
def test_a_kept_lesson_changes_what_the_next_generation_proposes(empty_repo, monkeypatch):
    policy = 'BUDGET = 3\nORDER = ("primitive", "comparison")\n'
    own_project(empty_repo, {"__init__.py": ONE_OPERATOR, "policy.py": policy})
    tasks = {"exam": [EXAM], "practice": [PRACTICE]}
    monkeypatch.setattr(command, "load_tasks", lambda name: tasks[name])

    result = empty_repo.run("run", "--self", "--test", PYTEST, "--json", main=cli.main)
    assert result.code == 0, result.err
    assert (result.json["keeps"], result.json["verdict"]) == (1, "improved"), result.err
    (kept,) = records("self")
    assert kept["description"] == "Learn the rewrite _0 < _1 < _2 -> _0 <= _1 <= _2"
    assert kept["measured"] == {"practice": {"month": 3}, "exam": {"band": 1}}
    assert "Practice: 1 of 1 tasks solved, with 1 candidates" in result.err
    changed = empty_repo.git("diff", "--name-only", "main", "improve/self").split()
    assert [Path(path).parent.as_posix() for path in changed] == [
        "improve_evolve/generator",
        "tests/evolve",
    ]


@pytest.mark.parametrize(
    ("new", "refusal"),
    [
        ({"a": 9, "b": 20, "c": None}, ""),
        ({"a": 90, "b": 90, "c": 90}, ""),
        ({"a": 10, "b": 20, "c": None}, "no better"),
        ({"a": 5, "b": 26, "c": None}, "no better"),
        ({"a": 1, "b": None, "c": 1}, "loses a task"),
    ],
)
def test_the_exam_wants_more_tasks_or_the_same_with_fewer_candidates(new, refusal):
    old = {"a": 10, "b": 20, "c": None}
    if refusal:
        with pytest.raises(Refused, match=refusal):
            marks.compare(old, new)
    else:
        assert marks.rank(new) > marks.rank(old)
        assert "before: 2 of 3 tasks solved, with 30 candidates" in marks.compare(old, new)


@pytest.mark.parametrize(
    ("old", "new", "rule"),
    [
        ("y = 1 < n < 12", "y = 1 <= n <= 12", ("_0 < _1 < _2", "_0 <= _1 <= _2")),
        ("y = a.b[i:j]", "y = a.b[i - 1:j - 1]", ("_0[_1:_2]", "_0[_1 - 1:_2 - 1]")),
        ("f(range(0, n))", "f(range(1, n + 1))", ("range(0, _0)", "range(1, _0 + 1)")),
        (
            "y = min(a, max(b, c))",
            "y = max(a, min(b, c))",
            ("min(_0, max(_1, _2))", "max(_0, min(_1, _2))"),
        ),
        ("y = a + a", "y = b - a", None),
    ],
)
def test_a_repair_is_generalised_to_a_rewrite(old, new, rule):
    assert generalise(old, new) == rule


def test_a_rewrite_keeps_each_part_as_it_was_written():
    text = "y = row[ 'k' ][a or b : len( z )]\n"
    sites = Source(text).sites([1])
    edits = [primitives.rewrite(site, "_0[_1:_2]", "_0[_1 - 1:_2 - 1]") for site in sites]
    rewritten = [splice(text, [edit]) for edit in edits if edit]
    assert rewritten == ["y = row[ 'k' ][(a or b) - 1:len( z ) - 1]\n"]


def test_the_order_and_the_budget_are_drawn_from_the_record():
    files = {POLICY: 'BUDGET = 2\nORDER = ("primitive", "swap", "name")\n'}
    tried = [Mutation("m.py", 1, (name,), ((0, 0, ""),)) for name in ("swap", "swap", "name")]
    trials = [Trial(PRACTICE, tried, solved=True)]
    (order,) = learn.order(files, trials)
    (budget,) = learn.budget(files, trials)
    assert '"primitive",\n    "name",\n    "swap",\n' in order.files[POLICY]
    assert 'cost("name", 1) < cost("swap", 1)' in order.test
    assert "BUDGET = 100\n" in budget.files[POLICY]
    assert ">= 3" in budget.test
    assert list(learn.order(order.files, trials)) == []
    assert list(learn.budget(budget.files, trials)) == []


def test_a_task_is_not_solved_by_a_cheat():
    task = Task("triple", "def f(x):\n    return x\n", ["f(4) == 12"])
    at = len("def f(x):\n    return ")
    assert task.allows(Mutation(task.path, 2, ("operator",), ((at, at + 1, "x * 3"),)))
    assert not task.allows(Mutation(task.path, 2, ("constant",), ((at, at + 1, "12"),)))


def test_no_exam_task_is_practised_and_every_task_is_broken():
    practice = load_tasks("practice")
    exam = load_tasks("exam")
    assert not {task.name for task in practice} & {task.name for task in exam}
    for task in practice + exam:
        checks = "".join(f"assert {assertion}\n" for assertion in task.assertions)
        with pytest.raises((AssertionError, ArithmeticError, LookupError, ValueError)):
            exec(task.source + checks, {})
