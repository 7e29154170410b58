"""The judge that climbs a number which a command prints."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

from improve import (
    Beaten,
    Files,
    Judge,
    Refused,
    Run,
    Score,
    Scratch,
    Unjudged,
    Verdict,
    Version,
    fence,
    plain,
)

from .number import Unmeasured, last_number
from .runners import describe_failure
from .stats import noise, rank_chance

SCREENING = 3  # runs that rank a candidate, and after which the gate gives up on one not ahead
LEVEL = 0.01
FEWEST_REPEATS = 5  # fewer cannot reach LEVEL
OUTPUT_SHOWN = 2000  # characters for the mutator, from the end of what the command printed


@dataclass(frozen=True)
class Measurement:
    value: float
    output: str


class MetricJudge(Judge):
    """The score is the median of a few runs. A keep must win repeats by more than their noise."""

    concurrent = False  # two timings at once would disturb each other

    def __init__(
        self,
        run: Run,
        command: str,
        *,
        minimize: bool,
        repeats: int,
        timeout: float,
        guards: Callable[[Files, Files], None] | None = None,
    ) -> None:
        self.run = run
        self.command = command
        self.minimize = minimize
        self.repeats = repeats
        self.timeout = timeout
        self.guards = guards
        best = "lowest" if minimize else "highest"
        self.name = f"the {best} number from {command}"

    def guard(self, champion: Files, candidate: Files) -> None:
        if self.guards:
            self.guards(champion, candidate)

    def measure(self, scratch: Scratch) -> Measurement:
        """Run the command once. Raises Unmeasured where it fails or prints no usable number."""
        done = scratch.run(self.command, self.timeout, os.environ)
        if done.problem:
            raise Unmeasured(describe_failure(done, scratch))
        output = plain(done.stdout, lines=True).strip()
        return Measurement(last_number(done.stdout), output[-OUTPUT_SHOWN:])

    def score(self, files: Files, champion: Version | None) -> Score:
        """Where there is no number, a candidate is Beaten and the baseline is Refused."""
        times = SCREENING if champion else self.repeats
        try:
            with self.run.scratch(files) as scratch:
                measurements = [self.measure(scratch) for _ in range(times)]
        except Unmeasured as error:
            if champion:
                raise Beaten(f"the metric {error}") from error
            raise Refused(f"the metric {error}") from error
        values = [measurement.value for measurement in measurements]
        feedback = f"The command's output ends:\n{fence('output', measurements[-1].output)}"
        return to_score(values, feedback)

    def gate(self, champion: Version, challenger: Version) -> Verdict:
        try:
            old, new = self.interleave(champion.files, challenger.files)
        except Unmeasured as error:
            return Verdict(False, f"on a repeat, the metric {error}")
        gain = self.gain(old, new)
        spread = max(noise(old), noise(new))
        p = rank_chance(self.merits(old), self.merits(new))
        keep = gain > spread and p <= LEVEL

        reason = (
            f"{median(old):.6g} -> {median(new):.6g} in {len(new)} interleaved runs, "
            f"noise {spread:.2g}, p = {p:.2g}"
        )
        if gain <= 0:
            reason = f"no gain: {reason}"
        elif not keep:
            reason = f"within the noise: {reason}"
        vote = {"before": old, "after": new, "p": p}
        return Verdict(keep, reason, [vote], to_score(new, challenger.score.feedback))

    def interleave(self, champion: Files, challenger: Files) -> tuple[list[float], list[float]]:
        """The values of each, measured in the order AB BA AB, so that drift favours neither.

        Raises Unmeasured where the challenger gives no number, and Unjudged where the champion
        gives none.
        """
        old: list[float] = []
        new: list[float] = []
        with self.run.scratch(champion) as old_copy, self.run.scratch(challenger) as new_copy:
            for turn in range(self.repeats):
                if turn % 2 == 0:
                    old.append(self.measure_champion(old_copy).value)
                    new.append(self.measure(new_copy).value)
                else:
                    new.append(self.measure(new_copy).value)
                    old.append(self.measure_champion(old_copy).value)
                if len(new) >= SCREENING and self.gain(old, new) <= 0:
                    break
        return old, new

    def measure_champion(self, scratch: Scratch) -> Measurement:
        """A failure here says nothing about the challenger, so it raises Unjudged."""
        try:
            return self.measure(scratch)
        except Unmeasured as error:
            raise Unjudged(f"on the earlier version, the metric {error}") from error

    def merits(self, values: list[float]) -> list[float]:
        """The values, turned so that higher is better."""
        if self.minimize:
            return [-value for value in values]
        return values

    def gain(self, old: list[float], new: list[float]) -> float:
        return median(self.merits(new)) - median(self.merits(old))

    def conclude(self, original: Version, result: Version) -> Verdict:
        return self.gate(original, result)

    def remarks(self, version: Version, final: bool) -> str:
        if final:
            return ""
        values = version.score.evidence["values"]
        return f"  The median of {len(values)} runs, with noise of {noise(values):.2g}."


def to_score(values: list[float], feedback: str) -> Score:
    return Score(median(values), feedback, {"values": values})
