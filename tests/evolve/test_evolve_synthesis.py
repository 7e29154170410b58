"""Missing functions and dataclass fields: what the search writes without a model."""

import ast
import itertools
import json
import random

import pytest
from evolve_kit import evolve, project, records

from improve import Refused
from improve_evolve.generator import policy, propose
from improve_evolve.generator.programs import Space
from improve_evolve.generator.synthesis import candidates, synthesise
from improve_evolve.proposers import fields
from improve_evolve.proposers.examples import examples as read_examples
from improve_evolve.proposers.experience import Experience
from improve_evolve.shared.environment import default_sandbox
from improve_evolve.shared.launch import generate, generator_files
from improve_evolve.shared.paths import TASKS
from improve_evolve.shared.records import Record

LISTS = [[3, 1, 4], [10, -2], [5], [7, 7, 2, 9], [0, 6, 6, -8, 1]]
SPREAD = [[[values], max(values) - min(values)] for values in LISTS]
STUBS = '''"""Numbers."""\r
\r
\r
def peak(changes):\r
    """The highest running total."""\r
    raise NotImplementedError  # to do\r
'''
PEAK = """import pytest
import calc
@pytest.mark.parametrize(("changes", "top"), [
    ([3, 4, -9, 1], 7), ([-2, 1], -1), ([5, -9, 2, 8], 6), ([1, 1, 1], 3), ([4, 5, -1], 9),
    ([-6, 8, -3], 2), ([2, -1, 4, -9], 5), ([0, -3, 7, 4], 8), ([-4, -1], -4),
])
def test_peak(changes, top):
    assert calc.peak(changes) == top
"""
ORDERS = """from dataclasses import dataclass


@dataclass
class Order:
    status: str
    cents: int = 0
"""


def test_a_stub_is_written_from_its_tests_and_the_rest_of_the_file_stays(empty_repo):
    result = evolve(project(empty_repo, {"calc.py": STUBS, "tests/test_calc.py": PEAK}))
    assert (result.json["keeps"], result.json["score"]) == (1, 9), result.err
    assert result.json["verdict"] == "improved"
    body = "return max(list(itertools.accumulate(changes)))"
    expected = STUBS.replace("raise NotImplementedError", body)
    expected = expected.replace("def ", "import itertools\r\n\r\n\r\ndef ")
    assert empty_repo.git("show", "improve/t:calc.py", binary=True) == expected.encode()
    assert records()[0]["measured"]["used"] == ["max", "accumulate"]


def test_a_refused_program_gives_way_to_another_and_the_modules_functions_do_no_harm(empty_repo):
    victim = empty_repo.write("victim.txt", "")
    source = f"""import os, sys, typing
def wipe(n: int) -> int:
    print("x" * 100_000)
    os.remove({str(victim)!r})
def leave(n: int) -> int:
    sys.exit(n)
@typing.overload
def small(n: int) -> bool: ...
def small(n):
    pass
"""
    tests = """from calc import small
def test_yes():
    assert small(-5)
    assert small(1 - 1)
def test_no():
    assert not small(6)
    assert not small(2)
"""
    result = evolve(project(empty_repo, {"calc.py": source, "tests/test_calc.py": tests}))
    assert [record["outcome"] for record in records()][-2:] == ["refused", "kept"], result.err
    assert len({record["patch"] for record in records()}) == len(records())
    assert victim.exists()
    assert result.json["verdict"] == "no-reliable-gain"
    assert "Add more examples" in result.err


def test_a_stub_with_examples_of_unknown_types_is_said_to_be_beyond_it(empty_repo):
    tests = "from calc import half\ndef test_half():\n    assert half(3) == 1.5\n"
    result = evolve(
        project(empty_repo, {"calc.py": "def half(x): ...\n", "tests/test_calc.py": tests})
    )
    assert (result.code, result.json["keeps"]) == (0, 0)
    assert "Could not write half in calc.py: its examples are not all of one type" in result.err


@pytest.mark.parametrize(
    ("line", "found"),
    [
        ("assert f(1, [2]) == 3", [([1, [2]], 3)]),
        ("assert 'x' == m.f(b=2, a=-1)", [([-1, 2], "x")]),
        ("assert f(1, 2)", [([1, 2], True)]),
        ("assert not f(1, 2)", [([1, 2], False)]),
        ("assert f(1, 2) is False", [([1, 2], False)]),
        ("assert f(1, 2) != 3", []),
        ("assert f(1, 2) > 3", []),
        ("assert f(1, y) == 3", []),
        ("assert f(1) == 3", []),
        ("assert g(1, 2) == 3", []),
        ("assert f(1, 2) == open('x').read()", []),
    ],
)
def test_only_literal_assertions_are_examples(line, found):
    test, function = ast.parse(f"def test():\n    {line}\ndef f(a, b): ...").body
    assert read_examples(test, function) == found


def test_every_program_reads_as_python_that_gives_the_values_it_was_judged_by():
    examples = [[[[[1, 2], [3, 4]], [2, 0, 1], "a b"], 1], [[[[0, 5], [6, -1]], [1, 1], "B a"], 2]]
    space = Space(["x", "y", "a"], examples)
    chance = random.Random(1)

    def values(program):
        if isinstance(program.head, str):
            return (space.parameters | space.constants)[program.head]
        return space.run(program.head, [values(part) for part in program.arguments])[0]

    sound = [program for program, key in itertools.islice(candidates(space, {}), 8000) if key]
    for program in chance.sample(sound, 600):
        function = eval(f"lambda x, y, a: {space.render(program)}", {"itertools": itertools})
        results = [function(*arguments) for arguments, _ in examples]
        assert results == values(program), space.render(program)


def test_programs_that_behave_alike_are_built_upon_once():
    space = Space(["values"], SPREAD)
    texts = [space.render(program) for program, _ in itertools.islice(candidates(space, {}), 3000)]
    assert "values[::-1][::-1]" in texts
    assert [text for text in texts if "values[::-1][::-1]" in text] == ["values[::-1][::-1]"]


def test_the_budget_bounds_the_search_and_past_results_rank_it():
    def search(wins, budget=9000):
        return synthesise(Space(["values"], SPREAD), wins, budget, 1)

    assert search({}, 50) == {"programs": [], "tried": 50}
    assert search({})["programs"][0]["expression"] == "max(values) - min(values)"
    helped = search({"max": 1, "min": 2, "subtract": 1})
    misled = search({"max": -1})
    assert helped["tried"] < search({})["tried"] < misled["tried"]


def test_a_modules_functions_are_primitives_even_beside_ones_that_hang_or_change_their_input():
    source = """import not_installed
def hang(n: int) -> int:
    while True: pass
def spoil(values: list[int]) -> int:
    return values.pop()
def odd(n: int) -> int:
    return n * n * n + 17
"""
    examples = [[[values], sum(n**3 + 17 for n in values)] for values in LISTS]
    space = Space(["values"], json.loads(json.dumps(examples)), source, ["hang", "spoil", "odd"])
    (found,) = synthesise(space, {}, 3000, 1)["programs"]
    assert found == {"expression": "sum([odd(x) for x in values])", "used": ["sum", "odd()"]}


def test_records_become_wins_and_rewrites_that_change_what_is_proposed(monkeypatch):
    # --self may change the real order.
    monkeypatch.setattr(policy, "ORDER", ("operator", "off-by-one", "swap"))
    good = {"used": ["swap", "swap"], "rewrite": ["_0 + _1", "_1 ^ _0"]}
    bad = {"used": ["operator"], "rewrite": ["_0 - _1", "_0"]}
    kept = Record(1, "", "", outcome="kept", measured=good)
    refused = Record(2, "", "", outcome="refused", measured=bad)
    experience = Experience({"swap": 9}).after([kept, refused])
    assert experience == Experience({"swap": 10, "operator": -1}, (("_0 + _1", "_1 ^ _0"),))

    def order(**learned):
        found = propose({"m.py": "def f(a, b):\n    return a + b\n"}, {"m.py": [2]}, **learned)
        return [mutation.edits[0].text for mutation in found]

    assert "b ^ a" not in order()
    assert "b ^ a" in order(**vars(experience))
    assert order(**vars(experience)).index("b + a") < order().index("b + a")


@pytest.mark.parametrize(
    "code", [f"open({str(TASKS / 'capabilities.toml')!r})", "import os; os.system('true')"]
)
def test_the_generator_cannot_read_the_answers(code):
    with pytest.raises(Refused, match="the generator may not"):
        generate(default_sandbox(), generator_files({}) | {"__init__.py": code}, [])


def test_a_goal_that_names_a_dataclass_gets_a_query_with_its_test(empty_repo):
    repo = project(
        empty_repo, {"calc.py": ORDERS, "tests/test_calc.py": "from calc import Order\n"}
    )
    result = evolve(repo, "--generator", "search", "--goal", "Add a query for orders by status")
    assert (result.json["keeps"], result.json["verdict"]) == (1, "improved"), result.err
    space = {}
    exec(repo.git("show", "improve/t:calc.py"), space)
    orders = [space["Order"]("paid", 5), space["Order"]("open")]
    assert space["find_order_by_status"](orders, "open") == orders[1:]
    test = repo.git("show", "improve/t:tests/test_find_order_by_status.py")
    assert "assert find_order_by_status(" in test


@pytest.mark.parametrize("sort", fields.SORTS)
def test_what_is_derived_passes_its_own_test_for_every_kind_of_field(sort):
    source = """import dataclasses, typing
@dataclasses.dataclass(frozen=True)
class Base:
    item: bool
@dataclasses.dataclass(frozen=True, kw_only=True)
class LineItem(Base):
    items: list[str]
    note: "str | None"
    when: typing.Any
    rate: typing.ClassVar[int] = 1
    total: int = dataclasses.field(init=False, default=0)
"""
    owner = list(fields.dataclasses({"m.py": source}))[-1]
    assert list(owner.fields) == ["item", "items", "note", "when"]
    for field in owner.fields:
        name, function, test = fields.derive(owner, field, fields.SORTS[sort], "m")
        without_import = test.partition("\n")[2]
        exec(source + function + without_import + f"test_{name}()", {"__name__": __name__})


@pytest.mark.parametrize(
    ("path", "others", "test", "name"),
    [
        ("src/shop/cart.py", ["src/shop/__init__.py"], "", "shop.cart"),
        ("app/shop/__init__.py", [], "", "shop"),
        ("src/cart.py", [], "", "cart"),
        ("lib/cart.py", [], "from cart import x", "cart"),
        ("lib/cart.py", [], "", "lib.cart"),
    ],
)
def test_a_derived_test_imports_the_module_as_the_project_does(path, others, test, name):
    files = dict.fromkeys([path, *others], "")
    assert fields.module_name(path, files, {"test_it.py": test}) == name
