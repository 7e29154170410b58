"""The artifact: a JSON file of delivery settings, and the range of each lever on each speech model."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from improve import Files, Refused

from . import script

FORMAT = 1
PIPER = "piper"
PIPER_NAME = re.compile(r"(([a-z]{2,3})_[A-Z]{2})-(\w+)-(x_low|low|medium|high)")
PIPER_VOICES = ("en_US-ljspeech-medium", "en_US-john-medium")
PIPER_SENTENCE = 1_000  # characters; it renders a sentence at once, in memory that grows with the square of the length
ELEVENLABS_MODEL, ELEVENLABS_VOICE = "eleven_multilingual_v2", "JBFqnCBsd6RMkjVDRZzb"  # a stock voice, George


@dataclass(frozen=True)
class Lever:
    """A number with a range, or a switch where the default is a bool. A `step` allows only its multiples."""

    default: float
    meaning: str
    low: float = 0
    high: float = 1
    step: float = 0

    @property
    def switch(self) -> bool:
        return isinstance(self.default, bool)

    @property
    def allowed(self) -> str:
        steps = f" in steps of {self.step:g}" if self.step else ""
        return "true or false" if self.switch else f"a number from {self.low:g} to {self.high:g}{steps}"

    def takes(self, value: object) -> bool:
        if self.switch or isinstance(value, bool) or not isinstance(value, int | float):
            return self.switch and isinstance(value, bool)
        return self.low <= value <= self.high and not (self.step and value % self.step)

    def nearest(self, value: float) -> float:
        if self.switch:
            return bool(value)
        step = self.step or 0.01
        return round(round(min(self.high, max(self.low, value)) / step) * step, 2)


@dataclass(frozen=True)
class SpeechModel:
    levers: Mapping[str, Lever]
    limit: int  # characters in one request
    tags: bool = False


SPEED = Lever(1.0, "higher is faster", 0.7, 1.2)
STABILITY = Lever(0.5, "lower is more expressive, higher is steadier")
BASIC = {"speed": SPEED, "stability": STABILITY, "similarity": Lever(0.75, "closeness to the original speaker")}
STEPPED = BASIC | {"stability": replace(STABILITY, step=0.5)}
STYLED = BASIC | {
    "style": Lever(0.0, "exaggerates the speaker's manner"),
    "speaker_boost": Lever(True, "sharpens the likeness to the speaker"),
}
LOCAL = {
    "speed": SPEED,
    "variation": Lever(1.0, "randomness in tone and rhythm, as a multiple of the voice's own", 0.5, 1.25),
    "sentence_pause": Lever(0.0, "seconds of silence added after each sentence", 0, 1.5),
}
MODELS = {
    PIPER: SpeechModel(LOCAL, 40_000),  # the limit is ours: about 45 minutes, held in memory
    ELEVENLABS_MODEL: SpeechModel(STYLED, 10_000),
    "eleven_v3": SpeechModel(STEPPED, 5_000, tags=True),
    "eleven_flash_v2_5": SpeechModel(BASIC, 40_000),
    "eleven_turbo_v2_5": SpeechModel(BASIC, 40_000),
}
NEWER = SpeechModel(STEPPED, 5_000)  # any other ElevenLabs model gets only what all of the above take
CLIMBED = (ELEVENLABS_MODEL, "eleven_v3")  # the models that a climb may move to


def is_piper(voice: str) -> bool:
    return bool(PIPER_NAME.fullmatch(voice)) or voice.endswith(".onnx")


def show(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else value if isinstance(value, str) else json.dumps(value)


@dataclass(frozen=True)
class Delivery:
    """How to say a script. `text` is the script with marks in it, or empty to say it as it stands."""

    model: str
    voice: str
    levers: Mapping[str, Any]
    text: str = ""

    @property
    def spec(self) -> SpeechModel:
        return MODELS.get(self.model, NEWER)

    @classmethod
    def default(cls, voice: str) -> Self:
        """The engine's own defaults."""
        return cls("", voice, {}).on(PIPER if is_piper(voice) else ELEVENLABS_MODEL)

    @classmethod
    def parse(cls, source: str) -> Self:
        """Read a settings file, in which only `voice` is required. Raises Refused, naming the value at fault."""

        def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
            if len(found := dict(pairs)) < len(pairs):
                raise Refused("a setting is given twice; keep one")
            return found

        try:
            data = json.loads(source, object_pairs_hook=unique)
        except (ValueError, RecursionError) as error:
            raise Refused(f"the settings are not JSON ({error}); mend them") from error
        if not isinstance(data, dict) or not isinstance(voice := data.pop("voice", None), str):
            raise Refused(f'the settings need a voice, as in {{"voice": "{PIPER_VOICES[0]}"}}')
        if (version := data.pop("format", FORMAT)) != FORMAT:
            raise Refused(f"`format` is {json.dumps(version)}, not {FORMAT}; mend it, or upgrade auto-improve")
        model, text = data.pop("model", cls.default(voice).model), data.pop("text", "")
        if not isinstance(model, str) or not isinstance(text, str):
            raise Refused("`model` and `text` must be strings")
        blank = cls(model, voice, {}, script.tidy(text))
        delivery = replace(blank, levers=dict(blank.on(model).levers) | data)
        delivery.check()
        return delivery

    @classmethod
    def of(cls, files: Files) -> Self:
        (source,) = files.values()
        return cls.parse(source)

    def dump(self) -> str:
        levers = {name: float(value) if type(value) is int and abs(value) < 100 else value
                  for name, value in self.levers.items()}  # fmt: skip
        data = {"format": FORMAT, "model": self.model, "voice": self.voice, **levers}
        return json.dumps(data | ({"text": self.text} if self.text else {}), indent=2, ensure_ascii=False) + "\n"

    def check(self) -> None:
        if not is_piper(self.voice) and not re.fullmatch(r"[A-Za-z0-9]{16,40}", self.voice):
            raise Refused(
                f"{self.voice!r} is no voice; give a Piper name such as {PIPER_VOICES[0]}, "
                "a Piper .onnx file, or an ElevenLabs voice ID"
            )
        if not re.fullmatch(PIPER if is_piper(self.voice) else r"eleven_\w+", self.model):
            raise Refused(
                f"the model {self.model!r} cannot speak as {self.voice}; use {self.default(self.voice).model}"
            )
        for name, value in self.levers.items():
            if not (lever := self.spec.levers.get(name)):
                raise Refused(f"{self.model} has no setting {name!r}; it takes {', '.join(self.spec.levers)}")
            if not lever.takes(value):
                raise Refused(f"`{name}` is {json.dumps(value)}, but on {self.model} it must be {lever.allowed}")

    def spoken(self, words: str) -> str:
        """The marked text to render for this script. Raises Refused unless the words are the script's own."""
        text = self.text or words
        script.check_marks(text)
        script.check_words(words, text)
        if not self.spec.tags and (tag := script.TAG.search(text)):
            raise Refused(f"{self.model} would read {tag[0]} aloud; remove it, or use the model eleven_v3")
        if self.model == PIPER and (longest := max(map(len, script.sentences(text)))) > PIPER_SENTENCE:
            raise Refused(f"a sentence has {longest:,} characters, and Piper takes {PIPER_SENTENCE:,}; add full stops")
        return text

    def on(self, model: str) -> Self:
        """The nearest delivery that another model takes."""
        spec = MODELS.get(model, NEWER)
        levers = {name: lever.nearest(self.levers.get(name, lever.default)) for name, lever in spec.levers.items()}
        text = self.text if spec.tags else script.tidy(script.TAG.sub("", self.text))
        return replace(self, model=model, levers=levers, text=text)

    def changes_from(self, old: Self) -> str:
        """What differs, as a commit subject."""
        was, now = ({"model": side.model, "voice": side.voice, **side.levers} for side in (old, self))
        found = [
            f"{name} {show(was[name])} -> {show(now[name])}" for name in now if was.get(name, now[name]) != now[name]
        ]
        if self.text != old.text:
            marks = dict.fromkeys(re.findall(r"\[.*?\]", self.text))
            found.append(f"mark the text with {' '.join(marks)}" if marks else "remove the marks")
        return ", ".join(found)
