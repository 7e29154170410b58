"""Turns the user's flags and environment into a delivery, an engine, voices and models."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from improve import InputError, Refused

from .delivery import ELEVENLABS_VOICE, PIPER_VOICES, Delivery
from .elevenlabs import KEY_NAME, ElevenLabs
from .piper import Piper
from .speaker import Speaker

GEMINI = "gemini-flash-latest"
RULES = "rules"  # the mutator that needs no model
ACOUSTIC = "acoustic"  # the evaluator that needs no model


@contextmanager
def as_input(source: object) -> Iterator[None]:
    """Report a fault that would only turn a candidate away as an error in what the user gave."""
    try:
        yield
    except Refused as fault:
        raise InputError(f"Cannot use {source}: {fault}.") from fault


def env(name: str) -> str:
    return os.environ.get(name, "").strip()


def has_gemini_key() -> bool:
    return bool(env("GEMINI_API_KEY") or env("GOOGLE_API_KEY"))


def defaults_to_elevenlabs() -> bool:
    return bool(env(KEY_NAME))


def default_voice() -> str:
    """The engine's stock voice. On ElevenLabs it holds the place of one from the account."""
    if defaults_to_elevenlabs():
        return ELEVENLABS_VOICE
    return PIPER_VOICES[0]


def default_delivery(voice: str | None) -> Delivery:
    """The engine's defaults for a --voice, or for the stock one. Raises InputError."""
    delivery = Delivery.default(voice or default_voice())
    with as_input("--voice"):
        delivery.check()
    return delivery


def speaker_for(delivery: Delivery) -> Speaker:
    if delivery.on_piper:
        return Piper()
    return ElevenLabs()


def choose_voices(start: Delivery, given: Sequence[str]) -> list[str]:
    """The voices that a climb may use, with its own first. Raises InputError.

    Where none are given, a climb that starts from a stock Piper voice may also try the other one.
    """
    for voice in given:
        if default_delivery(voice).on_piper != start.on_piper:
            raise InputError(
                f"{voice} and {start.voice} belong to different engines. "
                "Climb one engine at a time."
            )
    if given and start.voice not in given:
        raise InputError(
            f"The settings start from {start.voice}. Give it as a --voice too, or change them."
        )
    if not given and start.voice in PIPER_VOICES:
        return [start.voice, *PIPER_VOICES]
    return [start.voice, *given]


def choose_mutator(given: str | None) -> str:
    """The mutator's name. IMPROVE_MUTATOR is ignored if it is local, which cannot do this job."""
    if given:
        return given
    for_text = env("IMPROVE_MUTATOR")
    if for_text and not for_text.startswith("local"):
        return for_text
    if has_gemini_key():
        return GEMINI
    return RULES


def choose_evaluator(given: str | None) -> str:
    """The evaluator's name. Of the models only Gemini can listen.

    Any other raises InputError where it is given, and is ignored in IMPROVE_EVALUATOR.
    """
    if given:
        if given != ACOUSTIC and not given.startswith("gemini"):
            raise InputError(
                f"The evaluator {given} cannot listen. Use a Gemini model, or --evaluator acoustic."
            )
        return given
    for_text = env("IMPROVE_EVALUATOR")
    if for_text.startswith("gemini"):
        return for_text
    if has_gemini_key():
        return GEMINI
    return ACOUSTIC
