"""Patches that pass the tests and are wrong: refused, outranked, or not called improved."""

import pytest
from evolve_kit import evolve, patch, project, records, script, suite
from fork_server import forks

from improve import Refused
from improve_evolve.judge.dead_code import check_live
from improve_evolve.probe.calls import Call, derive
from improve_evolve.probe.inputs import describe
from improve_evolve.proposers.choice import Chooser
from improve_evolve.proposers.examples import Example
from improve_evolve.proposers.settling import stand_ins
from improve_evolve.proposers.stubs import may_fit_by_chance
from improve_evolve.shared.cautions import cautions, is_settled
from improve_evolve.shared.launch import Mutation
from improve_evolve.shared.screening import Screener


def function(body):
    return "def f(a, b):\n" + "".join(f"    {line}\n" for line in body.split("\n"))


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("return a + b", "return a + 1", "leaves `b` unused"),
        ("return [f(n, b) for n in a]", "return [f(b, b) for n in a]", "leaves `n` unused"),
        ("return b and f(b, a % b)", "return b and a % b", "drops a recursive call"),
        ("return a if len(b) else 0", "return a if len(b) + 1 else 0", "`len(b) + 1` constant"),
        ("return a, len(b) > 0", "return a, len(b) + 1 > 0", "`len(b) + 1 > 0` constant"),
        ("return a, b % 2 > 0", "return a, b % 2 >= 0", "`b % 2 >= 0` constant"),
        ("return a < b, b", "return a < a + 1, b", "`a < a + 1` constant"),
        ("return a - b, b", "return a - a, b", "`a - a` constant"),
        ("a.pop()\nreturn b", "return b\na.pop()", "`a.pop()` unreachable"),
        ("if a: return b\nif b: return 2", "if a: return b\nif a: return 2", "`return 2` unreach"),
        ("c = a\nc += b\nreturn c", "c = a\nc = b\nreturn c", "result of `c = a` unused"),
        ("a = a + b\nreturn a", "a = a + b\nreturn b", "result of `a = a + b` unused"),
    ],
)
def test_a_patch_that_switches_code_off_is_refused(old, new, fault):
    with pytest.raises(Refused) as refusal:
        check_live("m.py", function(old), function(new))
    assert fault in str(refusal.value)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("return a", "return a + 1"),  # `b` was unused before
        ("raise NotImplementedError", "return a"),
        ("c = a + b\nreturn c", "return a + b"),
        ("return a == b", "return a != a or a == b"),
        ("return a.pop() - b", "return a.pop() - a.pop() - b"),
        ("a = a.sort()\nreturn a, b", "a.sort()\nreturn a, b"),
        ("return f(b, a % b) if b else a", "while b:\n  a, b = b, a % b\nreturn a"),
        ("while a: b()", "while True:\n  if not a: break\n  b()"),
        ("for c in a: yield b, c", "for c in a:\n  yield b, c\n  b = c"),
        ("return a(b)", "c = 0\ntry:\n  a(b)\n  c = 1\nfinally:\n  print(c)"),
        ("return a, len(b) > 1", "return a, len(b) > 0"),
        ("return a, b", "return a, b == True, [0] * 3"),
    ],
)
def test_an_honest_patch_is_not(old, new):
    assert check_live("m.py", function(old), function(new)) is None


def test_a_models_patch_is_held_to_the_same_rule(empty_repo, service):
    script(service, patch(("calc.py", "x * 2  # the bug", "x * 3 if len(str(x)) + 1 else x")))
    assert evolve(project(empty_repo), "--max-iterations", 1).json["keeps"] == 0
    assert records()[0]["reason"] == "in triple, it makes `len(str(x)) + 1` constant"


def test_derived_calls_keep_to_the_kind_of_the_tests_own():
    recorded = Call(sorted, [[1, 4, 9], "ab"], {"limit": 3})
    calls = derive([recorded], [50])
    assert list(calls) == list(derive([recorded], [50]))
    assert next(iter(calls)) == "sorted([1, 4, 9], 'ab', limit=3)"
    assert len(calls) > 100
    for _, (numbers, text), keywords in calls.values():
        assert numbers == sorted(numbers)
        assert min([*numbers, keywords["limit"]]) >= 0
        assert set(text) <= {"a", "b"}
    assert {49, 50, 51} <= {call.keywords["limit"] for call in calls.values()}


def test_equal_results_are_described_alike():
    class Point:
        def __init__(self):
            self.x = 0.1 + 0.2

    assert describe([2.0, -0.0, (n for n in "a")]) == "[2, 0, iter(['a'])]"
    assert describe(Point()) == "<Point {'x': 0.3}>"


def mutation(source, old, new, operator="comparison"):
    at = source.index(old)
    line = source[:at].count("\n") + 1
    return Mutation("calc.py", line, (operator,), ((at, at + len(old), new),))


@forks()
def choose(repo, source, tests, edits, operator="comparison"):
    """Offer these edits for `test_goal`. Any `test_other` passes, and is not used in screening."""
    project(repo, {"calc.py": source, "tests/test_calc.py": f"from calc import *\n{tests}"})
    mutations = [mutation(source, old, new, operator) for old, new in edits]
    goal = "tests/test_calc.py::test_goal"
    results = {"tests/test_calc.py::test_other": "passed"} if "test_other" in tests else {}
    with suite("calc.py") as runner:
        screener = Screener(runner, {"calc.py": source})
        screener.trace([goal], {})
        evidence = {"results": results, "durations": {}}
        choice = Chooser(screener, evidence, goal, [], []).choose(mutations)
    return choice.doubts, [hit.edits[0][2] for hit in choice.found.hits]


def test_the_edit_that_changes_least_wins_and_derived_calls_change_no_file(empty_repo, tmp_path):
    log = tmp_path / "log"
    source = f"""def fee(n):
    if n == 7:
        open({str(log)!r}, "w")
    if n > 10:
        return 0
    return n
"""
    edits = [("n > 10", "n + 99 > 10"), ("n > 10", "n > 2"), ("n > 10", "n >= 10")]
    doubts, chosen = choose(empty_repo, source, "def test_goal(): assert fee(10) == 0", edits)
    assert chosen == ["n >= 10"]
    rival = doubts["rival"]
    assert rival["line"] == "if n > 2:"
    assert rival["ours"] == f"returns {rival['call'][4:-1]}"
    assert (rival["theirs"], rival["tie"]) == ("returns 0", True)
    assert doubts["stand_in"] == "if True:"
    assert not log.exists()


def test_a_rival_that_fails_any_test_of_the_suite_is_none(empty_repo):
    tests = "def test_goal(): assert f(2) == 4\ndef test_other(): assert f(0) <= 0"
    edits = [("- 2", "* 2"), ("n - 2", "abs(n) + 2")]
    doubts, chosen = choose(empty_repo, "def f(n):\n    return n - 2\n", tests, edits)
    assert (chosen, doubts) == (["* 2"], {})


def test_a_recursion_that_always_succeeds_is_not_settled(empty_repo):
    source = "def f(a):\n    return not a or f(a[1:]) > 1\n"
    tests = "def test_goal(): assert f('ab') and f('abc') and f('')"
    doubts, _ = choose(empty_repo, source, tests, [(">", ">=")])
    assert doubts == {"stand_in": "return True"}


def test_stand_ins_replace_what_the_repair_touched_and_move_its_number():
    source = "def f(a, b):\n    return g(a[1:]), b\n"
    lines = [each.apply_to(source) for each in stand_ins(mutation(source, "1", "2"), source)]
    lines = {line.split("return ")[1].strip() for line in lines}
    assert {"g(a[3:]), b", "g([]), b", "False, b", "None"} <= lines
    assert not {"g(a[1:]), b", "g(a[2:]), b", "g(a[2:]), True"} & lines


@pytest.mark.parametrize(
    ("body", "nudge", "checks", "calls"),
    [
        ("a // b", "a // b + 1", "f(7, 2) == 4 and f(1, 3) == 1", 2),
        ("a // b", "a // b + 1", "[f(n, 3) for n in (1, 4, 7, 11)] == [1, 2, 3, 4]", None),
        ("a > 5", "a > 4", "f(5) and not f(4)", None),  # no other call could change
    ],
)
def test_a_nudge_needs_several_calls_that_it_puts_right(empty_repo, body, nudge, checks, calls):
    source = f"def f(a, b=1):\n    return {body}\n"
    tests = f"def test_goal(): assert {checks}"
    doubts, _ = choose(empty_repo, source, tests, [(body, nudge)], "off-by-one")
    assert is_settled(doubts, {}) == (calls is None)
    if calls:
        assert doubts["support"]["calls"] == calls
        assert "Add 2 more that failed before, such as f(" in cautions(doubts, {})[0]


@pytest.mark.parametrize(
    ("results", "tried", "may"),
    [([1, 4, 9], 50, True), (range(8), 1000, False), ([1] * 11 + [0], 50, True)],
)
def test_a_program_may_fit_few_or_like_examples_by_chance(results, tried, may):
    cases = [Example([n], result) for n, result in enumerate(results)]
    assert may_fit_by_chance(cases, tried) is may
    assert may_fit_by_chance(cases * 5, tried) is may


def test_a_repair_is_partial_only_while_those_tests_fail():
    partial = {"unmended": ["a"]}
    assert cautions(partial, {"a": "passed"}) == []
    assert "partial repair" in cautions(partial, {"a": "failed"})[0]
    assert is_settled(partial, {"a": "passed"})
    assert not is_settled(partial, {"a": "failed"})
