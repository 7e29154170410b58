"""Acoustic measurements of a clip, from Praat's intensity and pitch analyses."""

import threading
from dataclasses import dataclass

import numpy as np
import parselmouth

from improve import Unjudged

from . import audio, script

STEP = 0.01  # seconds between frames
SILENCE = 30  # dB under the loud frames; at Praat's usual 25, soft consonants lengthen the pauses
PITCH_FLOOR, PITCH_CEILING = 60, 500  # Hz; covers low and high speaking voices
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
    """Each of MEASURES for a reading of these words. Raises Unjudged where the clip holds no voice."""
    samples, rate = audio.decode(data)
    if len(samples) < SHORTEST * rate:
        raise Unjudged("the clip is too short to measure")
    with PRAAT:
        sound = parselmouth.Sound(samples, rate)
        levels = sound.to_intensity(time_step=STEP).values[0]
        pitches = sound.to_pitch(STEP, PITCH_FLOOR, PITCH_CEILING).selected_array["frequency"]
    if not pitches.any():
        raise Unjudged("the clip holds no voiced sound")
    speech = np.flatnonzero(levels > np.percentile(levels, 95) - SILENCE)
    # The clip is not aligned with the words, so its longest silences stand for the breaks between sentences.
    pauses = np.sort(np.diff(speech) - 1)[::-1][: sentence_breaks(words)] * STEP
    low, high = np.percentile(12 * np.log2(pitches[pitches > 0]), [10, 90])
    seconds = np.array_split(10 ** (levels[speech] / 10), max(1, round(len(speech) * STEP)))
    return {
        "pace": float(60 * script.count_words(words) / ((speech[-1] - speech[0] + 1) * STEP)),
        "pauses": float(np.median(pauses)) if len(pauses) else 0.0,
        "pitch range": float(high - low),
        "loudness": float(np.std([10 * np.log10(second.mean()) for second in seconds])),
        "clipping": float(100 * np.mean(np.abs(samples) >= FULL_SCALE)),
    }
