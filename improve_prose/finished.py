"""The texts in which nothing was left to mend, so that no tag pays for them again."""

import json
from collections.abc import Mapping
from dataclasses import asdict

from improve import InputError, Score, Settings

from .rubrics import shelf_file, shelve
from .text import shown

NAME = "finished.json"
FORMAT = 1


def load_finished(settings: Settings) -> dict[str, Score]:
    """Each one's score, by a key that covers the text and all that it was judged under."""
    file = shelf_file(settings, NAME)
    try:
        stored = json.loads(file.read_bytes())
        if stored["format"] != FORMAT:
            raise InputError(
                f"{shown(file)} was written by a newer auto-improve. Upgrade, or delete it."
            )
        return {key: Score(**score) for key, score in stored["scores"].items()}
    except FileNotFoundError:
        return {}
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"{shown(file)} is damaged. Delete it, and finished files are read once more."
        ) from error


def add_finished(settings: Settings, scores: Mapping[str, Score]) -> None:
    known = load_finished(settings)  # afresh, since another tag may have added some
    if not scores.keys() <= known.keys():
        stored = {key: asdict(score) for key, score in {**known, **scores}.items()}
        shelve(settings, NAME, json.dumps({"format": FORMAT, "scores": stored}))
