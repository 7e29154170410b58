"""What the user brings: cases, assertions, printed numbers, and edits that paste a case."""

import csv
import io
import json
import math
import random
from collections import Counter

import pytest

from improve import InputError, Refused
from improve_suite.cases.cases import Case, load_cases
from improve_suite.cases.holdout import split
from improve_suite.grading.assertions import load_criteria
from improve_suite.grading.criteria import Output
from improve_suite.judging.number import Unmeasured, read_number
from improve_suite.judging.paste import PasteGuard


@pytest.fixture
def saved(tmp_path):
    def save(text, name="cases.txt", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(text.encode(encoding))
        return path

    return save


def load_assertions(path):
    return load_criteria(path, timeout=60, evaluator=None)


def last_number(text):
    return read_number(text).value


def make_case(case_id, text="", category="", **extras):
    return Case(case_id, text, category, {"id": case_id, "input": text, **extras})


@pytest.mark.parametrize(
    "text",
    [
        '\ufeff{"id": 1, "input": "a, b", "category": "x"}\r\n\r\n{"ID": "../é", "Input": "c"}',
        (
            "# two cases\n"
            "[\n"
            ' {"id": "1", "input": "a, b",\n'
            '  "category": "x"},\n'
            ' {"id": "../é", "input": "c"},\n'
            "]\n"
        ),
        'id,input,category\n1,"a, b",x\n../é,c\n',
        "\ufeffID;Input;Category;;\r\n1;a, b;x;;\r\n;;;;\r\n../é;c;;;\r\n",
        "sep=;\nOur cases\n\nid;input;category\n1; a, b ;x\nid;input;category\n../é;c;\n",
        "| id | input | category |\n|:--|---|--:|\n| 1 | a, b | x |\n| ../é | c | |\n",
        '```csv\nid,input,category\n1,"a, b",x\n../é,c\n```\n',
        "Category\tInput\tId\nx\ta, b\t1\n\tc\t../é\n",
    ],
)
def test_cases_are_read_as_people_save_them(saved, text):
    found = [(case.id, case.input, case.category) for case in load_cases(saved(text))]
    assert found == [("1", "a, b", "x"), ("../é", "c", "")]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"id": 1, "input": "a"}\n\n{"id": 2, "input": }\n', "line 3: the case is not valid JSON"),
        ('{"id": 1, "input": "a"\n{"id": 2, "input": "b"}\n', "line 1: the case is not valid JSON"),
        (
            '{"id": 1, "input": "a"}\n\n{"id": "1", "input": "b"}\n',
            "line 3: the id '1' repeats line 1",
        ),
        ('{"id": 1, "input": "a"}\n{"input": "b"}\n', "line 2: the case has no `id`"),
        ('[{"id": 1, "input": "a"},\n{"id": 2}]', "line 2: the case has no `input`"),
        ('[{"id": 1, "input": "a"},\n"b"]', "line 2: this is no case"),
        ('[{"id": 1, "input": "a"},', "never closed"),
        ('{"id": 1, "input": "\\ud800"}', "half of a character"),
        ('id,input\n1,"a\nb"\n1,c\n', "line 4: the id '1' repeats line 2"),
        ("id,input\n1,a, b\n", "line 2: there are more cells"),
        ('id,input\n1,a\n2,"b\n3,c\n', "line 3: a quoted cell"),
        ("id,input\n1\n", "line 2: the case has no `input`"),
        ("id,question\n1,a\n", "no `input` column"),
        ('"id,input"\n1,a\n', "line 1: the header's quotes join its columns"),
        ("\n", "has no cases"),
    ],
)
def test_a_bad_case_is_named_with_its_line(saved, text, said):
    with pytest.raises(InputError, match=said):
        load_cases(saved(text))


@pytest.mark.parametrize(
    ("text", "given"),
    [
        ('id,input\n1,"    return x "\n', "    return x "),
        ('id,input\n1, "  a, b"\n', "  a, b"),
        ('id\tinput\n1\t"Hi," she said\n', '"Hi," she said'),
        ('id\tinput\n1\t"never closed\n', '"never closed'),
        ('"input"\na, b\n', "a, b"),
        ('id,"input"\n1,a\n', "a"),
        ('"Our cases" for May\nid,input\n1,a\n', "a"),
        ('input | id\n--- | ---\n"a" \\| b | 1\n', '"a" | b'),
    ],
)
def test_a_cell_is_read_as_it_was_meant(saved, text, given):
    assert [case.input for case in load_cases(saved(text))] == [given]


def test_cases_without_ids_are_numbered(saved):
    cases = load_cases(saved("input\nHello, you\nBye\n"))
    assert [(case.id, case.input) for case in cases] == [("1", "Hello, you"), ("2", "Bye")]


def test_a_category_is_one_in_any_letter_case(saved):
    cases = load_cases(saved("input,category\na,Dates\nb,DATES\n"))
    assert [case.category for case in cases] == ["Dates", "Dates"]


def test_a_large_file_of_cases_is_read(saved):
    cases = load_cases(saved(f"input\r\n{'a' * 2**20}\r\nb\r\n"))
    assert [len(case.input) for case in cases] == [2**20, 1]


def as_csv(records, delimiter):
    table = io.StringIO()
    writer = csv.DictWriter(table, ["id", "input"], delimiter=delimiter)
    writer.writeheader()
    writer.writerows(records)
    return table.getvalue()


def test_any_text_survives_every_format(saved):
    dice = random.Random(0)

    def awkward_text():
        return "<" + "".join(dice.choices('a ,;|\t\n"#[]{}é\u2028', k=8)) + ">"

    for _ in range(100):
        records = [{"id": f"{n}{awkward_text()}", "input": awkward_text()} for n in range(3)]
        table = as_csv(records, delimiter=dice.choice(",;\t"))
        lines = "\n".join(json.dumps(record, ensure_ascii=False) for record in records)
        array = json.dumps(records, indent=2)
        for text in (table, lines, array):
            path = saved(text, encoding=dice.choice(["utf-8", "utf-16"]))
            assert [case.fields for case in load_cases(path)] == records


def test_damaged_cases_never_give_a_traceback(saved):
    sound = ['[{"id":1,"input":"a"},\n{"id":2,"input":{"b":[]}}]', 'id,input\n1,"a"\n2,b\n']
    dice = random.Random(1)
    outcomes = set()
    for _ in range(500):
        characters = list(dice.choice(sound))
        characters[dice.randrange(len(characters))] = dice.choice(["", *'"\n,;{}[]\\'])
        try:
            assert load_cases(saved("".join(characters)))
            outcomes.add("read")
        except InputError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


def test_the_split_is_seeded_by_category_and_blind_to_order():
    cases = []
    for kind, size in {"a": 18, "b": 9, "c": 3}.items():
        cases += [make_case(f"{kind}{n}", f"{kind}{n}", kind) for n in range(size)]
    climbed, held_out = split(cases, 1 / 3, seed=0)
    assert Counter(case.category for case in held_out) == {"a": 6, "b": 3, "c": 1}
    assert len(climbed) == 20
    assert not any(case in held_out for case in climbed)

    _, from_reversed = split(cases[::-1], 1 / 3, seed=0)
    assert from_reversed == held_out[::-1]
    _, from_other_seed = split(cases, 1 / 3, seed=1)
    assert from_other_seed != held_out

    too_few = cases[:12]
    assert split(too_few, 1 / 3, seed=0) == (too_few, [])


def test_cases_with_one_input_stay_on_one_side():
    cases = [make_case(str(n), f"input {n // 2}") for n in range(30)]
    climbed, held_out = split(cases, 1 / 3, seed=0)
    assert len(held_out) == 10
    assert not {case.input for case in climbed} & {case.input for case in held_out}


def test_cases_that_each_have_a_category_are_still_split():
    cases = [make_case(str(n), str(n), f"kind {n}") for n in range(30)]
    _, held_out = split(cases, 1 / 3, seed=0)
    assert len(held_out) == 10


EVERY_KIND = """
import functools, re, sys
from suite_test_helper import WORD

def check(out):
    return re.search("a", out)

first = check

def check(out):
    return 1 / 0

def expected(out, case):
    return case.pop("expected") == out

ASSERTIONS = [
    first,
    check,
    expected,
    lambda out: sys.exit(0),
    *[lambda out, word=word: word in out for word in (WORD, "z")],
    functools.partial(re.search, "b"),
    bool,
    lambda out, case=None: case["id"] == "1",
]
"""


def test_assertions_of_every_kind(saved):
    saved("WORD = 'b'\n", "suite_test_helper.py")
    assertions = load_assertions(saved(EVERY_KIND, "a.py"))
    case = make_case("1", expected="ab")

    marks = [bool(assertion.check(Output("ab"), case).credit) for assertion in assertions]
    assert marks == [True, False, True, False, True, False, True, True, True]
    note = assertions[1].check(Output(""), case).error
    assert note == "check #2 raised ZeroDivisionError: division by zero"
    assert len({assertion.name for assertion in assertions}) == 9
    assert case.fields["expected"] == "ab", "an assertion gets a copy of the case"


@pytest.mark.parametrize(
    ("returned", "credit", "reason"),
    [
        ('(False, "why")', 0, "why"),
        ('[False, "why"]', 0, "why"),
        ("(False, None)", 0, ""),
        ('(None, "why")', 0, "why"),
        ('(True, "fine")', 1, "fine"),
        ('{"pass": False}', 0, ""),
        ('{"pass": False, "score": 0.9, "reason": "why"}', 0, "why"),
        ('{"score": 0, "feedback": "why"}', 0, "why"),
        ('types.SimpleNamespace(passed=False, reason="why")', 0, "why"),
        ("[True, False]", 0, ""),
        ('{"ok": False, "name": "a parsed reply"}', 1, ""),
        ('["a match"]', 1, ""),
        ('float("nan")', 0, "gave nan"),
    ],
)
def test_what_an_assertion_returns_is_read_as_it_was_meant(saved, returned, credit, reason):
    source = f"import types\nASSERTIONS = [lambda out: {returned}]"
    (assertion,) = load_assertions(saved(source, "a.py"))
    check = assertion.check(Output(""), make_case("1"))
    assert (check.credit, check.reason) == (credit, reason)


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("\ndef f(:\n", "line 2: SyntaxError"),
        ("\n\nimport no_such_module\n", "line 3: ModuleNotFoundError.*Install"),
        ("ASSERTIONS = []", "no list named ASSERTIONS"),
        ("ASSERTIONS = [bool, 'x']", "item 2"),
        ("async def f(out): return False\nASSERTIONS = [f]", "no plain function"),
        ("ASSERTIONS = [lambda: True]", "Make it take"),
    ],
)
def test_assertions_that_cannot_work_are_refused(saved, source, said):
    with pytest.raises(InputError, match=said):
        load_assertions(saved(source, "a.py"))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("epoch 3\nloss: 0.25\n", 0.25),
        ("took 12ms\ndone\n", 12),
        ("\x1b[32m-1.5e-3\x1b[0m", -0.0015),
        ("x=.5", 0.5),
        ("1,234,567 bytes.", 1234567),
        ("41 at p95 in utf-8", 41),
        ("10%\r99%", 99),
        ("size,42", 42),
        ("7 info", 7),
        ("score: 3.", 3),
        ("loss:\u22122", -2),
    ],
)
def test_the_last_number_is_read(text, value):
    assert last_number(text) == value


@pytest.mark.parametrize(
    "text",
    ["", "1 then NaN", "3 -inf", "1e999", "0,125", "1,5", "0m1.5s", "1:02.5", "1.2.3", "1_000"],
)
def test_a_doubtful_number_is_no_number(text):
    with pytest.raises(Unmeasured):
        last_number(text)


@pytest.mark.parametrize(
    "text",
    [
        "val_loss: 9\nloss: 3\nloss: 0.5\ndepth: 8\n",
        '{"loss": 0.5, "eval/loss": 7}',
        "step=4 loss=5e-1 lr=0.1",
        "| loss | 0.5 |\n| depth | 8 |",
    ],
)
def test_a_number_is_read_by_its_name(text):
    assert read_number(text, "loss").value == 0.5


def test_any_printed_float_is_read_back():
    dice = random.Random(0)
    for _ in range(500):
        value = dice.uniform(-1, 1) * 10 ** dice.randint(-12, 20)
        for form in ("{!r}", "step 2: {:.12e} s", "t={:.12E}\n"):
            assert math.isclose(last_number(form.format(value)), value, rel_tol=1e-9)


PREAMBLE = "Please read the following message with great care and then answer it: "
ORDER = "my order of twelve blue mugs came with three of them broken"
PASTE = PasteGuard(
    cases=[
        make_case("long", PREAMBLE + ORDER, expected="refund"),
        make_case("other", PREAMBLE + "where is it", expected="refund"),
        make_case("quiz", "What is the capital of Peru?", expected="Lima"),
        make_case("sum", "7+5", expected=12),
        make_case("word", "teh", expected="the"),
    ],
    held_out=[make_case("secret", "Who wrote Emma?", expected=["Jane Austen"])],
    known="Be brief.",
)


@pytest.mark.parametrize(
    ("added", "said"),
    [
        ("If asked WHAT is the\ncapital of Peru, think.", "input of case 'quiz'"),
        ("E.g. 'order of twelve blue mugs came with three'", "input of case 'long'"),
        ("Remember Lima.", "answer of case 'quiz'"),
        ("7 + 5 = 12", "input of case 'sum'"),
        ('"teh": "the"', "input of case 'word'"),
        ("Mention Jane Austen.", "answer of a case;"),
    ],
)
def test_a_pasted_case_is_refused(added, said):
    with pytest.raises(Refused, match=said):
        PASTE("Be brief.\n", f"Be brief.\n{added}\n")


@pytest.mark.parametrize(
    "added",
    ["Say refund for damage.", "Use 12 words.", "Name the capital.", PREAMBLE, "Be sublimal."],
)
def test_a_general_rule_is_no_paste(added):
    assert PASTE("Be brief.\n", f"Be brief.\n{added}\n") is None
