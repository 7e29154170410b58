"""How the benchmarks print a proportion."""

from statistics import NormalDist


def share(count: int, total: int) -> str:
    """A percentage with its 95% Wilson interval."""
    if not total:
        return "none"
    z, p = NormalDist().inv_cdf(0.975), count / total
    centre, spread = p + z * z / (2 * total), z * (p * (1 - p) / total + z * z / (4 * total * total)) ** 0.5
    low, high = (max(0, 100 * (centre + sign * spread) / (1 + z * z / total)) for sign in (-1, 1))
    return f"{100 * p:.1f}% ({count}/{total}; {low:.0f} to {high:.0f})"
