"""Finding the answer in a reply, and checking it against a schema."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from improve.base.errors import BadReply
from improve.text.patches import apply_patch
from improve.text.spans import Span, Splice

Schema = Mapping[str, Any]

TEXT: Schema = {"type": "string"}
NOTE: Schema = {"type": "string", "default": ""}
NOTES: Schema = {"type": "array", "items": TEXT, "default": []}
JSON_TYPES: Mapping[str, Sequence[type]] = {
    "object": [dict],
    "array": [list],
    "string": [str],
    "number": [int, float],
    "integer": [int],
    "boolean": [bool],
}
# Not every service takes these keywords, so we apply them ourselves.
OUR_KEYWORDS = {"default", "salvage", "minItems", "maxItems"}
# What opens and closes a model's thinking, where a server leaves that in front of the answer.
THINKING_MARKS = [
    ("<think>", "</think>"),
    ("[THINK]", "[/THINK]"),  # Magistral
    ("◁think▷", "◁/think▷"),  # Kimi
    ("<|channel>thought", "<channel|>"),  # Gemma
    ("<|channel|>analysis", "<|channel|>final<|message|>"),  # gpt-oss
]
OBJECT_START = re.compile(r'\{\s*"')
MOST_OBJECTS = 100  # that are tried in one reply, since each failure costs a pass over it


@dataclass(frozen=True)
class Audio:
    """A clip, as a part of a prompt."""

    data: bytes
    mime_type: str


Parts = Sequence[str | Audio]


def shape(**properties: Schema) -> Schema:
    """An object schema that every service accepts: closed, with all its properties required.

    On arrival a property with a `default` may be missing, and an array marked `salvage` gives None
    for a bad item.
    """
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def portable(schema: Schema, drop: set[str] = OUR_KEYWORDS) -> dict[str, Any]:
    """The schema as a service is sent it: without these keywords, at any depth."""
    kept = {key: value for key, value in schema.items() if key not in drop}
    if "items" in kept:
        kept["items"] = portable(kept["items"], drop)
    if "properties" in kept:
        properties = kept["properties"].items()
        kept["properties"] = {name: portable(part, drop) for name, part in properties}
    return kept


def conform(value: Any, schema: Schema, name: str = "the reply") -> Any:
    """Return the value as the schema describes it, or raise BadReply."""
    if value is None:
        value = schema.get("default")
    is_finite = not isinstance(value, float) or math.isfinite(value)
    if type(value) not in JSON_TYPES[schema["type"]] or not is_finite:
        raise BadReply(f"{name} is missing or is no {schema['type']}")
    if isinstance(value, dict):
        properties = schema["properties"].items()
        return {key: conform(value.get(key), part, f"`{key}`") for key, part in properties}
    if isinstance(value, list):
        return conform_items(value, schema, name)
    if isinstance(value, str) and re.search(r"[\0\ud800-\udfff]", value):
        raise BadReply(f"{name} is not valid text")
    if "enum" not in schema:
        return value
    for option in schema["enum"]:
        if str(option).lower() == str(value).strip().lower():
            return option
    raise BadReply(f"{name} is {value!r}, not one of {schema['enum']}")


def conform_items(items: list[Any], schema: Schema, name: str) -> list[Any]:
    if len(items) < schema.get("minItems", 0):
        raise BadReply(f"{name} has too few items")
    conformed = []
    for item in items:
        try:
            conformed.append(conform(item, schema["items"], f"an item of {name}"))
        except BadReply:
            if not schema.get("salvage"):
                raise
            conformed.append(None)
    return conformed


def without_thinking(text: str, prompt: str = "") -> str:
    """The answer that follows any thinking. It is empty where the thinking never ends."""
    for start, end in THINKING_MARKS:
        thought, closed, answer = text.partition(end)
        if text.lstrip().startswith(start):
            return answer.lstrip()
        # A chat template may write the opening itself. But a reply may also just name the marks.
        if closed and start not in thought and end not in prompt:
            return answer.lstrip()
    return text


def json_objects(text: str) -> Iterator[tuple[Span, Any]]:
    """The whole JSON objects in a text, other than those inside another."""
    decoder = json.JSONDecoder(strict=False)
    position = 0
    for _ in range(MOST_OBJECTS):
        found = OBJECT_START.search(text, position)
        if not found:
            return
        try:
            value, position = decoder.raw_decode(text, found.start())
        except json.JSONDecodeError as error:
            position = max(error.pos, found.start() + 1)
        except (ValueError, RecursionError):
            break
        else:
            yield Span(found.start(), position), value
    raise BadReply("the reply has too much JSON, or is nested too deeply")


def decode_reply(text: str, schema: Schema) -> Any:
    """The JSON that answers, checked. Thinking, a fence or some words may stand around it."""
    unfenced = re.sub(r"\A```\w*", "", text.strip()).removesuffix("```")
    with suppress(ValueError, RecursionError):
        return conform(json.loads(unfenced, strict=False), schema)

    objects = list(json_objects(text))
    # A mark of thinking inside an object is only its text.
    outside = apply_patch(
        text, [Splice(*span, "_" * (span.end - span.start)) for span, _ in objects]
    )
    answer_starts = len(text) - len(without_thinking(outside))
    answers = []
    fault = BadReply("the reply is not JSON")
    for span, value in objects:
        if span.start >= answer_starts:
            try:
                answers.append(conform(value, schema))
            except BadReply as error:
                fault = error
    if not answers:
        raise fault
    if any(answer != answers[0] for answer in answers):
        raise BadReply("the reply gives two different answers")
    return answers[0]


def schema_in_words(schema: Schema) -> str:
    """The opening of a prompt, for a model that can be sent no schema."""
    return f"Your whole reply is one JSON object that fits this JSON Schema: {json.dumps(schema)}"


def dig(data: Any, *path: str | int) -> Any:
    """Look inside JSON of any shape; None where the path is not there."""
    for step in path:
        try:
            data = data[step]
        except (LookupError, TypeError):
            return None
    return data
