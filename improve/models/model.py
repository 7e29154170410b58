"""What every model has, whichever service is behind it."""

from __future__ import annotations

import json
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, NoReturn

from improve.base.errors import BadReply, InputError, NoCompletion
from improve.base.safe_text import SHORTEST_KEY, brief
from improve.base.vocabulary import T
from improve.models.calls import Calls
from improve.models.replies import Audio, Parts, Schema, decode_reply, dig, without_thinking
from improve.models.service_errors import ServiceError, status_within
from improve.models.transport import LARGEST_REPLY, HttpReply, exchange, is_nearby, parsed, read_key

# The options of a chat that every service has, under one name or another.
CHAT_OPTIONS = ("max_tokens", "max_completion_tokens", "stop", "response_format")
# A server of one's own may take the calls one at a time, and says nothing until a reply is
# whole. To ask again would only lengthen its queue, so it gets this many times as long: two hours.
LOCAL_PATIENCE = 24
SECRET_HEADER = re.compile(r"(?i)key|token|auth|secret|cookie")


class Message(NamedTuple):
    """One turn of a conversation. Its role is "system", "developer", "user" or "assistant"."""

    role: str
    content: str


def split_system(messages: Sequence[Message]) -> tuple[str, list[Message]]:
    """The system prompt, for a service that takes it apart, and the other turns."""
    turns = [message for message in messages if message.role in ("user", "assistant")]
    system = [message.content for message in messages if message not in turns]
    return "\n\n".join(system), turns


def stop_sequences(options: Mapping[str, Any]) -> list[str]:
    stop = options.get("stop") or []
    return [stop] if isinstance(stop, str) else list(stop)


def token_cap(options: Mapping[str, Any]) -> int | None:
    return options.get("max_tokens") or options.get("max_completion_tokens")


class Model(ABC):
    """A model that answers each question in a conversation of its own."""

    timeout = 300.0  # seconds of silence before a call is tried again; twice that in all
    key_name = ""
    has_reminded = False
    # A small model is slow, takes one call at a time and cannot follow the ordinary prompts. It is
    # given short ones, through `write` and `odds`.
    small = False

    def __init__(self, name: str, calls: Calls) -> None:
        self.name = name
        self.calls = calls

    def start(self) -> None:  # noqa: B027 - a hosted model is always ready
        """Get ready for the first call."""

    def ask(
        self,
        parts: Parts,
        schema: Schema | None = None,
        *,
        system: str = "",
        read: Callable[[Any], Any] | None = None,
    ) -> Any:
        """Return JSON checked against the schema, or text where there is none.

        Put the part that varies last. `read` converts the reply, and raises BadReply to have it
        asked again. Raises Unjudged or RunFailed.
        """
        characters = len(system) + sum(len(part) for part in parts if isinstance(part, str))

        def send() -> str:
            self.calls.count(0, characters)
            text = self.send(parts, schema, system)
            if not text.strip():
                raise BadReply(f"{self.name} sent an empty reply")
            return text

        def parse(text: str) -> Any:
            value: Any = text
            if schema:
                value = decode_reply(text, schema)
            if read:
                value = read(value)
            return value

        return self.calls.make([self.name, system, parts, schema], send, parse)

    @abstractmethod
    def send(self, parts: Parts, schema: Schema | None, system: str) -> str:
        """Make one request and return the reply's text."""

    def send_chat(self, messages: Sequence[Message], options: Mapping[str, Any]) -> str:
        """Make one request for the next turn. `options` are named as OpenAI names them.

        A reply that the options' own cap cut short is an answer. Here the turns become one prompt.
        """
        system, turns = split_system(messages)
        if len(turns) == 1:
            return self.send([turns[0].content], None, system)
        transcript = [f"{role.capitalize()}: {content}" for role, content in turns]
        return self.send(transcript, None, system)

    def takes(self, option: str) -> bool:
        """Whether `send_chat` passes this option on."""
        return False

    def stock_rubric(self, goal: str) -> str:
        """The rubric of a model that cannot write one. Empty for any other."""
        return ""

    def write(self, turns: Sequence[str], **options: Any) -> str:
        """For a small model: the next turn after a system prompt and alternating turns."""
        raise InputError(f"{self.name} cannot be steered token by token. Use the embedded model.")

    def odds(self, turns: Sequence[str], options: Sequence[str]) -> dict[str, float]:
        """For a small model: how likely each one-token option is to continue the last turn."""
        raise InputError(f"{self.name} gives no token probabilities. Use the embedded model.")

    def key(self) -> str:
        return read_key(self.key_name)

    def texts(self, parts: Parts) -> list[str]:
        if any(isinstance(part, Audio) for part in parts):
            raise InputError(f"{self.name} cannot listen to audio. Use a Gemini model.")
        return [str(part) for part in parts]

    def in_time(self, request: Callable[[float], T], is_local: bool) -> T:
        """Make a request, which is given the seconds of silence to bear. Raises Busy or Spent."""
        silence = self.timeout * (LOCAL_PATIENCE if is_local else 1)
        reminder = threading.Timer(self.timeout, self.remind)
        reminder.daemon = True
        if is_local:
            reminder.start()
        try:
            return self.calls.in_time(partial(request, silence), 2 * silence)
        except BadReply as error:  # it passed a limit that no model's reply would
            raise NoCompletion(str(error)) from error
        finally:
            reminder.cancel()

    def remind(self) -> None:
        with self.calls.lock:
            if not self.has_reminded:
                self.has_reminded = True
                self.calls.say(f"Still waiting for {self.name}. Ctrl-C stops, and loses nothing.")

    def post(self, url: str, body: Mapping[str, Any], headers: Mapping[str, str]) -> Any:
        """The JSON of a 200, or its text where it is none. Any error goes to `fail`."""

        def request(silence: float) -> tuple[HttpReply, Any]:
            reply = exchange(url, headers, body, silence, LARGEST_REPLY)
            return reply, parsed(reply.body)

        reply, data = self.in_time(request, is_nearby(url))
        status = reply.status if reply.status != 200 else status_within(data)
        if status:
            self.fail(status, without_headers(data, headers), reply.headers)
        return data

    def fail(self, status: int, body: Any, headers: Mapping[str, str]) -> NoReturn:
        """Raise what an error reply calls for: Busy if it may pass, else RunFailed and a remedy."""
        raise ServiceError(self.name, self.key_name, status, body, headers).as_exception()

    def no_completion(self, body: Any) -> NoCompletion:
        return NoCompletion(
            f"what came for {self.name} is no model's reply ({brief(str(body), 80) or 'nothing'}), "
            "so check the base URL and any proxy"
        )


def without_headers(body: Any, sent: Mapping[str, str]) -> Any:
    """An error's body, without the secrets of our headers, which a gateway may echo."""
    text = json.dumps(body)
    for name, value in sent.items():
        secret = value.rpartition(" ")[2]  # after "Bearer"
        if SECRET_HEADER.search(name) and len(secret) >= SHORTEST_KEY:
            text = text.replace(json.dumps(secret)[1:-1], f"[{name}]")
    with suppress(ValueError):
        return json.loads(text)
    return text  # the secret was a number


def answer_in(text: str, parts: Parts, schema: Schema | None, system: str) -> str:
    """A plain reply loses its thinking here. In JSON, that is left to `decode_reply`."""
    if schema:
        return text
    prompt = [part for part in (system, *parts) if isinstance(part, str)]
    return without_thinking(text, "".join(prompt))


def text_in(content: Any) -> str:
    """A message's content is a string, or a list of parts of which some are thinking."""
    if isinstance(content, str):
        return content
    if not isinstance(content, list):
        return ""
    parts = [part for part in content if dig(part, "type") in ("text", "output_text")]
    return "".join(str(dig(part, "text") or "") for part in parts)
