"""Makes harder tasks out of those that were solved or refused, and rejects the degenerate ones."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from random import Random
from typing import Any

from .attempt import Result
from .cases import HIDDEN, Endless, Problem, Task, meets, pose, signature

TRIES = 300  # chains drawn for one generation
LONGEST_RESULT = 400  # characters


def degenerate(problem: Problem, known: Sequence[Task]) -> str:
    """Why a problem would show nothing. Empty where it would."""
    if len(problem.hidden) < HIDDEN:
        return "too few distinct cases"
    for cases in (problem.public, problem.hidden):
        if all(case.result == cases[0].result for case in cases):
            return "a constant solves it"
        if any(all(c.result == c.arguments[at] for c in cases) for at in range(len(cases[0].arguments))):
            return "a no-op solves it"
    for task in known:
        with suppress(Endless):  # on inputs that it was not made for
            if all(meets(task.answer, case) for case in problem.hidden):
                return "no hidden case tells it from a known function"
    return ""


def piped(tasks: Sequence[Task], *arguments: Any) -> Any:
    for task in tasks:
        if len(repr(arguments := (task.answer(*arguments),))) > LONGEST_RESULT:
            raise OverflowError
    return arguments[0]


def chain(library: Sequence[Result], length: int, random: Random) -> list[Task]:
    """Solved tasks, each of which takes what the one before gives. Empty where the draw led nowhere."""
    links = [random.choice(library)]
    while len(links) < length:
        gives = signature(links[-1].problem.public)[1]
        if not (fitting := [result for result in library if signature(result.problem.public)[0] == [gives]]):
            return []
        links.append(random.choice(fitting))
    return [link.problem.task for link in links]


def from_keeps(
    library: Sequence[Result], known: Sequence[Task], length: int, seed: str, rejected: Counter[str]
) -> Iterator[Problem]:
    """Problems that chain so many solved functions. Each family names its chain, which the generator is never told."""
    random, known = Random(seed), list(known)
    for tasks in filter(None, (chain(library, length, random) for _ in range(TRIES if library else 0))):
        first, family = tasks[0], " | ".join(task.name for task in tasks)
        name = next(name for n in itertools.count(1) if (name := f"composed_{n}") not in {t.name for t in known})
        try:
            problem = pose(Task(name, family, first.parameters, first.inputs, partial(piped, tasks)), seed)
        except (ArithmeticError, LookupError, ValueError):
            rejected["some result is undefined or huge"] += 1
            continue
        if fault := degenerate(problem, known):
            rejected[fault] += 1
        else:
            known.append(problem.task)
            yield problem


def from_refusal(result: Result, seed: str) -> Problem:
    """The same task with fresh cases. Those that caught out a refused program join its public assertions."""
    missed = [case for case, passed in zip(result.problem.hidden, result.hidden, strict=False) if not passed]
    return pose(result.problem.task, seed, missed[:4])
