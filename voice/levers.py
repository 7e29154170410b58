"""What each speech model takes: its levers and their ranges, its longest text, and tags."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

PIPER = "piper"
ELEVENLABS_MODEL = "eleven_multilingual_v2"
FINEST_STEP = 0.01


@dataclass(frozen=True)
class Lever:
    """A number with a range, or a switch where the default is a bool."""

    default: float
    meaning: str
    low: float = 0
    high: float = 1
    step: float = 0  # where it is set, only its multiples are allowed

    @property
    def is_switch(self) -> bool:
        return isinstance(self.default, bool)

    @property
    def allowed(self) -> str:
        """The values that it accepts, in words."""
        if self.is_switch:
            return "true or false"
        numbers = f"a number from {self.low:g} to {self.high:g}"
        if self.step:
            return f"{numbers} in steps of {self.step:g}"
        return numbers

    def accepts(self, value: object) -> bool:
        if self.is_switch:
            return isinstance(value, bool)
        if isinstance(value, bool) or not isinstance(value, int | float):
            return False
        if not self.low <= value <= self.high:
            return False
        return not self.step or value % self.step == 0

    def nearest(self, value: float) -> float:
        """The nearest value that it accepts, to two places."""
        if self.is_switch:
            return bool(value)
        in_range = min(self.high, max(self.low, value))
        step = self.step or FINEST_STEP
        return round(round(in_range / step) * step, 2)


@dataclass(frozen=True)
class SpeechModel:
    levers: Mapping[str, Lever]
    limit: int  # characters in one request
    tags: bool = False  # whether it follows tags such as [calm], and does not read them aloud
    # Of a model that is not known, nothing is assumed: it is offered no pauses. But it is sent
    # those that the user has set, and the basic levers, which a stand-in server may count on.
    known: bool = True

    @property
    def defaults(self) -> dict[str, float]:
        return {name: lever.default for name, lever in self.levers.items()}

    @property
    def accepted(self) -> Mapping[str, Lever]:
        """The levers that a settings file may hold, in the order in which they are written.

        Version 0.1.0 wrote the basic three for every ElevenLabs model, and those files must open.
        """
        if self.levers == LOCAL:
            return LOCAL
        return {**BASIC, **self.levers}


SPEED = Lever(1.0, "higher is faster", 0.7, 1.2)
STABILITY = Lever(0.5, "lower is more expressive, higher is steadier")
SIMILARITY = Lever(0.75, "closeness to the original speaker")
BASIC = {"speed": SPEED, "stability": STABILITY, "similarity": SIMILARITY}
STEPPED = {"stability": replace(STABILITY, step=0.5)}
STYLED = BASIC | {
    "style": Lever(0.0, "exaggerates the speaker's manner"),
    "speaker_boost": Lever(True, "sharpens the likeness to the speaker"),
}
LOCAL = {
    "speed": SPEED,
    "variation": Lever(
        1.0, "randomness in tone and rhythm, as a multiple of the voice's own", 0.5, 1.25
    ),
    "sentence_pause": Lever(0.0, "seconds of silence added after each sentence", 0, 1.5),
}
V3 = SpeechModel(STEPPED, 5_000, tags=True)
V4 = SpeechModel({"stability": STABILITY, "similarity": SIMILARITY}, 10_000, tags=True)
MODELS = {
    PIPER: SpeechModel(LOCAL, 40_000),  # the limit is ours: about 45 minutes, held in memory
    ELEVENLABS_MODEL: SpeechModel(STYLED, 10_000),
    "eleven_flash_v2": SpeechModel(BASIC, 30_000),
    "eleven_turbo_v2": SpeechModel(BASIC, 30_000),
    "eleven_flash_v2_5": SpeechModel(BASIC, 40_000),
    "eleven_turbo_v2_5": SpeechModel(BASIC, 40_000),
    "eleven_v3": V3,
    "eleven_v3_conversational": V3,
    "eleven_v4": V4,
    "eleven_v4_turbo": V4,
}
UNKNOWN = SpeechModel(STEPPED, 5_000, known=False)  # what every ElevenLabs model above takes


def spec_of(model: str) -> SpeechModel:
    return MODELS.get(model, UNKNOWN)
