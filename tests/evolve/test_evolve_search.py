import ast
import bisect
import calendar
import itertools
import random
import textwrap
from contextlib import suppress
from pathlib import Path

import pytest
from evolve_kit import evolve, project, records, suite
from fork_server import forks

from improve_evolve.generator import policy, propose
from improve_evolve.probe.swap import splice
from improve_evolve.shared.launch import Mutation
from improve_evolve.shared.screening import Screener


def edited(source, most=5000):
    """What the generator makes of a source, every line of which is suspect."""
    lines = list(range(1, source.count("\n") + 1))
    found = itertools.islice(propose({"m.py": source}, {"m.py": lines}), most)
    return [splice(source, mutation.edits) for mutation in found]


@pytest.mark.parametrize(
    ("bug", "repair"),
    [
        ("return (a) - (b)  # größer", "return (a) + (b)  # größer"),
        ("return 'é' * a  <  b", "return 'é' * a  <=  b"),
        ("return a not in b", "return a in b"),
        ("return a and b", "return a or b"),
        ("return a * b", "return (a - 1) * b"),
        ("return a[b + 1]", "return a[b]"),
        ("return divmod( a,b )", "return divmod( b,a )"),
        ("return a % a", "return a % b"),
        ("return a.low + a.low * a.high", "return a.low + a.high * a.high"),
        ("return min(a)", "return max(a)"),
        ("return a.rstrip()", "return a.strip()"),
        ("return sorted(a, reverse=True)", "return sorted(a, reverse=False)"),
        ("return not a", "return a"),
        ("return a - b", "return abs(a - b)"),
        ("return a / b", "if not b:\r\n\t\treturn 0\r\n\treturn a / b"),
    ],
)
def test_each_kind_of_repair_is_proposed_with_the_rest_of_the_file_untouched(bug, repair):
    frame = "# A comment.\r\ndef f(a, b):\r\n\t{}\r\n"
    assert frame.format(repair) in edited(frame.format(bug))


def test_edits_to_real_code_keep_its_comments_and_nearly_always_parse():
    chance = random.Random(0)
    parsed = 0
    total = 0
    for module in (bisect, calendar, textwrap):
        source = Path(module.__file__).read_text()
        lines = chance.sample(range(1, source.count("\n")), 60)
        found = list(itertools.islice(propose({"m.py": source}, {"m.py": lines}), 1500))
        for mutation in chance.sample(found, 15):
            text = splice(source, mutation.edits)
            assert text != source
            assert text.count("#") == source.count("#")
            total += 1
            with suppress(SyntaxError):
                ast.parse(text)
                parsed += 1
    assert parsed >= 0.9 * total


def test_a_line_that_only_failing_tests_run_is_tried_before_one_that_all_run():
    source = "def f(a, b):\n    c = a + b\n    return c + a\n"
    found = propose({"m.py": source}, {"m.py": [2, 3]}, [], [{"m.py": [2]}] * 5)
    assert next(found).line == 3
    assert policy.cost("comparison", 1) < policy.cost("comparison", 0.5)


def test_search_takes_a_project_from_red_to_green(empty_repo):
    source = "def larger(a, b):\r\n    return a if a < b else b  # either, on a tie\r\n"
    tests = """from calc import larger
def test_it():
    assert (larger(1, 2), larger(5, 3)) == (2, 5)
"""
    repo = project(empty_repo, {"calc.py": source, "tests/test_calc.py": tests})
    outcome = evolve(repo).json
    assert (outcome["baseline"], outcome["score"]) == (0, 1)
    assert (outcome["verdict"], outcome["calls"]) == ("improved", 0)
    mended = repo.git("show", "improve/t:calc.py", binary=True).decode()
    assert mended.startswith("def larger(a, b):\r\n    return ")
    assert mended.endswith("  # either, on a tie\r\n")
    names = {}
    exec(mended, names)
    assert names["larger"](-4, 9) == names["larger"](9, 8) == 9
    assert repo.git("status", "--porcelain") == ""
    assert records()[0]["measured"]["search"]["candidates"] > 0


@forks()
def test_screening_outlives_endless_edits_and_sees_constants_caches_and_regressions(empty_repo):
    source = """from functools import cache
LIMIT = 9
@cache
def steps(n):
    count = 0
    while n > 0:
        n -= 2
        count += 1
    return count
"""
    tests = """from calc import LIMIT, steps
def test_steps():
    assert steps(4) == 4
def test_one_step():
    assert steps(1) == 1
def test_limit():
    assert (LIMIT, steps(0)) == (10, 0)
"""

    def edit(old, new):
        at = source.index(old)
        line = source[:at].count("\n") + 1
        return Mutation("calc.py", line, ("test",), ((at, at + len(old), new),))

    project(empty_repo, {"calc.py": source, "tests/test_calc.py": tests})
    goal = "tests/test_calc.py::test_steps"
    passing = "tests/test_calc.py::test_one_step"
    limit = "tests/test_calc.py::test_limit"
    for_steps = [
        edit("-=", "+="),
        edit("n -= 2", "n -= ("),
        edit("+= 1", "+= 2"),
        edit("-= 2", "-= 1"),
    ]
    for_limit = [edit("9", "8"), edit("9", "10")]
    with suite("calc.py") as runner:
        screener = Screener(runner, {"calc.py": source})
        screener.trace([goal, passing, limit], {})
        found = screener.screen({goal: for_steps, limit: for_limit}, passing=[passing])
    assert screener.lines[limit] == {"calc.py": [5, 6, 9]}
    assert found[goal].hits == [for_steps[-1]]
    assert found[limit].hits == [for_limit[-1]]
    assert "LIMIT = 10" in "".join(edited(source))


def test_a_goal_that_was_searched_in_vain_is_recorded_and_not_searched_again(empty_repo):
    tests = "import calc\ndef test_it():\n    assert calc.f() == 'other'\n"
    repo = project(empty_repo, {"calc.py": "def f():\n    return 1\n", "tests/test_calc.py": tests})
    assert "none mends it" in evolve(repo).err
    second = evolve(repo)
    assert "Searched" not in second.err
    assert second.code == 0
    assert (second.json["stop_reason"], second.json["verdict"]) == ("exhausted", "no-reliable-gain")
    (record,) = records()
    assert (record["goal"], record["outcome"]) == ("tests/test_calc.py::test_it", "unsolved")
