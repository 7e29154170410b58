"""The size of an experiment."""

from dataclasses import dataclass

from ..generator import policy


@dataclass(frozen=True)
class Plan:
    seeds: int = 20
    tasks: int = 4  # drawn for each seed
    programs: int = 25_000  # the budget for a missing function: 50 generations of the rival
    edits: int = policy.BUDGET  # the budget for a bug
    training_step: int = 1  # one in so many of the training tasks is used


QUICK = Plan(seeds=2, tasks=1, programs=5000, edits=200, training_step=9)
