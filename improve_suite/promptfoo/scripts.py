"""promptfoo's assertions in Python: an expression, a function's body, or a function in a file."""

import asyncio
import dataclasses
import inspect
import json
import math
import textwrap
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from improve import InputError, read_text
from improve_suite.grading.assertions import execute
from improve_suite.grading.checks import as_number, is_boolean
from improve_suite.grading.rubrics import Grade
from improve_suite.promptfoo.references import SCHEME, Unsupported

Script = Callable[[Any, dict[str, Any]], Any]  # given the output and the context


class Scripts:
    """Loads each file once."""

    def __init__(self, base: Path) -> None:
        self.base = base
        self.modules: dict[Path, Any] = {}
        self.sources: list[str] = []

    def from_file(self, reference: str) -> Script:
        name, _, function = reference.removeprefix(SCHEME).partition(":")
        function = function or "get_assert"
        path = self.base / name
        if path.suffix != ".py":
            raise Unsupported(f"a {path.suffix} file")
        if path not in self.modules:
            self.sources.append(read_text(path))
            self.modules[path] = execute(path, self.sources[-1])
        found = self.modules[path]
        for attribute in function.split("."):
            found = getattr(found, attribute, None)
        if not callable(found):
            raise InputError(f"{path} has no function named {function}. Add it, or name another.")
        script: Script = found
        return script


def from_text(code: str) -> Script:
    """Code that does not compile raises when it is called, and so fails its test."""
    body = code if "\n" in code else f"return {code}"
    source = f"def main(output, context):\n{textwrap.indent(body, '    ')}\n"

    def script(output: Any, context: dict[str, Any]) -> Any:
        names: dict[str, Any] = {"json": json}
        exec(compile(source, "<python assertion>", "exec", dont_inherit=True), names)
        return names["main"](output, context)

    return script


def run_script(
    script: Script, output: Any, context: dict[str, Any], threshold: float | None
) -> Grade:
    """Raises whatever the script does, and ValueError where its result has no meaning."""
    returned = script(output, context)
    if inspect.iscoroutine(returned):
        returned = asyncio.run(returned)
    if isinstance(returned, str):
        returned = json.loads(returned if returned.startswith("{") else returned.lower())
    if dataclasses.is_dataclass(returned) and not isinstance(returned, type):
        returned = dataclasses.asdict(returned)
    if is_boolean(returned):
        return Grade(bool(returned), float(returned))
    if isinstance(returned, Mapping):
        return grade_in(returned, threshold)
    score = as_number(returned)
    if score is None or not math.isfinite(score):
        raise ValueError(f"it returned {repr(returned)[:80]}, which is no bool, number or result")
    return Grade(score > 0 if threshold is None else score >= threshold, score)


def grade_in(result: Mapping[str, Any], threshold: float | None) -> Grade:
    passed = result.get("pass", result.get("pass_"))
    score = as_number(result.get("score"))
    if not is_boolean(passed) or score is None or not isinstance(result.get("reason"), str):
        raise ValueError("a result needs `pass`, `score` and `reason`")
    is_enough = threshold is None or score >= threshold
    return Grade(bool(passed) and is_enough, score, result["reason"])
