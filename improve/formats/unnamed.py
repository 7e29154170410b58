"""The format of a text that has no name, such as what comes on standard input."""

from __future__ import annotations

import ast
import re
import textwrap
from functools import lru_cache

from improve.formats.programs import can_parse, parse_error, python_tree

INTERPRETERS = {"python": ".py", "node": ".js", r"\b(?:ba)?sh\b": ".sh", "": ".zsh"}
# What only one format opens with, or has on a line of its own.
SIGNS = {
    ".html": r"(?i)\A\s*<(?:!doctype html|(?:html|body|div|p|section|h\d|ul)\b[\s\S]*>\s*\Z)",
    ".xml": r"\A\s*<\?xml|\A\s*<([\w:-]+)[\s\S]*</\1>\s*\Z",
    ".srt": r"\A\s*(?:WEBVTT|\d+\n[\d:,.]+ --> )",
    ".po": r'\A(?:#.*\n|\n)*msg(?:id|ctxt) "',
}
MARKUP_SIGNS = {
    ".tex": r"^\s*\\(?:documentclass|begin|(?:sub)*section|chapter)\b|\\(?:cite|ref|emph)\{",
    ".rst": r"^\s*\.\. (?:[\w-]+::|_.+:)|:\w+:`|`__?\s",
    ".org": r"(?i)^\s*#\+(?:title:|begin_)",
    ".typ": r"^#(?:set|let|show|import) ",
    ".adoc": r"\A= \S|^\[source,|^:[\w-]+:(?: |$)",
    ".md": r"^#{1,6} \S|\]\(\S+\)|\A---\n|\*\*\w|^\|.*\|$",
}
# A text is in one of these languages if it looks so, and also parses.
PROGRAM_SIGNS = [
    ("json", ".json", r"\A\s*[\[{]"),
    ("jsonl", ".jsonl", r"\A\s*\{"),
    ("toml", ".toml", r"^\[[\w.\[\]\"-]+\]\s*\n[\s\S]*="),
    ("javascript", ".js", r"^\s*(?:const|let|var|function|import|export|class|return)\b.*[;{=]"),
    ("typescript", ".ts", r"^\s*(?:const|let|function|import|export|interface|type)\b.*[;{=]"),
    ("shell", ".sh", r"^\s*(?:fi|done|esac|set -\w+.*|export \w+=.*)$"),
    # The headers of a letter parse as YAML too, but they have capitals, and nothing nests in them.
    ("yaml", ".yaml", r"\A(?:\s*(?:#.*|---)\n)*\s*(?:(?:- )?[a-z_][\w.-]*:\s|\w+:\n +[\w-]+:\s)"),
]
CODE_LINE = r"[;{}]\s*$"


def is_python(text: str) -> bool:
    """One word, or "Note: this", parses too, so there must be a statement that does something."""
    tree = python_tree(textwrap.dedent(text))
    for node in tree.body if tree else []:
        is_a_label = isinstance(node, ast.AnnAssign) and not node.value
        is_words = isinstance(node, ast.Expr) and not re.search(r"\w\(", text)
        if not is_a_label and not is_words:
            return True
    return False


def program_suffix(text: str) -> str:
    for language, suffix, sign in PROGRAM_SIGNS:
        if language == "javascript" and is_python(text):
            return ".py"
        if not re.search(sign, text, re.MULTILINE):
            continue
        has_a_body = language == "yaml" and re.match(r"---\n[\s\S]*?\n---\n", text)
        is_front_matter = has_a_body and not re.match(sign, text[has_a_body.end() :], re.MULTILINE)
        if can_parse(language) and not parse_error(language, text) and not is_front_matter:
            return suffix
    return ""


@lru_cache(maxsize=8)
def suffix_for(text: str) -> str:
    """The suffix that a file with this text would have, such as ".yaml", or else ".txt"."""
    text = text.replace("\r\n", "\n")
    if text.startswith("#!"):
        first = text.partition("\n")[0]
        return next(suffix for name, suffix in INTERPRETERS.items() if re.search(name, first))
    for suffix, sign in SIGNS.items():
        if re.search(sign, text):
            return suffix
    if suffix := program_suffix(text):
        return suffix
    if re.search(r"(?m)^[ ]*```", text):  # whose code may be in any of the others
        return ".md"
    lines = [line for line in text.split("\n") if line.strip()]
    is_like_c = 2 * sum(bool(re.search(CODE_LINE, line)) for line in lines) > len(lines) > 2
    for suffix, sign in MARKUP_SIGNS.items():
        if re.search(sign, text, re.MULTILINE) and (suffix in (".tex", ".typ") or not is_like_c):
            return suffix
    return ".c" if is_like_c else ".txt"
