"""The ElevenLabs text-to-speech client."""

import json
import os
import re
from typing import NoReturn

import requests

from improve import Busy, InputError, RunFailed, Unjudged, plain, retry_after

from . import script
from .delivery import Delivery
from .speaker import Speaker

KEY_NAME = "ELEVENLABS_API_KEY"
OUTPUT_FORMAT = "mp3_44100_128"  # the best that every plan may ask for
TIMEOUT = (10, 300)  # seconds to connect, and of silence
WIRE_NAMES = {"similarity": "similarity_boost", "speaker_boost": "use_speaker_boost"}
PAUSE_TAGS = ((0.45, "[short pause]"), (1.0, "[pause]"), (script.LONGEST_PAUSE, "[long pause]"))


def wire_text(delivery: Delivery, text: str) -> str:
    """Write pauses as the model takes them. One that follows tags has no <break>, and so no exact lengths."""

    def pause(mark: re.Match[str]) -> str:
        if delivery.spec.tags:
            return next(tag for longest, tag in PAUSE_TAGS if float(mark[1]) <= longest)
        return f'<break time="{mark[1]}s" />'

    return script.PAUSE.sub(pause, text)


class ElevenLabs(Speaker):
    suffix = ".mp3"
    paid = True

    def __init__(self) -> None:
        self.key = os.environ.get(KEY_NAME, "").strip()
        self.url = os.environ.get("ELEVENLABS_BASE_URL", "").strip().rstrip("/") or "https://api.elevenlabs.io"
        if not self.key:
            raise InputError(f"This voice is an ElevenLabs one. Set {KEY_NAME}, or use a Piper voice.")
        if not re.fullmatch(r"[!-~]+", self.key):
            raise InputError(f"{KEY_NAME} holds a space or a stray character. Set it again.")
        if not re.match(r"https?://[^/\s]", self.url):
            raise InputError("ELEVENLABS_BASE_URL is no URL. Set it to something like https://api.elevenlabs.io.")

    def characters(self, delivery: Delivery, text: str) -> int:
        return len(wire_text(delivery, text))

    def render(self, delivery: Delivery, text: str) -> bytes:
        body = {
            "text": wire_text(delivery, text),
            "model_id": delivery.model,
            "voice_settings": {WIRE_NAMES.get(name, name): value for name, value in delivery.levers.items()},
        }
        try:  # a redirect would carry the key to another host
            response = requests.post(
                f"{self.url}/v1/text-to-speech/{delivery.voice}", params={"output_format": OUTPUT_FORMAT}, json=body,
                headers={"xi-api-key": self.key}, timeout=TIMEOUT, allow_redirects=False,
            )  # fmt: skip
        except requests.RequestException as error:
            raise Busy(f"no whole answer from ElevenLabs ({type(error).__name__})") from error
        if response.status_code != 200:
            fail(response, delivery)
        return response.content


def fail(response: requests.Response, delivery: Delivery) -> NoReturn:
    status, body = response.status_code, response.text
    try:
        detail = json.loads(body)["detail"]
        message = detail["message"] if isinstance(detail, dict) else detail
    except (ValueError, LookupError, TypeError):
        message = body
    said = f"ElevenLabs answered {status}: {plain(str(message))[:200]}".rstrip(".: ")
    if re.search(r"quota_exceeded|insufficient_credits", body):  # sent as a 401, like a bad key
        raise RunFailed(f"{said}. The credit is spent: add some and run this again. Earlier takes are kept.")
    if status == 401:
        raise RunFailed(f"{said}. Set {KEY_NAME} to a valid key that may use text to speech.")
    if "voice_not_found" in body:
        raise RunFailed(f"{said}. There is no voice {delivery.voice}: give the ID of one of yours with --voice.")
    if status in (408, 409, 429) or status >= 500:
        raise Busy(said, retry_after(response.headers), limited=status == 429)
    if status in (400, 402, 403, 422):  # these settings, or this model on this plan; others may do
        raise Unjudged(f"{said} (voice {delivery.voice} on {delivery.model})")
    raise RunFailed(f"{said}. Check the voice ID and ELEVENLABS_BASE_URL.")
