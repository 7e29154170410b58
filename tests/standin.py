"""A scripted model, behind a loopback server in the OpenAI, Gemini and Anthropic wire formats."""

import contextlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HEDGES = re.compile(r"maybe-\d+ ")
RUBRIC = "### Clarity (60 points)\n- No hedges.\n\n### Brevity (40 points)\n- No filler.\n"


def draft(hedges=6):
    """A text that the scripted model can improve once for each hedge."""
    return "".join(f"Line {n} is maybe-{n} true.\n\n" for n in range(hedges)) + "The end.\n"


@dataclass
class Raw:
    """An HTTP reply as it stands. A status of 0 drops the connection."""

    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)


@dataclass
class Endless:
    """A reply that never ends: `opening`, then `piece` after each `gap`."""

    piece: bytes
    gap: float = 0
    opening: bytes = b"HTTP/1.0 200 OK\r\n\r\n"


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    prompt: str
    schema: dict | None

    @property
    def kind(self):
        """What is asked for, as told by the fields of the reply's schema."""
        fields = (self.schema or {}).get("properties", {})
        if "dimensions" in fields:
            if "points" in fields["dimensions"]["items"]["properties"]:
                return "rubric"
            return "score"
        if "candidates" in fields:
            return "proposal"
        if "verdicts" in fields:
            return "ballot"
        if "winner" in fields:
            return "verdict"
        return "other"

    @property
    def document(self):
        return re.search(r"(?s)<(document[-\d]*)>\n(.*?)\n</\1>", self.prompt)[2]

    @property
    def sides(self):
        """Versions A and B of a verdict's prompt."""
        both = self.prompt.split("Version A:\n")[-1].rsplit("</passage", 1)[0]
        return both.split("Version B:\n")

    @property
    def pairs(self):
        """Versions A and B of each pair of a ballot, by its number."""
        pair = r"(?ms)^Pair (\d+)\nVersion A:\n(.*?)\nVersion B:\n(.*?)\n*(?=^Pair \d+$|\Z)"
        return {int(number): (a, b) for number, a, b in re.findall(pair, self.prompt)}


def proposal(*edits):
    """A reply with one candidate for each (find, replace)."""
    candidates = [
        {"description": f"cut {find.strip()}", "edits": [{"find": find, "replace": replace}]}
        for find, replace in edits
    ]
    return {"candidates": candidates}


def score(request, value):
    """A reply that awards `value` per cent of each dimension that the prompt lists."""
    listing = request.prompt.split("their points")[-1].split("\n")[0]
    listed = dict(re.findall(r"(?:: |; )([^;:]+) \(([\d.]+)\)", listing))
    dimensions = [
        {"name": name, "score": float(points) * value / 100, "note": "hedged"}
        for name, points in listed.items()
    ]
    return {"dimensions": dimensions}


def side_with_fewer_hedges(request):
    a, b = (len(HEDGES.findall(side)) for side in request.sides)
    if a < b:
        return "A"
    if b < a:
        return "B"
    return "tie"


def hedge_cutter(request):
    """Proposes cutting hedges, and prefers the text with fewer."""
    if request.kind == "proposal":
        cuts = HEDGES.findall(request.document)[:3] or ["absent"]
        return proposal(*[(cut, "") for cut in cuts])
    if request.kind == "score":
        hedges = len(HEDGES.findall(request.document))
        return score(request, max(0, 85 - 4 * hedges))
    if request.kind == "rubric":
        dimensions = [
            {"name": name, "points": 10, "guidance": "Be plain."} for name in ("Aim", "Tone", "Fit")
        ]
        return {"dimensions": dimensions}
    return {"winner": side_with_fewer_hedges(request), "reason": "fewer hedges"}


def only(kind, reply):
    """A script that answers one kind of request, and leaves the rest to `hedge_cutter`.

    `reply` is the answer itself, or a function from the request to it.
    """

    def script(request):
        if request.kind != kind:
            return None
        if callable(reply):
            return reply(request)
        return reply

    return script


def parse(path, headers, body):
    """Read a request in the wire format that its path names."""
    if ":generateContent" in path:
        prompt = "".join(part.get("text", "") for part in body["contents"][0]["parts"])
        schema = body.get("generationConfig", {}).get("responseJsonSchema")
    elif path.endswith("/messages"):
        prompt = "\n\n".join(block["text"] for block in body["messages"][-1]["content"])
        schema = body.get("output_config", {}).get("format", {}).get("schema")
    else:
        prompt = body["messages"][-1]["content"]
        schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
    return Request(path, headers, body, prompt, schema or schema_in(prompt))


def schema_in(prompt):
    """The schema that a prompt's first line gives, where the request could carry none."""
    _, found, schema = prompt.partition("\n")[0].partition("JSON Schema: ")
    return json.loads(schema) if found else None


def wrap(request, text):
    """The body that carries `text` in the request's wire format."""
    read = len(request.prompt) // 4
    if ":generateContent" in request.path:
        content = {"role": "model", "parts": [{"text": text}]}
        return {
            "candidates": [{"finishReason": "STOP", "content": content}],
            "usageMetadata": {"totalTokenCount": read + 5},
            "modelVersion": "m-1",
        }
    if request.path.endswith("/messages"):
        return {
            "content": [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": text}],
            "stop_reason": "end_turn",
            "usage": {"input_tokens": read, "output_tokens": 5},
        }
    return {
        "choices": [{"finish_reason": "stop", "message": {"role": "assistant", "content": text}}],
        "usage": {"prompt_tokens": read, "total_tokens": read + 5},
    }


def as_text(value):
    if isinstance(value, str):
        return value
    return json.dumps(value)


class Service(ThreadingHTTPServer):
    """The server. Its `script` maps a Request to JSON, text or a Raw reply.

    Where the script gives None, `hedge_cutter` answers.
    """

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script = lambda request: None
        self.requests = []
        self.closing = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.env = {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "ANTHROPIC_BASE_URL": self.url,
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "IMPROVE_MUTATOR": "openai:writer",
            "IMPROVE_EVALUATOR": "openai:judge",
            "NO_PROXY": "127.0.0.1",
        }
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def asked(self, kind):
        return [request for request in self.requests if request.kind == kind]

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        length = int(self.headers["Content-Length"])
        data = self.rfile.read(length)
        if len(data) < length:  # the client was killed
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = parse(self.path, headers, json.loads(data))
        self.server.requests.append(request)
        reply = self.server.script(request)
        if reply is None:
            reply = hedge_cutter(request)
        if isinstance(reply, Endless):
            self.send_endlessly(reply)
            return
        if not isinstance(reply, Raw):
            reply = Raw(200, wrap(request, as_text(reply)))
        if reply.status:
            self.send_reply(reply)

    def send_endlessly(self, reply):
        with contextlib.suppress(ConnectionError):
            self.wfile.write(reply.opening)
            while not self.server.closing.wait(reply.gap):
                self.wfile.write(reply.piece)

    def send_reply(self, reply):
        body = as_text(reply.body).encode()
        headers = {"Content-Type": "application/json", "Content-Length": len(body), **reply.headers}
        self.send_response(reply.status)
        for name, value in headers.items():
            self.send_header(name, value)
        with contextlib.suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass
