"""The local voice. Piper is GPL, so it is an optional extra and only this file imports it."""

import importlib.util
import json
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from improve import InputError, RunFailed

from . import audio, script
from .delivery import PIPER_NAME, Delivery
from .speaker import Speaker

if TYPE_CHECKING:
    from piper import PiperVoice

REPOSITORY = "rhasspy/piper-voices"


def fetch(voice: str, say: Callable[[str], None]) -> list[Path]:
    """A voice's weights and configuration: the user's own files, or else from Hugging Face's cache."""
    if not (name := PIPER_NAME.fullmatch(voice)):
        return [Path(voice + suffix).expanduser() for suffix in ("", ".json")]
    import httpx2
    import huggingface_hub as hub

    locale, language, speaker, quality = name.groups()
    files = [f"{language}/{locale}/{speaker}/{quality}/{voice}.onnx{suffix}" for suffix in ("", ".json")]
    cached = [Path(path) for file in files if isinstance(path := hub.try_to_load_from_cache(REPOSITORY, file), str)]
    if len(cached) == len(files):
        return cached
    say(f"Downloading the voice {voice} from {REPOSITORY}, once.")
    try:
        return [Path(hub.hf_hub_download(REPOSITORY, file)) for file in files]
    except (OSError, httpx2.HTTPError) as error:
        raise InputError(
            f"Could not download the voice {voice} ({type(error).__name__}). "
            "Check its name and the network, or give a Piper .onnx file."
        ) from error


def phrases(text: str, sentence_pause: float) -> Iterator[tuple[float, str]]:
    """What to say, each with the silence before it. Piper's own sentences will not do: it ends one after "Dr."."""
    gap = 0.0
    for index, part in enumerate(script.PAUSE.split(text)):
        if index % 2:
            gap = float(part)  # a marked pause takes the place of `sentence_pause`
            continue
        for sentence in filter(script.count_words, script.sentences(part)):
            yield gap, sentence
            gap = sentence_pause


class Piper(Speaker):
    def __init__(self) -> None:
        if not all(map(importlib.util.find_spec, ["piper", "huggingface_hub"])):
            raise InputError(
                "The local voice is not installed. Run pip install '.[voice]' in a clone (Piper is GPL), "
                "or set ELEVENLABS_API_KEY and use one of its voices."
            )
        self.voices: dict[str, PiperVoice] = {}
        self.idle, self.running, self.closed = threading.Condition(), 0, False

    def prepare(self, voices: Sequence[str], say: Callable[[str], None]) -> None:
        import onnxruntime
        from piper import PiperConfig, PiperVoice

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # takes run side by side instead, as --workers allows
        for voice in voices:
            weights, described = fetch(voice, say)
            try:
                config = PiperConfig.from_dict(json.loads(described.read_bytes()))
                session = onnxruntime.InferenceSession(str(weights), options, providers=["CPUExecutionProvider"])
            except Exception as error:  # ONNX Runtime's errors share no base of their own
                raise InputError(
                    f"Cannot load the voice {weights} ({type(error).__name__}). "
                    "Check that it is whole, and has its .onnx.json beside it."
                ) from error
            self.voices[voice] = PiperVoice(session, config)

    @contextmanager
    def working(self) -> Iterator[None]:
        with self.idle:
            self.running += 1
        try:
            yield
        finally:
            with self.idle:
                self.running -= 1
                self.idle.notify_all()

    def close(self) -> None:
        # ONNX Runtime aborts the process if Python exits while a thread is inside it, as after Ctrl-C.
        with self.idle:
            self.closed = True
            self.idle.wait_for(lambda: not self.running)

    def render(self, delivery: Delivery, text: str) -> bytes:
        from piper import SynthesisConfig

        voice, levers = self.voices[delivery.voice], delivery.levers
        own = voice.config
        config = SynthesisConfig(
            length_scale=own.length_scale / levers["speed"],
            noise_scale=own.noise_scale * levers["variation"],
            noise_w_scale=own.noise_w_scale * levers["variation"],
        )
        pieces: list[audio.Samples] = []
        with self.working():
            for gap, phrase in phrases(text, levers["sentence_pause"]):
                if self.closed:
                    raise RunFailed("The run ended before this take did.")
                pieces.append(np.zeros(int(gap * own.sample_rate)))
                pieces += [chunk.audio_float_array for chunk in voice.synthesize(phrase, config)]
        return audio.encode(np.concatenate(pieces), own.sample_rate, self.suffix)
