"""Puts edited code into a module that is already imported, so that every reference sees it."""

from __future__ import annotations

import ast
import gc
import os
import re
import sys
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from .messages import Edits

LINE_END = re.compile(r"\r\n?|\n")
CodeName = tuple[str, int]  # a name, and how many namesakes come before it


def splice(text: str, edits: Edits) -> str:
    """Apply edits that do not overlap."""
    for start, end, new in sorted(edits, reverse=True):
        text = text[:start] + new + text[end:]
    return text


def code_within(code: CodeType) -> Iterator[CodeType]:
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield inner
            yield from code_within(inner)


def code_by_name(module: CodeType) -> dict[CodeName, CodeType]:
    """Each code object of a module, under a name that a small edit leaves alone."""
    found = {}
    namesakes: Counter[str] = Counter()
    for code in code_within(module):
        found[code.co_name, namesakes[code.co_name]] = code
        namesakes[code.co_name] += 1
    return found


def function_bodies(text: str) -> list[range]:
    """The lines of each function's body."""
    bodies = []
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            bodies.append(range(node.body[0].lineno, (node.end_lineno or 0) + 1))
    return bodies


class Module:
    """A source file, and what this process has made of it.

    It is built before the fork, so that a candidate pays only for `swap`.
    """

    def __init__(self, file: Path, text: str) -> None:
        self.file = file
        self.text = text
        self.saved = file.read_bytes()
        self.bodies = function_bodies(text)

        start = time.process_time()
        codes = code_by_name(self.compile(text))
        self.compile_seconds = time.process_time() - start
        self.functions = self.live_functions(codes)

        modules = list(sys.modules.values())
        self.namespaces = [vars(module) for module in modules if hasattr(module, "__dict__")]
        self.loaded = [space for space in self.namespaces if self.owns(space.get("__file__"))]

    def owns(self, name: object) -> bool:
        """Whether this is a name of the module's file."""
        if not isinstance(name, str) or not name.endswith(self.file.name):
            return False
        return os.path.realpath(name) == str(self.file)

    def compile(self, text: str) -> CodeType:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return compile(text, str(self.file), "exec", dont_inherit=True)

    def live_functions(
        self, codes: dict[CodeName, CodeType]
    ) -> list[tuple[FunctionType, CodeName]]:
        """Every function in this process that runs the module's code, wherever it is held."""
        names = {code: name for name, code in codes.items()}
        found = []
        for item in gc.get_objects():
            if type(item) is not FunctionType:
                continue
            code = item.__code__
            if code in names and self.owns(code.co_filename):
                found.append((item, names[code]))
        return found

    def swap(self, edits: Edits) -> None:
        """Make the edits take effect. Call it in a fork, and `restore` in the parent afterwards."""
        text = splice(self.text, edits)
        module = self.compile(text)
        codes = code_by_name(module)
        for function, name in self.functions:
            function.__code__ = codes[name]
        if not self.loaded:  # a test imports it later
            self.file.write_bytes(text.encode())
        start, _, _ = edits[0]
        line = len(LINE_END.findall(self.text, 0, start)) + 1
        if not any(line in body for body in self.bodies):
            for space in self.loaded:
                self.run_again(module, space)

    def run_again(self, module: CodeType, space: dict[str, Any]) -> None:
        """For an edit to a constant or a default: run the module, and renew what others import."""
        before = dict(space)
        exec(module, space)
        for name, old in before.items():
            if space[name] is old or name.startswith("__"):
                continue
            for other in self.namespaces:
                if name in other and other[name] is old:
                    other[name] = space[name]

    def restore(self) -> None:
        if not self.loaded:
            self.file.write_bytes(self.saved)
