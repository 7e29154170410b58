"""Writes a missing function from examples: bottom-up, the cheapest programs first."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypedDict

from . import policy
from .programs import Answer, Program, Space, key_of, type_of
from .vocabulary import SYMMETRIC, Primitive

DEAREST = 40  # the cost at which a search ends that has run out of new behaviours
Entry = tuple[Sequence[Any], Program]  # a program, after its values on the examples
Bank = dict[tuple[str, int], list[Entry]]  # the programs to build on, by type and cost


class Synthesised(TypedDict):
    programs: list[Answer]
    tried: int


def candidates(space: Space, wins: Mapping[str, int]) -> Iterator[tuple[Program, bytes]]:
    """Each program tried, with the key of its values, which is empty where it failed.

    One that behaves like a cheaper one, or gives the same for every example, is not built upon.
    """
    bank: Bank = defaultdict(list)
    seen: set[bytes] = set()
    for text, values, cost in leaves(space):
        key = key_of(values)
        seen.add(key)
        bank[type_of(values), cost].append((values, Program(text)))
        yield Program(text), key
    # Only a primitive that gives the wanted type can end the search, so at each cost it goes first.
    order = sorted(space.primitives, key=lambda primitive: primitive.result != space.goal)
    for cost, primitive in itertools.product(range(DEAREST), order):
        price = policy.price(primitive, wins.get(primitive.name, 0))
        for arguments in choices(bank, primitive, cost - price):
            columns, parts = zip(*arguments, strict=True)
            if all(part.head in space.constants for part in parts):
                continue
            program = Program(primitive, parts)
            outcome = space.run(primitive, columns)
            if outcome is None:
                yield program, b""
                continue
            values, key = outcome
            yield program, key
            if key not in seen and varies(values):
                seen.add(key)
                bank[primitive.result, cost].append((values, program))


def leaves(space: Space) -> Iterator[tuple[str, list[Any], int]]:
    """The text, the values and the cost of each parameter and constant."""
    for text, values in space.parameters.items():
        yield text, values, policy.PARAMETER
    for text, values in space.constants.items():
        yield text, values, policy.CONSTANT


def varies(values: list[Any]) -> bool:
    return values.count(values[0]) < len(values)


def choices(bank: Bank, primitive: Primitive, total: int) -> Iterator[tuple[Entry, ...]]:
    """The arguments that fit a primitive and cost so much together.

    Where their order makes no difference, only the order with the dearer one first is given.
    """
    symmetric = primitive.name in SYMMETRIC and len(set(primitive.arguments)) == 1
    for leading in itertools.product(range(1, total), repeat=len(primitive.arguments) - 1):
        costs = (*leading, total - sum(leading))
        places = zip(primitive.arguments, costs, strict=True)
        pools = [bank.get(place, []) for place in places]
        if not symmetric or costs[0] > costs[1]:
            yield from itertools.product(*pools)
        elif costs[0] == costs[1]:
            yield from itertools.combinations_with_replacement(pools[0], 2)


def synthesise(
    space: Space, wins: Mapping[str, int], budget: int | None, wanted: int
) -> Synthesised:
    """Up to `wanted` programs that meet every example, and how many candidates were tried."""
    if not space.goal:
        return Synthesised(programs=[], tried=0)
    target = key_of(space.wanted)
    found = []
    tried = 0
    for program, key in itertools.islice(candidates(space, wins), budget or policy.PROGRAMS):
        tried += 1
        if key == target:
            found.append(space.answer(program))
            if len(found) == wanted:
                break
    return Synthesised(programs=found, tried=tried)
