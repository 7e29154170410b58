"""The one rubric that serves all the files."""

import json
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from improve import (
    InputError,
    Model,
    Rejected,
    Rubric,
    RunFailed,
    Settings,
    Spent,
    Unjudged,
    digest,
    write_whole,
)

from .text import shown

SAMPLED_FILES = 4
SAMPLE = 8_000  # characters in all: enough to tell what kind of writing they are


def shelf_file(settings: Settings, name: str) -> Path:
    """A file that all tags share. Raises InputError for a link, which a pull request may plant."""
    file = settings.results / "prose" / name
    if file.is_symlink() or file.parent.is_symlink():
        raise InputError(f"{shown(file)} is reached by a link. Remove that, or set RESULTS_DIR.")
    return file


def shelve(settings: Settings, name: str, text: str) -> None:
    settings.make_results()
    file = shelf_file(settings, name)
    file.parent.mkdir(exist_ok=True)
    write_whole(file, text.encode())


def sample_of(texts: Sequence[str]) -> str:
    """The openings of a few texts, spread over all of them."""
    chosen = texts[:: math.ceil(len(texts) / SAMPLED_FILES)]
    return "\n\n[...]\n\n".join(text[: SAMPLE // len(chosen)] for text in chosen)


def stored_rubric(text: str) -> Rubric:
    """From a run's state. The dimensions that a model read in a style guide follow the guide."""
    return Rubric(text, Rubric.parse(text.rpartition("## Its dimensions")[2]).points)


@dataclass(frozen=True)
class RubricSource:
    """Gives the rubric. With `saves`, what a model made of it is kept, and so paid for once."""

    settings: Settings
    given: Rubric | None
    saves: bool

    @classmethod
    def named(cls, criteria: str, settings: Settings, saves: bool) -> "RubricSource":
        """Check `criteria` before any model is started. Raises InputError."""
        return cls(settings, Rubric.load(criteria) if criteria else None, saves)

    def rubric(self, model: Model, texts: Sequence[str], goal: str) -> Rubric:
        if self.given:
            return self.with_dimensions(self.given, model)
        saved = shelf_file(self.settings, "rubric.md")
        if goal and not saved.exists():  # what is inferred for one goal must not judge another
            saved = shelf_file(self.settings, f"rubric-{digest(goal)}.md")
        if saved.exists():
            model.calls.say(f"The rubric is {shown(saved)}, which was inferred earlier.")
            return self.with_dimensions(Rubric.load(str(saved)), model)
        try:
            rubric = Rubric.infer(model, sample_of(texts), goal)
        except (Unjudged, Spent) as error:
            raise RunFailed(
                f"No rubric could be inferred: {error}. Give one with --criteria."
            ) from error
        if self.saves:
            shelve(self.settings, saved.name, f"{rubric.text}\n")
            model.calls.say(f"Inferred this rubric, and saved it as {shown(saved)}:")
        else:
            model.calls.say("Inferred this rubric. To keep it the same each time, give --criteria.")
        model.calls.say(f"\n{rubric.text}\n")
        return rubric

    def with_dimensions(self, given: Rubric, model: Model) -> Rubric:
        """A style guide has no points, so the model names its dimensions."""
        name = f"dimensions-{digest(given.text)}.json"
        with suppress(FileNotFoundError, ValueError, TypeError):
            return Rubric(**json.loads(shelf_file(self.settings, name).read_bytes()))
        try:
            rubric = given.read_by(model)
        except (Unjudged, Rejected, Spent) as error:
            raise RunFailed(
                f"The rubric's dimensions are not plain, and the evaluator could not name them "
                f"({error}). Run this again, or give it headings such as '### Clarity (40 points)'."
            ) from error
        if rubric != given:
            model.calls.say(f"The evaluator read these dimensions in the rubric: {rubric.listing}")
            if self.saves:
                shelve(self.settings, name, json.dumps(vars(rubric)))
        return rubric
