"""The judge that climbs a number which a command prints."""

import math
import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from statistics import median
from typing import NamedTuple

from improve import (
    Beaten,
    Files,
    InputError,
    Refused,
    Score,
    Scratch,
    Unjudged,
    Verdict,
    Version,
    fence,
    plain,
)
from improve_suite.base.text import without_credentials
from improve_suite.judging.guarding import Guarded, Guarding
from improve_suite.judging.number import NUMBER, Reading, Unmeasured, read_number
from improve_suite.judging.stats import noise, rank_chance
from improve_suite.running.runners import describe_failure, fingerprint

SCREENING = 3  # runs that rank a candidate, and after which the gate gives up on one not ahead
FEWEST_TURNS = 2  # AB BA, so that drift favours neither
CLEAR = 3  # times the noise: a gap that ends the runs early
# The verdict may end early or run to the end. The two levels add up to less than 5%.
EARLY_LEVEL = 0.02
LEVEL = 0.01
FEWEST_REPEATS = 5  # fewer cannot reach LEVEL, or show how noisy a metric is
OUTPUT_SHOWN = 2000  # characters for the mutator, from the end of what the command printed
NAMES_SHOWN = 12
UNCHECKED = "no --check has shown that the result still works"

MakeScratch = Callable[[Files], AbstractContextManager[Scratch]]


@dataclass(frozen=True)
class Metric:
    command: str
    name: str  # of the number to read; empty for the last
    minimize: bool
    repeats: int
    timeout: float
    is_chosen: bool = False  # whether a stored run has settled which number is read

    def merits(self, values: Sequence[float]) -> list[float]:
        """The values, turned so that higher is better."""
        if self.minimize:
            return [-value for value in values]
        return list(values)


class Measurement(NamedTuple):
    reading: Reading
    output: str

    def as_score(self, values: Sequence[float], **more: float) -> Score:
        """The score of some runs, of which this was the last."""
        _, line, name, names = self.reading
        evidence = {"values": list(values), "line": line, "name": name, "names": names, **more}
        feedback = f"The command's output ends:\n{fence('output', self.output)}"
        return Score(median(values), feedback, evidence)


@dataclass
class Race:
    """The runs of an old and a new version, as merits."""

    earlier: list[float]  # the old version's, from before the race
    known_noise: float
    old: list[float] = field(default_factory=list)
    new: list[float] = field(default_factory=list)

    @property
    def gain(self) -> float:
        return median(self.new) - median(self.old)

    @property
    def noise(self) -> float:
        return max(noise(self.old), noise(self.new))

    @property
    def margin(self) -> float:
        """The gap between two versions' runs that noise does not explain."""
        ranges = [max(runs) - min(runs) for runs in (self.old, self.new)]
        if len(self.new) < FEWEST_REPEATS:  # too few to tell a stalled run from the noise
            return CLEAR * max(self.known_noise, *ranges)
        return CLEAR * max(self.known_noise, self.noise)

    @property
    def is_clearly_won(self) -> bool:
        return min(self.new) - max(self.old + self.earlier) > self.margin

    @property
    def chance_of_clear_win(self) -> float:
        """How often, by luck, each of the new version's runs would beat all of the old one's."""
        return 1 / math.comb(len(self.earlier + self.old + self.new), len(self.new))

    @property
    def is_lost(self) -> bool:
        if len(self.new) >= SCREENING:
            return self.gain <= 0
        return min(self.old) - max(self.new) >= self.margin


class MetricJudge(Guarded):
    """The score is the median of a few runs. A keep must win repeats by more than their noise.

    The baseline shows how noisy the metric is, and that sets how many runs the rest takes.
    """

    concurrent = False  # two timings at once would disturb each other

    def __init__(
        self, scratch: MakeScratch, metric: Metric, guards: Guarding | None = None
    ) -> None:
        self.scratch = scratch
        self.metric = metric
        self.minimize = metric.minimize
        self.guards = guards
        best = "lowest" if metric.minimize else "highest"
        number = metric.name or "number"
        self.name = f"the {best} {number} from the metric {fingerprint(metric.command)}"

    def measure(self, scratch: Scratch, champion: Version | None) -> Measurement:
        """Run the command once. Raises Unmeasured where it fails or prints no usable number."""
        done = scratch.run(self.metric.command, self.metric.timeout, os.environ)
        if done.problem:
            raise Unmeasured(describe_failure(done, scratch))
        reading = read_number(done.stdout, self.metric.name)
        if not (champion or self.metric.name or self.metric.is_chosen):
            require_one_number(reading)
        if champion and is_another_number(reading, champion):
            raise Unmeasured(f"now ends with {reading.line!r}, and not with {name_of(champion)}")
        output = plain(scratch.without_secrets(done.stdout), lines=True)
        return Measurement(reading, output.strip()[-OUTPUT_SHOWN:])

    def score(self, files: Files, champion: Version | None) -> Score:
        """Where there is no number, a candidate is Beaten and the baseline is Refused."""
        times = self.metric.repeats
        if champion:
            times = SCREENING if noise_of(champion) else 1
        try:
            with self.scratch(files) as scratch:
                measurements = [self.measure(scratch, champion) for _ in range(times)]
        except Unmeasured as error:
            if champion:
                raise Beaten(f"the metric {error}") from error
            raise Refused(f"the metric {error}") from error
        values = [measurement.reading.value for measurement in measurements]
        return measurements[-1].as_score(values)

    def critique(self, champion: Version, turn: int) -> str:
        """What the mutator is told of the measurement."""
        command = fence("command", without_credentials(self.metric.command))
        return "\n".join([command, describe_line(champion), champion.score.feedback])

    def gate(self, champion: Version, challenger: Version) -> Verdict:
        old, new = self.metric.merits([champion.score.value, challenger.score.value])
        if new <= old and not noise_of(champion):
            change = f"{champion.score.value:.6g} -> {challenger.score.value:.6g}"
            return Verdict(False, f"no gain: {change}, on a metric that has not varied")
        # A wrong keep costs little, since the verdict measures afresh.
        return self.compare(champion, challenger, early_level=1)

    def conclude(self, original: Version, result: Version) -> Verdict:
        """Deleting the work wins on most metrics, so only --check makes a win safe to apply."""
        verdict = self.compare(original, result, EARLY_LEVEL)
        if not verdict.keep or not self.guards:
            return verdict
        if not self.guards.common.check:
            return replace(verdict, reason=f"{verdict.reason}, but {UNCHECKED}", doubt=UNCHECKED)
        if problem := self.guards.common.run_check(result.files):  # its keeps may have had none
            return Verdict(False, f"the result fails --check: {problem}")
        return verdict

    def compare(self, before: Version, after: Version, early_level: float) -> Verdict:
        """Run the two in turns, until the gap is clear either way or the repeats are used up."""
        race = Race(self.metric.merits(values_of(before)), noise_of(before))

        def has_won() -> bool:
            return race.is_clearly_won and race.chance_of_clear_win <= early_level

        try:
            with self.scratch(before.files) as old, self.scratch(after.files) as new:
                for turn in range(1, self.metric.repeats + 1):
                    last = self.take_turn(race, old, new, before)
                    if turn >= FEWEST_TURNS and (has_won() or race.is_lost):
                        break
        except Unmeasured as error:
            return Verdict(False, f"on a repeat, the metric {error}")
        p = rank_chance(race.old, race.new)
        keep = race.gain > race.noise and p <= LEVEL
        if has_won() and not keep:
            keep = True
            p = race.chance_of_clear_win
        return self.verdict_on(race, last, keep, p)

    def take_turn(self, race: Race, old: Scratch, new: Scratch, before: Version) -> Measurement:
        """One run of each, in the order AB BA AB. Returns that of the new version."""
        if len(race.new) % 2 == 0:
            of_old = self.measure_old(old, before)
            of_new = self.measure(new, before)
        else:
            of_new = self.measure(new, before)
            of_old = self.measure_old(old, before)
        race.old += self.metric.merits([of_old.reading.value])
        race.new += self.metric.merits([of_new.reading.value])
        return of_new

    def measure_old(self, scratch: Scratch, version: Version) -> Measurement:
        """A failure here says nothing about the new version, so it raises Unjudged."""
        try:
            return self.measure(scratch, version)
        except Unmeasured as error:
            raise Unjudged(f"on the earlier version, the metric {error}") from error

    def verdict_on(self, race: Race, last: Measurement, keep: bool, p: float) -> Verdict:
        old = self.metric.merits(race.old)  # turned back into values
        new = self.metric.merits(race.new)
        reason = (
            f"{median(old):.6g} -> {median(new):.6g} in {len(new)} interleaved runs, "
            f"noise {race.noise:.2g}, p = {p:.2g}"
        )
        if race.gain <= 0:
            reason = f"no gain: {reason}"
        elif not keep:
            reason = f"within the noise: {reason}"
        score = last.as_score(new)
        if len(new) < FEWEST_REPEATS:
            score = last.as_score(new, noise=max(race.known_noise, spread(new)))
        vote = {"before": old, "after": new, "p": p}
        return Verdict(keep, reason, [vote], score)

    def remarks(self, version: Version, final: bool) -> str:
        lines = [describe_line(version)]
        if not final:
            values = values_of(version)
            lines.append(
                f"The median of {len(values)} runs, with noise of {noise_of(version):.2g}."
            )
        return "\n".join(f"  {line}" for line in lines if line)


def require_one_number(reading: Reading) -> None:
    """Among named numbers, only one on a line by itself is plainly the metric."""
    others = [name for name in reading.names if name != reading.name]
    if others and not NUMBER.fullmatch(reading.line):
        raise InputError(
            f"--metric prints several numbers: {', '.join(others[:NAMES_SHOWN])}, and last "
            f"{reading.line!r}. Choose one with --metric-name, or print it alone on the last line."
        )


def values_of(version: Version) -> list[float]:
    return list(version.score.evidence.get("values", []))


def name_of(version: Version) -> str:
    """The name of the number that was read, if it had one."""
    return str(version.score.evidence.get("name", ""))


def other_names(version: Version) -> list[str]:
    return [name for name in version.score.evidence.get("names", []) if name != name_of(version)]


def is_another_number(reading: Reading, champion: Version) -> bool:
    """Whether an edit has added, dropped or moved a line, so that another number now comes last."""
    name = name_of(champion)
    if not name or reading.name == name:
        return False
    return name in reading.names or reading.name in other_names(champion)


def spread(values: Sequence[float]) -> float:
    """The noise, which is 0 only where the values are all the same."""
    if not values:
        return 0
    return noise(values) or max(values) - min(values)


def noise_of(version: Version) -> float:
    """A version that was kept after only a few runs inherits the noise of the one before it."""
    return float(version.score.evidence.get("noise", spread(values_of(version))))


def describe_line(version: Version) -> str:
    line = version.score.evidence.get("line")
    if not line:
        return ""
    return f"Read from the line: {line}"
