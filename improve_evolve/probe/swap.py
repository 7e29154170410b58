"""Puts edited code into a module that is already imported, so that every reference sees it."""

from __future__ import annotations
import __future__

import ast
import gc
import os
import re
import sys
import time
import warnings
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from .messages import Edits

LINE_END = re.compile(r"\r\n?|\n")
FUTURE = __future__.annotations.compiler_flag  # which a part of a module must be compiled with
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


def code_by_name(codes: Iterable[CodeType]) -> dict[CodeName, CodeType]:
    """Each code object, under a name that a small edit leaves alone."""
    found = {}
    namesakes: Counter[str] = Counter()
    for code in codes:
        found[code.co_name, namesakes[code.co_name]] = code
        namesakes[code.co_name] += 1
    return found


def function_bodies(tree: ast.Module) -> list[range]:
    """The lines of each function's body."""
    bodies = []
    for node in ast.walk(tree):
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            bodies.append(range(node.body[0].lineno, (node.end_lineno or 0) + 1))
    return bodies


def lines_of(statement: ast.stmt) -> range:
    decorators = getattr(statement, "decorator_list", [])
    first = min(node.lineno for node in [statement, *decorators])
    return range(first, (statement.end_lineno or 0) + 1)


class Module:
    """A source file, and what this process has made of it.

    It is built before the fork, so that a candidate pays only for `swap`.
    """

    def __init__(self, file: Path, text: str) -> None:
        self.file = file
        self.text = text
        self.saved = file.read_bytes()
        tree = ast.parse(text)
        self.bodies = function_bodies(tree)
        self.statements = [lines_of(statement) for statement in tree.body]
        self.starts = [0, *(end.end() for end in LINE_END.finditer(text)), len(text)]  # of lines

        start = time.process_time()
        self.code = self.compile(text)
        self.compile_seconds = time.process_time() - start
        self.codes = code_by_name(code_within(self.code))
        self.functions = self.live_functions(self.codes)

        modules = list(sys.modules.values())
        self.namespaces = [vars(module) for module in modules if hasattr(module, "__dict__")]
        self.loaded = [space for space in self.namespaces if self.owns(space.get("__file__"))]

    def owns(self, name: object) -> bool:
        """Whether this is a name of the module's file."""
        if not isinstance(name, str) or not name.endswith(self.file.name):
            return False
        return os.path.realpath(name) == str(self.file)

    def compile(self, source: str, flags: int = 0) -> CodeType:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            code: CodeType = compile(source, str(self.file), "exec", flags, dont_inherit=True)
        return code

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
        lines = [bisect(self.starts, start) for start, _, _ in edits]
        in_a_function = all(any(line in body for body in self.bodies) for line in lines)
        if in_a_function and self.loaded:
            self.swap_statements(edits, lines)
            return
        text = splice(self.text, edits)
        module = self.compile(text)
        codes = code_by_name(code_within(module))
        for function, name in self.functions:
            function.__code__ = codes[name]
        if not self.loaded:  # a test imports it later
            self.file.write_bytes(text.encode())
        if not in_a_function:
            for space in self.loaded:
                self.run_again(module, space)

    def swap_statements(self, edits: Edits, lines: list[int]) -> None:
        """Compile only the module's statements that hold these lines, since it may be long."""
        holders = [span for span in self.statements if any(line in span for line in lines)]
        span = range(holders[0].start, holders[-1].stop)
        text = splice(self.text[: self.starts[span.stop - 1]], edits)
        part = "\n" * (span.start - 1) + text[self.starts[span.start - 1] :]
        new = code_by_name(code_within(self.compile(part, self.code.co_flags & FUTURE)))
        old = code_by_name(code for code in self.codes.values() if code.co_firstlineno in span)
        replacements = {id(code): new[name] for name, code in old.items() if name in new}
        for function, name in self.functions:
            if id(self.codes[name]) in replacements:
                function.__code__ = replacements[id(self.codes[name])]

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
