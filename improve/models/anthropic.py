"""Anthropic's Messages API."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from improve.base.errors import BadReply, InputError
from improve.base.safe_text import env_value
from improve.models.caching import PromptCache
from improve.models.calls import Calls
from improve.models.model import (
    CHAT_OPTIONS,
    Message,
    Model,
    answer_in,
    split_system,
    stop_sequences,
    text_in,
    token_cap,
)
from improve.models.replies import Parts, Schema, dig, portable
from improve.models.transport import endpoint, read_headers, read_url


class Anthropic(Model):
    def __init__(self, name: str, calls: Calls) -> None:
        super().__init__(name, calls)
        has_key = env_value("ANTHROPIC_API_KEY")
        self.key_name = "ANTHROPIC_API_KEY" if has_key else "ANTHROPIC_AUTH_TOKEN"
        if not self.key():
            raise InputError(f"anthropic:{name} needs a key. Set ANTHROPIC_API_KEY.")
        base = read_url("ANTHROPIC_BASE_URL", "https://api.anthropic.com")
        self.url = endpoint(base, "/v1/messages")
        self.cache = PromptCache()
        self.headers = {
            "Authorization": f"Bearer {self.key()}",
            "anthropic-version": "2026-10-21",
            **read_headers("ANTHROPIC_CUSTOM_HEADERS"),
        }

    def body(self, system: str, messages: list[dict[str, Any]]) -> dict[str, Any]:
        body = {"model": self.name, "max_tokens": 16000, "messages": messages}
        return body | {"system": system} if system else body

    def send(self, parts: Parts, schema: Schema | None, system: str) -> str:
        blocks = [{"type": "text", "text": text} for text in self.texts(parts) if text]
        body = self.body(system, [{"role": "user", "content": blocks}])
        if schema:
            body["output_config"] = {"format": {"type": "json_schema", "schema": portable(schema)}}
        return answer_in(self.whole_text(body), parts, schema, system)

    def takes(self, option: str) -> bool:
        return option in CHAT_OPTIONS  # this version of the API has no temperature

    def send_chat(self, messages: Sequence[Message], options: Mapping[str, Any]) -> str:
        system, turns = split_system(messages)
        sent = [{"role": role, "content": [{"type": "text", "text": text}]} for role, text in turns]
        body = self.body(system, sent)
        body["max_tokens"] = token_cap(options) or body["max_tokens"]
        if stop := stop_sequences(options):
            body["stop_sequences"] = stop
        if schema := dig(options, "response_format", "json_schema", "schema"):
            body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        elif dig(options, "response_format", "type") == "json_object":
            raise InputError(f"{self.name} has no json_object format. Give it a json_schema.")
        text = self.whole_text(body, may_be_capped=bool(token_cap(options)))
        return answer_in(text, [turn.content for turn in turns], None, system)

    def post_with_caching(self, body: dict[str, Any]) -> Any:
        """The system prompt and all blocks but the last may be shared with other calls."""
        system = [{"type": "text", "text": body["system"]}] if "system" in body else []
        blocks = [block for message in body["messages"] for block in message["content"]]
        shared: list[dict[str, Any]] = [*system, *blocks[:-1]]
        # Under another schema, the same opening is another entry in the cache.
        parts = [[body.get("output_config"), block] for block in shared]
        with self.cache.parts_to_cache(parts) as count:
            if count:
                shared[count - 1]["cache_control"] = {"type": "ephemeral"}
            if count and system:
                body["system"] = system
            return self.post(self.url, body, self.headers)

    def whole_text(self, body: dict[str, Any], may_be_capped: bool = False) -> str:
        data = self.post_with_caching(body)
        for kind in ("input", "cache_creation_input", "cache_read_input", "output"):
            self.calls.count(dig(data, "usage", f"{kind}_tokens"), 0)
        stop = dig(data, "stop_reason")
        content = dig(data, "content")
        if not isinstance(content, list):
            raise self.no_completion(data)
        is_capped = may_be_capped and stop == "max_tokens"
        if stop not in ("end_turn", "stop_sequence") and not is_capped:
            raise BadReply(f"{self.name} gave no whole answer ({stop})")
        return text_in(content)
