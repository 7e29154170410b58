"""The guard that keeps a model's edit mere words. promptfoo runs a template, and with your keys."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from improve import Files, Refused
from improve_suite.base.data import parse_data

TAG = re.compile(r"\{\{.*?(?:\}\}|\Z)|\{%.*?(?:%\}|\Z)", re.DOTALL)
PLAIN_TAG = re.compile(
    r"""
      \{\{-? \s* (?P<shown>\w+) \s* -?\}\}                            # {{ name }}
    | \{%-? \s* (?:el)?if \s+ (?:not\s+)? (?P<tested>\w+) \s* -?%\}   # {% if name %}
    | \{%-? \s* (?:else|endif) \s* -?%\}
    """,
    re.VERBOSE,
)
# What makes promptfoo fetch or run something in the place of a text.
REFERENCE = re.compile(r"(?:file|portkey|langfuse|helicone)://\S*|^\s*exec:.*")
# promptfoo takes one line of its config for a path where the line has any of these.
LIKE_A_PATH = re.compile(r"[*/\\]|\..{2,3}$|\.(?:js|py|md|ts|j2|jsonl)(?::|$)")
SEPARATOR = re.compile(r"(?m)^\s*---\s*$")


def strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from strings_in([*value, *value.values()])
    elif isinstance(value, list):
        for item in value:
            yield from strings_in(item)


def found_in(text: str, pattern: re.Pattern[str]) -> set[str]:
    """In JSON or YAML, each string is a template by itself, once its escapes are undone."""
    texts = [text]
    with suppress(ValueError):
        texts += strings_in(parse_data(text))
    return {" ".join(found.split()) for each in texts for found in pattern.findall(each)}


def names_in(text: str) -> set[str]:
    """Every word in a template's tags, its variables among them."""
    return set(re.findall(r"\w+", " ".join(found_in(text, TAG))))


@dataclass(frozen=True)
class TemplateGuard:
    artifact: str  # its path
    is_in_config: bool
    allows_new_variables: bool

    def __call__(self, champion: Files, candidate: Files) -> None:
        (old,) = champion.values()
        (new,) = candidate.values()
        for tag in sorted(found_in(new, TAG) - found_in(old, TAG)):
            self.check_tag(tag, names_in(old))
        for reference in found_in(new, REFERENCE) - found_in(old, REFERENCE):
            raise Refused(f"brings in {reference[:60]}, which promptfoo would fetch or run")
        if self.artifact.endswith(".txt") and SEPARATOR.search(new) and not SEPARATOR.search(old):
            raise Refused("has a line of ---, at which promptfoo would cut the prompt in two")
        if self.is_in_config and looks_like_a_path(new) and not looks_like_a_path(old):
            raise Refused("is one line that promptfoo would take for a path; add a line break")

    def check_tag(self, tag: str, known: set[str]) -> None:
        plain = PLAIN_TAG.fullmatch(tag)
        if not plain or "env" in (plain["shown"], plain["tested"]):
            raise Refused(f"brings in the template code {tag[:60]}; keep to the tags that it has")
        name = plain["shown"] or plain["tested"]
        if name and name not in known and not self.allows_new_variables:
            raise Refused(f"brings in {tag}, which the prompt is not given (guard: variable)")


def looks_like_a_path(text: str) -> bool:
    return "\n" not in text and bool(LIKE_A_PATH.search(text))
