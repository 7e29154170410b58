"""OpenAI, and the servers that speak its protocol."""

from __future__ import annotations

import itertools
import json
import math
import re
from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from improve.base.errors import BadReply, Busy, InputError, RunFailed
from improve.models.calls import Calls
from improve.models.model import Message, Model, answer_in, text_in, token_cap
from improve.models.replies import Parts, Schema, dig, json_objects, portable, schema_in_words
from improve.models.service_errors import NAMES_THE_FORMAT, NAMES_THE_SYSTEM_TURN, Unexplained
from improve.models.transport import endpoint, read_url

OPENAI_URL = "https://api.openai.com/v1"


class JsonMode(IntEnum):
    """How a server is told to answer in JSON, the best way first."""

    SCHEMA = 0
    OBJECT = 1
    PROMPT = 2


class Dialect(NamedTuple):
    """The form of request that an OpenAI-compatible server takes."""

    json_mode: JsonMode = JsonMode.SCHEMA
    has_system_turn: bool = True

    def simpler(self, evidence: str, schema: Schema | None, system: str) -> Dialect | None:
        """The form to try after this one was refused in these words, if there is another."""
        if system and self.has_system_turn and NAMES_THE_SYSTEM_TURN.search(evidence):
            return self._replace(has_system_turn=False)
        if schema and self.json_mode < JsonMode.PROMPT:
            return self._replace(json_mode=JsonMode(self.json_mode + 1))
        return None

    def describe(self) -> str:
        modes = ["", "json_object in place of json_schema", "the schema in the prompt alone"]
        needs = [modes[self.json_mode], "" if self.has_system_turn else "no system turn"]
        return ", and ".join(need for need in needs if need)


class OpenAI(Model):
    key_name = "OPENAI_API_KEY"
    # In tokens. No server cuts a prompt to less, so a lower count is a stand-in's constant.
    SMALLEST_WINDOW = 500
    CUT_SHORT = ("length", "model_length", "content_filter", "repetition")
    BROKEN_OFF = ("error", "abort", "aborted", "insufficient_system_resource")

    def __init__(self, name: str, calls: Calls) -> None:
        super().__init__(name, calls)
        base = read_url("OPENAI_BASE_URL", OPENAI_URL)
        self.url = endpoint(base, "/chat/completions")
        self.dialect = Dialect()
        self.headers = {}
        if self.key():
            self.headers["Authorization"] = f"Bearer {self.key()}"
            if "api-version=" in self.url:  # Azure, which takes only a token in the other
                self.headers["api-key"] = self.key()
        elif self.url.startswith("https://api.openai.com"):
            raise InputError(
                f"openai:{name} needs OPENAI_API_KEY, or OPENAI_BASE_URL for a server of your own."
            )

    def send(self, parts: Parts, schema: Schema | None, system: str) -> str:
        """Where the request is refused, try simpler forms of it, and remember one that works."""
        prompt = "\n\n".join(self.texts(parts))
        dialect = self.dialect
        may_be_chance = True
        while True:
            try:
                text = self.send_in(dialect, prompt, schema, system)
            except Unexplained as refusal:
                said = refusal.evidence
                names_a_cause = NAMES_THE_FORMAT.search(said) or NAMES_THE_SYSTEM_TURN.search(said)
                if may_be_chance and not names_a_cause:
                    may_be_chance = False
                elif simpler := dialect.simpler(said, schema, system):
                    dialect = simpler
                else:
                    raise
                self.calls.one_more()
            else:
                self.remember(dialect)
                return text

    def takes(self, option: str) -> bool:
        return True

    def send_chat(self, messages: Sequence[Message], options: Mapping[str, Any]) -> str:
        """The request is the user's own, so no simpler form of it is tried."""
        choice = self.first_choice([message._asdict() for message in messages], options)
        content = text_in(dig(choice, "message", "content"))
        if not (choice.get("finish_reason") == "length" and token_cap(options)):
            content = self._whole_content(choice)
        tool_calls = dig(choice, "message", "tool_calls")
        if tool_calls and not content:
            return json.dumps(tool_calls, ensure_ascii=False)
        return answer_in(content, [message.content for message in messages], None, "")

    def remember(self, worked: Dialect) -> None:
        with self.calls.lock:
            known = Dialect(
                max(worked.json_mode, self.dialect.json_mode),
                worked.has_system_turn and self.dialect.has_system_turn,
            )
            if known != self.dialect:
                self.dialect = known
                self.calls.say(f"The server of {self.name} needs {known.describe()}.")

    def send_in(self, dialect: Dialect, prompt: str, schema: Schema | None, system: str) -> str:
        # No temperature and no output cap: reasoning models refuse the first, and servers name the
        # second differently.
        if system and not dialect.has_system_turn:
            prompt = f"{system}\n\n{prompt}"
            system = ""
        if not schema:
            return self.chat([system, prompt])
        schema = portable(schema)
        in_prompt = [system, f"{schema_in_words(schema)}\n\n{prompt}"]
        if dialect.json_mode == JsonMode.SCHEMA:
            choice = self.choice([system, prompt], schema)
        elif dialect.json_mode == JsonMode.OBJECT:
            choice = self.choice(in_prompt, response_format={"type": "json_object"})
        else:
            choice = self.choice(in_prompt)
        content = self._whole_content(choice)
        return content if content.strip() else answer_in_reasoning(choice["message"])

    def chat(self, turns: Sequence[str], schema: Schema | None = None, **options: Any) -> str:
        """The text of a whole answer. One with no schema loses any thinking in front of it."""
        content = self._whole_content(self.choice(turns, schema, **options))
        return answer_in(content, turns, schema, "")

    def _whole_content(self, choice: Mapping[str, Any]) -> str:
        finish = dig(choice, "finish_reason")
        if finish in self.BROKEN_OFF:
            raise Busy(f"the server of {self.name} broke off ({finish})")
        if finish in self.CUT_SHORT:
            raise BadReply(f"{self.name} gave no whole answer ({finish})")
        if not isinstance(choice.get("message"), dict):
            raise self.no_completion(choice)
        return text_in(choice["message"].get("content"))

    def choice(self, turns: Sequence[str], schema: Schema | None = None, **options: Any) -> Any:
        """Send a system prompt and alternating turns, and return the first choice as it came."""
        roles = itertools.chain(["system"], itertools.cycle(["user", "assistant"]))
        messages = [
            {"role": role, "content": turn}
            for role, turn in zip(roles, turns, strict=False)
            if turn
        ]
        if schema:
            named = {"name": "reply", "strict": True, "schema": schema}
            options["response_format"] = {"type": "json_schema", "json_schema": named}
        return self.first_choice(messages, options)

    def first_choice(self, messages: list[dict[str, str]], options: Mapping[str, Any]) -> Any:
        body = {"model": self.name, "messages": messages, **options}
        if charges_for_caching(self.url, self.name):
            body.setdefault("prompt_cache_options", {"mode": "explicit"})  # so nothing is cached
        data = self.post(self.url, body, self.headers)
        self.calls.count(dig(data, "usage", "total_tokens"), 0)
        choice = dig(data, "choices", 0)
        if not isinstance(choice, dict):
            raise self.no_completion(data)
        check_all_was_read([message["content"] for message in messages], dig(data, "usage"))
        return choice


def charges_for_caching(url: str, name: str) -> bool:
    """From GPT-5.6, OpenAI caches each whole prompt for a quarter more, and ours do not repeat."""
    version = re.match(r"gpt-(\d+)(?:\.(\d+))?", name)
    if not version or not url.startswith(OPENAI_URL):
        return False
    return (int(version[1]), int(version[2] or 0)) >= (5, 6)


def answer_in_reasoning(message: Mapping[str, Any]) -> str:
    """Some servers take a reply that is held to a schema for thinking, and file it as that."""
    reasoning = text_in(message.get("reasoning_content") or message.get("reasoning"))
    for span, _ in json_objects(reasoning):
        if not reasoning[span.end :].strip("` \n"):  # any before the last are drafts
            return reasoning[span.start : span.end]
    return reasoning


WHOLE_TOKEN = re.compile(  # each of these is about a token, or more than one, in any model
    r"""
      [\u3040-\u9fff\uac00-\ud7af]{1,2}                         # Chinese, Japanese and Korean
    | [\u0e00-\u0eff]{1,5}                                      # Thai and Lao
    | [\u0590-\u0dff]+                                          # Arabic or Hindi, with vowel signs
    | [^\w\s]?[^\W\d_\u0e00-\u0eff\u3040-\u9fff\uac00-\ud7af]+  # a word, and the dot of .name
    | \d{1,3}
    | [^\w\s]+
    """,
    re.VERBOSE,
)


def check_all_was_read(turns: Sequence[str], usage: Any) -> None:
    """Ollama drops much of a long prompt, and says nothing. Only its count of tokens shows it."""
    read = dig(usage, "prompt_tokens")
    if not isinstance(read, int) or read < OpenAI.SMALLEST_WINDOW:
        return
    written = dig(usage, "prompt_tokens_details", "cache_write_tokens")  # which some leave out
    if isinstance(written, int):
        read += written
    prompt = " ".join(turns)
    fewest = max(0.9 * len(prompt.split()), 0.8 * len(WHOLE_TOKEN.findall(prompt)))
    # A gateway with no tokenizer counts the words, or a quarter of the characters.
    guesses = [size for text in (prompt, turns[-1]) for size in (len(text.split()), len(text) / 4)]
    if read < fewest and not any(math.isclose(read, size, rel_tol=0.01) for size in guesses):
        raise RunFailed(
            f"The server cut the prompt: it read {read} tokens of more than {fewest:.0f}. "
            "Raise its context length (for Ollama, OLLAMA_CONTEXT_LENGTH), or split the file."
        )
