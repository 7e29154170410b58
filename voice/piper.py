"""The local voice. Piper is GPL, so it is an optional extra and only this file imports it."""

import importlib.util
import json
import re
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
    """A voice's weights and its configuration: the user's own files, or a published voice's."""
    if name := PIPER_NAME.fullmatch(voice):
        return download(name, say)
    return [Path(voice).expanduser(), Path(f"{voice}.json").expanduser()]


def download(name: re.Match[str], say: Callable[[str], None]) -> list[Path]:
    """A published voice's files, from Hugging Face's cache if it can. Raises InputError."""
    import httpx2
    import huggingface_hub as hub

    voice = name[0]
    folder = "/".join(name.group("language", "locale", "speaker", "quality"))
    files = [f"{folder}/{voice}.onnx", f"{folder}/{voice}.onnx.json"]
    looked_up = [hub.try_to_load_from_cache(REPOSITORY, file) for file in files]
    cached = [Path(path) for path in looked_up if isinstance(path, str)]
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
    """What to say, each phrase after the seconds of silence that come before it.

    Piper's own sentences will not do, since it ends one after "Dr.".
    """
    gap = 0.0
    # The split gives stretches of words, with the length of a marked pause between each two.
    for index, part in enumerate(script.PAUSE.split(text)):
        is_pause = index % 2 == 1
        if is_pause:
            gap = float(part)  # a marked pause takes the place of `sentence_pause`
            continue
        for sentence in script.sentences(part):
            if script.count_words(sentence):
                yield gap, sentence
                gap = sentence_pause


class Piper(Speaker):
    def __init__(self) -> None:
        """Raises InputError where Piper is not installed."""
        if not all(importlib.util.find_spec(name) for name in ("piper", "huggingface_hub")):
            raise InputError(
                "The local voice is not installed. "
                "Run pip install '.[voice]' in a clone (Piper is GPL), "
                "or set ELEVENLABS_API_KEY and use one of its voices."
            )
        self.voices: dict[str, PiperVoice] = {}
        self.idle = threading.Condition()
        self.running = 0  # takes that are being rendered
        self.closed = False

    def prepare(self, voices: Sequence[str], say: Callable[[str], None]) -> None:
        import onnxruntime
        from piper import PiperConfig, PiperVoice

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # takes run side by side instead, as --workers allows
        for voice in voices:
            weights, config_file = fetch(voice, say)
            try:
                config = PiperConfig.from_dict(json.loads(config_file.read_bytes()))
                session = onnxruntime.InferenceSession(
                    str(weights), options, providers=["CPUExecutionProvider"]
                )
            except Exception as error:  # ONNX Runtime's errors share no base of their own
                raise InputError(
                    f"Cannot load the voice {weights} ({type(error).__name__}). "
                    "Check that it is whole, and has its .onnx.json beside it."
                ) from error
            self.voices[voice] = PiperVoice(session, config)

    @contextmanager
    def working(self) -> Iterator[None]:
        """Count a render as running, so that `close` waits for it."""
        with self.idle:
            self.running += 1
        try:
            yield
        finally:
            with self.idle:
                self.running -= 1
                self.idle.notify_all()

    def close(self) -> None:
        # ONNX Runtime aborts the process if Python exits while a thread is inside it, as it would
        # after Ctrl-C.
        with self.idle:
            self.closed = True
            self.idle.wait_for(lambda: not self.running)

    def render(self, delivery: Delivery, text: str) -> bytes:
        from piper import SynthesisConfig

        voice = self.voices[delivery.voice]
        levers = delivery.levers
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
