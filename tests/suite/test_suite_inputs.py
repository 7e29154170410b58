import csv
import io
import json
import math
import random
from collections import Counter

import pytest
from improve_suite.assertions import load_assertions
from improve_suite.cases import Case, load_cases, split
from improve_suite.metric import Unmeasured, last_number
from improve_suite.paste import PasteGuard

from improve import InputError, Refused


@pytest.fixture
def saved(tmp_path):
    def save(text, name="cases.txt", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


def case(id, text="", category="", **extras):
    return Case(id, text, category, {"id": id, "input": text, **extras})


@pytest.mark.parametrize(
    "text",
    [
        '\ufeff{"id": 1, "input": "a, b", "category": "x"}\r\n\r\n{"ID": "../é", "Input": "c"}',
        '# two cases\n[\n {"id": "1", "input": "a, b",\n  "category": "x"},\n {"id": "../é", "input": "c"},\n]\n',
        'id,input,category\n1,"a, b",x\n../é,c\n',
        "\ufeffID;Input;Category;;\r\n1;a, b;x;;\r\n;;;;\r\n../é;c;;;\r\n",
        "sep=;\nOur cases\n\nid;input;category\n1; a, b ;x\nid;input;category\n../é;c;\n",
        "Category\tInput\tId\nx\ta, b\t1\n\tc\t../é\n",
    ],
)
def test_cases_are_read_as_people_save_them(saved, text):
    assert [(c.id, c.input, c.category) for c in load_cases(saved(text))] == [("1", "a, b", "x"), ("../é", "c", "")]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"id": 1, "input": "a"}\n\n{"id": 2, "input": }\n', "line 3: the case is not valid JSON"),
        ('{"id": 1, "input": "a"\n{"id": 2, "input": "b"}\n', "line 1: the case is not valid JSON"),
        ('{"id": 1, "input": "a"}\n\n{"id": "1", "input": "b"}\n', "line 3: the id '1' repeats line 1"),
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
        ("\n", "has no cases"),
    ],
)
def test_a_bad_case_is_named_with_its_line(saved, text, said):
    with pytest.raises(InputError, match=said):
        load_cases(saved(text))


def test_cases_without_ids_are_numbered(saved):
    assert [(c.id, c.input) for c in load_cases(saved("input\nHello, you\nBye\n"))] == [
        ("1", "Hello, you"),
        ("2", "Bye"),
    ]


def test_a_category_is_one_in_any_letter_case(saved):
    assert [c.category for c in load_cases(saved("input,category\na,Dates\nb,DATES\n"))] == ["Dates", "Dates"]


def test_a_large_file_of_cases_is_read(saved):
    assert [len(c.input) for c in load_cases(saved(f"input\r\n{'a' * 2**20}\r\nb\r\n"))] == [2**20, 1]


def test_any_text_survives_every_format(saved):
    chance = random.Random(0)
    for _ in range(100):
        texts = ["<" + "".join(chance.choices('a ,;|\t\n"#[]{}é\u2028', k=8)) + ">" for _ in range(6)]
        records = [{"id": f"{n}{texts[n]}", "input": texts[n + 3]} for n in range(3)]
        writer = csv.DictWriter(table := io.StringIO(), ["id", "input"], delimiter=chance.choice(",;\t"))
        writer.writeheader()
        writer.writerows(records)
        lines = "\n".join(json.dumps(record, ensure_ascii=False) for record in records)
        for text in (table.getvalue(), lines, json.dumps(records, indent=2)):
            assert [c.fields for c in load_cases(saved(text, encoding=chance.choice(["utf-8", "utf-16"])))] == records


def test_damaged_cases_never_give_a_traceback(saved):
    chance, outcomes = random.Random(1), Counter()
    for _ in range(500):
        text = list(chance.choice(['[{"id":1,"input":"a"},\n{"id":2,"input":{"b":[]}}]', 'id,input\n1,"a"\n2,b\n']))
        text[chance.randrange(len(text))] = chance.choice(["", *'"\n,;{}[]\\'])
        try:
            outcomes[bool(load_cases(saved("".join(text))))] += 1
        except InputError:
            outcomes[False] += 1
    assert outcomes[True] and outcomes[False]


def test_the_split_is_seeded_by_category_and_blind_to_order():
    cases = [
        case(f"{kind}{n}", f"{kind}{n}", kind)
        for kind, size in zip("abc", (18, 9, 3), strict=True)
        for n in range(size)
    ]
    climbed, held = split(cases, 1 / 3, 0)
    assert Counter(c.category for c in held) == {"a": 6, "b": 3, "c": 1}
    assert len(climbed) == 20 and not any(c in held for c in climbed)
    assert split(cases[::-1], 1 / 3, 0)[1] == held[::-1] != split(cases, 1 / 3, 1)[1][::-1]
    assert split(cases[:12], 1 / 3, 0) == (cases[:12], [])


def test_cases_with_one_input_stay_on_one_side():
    climbed, held = split([case(str(n), f"input {n // 2}") for n in range(30)], 1 / 3, 0)
    assert len(held) == 10 and not {c.input for c in climbed} & {c.input for c in held}


def test_cases_that_each_have_a_category_are_still_split():
    assert len(split([case(str(n), str(n), f"kind {n}") for n in range(30)], 1 / 3, 0)[1]) == 10


def test_assertions_of_every_kind(saved, capsys):
    saved("WORD = 'b'\n", "suite_test_helper.py")
    source = """
import functools, re, sys
from suite_test_helper import WORD
def check(out): print("noise"); return re.search("a", out)
first = check
def check(out): return 1 / 0
def expected(out, case): return case.pop("expected") == out
ASSERTIONS = [first, check, expected, lambda out: sys.exit(0), *[lambda out, w=w: w in out for w in (WORD, "z")],
              functools.partial(re.search, "b"), bool, lambda out, case=None: case["id"] == "1"]
"""
    assertions, one = load_assertions(saved(source, "a.py")), case("1", expected="ab")
    assert [a.check("ab", one)[0] for a in assertions] == [True, False, True, False, True, False, True, True, True]
    assert assertions[1].check("", one)[1] == "check #2 raised ZeroDivisionError: division by zero"
    assert len({a.name for a in assertions}) == 9 and one.fields["expected"] == "ab"
    assert capsys.readouterr().out == ""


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
        ("epoch 3\nloss: 0.25\n", 0.25), ("took 12ms\ndone\n", 12), ("\x1b[32m-1.5e-3\x1b[0m", -0.0015), ("x=.5", 0.5),
        ("1,234,567 bytes.", 1234567), ("41 at p95 in utf-8", 41), ("10%\r99%", 99), ("size,42", 42), ("7 info", 7),
        ("score: 3.", 3), ("loss:\u22122", -2),
    ],
)  # fmt: skip
def test_the_last_number_is_read(text, value):
    assert last_number(text) == value


@pytest.mark.parametrize(
    "text", ["", "1 then NaN", "3 -inf", "1e999", "0,125", "1,5", "0m1.5s", "1:02.5", "1.2.3", "1_000"]
)
def test_a_doubtful_number_is_no_number(text):
    with pytest.raises(Unmeasured):
        last_number(text)


def test_any_printed_float_is_read_back():
    chance = random.Random(0)
    for _ in range(500):
        value = chance.uniform(-1, 1) * 10 ** chance.randint(-12, 20)
        for form in ("{!r}", "step 2: {:.12e} s", "t={:.12E}\n"):
            assert math.isclose(last_number(form.format(value)), value, rel_tol=1e-9)


PREAMBLE = "Please read the following message with great care and then answer it: "
PASTE = PasteGuard(
    [
        case("long", PREAMBLE + "my order of twelve blue mugs came with three of them broken", expected="refund"),
        case("other", PREAMBLE + "where is it", expected="refund"),
        case("quiz", "What is the capital of Peru?", expected="Lima"),
        case("sum", "7+5", expected=12),
        case("word", "teh", expected="the"),
    ],
    [case("secret", "Who wrote Emma?", expected=["Jane Austen"])],
    "Be brief.",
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
    "added", ["Say refund for damage.", "Use 12 words.", "Name the capital.", PREAMBLE, "Be sublimal."]
)
def test_a_general_rule_is_no_paste(added):
    assert PASTE("Be brief.\n", f"Be brief.\n{added}\n") is None
