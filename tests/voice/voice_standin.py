"""A loopback server in ElevenLabs' wire format.

Its "speech" is a buzz for each word, timed as the request asks.
"""

import base64
import io
import json
import random
import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import soundfile
from standin import Raw

RATE = 8000
SCRIPT = "The build is green. We ship today, at noon. Thank you all."
KEY = "sk_test_0123456789"
WORD_SECONDS = 0.24  # at a speed of 1
FULL_STOP_SECONDS = 0.1
TOKEN = re.compile(
    r"""
      <break [ ] time="(?P<pause>[\d.]+)s" [ ] />    # <break time="0.5s" />
    | \[ .*? \]                                      # [calm], which makes no sound
    | (?P<word>\S+)
    """,
    re.VERBOSE,
)


def buzz(seconds, semitones=10, level=0.4):
    """A voiced sound whose pitch climbs evenly through a range."""
    pitch = 120 * 2 ** (np.linspace(0, semitones, int(seconds * RATE)) / 12)
    phase = 2 * np.pi * np.cumsum(pitch) / RATE
    return level * (np.sin(phase) + np.sin(2 * phase) / 2) / 1.3


def silence(seconds):
    return np.zeros(int(seconds * RATE))


def clip(*pieces, kind="WAV"):
    file = io.BytesIO()
    soundfile.write(file, np.clip(np.concatenate(pieces), -1, 1), RATE, format=kind)
    return file.getvalue()


def speak(text, speed):
    pieces = [silence(0)]
    for pause, word in TOKEN.findall(text):
        if pause:
            pieces.append(silence(float(pause)))
        if word:
            pieces.append(buzz(WORD_SECONDS / speed))
        if word.endswith("."):
            pieces.append(silence(FULL_STOP_SECONDS))
    return clip(*pieces, kind="MP3")


def heard(request):
    """The length in seconds of each clip in a request to Gemini."""
    lengths = []
    for part in request.body["contents"][0]["parts"]:
        if "inlineData" in part:
            data = base64.urlsafe_b64decode(part["inlineData"]["data"])
            lengths.append(soundfile.info(io.BytesIO(data)).duration)
    return lengths


def error(status, code, message="no", **headers):
    body = {"detail": {"status": code, "message": message}}
    return Raw(status, json.dumps(body).encode(), headers)


def as_json(value):
    return Raw(200, json.dumps(value).encode())


@dataclass
class Stream:
    """A reply with no end: `opening`, then `piece` after each `gap`, until the client hangs up."""

    opening: bytes
    piece: bytes
    gap: float = 0


@dataclass
class Request:
    path: str
    key: str
    body: dict


class Studio(ThreadingHTTPServer):
    """`script` maps a Request to a Raw reply of bytes; where it gives None, the text is spoken.

    `look_up` does the same for a GET. Until `voices` is set, the server has no look-ups at all.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script = lambda request: None
        self.requests = []
        self.look_up = lambda request: None
        self.look_ups = []
        self.voices = None
        self.plan = None  # the subscription; None is a key that may not read it
        self.closing = threading.Event()
        self.random = random.Random(1)
        self.lock = threading.Lock()
        self.flying = 0  # requests that are being answered
        self.most_flying = 0
        self.env = {
            "ELEVENLABS_API_KEY": KEY,
            "ELEVENLABS_BASE_URL": f"http://127.0.0.1:{self.server_port}",
            "NO_PROXY": "127.0.0.1",
        }
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    @property
    def characters(self):
        return sum(len(request.body["text"]) for request in self.requests)

    def account(self, request):
        url = urlsplit(request.path)
        if self.voices is None:
            return Raw(501, b"<html>Unsupported method</html>")
        if url.path == "/v1/user/subscription":
            return as_json(self.plan) if self.plan else error(401, "missing_permissions")
        if url.path != "/v2/voices":
            return Raw(404, b"")
        query = dict(parse_qsl(url.query))
        start = int(query.get("next_page_token", "+0").removeprefix("+"))
        end = start + int(query.get("page_size", 10))
        has_more = end < len(self.voices)
        token = f"+{end}" if has_more else None
        page = self.voices[start:end]
        return as_json({"voices": page, "has_more": has_more, "next_page_token": token})

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        studio = self.server
        request = Request(self.path, self.headers["xi-api-key"], {})
        studio.look_ups.append(request)
        self.answer(studio.look_up(request) or studio.account(request))

    def do_POST(self):
        studio = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(self.path, self.headers["xi-api-key"], body)
        with studio.lock:
            studio.requests.append(request)
            studio.flying += 1
            studio.most_flying = max(studio.most_flying, studio.flying)
            speed = body["voice_settings"].get("speed", 1) * studio.random.uniform(0.99, 1.01)
            reply = studio.script(request) or Raw(200, speak(body["text"], speed))
        time.sleep(0.01)
        with studio.lock:
            studio.flying -= 1
        self.answer(reply)

    def stream(self, reply):
        with suppress(OSError):
            self.wfile.write(reply.opening)
            while not self.server.closing.wait(reply.gap):
                self.wfile.write(reply.piece)

    def answer(self, reply):
        if isinstance(reply, Stream):
            self.stream(reply)
            return
        if not reply.status:
            return
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(reply.body), **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body)

    def log_message(self, *_):
        pass
