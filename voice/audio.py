"""Clips: as bytes, as samples, and the command that plays one."""

import io
import shlex
import shutil
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray

from improve import BadReply

Samples = NDArray[np.float64]

SILENT = 0.003  # a peak under -50 dB
FASTEST = 450  # words a minute; twice the pace of a hurried speaker, so a faster clip lost words
PLAYERS = (["afplay"], ["ffplay", "-nodisp", "-autoexit"], ["mpv"], ["paplay"], ["xdg-open"])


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
    """A clip in the format that a file's suffix names, such as ".mp3"."""
    file = io.BytesIO()
    soundfile.write(file, samples, rate, format=suffix.lstrip("."))
    return file.getvalue()


def convert(data: bytes, suffix: str) -> bytes:
    samples, rate = decode(data)
    return encode(samples, rate, suffix)


def check(data: bytes, words: int) -> None:
    """Raise BadReply unless this could be a reading of so many words."""
    samples, rate = decode(data)
    audible = np.abs(samples).max(initial=0) > SILENT
    if not audible:
        raise BadReply("the audio is silent")
    seconds = len(samples) / rate
    if seconds < words * 60 / FASTEST:
        raise BadReply(f"the audio is cut short: {seconds:.1f} s for {words} words")


def play_line(clip: Path) -> str:
    """How to hear a clip: a command, where a known player is installed."""
    for player in PLAYERS:
        if shutil.which(player[0]):
            return shlex.join([*player, str(clip)])
    return f"open {clip} in any audio player"
