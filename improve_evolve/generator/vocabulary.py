"""The typed operations that synthesis builds on. Each is one step of Python, and knows no task."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

ELEMENTS = ("int", "bool", "str", "list[int]")
TYPES = {*ELEMENTS, *(f"list[{element}]" for element in ELEMENTS)}
SEQUENCES = TYPES - {"int", "bool"}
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
    """An operation on certain types.

    In its template _0, _1 and so on stand for the arguments, and _a1, _b1 and so on for the
    variables of its loops.
    """

    name: str
    template: str
    arguments: tuple[str, ...]
    result: str
    loops: int = 0

    @property
    def types(self) -> set[str]:
        return {*self.arguments, self.result}


def built_in() -> Iterator[Primitive]:
    """Each operation, once for each type that T and S can stand for."""
    for name, (template, generic) in OPERATIONS.items():
        signatures = set()
        for element, sequence in itertools.product(ELEMENTS, SEQUENCES):
            signatures.add(generic.replace("T", element).replace("S", sequence))
        for signature in sorted(signatures):
            arguments, result = signature.split(" -> ")
            yield Primitive(name, template, tuple(arguments.split()), result)


def over_lists(primitive: Primitive, variables: Mapping[int, str]) -> tuple[str, tuple[str, ...]]:
    """The body and the argument types of a loop in which these arguments are these variables."""
    names = {f"_{place}": variable for place, variable in variables.items()}
    body = HOLE.sub(lambda hole: names.get(hole[0], hole[0]), primitive.template)
    arguments = list(primitive.arguments)
    for place in variables:
        arguments[place] = f"list[{arguments[place]}]"
    return body, tuple(arguments)


def looped(primitive: Primitive) -> list[Primitive]:
    """The same operation on each item of a list, as a filter, and on two lists side by side."""
    name = primitive.name
    loops = primitive.loops + 1
    a = f"_a{loops}"
    b = f"_b{loops}"
    results = f"list[{primitive.result}]"
    places = len(primitive.arguments)
    if name in SYMMETRIC and not primitive.loops:
        places = 1  # a loop over the other argument would give the same
    forms = []
    for place in range(places):
        body, arguments = over_lists(primitive, {place: a})
        mapping = f"[{body} for {a} in _{place}]"
        forms.append(Primitive(name, mapping, arguments, results, loops))
        if primitive.result == "bool":
            filtering = f"[{a} for {a} in _{place} if {body}]"
            forms.append(Primitive(name, filtering, arguments, arguments[place], loops))
    if len(primitive.arguments) == 2:
        body, arguments = over_lists(primitive, {0: a, 1: b})
        zipping = f"[{body} for {a}, {b} in zip(_0, _1)]"
        forms.append(Primitive(name, zipping, arguments, results, loops))
    return [form for form in forms if form.types <= TYPES]


def vocabulary(learned: Sequence[Primitive] = ()) -> list[Primitive]:
    """Every operation, plain and in a loop. Those on numbers go in two, to reach a grid's cells."""
    plain = [*learned, *built_in()]
    in_one_loop = []
    for primitive in plain:
        in_one_loop += looped(primitive)
    in_two_loops = []
    for primitive in in_one_loop:
        if primitive.types <= {"int", "list[int]"}:
            in_two_loops += looped(primitive)
    return plain + in_one_loop + in_two_loops
