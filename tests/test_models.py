"""Each client over real HTTP, Gemini through its SDK, against a server that misbehaves."""

import itertools
import json
import os
import random
import threading

import pytest
from model_kit import GOOD, KEY, MODELS, SCHEMA, error, replies
from standin import Raw, hedge_cutter, only, score

import improve
from improve.models.replies import OUR_KEYWORDS, conform

pytestmark = pytest.mark.usefixtures("keys")


@pytest.mark.parametrize("name", MODELS)
def test_a_whole_climb_on_each_wire(repo, service, name):
    models = ("--mutator", name, "--evaluator", name)
    outcome = repo.climb(*models, "--max-iterations", 1, "--json").json
    assert outcome["verdict"] == "improved"
    assert outcome["tokens"] == sum(len(request.prompt) // 4 + 5 for request in service.requests)
    for request in service.requests:
        assert KEY not in request.path
        assert "temperature" not in json.dumps(request.body)
        assert not any(f'"{word}"' in json.dumps(request.schema) for word in OUR_KEYWORDS)
        assert request.schema["additionalProperties"] is False
        assert request.schema["required"] == list(request.schema["properties"])


def test_gemini_is_the_default_with_a_key_and_avoids_the_sdks_traps(repo, service, monkeypatch):
    monkeypatch.delenv("IMPROVE_MUTATOR")
    monkeypatch.delenv("IMPROVE_EVALUATOR")
    monkeypatch.setenv("GOOGLE_GENAI_USE_VERTEXAI", "1")
    out = repo.climb("--max-iterations", 1).out
    assert "Mutator: gemini-flash-latest, Evaluator: gemini-flash-latest\n" in out
    assert out.count("is served by m-1") == 1
    request = service.requests[0]
    assert request.path == "/v1beta/models/gemini-flash-latest:generateContent"
    assert request.headers["x-goog-api-key"] == KEY
    assert list(request.body["generationConfig"]["thinkingConfig"].values()) == ["LOW"]
    assert "maxOutputTokens" not in request.body["generationConfig"]


def test_gemini_drops_the_thinking_level_after_a_400(run, service):
    def script(request):
        if "thinkingConfig" in request.body["generationConfig"]:
            return error(400)
        return GOOD

    service.script = script
    model = run.model("evaluator", "gemini:old")
    assert [model.ask(["q"], SCHEMA) for _ in range(2)] == [GOOD, GOOD]
    assert len(service.requests) == 3


def test_audio_goes_to_gemini_alone(run, service):
    replies(service)
    parts = ["listen", improve.Audio(b"RIFF", "audio/wav")]
    run.model("evaluator", "gemini-x").ask(parts, SCHEMA)
    sent = service.requests[0].body["contents"][0]["parts"][1]["inlineData"]
    assert set(sent.values()) == {"UklGRg==", "audio/wav"}
    with pytest.raises(improve.InputError, match="audio"):
        run.model("evaluator", "openai:m").ask(parts, SCHEMA)


def test_anthropic_headers(run, service):
    replies(service, "plain text")
    model = run.model("evaluator", "anthropic:m")
    assert model.ask(["shared", "varies"], system="be brief") == "plain text"
    (request,) = service.requests
    assert request.headers["authorization"] == f"Bearer {KEY}"
    assert request.headers["anthropic-version"] == "2026-10-21"
    assert "x-api-key" not in request.headers
    assert request.body["system"] == "be brief"


@pytest.mark.parametrize(("parts", "system"), [(["shared"], ""), ([], "shared")])
def test_anthropic_caches_only_what_is_reused_and_writes_it_once(run, service, parts, system):
    model = run.model("evaluator", "anthropic:m")

    def marks(calls):
        """For each of so many calls that are in flight together, whether it is marked."""
        together = threading.Barrier(calls, timeout=30)
        service.script = lambda request: str(together.wait())
        service.requests.clear()
        improve.parallel([lambda: model.ask([*parts, "varies"], system=system)] * calls)
        return sorted('"shared", "cache_control"' in json.dumps(r.body) for r in service.requests)

    assert marks(2) + marks(2) + marks(2) == [False] * 6
    assert marks(3) == [False, False, True]
    assert marks(3) == [True] * 3


@pytest.mark.parametrize(
    ("name", "is_sent"), [("gpt-5.1", False), ("gpt-5.6", True), ("gpt-6-mini", True), ("m", False)]
)
def test_openai_is_not_paid_to_cache_a_prompt(run, service, monkeypatch, name, is_sent):
    replies(service)
    model = run.model("evaluator", f"openai:{name}")
    model.ask(["to another server"])
    monkeypatch.setattr("improve.models.openai.OPENAI_URL", service.url)
    model.ask(["to OpenAI"])
    assert ["prompt_cache_options" in r.body for r in service.requests] == [False, is_sent]


WHOLE = '{"winner": "B"}'
BAD = [
    "",
    '{"winner": "',
    "[]",
    '{"winner": "C"}',
    '{"winner": 1}',
    '{"winner": "A", "reason": "\\ud800"}',
    Raw(200, "<html>"),
    Raw(200, ""),
    Raw(200, {}),
    Raw(200, [1]),
    Raw(200, {"candidates": 5, "choices": 5}),
]


OPENAI_CUT_SHORT = {"finish_reason": "length", "message": {"content": WHOLE}}
OPENAI_REFUSAL = {"finish_reason": "stop", "message": {"content": None, "refusal": "no"}}
GEMINI_CUT_SHORT = {"finishReason": "MAX_TOKENS", "content": {"parts": [{"text": WHOLE}]}}
ANTHROPIC_OFF_SCHEMA = {
    "stop_reason": "schema_enforcement_failed",
    "content": [{"type": "text", "text": WHOLE}],
}


@pytest.mark.parametrize(
    ("name", "reply"),
    [
        *itertools.product(MODELS, BAD),
        ("openai:m", Raw(200, {"choices": [OPENAI_CUT_SHORT]})),
        ("openai:m", Raw(200, {"choices": [OPENAI_REFUSAL]})),
        ("openai:m", "<think>never closed " + WHOLE),
        ("gemini-x", Raw(200, {"promptFeedback": {"blockReason": "SAFETY"}})),
        ("gemini-x", Raw(200, {"candidates": [GEMINI_CUT_SHORT]})),
        ("anthropic:m", Raw(200, ANTHROPIC_OFF_SCHEMA)),
    ],
)
def test_a_bad_reply_is_asked_again_three_times_at_most(run, service, waits, name, reply):
    replies(service, reply, reply, reply, reply)
    with pytest.raises(improve.Unjudged):
        run.model("evaluator", name).ask(["q"], SCHEMA)
    assert run.model("evaluator", name).ask(["q"], SCHEMA) == GOOD
    assert len(service.requests) == 5


@pytest.mark.parametrize(
    "text", ["<think>hm</think>\n{}", "hm</think>{}", "```json\n{}\n```", "{}"]
)
def test_thinking_and_fences_around_the_answer_are_dropped(run, service, text):
    replies(service, text.format('{"winner": "a", "reason": "<think></think>"}'))
    assert run.model("evaluator").ask(["q"], SCHEMA) == {"winner": "A", "reason": "<think></think>"}


@pytest.mark.parametrize("seed", range(3))
def test_any_json_conforms_or_is_a_bad_reply(seed):
    rng = random.Random(seed)
    schema = improve.shape(a={"type": "array", "items": improve.shape(a={"type": "number"})})

    def value(depth):
        choices = [None, True, 1, 10**400, float("nan"), "1"]
        if depth:
            choices += [{"a": value(depth - 1)}, [value(depth - 1)]] * 6
        return rng.choice(choices)

    for _ in range(1000):
        try:
            checked = conform(value(3), schema)
        except improve.BadReply:
            continue
        assert all(type(item["a"]) is int for item in checked["a"])


@pytest.mark.parametrize(
    "fault",
    [
        lambda request: score(request, 101),
        lambda request: score(request, -1),
        lambda request: score(request, float("nan")),
        lambda request: {"dimensions": score(request, 50)["dimensions"][:1]},
        lambda request: {"dimensions": score(request, 50)["dimensions"] * 2},
    ],
)
def test_a_wrong_score_never_counts(repo, service, fault):
    service.script = fault
    result = repo.climb()
    assert result.code == 1
    assert "baseline could not be scored" in result.err
    assert repo.git("branch", "--list", "improve/*") == ""


def over_quota(*quotas):
    """Gemini's reply when these quotas are used up. It advises the same wait for any of them."""
    violations = [{"quotaId": quota} for quota in quotas]
    return error(429, details=[{"retryDelay": "37s"}, {"violations": violations}])


@pytest.mark.parametrize(
    ("name", "reply", "wait"),
    [
        ("openai:m", error(429, {"Retry-After": "7.5"}), 7.5),
        ("openai:m", error(503, {"retry-after-ms": "250", "Retry-After": "9"}), 0.25),
        ("openai:m", error(402, {"Retry-After": "3"}), 3),
        ("anthropic:m", error(429, {"retry-after": "4"}), 4),
        ("gemini-x", over_quota("RequestsPerMinute"), 37),
        ("gemini-x", error(429, message="limit: 20\nPlease retry in 1.5s."), 1.5),
    ],
)
def test_the_advised_wait_is_obeyed(run, service, waits, name, reply, wait):
    replies(service, reply)
    assert run.model("evaluator", name).ask(["q"], SCHEMA) == GOOD
    assert waits == [wait]


def test_retry_after_may_be_a_date(monkeypatch):
    monkeypatch.setattr("time.time", lambda: 0)
    assert improve.retry_after({"retry-after": "Thu, 01 Jan 1970 00:00:42 GMT"}) == 42
    assert improve.retry_after({"retry-after": "soon"}) is None


@pytest.mark.parametrize("name", MODELS)
def test_passing_faults_back_off_with_jitter(run, service, waits, name):
    replies(service, Raw(0), error(529), Raw(502, "<html>"))
    assert run.model("evaluator", name).ask(["q"], SCHEMA) == GOOD
    assert len(waits) == 3
    for n, wait in enumerate(waits):
        assert 2**n / 2 <= wait < 2**n


def test_an_error_inside_a_200_is_tried_again(run, service, waits):
    replies(service, Raw(200, {"error": {"code": 502, "message": "upstream"}}))
    assert run.model("evaluator").ask(["q"], SCHEMA) == GOOD
    assert len(waits) == 1


@pytest.mark.parametrize("name", MODELS)
def test_a_stalled_call_is_given_up_and_tried_again(run, service, waits, monkeypatch, name):
    monkeypatch.setattr(improve.Model, "timeout", 0.5)
    monkeypatch.setattr("improve.models.model.LOCAL_PATIENCE", 1)
    released = threading.Event()

    def stall_once(request):
        if len(service.requests) > 1:
            return GOOD
        released.wait(30)
        return Raw(0)

    service.script = stall_once
    assert run.model("evaluator", name).ask(["q"], SCHEMA) == GOOD
    assert waits
    released.set()


@pytest.mark.parametrize(
    ("name", "reply", "remedy"),
    [
        ("openai:m", error(401), "Set OPENAI_API_KEY"),
        ("openai:m", error(429, type="insufficient_quota"), "credit is spent"),
        ("openai:m", error(429, code="credit_balance_exhausted"), "credit is spent"),
        ("openai:m", error(402), "credit is spent"),
        ("openai:m", error(404), "model's name"),
        ("openai:m", error(500, type="exceed_context_size_error"), "too long"),
        ("openai:m", error(429, {"Retry-After": "86400"}), "1440 minutes"),
        ("gemini-x", error(400, details=[{"reason": "API_KEY_INVALID"}]), "Set GEMINI_API_KEY"),
        ("gemini-x", error(402), "credit is spent"),
        ("gemini-x", error(429, message="limit: 0, model: x"), "no free quota"),
        ("gemini-x", over_quota("aPerMinute", "aPerDay"), "daily quota"),
        (
            "anthropic:m",
            error(429, details={"error_code": "enforced_spend_limit_reached"}),
            "credit is spent",
        ),
        ("anthropic:m", error(413), "too long"),
    ],
)
def test_a_lasting_fault_stops_at_once_with_the_remedy_and_resumes(
    repo, service, monkeypatch, name, reply, remedy
):
    monkeypatch.setenv("IMPROVE_EVENTS_LOG", "results/events.jsonl")
    service.script = only("proposal", reply)
    result = repo.climb("--mutator", name, "--max-iterations", 1)
    assert (result.code, result.err.count("\n"), len(service.asked("proposal"))) == (1, 1, 1)
    assert remedy in result.err
    stored = "".join(path.read_text() for path in (repo.path / "results").iterdir())
    assert KEY not in result.out + result.err + stored
    service.script = lambda request: None
    assert repo.climb("--mutator", name, "--max-iterations", 1, "--json").json["calls"] == 13


def test_a_key_in_a_reply_reaches_no_log_or_commit(repo, service):
    def leak_the_key(request):
        return json.dumps(hedge_cutter(request)).replace("hedge", os.environ["OPENAI_API_KEY"])

    service.script = leak_the_key
    out = repo.climb("--max-iterations", 1).out
    assert repo.statuses() == ["baseline", "keep"]
    state = (repo.path / "results/t.state.json").read_text()
    assert KEY not in out + repo.git("log", "improve/t") + state


def test_a_server_that_cuts_the_prompt_is_noticed(run, service):
    choice = {"finish_reason": "stop", "message": {"content": json.dumps(GOOD)}}
    replies(service, Raw(200, {"choices": [choice], "usage": {"prompt_tokens": 2048}}))
    with pytest.raises(improve.RunFailed, match="OLLAMA_CONTEXT_LENGTH"):
        run.model("evaluator").ask(["word " * 4000], SCHEMA)


def test_a_rate_limit_lowers_the_number_of_calls_in_flight(run, service):
    together = threading.Barrier(8)

    def script(request):
        if len(service.requests) > 8:
            return GOOD
        together.wait(30)
        return error(429, {"Retry-After": "0.3"})

    service.script = script
    model = run.model("evaluator")
    assert improve.parallel([lambda: model.ask(["q"], SCHEMA)] * 8) == [GOOD] * 8
    assert run.calls.bound <= 4
