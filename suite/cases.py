"""Test cases, and the checks that each must pass when it is loaded."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from improve import InputError

from .records import OWN_FIELDS, Record, error_at, read_records

LONE_SURROGATE = re.compile(r"[\ud800-\udfff]")


@dataclass(frozen=True)
class Case:
    id: str
    input: str
    category: str
    fields: Mapping[str, Any]  # what an assertion's second argument gets

    @property
    def extras(self) -> dict[str, Any]:
        """The fields that the user added, such as an expected answer."""
        return {name: value for name, value in self.fields.items() if name not in OWN_FIELDS}


def as_text(value: object) -> str:
    """A string as it is, and any other value as JSON."""
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False)


def load_cases(path: Path) -> list[Case]:
    """Read JSON lines, a JSON array or CSV. Raises InputError, with the line, at a bad case."""
    records = read_records(path)
    if not records:
        example = '{"id": "first", "input": "Hello"}'
        raise InputError(f"{path} has no cases. Add lines such as {example}.")
    if not any("id" in record.fields for record in records):
        records = numbered(records)

    cases = []
    line_of_id: dict[str, int] = {}
    spellings: dict[str, str] = {}  # "Billing" and "billing" are one category
    for record in records:
        case = to_case(path, record)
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


def to_case(path: Path, record: Record) -> Case:
    fields = record.fields
    if fields.get("id") in (None, ""):
        raise error_at(path, record.line, "the case has no `id`. Give every case one, or none.")
    if fields.get("input") is None:
        raise error_at(path, record.line, "the case has no `input`. Add one.")
    if LONE_SURROGATE.search(as_text(fields)):
        raise error_at(path, record.line, "an escape is half of a character. Mend or remove it.")
    category = ""
    if fields.get("category") is not None:
        category = as_text(fields["category"]).strip()
    return Case(as_text(fields["id"]), as_text(fields["input"]), category, fields)
