"""The typed operations that synthesis builds on. Each is one step of Python, and none knows of any task."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

ELEMENTS = ("int", "bool", "str", "list[int]")
TYPES = {*ELEMENTS, *(f"list[{element}]" for element in ELEMENTS)}
HOLE = re.compile(r"\b_\d\b")

# name: (expression, "argument types -> result"). T is any element type, and S any sequence.
OPERATIONS = {
    "add": ("_0 + _1", "int int -> int"),
    "subtract": ("_0 - _1", "int int -> int"),
    "multiply": ("_0 * _1", "int int -> int"),
    "divide": ("_0 // _1", "int int -> int"),
    "remainder": ("_0 % _1", "int int -> int"),
    "negate": ("-_0", "int -> int"),
    "abs": ("abs(_0)", "int -> int"),
    "larger": ("max(_0, _1)", "int int -> int"),
    "smaller": ("min(_0, _1)", "int int -> int"),
    "less": ("_0 < _1", "int int -> bool"),
    "at most": ("_0 <= _1", "int int -> bool"),
    "equal": ("_0 == _1", "T T -> bool"),
    "differ": ("_0 != _1", "T T -> bool"),
    "not": ("not _0", "bool -> bool"),
    "and": ("_0 and _1", "bool bool -> bool"),
    "or": ("_0 or _1", "bool bool -> bool"),
    "len": ("len(_0)", "S -> int"),
    "reverse": ("_0[::-1]", "S -> S"),
    "take": ("_0[:_1]", "S int -> S"),
    "drop": ("_0[_1:]", "S int -> S"),
    "concatenate": ("_0 + _1", "S S -> S"),
    "item": ("_0[_1]", "list[T] int -> T"),
    "contains": ("_1 in _0", "list[T] T -> bool"),
    "count": ("_0.count(_1)", "list[T] T -> int"),
    "position": ("_0.index(_1)", "list[T] T -> int"),
    "sorted": ("sorted(_0)", "list[T] -> list[T]"),
    "unique": ("list(dict.fromkeys(_0))", "list[T] -> list[T]"),
    "select": ("list(itertools.compress(_0, _1))", "list[T] list[bool] -> list[T]"),
    "max": ("max(_0)", "list[int] -> int"),
    "min": ("min(_0)", "list[int] -> int"),
    "sum": ("sum(_0)", "list[int] -> int"),
    "how many": ("sum(_0)", "list[bool] -> int"),
    "any": ("any(_0)", "list[bool] -> bool"),
    "all": ("all(_0)", "list[bool] -> bool"),
    "accumulate": ("list(itertools.accumulate(_0))", "list[int] -> list[int]"),
    "range": ("list(range(_0))", "int -> list[int]"),
    "transpose": ("list(map(list, zip(*_0)))", "list[list[int]] -> list[list[int]]"),
    "flatten": ("list(itertools.chain(*_0))", "list[list[int]] -> list[int]"),
    "lower": ("_0.lower()", "str -> str"),
    "upper": ("_0.upper()", "str -> str"),
    "strip": ("_0.strip()", "str -> str"),
    "words": ("_0.split()", "str -> list[str]"),
    "split": ("_0.split(_1)", "str str -> list[str]"),
    "join": ("_0.join(_1)", "str list[str] -> str"),
    "characters": ("list(_0)", "str -> list[str]"),
    "occurrences": ("_0.count(_1)", "str str -> int"),
    "replace": ("_0.replace(_1, _2)", "str str str -> str"),
    "str": ("str(_0)", "int -> str"),
    "int": ("int(_0)", "str -> int"),
}
SYMMETRIC = {"add", "multiply", "larger", "smaller", "equal", "differ", "and", "or"}


class Primitive(NamedTuple):
    name: str
    template: str  # _0, _1 and so on stand for the arguments, and _a1, _b1 and so on for loop variables
    arguments: tuple[str, ...]
    result: str
    loops: int = 0


def built_in() -> Iterator[Primitive]:
    for name, (template, form) in OPERATIONS.items():
        forms = {form.replace("T", element) for element in ELEMENTS}
        forms = {form.replace("S", kind) for form in forms for kind in TYPES - {"int", "bool"}}
        for *arguments, _, result in map(str.split, sorted(forms)):
            yield Primitive(name, template, tuple(arguments), result)


def looped(primitive: Primitive) -> Iterator[Primitive]:
    """The same operation on each item of a list, on two lists side by side, and as a filter."""
    name, template, arguments, result, loops = primitive
    a, b = f"_a{loops + 1}", f"_b{loops + 1}"

    def over(places: Sequence[int]) -> tuple[str, tuple[str, ...]]:
        variables = {f"_{place}": variable for place, variable in zip(places, (a, b), strict=False)}
        body = HOLE.sub(lambda hole: variables.get(hole[0], hole[0]), template)
        return body, tuple(f"list[{kind}]" if at in places else kind for at, kind in enumerate(arguments))

    found = []
    for place in range(1 if name in SYMMETRIC and not loops else len(arguments)):
        body, kinds = over([place])
        found.append((f"[{body} for {a} in _{place}]", kinds, f"list[{result}]"))
        if result == "bool":
            found.append((f"[{a} for {a} in _{place} if {body}]", kinds, kinds[place]))
    if len(arguments) == 2:
        body, kinds = over([0, 1])
        found.append((f"[{body} for {a}, {b} in zip(_0, _1)]", kinds, f"list[{result}]"))
    return (Primitive(name, *form, loops + 1) for form in found if TYPES.issuperset([*form[1], form[2]]))


def vocabulary(learned: Sequence[Primitive] = ()) -> list[Primitive]:
    """Every operation, plain and in a loop; and those on numbers in two, to reach the cells of a grid."""
    plain = [*learned, *built_in()]
    once = [form for primitive in plain for form in looped(primitive)]
    numeric = [form for form in once if {"int", "list[int]"}.issuperset([*form.arguments, form.result])]
    return [*plain, *once, *(form for primitive in numeric for form in looped(primitive))]
