"""Prompts that are a list of messages, in JSON or YAML."""

import json
import re
from collections.abc import Sequence
from typing import Any

import yaml

from improve import Message
from improve_suite.base.data import parse_data

SUFFIXES = (".json", ".yaml", ".yml")
ROLES = ("system", "developer", "user", "assistant")
OPENING = re.compile(
    r"""
    (?: [ \t]*(?:\#.*|---|```.*)? \n )*                 # blank lines, comments, --- and a fence
    [ \t]* (?: - | \[ ) \s* \{? \s*                     # a list, and its first item
    ["']? (?:role|content) ["']? \s* :
    """,
    re.VERBOSE,
)


def opens_as_chat(text: str) -> bool:
    return bool(OPENING.match(text.replace("\r\n", "\n")))


def read_chat(text: str) -> list[Message]:
    """Raises ValueError, with the cause, where the text is no list of messages."""
    items = parse_data(text)
    if not isinstance(items, list) or not items:
        raise ValueError("it is no list of messages")
    return [read_message(item, number) for number, item in enumerate(items, 1)]


def read_message(item: Any, number: int) -> Message:
    if not isinstance(item, dict) or item.keys() != {"role", "content"}:
        raise ValueError(f"message {number} must have a `role` and a `content`, and no more")
    if item["role"] not in ROLES:
        raise ValueError(f"the role of message {number} is none of {', '.join(ROLES)}")
    if not isinstance(item["content"], str):
        raise ValueError(f"the content of message {number} is not text; put it in quotes")
    return Message(item["role"], item["content"])


def with_first_content(text: str, content: str) -> str:
    """The chat with another content for its first message. The rest stays as it is written."""
    first = compose(text).value[0]
    node = next(value for key, value in first.value if key.value == "content")
    start = node.start_mark.index
    written = text[start : node.end_mark.index].rstrip()  # a block includes its last line ends
    return text[:start] + json.dumps(content, ensure_ascii=False) + text[start + len(written) :]


def with_turns_before_last(text: str, turns: Sequence[Message]) -> str:
    """The chat with more messages before its last, written in the same style."""
    chat = compose(text)
    last = chat.value[-1].start_mark
    indent = " " * last.column
    added = ""
    for role, content in turns:
        if chat.flow_style:
            message = json.dumps({"role": role, "content": content}, ensure_ascii=False)
            added += f"{message},\n{indent}"
        else:
            dash = f"{' ' * chat.start_mark.column}-".ljust(last.column)
            quoted = json.dumps(content, ensure_ascii=False)
            added += f"role: {role}\n{indent}content: {quoted}\n{dash}"
    return text[: last.index] + added + text[last.index :]


def compose(text: str) -> Any:
    """YAML reads JSON too, but for its tabs. Each becomes one space, so no offset moves."""
    return yaml.compose(text.replace("\t", " "), yaml.SafeLoader)
