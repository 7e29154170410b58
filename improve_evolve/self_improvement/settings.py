"""Reads and rewrites the generator's settings and tables, in the text of its modules."""

import ast
import json
from collections.abc import Sequence
from typing import Any

from improve import RunFailed

from ..generator.syntax import Source
from ..shared.paths import GENERATOR

POLICY = f"{GENERATOR}/policy.py"
PRIMITIVES = f"{GENERATOR}/primitives.py"
RECIPES = f"{GENERATOR}/recipes.py"


def definition(source: Source, name: str) -> ast.expr:
    for defined, value in source.definitions():
        if defined == name:
            return value
    raise RunFailed(
        f"The generator no longer sets {name}, so nothing can be learned. Use --generator model."
    )


def setting(text: str, name: str) -> Any:
    """The literal that a module gives a name. Raises RunFailed where it gives none."""
    return ast.literal_eval(definition(Source(text), name))


def assign(text: str, name: str, value: str) -> str:
    """A module in which a name has this value, given as source."""
    source = Source(text)
    start, end = source.span(definition(source, name))
    return text[:start] + value.replace("\n", source.newline) + text[end:]


def listing(items: Sequence[str]) -> str:
    """A tuple, laid out as the formatter would leave it."""
    if len(items) == 1:
        return f"({items[0]},)"
    lines = "".join(f"    {item},\n" for item in items)
    return f"(\n{lines})"


def quoted(row: Sequence[str]) -> str:
    """Texts as source, with commas between them."""
    return ", ".join(json.dumps(text) for text in row)


def extend(text: str, name: str, rows: Sequence[Sequence[str]]) -> str:
    """A module in which a table of text has these rows too."""
    known = list(setting(text, name))
    new = [tuple(row) for row in rows if tuple(row) not in known]
    if not new:
        return text
    return assign(text, name, listing([f"({quoted(row)})" for row in known + new]))
