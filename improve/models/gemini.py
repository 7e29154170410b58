"""Gemini, through its SDK."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from improve.base.errors import BadReply, Busy, InputError
from improve.base.safe_text import env_value
from improve.models.calls import Calls
from improve.models.model import (
    CHAT_OPTIONS,
    Message,
    Model,
    answer_in,
    split_system,
    stop_sequences,
    token_cap,
)
from improve.models.replies import Audio, Parts, Schema, dig, portable
from improve.models.service_errors import Unexplained, status_within
from improve.models.transport import (
    LARGEST_REPLY,
    is_loopback,
    parsed,
    read_at_most,
    read_url,
    unusable_proxy,
)

if TYPE_CHECKING:  # slow libraries are imported where they are first needed
    import httpx2
    from google import genai
    from google.genai.types import Content, GenerateContentConfig, GenerateContentResponse


def bounded_client(trust_env: bool) -> httpx2.Client:
    """A client for Gemini's SDK, which by itself would read a reply of any size."""
    import httpx2

    class Bounded(httpx2.Client):
        def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
            response = super().send(request, stream=True)
            try:
                body = parsed(read_at_most(response.iter_bytes(), LARGEST_REPLY))
            finally:
                response.close()
            is_an_error = response.status_code != 200 or dig(body, "error")
            if is_an_error or not isinstance(body, dict):
                raise NotAnAnswer(response.status_code, body, response.headers)
            return httpx2.Response(200, content=json.dumps(body), request=request)

    return Bounded(trust_env=trust_env)


class NotAnAnswer(Exception):
    """Carries a reply that is an error, or no JSON object, out through the SDK."""

    def __init__(self, status: int, body: Any, headers: Mapping[str, str]) -> None:
        self.status = status
        self.body = body
        self.headers = headers


class Gemini(Model):
    SAMPLING = ("temperature", "top_p", "top_k", "seed", "presence_penalty", "frequency_penalty")

    def __init__(self, name: str, calls: Calls) -> None:
        super().__init__(name, calls)
        self.key_name = "GEMINI_API_KEY" if env_value("GEMINI_API_KEY") else "GOOGLE_API_KEY"
        if not self.key():
            raise InputError(f"{name} needs a key. Set GEMINI_API_KEY, or use the model 'local'.")
        self.thinking = True  # until the model refuses a thinking level
        self.version = ""  # the model behind an alias
        try:
            self.config(None, "")
            self.client = self.connect()
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(
                "The installed google-genai is too old. Run: pip install -U 'google-genai>=3.12'"
            ) from error

    def connect(self) -> genai.Client:
        import httpx2
        from google import genai

        base = read_url("GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com")
        try:
            http = bounded_client(trust_env=not is_loopback(base))
        except (ImportError, ValueError, httpx2.InvalidURL) as error:
            raise InputError(unusable_proxy(error)) from error
        # The "-latest" aliases exist only on v1beta. The SDK's own retries stay off, since they
        # ignore the advised wait.
        options = genai.types.HttpOptions(
            api_version="v1beta",
            timeout=int(self.timeout * 1000),
            httpx_client=http,
            async_client_args={"trust_env": False},  # it builds that client, though we use none
        )
        return genai.Client(api_key=self.key(), vertexai=False, http_options=options)

    def config(self, schema: Schema | None, system: str) -> GenerateContentConfig:
        from google.genai import types

        config = types.GenerateContentConfig(
            system_instruction=system or None,
            automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
            automatic_continuation=False,
            store=False,  # or the project's logs keep the user's text
        )
        if schema:
            config.response_mime_type = "application/json"
            config.response_json_schema = portable(schema)
        if self.thinking:
            config.thinking_config = types.ThinkingConfig(thinking_level=types.ThinkingLevel.LOW)
        return config

    def send(self, parts: Parts, schema: Schema | None, system: str) -> str:
        from google.genai import types

        content = []
        for part in parts:
            if isinstance(part, Audio):
                content.append(types.Part.from_bytes(data=part.data, mime_type=part.mime_type))
            else:
                content.append(types.Part(text=f"{part}\n\n"))
        turn = types.Content(role="user", parts=content)
        return answer_in(
            self.whole_text([turn], self.config(schema, system)), parts, schema, system
        )

    def takes(self, option: str) -> bool:
        return option in (*self.SAMPLING, *CHAT_OPTIONS)

    def send_chat(self, messages: Sequence[Message], options: Mapping[str, Any]) -> str:
        from google.genai import types

        system, turns = split_system(messages)
        config = self.config(None, system)
        for name in options.keys() & self.SAMPLING:
            setattr(config, name, options[name])
        config.max_output_tokens = token_cap(options)
        config.stop_sequences = stop_sequences(options) or None
        if dig(options, "response_format", "type") in ("json_object", "json_schema"):
            config.response_mime_type = "application/json"
            config.response_json_schema = dig(options, "response_format", "json_schema", "schema")
        roles = {"user": "user", "assistant": "model"}
        contents = [
            types.Content(role=roles[role], parts=[types.Part(text=content)])
            for role, content in turns
        ]
        text = self.whole_text(contents, config)
        return answer_in(text, [turn.content for turn in turns], None, system)

    def whole_text(self, contents: Sequence[Content], config: GenerateContentConfig) -> str:
        from google.genai import types

        reply = self.in_time(lambda _: self.generate(contents, config), is_local=False)
        if reply.usage_metadata:
            self.calls.count(reply.usage_metadata.total_token_count, 0)
        with self.calls.lock:
            if reply.model_version and reply.model_version not in (self.version, self.name):
                self.version = reply.model_version
                self.calls.say(f"{self.name} is served by {self.version}.")
        if not reply.candidates and not reply.prompt_feedback:
            raise self.no_completion("it has no candidates")
        if not reply.candidates:
            raise BadReply(f"{self.name} gave no whole answer ({reply.prompt_feedback})")
        finish = reply.candidates[0].finish_reason
        is_capped = finish == types.FinishReason.MAX_TOKENS and config.max_output_tokens
        if finish not in (None, types.FinishReason.STOP) and not is_capped:
            raise BadReply(f"{self.name} gave no whole answer ({finish})")
        return reply.text or ""

    def generate(
        self, contents: Sequence[Content], config: GenerateContentConfig
    ) -> GenerateContentResponse:
        """One request through the SDK, with its errors turned into ours."""
        import httpx2

        try:
            return self.client.models.generate_content(
                model=self.name, contents=list(contents), config=config
            )
        except NotAnAnswer as error:
            self.refused(error, config)
        except httpx2.RequestError as error:
            raise Busy(f"no answer from Gemini ({type(error).__name__})") from error
        except (ValueError, TypeError, AttributeError) as error:  # from the SDK's parser
            raise self.no_completion("the SDK cannot read it") from error

    def refused(self, reply: NotAnAnswer, config: GenerateContentConfig) -> NoReturn:
        status = reply.status if reply.status != 200 else status_within(reply.body)
        if not status:
            raise self.no_completion(reply.body)
        try:
            self.fail(status, reply.body, reply.headers)
        except Unexplained as error:
            if not config.thinking_config:
                raise
            # A model that takes no thinking level answers with a 400 that may name no field.
            self.thinking = False
            raise Busy(f"{self.name} takes no thinking level", wait=0) from error
