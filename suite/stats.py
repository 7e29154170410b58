"""An exact test of whether one version beats another. It assumes no shape for the noise."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import median

MAD_TO_DEVIATION = 1.4826  # for normal noise

Samples = tuple[Sequence[int], Sequence[int]]  # the old and the new version's results on one case
Distribution = dict[int, float]  # the probability of each total


def chance(groups: Iterable[Samples]) -> float:
    """How often the new version's total would be this high by luck alone.

    Luck means that its runs are swapped at random with the old version's, within each case. With
    one run of each, and results of 0 or 1, this is the one-sided sign test.
    """
    totals: Distribution = {0: 1.0}
    observed = 0
    for old, new in groups:
        pooled = [*old, *new]
        if len(set(pooled)) > 1:  # otherwise no swap changes anything
            totals = add_case(totals, subset_sums(pooled, len(new)))
            observed += sum(new)
    as_high = sum(probability for total, probability in totals.items() if total >= observed)
    return min(1.0, as_high)


def add_case(totals: Distribution, ways: Counter[int]) -> Distribution:
    """The totals with one more case, which adds each amount in so many equally likely ways."""
    all_ways = ways.total()
    combined: Distribution = defaultdict(float)
    for total, probability in totals.items():
        for amount, count in ways.items():
            combined[total + amount] += probability * count / all_ways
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
