"""Text made safe to print or to put in a prompt, and digests and times."""

from __future__ import annotations

import hashlib
import itertools
import json
import os
import re
from datetime import UTC, datetime

GEMINI_KEY_NAMES = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
KEY_NAMES = (
    *GEMINI_KEY_NAMES,
    "OPENAI_API_KEY",
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_CUSTOM_HEADERS",
    "ELEVENLABS_API_KEY",
    "HF_TOKEN",
    "GITHUB_TOKEN",
)
# A shorter key is a dummy for a local server, such as "ollama", and may be an ordinary word.
SHORTEST_KEY = 8
UNPRINTABLE = re.compile(
    r"""
      \x1b\[[0-9;?]*[A-Za-z]        # a terminal's escape sequence: ESC [ 2 J
    | [\x00-\x08\x0b-\x1f\x7f-\x9f] # a control character other than tab and line feed
    | [\u202a-\u202e\u2066-\u2069]  # a code that changes the direction of writing
    """,
    re.VERBOSE,
)


def env_value(name: str) -> str:
    return os.environ.get(name, "").strip()


def redact(text: str) -> str:
    """Put the name of each of our keys in the place of its value."""
    for name in KEY_NAMES:
        key = env_value(name)
        if len(key) >= SHORTEST_KEY:
            text = text.replace(key, f"[{name}]")
    return text


def keyless_env() -> dict[str, str]:
    """The environment without the keys that this tool reads, under any name."""
    return {
        name: value
        for name, value in os.environ.items()
        if name not in KEY_NAMES and redact(value) == value
    }


def plain(text: str, *, lines: bool = False) -> str:
    """Make text safe to print: no keys, no escape codes, and one line unless `lines` is set."""
    text = redact(UNPRINTABLE.sub("", text))
    text = text.encode(errors="replace").decode()  # a lone surrogate cannot be printed
    if lines:
        return text
    return " ".join(text.split())


def brief(text: str, limit: int = 200) -> str:
    """One safe line of at most `limit` characters, cut at a word's end where one is near."""
    text = plain(text)
    if len(text) <= limit:
        return text
    shortened = re.sub(r" \S{0,20}$", "", text[: limit - 2])
    return shortened[: limit - 3] + "..."


def fence(label: str, text: str) -> str:
    """Wrap text as data, between tags that it does not contain."""
    tag = label
    attempts = itertools.count(1)
    while f"{tag}>" in text:
        tag = f"{label}-{next(attempts)}"
    return lf(f"<{tag}>\n{text}\n</{tag}>")


def lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value + 0.0:.10g}"  # adding zero turns -0 into 0


def counted(count: int, noun: str) -> str:
    if count == 1:
        return f"1 {noun}"
    return f"{count} {noun}s"


def digest(value: object) -> str:
    """A short hash of anything that JSON can hold. Stored runs have these, so it never changes."""
    serialised = json.dumps(value, sort_keys=True, default=repr)
    return hashlib.sha256(serialised.encode()).hexdigest()[:24]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
