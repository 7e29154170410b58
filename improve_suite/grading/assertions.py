"""The user's file of assertions and scorers."""

import ast
import copy
import inspect
import sys
import traceback
import types
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path

from improve import InputError, Model, read_text
from improve_suite.cases.cases import Case
from improve_suite.grading.calling import call_alone
from improve_suite.grading.checks import Check, read_assertion, read_score
from improve_suite.grading.criteria import Criterion, Output
from improve_suite.grading.rubrics import Rubric, RubricCriterion

MODULE_NAME = "improve_suite_assertions"
POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
LISTS = {"ASSERTIONS": "true or false", "SCORERS": "0 to 1"}  # and what their functions return


@dataclass(frozen=True)
class FunctionCriterion(Criterion):
    function: Callable[..., object]
    takes_case: bool
    timeout: float

    def check(self, output: Output, case: Case) -> Check:
        """A function that raises gives no credit, unless it met an outage."""
        read = read_score if self.is_scorer else read_assertion

        def job() -> Check:
            arguments: list[object] = [output.text]
            if self.takes_case:
                arguments.append(copy.deepcopy(dict(case.fields)))
            return read(self.name, self.function(*arguments))

        return call_alone(self.name, job, self.timeout)


def load_criteria(path: Path, timeout: float, evaluator: Callable[[], Model]) -> list[Criterion]:
    """Run the file, and describe its `ASSERTIONS` and then its `SCORERS`.

    `evaluator` is asked for only where there is a rubric. Raises InputError where the file does not
    load, holds neither list, or holds an item that cannot work.
    """
    source = read_text(path)
    module = execute(path, source)
    tree = ast.parse(source)
    criteria: list[Criterion] = []
    for list_name, where, item in listed_items(module, path):
        criterion: Criterion
        if isinstance(item, Rubric):
            doc = " ".join(item.text.split())
            criterion = RubricCriterion(item.name, item.text, evaluator(), doc=doc)
        elif callable(item) and is_plain_function(item):
            inner = inspect.unwrap(getattr(item, "func", item))  # a partial goes by what it wraps
            name = getattr(inner, "__name__", type(inner).__name__).strip("<>")
            criterion = FunctionCriterion(name, item, asks_for_case(item, where), timeout)
            criterion = replace(criterion, doc=doc_of(inner), code=code_of(inner, tree, path))
        else:
            raise InputError(
                f"{where} is no plain function. Give one that takes the output and returns "
                f"{LISTS[list_name]}, or improve_suite.rubric(text)."
            )
        criteria.append(replace(criterion, is_scorer=list_name == "SCORERS"))
    if not criteria:
        raise InputError(
            f"{path} has no list named ASSERTIONS or SCORERS, or only empty ones. "
            "Add: ASSERTIONS = [your_function]"
        )
    return with_distinct_names(criteria)


def listed_items(module: types.ModuleType, path: Path) -> Iterator[tuple[str, str, object]]:
    """Each item, after the name of its list and the words that point to it."""
    for list_name in LISTS:
        items = getattr(module, list_name, [])
        if not isinstance(items, list | tuple):
            raise InputError(f"{path}: {list_name} is no list. Write: {list_name} = [a_function]")
        for number, item in enumerate(items, 1):
            yield list_name, f"{path}: item {number} of {list_name}", item


def with_distinct_names(criteria: Sequence[Criterion]) -> list[Criterion]:
    times_named: Counter[str] = Counter()
    named = []
    for criterion in criteria:
        name = criterion.name
        times_named[name] += 1
        if times_named[name] > 1:
            name = f"{name} #{times_named[name]}"
        named.append(replace(criterion, name=name))
    return named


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


def is_plain_function(function: Callable[..., object]) -> bool:
    """A coroutine or a generator is true whatever its body would say, so it would always pass."""
    return not (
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
