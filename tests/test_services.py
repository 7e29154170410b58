"""What stands between us and a model: proxies, limits, keys, and the remedy for each error."""

import json
import os
import subprocess
import sys
import time

import pytest
from conftest import ROOT
from model_kit import GOOD, KEY, MODELS, SCHEMA, error, replies
from standin import Endless, Raw, Service, only

import improve
from improve.base.errors import Outage
from improve.models.transport import is_nearby

pytestmark = pytest.mark.usefixtures("keys", "no_waiting")
BASE_URLS = ["OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"]


@pytest.fixture
def proxy(service, monkeypatch):
    """Sets the only proxy, for every address."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    return lambda url: monkeypatch.setenv("ALL_PROXY", url)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Raw(200, "<html>Sign in to the proxy</html>"), "Sign in to the proxy"),
        (Raw(200, {"status": "ok"}), "no model's reply"),
        (Raw(200, " \n"), "no model's reply"),
        (Endless(b"x" * 65536), "over 8 MB"),
        (Raw(200, "[" * 100_000), "nested"),
        (Raw(400, '{"error":' * 900 + "1" + "}" * 900), "nested"),
    ],
    ids=["a page", "other JSON", "padding", "huge", "deep", "a deep error"],
)
def test_a_body_that_is_no_completion_is_an_outage(run, service, name, reply, cause):
    service.script = lambda request: reply
    with pytest.raises(Outage, match=cause):
        run.model("evaluator", name).ask(["q"])


@pytest.mark.parametrize("name", MODELS)
def test_a_trickling_reply_is_given_up_and_asked_again(run, service, monkeypatch, name):
    monkeypatch.setattr(improve.Model, "timeout", 0.3)
    monkeypatch.setattr("improve.models.model.LOCAL_PATIENCE", 1)
    replies(service, Endless(b" ", 0.02))
    assert run.model("evaluator", name).ask(["q"], SCHEMA) == GOOD


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("opening", [b"HTTP/1.0 200 OK\r\n\r\n", b"HTTP/1.0 200 OK\r\nX: "])
def test_a_trickling_reply_does_not_outlast_max_minutes(run, service, monkeypatch, name, opening):
    monkeypatch.setattr("improve.models.calls.GRACE", 0)
    replies(service, Endless(b" ", 0.02, opening))
    model = run.model("evaluator", name)
    run.calls.deadline = time.monotonic() + 0.2
    with pytest.raises(improve.Spent, match="max-minutes"):
        model.ask(["q"], SCHEMA)


@pytest.mark.parametrize("name", ["openai:m", "anthropic:m"])
def test_a_local_server_may_be_silent_for_long(run, service, monkeypatch, capsys, name):
    monkeypatch.setattr(improve.Model, "timeout", 0.15)
    monkeypatch.setattr("improve.models.model.LOCAL_PATIENCE", 400)
    service.script = lambda request: time.sleep(0.6) or GOOD
    assert run.model("evaluator", name).ask(["q"], SCHEMA) == GOOD
    assert len(service.requests) == 1
    assert "Still waiting for m" in capsys.readouterr().out


def test_which_servers_count_as_local():
    for host in ("localhost", "[::1]", "192.168.1.9", "gpu-box", "mac.local"):
        assert is_nearby(f"http://{host}:11434/v1")
    assert not is_nearby("https://models.example.com/v1")


def test_a_timeout_uses_up_no_iteration(repo, service, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("improve.models.calls.under_deadline", time_out_after_the_baseline)
        assert repo.climb("--max-iterations", 2).code == 1
    assert repo.climb("--max-iterations", 2, "--json").json["keeps"] == 2


def time_out_after_the_baseline(job, seconds):
    if os.path.exists("results/t.tsv"):
        raise TimeoutError
    return job()


def test_a_call_of_the_final_verdict_is_bounded_too(run, service):
    replies(service, Endless(b" ", 0.02))
    run.calls.longest_call = 0.1
    with pytest.raises(improve.Spent, match="max-minutes"):
        run.model("evaluator").ask(["q"], SCHEMA)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
def test_this_machine_is_reached_without_the_proxy(run, service, proxy, monkeypatch, name, host):
    replies(service)
    for variable in BASE_URLS:
        monkeypatch.setenv(variable, os.environ[variable].replace("127.0.0.1", host))
    with Service() as middle:
        proxy(middle.url)
        assert run.model("evaluator", name).ask(["q"], SCHEMA) == GOOD
        assert not middle.requests


@pytest.mark.parametrize("name", MODELS)
def test_another_host_is_reached_through_the_proxy(run, service, proxy, monkeypatch, name):
    replies(service)
    proxy(service.url)
    for variable in BASE_URLS:
        monkeypatch.setenv(variable, "http://models.invalid")
    assert run.model("evaluator", name).ask(["q"], SCHEMA) == GOOD
    assert service.requests[0].path.startswith("http://models.invalid/")


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("scheme", ["socks5", "socks"])
def test_a_socks_proxy_gets_a_message(repo, service, proxy, monkeypatch, name, scheme):
    monkeypatch.setitem(sys.modules, "socksio", None)
    proxy(service.url.replace("http://", f"{scheme}://me:hunter2@"))
    for variable in BASE_URLS:
        monkeypatch.setenv(variable, "http://models.invalid")
    result = repo.climb("--evaluator", name)
    assert result.code in (1, 2)
    assert result.err.count("\n") == 1
    assert "SOCKS" in result.err
    assert "hunter2" not in result.err


def test_an_old_gemini_sdk_gets_a_message(repo, service, tmp_path):
    old_sdk = "from google.genai.types import GenerateContentConfig as C"
    rebuild = "del C.model_fields['store']; C.model_rebuild(force=True)"
    start = "import improve, sys; sys.exit(improve.main(sys.argv[1:]))"
    program = [sys.executable, "-c", f"{old_sdk}; {rebuild}; {start}"]
    done = subprocess.run(
        [*program, *repo.CLIMB, "--evaluator", "gemini-x"],
        capture_output=True,
        text=True,
        env={**os.environ, "PYTHONPATH": str(ROOT)},
    )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "pip install -U 'google-genai" in done.stderr


def test_gemini_is_told_not_to_store_the_text(run, service):
    replies(service)
    run.model("evaluator", "gemini-x").ask(["q"], SCHEMA)
    assert service.requests[0].body["store"] is False


def test_geminis_free_tier_is_explained_before_any_text_is_sent(repo, service):
    service.script = lambda request: error(401)
    assert "Google may train" in repo.climb("--evaluator", "gemini-x").out


def test_the_way_on_from_geminis_daily_quota_works(repo, service):
    spent = error(429, details=[{"violations": [{"quotaId": "RequestsPerDay-FreeTier"}]}])
    out_of_flash = only("proposal", spent)
    service.script = lambda request: None if "lite" in request.path else out_of_flash(request)
    climb = ("--mutator", "gemini-flash-latest", "--max-iterations", 1)
    stopped = repo.climb(*climb).err
    assert all(way in stopped for way in ("Flash-Lite", "billing", "tomorrow"))
    flags = stopped.rpartition("its own (")[2].partition(")")[0].split()
    assert repo.climb(*climb, *flags, "--json").json["verdict"] == "improved"


def test_anthropic_takes_a_token_and_custom_headers(run, service, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "a-token-of-mine")
    custom = "anthropic-workspace-id: w1\r\n\nX-Gateway-Key:gate:secret-1\nAnthropic-Version: 3"
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", custom)
    replies(service, error(401, message="a-token-of-mine or gate:secret-1 is wrong"))
    with pytest.raises(improve.RunFailed, match="Set ANTHROPIC_AUTH_TOKEN") as raised:
        run.model("evaluator", "anthropic:m").ask(["q"])
    sent = {
        "authorization": "Bearer a-token-of-mine",
        "anthropic-workspace-id": "w1",
        "x-gateway-key": "gate:secret-1",
        "anthropic-version": "3",
    }
    assert service.requests[0].headers.items() >= sent.items()
    for secret in ("a-token-of-mine", "secret-1"):
        assert secret not in str(raised.value) + json.dumps(improve.keyless_env())


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("ANTHROPIC_CUSTOM_HEADERS", "w1"),
        ("ANTHROPIC_CUSTOM_HEADERS", "a: “b”"),
        ("ANTHROPIC_BASE_URL", "http://[::1"),
        ("ANTHROPIC_BASE_URL", "http://localhost:port"),
    ],
)
def test_a_malformed_setting_is_named(repo, service, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    result = repo.climb("--evaluator", "anthropic:m")
    assert (result.code, result.err.count("\n")) == (2, 1)
    assert variable in result.err


@pytest.mark.parametrize(
    ("name", "reply", "remedy"),
    [
        ("gemini-x", error(429, message="exceeded its monthly spending cap"), "month's spending"),
        ("gemini-x", error(400, message="User location is not supported"), "Mend that"),
        ("gemini-x", error(404, message="models/x is not found for v1beta"), "model's name"),
        ("anthropic:m", error(400, message="anthropic-workspace-id is required"), "CUSTOM_HEADERS"),
        ("anthropic:m", error(400, message="reached your API usage limits"), "spending cap"),
        ("anthropic:m", error(400, message="max_tokens: 16000 > 8192"), "Mend that"),
        ("anthropic:m", error(403), "what ANTHROPIC_API_KEY may use"),
        ("openai:m", Raw(400, {"message": "Invalid model: m"}), "model's name"),
        ("openai:m", error(404, code="DeploymentNotFound"), "model's name"),
        ("openai:m", Raw(404, "404 page not found"), "base URL"),
        ("openai:m", Raw(301, ""), "base URL"),
        ("openai:m", Raw(200, {"error": "Unexpected endpoint or method."}), "base URL"),
        ("openai:m", Raw(400, {"error": "n_keep (9) >= n_ctx (8)"}), "too long"),
        ("openai:m", error(413, message="Request too large on tokens per minute"), "your plan"),
        ("openai:m", error(429, message="Request too large on tokens per min"), "your plan"),
    ],
)
def test_the_remedy_fits_the_fault(run, service, name, reply, remedy):
    service.script = lambda request: reply
    with pytest.raises(improve.RunFailed, match=remedy) as raised:
        run.model("evaluator", name).ask(["q"], SCHEMA)
    assert ("model's name" in str(raised.value)) == (remedy == "model's name")
    assert KEY not in str(raised.value)


def test_a_models_name_in_the_place_of_a_role_gives_that_model(run, service):
    replies(service)
    assert run.model("openai:X").ask(["q"], SCHEMA) == GOOD
    assert service.requests[0].body["model"] == "X"
    with pytest.raises(improve.InputError, match="'gpt-4o' is unknown"):
        run.model("gpt-4o")


def test_threads_may_make_the_results_folder_together(tmp_path):
    for n in range(30):
        settings = improve.Settings("t", results=tmp_path / f"results{n}")
        improve.parallel([settings.make_results] * 8)
        assert os.listdir(settings.results) == [".gitignore"]
    assert len(os.listdir(tmp_path)) == 30
