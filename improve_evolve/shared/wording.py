"""Phrases that several messages share."""

from collections.abc import Collection


def counted(count: int, noun: str) -> str:
    """As in "1 task" and "2 tasks"."""
    if count == 1:
        return f"1 {noun}"
    return f"{count} {noun}s"


def first_of(names: Collection[str]) -> str:
    """As in "a.py" and "a.py and 2 more"."""
    first, *rest = sorted(names)
    if not rest:
        return first
    return f"{first} and {len(rest)} more"
