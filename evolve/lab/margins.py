"""Paired comparisons: how far one arm leads another over the same seeds, and whether that may be called a win."""

from collections.abc import Sequence
from random import Random
from statistics import fmean, variance
from typing import NamedTuple

RESAMPLES = 10_000
FEWEST_SEEDS = 20  # with fewer, a percentile bootstrap is too narrow to claim anything


class Margin(NamedTuple):
    mean: float
    variance: float
    low: float
    high: float
    verdict: str


def margin(ours: Sequence[float], theirs: Sequence[float], *, lower_is_better: bool = False) -> Margin:
    """The mean of the paired differences, with its 95% percentile bootstrap interval."""
    leads, random = [round(a - b, 9) for a, b in zip(ours, theirs, strict=True)], Random(0)
    means = sorted(fmean(random.choices(leads, k=len(leads))) for _ in range(RESAMPLES))
    low, high = (round(means[at], 9) for at in (RESAMPLES // 40, -1 - RESAMPLES // 40))
    if len(leads) < FEWEST_SEEDS:
        verdict = "too few seeds"
    elif low == high:
        verdict = "degenerate" if low else "identical"
    else:
        verdict = "no clear difference" if low <= 0 <= high else "win" if (low > 0) != lower_is_better else "loss"
    return Margin(fmean(leads), variance(leads), low, high, verdict)
