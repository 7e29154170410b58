"""Acoustic measurements of a clip, from Praat's intensity and pitch analyses."""

import threading
from dataclasses import dataclass

import numpy as np
import parselmouth
from numpy.typing import NDArray

from improve import Unjudged

from . import audio, script

Frames = NDArray[np.float64]  # one value for each frame
Indices = NDArray[np.intp]

STEP = 0.01  # seconds between frames
LOUD = 95  # the percentile of the level at which frames count as loud
SILENCE = 30  # dB under the loud frames; at Praat's usual 25, soft consonants lengthen the pauses
# In Hz. These cover low and high speaking voices.
PITCH_FLOOR = 60
PITCH_CEILING = 500
PITCH_PERCENTILES = (10, 90)  # the ends of the pitch range
FULL_SCALE = 0.999
SHORTEST = 0.2  # seconds; Praat needs a few periods of the lowest pitch
PRAAT = threading.Lock()  # it keeps global state


@dataclass(frozen=True)
class Measure:
    """A default target range, and the distance outside it at which half the points are lost."""

    unit: str
    low: float
    high: float
    half: float


MEASURES = {
    "pace": Measure("words a minute", 140, 165, 20),
    "pauses": Measure("s between sentences", 0.4, 0.8, 0.2),
    "pitch range": Measure("semitones", 7, 12, 2),
    "loudness": Measure("dB of drift", 0, 2.5, 1),
    "clipping": Measure("% of samples", 0, 0.01, 0.1),
}


def sentence_breaks(words: str) -> int:
    return len(script.sentences(words)) - 1


def measure(data: bytes, words: str) -> dict[str, float]:
    """Each of MEASURES for a reading of these words. Raises Unjudged where it holds no voice."""
    samples, rate = audio.decode(data)
    if len(samples) < SHORTEST * rate:
        raise Unjudged("the clip is too short to measure")
    with PRAAT:
        sound = parselmouth.Sound(samples, rate)
        levels = sound.to_intensity(time_step=STEP).values[0]
        pitches = sound.to_pitch(STEP, PITCH_FLOOR, PITCH_CEILING).selected_array["frequency"]
    if not pitches.any():
        raise Unjudged("the clip holds no voiced sound")
    speech = np.flatnonzero(levels > np.percentile(levels, LOUD) - SILENCE)
    return {
        "pace": pace(speech, script.count_words(words)),
        "pauses": typical_pause(speech, sentence_breaks(words)),
        "pitch range": pitch_range(pitches),
        "loudness": drift(levels[speech]),
        "clipping": float(100 * np.mean(np.abs(samples) >= FULL_SCALE)),
    }


def pace(speech: Indices, words: int) -> float:
    """Words a minute, from the first frame of speech to the last."""
    seconds = (speech[-1] - speech[0] + 1) * STEP
    return float(60 * words / seconds)


def typical_pause(speech: Indices, breaks: int) -> float:
    """The median pause between sentences, in seconds.

    The clip is not aligned with the words, so its longest silences stand for the breaks.
    """
    silent_frames = np.diff(speech) - 1
    longest_first = np.sort(silent_frames)[::-1]
    pauses = longest_first[:breaks] * STEP
    if len(pauses) == 0:
        return 0.0
    return float(np.median(pauses))


def pitch_range(pitches: Frames) -> float:
    """In semitones. Praat gives a frame with no voice a pitch of 0."""
    semitones = 12 * np.log2(pitches[pitches > 0])
    low, high = np.percentile(semitones, PITCH_PERCENTILES)
    return float(high - low)


def drift(levels: Frames) -> float:
    """The standard deviation, in dB, of the level of each second."""
    power = 10 ** (levels / 10)
    seconds = np.array_split(power, max(1, round(len(levels) * STEP)))
    return float(np.std([10 * np.log10(second.mean()) for second in seconds]))
