"""A promptfoo provider as one of our models, with the settings that promptfoo would send it."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from improve import InputError
from improve_suite.promptfoo.references import Unsupported, as_object, loaded

PROVIDER = re.compile(
    r"""
      (?P<service>openai):(?:chat:)?(?!(?:responses|completion|assistant|embeddings?|image):)
    | (?P<anthropic>anthropic):(?:messages:)?(?!completion:)
    | (?P<google>google):(?=gemini)
    """,
    re.VERBOSE,
)
SETTINGS = {
    "temperature", "top_p", "top_k", "seed", "stop", "presence_penalty", "frequency_penalty",
    "max_tokens", "max_completion_tokens", "response_format", "reasoning_effort",
}  # fmt: skip
OTHER_NAMES = {
    "maxOutputTokens": "max_tokens",
    "stop_sequences": "stop",
    "topK": "top_k",
    "topP": "top_p",
}
ALSO_READ = ("apiBaseUrl", "omitDefaults", "passthrough")
OPENAI_DEFAULTS = {"temperature": 0, "max_tokens": 1024}
REASONING_MODEL = re.compile(r"[:/](?:o\d|gpt-[5-9])")  # which is sent neither of those


@dataclass(frozen=True)
class Provider:
    id: str
    config: Mapping[str, Any]
    has_transform: bool = False

    @classmethod
    def read(cls, written: Any, base: Path) -> Self:
        """From an id, an object with an `id`, an object under its id, or a file with one."""
        if isinstance(written, str) and written.endswith((".yaml", ".yml", ".json")):
            written = loaded(written, base)
        if isinstance(written, str):
            return cls(written, {})
        fields = as_object(written, "A provider")
        if "id" not in fields and len(fields) == 1:
            ((name, options),) = fields.items()
            fields = {**as_object(options, name), "id": name}
        config = as_object(fields.get("config"), "A provider's config")
        return cls(str(fields.get("id", "")), config, "transform" in fields)

    @property
    def model(self) -> str:
        """Our name for it, or "" where we have none."""
        match = PROVIDER.match(self.id)
        if not match:
            return ""
        service = match["service"] or match["anthropic"] or "gemini"
        return f"{service}:{self.id[match.end() :]}"

    @property
    def other_server(self) -> str:
        """Its server, unless the environment names the same. Only that says where a key goes."""
        url = str(self.config.get("apiBaseUrl", "")).rstrip("/")
        if url == os.environ.get(self.server_variable, "").strip().rstrip("/"):
            return ""
        return url

    @property
    def server_variable(self) -> str:
        variables = {"anthropic": "ANTHROPIC_BASE_URL", "gemini": "GOOGLE_GEMINI_BASE_URL"}
        return variables.get(self.model.partition(":")[0], "OPENAI_BASE_URL")

    def require_model(self) -> str:
        if not self.model:
            raise InputError(
                f"promptfoo's provider {self.id!r} is unsupported. "
                "Give --model, such as openai:NAME for any server that speaks OpenAI's API."
            )
        if self.other_server:
            raise InputError(
                f"promptfoo's provider {self.id} is at {self.other_server}. Set "
                f"{self.server_variable} to that, with its key beside it, or give --model."
            )
        return self.model

    def request(self, model: str, base: Path) -> dict[str, Any]:
        """The settings for that model."""
        if self.has_transform:
            raise InputError(
                "A provider's `transform` is unsupported, and would change every output. "
                "Move its work into a python assertion."
            )
        request: dict[str, Any] = {}
        is_ordinary = model.startswith("openai:") and not REASONING_MODEL.search(model)
        if is_ordinary and not self.config.get("omitDefaults"):
            request |= OPENAI_DEFAULTS
        for name, value in self.config.items():
            if OTHER_NAMES.get(name, name) in SETTINGS:
                request[OTHER_NAMES.get(name, name)] = with_files(value, base)
        return request | as_object(self.config.get("passthrough"), "passthrough")

    @property
    def unread_settings(self) -> list[str]:
        return [name for name in self.config if name not in (*SETTINGS, *OTHER_NAMES, *ALSO_READ)]


def with_files(value: Any, base: Path) -> Any:
    """A setting with what its files hold, such as a schema."""
    try:
        value = loaded(value, base)
    except Unsupported as error:
        raise InputError(f"In a provider, {error} is unsupported. Write it as JSON.") from error
    if isinstance(value, dict):
        return {name: with_files(item, base) for name, item in value.items()}
    return value
