"""Records the calls that tests make into the source, and derives more calls from them."""

from __future__ import annotations

import ast
import copy
import gc
import inspect
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from types import CodeType, FrameType, FunctionType
from typing import Any, NamedTuple

from .inputs import Varier, describe

MOST_RECORDED = 30  # calls of one test
DERIVED = 300  # calls in all, the recorded ones among them
DRAWS = 3  # for each call that is wanted, since a draw may repeat an earlier one
MOST_STEPS = 4  # variations that lie between a recorded call and a derived one
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
ASYNC = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


class Call(NamedTuple):
    function: Callable[..., Any]
    arguments: list[Any]
    keywords: dict[str, Any]

    def copy(self) -> Call:
        return Call(self.function, *copy.deepcopy((self.arguments, self.keywords)))

    def written(self) -> str:
        """As a test would write it."""
        _, arguments, keywords = self.copy()
        words = [describe(argument) for argument in arguments]
        words += [f"{name}={describe(value)}" for name, value in keywords.items()]
        return f"{self.function.__qualname__}({', '.join(words)})"


class SourceFiles:
    """Tells the frames of the source from those of tests and libraries."""

    def __init__(self, scratch: str, paths: Collection[str]) -> None:
        self.paths = {os.path.join(scratch, path): path for path in paths}
        self.known: dict[str, str] = {}

    def path_of(self, frame: FrameType) -> str:
        """From the repository's root. Empty where the frame is not the source's."""
        name = frame.f_code.co_filename
        if name not in self.known:
            self.known[name] = self.paths.get(os.path.realpath(name), "")
        return self.known[name]

    def is_entry(self, frame: FrameType) -> bool:
        """Whether a frame is the source's, and none of its callers is."""
        if not self.path_of(frame):
            return False
        caller = frame.f_back
        while caller and not self.path_of(caller):
            caller = caller.f_back
        return caller is None


class Recorder:
    """A trace function, which copies the arguments of each call into the source as it begins."""

    def __init__(self, files: SourceFiles) -> None:
        self.files = files
        self.calls: list[Call] = []
        self.begun: list[FrameType] = []  # a generator's frame is entered again for each item

    def __call__(self, frame: FrameType, *_: object) -> None:
        code = frame.f_code
        if len(self.begun) >= MOST_RECORDED or not self.files.is_entry(frame):
            return
        if frame in self.begun or code.co_name.startswith("<") or code.co_flags & ASYNC:
            return
        self.begun.append(frame)
        with suppress(Exception):  # an argument, such as an open file, that cannot be copied
            call = call_in(frame).copy()
            call.written()
            self.calls.append(call)


def function_of(code: CodeType) -> FunctionType:
    return next(owner for owner in gc.get_referrers(code) if isinstance(owner, FunctionType))


def call_in(frame: FrameType) -> Call:
    """The call that a frame has just begun, without the arguments that were left to default."""
    function = function_of(frame.f_code)
    signature = inspect.signature(function, follow_wrapped=False)
    has_rest = frame.f_code.co_flags & inspect.CO_VARARGS  # which no default may come before
    bound = signature.bind_partial()
    for name, parameter in signature.parameters.items():
        value = frame.f_locals[name]
        if value is not parameter.default or (has_rest and parameter.kind < parameter.KEYWORD_ONLY):
            bound.arguments[name] = value
    return Call(function, list(bound.args), bound.kwargs)


def numbers_in(tree: ast.Module, names: Collection[str]) -> Iterator[Any]:
    """Those that these functions spell out, and those of the module's constants that they use."""
    nodes: list[ast.AST] = []
    for function in ast.walk(tree):
        if isinstance(function, FUNCTIONS) and function.name in names:
            nodes += ast.walk(function)
    used = {node.id for node in nodes if isinstance(node, ast.Name)}
    for statement in tree.body:
        if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) in used:
            nodes.append(statement.value)
    for node in nodes:
        if isinstance(node, ast.Constant) and type(node.value) in (int, float):
            yield node.value


def derive(recorded: Sequence[Call], constants: Sequence[float]) -> dict[str, Call]:
    """The recorded calls and others like them, each under the way that it is written."""
    calls = {call.written(): call for call in recorded}
    seeds = list(calls.values())
    if not seeds:
        return {}
    varier = Varier([[call.arguments, call.keywords] for call in seeds], constants)
    for draw in range(DRAWS * DERIVED):
        if len(calls) >= DERIVED:
            break
        function, arguments, keywords = seeds[draw % len(seeds)]
        values = [*arguments, *keywords.values()]
        with suppress(Exception):  # such as an infinite number, or an object's own `__repr__`
            for _ in range(varier.random.randint(1, MOST_STEPS)):
                values = varier.one_of(values)
            named = dict(zip(keywords, values[len(arguments) :]))  # noqa: B905 - Python 3.9
            call = Call(function, values[: len(arguments)], named)
            calls.setdefault(call.written(), call)
    return calls
