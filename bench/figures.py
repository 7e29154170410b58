"""How the benchmarks print a proportion."""

import math
from statistics import NormalDist

Z = NormalDist().inv_cdf(0.975)


def share(count: int, total: int) -> str:
    """A percentage with its 95% Wilson interval."""
    if not total:
        return "none"
    p = count / total
    shrink = 1 + Z**2 / total
    centre = (p + Z**2 / (2 * total)) / shrink
    spread = Z * math.sqrt(p * (1 - p) / total + Z**2 / (4 * total**2)) / shrink
    low = max(0, centre - spread)
    high = centre + spread
    return f"{100 * p:.1f}% ({count}/{total}; {100 * low:.0f} to {100 * high:.0f})"
