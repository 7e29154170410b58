"""Describes and compares what generators achieved on one set of tasks."""

from improve import Refused

from ..shared.results import Marks


def solved(marks: Marks) -> dict[str, int]:
    """The candidates that each solved task took."""
    return {task: count for task, count in marks.items() if count}


def describe(marks: Marks) -> str:
    counts = solved(marks)
    return f"{len(counts)} of {len(marks)} tasks solved, with {sum(counts.values()):,} candidates"


def rank(marks: Marks) -> float:
    """Higher for more tasks solved, and then for fewer candidates."""
    counts = solved(marks)
    return len(counts) + 1 / (2 + sum(counts.values()))


def compare(old: Marks, new: Marks) -> str:
    """Say how the marks changed.

    Raises Refused unless no task is lost, and more are solved or fewer candidates are needed.
    """
    change = f"{describe(new)} (before: {describe(old)})"
    before = solved(old)
    after = solved(new)
    if before.keys() - after.keys():
        raise Refused(f"it loses a task that was solved: {change}")
    if len(after) == len(before) and sum(after.values()) >= sum(before.values()):
        raise Refused(f"it does no better: {change}")
    return change
