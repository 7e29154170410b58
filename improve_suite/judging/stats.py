"""A test of whether one version beats another. It assumes no shape for the noise."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist, median

MAD_TO_DEVIATION = 1.4826  # for normal noise
EXACT_STEPS = (
    20_000  # a few milliseconds, and enough for 140 cases that changed between pass and fail
)

Samples = tuple[Sequence[int], Sequence[int]]  # the old and the new version's results on one case
Distribution = Mapping[int, float]  # the probability of each total


@dataclass(frozen=True)
class Luck:
    """What one case adds to the new version's total, if its runs are dealt out at random."""

    amounts: Distribution
    mean: float
    variance: float
    step: int  # by which any two amounts differ, a whole number of times


def chance(groups: Iterable[Samples]) -> float:
    """How often the new version's total would be this high by luck alone.

    Luck means that its runs are swapped at random with the old version's, within each case. With
    one run of each, and results of 0 or 1, this is the one-sided sign test.

    The cases that vary most are counted exactly. Where that would take long, the sum of the rest is
    taken to be normal, so the time grows only as the cases do.
    """
    cases = []
    observed = 0
    for old, new in groups:
        pooled = tuple(sorted([*old, *new]))
        if pooled[0] != pooled[-1]:  # otherwise no swap changes anything
            cases.append(luck_of(pooled, len(new)))
            observed += sum(new)
    cases.sort(key=lambda case: case.variance)

    totals: Distribution = {0: 1.0}
    steps = 0
    while cases:
        steps += len(totals) * len(cases[-1].amounts)
        if steps > EXACT_STEPS:
            break
        totals = add_case(totals, cases.pop().amounts)
    return min(1.0, as_high(observed, totals, cases))


def as_high(observed: int, totals: Distribution, rest: Sequence[Luck]) -> float:
    """The probability that one of the totals and the rest of the cases add up to so much."""
    if not rest:
        return sum(probability for total, probability in totals.items() if total >= observed)
    mean = sum(case.mean for case in rest)
    normal = NormalDist(0, math.sqrt(sum(case.variance for case in rest)))
    half_step = math.gcd(*(case.step for case in rest)) / 2  # the correction for continuity
    return sum(
        probability * normal.cdf(total + mean + half_step - observed)
        for total, probability in totals.items()
    )


@lru_cache(maxsize=4096)
def luck_of(pooled: tuple[int, ...], size: int) -> Luck:
    ways = subset_sums(pooled, size)
    all_ways = ways.total()
    amounts = {amount: count / all_ways for amount, count in ways.items()}
    mean = sum(pooled) * size / len(pooled)
    variance = sum(share * (amount - mean) ** 2 for amount, share in amounts.items())
    return Luck(amounts, mean, variance, math.gcd(*(value - pooled[0] for value in pooled)))


def add_case(totals: Distribution, amounts: Distribution) -> Distribution:
    combined: dict[int, float] = defaultdict(float)
    for total, probability in totals.items():
        for amount, share in amounts.items():
            combined[total + amount] += probability * share
    return combined


def subset_sums(values: Sequence[int], size: int) -> Counter[int]:
    """For each sum, the number of ways to reach it with `size` of the values."""
    ways: list[Counter[int]] = [Counter() for _ in range(size + 1)]  # by how many were taken
    ways[0][0] = 1
    for value in values:
        for taken in reversed(range(size)):  # downwards, so that no value is taken twice
            for total, count in ways[taken].items():
                ways[taken + 1][total + value] += count
    return ways[size]


def rank_chance(old: Sequence[float], new: Sequence[float]) -> float:
    """`chance` for measurements: the exact one-sided Mann-Whitney test that `new` is higher."""
    pooled = [*old, *new]

    def rank(value: float) -> int:
        """Doubled, so that the rank which tied values share is a whole number too."""
        below = sum(other < value for other in pooled)
        return 2 * below + pooled.count(value)

    old_ranks = [rank(value) for value in old]
    new_ranks = [rank(value) for value in new]
    return chance([(old_ranks, new_ranks)])


def noise(values: Sequence[float]) -> float:
    """A standard deviation that one stalled run does not move."""
    middle = median(values)
    return MAD_TO_DEVIATION * median(abs(value - middle) for value in values)
