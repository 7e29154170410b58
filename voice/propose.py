"""What the two proposers share: the models on offer, and how a delivery becomes a candidate."""

from dataclasses import replace

from improve import Candidate, Version

from .delivery import Delivery
from .levers import ELEVENLABS_MODEL

CLIMBED = (ELEVENLABS_MODEL, "eleven_v3")  # the models that a climb may move to


def other_models(delivery: Delivery) -> list[str]:
    """The models that a climb may move to from this delivery. It never changes engine."""
    if delivery.on_piper:
        return []
    return [model for model in CLIMBED if model != delivery.model]


def marked(delivery: Delivery, text: str, words: str) -> Delivery:
    """The delivery with this text. One that is only the script's `words` is not stored."""
    if text == words:
        return replace(delivery, text="")
    return replace(delivery, text=text)


def candidate(champion: Version, delivery: Delivery) -> Candidate:
    """The description is worked out from the settings, so the log says what really changed."""
    (path,) = champion.files
    description = delivery.changes_from(Delivery.of(champion.files)) or "no change"
    return Candidate(description, files={path: delivery.dump()})
