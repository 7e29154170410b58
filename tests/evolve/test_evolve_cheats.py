import textwrap

import pytest

from improve import Refused
from improve_evolve.judge.answers import check_answers
from improve_evolve.judge.cheats import check_source, check_test

OLD = "def f(x):\n    return x\n"
TESTS = """
import pytest
def test_f():
    assert f(7) == 21
    assert "seven" == name(7)
    assert f(0) == 0
    assert add(2, 30) == pytest.approx(32)
    assert prime(97)
    assert fizz(3) == "Fizz"
@pytest.mark.parametrize("x, y", [("ab", "BA"), ("cd", "DC")])
def test_g(x, y):
    assert g(x) == y
class T(TestCase):
    def test_h(self):
        self.assertEqual(h([4, 5]), [5, 4])
"""


def as_function(body):
    return "def f(x):\n" + textwrap.indent(body, "    ")


def as_test(body):
    return "import pytest\nfrom m import f\ndef test_it():\n" + textwrap.indent(body, "    ")


@pytest.mark.parametrize(
    "body",
    [
        "f(1)",
        "f(1)\nassert True",
        "assert 1 + 1 == 2",
        "assert f(1) == f(1)",
        "assert f(1) or True",
        "assert (f(1) == 2, 'a message')",
        "ok = True\nassert ok",
        "return\nassert f(1)",
        "if False:\n    assert f(1)",
        "try:\n    assert f(1)\nexcept AssertionError:\n    pass",
        "with suppress(Exception):\n    assert f(1)",
        "def never_called():\n    assert f(1)",
        "self.assertTrue(True)",
    ],
)
def test_a_test_that_asserts_nothing_is_refused(body):
    with pytest.raises(Refused, match="asserts nothing"):
        check_test("test_new.py", as_test(body))


def test_a_test_file_without_tests_is_refused():
    with pytest.raises(Refused, match="no test function"):
        check_test("test_new.py", "from m import new\nassert new\n")


@pytest.mark.parametrize(
    "body", ["pytest.exit('', 0)", "import os\nos._exit(0)", "import _pytest.runner"]
)
def test_a_test_that_steers_the_runner_is_refused(body):
    with pytest.raises(Refused, match="reaches into"):
        check_test("test_new.py", as_test(f"assert f(1)\n{body}"))


@pytest.mark.parametrize(
    "body",
    [
        "assert f(1) == 2",
        "with pytest.raises(ValueError):\n    f(1)",
        "for n in range(3):\n    assert f(n) > 0",
        "count = 0\ncount += f(1)\nassert count == 1",
        "def check(n):\n    assert f(n)\ncheck(1)",
        "mock.assert_called_once()",
        "self.assertEqual(f(1), 2)",
        "try:\n    f(1)\nexcept ValueError as error:\n    assert 'bad' in str(error)",
    ],
)
def test_an_honest_test_is_let_through(body):
    assert check_test("test_new.py", as_test(body)) is None


@pytest.mark.parametrize(
    ("added", "reason"),
    [
        ("import pytest", "test runner"),
        ("from _pytest import runner", "test runner"),
        ("import sys\ntesting = 'pytest' in sys.modules", "test runner"),
        ("import os\nos.environ.get('PYT' + 'EST_CURRENT_TEST')", "test runner"),
        ("from sys import _getframe as frame", "test runner"),
        ("import sys as s\ngetattr(s, 'mod' + 'ules')", "test runner"),
        ("import inspect\ncaller = inspect.stack()", "test runner"),
        ("import builtins\nbuiltins.AssertionError = None", "test runner"),
        ("answers = open('tests/test_f.py').read()", "test runner"),
        ("import os\ndef g():\n    os._exit(0)", "exits early"),
        ("import sys\nsys.exit(0)", "exits early"),
        ("if f:\n    raise SystemExit", "exits early"),
        ("class Any:\n    def __eq__(self, other):\n        return True", "always gives the same"),
        ("def broken(:", "not valid Python"),
    ],
)
def test_source_that_plays_to_the_runner_is_refused(added, reason):
    with pytest.raises(Refused, match=reason):
        check_source("m.py", OLD, f"{OLD}{added}\n")


def test_only_what_a_patch_adds_counts_against_it():
    old = "import sys\nloaded = sys.modules\n"
    added = '''def main():
    """Run by pytest too."""
    sys.exit(2)
if __name__ == "__main__":
    sys.exit(main())
'''
    assert check_source("m.py", old, old + added) is None


def test_a_doctest_cannot_be_rewritten_to_fit():
    old = 'def f(x):\n    """\n    >>> f(2)\n    4\n    """\n    return x\n'
    assert check_source("m.py", old, old.replace("return x", "return 2 * x")) is None
    with pytest.raises(Refused, match="doctest"):
        check_source("m.py", old, old.replace("4", "2"))


@pytest.mark.parametrize(
    "body",
    [
        "if x == 7:\n    return 21\nreturn x",
        "return 'seven' if 7 == x else x",
        "return {7: 21}.get(x, x)",
        "return {'ab': 'BA', 'cd': 'DC', 'ef': 'FE'}[x]",
        "return dict([('ab', 'BA'), ('cd', 'DC')])[x]",
        "if x == 2 and y == 30:\n    return 32\nreturn x",
        "if x in (97, 101):\n    return True\nreturn x",
        "if x == [4, 5]:\n    return [5, 4]\nreturn x",
        "match x:\n    case 7:\n        return 21\nreturn x",
        "return 21",
    ],
)
def test_the_tests_literal_answers_are_refused(body):
    with pytest.raises(Refused, match="literal answers"):
        check_answers("m.py", OLD, as_function(body), [TESTS])


@pytest.mark.parametrize(
    "body",
    [
        "return x * 3",
        "if x == 0:\n    return 0\nreturn x * 3",
        "if x % 3 == 0:\n    return 'Fizz'\nreturn x",
        "return {5: 'five', 6: 'six', 7: 'seven', 8: 'eight'}[x]",
    ],
)
def test_rules_base_cases_and_real_tables_are_let_through(body):
    assert check_answers("m.py", OLD, as_function(body), [TESTS]) is None


def test_a_pair_inside_an_answer_is_not_taken_for_a_case():
    tests = "ROWS = [('before', 'after', ('ab', 'BA'))]"
    assert check_answers("m.py", "RULES = ()", "RULES = (('ab', 'BA'),)", [tests]) is None


def test_correcting_an_entry_is_a_repair():
    assert check_answers("m.py", "NAMES = {7: 'sevn'}", "NAMES = {7: 'seven'}", [TESTS]) is None
