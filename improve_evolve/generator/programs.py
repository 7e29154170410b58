"""Expressions over the vocabulary: what they give on the examples, and how they read as Python."""

import ast
import itertools
import marshal
import re
import signal
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypedDict

from .vocabulary import HOLE, TYPES, Primitive, vocabulary

NUMBERS = (0, 1, 2, -1)  # the constants that every program may use
CHARACTERS = 4  # the most single characters that are taken from the examples as constants
LONGEST_RANGE = 200
GROWTH = 8  # a value may be so many times the size of its example
CALL_SECONDS = 0.2  # of CPU, for one of the module's own functions
MARSHAL_FORMAT = 2  # later formats also record which objects are shared
LOOP_VARIABLE = re.compile(r"\b_[ab]\d\b")
VARIABLE_NAMES = ("x", "y", "a", "b", *(f"x{number}" for number in range(99)))


class Program(NamedTuple):
    """A parameter or a constant, as text; or a primitive with its arguments."""

    head: str | Primitive
    arguments: tuple["Program", ...] = ()

    @property
    def used(self) -> list[str]:
        """The names of its primitives, the outermost first."""
        if isinstance(self.head, str):
            return []
        names = [self.head.name]
        for argument in self.arguments:
            names += argument.used
        return names


class Answer(TypedDict):
    """A program that meets every example, as it is sent back."""

    expression: str
    used: list[str]


def key_of(values: Any) -> bytes:
    """Bytes that are equal for equal values. Raises ValueError for what is not plain data."""
    return marshal.dumps(values, MARSHAL_FORMAT)


def type_of(values: Sequence[Any]) -> str:
    """The one type that these values have. Empty where they differ, or the vocabulary lacks it."""
    kinds = {type(value).__name__ for value in values}
    if len(kinds) != 1:
        return ""
    (kind,) = kinds
    if kind == "list":
        items = list(itertools.chain.from_iterable(values))
        if not items:
            return "list[int]"
        kind = f"list[{type_of(items)}]"
    if kind not in TYPES:
        return ""
    return kind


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
            copies = marshal.loads(marshal.dumps(arguments, MARSHAL_FORMAT))
            return function(*copies)
        except TimeoutError:
            overran = True
            raise
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)

    signal.signal(signal.SIGPROF, overrun)
    return call


def holes(count: int) -> str:
    """So many arguments, as in `_0, _1`."""
    return ", ".join(f"_{place}" for place in range(count))


def as_primitive(function: ast.FunctionDef) -> Primitive | None:
    """A function as a primitive, if it has parameters and the vocabulary knows all its types."""
    hints = [parameter.annotation for parameter in function.args.args] + [function.returns]
    types = [ast.unparse(hint) for hint in hints if hint]
    if not function.args.args or len(types) < len(hints) or not TYPES.issuperset(types):
        return None
    *arguments, result = types
    template = f"{function.name}({holes(len(arguments))})"
    return Primitive(f"{function.name}()", template, tuple(arguments), result)


def function_name(primitive: Primitive) -> str:
    return primitive.name.removesuffix("()")


def module_functions(source: str, usable: Sequence[str]) -> dict[Primitive, Callable[..., object]]:
    """Those of a module's `usable` functions that are annotated with the vocabulary's types."""
    namespace: dict[str, Any] = {"__name__": "module"}
    found = []
    for node in ast.parse(source).body:
        if isinstance(node, ast.Expr):
            continue
        # A statement may fail, such as the import of a library. What needs it then goes unused.
        with suppress(Exception, SystemExit):
            exec(compile(ast.Module([node], []), "module", "exec"), namespace)
            if isinstance(node, ast.FunctionDef) and node.name in usable:
                primitive = as_primitive(node)
                if primitive:
                    found.append(primitive)
    return {primitive: guarded(namespace[function_name(primitive)]) for primitive in found}


class Space:
    """What one missing function can be built from, and what each part gives on its examples.

    An example is a list of arguments and a result. `parameters` and `constants` map the text of
    each leaf to its value in every example.
    """

    def __init__(
        self,
        parameters: Sequence[str],
        examples: Sequence[Sequence[Any]],
        source: str = "",
        usable: Sequence[str] = (),
    ) -> None:
        inputs = [arguments for arguments, _ in examples]
        self.wanted = [result for _, result in examples]
        self.goal = type_of(self.wanted)
        self.room = GROWTH * len(key_of([inputs, self.wanted]))
        self.taken = {*parameters, *usable}  # names that no loop variable may have

        self.parameters: dict[str, list[Any]] = {}
        for place, name in enumerate(parameters):
            self.parameters[name] = [arguments[place] for arguments in inputs]
        self.constants: dict[str, list[Any]] = {}
        for value in (*NUMBERS, *characters(examples)):
            self.constants[repr(value)] = [value] * len(examples)

        learned = module_functions(source, usable)
        namespace: dict[str, Any] = {"itertools": itertools, "range": short_range}
        for primitive, function in learned.items():
            namespace[function_name(primitive)] = function
        self.primitives = vocabulary(list(learned))
        self.functions: dict[Primitive, Callable[..., Any]] = {}
        for primitive in self.primitives:
            code = f"lambda {holes(len(primitive.arguments))}: {primitive.template}"
            self.functions[primitive] = eval(code, namespace)

    def run(
        self, primitive: Primitive, arguments: Sequence[Sequence[Any]]
    ) -> tuple[list[Any], bytes] | None:
        """The values on the examples, and their key. None where it fails or the values swell."""
        try:
            values = list(map(self.functions[primitive], *arguments))
            key = key_of(values)
        except (Exception, SystemExit):
            return None
        if len(key) > self.room:
            return None
        return values, key

    def render(self, program: Program) -> str:
        """A program as a Python expression, with no more brackets than it needs."""
        free = [name for name in VARIABLE_NAMES if name not in self.taken]
        variables = dict(zip(("_a1", "_b1", "_a2", "_b2"), free, strict=False))

        def text(part: Program) -> str:
            if isinstance(part.head, str):
                return part.head
            template = LOOP_VARIABLE.sub(lambda found: variables[found[0]], part.head.template)
            filling = {f"_{place}": text(argument) for place, argument in enumerate(part.arguments)}
            return HOLE.sub(lambda hole: f"({filling[hole[0]]})", template)

        return ast.unparse(ast.parse(text(program)))

    def answer(self, program: Program) -> Answer:
        return Answer(expression=self.render(program), used=program.used)


def characters(examples: Sequence[object]) -> list[str]:
    """Where the examples hold text: the empty string, and the characters that half of them have."""
    counts: Counter[str] = Counter()
    for example in examples:
        counts.update(set(text_in(example)))
    if not counts:
        return []
    common = [character for character in counts if 2 * counts[character] >= len(examples)]
    common.sort(key=lambda character: (character.isalpha(), -counts[character], character))
    return ["", *common[:CHARACTERS]]


def text_in(value: object) -> str:
    if isinstance(value, list):
        return "".join(map(text_in, value))
    if isinstance(value, str):
        return value
    return ""
