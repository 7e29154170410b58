"""Tasks, and the public and hidden cases that a seed draws for them. This is the only code that reads an answer."""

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

from ..judge.exam import TASKS
from ..generator.programs import type_of
from .bugs import bugs

PUBLIC, HIDDEN = 12, 40
PUBLIC_YES_OR_NO = 32  # one bit each: with fewer, one of 200,000 wrong programs would fit by chance
MOST_STEPS = 20_000  # lines that a function may run for one case


class Case(NamedTuple):
    arguments: list[Any]
    result: Any


@dataclass(frozen=True)
class Task:
    name: str
    family: str
    parameters: Sequence[str]
    inputs: str
    answer: Callable[..., Any]
    source: str = ""  # where the function is to be broken, and not taken out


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
    space: dict[str, Callable[..., Any]] = {}
    exec(source, {}, space)
    (function,) = space.values()
    return function


def make_task(family: str, inputs: str, source: str) -> Task:
    answer = define(source)
    parameters = list(inspect.signature(answer).parameters)
    return Task(answer.__name__, family, parameters, inputs, answer, source if family == "repair" else "")


def load(name: str) -> list[Task]:
    families = tomllib.loads((TASKS / f"{name}.toml").read_text(encoding="utf-8"))
    del families["format"]
    return [make_task(name, t["inputs"], t["answer"]) for name, tasks in families.items() for t in tasks.values()]


def standard_library() -> Iterator[Task]:
    """Repair tasks made of the installed library's functions, less their docstrings and comments."""
    for name, entry in tomllib.loads((TASKS / "stdlib.toml").read_text(encoding="utf-8"))["functions"].items():
        files = [Path(sysconfig.get_path("stdlib"), f"{module.replace('.', '/')}.py") for module in entry["modules"]]
        for file in [file for file in files if file.exists()][:1]:
            with tokenize.open(file) as stream:
                for node in ast.parse(stream.read()).body:
                    if isinstance(node, ast.FunctionDef) and node.name == name:
                        node.body = node.body[bool(ast.get_docstring(node)) :]
                        yield make_task("repair", entry["inputs"], ast.unparse(node) + "\n")


def draw(task: Task, random: Random, count: int) -> list[Case]:
    """So many cases, no two with the same arguments; fewer where the task has no more."""

    def numbers(shortest: int, longest: int, low: int, high: int) -> list[int]:
        return [random.randint(low, high) for _ in range(random.randint(shortest, longest))]

    def grid(low: int, high: int) -> list[list[int]]:
        height, width = numbers(2, 2, 3, 5)
        return [numbers(width, width, low, high) for _ in range(height)]

    def text(letters: str, shortest: int, longest: int) -> str:
        return "".join(random.choices(letters, k=random.randint(shortest, longest)))

    found: dict[str, list[Any]] = {}
    inputs = compile(task.inputs, task.name, "eval")
    for _ in range(20 * count):
        if len(found) < count:
            arguments = eval(inputs, {"number": random.randint, "numbers": numbers, "grid": grid, "text": text})
            found[repr(arguments)] = arguments
    return [Case(arguments, task.answer(*copy.deepcopy(arguments))) for arguments in found.values()]


def signature(cases: Sequence[Case]) -> tuple[list[str], str]:
    columns = zip(*(case.arguments for case in cases), strict=True)
    return list(map(type_of, columns)), type_of([case.result for case in cases])


class Endless(BaseException):
    pass


def meets(function: Callable[..., Any], case: Case) -> bool:
    """Whether a function gives a case's result. Raises Endless where it runs on."""
    steps, earlier = iter(range(MOST_STEPS)), sys.gettrace()

    def count(*_: object) -> Any:
        if next(steps, None) is None:
            raise Endless
        return count

    arguments = copy.deepcopy(case.arguments)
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
    types, result = signature(cases)
    count = PUBLIC_YES_OR_NO if result == "bool" else PUBLIC
    public, hidden = [*shown, *cases[:count]], cases[count : count + HIDDEN]
    if not task.source:
        parameters = ", ".join(map(": ".join, zip(task.parameters, types, strict=True)))
        stub = f"def {task.name}({parameters}) -> {result}:\n    raise NotImplementedError\n"
        return Problem(task, stub, public, [], hidden)
    for broken in bugs(task.source, random):
        try:
            right = [meets(function, case) for function in [define(broken)] for case in (*public, *hidden)]
        except Endless:  # the gate needs a suite that ends
            continue
        if not all(right[: len(public)]) and not all(right[len(public) :]):
            failing, passing = ([c for c, ok in zip(public, right, strict=False) if ok == side] for side in (0, 1))
            return Problem(task, broken, failing, passing, hidden)
    raise LookupError(f"no bug in {task.name} shows in its cases")
