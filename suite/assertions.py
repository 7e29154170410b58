"""The user's assertions: loading them, and grading an output."""

import ast
import copy
import inspect
import sys
import threading
import traceback
import types
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from improve import InputError, read_text

from .cases import Case

GRADING = threading.Lock()  # assertions are written for one thread


@dataclass(frozen=True)
class Assertion:
    name: str
    doc: str
    code: str
    function: Callable[..., object]
    takes_case: bool

    def check(self, output: str, case: Case) -> tuple[bool, str]:
        """Whether the output passes, and what was raised, if anything."""
        arguments = [output, copy.deepcopy(dict(case.fields))] if self.takes_case else [output]
        with GRADING, redirect_stdout(sys.stderr):  # a stray print must not spoil --json
            try:
                return bool(self.function(*arguments)), ""
            except (Exception, SystemExit) as error:
                return False, f"{self.name} raised {type(error).__name__}: {error}".removesuffix(": ")


def load_assertions(path: Path) -> list[Assertion]:
    """Run the file and describe its `ASSERTIONS`. Raises InputError where it does not load or holds none."""
    source = read_text(path)
    functions = getattr(execute(path, source), "ASSERTIONS", None)
    if not isinstance(functions, list | tuple) or not functions:
        raise InputError(f"{path} has no list named ASSERTIONS, or an empty one. Add: ASSERTIONS = [your_function]")
    tree, seen = ast.parse(source), Counter[str]()
    assertions = []
    for number, function in enumerate(functions, 1):
        where = f"{path}: item {number} of ASSERTIONS"
        lazy = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
        if not callable(function) or any(test(function) for test in lazy):
            raise InputError(f"{where} is no plain function. Give one that takes the output and returns true or false.")
        inner = inspect.unwrap(getattr(function, "func", function))  # a partial goes by what it wraps
        name = getattr(inner, "__name__", type(inner).__name__).strip("<>")
        seen[name] += 1
        name += f" #{seen[name]}" * (seen[name] > 1)
        doc = " ".join((inner.__doc__ or "").split()) if inspect.isfunction(inner) else ""
        assertions.append(Assertion(name, doc, code_of(inner, tree, path), function, takes_case(function, where)))
    return assertions


def execute(path: Path, source: str) -> types.ModuleType:
    module = sys.modules["improve_suite_assertions"] = types.ModuleType("improve_suite_assertions")
    module.__file__ = str(path.resolve())
    # It may import its neighbours and the project's code, now or when called. Neither leaves a __pycache__ behind.
    sys.path += [folder for folder in (str(path.resolve().parent), str(Path.cwd())) if folder not in sys.path]
    sys.dont_write_bytecode = True
    try:
        with redirect_stdout(sys.stderr):
            exec(compile(source, module.__file__, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == module.__file__
        ]
        line = lines[-1] if lines else getattr(error, "lineno", 1)
        remedy = f"Install it for {sys.executable}" if isinstance(error, ModuleNotFoundError) else "Mend the file"
        raise InputError(f"{path}, line {line}: {type(error).__name__}: {error}. {remedy}.") from error
    return module


def takes_case(function: Callable[..., object], where: str) -> bool:
    try:
        signature = inspect.signature(function)
    except ValueError:  # some built-ins, such as bool
        return False
    positional = [p for p in signature.parameters.values() if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    # `lambda output, word=word:` binds a loop variable, and does not ask for the case.
    wanted = any(p.default is p.empty or (p.default is None or p.name == "case") for p in positional[1:2])
    try:
        signature.bind(*[""] * (1 + wanted))
    except TypeError as error:
        raise InputError(f"{where} takes {signature}. Make it take (output) or (output, case).") from error
    return wanted


def code_of(function: Any, tree: ast.Module, path: Path) -> str:
    """The function's source, where it is in this file and alone on its first line."""
    code = getattr(function, "__code__", None)
    if not code or code.co_filename != str(path.resolve()):
        return ""
    kind = ast.Lambda if code.co_name == "<lambda>" else ast.FunctionDef
    nodes: Sequence[Any] = [node for node in ast.walk(tree) if isinstance(node, kind)]
    found = [n for n in nodes if min(d.lineno for d in [n, *getattr(n, "decorator_list", [])]) == code.co_firstlineno]
    return ast.unparse(found[0]) if len(found) == 1 else ""
