"""The proposer that needs no model. It turns the levers that bear on the weakest dimensions."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from improve import Attempt, Candidate, Files, Version, digest

from . import script
from .delivery import Delivery
from .judge import Evidence, evidence_of
from .propose import candidate, marked, other_models

WEAK = 0.5  # a dimension that loses more points than this is worth a move
# How far to go where no measurement says.
SPEED_STEP = 0.1
PAUSE_STEP = 0.3
TONE_STEP = 0.25
# Multiples of the move that should reach the target, since levers are not linear.
STRIDES = (1, 0.6, 1.5)
LIVELIER = 1
STEADIER = -1


@dataclass(frozen=True)
class Reading:
    """Where a dimension was measured, and the middle of its target."""

    value: float
    aim: float


def reading_of(dimension: str, evidence: Evidence) -> Reading | None:
    """None where the judge took no measurement. The moves then go both ways."""
    measured = evidence.get("measured", {})
    if dimension not in measured:
        return None
    return Reading(measured[dimension], aim=fmean(evidence["targets"][dimension]))


def turned(delivery: Delivery, name: str, by: float) -> Delivery:
    """Move a lever by one of its steps at least, and only as far as its range allows.

    A model without that lever is left as it is.
    """
    lever = delivery.spec.levers.get(name)
    if not lever:
        return delivery
    if abs(by) < lever.step:
        by = math.copysign(lever.step, by)
    value = lever.nearest(delivery.levers[name] + by)
    return replace(delivery, levers={**delivery.levers, name: value})


def tried_digests(history: Sequence[Attempt]) -> set[str]:
    """The candidates not to offer again. A runner-up may come back, and one that failed once."""
    tried = {attempt.digest for attempt in history if attempt.outcome not in ("spare", "failed")}
    failures = Counter(attempt.digest for attempt in history if attempt.outcome == "failed")
    return tried | {key for key, times in failures.items() if times > 1}


def refused_since_keep(history: Sequence[Attempt]) -> set[str]:
    """The changes to this champion that were refused, by description, since they have no digest."""
    refused = set()
    for attempt in reversed(history):
        if attempt.outcome == "kept":
            break
        if attempt.outcome == "refused":
            refused.add(attempt.description)
    return refused


def in_turns(sources: Sequence[Iterator[Delivery]]) -> Iterator[Delivery]:
    """The first of each source, then the second of each, and so on."""
    for turn in itertools.zip_longest(*sources):
        yield from (delivery for delivery in turn if delivery is not None)


def tone_moves(start: Delivery, reading: Reading | None) -> Iterator[Delivery]:
    if reading is None:
        directions = [LIVELIER, STEADIER]
    elif reading.value < reading.aim:
        directions = [LIVELIER]
    else:
        directions = [STEADIER]
    for direction in directions:
        by = direction * TONE_STEP
        # Piper has the first of these levers, and ElevenLabs the second.
        varied = turned(start, "variation", by)
        yield turned(varied, "stability", -by)
        yield turned(start, "style", by)


@dataclass(frozen=True)
class RuleProposer:
    """Offers each of its ideas once, and never the settings that the run began with."""

    words: str
    voices: Sequence[str]
    original: Files

    def __call__(self, champion: Version, history: Sequence[Attempt], n: int) -> list[Candidate]:
        tried = tried_digests(history) | {digest(self.original)}
        refused = refused_since_keep(history)
        start = Delivery.of(champion.files)
        fresh = {}
        for delivery in self.ideas(start, evidence_of(champion.score)):
            idea = candidate(champion, delivery)
            key = digest(idea.files)
            if delivery != start and key not in tried and idea.description not in refused:
                fresh[key] = idea
        return list(fresh.values())[:n]

    def ideas(self, start: Delivery, evidence: Evidence) -> Iterator[Delivery]:
        """Deliveries to try, the most promising first. Some may repeat, or change nothing."""
        lost = evidence["lost"]
        weak = [name for name in lost if lost[name] > WEAK]
        weak.sort(key=lambda name: lost[name], reverse=True)
        if len(weak) > 1:  # two fixes at once stand further out of the noise than either
            one_fixed = next(self.moves(start, weak[0], evidence))
            yield next(self.moves(one_fixed, weak[1], evidence))
        moves = [self.moves(start, name, evidence) for name in weak]
        yield from in_turns([*moves, self.recasts(start)])

    def moves(self, start: Delivery, dimension: str, evidence: Evidence) -> Iterator[Delivery]:
        """One or more deliveries that may mend a dimension."""
        reading = reading_of(dimension, evidence)
        if dimension == "pace":
            yield from self.pace_moves(start, reading)
        elif dimension == "pauses":
            yield from self.pause_moves(start, reading)
        elif dimension == "clipping":
            yield turned(start, "speaker_boost", -1)  # switches it off
        else:
            yield from tone_moves(start, reading)

    def pace_moves(self, start: Delivery, reading: Reading | None) -> Iterator[Delivery]:
        if reading is None:
            steps = [-SPEED_STEP, SPEED_STEP]
        else:
            steps = [start.levers.get("speed", 1) * (reading.aim / reading.value - 1)]
        for stride, step in itertools.product(STRIDES, steps):
            yield turned(start, "speed", stride * step)
        may_be_fast = reading is None or reading.value > reading.aim
        if may_be_fast and start.spec.known:  # a pause after each clause slows it too
            text = script.with_pauses(start.spoken(self.words), "clause", PAUSE_STEP)
            yield marked(start, text, self.words)

    def pause_moves(self, start: Delivery, reading: Reading | None) -> Iterator[Delivery]:
        steps = [PAUSE_STEP, -PAUSE_STEP] if reading is None else [reading.aim - reading.value]
        for stride, step in itertools.product(STRIDES, steps):
            yield self.paused(start, stride * step)

    def paused(self, start: Delivery, by: float) -> Delivery:
        """Lengthen the pauses between sentences by so many seconds.

        A marked pause takes the place of the lever, so the lever serves only where there is none.
        """
        if not start.spec.known:
            return start
        text = start.spoken(self.words)
        pauses = script.sentence_pauses(text)
        if not pauses and "sentence_pause" in start.levers:
            return turned(start, "sentence_pause", by)
        seconds = round(max(pauses, default=0) + by, 1)
        seconds = min(script.LONGEST_PAUSE, max(0, seconds))
        return marked(start, script.with_pauses(text, "sentence", seconds), self.words)

    def recasts(self, start: Delivery) -> Iterator[Delivery]:
        """Other voices and models, which change every dimension at once."""
        for voice in self.voices:
            if voice != start.voice:
                yield replace(start, voice=voice)
        if script.TAG.search(self.words):  # another model would read the script's own tags aloud
            return
        for model in other_models(start):
            moved = start.on(model)
            yield marked(moved, moved.spoken(self.words), self.words)
