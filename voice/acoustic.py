"""The judge that needs no key: it measures the audio against target ranges. It is no listener, and has no taste."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from improve import Cost, Files, InputError, Rubric, Score, Verdict, Version

from .delivery import Delivery
from .judge import VoiceJudge
from .measure import MEASURES, Measure, measure, sentence_breaks
from .takes import FINAL, GATE, TRIAL, Takes

SMALLEST_GAIN = 1.0  # points; takes that happen to agree do not make a smaller difference real
AMOUNT = r"(\d*[.,]?\d+)"


def targets(rubric: Rubric) -> dict[str, Measure]:
    """The measures that the rubric has dimensions for, with the ranges from its lines "Target pace: 140 to 165"."""
    named = {name.casefold() for name in rubric.points}
    found = {name: default for name, default in MEASURES.items() if name in named}
    if not found:
        raise InputError(
            f"The rubric has nothing to measure. Name a dimension one of: {', '.join(MEASURES)}; "
            "or set GEMINI_API_KEY for a listener."
        )
    for line in re.sub(r"[*_`]", "", rubric.text).splitlines():
        if not (target := re.match(r"(?i)[\W\d]*target\b([^:]*):\s*(.*\d.*)", line)):
            continue
        name = " ".join(target[1].casefold().split())
        ends = re.match(rf"{AMOUNT}\s*(?:to|[-–—])\s*{AMOUNT}", target[2])
        low, high = (float(end.replace(",", ".")) for end in ends.groups()) if ends else (1, 0)
        if name not in found or low > high:
            raise InputError(
                f"Cannot use the rubric's line {line.strip()!r}. "
                f"Write 'Target NAME: LOW to HIGH', where NAME is one of its dimensions: {', '.join(found)}."
            )
        found[name] = replace(found[name], low=low, high=high)
    return found


def credit(value: float, target: Measure) -> float:
    return float(0.5 ** (max(target.low - value, value - target.high, 0) / target.half))


def beats_variation(champion: Sequence[float], challenger: Sequence[float]) -> tuple[bool, str]:
    """Whether the gain exceeds the widest gap between two takes of the same settings, and no takes overlap."""
    gain = fmean(challenger) - fmean(champion)
    variation = max(max(takes) - min(takes) for takes in (champion, challenger))
    reason = f"measured {gain:+.1f} over {len(challenger)} takes of each, which vary by up to {variation:.1f}"
    return gain > max(variation, SMALLEST_GAIN) and min(challenger) > max(champion), reason


class AcousticJudge(VoiceJudge):
    name = "acoustic measurement"
    cost = renders = Cost(baseline=len(GATE), score=1, gate=len(GATE), verdict=2 * len(FINAL))

    def __init__(self, takes: Takes, rubric: Rubric, voices: Sequence[str]) -> None:
        super().__init__(takes, rubric, voices)
        self.targets = targets(rubric)
        if not sentence_breaks(takes.words):
            self.targets.pop("pauses", None)
        self.points = {name.casefold(): most for name, most in rubric.points.items() if name.casefold() in self.targets}
        if not self.points:
            raise InputError("The rubric measures only pauses, and the script is one sentence. Add a dimension.")

    def assess(self, files: Files, numbers: Sequence[int]) -> Score:
        """The mean score of these takes, out of 100."""
        clips = self.takes.several((Delivery.of(files), number) for number in numbers)
        measured = [measure(clip, self.takes.words) for clip in clips]
        scale = 100 / sum(self.points.values())
        awards = [{n: scale * most * credit(take[n], self.targets[n]) for n, most in self.points.items()}
                  for take in measured]  # fmt: skip
        totals = [round(sum(award.values()), 1) for award in awards]
        means = {name: fmean(take[name] for take in measured) for name in self.points}
        evidence = {
            "takes": totals,
            "lost": {name: scale * most - fmean(a[name] for a in awards) for name, most in self.points.items()},
            "measured": means,
            "targets": {name: [target.low, target.high] for name, target in self.targets.items()},
        }
        return Score(round(fmean(totals), 1), self.table(means), evidence)

    def score(self, files: Files, champion: Version | None) -> Score:
        return self.assess(files, [TRIAL] if champion else GATE)

    def gate(self, champion: Version, challenger: Version) -> Verdict:
        if challenger.score.value <= champion.score.value + SMALLEST_GAIN:
            return Verdict(False, "its first take measured no clear gain")
        return self.compare(champion.score, self.assess(challenger.files, GATE))

    def conclude(self, original: Version, result: Version) -> Verdict:
        return self.compare(self.assess(original.files, FINAL), self.assess(result.files, FINAL))

    def compare(self, champion: Score, challenger: Score) -> Verdict:
        keep, reason = beats_variation(champion.evidence["takes"], challenger.evidence["takes"])
        votes = [{"champion": champion.evidence["takes"], "challenger": challenger.evidence["takes"]}]
        return Verdict(keep, reason, votes, challenger)

    def table(self, measured: Mapping[str, float]) -> str:
        return "\n".join(
            f"  {name:11} {round(measured[name], 3):6.3g} {target.unit:19}  target {target.low:g} to {target.high:g}"
            for name, target in self.targets.items()
        )

    def remarks(self, version: Version, final: bool) -> str:
        if final:
            return f"{version.score.feedback}\nThese are acoustic measurements, not a listener's taste."
        left_out = ", ".join(name for name in self.rubric.points if name.casefold() not in self.points)
        return version.score.feedback + (left_out and f"\n  Not measured, so not in the score: {left_out}.")
