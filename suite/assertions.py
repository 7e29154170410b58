"""The user's assertions: loading them, and checking an output with one."""

import ast
import copy
import inspect
import sys
import threading
import traceback
import types
from collections import Counter
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from improve import InputError, read_text

from .cases import Case

MODULE_NAME = "improve_suite_assertions"
POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
GRADING = threading.Lock()  # assertions are written for one thread


class Check(NamedTuple):
    passed: bool
    note: str = ""  # what was raised, if anything


@dataclass(frozen=True)
class Assertion:
    name: str
    doc: str
    code: str
    function: Callable[..., object]
    takes_case: bool

    def check(self, output: str, case: Case) -> Check:
        """Whether the output passes. An assertion that raises has failed."""
        arguments: list[object] = [output]
        if self.takes_case:
            arguments.append(copy.deepcopy(dict(case.fields)))
        with GRADING, redirect_stdout(sys.stderr):  # a stray print must not spoil --json
            try:
                return Check(bool(self.function(*arguments)))
            except (Exception, SystemExit) as error:
                note = f"{self.name} raised {type(error).__name__}: {error}"
                return Check(False, note.removesuffix(": "))


def load_assertions(path: Path) -> list[Assertion]:
    """Run the file and describe its `ASSERTIONS`.

    Raises InputError where the file does not load, holds none, or holds one that cannot work.
    """
    source = read_text(path)
    functions = getattr(execute(path, source), "ASSERTIONS", None)
    if not isinstance(functions, list | tuple) or not functions:
        raise InputError(
            f"{path} has no list named ASSERTIONS, or an empty one. "
            "Add: ASSERTIONS = [your_function]"
        )
    tree = ast.parse(source)
    times_named: Counter[str] = Counter()
    assertions = []
    for number, function in enumerate(functions, 1):
        where = f"{path}: item {number} of ASSERTIONS"
        if not is_plain_function(function):
            raise InputError(
                f"{where} is no plain function. "
                "Give one that takes the output and returns true or false."
            )
        # A partial goes by what it wraps.
        inner = inspect.unwrap(getattr(function, "func", function))
        name = getattr(inner, "__name__", type(inner).__name__).strip("<>")
        times_named[name] += 1
        if times_named[name] > 1:
            name = f"{name} #{times_named[name]}"
        code = code_of(inner, tree, path)
        takes_case = asks_for_case(function, where)
        assertions.append(Assertion(name, doc_of(inner), code, function, takes_case))
    return assertions


def execute(path: Path, source: str) -> types.ModuleType:
    """Run the file as a module. Raises InputError, with the line, for whatever it raises."""
    file = path.resolve()
    module = types.ModuleType(MODULE_NAME)
    module.__file__ = str(file)
    sys.modules[MODULE_NAME] = module
    # It may import its neighbours and the project's code, now or when called. Neither leaves a
    # __pycache__ behind.
    for folder in (str(file.parent), str(Path.cwd())):
        if folder not in sys.path:
            sys.path.append(folder)
    sys.dont_write_bytecode = True
    try:
        with redirect_stdout(sys.stderr):
            exec(compile(source, str(file), "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        remedy = "Mend the file"
        if isinstance(error, ModuleNotFoundError):
            remedy = f"Install it for {sys.executable}"
        where = f"{path}, line {line_at_fault(error, file)}"
        raise InputError(f"{where}: {type(error).__name__}: {error}. {remedy}.") from error
    return module


def line_at_fault(error: BaseException, file: Path) -> int | None:
    """The last line of the file that ran. A syntax error, where none did, names its own."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.filename == str(file):
            return frame.lineno
    return getattr(error, "lineno", 1)


def is_plain_function(function: object) -> bool:
    """A coroutine or a generator is true whatever its body would say, so it would always pass."""
    return callable(function) and not (
        inspect.iscoroutinefunction(function)
        or inspect.isgeneratorfunction(function)
        or inspect.isasyncgenfunction(function)
    )


def asks_for_case(function: Callable[..., object], where: str) -> bool:
    """Whether to pass the case after the output. Raises InputError where neither call fits."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # some built-ins, such as bool
        return False
    positional = [each for each in signature.parameters.values() if each.kind in POSITIONAL]
    wanted = len(positional) > 1 and is_for_case(positional[1])
    try:
        if wanted:
            signature.bind("output", "case")
        else:
            signature.bind("output")
    except TypeError as error:
        remedy = "Make it take (output) or (output, case)."
        raise InputError(f"{where} takes {signature}. {remedy}") from error
    return wanted


def is_for_case(second: inspect.Parameter) -> bool:
    """`lambda output, word=word:` binds a loop variable, and does not ask for the case."""
    return second.default is second.empty or second.default is None or second.name == "case"


def doc_of(function: object) -> str:
    """The function's docstring, on one line."""
    if not inspect.isfunction(function) or not function.__doc__:
        return ""
    return " ".join(function.__doc__.split())


def code_of(function: object, tree: ast.Module, path: Path) -> str:
    """The function's source, where it is in this file and alone on its first line."""
    code = getattr(function, "__code__", None)
    if not code or code.co_filename != str(path.resolve()):
        return ""
    kind = ast.Lambda if code.co_name == "<lambda>" else ast.FunctionDef
    definitions = [node for node in ast.walk(tree) if isinstance(node, kind)]
    on_its_line = [node for node in definitions if first_line(node) == code.co_firstlineno]
    if len(on_its_line) != 1:
        return ""
    return ast.unparse(on_its_line[0])


def first_line(node: ast.Lambda | ast.FunctionDef) -> int:
    """A decorated function starts at its first decorator."""
    if isinstance(node, ast.FunctionDef) and node.decorator_list:
        return node.decorator_list[0].lineno
    return node.lineno
