"""Test cases, and the checks that each must pass when it is loaded."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from improve import InputError
from improve_suite.base.templates import field_for
from improve_suite.base.text import as_text
from improve_suite.cases.records import OWN_FIELDS, Record, error_at, nor_for, read_records

ANSWER_FIELD = re.compile(
    r"""
      expect     # expected
    | answer     # correct_answer
    | output     # good_output
    | label      # labels
    | target     # target_text
    | reference  # references
    | gold       # golden
    | ideal      # ideal_reply
    | solution   # solutions
    | truth      # ground_truth
    | want       # wanted
    """,
    re.VERBOSE | re.IGNORECASE,
)
LONE_SURROGATE = re.compile(r"[\ud800-\udfff]")


@dataclass(frozen=True)
class Case:
    id: str
    input: str
    category: str
    fields: Mapping[str, Any]  # what an assertion's second argument gets
    variables: tuple[str, ...] = ()  # the fields that fill a template
    expected: tuple[str, ...] = ()  # answers that are in no field

    @property
    def inputs(self) -> list[str]:
        """Each text that the model is given."""
        return [self.input, *(as_text(self.fields[name]) for name in self.variables)]

    @property
    def given(self) -> str:
        """All that the model is given, as one text."""
        lines = [f"{name}: {as_text(self.fields[name])}" for name in self.variables]
        if self.input:
            lines.append(self.input)
        return "\n".join(lines)

    @property
    def extras(self) -> dict[str, Any]:
        """The fields that the model is not given, such as an expected answer."""
        known = (*OWN_FIELDS, *self.variables)
        return {name: value for name, value in self.fields.items() if name not in known}


def load_cases(path: Path, variables: Sequence[str] = ()) -> list[Case]:
    """Read JSON lines, a JSON array or CSV. Raises InputError, with the line, at a bad case.

    A case that has one of the prompt's `variables` needs no input.
    """
    records = read_records(path, variables)
    if not records:
        example = '{"id": "first", "input": "Hello"}'
        raise InputError(f"{path} has no cases. Add lines such as {example}.")
    return to_cases(path, records, variables)


def to_cases(path: Path, records: list[Record], variables: Sequence[str]) -> list[Case]:
    if not any("id" in record.fields for record in records):
        records = numbered(records)

    cases = []
    line_of_id: dict[str, int] = {}
    spellings: dict[str, str] = {}  # "Billing" and "billing" are one category
    for record in records:
        case = to_case(path, record, variables)
        if case.id in line_of_id:
            message = f"the id {case.id!r} repeats line {line_of_id[case.id]}. Rename one."
            raise error_at(path, record.line, message)
        line_of_id[case.id] = record.line
        first_spelling = spellings.setdefault(case.category.casefold(), case.category)
        cases.append(replace(case, category=first_spelling))
    return cases


def numbered(records: list[Record]) -> list[Record]:
    return [
        Record(record.line, {"id": str(number), **record.fields})
        for number, record in enumerate(records, 1)
    ]


def to_case(path: Path, record: Record, variables: Sequence[str]) -> Case:
    fields = record.fields
    if fields.get("id") in (None, ""):
        raise error_at(path, record.line, "the case has no `id`. Give every case one, or none.")
    named = dict.fromkeys(field_for(variable, fields) for variable in variables)
    filling = tuple(name for name in named if name not in ("", "input"))
    if fields.get("input") is None and not filling:
        raise error_at(path, record.line, f"the case has no `input`{nor_for(variables)}. Add one.")
    if LONE_SURROGATE.search(as_text(fields)):
        raise error_at(path, record.line, "an escape is half of a character. Mend or remove it.")
    category = text_of(fields, "category").strip()
    return Case(text_of(fields, "id"), text_of(fields, "input"), category, fields, filling)


def text_of(fields: Mapping[str, Any], name: str) -> str:
    if fields.get(name) is None:
        return ""
    return as_text(fields[name])
