"""A file's template variables."""

from __future__ import annotations

import ast
import re
import string
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from improve.formats.programs import CONFIGURATION, PROGRAMS, python_tree
from improve.formats.reading import TEMPLATE_SUFFIXES, language_of, read_as
from improve.text.patterns import LETTER, TEMPLATE_SYNTAXES, without_phrases, words

JINJA_BLOCKS = words("if for block macro raw with filter call unless")


def is_format_string(text: str) -> bool:
    """Whether `str.format` could fill a text in."""
    try:
        fields = [name for _, name, _, _ in string.Formatter().parse(text) if name]
    except ValueError:
        return False
    return all(re.fullmatch(r"\w[\w.\[\]-]*", name) for name in fields)


def unbalanced_blocks(text: str) -> set[str]:
    """The blocks of a Jinja, Liquid or Handlebars template that open and close unequally often."""
    tags = Counter(re.findall(r"\{%[-+]?\s*(\w+)", text))
    blocks = {*JINJA_BLOCKS, *(name.removeprefix("end") for name in tags if name.startswith("end"))}
    unbalanced = {name for name in blocks if tags[name] != tags[f"end{name}"]}
    opened = Counter(re.findall(r"\{\{\s*[#^]\s*(\w+)", text))
    closed = Counter(re.findall(r"\{\{\s*/\s*(\w+)", text))
    unbalanced |= {*(opened - closed), *(closed - opened)}
    if text.count("{%") != text.count("%}"):
        unbalanced.add("{%")
    if text.count("{{") > text.count("}}"):
        unbalanced.add("{{")
    return unbalanced


# In markup these are more often a shell's, a formula's, a wiki's or bold type.
PLAIN_SYNTAXES = {"dollar", "printf", "brackets", "underscores"}
UNMISTAKABLE_SYNTAXES = {"mustache", "jinja", "erb"}


class Variable(NamedTuple):
    syntax: str
    name: str  # empty where it goes by its position, as %s does


def variables_in(text: str, syntaxes: Iterable[str]) -> dict[Variable, list[str]]:
    """Each template variable, and how it is written wherever it occurs."""
    found = defaultdict(list)
    for syntax in syntaxes:
        for match in re.finditer(TEMPLATE_SYNTAXES[syntax], text):
            # ${NAME} and $NAME are the same variable.
            name = "".join(without_phrases(match["name"]).split())
            variable = Variable(syntax.removeprefix("braced "), name)
            found[variable].append(match[0])
    return found


def template_strings(program: str) -> list[str]:
    """The strings of a Python program that are filled in somewhere else, if at all."""
    tree = python_tree(program)
    nodes = list(ast.walk(tree)) if tree else []
    filled_here: list[ast.AST] = []
    for node in nodes:
        if isinstance(node, ast.JoinedStr):  # f"{x}"
            filled_here += node.values
        elif isinstance(node, ast.Attribute | ast.Expr):  # "{x}".format(...), or a docstring
            filled_here.append(node.value)
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod):  # "%s" % x
            filled_here.append(node.left)
    skipped = set(filled_here)
    constants = [node for node in nodes if isinstance(node, ast.Constant) and node not in skipped]
    return [node.value for node in constants if isinstance(node.value, str)]


@dataclass(frozen=True)
class Format:
    """What kind of text a file is. It is decided once, from its name and its original."""

    language: str
    syntaxes: Collection[str]  # of its template variables
    variables: Collection[Variable]

    @classmethod
    def of(cls, path: str, original: str) -> Format:
        language = language_of(path, original)
        found = template_variables(path, language, original)
        syntaxes = {variable.syntax for variable in found}
        if "dollar" in syntaxes:
            syntaxes.add("braced dollar")
        return cls(language, syntaxes, found)

    @property
    def is_prose(self) -> bool:
        return self.language not in PROGRAMS


def template_variables(path: str, language: str, text: str) -> set[Variable]:
    every = set(TEMPLATE_SYNTAXES)
    is_named_so = path.lower().endswith(TEMPLATE_SUFFIXES) or re.search("(?i)prompt|template", path)
    if language in PROGRAMS or language == "latex":
        syntaxes = set(UNMISTAKABLE_SYNTAXES) if is_named_so else set()
        if language == "python":
            text = "\n".join(template_strings(text))
            syntaxes = {*UNMISTAKABLE_SYNTAXES, "format", "printf"}
        elif language in CONFIGURATION:
            syntaxes = {*UNMISTAKABLE_SYNTAXES, "format", "braced dollar"}
        # Here a field with no name is as likely an empty dict, or a count in a regular expression.
        return {found for found in variables_in(text, syntaxes) if LETTER.search(found.name)}

    reading = read_as(language, text)
    takes_any = language == "plain" or is_named_so
    found = set(variables_in(reading.prose, every if takes_any else every - PLAIN_SYNTAXES))
    # In a template, variables are filled in within its code and its tags too.
    elsewhere = {variable.syntax for variable in found} - PLAIN_SYNTAXES
    if takes_any or language == "html":
        elsewhere |= {*UNMISTAKABLE_SYNTAXES, "format", "merge tag"}
    if language == "html":
        elsewhere.discard("format")  # or it would find them in a style sheet
    return found | {variable for variable in variables_in(text, elsewhere) if variable.name}
