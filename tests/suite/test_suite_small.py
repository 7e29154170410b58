"""The embedded model's mutator, with its replies scripted."""

from types import SimpleNamespace

from improve_suite.analysis import evidence
from improve_suite.assertions import Assertion
from improve_suite.cases import Case
from improve_suite.grading import Cache, Result
from improve_suite.propose import Critic, without_secrets
from improve_suite.small import SmallMutator

from improve import Attempt, Refused, Score, Version

CASES = [
    Case(name, f"Capital of {name}?", "", {"input": name, "expected": city})
    for name, city in [("Peru", "Lima"), ("Cuba", "Havana")]
]
SHORT = Assertion("short", "Use one word.", "", bool, False)


def proposed(tmp_path, text, rule="", example="", attempts=(), loser=""):
    def write(turns, **options):
        return example if turns[-1] == "Input:" else rule

    def guards(champion, candidate):
        if "Lima" in candidate["p"]:
            raise Refused("pasted")

    cache, results = Cache(tmp_path / "cache", "s"), {case.id: Result([False], "It is that.") for case in CASES}
    for case_id, result in results.items():
        cache.put({"p": text}, case_id, result)
    if loser:
        cache.put({"p": loser}, "Peru", Result([True]))
    mutator = SmallMutator(SimpleNamespace(write=write), Critic(CASES, [SHORT], cache), guards, 0)
    champion = Version({"p": text}, Score(0, evidence=evidence([SHORT], CASES, results)))
    return [candidate.files["p"] for candidate in mutator(champion, attempts, 3)]


def test_it_adds_a_requirement_an_example_and_a_rule(tmp_path):
    assert proposed(tmp_path, "Answer.\r\n", "Name only the city.", "Input: Capital of Mali?\nOutput: Bamako") == [
        "Answer.\r\nUse one word.\r\n",
        "Answer.\r\nInput: Capital of Mali?\r\nOutput: Bamako\r\n",
        "Answer.\r\nName only the city.\r\n",
    ]


def test_it_offers_nothing_pasted_cut_short_or_about_one_case(tmp_path):
    assert proposed(tmp_path, "Use one word.", "Mind Peru and Cuba.", "Input: Peru?\nOutput: Lima") == []
    assert proposed(tmp_path, "Use one word.", "Give only the", "Sure!") == []


def test_it_combines_a_loser_and_restructures_when_flat(tmp_path):
    text = "Answer.\nUse one word.\n"
    assert proposed(tmp_path, text, loser="Answer.\nBe exact.\n") == [text + "Be exact.\n"]
    flat = [Attempt(n, "", (), "lost", "") for n in (1, 2, 3)]
    assert "Use one word.\nAnswer.\n" in proposed(tmp_path, text, attempts=flat)


def test_an_assertion_that_quotes_a_held_out_case_is_not_shown():
    leaky = Assertion("right", "Be right.", "lambda out: out in ('Lima', 'Havana')", bool, False)
    assert [(a.doc, a.code) for a in without_secrets([leaky], CASES[:1], CASES[1:])] == [("Be right.", "")]
    assert without_secrets([leaky], CASES, []) == [leaky]
