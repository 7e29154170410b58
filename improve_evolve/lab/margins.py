"""Paired comparisons: how far one arm leads another on the same seeds, and if that is a win."""

from collections.abc import Sequence
from random import Random
from statistics import fmean, variance
from typing import NamedTuple

RESAMPLES = 10_000
TAIL = RESAMPLES // 40  # 2.5% on each side leaves a 95% interval
FEWEST_SEEDS = 20  # with fewer, a percentile bootstrap is too narrow to claim anything
DIGITS = 9  # rounding to these lets leads be equal that differ only by a float's error


class Margin(NamedTuple):
    mean: float
    variance: float
    low: float
    high: float
    verdict: str


def margin(
    ours: Sequence[float], theirs: Sequence[float], *, lower_is_better: bool = False
) -> Margin:
    """The mean of the paired differences, with its 95% percentile bootstrap interval."""
    leads = [round(our - their, DIGITS) for our, their in zip(ours, theirs, strict=True)]
    random = Random(0)
    means = sorted(fmean(random.choices(leads, k=len(leads))) for _ in range(RESAMPLES))
    low = round(means[TAIL], DIGITS)
    high = round(means[-1 - TAIL], DIGITS)
    verdict = judge(low, high, len(leads), lower_is_better)
    return Margin(fmean(leads), variance(leads), low, high, verdict)


def judge(low: float, high: float, seeds: int, lower_is_better: bool) -> str:
    if seeds < FEWEST_SEEDS:
        return "too few seeds"
    if low == high == 0:
        return "identical"
    if low == high:
        return "degenerate"
    if low <= 0 <= high:
        return "no clear difference"
    ours_is_lower = high < 0
    if ours_is_lower == lower_is_better:
        return "win"
    return "loss"
