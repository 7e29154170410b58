"""What the two judges share: the guard, and the takes that they use."""

from collections.abc import Sequence

from improve import Cost, Files, Judge, Refused, Rubric

from .delivery import Delivery
from .takes import Takes


class VoiceJudge(Judge):
    renders = Cost()  # the part of `cost` that is takes

    def __init__(self, takes: Takes, rubric: Rubric, voices: Sequence[str]) -> None:
        self.takes, self.rubric, self.voices = takes, rubric, voices
        takes.held_back = self.renders.verdict

    def guard(self, champion: Files, candidate: Files) -> None:
        """Every value is in range, the voice is an allowed one, and the words are the script's."""
        delivery = Delivery.of(candidate)
        if delivery.voice not in self.voices:
            raise Refused(f"the voice {delivery.voice} is not one of: {', '.join(self.voices)}")
        if self.takes.path(delivery, 0) == self.takes.path(Delivery.of(champion), 0):
            raise Refused("changes nothing that can be heard")
        self.takes.size(delivery)
