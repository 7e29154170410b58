"""Tasks, and the public and hidden cases that a seed draws for them.

This is the only code that reads a task's answer from its file.
"""

import ast
import copy
import inspect
import sys
import sysconfig
import tokenize
import tomllib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from ..generator.programs import type_of
from ..shared.paths import TASKS
from ..shared.trees import after_docstring
from .bugs import bugs

# How many cases a problem has.
PUBLIC = 12
PUBLIC_YES_OR_NO = 32  # one bit each: with fewer, one of 200,000 wrong programs would fit by chance
HIDDEN = 40
DRAWS = 20  # for each case that is wanted, since a draw may repeat an earlier one
MOST_STEPS = 20_000  # lines that a function may run for one case


class Case(NamedTuple):
    arguments: list[Any]
    result: Any


class Signature(NamedTuple):
    arguments: list[str]
    result: str


@dataclass(frozen=True)
class Task:
    name: str
    family: str
    parameters: Sequence[str]
    inputs: str  # an expression that draws one call's arguments
    answer: Callable[..., Any]
    source: str = ""  # where the function is to be broken, and not taken out

    @property
    def is_repair(self) -> bool:
        return bool(self.source)


@dataclass(frozen=True)
class Problem:
    """A task as one seed poses it."""

    task: Task
    start: str  # the stub, or the broken function
    failing: Sequence[Case]
    passing: Sequence[Case]
    hidden: Sequence[Case]

    @property
    def public(self) -> list[Case]:
        return [*self.failing, *self.passing]


def define(source: str) -> Callable[..., Any]:
    """The one function that this source defines."""
    namespace: dict[str, Callable[..., Any]] = {}
    exec(source, {}, namespace)
    (function,) = namespace.values()
    return function


def make_task(family: str, inputs: str, source: str) -> Task:
    answer = define(source)
    parameters = list(inspect.signature(answer).parameters)
    to_break = source if family == "repair" else ""
    return Task(answer.__name__, family, parameters, inputs, answer, to_break)


def read_toml(name: str) -> dict[str, Any]:
    return tomllib.loads((TASKS / f"{name}.toml").read_text(encoding="utf-8"))


def load(name: str) -> list[Task]:
    """The tasks of "capabilities" or of "unseen"."""
    families = read_toml(name)
    del families["format"]
    tasks = []
    for family, entries in families.items():
        tasks += [make_task(family, entry["inputs"], entry["answer"]) for entry in entries.values()]
    return tasks


def standard_library() -> Iterator[Task]:
    """Repair tasks made of the installed library's functions, less docstrings and comments."""
    for name, entry in read_toml("stdlib")["functions"].items():
        for node in first_installed(entry["modules"]):
            if isinstance(node, ast.FunctionDef) and node.name == name:
                node.body = after_docstring(node)
                yield make_task("repair", entry["inputs"], ast.unparse(node) + "\n")


def first_installed(modules: Sequence[str]) -> list[ast.stmt]:
    """The statements of the first of these modules that this Python has the source of."""
    for module in modules:
        file = Path(sysconfig.get_path("stdlib"), module.replace(".", "/") + ".py")
        if file.exists():
            with tokenize.open(file) as stream:
                return ast.parse(stream.read()).body
    return []


def draw(task: Task, random: Random, count: int) -> list[Case]:
    """So many cases, no two with the same arguments; fewer where the task has no more."""

    def numbers(shortest: int, longest: int, low: int, high: int) -> list[int]:
        length = random.randint(shortest, longest)
        return [random.randint(low, high) for _ in range(length)]

    def grid(low: int, high: int) -> list[list[int]]:
        height, width = numbers(shortest=2, longest=2, low=3, high=5)
        return [numbers(width, width, low, high) for _ in range(height)]

    def text(letters: str, shortest: int, longest: int) -> str:
        return "".join(random.choices(letters, k=random.randint(shortest, longest)))

    drawers = {"number": random.randint, "numbers": numbers, "grid": grid, "text": text}
    inputs = compile(task.inputs, task.name, "eval")
    found: dict[str, list[Any]] = {}
    for _ in range(DRAWS * count):
        arguments = eval(inputs, drawers)
        found[repr(arguments)] = arguments
        if len(found) == count:
            break
    return [Case(given, task.answer(*copy.deepcopy(given))) for given in found.values()]


def signature(cases: Sequence[Case]) -> Signature:
    """The types of these cases, as the generator's vocabulary names them."""
    columns = zip(*(case.arguments for case in cases), strict=True)
    results = [case.result for case in cases]
    return Signature([type_of(column) for column in columns], type_of(results))


class Endless(BaseException):
    """A function ran on. This is no Exception, so that the function cannot catch it."""


def meets(function: Callable[..., Any], case: Case) -> bool:
    """Whether a function gives a case's result. Raises Endless where it runs on."""
    steps = 0

    def count(*_: object) -> Any:
        nonlocal steps
        steps += 1
        if steps > MOST_STEPS:
            raise Endless
        return count

    arguments = copy.deepcopy(case.arguments)
    earlier = sys.gettrace()
    sys.settrace(count)
    try:
        return bool(function(*arguments) == case.result)
    except Exception:
        return False
    finally:
        sys.settrace(earlier)


def pose(task: Task, seed: int | str, shown: Sequence[Case] = ()) -> Problem:
    """Take the function out or break it, and draw its cases. Those in `shown` are public too."""
    random = Random(f"{task.name} {seed}")
    cases = [case for case in draw(task, random, PUBLIC_YES_OR_NO + HIDDEN) if case not in shown]
    types = signature(cases)
    count = PUBLIC_YES_OR_NO if types.result == "bool" else PUBLIC
    public = [*shown, *cases[:count]]
    hidden = cases[count : count + HIDDEN]
    if task.is_repair:
        return with_a_bug(task, public, hidden, random)
    return Problem(task, stub(task, types), failing=public, passing=[], hidden=hidden)


def stub(task: Task, types: Signature) -> str:
    typed = zip(task.parameters, types.arguments, strict=True)
    parameters = ", ".join(f"{name}: {kind}" for name, kind in typed)
    return f"def {task.name}({parameters}) -> {types.result}:\n    raise NotImplementedError\n"


def with_a_bug(task: Task, public: list[Case], hidden: list[Case], random: Random) -> Problem:
    """The first bug that shows in both sets of cases. Raises LookupError where none does."""
    for broken in bugs(task.source, random):
        function = define(broken)
        try:
            right = [meets(function, case) for case in public]
            right_hidden = [meets(function, case) for case in hidden]
        except Endless:  # the gate needs a suite that ends
            continue
        if not all(right) and not all(right_hidden):
            failing = [case for case, met in zip(public, right, strict=True) if not met]
            passing = [case for case, met in zip(public, right, strict=True) if met]
            return Problem(task, broken, failing, passing, hidden)
    raise LookupError(f"no bug in {task.name} shows in its cases")
