"""How the ElevenLabs client treats proxies, and replies that do not end."""

import gzip
import importlib.util
import os

import pytest
from improve_voice import elevenlabs
from improve_voice.elevenlabs import Limits
from standin import Raw
from voice_kit import OTHER_VOICE, repo, say, studio
from voice_standin import SCRIPT, Stream, Studio

__all__ = ["repo", "studio"]  # fixtures

OK = b"HTTP/1.0 200 OK\r\n"
ELSEWHERE = "http://speech.invalid"  # a name that only the test's own proxy is told


@pytest.fixture
def proxy(studio, monkeypatch):
    """A second server. As a proxy it answers for any host, and passes nothing on."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    with Studio() as server:
        yield server


def speak(repo):
    return say(repo, "--text", SCRIPT, "--voice", OTHER_VOICE)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "LocalHost"])
@pytest.mark.parametrize(("name", "scheme"), [("HTTP_PROXY", "http"), ("ALL_PROXY", "socks5h")])
def test_loopback_bypasses_a_proxy(repo, studio, proxy, monkeypatch, host, name, scheme):
    monkeypatch.setenv(name, f"{scheme}://127.0.0.1:{proxy.server_port}")
    monkeypatch.setenv("ELEVENLABS_BASE_URL", f"http://{host}:{studio.server_port}")
    assert say(repo, "--text", SCRIPT).code == 0
    assert (len(studio.look_ups), len(studio.requests)) == (1, 1)
    assert (proxy.look_ups, proxy.requests) == ([], [])


def test_any_other_host_goes_through_the_proxy(repo, proxy, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{proxy.server_port}")
    monkeypatch.setenv("ELEVENLABS_BASE_URL", ELSEWHERE)
    assert speak(repo).code == 0
    assert proxy.requests[0].path.startswith(ELSEWHERE)


@pytest.mark.skipif(bool(importlib.util.find_spec("socks")), reason="PySocks is installed")
def test_a_socks_proxy_without_pysocks_gets_one_line(repo, proxy, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", f"socks5h://me:secret@127.0.0.1:{proxy.server_port}")
    monkeypatch.setenv("ELEVENLABS_BASE_URL", ELSEWHERE)
    choosing = say(repo, "--text", SCRIPT)
    assert choosing.err.count("\n") == 1
    for result in (choosing, speak(repo)):
        assert result.code == 1
        assert "pip install 'requests[socks]'" in result.err.splitlines()[-1]
        assert ("tries" in result.err, "secret" in result.err) == (False, False)


@pytest.mark.parametrize("url", ["http://[::1", "http://127.0.0.1:port"])
def test_a_malformed_address_gets_one_line(repo, monkeypatch, url):
    monkeypatch.setenv("ELEVENLABS_BASE_URL", url)
    result = say(repo, "--text", SCRIPT)
    assert result.code != 0
    assert result.err.count("\n") == 1
    assert "ELEVENLABS_BASE_URL" in result.err


@pytest.mark.parametrize(
    "reply",
    [
        Stream(OK + b"\r\n", b"x" * 50_000),
        Stream(b"HTTP/1.0 500 Error\r\n\r\n", b"x" * 50_000),
        Stream(b"HTTP/1.0 302 Found\r\nLocation: /on\r\n\r\n", b"x" * 50_000),
        Raw(200, gzip.compress(bytes(2_000_000)), {"Content-Encoding": "gzip"}),
    ],
    ids=["audio", "error", "redirect", "packed"],
)
def test_a_reply_over_the_size_limit_is_dropped_and_not_retried(repo, studio, monkeypatch, reply):
    monkeypatch.setattr(elevenlabs, "TAKE", Limits(seconds=600, megabytes=1))
    studio.script = lambda request: reply
    result = speak(repo)
    assert (result.code, len(studio.requests)) == (1, 1)
    assert "over 1 MB" in result.err.splitlines()[-1]


@pytest.mark.parametrize("opening", [OK + b"\r\n", OK + b"X-Slow: "], ids=["body", "header"])
def test_a_reply_that_trickles_ends_at_the_deadline(repo, studio, monkeypatch, opening):
    for limits in ("TAKE", "LOOK_UP"):
        monkeypatch.setattr(elevenlabs, limits, Limits(seconds=0.3, megabytes=1))
    studio.script = studio.look_up = lambda request: Stream(opening, b"x", gap=0.02)
    for result in (speak(repo), say(repo, "--text", SCRIPT)):
        assert result.code == 1
        assert "no whole reply came in 0.3 s" in result.err.splitlines()[-1]
    assert len(studio.requests) <= 1
