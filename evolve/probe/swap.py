"""Puts edited code into a module that is already imported, so that every reference to it sees the edit."""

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

LINE_END = re.compile(r"\r\n?|\n")


def splice(text: str, edits: Any) -> str:
    """Apply (start, end, new text) edits that do not overlap."""
    for start, end, new in sorted(edits, reverse=True):
        text = text[:start] + new + text[end:]
    return text


def code_by_name(module: CodeType) -> dict[tuple[str, int], CodeType]:
    """Each code object under its name and its count among namesakes, which a small edit leaves alone."""

    def walk(code: CodeType) -> Iterator[CodeType]:
        for inner in code.co_consts:
            if isinstance(inner, CodeType):
                yield inner
                yield from walk(inner)

    found: dict[tuple[str, int], CodeType] = {}
    seen: Counter[str] = Counter()
    for code in walk(module):
        found[code.co_name, seen[code.co_name]] = code
        seen[code.co_name] += 1
    return found


class Module:
    """Built before the fork, so that a candidate pays only for `swap`."""

    def __init__(self, file: Path, text: str) -> None:
        self.file, self.text, self.saved = file, text, file.read_bytes()
        start = time.process_time()
        names = {code: name for name, code in code_by_name(self.compile(text)).items()}
        self.compile_seconds = time.process_time() - start
        self.functions = [
            (item, names[item.__code__])
            for item in gc.get_objects()
            if type(item) is FunctionType and item.__code__ in names and self.owns(item.__code__.co_filename)
        ]
        self.namespaces = [vars(module) for module in list(sys.modules.values()) if hasattr(module, "__dict__")]
        self.loaded = [space for space in self.namespaces if self.owns(space.get("__file__"))]
        self.bodies = [
            range(node.body[0].lineno, (node.end_lineno or 0) + 1)
            for node in ast.walk(ast.parse(text))
            if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef))
        ]

    def owns(self, name: object) -> bool:
        return isinstance(name, str) and name.endswith(self.file.name) and os.path.realpath(name) == str(self.file)

    def compile(self, text: str) -> CodeType:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return compile(text, str(self.file), "exec", dont_inherit=True)

    def swap(self, edits: Any) -> None:
        text = splice(self.text, edits)
        module = self.compile(text)
        codes = code_by_name(module)
        for function, name in self.functions:
            function.__code__ = codes[name]
        if not self.loaded:  # a test imports it later
            self.file.write_bytes(text.encode())
        line = len(LINE_END.findall(self.text, 0, edits[0][0])) + 1
        if not any(line in body for body in self.bodies):
            for space in self.loaded:
                self.run_again(module, space)

    def run_again(self, module: CodeType, space: dict[str, Any]) -> None:
        """For an edit to a constant or a default: run the module, and renew what others imported from it."""
        before = dict(space)
        exec(module, space)
        for name in [name for name in before if space[name] is not before[name] and not name.startswith("__")]:
            for other in self.namespaces:
                if name in other and other[name] is before[name]:
                    other[name] = space[name]

    def restore(self) -> None:
        if not self.loaded:
            self.file.write_bytes(self.saved)
