"""Derives new arguments from those that the tests pass, and puts results into comparable words."""

from __future__ import annotations

import copy
import dataclasses
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from random import Random
from typing import Any

MOST_ITEMS = 100  # read from an iterator or a collection
DEEPEST = 6  # levels of nesting that are described
ALIKE = 4  # a number of the tests' stands in for another only if it is at most so many times that
ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


class Varier:
    """Makes values that are like the tests' own, so that most are still ones that the code expects.

    A sorted list stays sorted, text keeps to its letters, and a number turns negative only if the
    tests use such numbers.
    """

    def __init__(self, seen: object, constants: Sequence[float]) -> None:
        self.random = Random(0)
        leaves = list(leaves_of(seen))
        self.numbers = [leaf for leaf in leaves if type(leaf) in (int, float)]
        self.constants = constants  # of the code, where its boundaries lie
        self.letters = "".join(leaf for leaf in leaves if type(leaf) is str) or "a"
        self.signed = any(number < 0 for number in self.numbers)

    def vary(self, value: Any) -> Any:
        """A value near this one, or the same one where its type is unknown. It is left as it is."""
        kind = type(value)
        if kind is bool:
            return not value
        if kind in (int, float):
            return self.number(value)
        if kind is str:
            return "".join(self.resized(list(value), self.random.choice(self.letters)))
        if kind is list:
            return self.items(value)
        if kind in (set, frozenset):
            return kind(self.items(sorted(value, key=repr)))
        if kind is tuple:
            return tuple(self.one_of(value))
        if kind is dict:
            return dict(zip(value, self.one_of(list(value.values()))))  # noqa: B905 - Python 3.9
        return self.record(value)

    def number(self, value: float) -> float:
        choose = self.random.choice
        spread = self.random.uniform(0, 2 * abs(value))
        if isinstance(value, float):
            spread = round(spread, 3)
        alike = [number for number in self.numbers if abs(number) <= ALIKE * (abs(value) + 1)]
        found = choose(
            [
                value + choose([-2, -1, 1, 2]),
                value * choose([0, 0.5, 2]),
                spread,
                choose([value, *alike]),
                choose([1, *self.constants]) + choose([-1, 0, 0, 1]),
            ]
        )
        if not self.signed:
            found = abs(found)
        elif self.random.random() < 0.2:
            found = -found
        return type(value)(found)

    def one_of(self, values: Sequence[Any]) -> list[Any]:
        """The same values, with one of them varied."""
        varied = list(values)
        if varied:
            index = self.random.randrange(len(varied))
            varied[index] = self.vary(varied[index])
        return varied

    def items(self, values: list[Any]) -> list[Any]:
        if not values:
            return []
        varied = self.resized(values, self.vary(self.random.choice(values)))
        is_numeric = all(type(value) in (int, float) for value in values)
        if is_numeric and values == sorted(values):
            varied.sort()
        return varied

    def resized(self, values: list[Any], new: object) -> list[Any]:
        """With an item added, replaced or removed, or cut short at one end."""
        index = self.random.randint(0, len(values))
        before = values[:index]
        after = values[index + 1 :]
        added = [*before, new, *values[index:]]
        return self.random.choice([added, [*before, new, *after], before + after, before, after])

    def record(self, value: Any) -> Any:
        """A named tuple or a dataclass gets one other field. Other objects may have invariants."""
        if isinstance(value, tuple) and hasattr(value, "_make"):
            return value._make(self.one_of(value))
        if not dataclasses.is_dataclass(type(value)):
            return value
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        varied = copy.copy(value)
        for name, new in self.vary(fields).items():
            object.__setattr__(varied, name, new)
        return varied


def leaves_of(value: object, depth: int = 0) -> Iterator[Any]:
    if depth > DEEPEST:
        return
    if dataclasses.is_dataclass(type(value)):
        value = getattr(value, "__dict__", {})
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, (list, tuple, set, frozenset)):
        for item in islice(value, MOST_ITEMS):
            yield from leaves_of(item, depth + 1)
    else:
        yield value


def describe(value: Any, depth: int = 0) -> str:
    """Like `repr`, but the same for equal values in any process. It uses up an iterator."""
    if depth > DEEPEST:
        return "..."
    if type(value) is float:  # 2.0 is 2, and a sum in another order is the same sum
        return f"{value + 0.0:.12g}"
    if type(value) is dict:
        pairs = islice(value.items(), MOST_ITEMS)
        return "{" + ", ".join(f"{key!r}: {describe(item, depth + 1)}" for key, item in pairs) + "}"
    if type(value) in (list, tuple) or isinstance(value, Iterator):
        items = [describe(item, depth + 1) for item in islice(value, MOST_ITEMS)]
        return bracketed(value, items)
    text = repr(value)
    if text == object.__repr__(value):
        fields = getattr(value, "__dict__", {})
        return f"<{type(value).__name__} {describe(fields, depth + 1)}>"
    return ADDRESS.sub("", text)


def bracketed(value: object, items: Sequence[str]) -> str:
    text = ", ".join(items)
    if isinstance(value, list):
        return f"[{text}]"
    if not isinstance(value, tuple):
        return f"iter([{text}])"
    if len(items) == 1:
        return f"({text},)"
    return f"({text})"
