"""Reading a file of cases as people save it: JSON lines, a JSON array or CSV."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from improve import InputError, read_text
from improve_suite.cases.tables import Row, UnclosedQuote, read_rows

OWN_FIELDS = ("id", "input", "category")
LARGE = 1024 * 1024  # bytes; `read_text` is meant for artifacts, and refuses more
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
DELIMITERS = ",;\t|"
NO_DELIMITER = "\0"  # for a file of one column, where a comma is part of the input
END_OF_FILE = "\x1a"  # DOS programs write this last
FENCE = "```"
DECODER = json.JSONDecoder(strict=False)  # a tab inside a string is still a tab
GAP = re.compile(  # what may stand between two JSON cases
    r"""
    (?:
        [\s,]          # space and commas
      | [\ufeff\x1a]   # the marks at the start and end of a file, as where two files were joined
      | \#[^\n]*       # # a comment
      | //[^\n]*       # // a comment
    )*
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class Record:
    """The fields of one case, not yet checked, and the line where it starts."""

    line: int
    fields: dict[str, Any]


def error_at(path: Path, line: int, message: str) -> InputError:
    return InputError(f"{path}, line {line}: {message}")


def read_records(path: Path, variables: Collection[str] = ()) -> list[Record]:
    """Read a file in any of the formats. Raises InputError, with the line, where it is damaged."""
    text = read_any_size(path)
    opens_as_json = text.startswith(("{", "["), skip_gap(text, 0))
    if opens_as_json or path.suffix.lower() in JSON_SUFFIXES:
        return list(json_records(path, text))
    return list(csv_records(path, text, variables))


def read_any_size(path: Path) -> str:
    if not path.is_file() or path.stat().st_size <= LARGE:
        return read_text(path)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeError as error:
        raise InputError(f"{path} is over 1 MB and not in UTF-8. Save it as UTF-8.") from error


def skip_gap(text: str, at: int) -> int:
    gap = GAP.match(text, at)
    assert gap, "an empty gap matches too"
    return gap.end()


def json_records(path: Path, text: str) -> Iterator[Record]:
    """The objects in a text, whether they stand in an array or one after another."""
    at = skip_gap(text, 0)
    in_array = text.startswith("[", at)
    if in_array:
        at += 1
    line = 1
    counted_to = 0
    while True:
        at = skip_gap(text, at)
        line += text.count("\n", counted_to, at)
        counted_to = at
        if at == len(text):
            break
        if in_array and text[at] == "]":
            in_array = False
            at += 1
            continue
        try:
            value, at = DECODER.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            # Only a syntax error has a `msg`. The others come from huge numbers and deep nesting.
            cause = getattr(error, "msg", "too large").removesuffix(" at")
            raise error_at(path, line, f"the case is not valid JSON ({cause}). Mend it.") from error
        if not isinstance(value, dict):
            raise error_at(path, line, "this is no case. Write an object with `id` and `input`.")
        yield Record(line, {field_name(key): item for key, item in value.items()})
    if in_array:
        raise error_at(path, line, "the array is never closed. Check that the file is whole.")


def field_name(key: str) -> str:
    """Our own fields may be written in any letter case. The user's keep their spelling."""
    tidied = key.strip().lower()
    if tidied in OWN_FIELDS:
        return tidied
    return key


def csv_records(path: Path, text: str, variables: Collection[str]) -> Iterator[Record]:
    """The rows under the header. Empty rows and repeats of the header are passed over."""
    if not text.strip():
        return
    lines = text.rstrip(END_OF_FILE).split("\n")
    start, delimiter = find_header(path, lines, variables)
    if any(line.startswith(FENCE) for line in lines[:start]):  # as copied from a chat
        lines = "\n".join(lines).rstrip().removesuffix(FENCE).split("\n")
    (line, cells), *rows = table_rows(path, "\n".join(lines[start:]), delimiter, start + 1)
    header = lowercased(cells)
    for name in header:
        if name and header.count(name) > 1:
            raise error_at(path, line, f"two columns are named {name!r}. Rename one.")

    for line, cells in rows:
        if not any(cell.strip() for cell in cells) or lowercased(cells) == header:
            continue
        if any(cells[len(header) :]):
            remedy = f"Quote text that holds {delimiter!r}."
            raise error_at(path, line, f"there are more cells than columns. {remedy}")
        yield Record(line, by_column(header, cells))


def find_header(path: Path, lines: Sequence[str], variables: Collection[str]) -> tuple[int, str]:
    """The index of the first line that names `input` or a variable, and its delimiter.

    Titles above that line are passed over.
    """
    wanted = {"input", *lowercased(variables)}
    for index, line in enumerate(lines):
        for delimiter in sorted(DELIMITERS, key=line.count, reverse=True):
            with suppress(UnclosedQuote):
                names = lowercased(next(read_rows(line, delimiter)).cells)
                if not wanted.isdisjoint(names):
                    return index, delimiter if len(names) > 1 else NO_DELIMITER
        if not wanted.isdisjoint(lowercased(re.split(f'["{DELIMITERS}]', line))):
            remedy = "Quote each name by itself, or none."
            raise error_at(path, index + 1, f"the header's quotes join its columns. {remedy}")
    remedy = "Start with a header such as id,input,category."
    raise error_at(path, 1, f"there is no `input` column{nor_for(variables)}. {remedy}")


def nor_for(variables: Collection[str]) -> str:
    if not variables:
        return ""
    return f", nor any of the prompt's variables ({', '.join(variables)})"


def table_rows(
    path: Path, text: str, delimiter: str, line: int = 1, *, trim: bool = True
) -> list[Row]:
    try:
        return list(read_rows(text, delimiter, line, trim=trim))
    except UnclosedQuote as error:
        message = "a quoted cell is not closed properly. Check its quotes."
        raise error_at(path, error.line, message) from error


def lowercased(cells: Iterable[str]) -> list[str]:
    return [cell.strip().lower() for cell in cells]


def by_column(header: list[str], cells: list[str]) -> dict[str, str]:
    """A row's cells under their names. A short row is filled up, unless it lacks its input."""
    if "input" not in header[len(cells) :]:
        cells = cells + [""] * (len(header) - len(cells))
    return {name: cell for name, cell in zip(header, cells, strict=False) if name}
