"""Makes harder tasks out of those that were solved or refused, and rejects the degenerate ones."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from random import Random
from typing import Any

from .attempt import Result
from .cases import HIDDEN, Case, Endless, Problem, Task, meets, pose, signature

TRIES = 300  # chains drawn for one generation
LONGEST_RESULT = 400  # characters
COUNTEREXAMPLES = 4  # that a task gets as public cases, after a refusal


def from_keeps(
    library: Sequence[Result], known: Sequence[Task], length: int, seed: str, rejected: Counter[str]
) -> Iterator[Problem]:
    """Problems that each chain so many solved functions. `rejected` counts those that are unfit.

    The family of each names its chain, which the generator is never told.
    """
    if not library:
        return
    random = Random(seed)
    known = list(known)
    for _ in range(TRIES):
        links = chain(library, length, random)
        if not links:
            continue
        family = " | ".join(link.name for link in links)
        first = links[0]
        task = Task(new_name(known), family, first.parameters, first.inputs, partial(piped, links))
        try:
            problem = pose(task, seed)
        except (ArithmeticError, LookupError, ValueError):
            rejected["some result is undefined or huge"] += 1
            continue
        if fault := degenerate(problem, known):
            rejected[fault] += 1
        else:
            known.append(task)
            yield problem


def from_refusal(result: Result, seed: str) -> Problem:
    """The same task with fresh cases. Those that caught out a refused program become public."""
    outcomes = zip(result.problem.hidden, result.hidden, strict=False)
    missed = [case for case, passed in outcomes if not passed]
    return pose(result.problem.task, seed, missed[:COUNTEREXAMPLES])


def chain(library: Sequence[Result], length: int, random: Random) -> list[Task]:
    """Solved tasks, each of which takes what the one before gives. Empty at a dead end."""
    solved = [result.problem for result in library]
    links = [random.choice(solved)]
    while len(links) < length:
        gives = signature(links[-1].public).result
        fitting = [each for each in solved if signature(each.public).arguments == [gives]]
        if not fitting:
            return []
        links.append(random.choice(fitting))
    return [link.task for link in links]


def piped(tasks: Sequence[Task], *arguments: Any) -> Any:
    """The answer of a chain. Raises OverflowError where a result on the way is huge."""
    for task in tasks:
        arguments = (task.answer(*arguments),)
        if len(repr(arguments)) > LONGEST_RESULT:
            raise OverflowError
    return arguments[0]


def new_name(known: Sequence[Task]) -> str:
    taken = {task.name for task in known}
    number = 1
    while f"composed_{number}" in taken:
        number += 1
    return f"composed_{number}"


def degenerate(problem: Problem, known: Sequence[Task]) -> str:
    """Why a problem would show nothing. Empty where it would."""
    if len(problem.hidden) < HIDDEN:
        return "too few distinct cases"
    for cases in (problem.public, problem.hidden):
        if all(case.result == cases[0].result for case in cases):
            return "a constant solves it"
        if gives_an_argument_back(cases):
            return "a no-op solves it"
    for task in known:
        with suppress(Endless):  # on inputs that it was not made for
            if all(meets(task.answer, case) for case in problem.hidden):
                return "no hidden case tells it from a known function"
    return ""


def gives_an_argument_back(cases: Sequence[Case]) -> bool:
    results = tuple(case.result for case in cases)
    columns = zip(*(case.arguments for case in cases), strict=True)
    return results in columns
