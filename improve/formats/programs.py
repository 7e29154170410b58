"""Programs and configuration: their languages, and what their parsers find wrong."""

from __future__ import annotations

import ast
import json
import textwrap
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, partial
from typing import Any

from improve.base.safe_text import brief
from improve.formats.parts import is_installed

PROGRAMS = {  # by suffix or whole name
    "python": "py pyi",
    "javascript": "js mjs cjs jsx",
    "typescript": "ts mts cts",
    "tsx": "tsx",
    "shell": "sh bash .bashrc .profile",
    "make": "mk makefile gnumakefile",
    "json": "json",
    "jsonl": "jsonl ndjson",
    "toml": "toml",
    "yaml": "yaml yml",
    "xml": "xml svg xsd xhtml",
    "settings": "ini cfg conf properties env .env",
    "program": """rs go java kt c h cc cpp hpp cs rb php swift scala lua pl r jl hs ex exs dart zsh
        ps1 bat sql css scss less vue svelte tf proto graphql gradle cmake sty cls bib jsonc
        dockerfile gemfile .gitignore""",
}
CONFIGURATION = ("json", "jsonl", "toml", "yaml", "xml", "settings")
PACKAGES = {  # that each parser needs. The installed package has them all; the lone script may not.
    "yaml": ["pyyaml"],
    "javascript": ["tree-sitter", "tree-sitter-javascript"],
    "typescript": ["tree-sitter", "tree-sitter-typescript"],
    "tsx": ["tree-sitter", "tree-sitter-typescript"],
    "shell": ["tree-sitter", "tree-sitter-bash"],
}


def python_tree(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return None


def parse_python(text: str) -> object:
    with warnings.catch_warnings(action="ignore"):
        return compile(text, "the file", "exec", dont_inherit=True)


def parse_python_excerpt(text: str) -> object:
    """Some lines from within a function, as an editor's selection may be."""
    lines = textwrap.indent(textwrap.dedent(text), "  ")
    return parse_python(f"async def f():\n for _ in _:\n{lines}\n  pass")


def parse_json(text: str) -> object:
    return json.loads(text, parse_constant=int)  # int() rejects NaN, as JSON does


def parse_json_lines(text: str) -> object:
    return [parse_json(line) for line in text.split("\n") if line.strip()]


def parse_toml(text: str) -> object:
    import tomllib

    return tomllib.loads(text)


def parse_xml(text: str) -> object:
    from xml.etree import ElementTree

    return ElementTree.fromstring(text)


def parse_yaml(text: str) -> list[Any]:
    import yaml

    return list(yaml.compose_all(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader)))


def parse_with_tree_sitter(language: str, text: str) -> None:
    import tree_sitter

    if language == "shell":
        from tree_sitter_bash import language as grammar
    elif language == "javascript":
        from tree_sitter_javascript import language as grammar
    elif language == "tsx":
        from tree_sitter_typescript import language_tsx as grammar
    else:
        from tree_sitter_typescript import language_typescript as grammar

    node = tree_sitter.Parser(tree_sitter.Language(grammar())).parse(text.encode()).root_node
    if not node.has_error:
        return
    while inner := [child for child in node.children if child.has_error]:
        node = inner[0]
    raise ValueError(f"it no longer parses as {language}, at line {node.start_point.row + 1}")


PARSE: Mapping[str, Callable[[str], object]] = {
    "python": parse_python,
    "python excerpt": parse_python_excerpt,
    "json": parse_json,
    "jsonl": parse_json_lines,
    "toml": parse_toml,
    "xml": parse_xml,
    "yaml": parse_yaml,
    "javascript": partial(parse_with_tree_sitter, "javascript"),
    "typescript": partial(parse_with_tree_sitter, "typescript"),
    "tsx": partial(parse_with_tree_sitter, "tsx"),
    "shell": partial(parse_with_tree_sitter, "shell"),
}


def can_parse(language: str) -> bool:
    return language in PARSE and is_installed(PACKAGES.get(language, []))


@lru_cache(maxsize=8)
def parse_error(language: str, text: str) -> str:
    """Why a text does not parse. Empty where it does, or where there is no parser."""
    try:
        if can_parse(language):
            PARSE[language](text)
    except Exception as error:  # each parser has exceptions of its own
        return brief(str(error)) or type(error).__name__
    return ""


def repeated_keys(language: str, text: str) -> list[str]:
    """Of a text that parses."""
    if language in ("json", "jsonl"):
        return repeated_json_keys(text.split("\n") if language == "jsonl" else [text])
    if language == "yaml" and can_parse(language):
        return repeated_yaml_keys(parse_yaml(text))
    return []


def new_program_fault(language: str, old: str, new: str) -> str:
    """What is broken in the new text, and was sound in the old. Empty if nothing is."""
    if language == "python" and parse_error(language, old):
        language = "python excerpt"
    if parse_error(language, old):  # mending it may bring lesser faults to light
        return ""
    if error := parse_error(language, new):
        return error
    keys = repeated_keys(language, new)
    added = sorted(set(keys) - set(repeated_keys(language, old))) if keys else []
    return f"the key {added[0]!r} is given twice" if added else ""


def repeated(items: Iterable[str]) -> list[str]:
    return [item for item, times in Counter(items).items() if times > 1]


def repeated_json_keys(documents: Iterable[str]) -> list[str]:
    keys = []

    def note(pairs: list[tuple[str, object]]) -> None:
        keys.extend(repeated(key for key, _ in pairs))

    for document in documents:
        if document.strip():
            json.loads(document, object_pairs_hook=note)
    return keys


def repeated_yaml_keys(nodes: list[Any]) -> list[str]:
    keys = []
    visited = set()  # an alias is the same node again
    while nodes:
        node = nodes.pop()
        if node.id == "scalar" or id(node) in visited:
            continue
        visited.add(id(node))
        if node.id == "mapping":
            keys += repeated(key.value for key, _ in node.value if key.id == "scalar")
            nodes += [value for _, value in node.value]
        else:
            nodes += node.value
    return keys
