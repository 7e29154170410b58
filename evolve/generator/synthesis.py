"""Writes a missing function from examples: bottom-up, the cheapest programs first, one for each behaviour."""

import itertools
import marshal
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from . import policy
from .programs import Program, Space, type_of
from .vocabulary import SYMMETRIC, Primitive

DEAREST = 40  # where a search ends that has run out of new behaviours
Entry = tuple[Sequence[Any], Program]


def candidates(space: Space, wins: Mapping[str, int]) -> Iterator[tuple[Program, bytes]]:
    """Each program tried, with the key of its values. One that behaves like a cheaper one is not built upon."""
    bank: dict[tuple[str, int], list[Entry]] = defaultdict(list)
    seen: set[bytes] = set()
    for leaves, cost in ((space.parameters, policy.PARAMETER), (space.constants, policy.CONSTANT)):
        for text, values in leaves.items():
            seen.add(key := marshal.dumps(values, 2))
            bank[type_of(values), cost].append((values, Program(text)))
            yield Program(text), key
    # Only a primitive that gives the wanted type can finish the search, so at each cost those go first.
    order = sorted(space.primitives, key=lambda primitive: primitive.result != space.goal)
    prices = {primitive: policy.price(primitive, wins.get(primitive.name, 0)) for primitive in order}
    for cost, primitive in itertools.product(range(DEAREST), order):
        for arguments in choices(bank, primitive, cost - prices[primitive]):
            columns, parts = zip(*arguments, strict=True)
            if all(part.head in space.constants for part in parts):
                continue
            program, (values, key) = Program(primitive, parts), space.run(primitive, columns) or ([], b"")
            yield program, key
            if key and key not in seen and values.count(values[0]) < len(values):
                seen.add(key)
                bank[primitive.result, cost].append((values, program))


def choices(
    bank: Mapping[tuple[str, int], list[Entry]], primitive: Primitive, total: int
) -> Iterator[tuple[Entry, ...]]:
    """The arguments that fit a primitive and cost so much together."""
    for head in itertools.product(range(1, total), repeat=len(primitive.arguments) - 1):
        costs = (*head, total - sum(head))
        pools = [bank.get(place, []) for place in zip(primitive.arguments, costs, strict=True)]
        if primitive.name not in SYMMETRIC or len(set(primitive.arguments)) > 1 or costs[0] > costs[1]:
            yield from itertools.product(*pools)
        elif costs[0] == costs[1]:
            yield from itertools.combinations_with_replacement(pools[0], 2)


def synthesise(space: Space, wins: Mapping[str, int], budget: int | None, wanted: int) -> dict[str, Any]:
    """Up to `wanted` programs that meet every example, and how many candidates were tried."""
    target, found, tried = marshal.dumps(space.wanted, 2), [], 0
    for program, key in itertools.islice(candidates(space, wins), (budget or policy.PROGRAMS) * bool(space.goal)):
        tried += 1
        if key == target:
            found.append(space.answer(program))
            if len(found) == wanted:
                break
    return {"programs": found, "tried": tried}
