"""Filling `{{field}}` in a text from a case's fields."""

import json
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

from improve_suite.base.text import as_text

VARIABLE = re.compile(
    r"""
    \{\{ (?P<third>\{)? \s*                                 # {{, or Mustache's {{{
    (?P<name> [^\W\d][\w-]* (?:[ ]\w[\w-]*)* )              # customer, or a column's title
    (?P<keys> (?:\.\w+)* )                                  # .address.city
    (?P<filters> (?:\s*\|\s*(?:dump|trim|lower|upper))* )   # | dump
    \s* \}\} (?(third)\})
    """,
    re.VERBOSE,
)
LOGIC = re.compile(
    r"""
      \{%.{0,200}?%\}                       # {% for item in items %}
    | \{\{\s*[#/]?[^\W\d][^{}:]{0,200}\}\}  # {{ items | join(", ") }}, {{#each items}}
    """,
    re.VERBOSE,
)
TEXT_FILTERS: dict[str, Callable[[str], str]] = {
    "trim": str.strip,
    "lower": str.lower,
    "upper": str.upper,
}


def variables_in(text: str) -> list[str]:
    """The names of a text's variables, each once."""
    return list(dict.fromkeys(match["name"] for match in VARIABLE.finditer(text)))


def logic_in(text: str) -> list[str]:
    """The template syntax that is more than a variable, and so is not filled."""
    return LOGIC.findall(VARIABLE.sub("", text))


def field_for(variable: str, fields: Collection[str]) -> str:
    """The field that a variable names, or "". CSV headers are lowercased, so that form fits too."""
    for name in (variable, variable.lower()):
        if name in fields:
            return name
    return ""


def fill(text: str, fields: Mapping[str, Any]) -> str:
    """Put each field in the place of its variable. What a field holds is never filled in turn."""

    def value_of(match: re.Match[str]) -> str:
        name = field_for(match["name"], fields)
        if not name:
            return match[0]
        value = fields[name]
        for key in match["keys"].split(".")[1:]:
            value = item_of(value, key)
        for applied in re.findall(r"\w+", match["filters"]):
            if applied == "dump":
                value = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
            elif value is not None:
                value = TEXT_FILTERS[applied](as_text(value))
        return "" if value is None else as_text(value)

    return VARIABLE.sub(value_of, text)


def item_of(value: object, key: str) -> object:
    if isinstance(value, Mapping):
        return value.get(key)
    if isinstance(value, list) and key.isdecimal() and int(key) < len(value):
        return value[int(key)]
    return None
