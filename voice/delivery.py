"""The artifact: a JSON file that says how a script is delivered."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from improve import Files, Refused

from . import script
from .levers import ELEVENLABS_MODEL, PIPER, SpeechModel, spec_of

FORMAT = 1
PIPER_NAME = re.compile(
    r"""
    (?P<locale> (?P<language> [a-z]{2,3} ) _ [A-Z]{2} )  # en_US
    - (?P<speaker> \w+ )                                 # -john
    - (?P<quality> x_low | low | medium | high )         # -medium
    """,
    re.VERBOSE,
)
PIPER_VOICES = ("en_US-ljspeech-medium", "en_US-john-medium")
# Characters. Piper renders a sentence at once, in memory that grows with the square of its length.
PIPER_SENTENCE = 1_000
ELEVENLABS_ID = re.compile(r"[A-Za-z0-9]{16,40}")
ELEVENLABS_VOICE = "JBFqnCBsd6RMkjVDRZzb"  # George, for where the account cannot be asked
BEYOND_ANY_LEVER = 100  # an int may be too large for a float, so those from here up stay ints


def is_piper(voice: str) -> bool:
    return bool(PIPER_NAME.fullmatch(voice)) or voice.endswith(".onnx")


def default_model(voice: str) -> str:
    if is_piper(voice):
        return PIPER
    return ELEVENLABS_MODEL


def can_speak_as(model: str, voice: str) -> bool:
    if is_piper(voice):
        return model == PIPER
    return bool(re.fullmatch(r"eleven_\w+", model))


def show(value: object) -> str:
    """A setting's value, for a commit subject."""
    if isinstance(value, float):
        return f"{value:g}"
    if isinstance(value, str):
        return value
    return json.dumps(value)


def load_json(source: str) -> Any:
    """Raises Refused for bad JSON, and for a repeated name, where json would take the last."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = dict(pairs)
        if len(found) < len(pairs):
            raise Refused("a setting is given twice; keep one")
        return found

    try:
        return json.loads(source, object_pairs_hook=unique)
    except (ValueError, RecursionError) as error:
        raise Refused(f"the settings are not JSON ({error}); mend them") from error


@dataclass(frozen=True)
class Delivery:
    """How to say a script."""

    model: str
    voice: str
    levers: Mapping[str, Any]
    text: str = ""  # the script with marks in it, or empty to say it as it stands

    @property
    def spec(self) -> SpeechModel:
        return spec_of(self.model)

    @property
    def on_piper(self) -> bool:
        return self.model == PIPER

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting but the text, by name."""
        return {"model": self.model, "voice": self.voice, **self.levers}

    @property
    def extras(self) -> dict[str, Any]:
        """The levers that the model is not offered, but that are set away from their defaults."""
        return {
            name: value
            for name, value in self.levers.items()
            if name not in self.spec.levers and value != self.spec.accepted[name].default
        }

    @property
    def sent(self) -> dict[str, Any]:
        """The levers that the engine is given."""
        if self.spec.known:
            return {name: self.levers[name] for name in self.spec.levers}
        return {name: lever.default for name, lever in self.spec.accepted.items()} | dict(
            self.levers
        )

    @property
    def caveat(self) -> str:
        """What to tell the user about settings that will have no effect, if there are any."""
        unsent = [f"`{name}`" for name in self.extras if name not in self.sent]
        if not unsent:
            return ""
        return f"Not sent, since {self.model} has no such setting: {', '.join(unsent)}."

    @classmethod
    def default(cls, voice: str) -> Self:
        """The engine's own defaults."""
        model = default_model(voice)
        return cls(model, voice, spec_of(model).defaults)

    @classmethod
    def parse(cls, source: str) -> Self:
        """Read a settings file, in which only `voice` is required.

        Raises Refused, naming the value at fault.
        """
        data = load_json(source)
        if not isinstance(data, dict) or not isinstance(data.get("voice"), str):
            raise Refused(f'the settings need a voice, as in {{"voice": "{PIPER_VOICES[0]}"}}')
        voice = data.pop("voice")
        version = data.pop("format", FORMAT)
        if version != FORMAT:
            raise Refused(
                f"`format` is {json.dumps(version)}, not {FORMAT}; mend it, or upgrade auto-improve"
            )
        model = data.pop("model", default_model(voice))
        text = data.pop("text", "")
        if not isinstance(model, str) or not isinstance(text, str):
            raise Refused("`model` and `text` must be strings")
        spec = spec_of(model)
        given = spec.defaults | data  # whatever is left must be a lever
        levers = {name: given[name] for name in [*spec.accepted, *data] if name in given}
        delivery = cls(model, voice, levers, script.tidy(text))
        delivery.check()
        return delivery

    @classmethod
    def of(cls, files: Files) -> Self:
        """Parse a version's one file. Raises Refused."""
        (source,) = files.values()
        return cls.parse(source)

    def dump(self) -> str:
        """The settings file. A lever at 1 and a lever at 1.0 are written alike."""
        data: dict[str, Any] = {"format": FORMAT, **self.settings}
        for name, value in self.levers.items():
            if type(value) is int and abs(value) < BEYOND_ANY_LEVER:
                data[name] = float(value)
        if self.text:
            data["text"] = self.text
        return json.dumps(data, indent=2, ensure_ascii=False) + "\n"

    def check(self) -> None:
        """Raise Refused unless the voice, the model and every lever fit together."""
        if not is_piper(self.voice) and not ELEVENLABS_ID.fullmatch(self.voice):
            raise Refused(
                f"{self.voice!r} is no voice; give a Piper name such as {PIPER_VOICES[0]}, "
                "a Piper .onnx file, or an ElevenLabs voice ID"
            )
        if not can_speak_as(self.model, self.voice):
            raise Refused(
                f"the model {self.model!r} cannot speak as {self.voice}; "
                f"use {default_model(self.voice)}"
            )
        for name, value in self.levers.items():
            lever = self.spec.accepted.get(name)
            if not lever:
                raise self.no_such_setting(name)
            if not lever.accepts(value):
                raise Refused(
                    f"`{name}` is {json.dumps(value)}, "
                    f"but on {self.model} it must be {lever.allowed}"
                )

    def no_such_setting(self, name: str) -> Refused:
        known = ", ".join(self.spec.levers)
        return Refused(f"{self.model} has no setting {name!r}; it takes {known}")

    def check_change_from(self, old: Self, words: str) -> None:
        """Raise Refused for a change to anything that this model is not offered."""
        inherited = old.levers if old.model == self.model else {}
        for name, value in self.levers.items():
            if name not in self.spec.levers and value != inherited.get(name):
                raise self.no_such_setting(name)
        text = self.text or words
        if not self.spec.known and text != (old.text or words) and script.PAUSE.search(text):
            raise Refused(f"{self.model} is not known to take pauses; leave the marks as they are")

    def spoken(self, words: str) -> str:
        """The marked text to render for this script.

        Raises Refused unless its words are the script's own, and the model can say it.
        """
        text = self.text or words
        script.check_marks(text)
        script.check_words(words, text)
        tag = script.TAG.search(text)
        if tag and not self.spec.tags:
            raise Refused(
                f"{self.model} would read {tag[0]} aloud; remove it, or use the model eleven_v3"
            )
        if self.on_piper:
            longest = max(len(sentence) for sentence in script.sentences(text))
            if longest > PIPER_SENTENCE:
                raise Refused(
                    f"a sentence has {longest:,} characters, "
                    f"and Piper takes {PIPER_SENTENCE:,}; add full stops"
                )
        return text

    def on(self, model: str) -> Self:
        """The nearest delivery that another model takes."""
        spec = spec_of(model)
        levers = {
            name: lever.nearest(self.levers.get(name, lever.default))
            for name, lever in spec.levers.items()
        }
        text = self.text
        if not spec.tags:
            text = script.tidy(script.TAG.sub("", text))
        return replace(self, model=model, levers=levers, text=text)

    def changes_from(self, old: Self) -> str:
        """What differs, as a commit subject. A lever that only one side has is not named."""
        was = old.settings
        changes = []
        for name, value in self.settings.items():
            if name in was and was[name] != value:
                changes.append(f"{name} {show(was[name])} -> {show(value)}")
        if self.text != old.text:
            marks = dict.fromkeys(re.findall(r"\[.*?\]", self.text))  # each once, in order
            if marks:
                changes.append(f"mark the text with {' '.join(marks)}")
            else:
                changes.append("remove the marks")
        return ", ".join(changes)
