"""The ways in which OpenAI-compatible servers differ, each over real HTTP."""

import json
import random

import pytest
from model_kit import GOOD, KEY, MODELS, SCHEMA, error, replies
from standin import Raw, draft, hedge_cutter
from wide_kit import Editor

import improve
from improve.models.replies import decode_reply

pytestmark = pytest.mark.usefixtures("keys", "no_waiting")


def message(finish="stop", **fields):
    return Raw(200, {"choices": [{"finish_reason": finish, "message": fields}]})


def json_mode(request):
    return request.body.get("response_format", {}).get("type")


def refusing(modes, refusal):
    def dialect(request, text, number):
        if json_mode(request) == "json_object":
            assert "json" in request.prompt.lower()
        return refusal if json_mode(request) in modes else text

    return dialect


def failing_once(refusal):
    return lambda request, text, number: refusal if number == 4 else text


def saying(template):
    return lambda request, text, number: template.replace("ANSWER", text)


def in_parts(request, text, number):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": '{"winner": "tie"}'}]}
    halves = [{"type": "text", "text": half} for half in (text[:9], text[9:])]
    return message(content=[thinking, *halves])


SCHEMA_ONLY = ["json_schema"]
BOTH = ["json_schema", "json_object"]
NO_FORMAT = error(400, message="This response_format type is unavailable now")
UPSTREAM = {"raw": "model: m does not support feature: structured-outputs"}
DIALECTS = {
    "no json_schema": refusing(SCHEMA_ONLY, NO_FORMAT),
    "no JSON mode": refusing(BOTH, NO_FORMAT),
    "a refusal that names no field": refusing(BOTH, error(400, message="std::exception")),
    "a string for an error": refusing(BOTH, Raw(400, {"error": "'response_format.type' must be"})),
    "a 422": refusing(BOTH, Raw(422, {"message": {"detail": [{"loc": ["response_format"]}]}})),
    "a 500": refusing(SCHEMA_ONLY, error(500, message="response_format: not 'text'")),
    "a 501": refusing(BOTH, error(501, message="structured output is unavailable")),
    "a provider's refusal": refusing(BOTH, error(400, metadata=UPSTREAM)),
    "a refusal in a 200": refusing(SCHEMA_ONLY, Raw(200, NO_FORMAT.body)),
    "words before": saying("Sure! Here is the {JSON}:\nANSWER"),
    "words after": saying('ANSWER\n\nI hope that "helps" }'),
    "words around a fence": saying("Here it is.\n```json\nANSWER\n```\nAnything else?"),
    "only the closing tag": saying('Perhaps {"winner": "tie"}, or not.</think>ANSWER'),
    "other marks": saying("[THINK]{}[/THINK]ANSWER"),
    "channels": saying("<|channel|>analysis<|message|>hm<|channel|>final<|message|>ANSWER"),
    "reasoning_content": lambda request, text, n: message(content="", reasoning_content=text),
    "reasoning with a draft": lambda request, text, n: message(
        content=None, reasoning=f'First {{"winner": "tie"}}, but no. {text}\n'
    ),
    "a list of parts": in_parts,
    "padding": lambda request, text, n: Raw(200, "\n \n" + json.dumps(message(content=text).body)),
    "one failed generation": failing_once(
        error(400, code="json_validate_failed", failed_generation="credit balance, too long")
    ),
    "one bare 400": failing_once(error(400)),
    "one 498": failing_once(error(498)),
    "one reply broken off": failing_once(message("insufficient_system_resource", content="{")),
}


def speak(service, dialect, answer=hedge_cutter):
    def script(request):
        text = json.dumps(answer(request) or hedge_cutter(request))
        number = next(n for n, seen in enumerate(service.requests, 1) if seen is request)
        return dialect(request, text, number)

    service.script = script


@pytest.mark.parametrize("name", DIALECTS)
def test_a_dialect_completes_a_climb(repo, service, name):
    speak(service, DIALECTS[name], Editor(draft()))
    outcome = repo.run("draft.txt", "--json").json
    assert (outcome["verdict"], outcome["keeps"]) == ("improved", 6)
    assert outcome["calls"] == len(service.requests)


def test_the_form_that_works_is_remembered_and_named_once(repo, service):
    speak(service, DIALECTS["no JSON mode"])
    result = repo.climb("--mutator", "openai:judge", "--workers", 1, "--max-iterations", 1)
    modes = [json_mode(request) for request in service.requests]
    assert modes == [*BOTH, *[None] * (len(modes) - 2)]
    assert result.out.count("needs the schema in the prompt alone") == 1
    assert repo.statuses() == ["baseline", "keep"]


@pytest.mark.parametrize("name", ["one failed generation", "one bare 400"])
def test_one_refusal_by_chance_does_not_give_up_the_schema(repo, service, name):
    speak(service, DIALECTS[name])
    assert repo.climb("--max-iterations", 1).code == 0
    assert {json_mode(request) for request in service.requests} == {"json_schema"}


def test_a_refusal_of_every_form_ends_the_run_in_the_servers_words(run, service):
    service.script = lambda request: error(400, message="Your region is not served")
    model = run.model("evaluator")
    with pytest.raises(improve.RunFailed, match="region is not served") as raised:
        model.ask(["q"], SCHEMA)
    assert "model's name" not in str(raised.value)
    replies(service)
    assert model.ask(["q"], SCHEMA) == GOOD
    modes = [json_mode(request) for request in service.requests]
    assert modes == ["json_schema", *BOTH, None, "json_schema"]


def test_stepping_down_stays_within_the_budget(repo, service):
    speak(service, DIALECTS["a refusal that names no field"])
    outcome = repo.climb("--max-calls", 7, "--json").json
    assert outcome["calls"] == len(service.requests) <= 7


def test_a_model_with_no_system_turn_gets_it_in_the_users(run, service):
    def script(request):
        if request.body["messages"][0]["role"] == "system":
            return Raw(400, {"object": "error", "message": "System role not supported"})
        return request.prompt

    service.script = script
    model = run.model("evaluator")
    assert [model.ask(["Hi."], system="Be brief.") for _ in range(2)] == ["Be brief.\n\nHi."] * 2
    assert len(service.requests) == 3


@pytest.mark.parametrize("ending", ["", "/", "/chat/completions"])
def test_a_base_url_may_have_a_query(repo, service, monkeypatch, ending):
    query = "?api-version=2024-10-21"
    monkeypatch.setenv("OPENAI_BASE_URL", f"{service.url}/openai/deployments/d{ending}{query}")
    assert repo.climb("--max-iterations", 1, "--json").json["verdict"] == "improved"
    seen = {(request.path, request.headers["api-key"]) for request in service.requests}
    assert seen == {(f"/openai/deployments/d/chat/completions{query}", KEY)}


@pytest.mark.parametrize(
    "text",
    [
        'Either {"winner": "A"} or {"winner": "B"}.',
        '{"winner": "A"} is my draft.</think>I cannot tell.',
        '{"all": [{"winner": "A"}, {"winner": "',
        '{"a":' * 100_000,
        '{"' * 100_000,
    ],
    ids=["two answers", "only a draft", "cut short", "deep", "many"],
)
def test_a_reply_with_no_one_answer_is_no_vote(text):
    with pytest.raises(improve.BadReply):
        decode_reply(text, SCHEMA)


@pytest.mark.parametrize("seed", range(3))
def test_an_answer_is_found_among_any_words(seed):
    rng = random.Random(seed)
    pieces = ["{", "}", "[", "] ", "```", "json", "\n", "Sure. ", "{}", '{"x": 1}', "a: b", "'"]
    inside = [*pieces, '"', "\\", "</think>", "<think>", '{"winner": "B"}']
    for _ in range(500):
        answer = {"winner": "A", "reason": "".join(rng.choices(inside, k=5))}
        before, after = ("".join(rng.choices(pieces, k=rng.randrange(6))) for _ in range(2))
        thinking = rng.choice(["", '<think>{"winner": "B"}</think>', '{"winner": "B"}?</think>'])
        text = f"{thinking}{before} {json.dumps(answer)}{after}"
        assert decode_reply(text, SCHEMA) == answer


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    ("prompt", "reply", "answer"),
    [
        ("q", "It could be billing, or not.</think>shipping", "shipping"),
        ("q", " <think>billing?</think>\n\nshipping", "shipping"),
        ("q", "Write <think> and </think>.", "Write <think> and </think>."),
        ("What is </think>?", "</think> is a tag.", "</think> is a tag."),
    ],
)
def test_thinking_is_removed_from_plain_text(run, service, name, prompt, reply, answer):
    replies(service, reply)
    assert run.model("evaluator", name).ask([prompt]) == answer


def test_thinking_alone_is_no_plain_answer(run, service):
    service.script = lambda request: message(content="", reasoning_content="billing, perhaps")
    with pytest.raises(improve.Unjudged, match="empty"):
        run.model("evaluator").ask(["q"])


DENSE = {
    "Chinese": "我们的面包店在三月开了第三家分店，每天早上六点开始营业。" * 300,
    "code": "a[i]=f(b.x,c[j+1]);if(d<e){g();}" * 400,
}


def reading(tokens):
    return Raw(200, {**message(content=json.dumps(GOOD)).body, "usage": {"prompt_tokens": tokens}})


@pytest.mark.parametrize("kind", DENSE)
def test_a_cut_prompt_is_noticed_where_there_are_few_words(run, service, kind):
    text = DENSE[kind]
    model = run.model("evaluator")
    replies(service, reading(len(text) * 2 // 3), reading(len(text) // 4), reading(2048))
    assert model.ask([text], SCHEMA) == GOOD
    assert model.ask([text], SCHEMA) == GOOD  # a gateway's guess
    with pytest.raises(improve.RunFailed, match="cut the prompt"):
        model.ask([text], SCHEMA)


def test_a_word_with_vowel_signs_may_be_one_token(run, service):
    replies(service, reading(2200))
    assert run.model("evaluator").ask(["किताबें पढ़ना " * 1000], SCHEMA) == GOOD
