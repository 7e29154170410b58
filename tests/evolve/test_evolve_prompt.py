"""What a model is shown of a project that does not fit in a prompt."""

import random

import pytest
from evolve_kit import evolve, patch, project, records

from improve_evolve.proposers.pieces import Library
from improve_evolve.proposers.view import View

FILLER = "".join(
    f'def filler_{n}(x):\n    """{"Many words. " * 20}"""\n    return x + {n}\n\n\n'
    for n in range(200)
)
SOURCE = f"""import math

RATE = 3


{FILLER}class Cart:
    def total(self, x):
        return taxed(x)


def taxed(x):
    return math.floor(x - RATE)


def receipt(x):
    return f"Paid {{x}}"
"""
TESTS = f"""import calc

PADDING = {"words " * 9000!r}


def test_total():
    assert calc.Cart().total(5) == 8
"""


def test_the_model_sees_what_fails_and_what_the_goal_names_and_may_ask_for_more(
    empty_repo, service
):
    files = {"calc.py": SOURCE, "tests/test_calc.py": TESTS}
    repo = project(empty_repo, files | {"tests/test_a.py": "def test_unrelated(): pass\n"})
    replies = [
        {"candidates": [], "show": ["filler_77", "no_such_name"]},
        {"candidates": [patch(("calc.py", "x - RATE", "x + 3 +"))]},
    ]
    service.script = lambda request: replies.pop(0)
    flags = ["--goal", "the receipt is wrong", "--prompt-chars", 9000, "--max-iterations", 1]
    assert evolve(repo, *flags).code == 0
    assert "+    return math.floor(x + 3 +)" in records()[0]["patch"]
    first, second = [request.prompt for request in service.requests]
    for prompt in (first, second):
        assert len(prompt) <= 9000
        for text in ("def test_total", "assert 2 == 8", "math.floor(x - RATE)", "return taxed(x)"):
            assert text in prompt
        for text in ("Paid {x}", "RATE = 3", "import math", "import calc", "filler_199"):
            assert text in prompt
        assert "test_unrelated" not in prompt
    assert "return x + 77" not in first
    assert "return x + 77" in second
    assert "<not-found>\nno_such_name" in second


def test_a_budget_with_no_room_for_code_is_refused_before_any_call(empty_repo, service):
    result = evolve(project(empty_repo), "--prompt-chars", 100)
    assert (result.code, service.requests) == (2, [])
    assert "--prompt-chars 100 leaves no room" in result.err


@pytest.mark.parametrize(
    ("request_", "first_lines"),
    [
        ("taxed", ["def taxed(x):"]),
        ("shop.calc.taxed(x)", ["def taxed(x):"]),
        ("shop/calc.py::Cart::total", ["    def total(self, x):"]),
        ("Cart", ["class Cart:", "    def total(self, x):"]),
        ("./shop/calc.py", ["import math"]),
        ("shop/calc.py:3-99999", ["RATE = 3"]),
        ("shop/calc.py:9-3", []),
        ("../secrets.py", []),
        ("", []),
    ],
)
def test_code_is_found_by_any_usual_name(request_, first_lines):
    library = Library({"shop/calc.py": SOURCE})
    found = library.asked_for(request_)
    assert [library.text(piece).split("\n")[0] for piece in found] == first_lines


def test_a_view_never_outgrows_its_room():
    chance = random.Random(0)
    library = Library({"calc.py": SOURCE} | {f"pkg/m{n}.py": "x = 1\n" for n in range(60)})
    pieces = [library.whole("calc.py"), *library.pieces("calc.py")]
    for _ in range(40):
        room = chance.randrange(500, 20_000)
        view = View(library, room)
        view.add(chance.sample(pieces, 60), cut=chance.random() < 0.5)
        assert 0 < len(view.render(list(library.files))) <= room
