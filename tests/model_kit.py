"""What the tests of models share."""

import itertools

from standin import Raw

import improve
from improve.models.replies import NOTE

KEY = "sk-very-secret-key"
MODELS = ["openai:m", "gemini-flash-latest", "anthropic:m"]
SCHEMA = improve.shape(winner={"type": "string", "enum": ["A", "B"]}, reason=NOTE)
GOOD = {"winner": "A", "reason": "ok"}


def replies(service, *items):
    """Answer with each of `items` in turn, and well from then on."""
    queue = itertools.chain(items, itertools.repeat(GOOD))
    service.script = lambda request: next(queue)


def error(status, headers=None, **details):
    body = {"error": {"code": status, "message": f"no, {KEY}", **details}}
    return Raw(status, body, headers or {})
