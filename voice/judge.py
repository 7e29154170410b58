"""What the two judges share: the guard, the takes that they use, and the form of their evidence."""

from collections.abc import Sequence
from typing import NotRequired, TypedDict, cast

from improve import Cost, Files, Judge, Refused, Rubric, Score

from .delivery import Delivery
from .takes import TRIAL, Takes


class Evidence(TypedDict):
    """What stands behind a score. Dimensions go by their names in lower case.

    The listener gives only `lost`. The run's state holds this as JSON, so the keys must stay.
    """

    lost: dict[str, float]  # the points that each dimension missed
    takes: NotRequired[list[float]]  # the score of each take
    measured: NotRequired[dict[str, float]]  # each dimension's mean over the takes
    targets: NotRequired[dict[str, list[float]]]  # the two ends of each dimension's range


def evidence_of(score: Score) -> Evidence:
    return cast(Evidence, score.evidence)


class VoiceJudge(Judge):
    kind: str  # stored with the run, which does not resume under the other kind of judge
    renders = Cost()  # the part of `cost` that is takes

    def __init__(self, takes: Takes, rubric: Rubric, voices: Sequence[str]) -> None:
        self.takes = takes
        self.rubric = rubric
        self.voices = voices
        takes.held_back = self.renders.verdict

    def guard(self, champion: Files, candidate: Files) -> None:
        """Every value is in range, the voice is an allowed one, and the words are the script's."""
        delivery = Delivery.of(candidate)
        old = Delivery.of(champion)
        delivery.check_change_from(old, self.takes.words)
        if delivery.voice not in self.voices:
            raise Refused(f"the voice {delivery.voice} is not one of: {', '.join(self.voices)}")
        # A take's path is a digest of all that the engine is given.
        if self.takes.path(delivery, TRIAL) == self.takes.path(old, TRIAL):
            raise Refused("changes nothing that can be heard")
        self.takes.size(delivery)  # refuses a text that is too long for the model
