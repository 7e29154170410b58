"""The ElevenLabs text-to-speech client."""

import json
import re
from collections.abc import Mapping
from typing import NamedTuple, NoReturn
from urllib.parse import urlencode

from improve import (
    BadReply,
    Busy,
    HttpReply,
    InputError,
    RunFailed,
    Unjudged,
    fetch,
    plain,
    read_key,
    read_url,
    retry_after,
)

from . import script
from .delivery import Delivery
from .speaker import Speaker


class Limits(NamedTuple):
    seconds: float
    megabytes: float


URL_NAME = "ELEVENLABS_BASE_URL"
KEY_NAME = "ELEVENLABS_API_KEY"
OUTPUT_FORMAT = "mp3_44100_128"  # the best that every plan may ask for
TAKE = Limits(seconds=600, megabytes=100)  # 40,000 characters at the lowest speed are about 65 MB
LOOK_UP = Limits(seconds=30, megabytes=20)
WIRE_NAMES = {"similarity": "similarity_boost", "speaker_boost": "use_speaker_boost"}
# The longest pauses, in seconds, that are sent as [short pause] and as [pause].
SHORT_PAUSE = 0.45
PLAIN_PAUSE = 1.0
PASSING_FAULTS = (408, 409, 429)  # and every status from 500 up
NOT_IMPLEMENTED = 501  # from a server that only speaks, and has no look-ups
REFUSED_SETTINGS = (400, 402, 403, 422)  # these settings, or this model on this plan; others may do
LONGEST_EXPLANATION = 200  # characters of the service's own words that an error repeats
# A plan's refusal of a library voice, with its code or in the older form without, and of a clone.
BEYOND_THE_PLAN = ("paid_plan_required", "cannot use library voices", "ivc_not_permitted")
ANOTHER_VOICE = (
    "another voice with --voice or in the settings file (a climb that began with this one "
    "needs --restart)"
)


def pause_tag(seconds: float) -> str:
    if seconds <= SHORT_PAUSE:
        return "[short pause]"
    if seconds <= PLAIN_PAUSE:
        return "[pause]"
    return "[long pause]"


def wire_text(delivery: Delivery, text: str) -> str:
    """Write pauses as the model takes them.

    A model that follows tags has no <break>, and so no exact lengths.
    """

    def pause(mark: re.Match[str]) -> str:
        seconds = mark[1]
        if delivery.spec.tags:
            return pause_tag(float(seconds))
        return f'<break time="{seconds}s" />'

    return script.PAUSE.sub(pause, text)


class ElevenLabs(Speaker):
    suffix = ".mp3"
    paid = True

    def __init__(self) -> None:
        """Raises InputError where the key is missing, or the key or the URL is malformed."""
        self.key = read_key(KEY_NAME)
        if not self.key:
            raise InputError(
                f"This voice is an ElevenLabs one. Set {KEY_NAME}, or use a Piper voice."
            )
        self.url = read_url(URL_NAME, "https://api.elevenlabs.io")

    def characters(self, delivery: Delivery, text: str) -> int:
        return len(wire_text(delivery, text))

    def render(self, delivery: Delivery, text: str) -> bytes:
        levers = {WIRE_NAMES.get(name, name): value for name, value in delivery.sent.items()}
        body = {
            "text": wire_text(delivery, text),
            "model_id": delivery.model,
            "voice_settings": levers,
        }
        path = f"/v1/text-to-speech/{delivery.voice}?output_format={OUTPUT_FORMAT}"
        reply = self.send(path, TAKE, body)
        if reply.status != 200:
            fail(reply, delivery)
        return reply.body

    def look_up(self, path: str, query: Mapping[str, str]) -> str:
        """The body of a GET. Raises Busy, RunFailed, or Unjudged where it is not to be had."""
        if query:
            path += f"?{urlencode(query)}"
        reply = self.send(path, LOOK_UP)
        if reply.status == 200:
            return reply.text
        if "missing_permissions" in reply.text:
            raise Unjudged(f"{KEY_NAME} lacks the permission; allow it voices_read")
        if "invalid_api_key" in reply.text:
            raise bad_key(reply)
        if reply.status == NOT_IMPLEMENTED or not may_pass(reply):
            raise Unjudged(f"the server answered {reply.status}")
        raise busy(reply)

    def send(self, path: str, limits: Limits, body: object = None) -> HttpReply:
        try:
            return fetch(self.url + path, {"xi-api-key": self.key}, body, *limits)
        except BadReply as error:  # another try would only cost as much again
            raise RunFailed(
                f"From ElevenLabs, {error}. Check the connection, {URL_NAME} and any proxy."
            ) from error


def explanation(body: str) -> str:
    """The message in an error's body, or the whole body where it has another form."""
    try:
        detail = json.loads(body)["detail"]
        if isinstance(detail, dict):
            return str(detail["message"])
        return str(detail)
    except (ValueError, LookupError, TypeError, RecursionError):
        return body


def answer(reply: HttpReply) -> str:
    why = plain(explanation(reply.text))[:LONGEST_EXPLANATION]
    return f"ElevenLabs answered {reply.status}: {why}".rstrip(".: ")


def may_pass(reply: HttpReply) -> bool:
    return reply.status in PASSING_FAULTS or reply.status >= 500


def busy(reply: HttpReply) -> Busy:
    return Busy(answer(reply), retry_after(reply.headers), limited=reply.status == 429)


def bad_key(reply: HttpReply) -> RunFailed:
    return RunFailed(f"{answer(reply)}. Set {KEY_NAME} to a valid key that may use text to speech.")


def fail(reply: HttpReply, delivery: Delivery) -> NoReturn:
    """Raise Busy if another try may do, Unjudged if other settings may, and else RunFailed."""
    body = reply.text
    said = answer(reply)
    if "quota_exceeded" in body or "insufficient_credits" in body:  # sent as a 401, like a bad key
        raise RunFailed(
            f"{said}. The credit is spent: add some and run this again. Earlier takes are kept."
        )
    if any(sign in body for sign in BEYOND_THE_PLAN):
        raise RunFailed(
            f"{said}. This plan cannot use {delivery.voice} on {delivery.model}: "
            f"upgrade it and run this again, or give {ANOTHER_VOICE}."
        )
    if reply.status == 401:
        raise bad_key(reply)
    if "voice_not_found" in body:
        raise RunFailed(
            f"{said}. There is no voice {delivery.voice} in this account: give {ANOTHER_VOICE}."
        )
    if may_pass(reply):
        raise busy(reply)
    if reply.status in REFUSED_SETTINGS:
        raise Unjudged(f"{said} (voice {delivery.voice} on {delivery.model})")
    raise RunFailed(f"{said}. Check the voice ID and {URL_NAME}.")
