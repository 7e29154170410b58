"""Checks on real weights.

They download about 0.9 GB, so pytest runs them only when it is given this file.
"""

import pytest

import improve
from improve.embedded.meaning import entailment_model
from improve.embedded.proposer import CORRECT, SOUND

TINY = "local:HuggingFaceTB/SmolLM2-135M-Instruct"


def test_the_openai_client_against_a_real_llama_server(repo, monkeypatch):
    with improve.Run(improve.Settings("t"), ["draft.txt"]) as run:
        embedded = run.model("evaluator", TINY)
        embedded.start()
        monkeypatch.setenv("OPENAI_BASE_URL", embedded.url.removesuffix("/chat/completions"))
        monkeypatch.setenv("OPENAI_API_KEY", "not-the-key")
        with pytest.raises(improve.RunFailed, match="Set OPENAI_API_KEY"):
            run.model("evaluator", "openai:stranger").ask(["Hello"])
        monkeypatch.setenv("OPENAI_API_KEY", embedded.headers["Authorization"].split()[1])
        client = run.model("evaluator", "openai:tiny")
        schema = improve.shape(winner={"type": "string", "enum": ["A", "B"]})
        assert client.ask(["Answer A or B, as JSON."], schema) in ({"winner": "A"}, {"winner": "B"})
        assert run.calls.tokens > 0
        with pytest.raises(improve.RunFailed, match="too long"):
            client.ask(["word " * 9000], schema)


def test_a_file_that_is_no_model_gets_one_line(repo):
    repo.write("bad.gguf", "not weights")
    result = repo.climb("--mutator", "local:bad.gguf", "--evaluator", "local:bad.gguf")
    assert (result.code, result.err.count("\n")) == (1, 1)
    assert "whole GGUF" in result.err


def test_the_runtime_writes_takes_a_bias_and_gives_odds(repo):
    with improve.open_model(improve.Settings("t", evaluator=TINY), "evaluator") as model:
        turns = [*CORRECT, "The pipes needs replacing."]
        assert "pipes" in model.write(turns, temperature=0, max_tokens=12)
        assert model.write(turns, max_tokens=1, logit_bias=[[SOUND, 100]]) == SOUND
        asked = ["Answer briefly.", "What is the capital of France?", "The capital of France is"]
        assert model.odds(asked, ["Paris", "London"])["Paris"] > 0.9


@pytest.mark.parametrize(
    ("premise", "claim", "follows"),
    [
        ("Due to the fact that it rains, we stay in.", "We stay in because it rains.", True),
        ("Log in as the super user.", "Log in as the user.", True),
        ("Log in as the user.", "Log in as the super user.", False),
        ("Do not take them with alcohol.", "Take them with alcohol.", False),
        (f"The door is blue. {'It rained all day. ' * 40}", "The door is blue.", True),
        (f"The door is blue. {'It rained all day. ' * 40}", "The door is red.", False),
    ],
    ids=range(6),
)
def test_the_entailment_model_tells_what_follows(premise, claim, follows):
    assert (entailment_model(print).chance(premise, claim) > 0.5) == follows


def test_its_vocabulary_tells_a_word_from_a_misspelling():
    assert entailment_model(print).knows("cigarettes")
    assert not entailment_model(print).knows("cigarrets")
