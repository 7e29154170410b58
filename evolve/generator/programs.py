"""Expressions over the vocabulary: what they give on the examples, and how they read as Python."""

import ast
import itertools
import marshal
import re
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from .vocabulary import HOLE, TYPES, Primitive, vocabulary

NUMBERS = (0, 1, 2, -1)
CHARACTERS = 4  # the most single characters that are taken from the examples as constants
LONGEST_RANGE = 200
GROWTH = 8  # a value may be so many times the size of its example
CALL_SECONDS = 0.2  # of CPU, for one of the module's own functions


class Program(NamedTuple):
    """A parameter or a constant, as text; or a primitive with its arguments."""

    head: str | Primitive
    arguments: tuple["Program", ...] = ()

    @property
    def used(self) -> list[str]:
        own = [] if isinstance(self.head, str) else [self.head.name]
        return own + [name for argument in self.arguments for name in argument.used]


def type_of(values: Sequence[object]) -> str:
    """The one type that these values have, or empty."""
    kinds = {type(value).__name__ for value in values}
    if kinds == {"list"}:
        items = [item for value in values if isinstance(value, list) for item in value]
        kinds = {f"list[{type_of(items) if items else 'int'}]"}
    return kinds.pop() if len(kinds) == 1 and kinds <= TYPES else ""


def short_range(stop: int) -> range:
    if stop > LONGEST_RANGE:
        raise OverflowError
    return range(stop)


def overrun(*_: object) -> None:
    raise TimeoutError


def guarded(function: Callable[..., object]) -> Callable[..., object]:
    """Call one of the module's functions on copies. One that overruns is not called again."""
    overran = False

    def call(*arguments: Any) -> object:
        nonlocal overran
        if overran:
            raise TimeoutError
        signal.setitimer(signal.ITIMER_PROF, CALL_SECONDS, CALL_SECONDS)
        try:
            return function(*marshal.loads(marshal.dumps(arguments, 2)))
        except TimeoutError:
            overran = True
            raise
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)

    signal.signal(signal.SIGPROF, overrun)
    return call


def module_functions(source: str, usable: Sequence[str]) -> dict[Primitive, Callable[..., object]]:
    """Those of a module's functions that are annotated with the vocabulary's types."""
    space: dict[str, Any] = {"__name__": "module"}
    found = []
    for node in ast.parse(source).body:
        with suppress(Exception, SystemExit):  # such as the import of a library: what needs it fails, and is unused
            if not isinstance(node, ast.Expr):
                exec(compile(ast.Module([node], []), "module", "exec"), space)
            if isinstance(node, ast.FunctionDef) and node.name in usable and node.args.args:
                hints = [*(argument.annotation for argument in node.args.args), node.returns]
                *arguments, result = (ast.unparse(hint) if hint else "" for hint in hints)
                template = f"{node.name}({', '.join(f'_{at}' for at in range(len(arguments)))})"
                if TYPES.issuperset([*arguments, result]):
                    found.append(Primitive(f"{node.name}()", template, tuple(arguments), result))
    return {primitive: guarded(space[primitive.name[:-2]]) for primitive in found}


class Space:
    """All that can be said about one missing function: its leaves and primitives, and their values on its examples."""

    def __init__(
        self, parameters: Sequence[str], examples: Sequence[Sequence[Any]], source: str = "", usable: Sequence[str] = ()
    ) -> None:
        inputs, self.wanted = ([example[side] for example in examples] for side in (0, 1))
        self.goal, self.room = type_of(self.wanted), GROWTH * len(marshal.dumps([inputs, self.wanted], 2))
        self.parameters = {name: [given[at] for given in inputs] for at, name in enumerate(parameters)}
        self.constants = {repr(value): [value] * len(examples) for value in (*NUMBERS, *characters(examples))}
        learned = module_functions(source, usable)
        self.primitives = vocabulary(list(learned))
        self.taken = {*parameters, *usable}
        names = {"itertools": itertools, "range": short_range} | {p.name[:-2]: call for p, call in learned.items()}
        self.functions = {
            p: eval(f"lambda {', '.join(f'_{at}' for at in range(len(p.arguments)))}: {p.template}", names)
            for p in self.primitives
        }

    def run(self, primitive: Primitive, arguments: Sequence[Sequence[Any]]) -> tuple[list[Any], bytes] | None:
        """The values on the examples, and a key that is equal for equal values. None where it fails or swells."""
        try:
            values = list(map(self.functions[primitive], *arguments))
            key = marshal.dumps(values, 2)  # later formats also record which objects are shared
        except (Exception, SystemExit):
            return None
        return (values, key) if len(key) <= self.room else None

    def render(self, program: Program) -> str:
        names = (name for name in ("x", "y", "a", "b", *(f"x{n}" for n in range(99))) if name not in self.taken)
        variables = dict(zip(("_a1", "_b1", "_a2", "_b2"), names, strict=False))

        def text(part: Program) -> str:
            if isinstance(part.head, str):
                return part.head
            template = re.sub(r"\b_[ab]\d\b", lambda variable: variables[variable[0]], part.head.template)
            return HOLE.sub(lambda hole: f"({text(part.arguments[int(hole[0][1])])})", template)

        return ast.unparse(ast.parse(text(program)))

    def answer(self, program: Program) -> Mapping[str, Any]:
        return {"expression": self.render(program), "used": program.used}


def characters(examples: Sequence[object]) -> list[str]:
    """Where the examples hold text: the empty string, and the characters that half of them have."""

    def texts(value: object) -> list[str]:
        if isinstance(value, list):
            return [text for item in value for text in texts(item)]
        return [value] if isinstance(value, str) else []

    seen = ["".join(texts(example)) for example in examples]
    counts = {character: sum(character in text for text in seen) for character in sorted(set("".join(seen)))}
    common = sorted((c for c in counts if 2 * counts[c] >= len(seen)), key=lambda c: (c.isalpha(), -counts[c]))
    return ["", *common[:CHARACTERS]] if counts else []
