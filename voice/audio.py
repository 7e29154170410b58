"""Clips as bytes and as samples."""

import io

import numpy as np
import soundfile
from numpy.typing import NDArray

from improve import BadReply

Samples = NDArray[np.float64]

SILENT = 0.003  # a peak under -50 dB
FASTEST = 450  # words a minute; twice the pace of a hurried speaker, so a faster clip has lost words


def decode(data: bytes) -> tuple[Samples, int]:
    """Mono samples and their rate. Raises BadReply for anything that is not audio."""
    if not data:
        raise BadReply("the audio is empty")
    try:
        samples, rate = soundfile.read(io.BytesIO(data), always_2d=True)
    except soundfile.SoundFileError as error:
        raise BadReply(f"the audio is broken: its {len(data):,} bytes cannot be decoded") from error
    return samples.mean(axis=1), rate


def encode(samples: Samples, rate: int, suffix: str) -> bytes:
    soundfile.write(file := io.BytesIO(), samples, rate, format=suffix.lstrip("."))
    return file.getvalue()


def check(data: bytes, words: int) -> None:
    """Raise BadReply unless this could be a reading of so many words."""
    samples, rate = decode(data)
    if not np.abs(samples).max(initial=0) > SILENT:
        raise BadReply("the audio is silent")
    if (seconds := len(samples) / rate) < words * 60 / FASTEST:
        raise BadReply(f"the audio is cut short: {seconds:.1f} s for {words} words")
