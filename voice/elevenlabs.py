"""The ElevenLabs text-to-speech client."""

import json
import re
from typing import NoReturn

import requests

from improve import Busy, InputError, RunFailed, Unjudged, plain, read_key, read_url, retry_after

from . import script
from .delivery import Delivery
from .speaker import Speaker

KEY_NAME = "ELEVENLABS_API_KEY"
OUTPUT_FORMAT = "mp3_44100_128"  # the best that every plan may ask for
TIMEOUT = (10, 300)  # seconds to connect, and of silence
WIRE_NAMES = {"similarity": "similarity_boost", "speaker_boost": "use_speaker_boost"}
# The longest pauses, in seconds, that are sent as [short pause] and as [pause].
SHORT_PAUSE = 0.45
PLAIN_PAUSE = 1.0
PASSING_FAULTS = (408, 409, 429)  # and every status from 500 up
REFUSED_SETTINGS = (400, 402, 403, 422)  # these settings, or this model on this plan; others may do
LONGEST_EXPLANATION = 200  # characters of the service's own words that an error repeats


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
        self.url = read_url("ELEVENLABS_BASE_URL", "https://api.elevenlabs.io")

    def characters(self, delivery: Delivery, text: str) -> int:
        return len(wire_text(delivery, text))

    def render(self, delivery: Delivery, text: str) -> bytes:
        levers = {WIRE_NAMES.get(name, name): value for name, value in delivery.levers.items()}
        body = {
            "text": wire_text(delivery, text),
            "model_id": delivery.model,
            "voice_settings": levers,
        }
        try:
            response = requests.post(
                f"{self.url}/v1/text-to-speech/{delivery.voice}",
                params={"output_format": OUTPUT_FORMAT},
                json=body,
                headers={"xi-api-key": self.key},
                timeout=TIMEOUT,
                allow_redirects=False,  # a redirect would carry the key to another host
            )
        except requests.RequestException as error:
            raise Busy(f"no whole answer from ElevenLabs ({type(error).__name__})") from error
        if response.status_code != 200:
            fail(response, delivery)
        return response.content


def explanation(body: str) -> str:
    """The message in an error's body, or the whole body where it has another form."""
    try:
        detail = json.loads(body)["detail"]
        if isinstance(detail, dict):
            return str(detail["message"])
        return str(detail)
    except (ValueError, LookupError, TypeError):
        return body


def fail(response: requests.Response, delivery: Delivery) -> NoReturn:
    """Raise Busy if another try may do, Unjudged if other settings may, and else RunFailed."""
    status = response.status_code
    body = response.text
    why = plain(explanation(body))[:LONGEST_EXPLANATION]
    said = f"ElevenLabs answered {status}: {why}".rstrip(".: ")
    if "quota_exceeded" in body or "insufficient_credits" in body:  # sent as a 401, like a bad key
        raise RunFailed(
            f"{said}. The credit is spent: add some and run this again. Earlier takes are kept."
        )
    if status == 401:
        raise RunFailed(f"{said}. Set {KEY_NAME} to a valid key that may use text to speech.")
    if "voice_not_found" in body:
        raise RunFailed(
            f"{said}. There is no voice {delivery.voice}: give the ID of one of yours with --voice."
        )
    if status in PASSING_FAULTS or status >= 500:
        raise Busy(said, retry_after(response.headers), limited=status == 429)
    if status in REFUSED_SETTINGS:
        raise Unjudged(f"{said} (voice {delivery.voice} on {delivery.model})")
    raise RunFailed(f"{said}. Check the voice ID and ELEVENLABS_BASE_URL.")
