"""Checks on real weights.

They download about 3.7 GB, so pytest runs them only when it is given this file.
"""

import pytest

import improve

TINY = "local:HuggingFaceTB/SmolLM2-135M-Instruct"
SMALLER = "local:HuggingFaceTB/SmolLM2-1.7B-Instruct"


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


def test_a_short_climb_on_a_smaller_model_than_the_default(repo):
    repo.write("note.txt", "The pipes in the basement needs replacing before 4 May.\n")
    models = ("--mutator", SMALLER, "--evaluator", SMALLER)
    result = repo.run("note.txt", "--goal", "Proofread it", *models, "--json")
    print(result.err)
    assert (result.code, result.json["keeps"]) == (0, 1)
    assert repo.git("show", "improve/note:note.txt") == (
        "The pipes in the basement need replacing before 4 May."
    )
