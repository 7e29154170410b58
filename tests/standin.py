"""A loopback server that speaks the OpenAI, Gemini and Anthropic wire formats, and a scripted model behind it."""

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
class Request:
    path: str
    headers: dict
    body: dict
    prompt: str
    schema: dict | None

    @property
    def kind(self):
        fields = (self.schema or {}).get("properties", {})
        if "dimensions" in fields:
            return "rubric" if "points" in fields["dimensions"]["items"]["properties"] else "score"
        return "proposal" if "candidates" in fields else "verdict" if "winner" in fields else "other"

    @property
    def document(self):
        return re.search(r"(?s)<(document[-\d]*)>\n(.*?)\n</\1>", self.prompt)[2]

    @property
    def sides(self):
        return self.prompt.split("Version A:\n")[-1].rsplit("</passage", 1)[0].split("Version B:\n")


def proposal(*edits):
    return {"candidates": [{"description": f"cut {a.strip()}", "edits": [{"find": a, "replace": b}]} for a, b in edits]}


def score(request, value):
    points = dict(
        re.findall(r"(?:: |; )([^;:]+) \(([\d.]+)\)", request.prompt.split("their points")[-1].split("\n")[0])
    )
    return {"dimensions": [{"name": n, "score": float(p) * value / 100, "note": "hedged"} for n, p in points.items()]}


def hedge_cutter(request):
    """Proposes cutting hedges, and prefers the text with fewer."""
    if request.kind == "proposal":
        return proposal(*[(hedge, "") for hedge in HEDGES.findall(request.document)[:3] or ["absent"]])
    if request.kind == "score":
        return score(request, max(0, 85 - 4 * len(HEDGES.findall(request.document))))
    if request.kind == "rubric":
        return {
            "dimensions": [{"name": name, "points": 10, "guidance": "Be plain."} for name in ("Aim", "Tone", "Fit")]
        }
    a, b = (len(HEDGES.findall(side)) for side in request.sides)
    return {"winner": "A" if a < b else "B" if b < a else "tie", "reason": "fewer hedges"}


def parse(path, headers, body):
    if ":generateContent" in path:
        prompt = "".join(part.get("text", "") for part in body["contents"][0]["parts"])
        return Request(path, headers, body, prompt, body.get("generationConfig", {}).get("responseJsonSchema"))
    content = body["messages"][-1]["content"]
    if path.endswith("/messages"):
        schema = body.get("output_config", {}).get("format", {}).get("schema")
        return Request(path, headers, body, "\n\n".join(block["text"] for block in content), schema)
    return Request(path, headers, body, content, body.get("response_format", {}).get("json_schema", {}).get("schema"))


def wrap(request, text):
    read = len(request.prompt) // 4
    if ":generateContent" in request.path:
        candidate = {"finishReason": "STOP", "content": {"role": "model", "parts": [{"text": text}]}}
        return {"candidates": [candidate], "usageMetadata": {"totalTokenCount": read + 5}, "modelVersion": "m-1"}
    if request.path.endswith("/messages"):
        content = [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": text}]
        return {"content": content, "stop_reason": "end_turn", "usage": {"input_tokens": read, "output_tokens": 5}}
    choice = {"finish_reason": "stop", "message": {"role": "assistant", "content": text}}
    return {"choices": [choice], "usage": {"prompt_tokens": read, "total_tokens": read + 5}}


class Service(ThreadingHTTPServer):
    """`script` maps a Request to JSON, text or a Raw reply; where it gives None, `hedge_cutter` answers."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script, self.requests = lambda request: None, []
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
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        data = self.rfile.read(length := int(self.headers["Content-Length"]))
        if len(data) < length:  # the client was killed
            return
        request = parse(self.path, {name.lower(): value for name, value in self.headers.items()}, json.loads(data))
        self.server.requests.append(request)
        if (reply := self.server.script(request)) is None:
            reply = hedge_cutter(request)
        if not isinstance(reply, Raw):
            reply = Raw(200, wrap(request, reply if isinstance(reply, str) else json.dumps(reply)))
        if reply.status:
            body = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
            self.send_response(reply.status)
            for name, value in {
                "Content-Type": "application/json",
                "Content-Length": len(body),
                **reply.headers,
            }.items():
                self.send_header(name, value)
            try:
                self.end_headers()
                self.wfile.write(body)
            except ConnectionError:
                pass

    def log_message(self, *_):
        pass
