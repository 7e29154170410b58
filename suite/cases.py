"""Test cases: reading them as people save them, and holding some out."""

import csv
import hashlib
import io
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from improve import InputError, read_text

FEWEST_HELD_OUT = 5  # five wins of five is the least that a sign test can tell from chance at 5%
LARGE = 1024 * 1024  # bytes; `read_text` is meant for artifacts, and refuses more
OWN_FIELDS = ("id", "input", "category")
DELIMITERS = ",;\t|"
DECODER = json.JSONDecoder(strict=False)  # a tab inside a string is still a tab
GAP = re.compile(r"(?:[\s,\ufeff\x1a]|(?:#|//)[^\n]*)*")  # between cases: space, commas and comments

Records = Iterator[tuple[int, Any]]  # each with its line number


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
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def read_cases_file(path: Path) -> str:
    if not path.is_file() or path.stat().st_size <= LARGE:
        return read_text(path)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeError as error:
        raise InputError(f"{path} is over 1 MB and not in UTF-8. Save it as UTF-8.") from error


def load_cases(path: Path) -> list[Case]:
    """Read JSON lines, a JSON array or CSV. Raises InputError, with the line number, at the first bad case."""
    text = read_cases_file(path)
    is_json = text[skip(text, 0) :].startswith(("{", "[")) or path.suffix.lower() in (".json", ".jsonl", ".ndjson")
    records = [(line, named(path, line, record)) for line, record in (json_records if is_json else rows)(path, text)]
    if not records:
        raise InputError(f'{path} has no cases. Add lines such as {{"id": "first", "input": "Hello"}}.')
    numbered = not any("id" in fields for _, fields in records)
    cases: list[Case] = []
    first_seen: dict[str, int] = {}
    spellings: dict[str, str] = {}  # "Billing" and "billing" are one category
    for number, (line, fields) in enumerate(records, 1):
        fields = {"id": str(number), **fields} if numbered else fields
        if fields.get("id") in (None, ""):
            raise InputError(f"{path}, line {line}: the case has no `id`. Give every case one, or none.")
        if fields.get("input") is None:
            raise InputError(f"{path}, line {line}: the case has no `input`. Add one.")
        category = "" if fields.get("category") is None else as_text(fields["category"]).strip()
        category = spellings.setdefault(category.casefold(), category)
        case = Case(as_text(fields["id"]), as_text(fields["input"]), category, fields)
        if re.search(r"[\ud800-\udfff]", json.dumps(fields, ensure_ascii=False)):
            raise InputError(f"{path}, line {line}: an escape is half of a character. Mend or remove it.")
        if case.id in first_seen:
            raise InputError(f"{path}, line {line}: the id {case.id!r} repeats line {first_seen[case.id]}. Rename one.")
        first_seen[case.id] = line
        cases.append(case)
    return cases


def named(path: Path, line: int, record: Any) -> dict[str, Any]:
    if not isinstance(record, dict):
        raise InputError(f"{path}, line {line}: this is no case. Write an object with `id` and `input`.")
    return {(own if (own := name.strip().lower()) in OWN_FIELDS else name): value for name, value in record.items()}


def skip(text: str, at: int) -> int:
    gap = GAP.match(text, at)
    return gap.end() if gap else at


def json_records(path: Path, text: str) -> Records:
    at = skip(text, 0)
    if in_array := text.startswith("[", at):
        at += 1
    line, counted = 1, 0
    while True:
        at = skip(text, at)
        line, counted = line + text.count("\n", counted, at), at
        if in_array and text.startswith("]", at):
            in_array, at = False, at + 1
        elif at < len(text):
            try:
                record, at = DECODER.raw_decode(text, at)
            except (ValueError, RecursionError) as error:
                cause = getattr(error, "msg", "too large").removesuffix(" at")
                raise InputError(f"{path}, line {line}: the case is not valid JSON ({cause}). Mend it.") from error
            yield line, record
        elif in_array:
            raise InputError(f"{path}, line {line}: the array is never closed. Check that the file is whole.")
        else:
            return


def find_header(path: Path, lines: Sequence[str]) -> tuple[int, str]:
    """The first line that names an `input` column, and its delimiter. Titles above it are passed over."""
    for index, line in enumerate(lines):
        for delimiter in sorted(DELIMITERS, key=lambda mark: -line.count(mark)):
            if "input" in (name.strip().strip('"').lower() for name in line.split(delimiter)):
                return index, delimiter if delimiter in line else "\0"  # one column: a comma is part of the input
    raise InputError(f"{path}, line 1: there is no `input` column. Start with a header such as id,input,category.")


def rows(path: Path, text: str) -> Records:
    if not text.strip():
        return
    lines = io.StringIO(text.rstrip("\x1a")).readlines()
    start, delimiter = find_header(path, lines)
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    header: list[str] = []
    line = start + 1
    try:
        for cells in reader:
            names = [cell.strip().lower() for cell in cells]
            if not header:
                header = names
                if twice := [name for name in header if name and header.count(name) > 1]:
                    raise InputError(f"{path}, line {line}: two columns are named {twice[0]!r}. Rename one.")
            elif any(names) and names != header:
                if any(names[len(header) :]):
                    raise InputError(
                        f"{path}, line {line}: there are more cells than columns. Quote text that holds {delimiter!r}."
                    )
                if len(cells) > header.index("input"):
                    cells += [""] * (len(header) - len(cells))
                yield line, {name: cell.strip() for name, cell in zip(header, cells, strict=False) if name}
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: a quoted cell is not closed properly. Check its quotes.") from error


def split(cases: Sequence[Case], share: float, seed: int) -> tuple[list[Case], list[Case]]:
    """The cases to climb on, and those held out: a like share of each category, or none where they would be too few.

    The order of the file plays no part, and every category of two or more keeps a case to climb on.
    """

    def shuffled(text: str) -> bytes:
        return hashlib.sha256(f"{seed} {text}".encode()).digest()

    # Cases with one input stay on one side, or the mutator would see a held-out input under another id.
    twins: dict[str, list[Case]] = defaultdict(list)
    for case in sorted(cases, key=lambda case: shuffled(case.id)):
        twins[case.input or case.id].append(case)
    categories: dict[str, list[list[Case]]] = defaultdict(list)
    sizes = Counter(group[0].category for group in twins.values())
    for group in twins.values():  # categories of one case cannot be split, so they are pooled
        categories[group[0].category if sizes[group[0].category] > 1 else ""].append(group)
    # Each spare group takes its turn at the share of its category that would be held out with it.
    turns = [
        ((rank + 0.5) / len(groups), shuffled(category), group)
        for category, groups in categories.items()
        for rank, group in enumerate(groups[1:])
    ]
    held: set[str] = set()
    for _, _, group in sorted(turns, key=lambda turn: turn[:2]):
        if len(held) + len(group) <= round(share * len(cases)):
            held |= {case.id for case in group}
    if len(held) < FEWEST_HELD_OUT:
        return list(cases), []
    return [case for case in cases if case.id not in held], [case for case in cases if case.id in held]
