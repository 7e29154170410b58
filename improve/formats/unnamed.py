"""Telling what kind of file a text is, where it has no name."""

from __future__ import annotations

import ast
import re
import textwrap

from improve.formats.reading import has_parser
from improve.formats.syntax import parse_faults, python_tree

# By suffix: a language, and a sign of it that prose lacks. A text must parse as well.
SIGNS = {
    ".json": ("json", r"\A\s*[\[{]"),
    ".jsonl": ("jsonl", r"\A\s*[\[{]"),
    ".html": ("", r"(?i)\A\s*<(!doctype html|html|head|body|main|section|div|p|h\d|ul)\b"),
    ".xml": ("xml", r"\A\s*<"),
    ".toml": ("toml", r"(?m)^[\w\"].*="),
    ".yaml": ("yaml", r"\A(\s*#.*\n|---.*\n|\s*\n)*\s*(- +)?[a-z_][\w.-]*:(\s|$)"),
    ".js": ("javascript", r"(?m)[;{]\s*$|=>"),
    ".ts": ("typescript", r"(?m)[;{]\s*$|=>"),
    ".sh": ("shell", r"(?m)^\s*(fi|done|esac|set -\w+|export \w+=.*)\s*$"),
    ".tex": ("", r"(?m)^\\(documentclass|begin|(sub)*section)\b"),
    ".md": ("", r"(?m)^(#{1,6} \S|```)|\]\(\S+\)"),
}


def suffix_for(text: str) -> str:
    """The suffix under which a text gets the guards of its kind. Anything unknown is prose."""
    if text.startswith("#!"):  # which names its language
        return ".txt"
    for suffix, (language, sign) in SIGNS.items():
        if suffix == ".yaml" and is_python(text):
            return ".py"
        if not re.search(sign, text) or (suffix == ".yaml" and has_front_matter(text)):
            continue
        if not language or (has_parser(language) and "parse" not in parse_faults(language, text)):
            return suffix
    return ".txt"


def has_front_matter(text: str) -> bool:
    """Whether a page follows its YAML, and not a second document of keys."""
    return bool(re.match(r"(?s)---\s.*?\n---\s+(?!\s|-\s|[\w.-]+:\s)", text))


def is_python(text: str) -> bool:
    """It may be an indented part of a file. A word parses too, and so does "name: value"."""
    tree = python_tree(textwrap.dedent(text))
    return tree is not None and any(does_something(statement, text) for statement in tree.body)


def does_something(statement: ast.stmt, text: str) -> bool:
    if isinstance(statement, ast.Expr):  # a call, but not "Thanks (really)"
        return isinstance(statement.value, ast.Call) and bool(re.search(r"\w\(", text))
    if isinstance(statement, ast.AnnAssign):
        return statement.value is not None
    return True
