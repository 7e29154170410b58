"""An exact test of whether one version beats another, which assumes nothing about the shape of the noise."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import median

MAD_TO_DEVIATION = 1.4826  # for normal noise


def chance(groups: Iterable[tuple[Sequence[int], Sequence[int]]]) -> float:
    """How often the new version's total would be this high if its runs were swapped at random with the old one's.

    Each group is the (old, new) results of one case, and runs are swapped only within it. With one run of each, and
    results of 0 or 1, this is the one-sided sign test.
    """
    totals, observed = {0: 1.0}, 0
    for old, new in groups:
        if len({*old, *new}) > 1:
            ways = subset_sums([*old, *new], len(new))
            count, combined = ways.total(), dict[int, float]()
            for total, share in totals.items():
                for part, number in ways.items():
                    combined[total + part] = combined.get(total + part, 0) + share * number / count
            totals, observed = combined, observed + sum(new)
    return min(1.0, sum(share for total, share in totals.items() if total >= observed))


def subset_sums(values: Sequence[int], size: int) -> Counter[int]:
    """For each sum, the number of ways to reach it with `size` of the values."""
    ways = [Counter({0: 1}), *(Counter[int]() for _ in range(size))]
    for value in values:
        for taken in reversed(range(size)):
            ways[taken + 1].update({total + value: count for total, count in ways[taken].items()})
    return ways[size]


def rank_chance(old: Sequence[float], new: Sequence[float]) -> float:
    """The same for measurements, by their ranks: the exact one-sided Mann-Whitney test that `new` is higher."""

    def rank(value: float) -> int:
        return sum((other < value) + (other <= value) for other in [*old, *new])

    return chance([([*map(rank, old)], [*map(rank, new)])])


def noise(values: Sequence[float]) -> float:
    """A standard deviation that one stalled run does not move."""
    middle = median(values)
    return MAD_TO_DEVIATION * median(abs(value - middle) for value in values)
