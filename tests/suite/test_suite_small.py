"""The embedded model's mutator, with its replies scripted."""

import json
from types import SimpleNamespace

import pytest
import yaml

from improve import Attempt, Refused, Score, Version
from improve_suite.cases.cases import Case
from improve_suite.grading.assertions import FunctionCriterion
from improve_suite.proposing.critic import Critic, without_secrets
from improve_suite.proposing.embedded import SmallMutator
from improve_suite.running.analysis import gather_evidence
from improve_suite.running.cache import Cache
from improve_suite.running.grader import Result

PERU = Case("Peru", "Capital of Peru?", "", {"input": "Peru", "expected": "Lima"})
CUBA = Case("Cuba", "Capital of Cuba?", "", {"input": "Cuba", "expected": "Havana"})
CASES = [PERU, CUBA]
SHORT = FunctionCriterion("short", bool, False, 60, doc="Use one word.")


def proposed(tmp_path, text, rule="", example="", attempts=(), loser="", worked_examples=False):
    """The texts offered for a champion that fails every case.

    The model always writes the same `rule` and `example`. The `loser` fixed one case.
    """

    def write(turns, **options):
        if turns[-1] == "Input:":
            return example
        return rule

    def guards(champion, candidate):
        if "Lima" in candidate["p"] and not worked_examples:
            raise Refused("pasted")

    cache = Cache(tmp_path / "cache", "s")
    results = {case.id: Result([False], "It is that.") for case in CASES}
    for case_id, result in results.items():
        cache.put({"p": text}, case_id, result)
    if loser:
        cache.put({"p": loser}, "Peru", Result([True]))
    champion = Version({"p": text}, Score(0, evidence=gather_evidence([SHORT], CASES, results)))
    model = SimpleNamespace(write=write)
    mutator = SmallMutator(model, Critic(CASES, [SHORT], cache), guards, 0, worked_examples)
    return [candidate.files["p"] for candidate in mutator(champion, attempts, 3)]


def test_it_adds_a_requirement_an_example_and_a_rule(tmp_path):
    example = "Input: Capital of Mali?\nOutput: Bamako"
    assert proposed(tmp_path, "Answer.\r\n", rule="Name only the city.", example=example) == [
        "Answer.\r\nUse one word.\r\n",
        "Answer.\r\nInput: Capital of Mali?\r\nOutput: Bamako\r\n",
        "Answer.\r\nName only the city.\r\n",
    ]


def test_it_offers_nothing_pasted_cut_short_or_about_one_case(tmp_path):
    pasted = "Input: Peru?\nOutput: Lima"
    assert proposed(tmp_path, "Use one word.", rule="Mind Peru and Cuba.", example=pasted) == []
    assert proposed(tmp_path, "Use one word.", rule="Give only the", example="Sure!") == []


def test_it_combines_a_loser_and_restructures_when_flat(tmp_path):
    text = "Answer.\nUse one word.\n"
    assert proposed(tmp_path, text, loser="Answer.\nBe exact.\n") == [text + "Be exact.\n"]

    flat = [Attempt(iteration, "", (), "lost", "") for iteration in (1, 2, 3)]
    assert "Use one word.\nAnswer.\n" in proposed(tmp_path, text, attempts=flat)


def test_it_gives_up_on_a_model_that_writes_only_what_was_judged(tmp_path):
    judged = "Use one word.\nName only the city.\n"
    offered = proposed(tmp_path, "Use one word.\n", rule="Name only the city.", loser=judged)
    assert offered == []


def test_in_a_template_it_adds_before_the_cases_own_part(tmp_path):
    (offered,) = proposed(tmp_path, "Answer.\n\nQ: {{input}}\nA:")
    assert offered == "Answer.\nUse one word.\n\nQ: {{input}}\nA:"


CHAT = [{"role": "system", "content": "Answer."}, {"role": "user", "content": "Q: {{input}}"}]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(CHAT),
        json.dumps(CHAT, indent=2),
        yaml.dump(CHAT),
        "# Ours.\r\n-   role: system\r\n    content: |-\r\n      Answer.\r\n"
        "-\r\n  {role: user, content: 'Q: {{input}}'}\r\n",
    ],
)
def test_in_a_chat_worked_examples_are_turns_and_a_rule_joins_the_first_message(tmp_path, text):
    offered = proposed(tmp_path, text, worked_examples=True)
    with_examples, with_rule = map(yaml.safe_load, offered[:2])
    system, *turns, last = with_examples
    assert [system, last] == CHAT
    assert [turn["role"] for turn in turns] == ["user", "assistant"] * 2
    said = [turn["content"] for turn in turns]
    assert dict(zip(said[::2], said[1::2], strict=True)) == {"Q: Peru": "Lima", "Q: Cuba": "Havana"}
    assert with_rule == [{"role": "system", "content": "Answer.\nUse one word."}, CHAT[1]]


def test_an_assertion_that_quotes_a_held_out_case_is_not_shown():
    code = "lambda out: out in ('Lima', 'Havana')"
    leaky = FunctionCriterion("right", bool, False, 60, doc="Be right.", code=code)
    (shown,) = without_secrets([leaky], cases=[PERU], held_out=[CUBA])
    assert (shown.doc, shown.code) == ("Be right.", "")
    assert without_secrets([leaky], cases=CASES, held_out=[]) == [leaky]
