"""Checks on real weights.

They download about 3.7 GB, so pytest runs them only when it is given this file.
"""

import pytest
from conftest import ROOT

import improve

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


def test_a_short_climb_on_the_default_model(repo):
    repo.write("draft.txt", (ROOT / "examples/cold-email.txt").read_text())
    limits = ("--max-iterations", 2, "--candidates", 2)
    result = repo.climb("--criteria", "cold-email-quality", *limits, "--json")
    print(result.err)
    assert result.code == 0
    assert result.json["keeps"] >= 1
    champion = repo.git("show", "improve/t:draft.txt")
    for fact in ("18%", "March", "15 minutes", "Tuesday"):
        assert fact in champion
