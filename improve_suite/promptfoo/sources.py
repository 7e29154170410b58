"""Tests as they are written: in the config, in JSON, JSON lines or YAML, or in CSV."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from improve import InputError
from improve_suite.cases.records import error_at, json_records, read_any_size, table_rows
from improve_suite.promptfoo.references import (
    DATA_SUFFIXES,
    SCHEME,
    as_list,
    as_object,
    path_of,
    paths_of,
    read_data,
)

Test = dict[str, Any]

# A cell that opens with one of these is an assertion of that type. Any other is a text to equal.
TYPES = """
    agent-rubric answer-relevance bleu classifier contains contains-all contains-any contains-html
    contains-json contains-sql contains-xml context-faithfulness context-recall context-relevance
    conversation-relevance cost equals factuality finish-reason g-eval gleu guardrails icontains
    icontains-all icontains-any is-html is-json is-refusal is-sql is-valid-function-call
    is-valid-openai-function-call is-valid-openai-tools-call is-xml javascript latency levenshtein
    llm-rubric meteor model-graded-closedqa model-graded-factuality moderation perplexity
    perplexity-score pi python regex rouge-l rouge-n rouge-s ruby search-rubric similar skill-used
    starts-with tool-call-f1 trace-error-spans trace-span-count trace-span-duration trajectory
    webhook word-count
"""
CELL = re.compile(
    rf"""
    (?P<type> (?:not-)? (?:{"|".join(TYPES.split())}) )   # not-contains
    (?: \( (?P<threshold>\d+(?:\.\d+)?) \) )?             # (0.8)
    (?: : (?P<value>.*) )?                                # : Paris
    """,
    re.VERBOSE | re.DOTALL,
)
SHORT_TYPES = {"fn": "javascript", "eval": "javascript", "grade": "llm-rubric"}
SCRIPT = re.compile(rf"{SCHEME}.*\.(?:(?P<python>py)|[cm]?[jt]s)(?::[\w.]+)?")
CELL_DISTANCE = 0.75  # promptfoo's threshold for levenshtein in a cell


def read_default_test(written: Any, base: Path) -> Test:
    if isinstance(written, str):
        written = read_data(path_of(written, base))
    return dict(as_object(written, "defaultTest"))


def read_tests(written: Any, base: Path, unsupported: Callable[[str], None]) -> Iterator[Test]:
    for item in as_list(written):
        if isinstance(item, dict) and "path" in item:
            unsupported(f"the tests that {item['path']} makes")
        elif not isinstance(item, str):
            yield as_object(item, "A test")
        elif "://" in item.removeprefix(SCHEME):
            unsupported(f"the tests at {item.partition('?')[0]}")
        elif SCRIPT.fullmatch(SCHEME + item):
            unsupported(f"the tests that {item} makes")
        else:
            for path in paths_of(item, base):
                yield from tests_in(path, unsupported)


def tests_in(path: Path, unsupported: Callable[[str], None]) -> Iterator[Test]:
    suffix = path.suffix.lower()
    if suffix == ".csv":
        yield from csv_tests(path)
    elif suffix == ".jsonl":
        yield from (record.fields for record in json_records(path, read_any_size(path)))
    elif suffix in DATA_SUFFIXES:
        yield from (as_object(item, f"{path}: a test") for item in as_list(read_data(path)))
    else:
        unsupported(f"the tests in {path.name}")


def csv_tests(path: Path) -> Iterator[Test]:
    """Cells keep their spaces and headers their capitals, as they do for promptfoo."""
    delimiter = os.environ.get("PROMPTFOO_CSV_DELIMITER") or ","
    rows = table_rows(path, read_any_size(path), delimiter, trim=False)
    rows = [row for row in rows if any(cell.strip() for cell in row.cells)]
    if len(rows) < 2:
        raise InputError(f"{path} has no tests. Give it a header, and a row for each test.")
    header = [name.strip() for name in rows[0].cells]
    if len(header) == 1 and re.search(r"[;\t|]", header[0]):
        remedy = "Save it with commas, or set PROMPTFOO_CSV_DELIMITER."
        raise error_at(path, rows[0].line, f"the columns are not parted by {delimiter!r}. {remedy}")
    for line, cells in rows[1:]:
        if any(cell.startswith("__expected") for cell in cells):
            raise error_at(path, line, "this is a header. Remove the lines above it.")
        if len(cells) != len(header):
            counts = f"there are {len(cells)} cells, and {len(header)} in line {rows[0].line}"
            remedy = f"Start with the header, and quote text that holds {delimiter!r}."
            raise error_at(path, line, f"{counts}. {remedy}")
        try:
            yield row_test(dict(zip(header, cells, strict=True)))
        except InputError as error:
            raise error_at(path, line, str(error)) from error


def row_test(row: Mapping[str, str]) -> Test:
    """A column whose name opens with two underscores is no variable."""
    test: Test = {"vars": {}, "assert": [], "metadata": {}}
    for name, cell in row.items():
        if not name.startswith("__"):
            test["vars"][name] = cell
        elif not cell.strip() or name in ("__description", "__metric"):
            continue
        elif name.startswith("__expected"):
            test["assert"].append({**cell_assertion(cell.strip()), "metric": row.get("__metric")})
        elif name.startswith("__metadata"):
            test["metadata"][name.removeprefix("__metadata:")] = cell
        elif name == "__threshold":
            test["threshold"] = to_number(cell)
        else:
            test[name] = cell  # to be named as unsupported
    return test


def to_number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError as error:
        raise InputError(f"the threshold {cell!r} is no number. Write one such as 0.5.") from error


def cell_assertion(cell: str) -> dict[str, Any]:
    prefix, colon, rest = cell.partition(":")
    if colon and prefix in SHORT_TYPES:
        return {"type": SHORT_TYPES[prefix], "value": rest.strip()}
    if script := SCRIPT.fullmatch(cell):
        return {"type": "python" if script["python"] else "javascript", "value": cell}
    match = CELL.fullmatch(cell)
    if not match:
        return {"type": "equals", "value": cell}
    assertion = {"type": match["type"], "value": match["value"] and match["value"].strip()}
    if match["threshold"]:
        assertion["threshold"] = float(match["threshold"])
    elif match["type"].endswith("levenshtein"):
        assertion["threshold"] = CELL_DISTANCE
    return assertion
