"""The judge that needs no key. It measures the audio against target ranges, and has no taste."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from improve import Cost, Files, InputError, Rubric, Score, Verdict, Version

from .delivery import Delivery
from .judge import Evidence, VoiceJudge, evidence_of
from .measure import MEASURES, Measure, measure, sentence_breaks
from .script import has_countable_words
from .takes import FINAL, GATE, TRIAL, Takes

SMALLEST_GAIN = 1.0  # points; takes that happen to agree do not make a smaller difference real
EMPHASIS = re.compile(r"[*_`]")
TARGET_LINE = re.compile(
    r"""
    [\W\d]*                  # a list's marker: "- ", "1. "
    target\b
    (?P<name> [^:]* ) : \s*  # " pace: "
    (?P<range> .* \d .* )    # "140 to 165 words a minute"; a line with no figure is only prose
    """,
    re.VERBOSE | re.IGNORECASE,
)
RANGE = re.compile(
    r"""
    ( \d* [.,]? \d+ ) \s*    # 140, 0.4 or 0,4
    (?: to                   # 140 to 165
      | [-–—]                # 140-165
    )
    \s* ( \d* [.,]? \d+ )
    """,
    re.VERBOSE,
)


def read_range(text: str) -> tuple[float, float] | None:
    """The ends of the range that a text starts with, unless it has none or they are reversed."""
    match = RANGE.match(text)
    if not match:
        return None
    low, high = (float(end.replace(",", ".")) for end in match.groups())
    if low > high:
        return None
    return low, high


def targets(rubric: Rubric) -> dict[str, Measure]:
    """The measures that the rubric has dimensions for, with the ranges that it sets for them.

    A range is set by a line such as "Target pace: 140 to 165". Raises InputError where such a line
    cannot be used, or there is nothing to measure.
    """
    dimensions = {name.casefold() for name in rubric.points}
    found = {name: default for name, default in MEASURES.items() if name in dimensions}
    if not found:
        raise InputError(
            f"The rubric has nothing to measure. Name a dimension one of: {', '.join(MEASURES)}; "
            "or set GEMINI_API_KEY for a listener."
        )
    for line in EMPHASIS.sub("", rubric.text).splitlines():
        target = TARGET_LINE.match(line)
        if not target:
            continue
        name = " ".join(target["name"].casefold().split())
        ends = read_range(target["range"])
        if name not in found or not ends:
            raise InputError(
                f"Cannot use the rubric's line {line.strip()!r}. Write 'Target NAME: LOW to HIGH', "
                f"where NAME is one of its dimensions: {', '.join(found)}."
            )
        low, high = ends
        found[name] = replace(found[name], low=low, high=high)
    return found


def credit(value: float, target: Measure) -> float:
    """The share of a dimension's points that a value earns: 1 in range, and less further out."""
    distance = max(target.low - value, value - target.high, 0)
    return float(0.5 ** (distance / target.half))


def weigh_takes(champion: Sequence[float], challenger: Sequence[float]) -> Verdict:
    """Decide between the scores of two sets of takes.

    To be kept, the challenger must gain more than the widest gap between two takes of the same
    settings, and each of its takes must beat each of the champion's.
    """
    gain = fmean(challenger) - fmean(champion)
    variation = max(max(takes) - min(takes) for takes in (champion, challenger))
    keep = gain > max(variation, SMALLEST_GAIN) and min(challenger) > max(champion)
    reason = (
        f"measured {gain:+.1f} over {len(challenger)} takes of each, "
        f"which vary by up to {variation:.1f}"
    )
    return Verdict(keep, reason)


class AcousticJudge(VoiceJudge):
    kind = "acoustic"
    name = "acoustic measurement"
    renders = Cost(baseline=len(GATE), score=1, gate=len(GATE), verdict=2 * len(FINAL))
    cost = renders

    def __init__(self, takes: Takes, rubric: Rubric, voices: Sequence[str]) -> None:
        """Raises InputError where the rubric has nothing that can be measured in this script."""
        super().__init__(takes, rubric, voices)
        self.targets = targets(rubric)
        if not sentence_breaks(takes.words):
            self.targets.pop("pauses", None)
        if not has_countable_words(takes.words):
            self.targets.pop("pace", None)
        points = {name.casefold(): most for name, most in rubric.points.items()}
        points = {name: most for name, most in points.items() if name in self.targets}
        if not points:
            raise InputError(
                "The rubric measures only pauses or pace, and this script is one sentence or its "
                "words cannot be counted. Add a dimension."
            )
        scale = 100 / sum(points.values())
        self.points = {name: scale * most for name, most in points.items()}

    def score(self, files: Files, champion: Version | None) -> Score:
        if champion is None:  # the baseline is the first champion, so the gate needs its takes
            return self.assess(files, GATE)
        return self.assess(files, [TRIAL])

    def gate(self, champion: Version, challenger: Version) -> Verdict:
        if challenger.score.value <= champion.score.value + SMALLEST_GAIN:
            return Verdict(False, "its first take measured no clear gain")
        return self.compare(champion.score, self.assess(challenger.files, GATE))

    def conclude(self, original: Version, result: Version) -> Verdict:
        return self.compare(self.assess(original.files, FINAL), self.assess(result.files, FINAL))

    def remarks(self, version: Version, final: bool) -> str:
        table = version.score.feedback
        if final:
            return f"{table}\nThese are acoustic measurements, not a listener's taste."
        left_out = [name for name in self.rubric.points if name.casefold() not in self.points]
        if left_out:
            return f"{table}\n  Not measured, so not in the score: {', '.join(left_out)}."
        return table

    def assess(self, files: Files, numbers: Sequence[int]) -> Score:
        """The mean score of the takes with these numbers, out of 100."""
        clips = self.takes.several(Delivery.of(files), numbers)
        measured = [measure(clip, self.takes.words) for clip in clips]
        awards = [self.award(take) for take in measured]
        totals = [round(sum(award.values()), 1) for award in awards]
        lost = {}
        means = {}
        for name, most in self.points.items():
            lost[name] = most - fmean(award[name] for award in awards)
            means[name] = fmean(take[name] for take in measured)
        evidence = Evidence(
            takes=totals,
            lost=lost,
            measured=means,
            targets={name: [target.low, target.high] for name, target in self.targets.items()},
        )
        return Score(round(fmean(totals), 1), self.table(means), evidence)

    def award(self, measured: Mapping[str, float]) -> dict[str, float]:
        """The points that one take earns on each dimension."""
        return {
            name: most * credit(measured[name], self.targets[name])
            for name, most in self.points.items()
        }

    def compare(self, champion: Score, challenger: Score) -> Verdict:
        old = evidence_of(champion)["takes"]
        new = evidence_of(challenger)["takes"]
        votes = [{"champion": old, "challenger": new}]
        return replace(weigh_takes(old, new), votes=votes, score=challenger)

    def table(self, measured: Mapping[str, float]) -> str:
        lines = []
        for name, target in self.targets.items():
            value = round(measured[name], 3)
            ends = f"{target.low:g} to {target.high:g}"
            lines.append(f"  {name:11} {value:6.3g} {target.unit:19}  target {ends}")
        return "\n".join(lines)
