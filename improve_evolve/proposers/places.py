"""Says where in the source an edit is."""

import ast
from functools import lru_cache

from improve import Files

from ..shared.launch import Mutation
from ..shared.trees import Function, tree_or_empty


@lru_cache(maxsize=8)
def function_spans(text: str) -> list[tuple[str, range]]:
    """The name and the lines of each function. An inner one follows the one that holds it."""
    functions = [node for node in ast.walk(tree_or_empty(text)) if isinstance(node, Function)]
    return [(node.name, range(node.lineno, (node.end_lineno or 0) + 1)) for node in functions]


def span_at(text: str, line: int) -> tuple[str, range]:
    """The innermost function that holds a line. Outside any, it has no name and only that line."""
    holders = [(name, lines) for name, lines in function_spans(text) if line in lines]
    if not holders:
        return "", range(line, line + 1)
    return holders[-1]


def function_at(text: str, line: int) -> str:
    name, _ = span_at(text, line)
    return name


def edited_lines(mutation: Mutation, files: Files) -> list[str]:
    """The code of an edit's line as it reads afterwards, or of the lines that it puts in."""
    old = files[mutation.path]
    edit_start = min(start for start, _, _ in mutation.edits)
    line_start = old.rfind("\n", 0, edit_start) + 1
    added = sum(text.count("\n") for _, _, text in mutation.edits)
    lines = mutation.apply_to(old)[line_start:].split("\n")[: max(1, added)]
    return [line.partition("  #")[0].strip() for line in lines]
