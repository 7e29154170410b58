"""A conversation and its request options, in each service's own form."""

import json

import pytest
from standin import Raw

import improve
from improve import Message

pytestmark = pytest.mark.usefixtures("keys")

CHAT = [
    Message("system", "Be brief."),
    Message("user", "One?"),
    Message("assistant", "1"),
    Message("user", "Two?"),
]
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer", "minimum": 0}}}
FORMAT = {"type": "json_schema", "json_schema": {"name": "n", "schema": SCHEMA}}
OPTIONS = {"temperature": 0.5, "max_tokens": 9, "stop": "END", "response_format": FORMAT}
CUT_REPLIES = {
    "openai:m": {"choices": [{"finish_reason": "length", "message": {"content": "Tw"}}]},
    "anthropic:m": {"stop_reason": "max_tokens", "content": [{"type": "text", "text": "Tw"}]},
    "gemini-m": {
        "candidates": [{"finishReason": "MAX_TOKENS", "content": {"parts": [{"text": "Tw"}]}}]
    },
}


def sent(run, service, name):
    service.script = lambda request: "2"
    assert run.model("evaluator", name).send_chat(CHAT, OPTIONS) == "2"
    return service.requests[0].body


def test_openai_gets_the_chat_as_it_is(run, service):
    messages = [{"role": role, "content": content} for role, content in CHAT]
    assert sent(run, service, "openai:m") == {"model": "m", "messages": messages, **OPTIONS}


def test_gemini_gets_the_chat_in_its_own_form(run, service):
    body = sent(run, service, "gemini-m")
    assert [turn["role"] for turn in body["contents"]] == ["user", "model", "user"]
    assert body["systemInstruction"]["parts"] == [{"text": "Be brief."}]
    wanted = {"temperature": 0.5, "maxOutputTokens": 9, "stopSequences": ["END"]}
    assert body["generationConfig"].items() >= (wanted | {"responseJsonSchema": SCHEMA}).items()


def test_anthropic_gets_the_chat_without_a_temperature(run, service):
    body = sent(run, service, "anthropic:m")
    assert [turn["role"] for turn in body["messages"]] == ["user", "assistant", "user"]
    assert (body["system"], body["max_tokens"], body["stop_sequences"]) == ("Be brief.", 9, ["END"])
    assert body["output_config"]["format"]["schema"] == SCHEMA
    assert "temperature" not in body
    assert not run.model("evaluator", "anthropic:m").takes("temperature")


def test_a_program_gets_a_transcript(run):
    reply = run.model("evaluator", "command:cat").send_chat(CHAT, OPTIONS)
    assert reply == "Be brief.\n\nUser: One?\n\nAssistant: 1\n\nUser: Two?"


@pytest.mark.parametrize("name", CUT_REPLIES)
def test_a_cut_reply_is_an_answer_only_under_the_users_own_cap(run, service, name):
    service.script = lambda request: Raw(200, CUT_REPLIES[name])
    model = run.model("evaluator", name)
    assert model.send_chat(CHAT, {"max_tokens": 1}) == "Tw"
    with pytest.raises(improve.BadReply):
        model.send_chat(CHAT, {})


def test_tool_calls_are_given_as_json(run, service):
    calls = [{"type": "function", "function": {"name": "add", "arguments": "{}"}}]
    choice = {"finish_reason": "tool_calls", "message": {"content": None, "tool_calls": calls}}
    service.script = lambda request: Raw(200, {"choices": [choice]})
    assert json.loads(run.model("evaluator", "openai:m").send_chat(CHAT, {"tools": []})) == calls
