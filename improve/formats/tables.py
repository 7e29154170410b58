"""Tables of values with a comma, a semicolon or a tab between them."""

from __future__ import annotations

import csv
import io

from improve.formats.parts import Kind, Part, Reader, Rule, scan


def table_errors(text: str) -> list[str]:
    delimiter = max(",;\t", key=text.partition("\n")[0].count)
    try:
        rows = csv.reader(io.StringIO(text), delimiter=delimiter, strict=True)
        widths = [len(row) for row in rows if row]
    except csv.Error as error:
        return [f"a quoted cell is broken: {error}"]
    return [f"a row has {n} cells, and the first has {widths[0]}" for n in widths if n != widths[0]]


TABLE = Reader(
    "CSV",
    "csv tsv",
    lambda text: [Part(0, len(text), Kind.APART), *scan(text, Rule(Kind.MARK, '"'))],
    table_errors,
    advice="Keep each row's cells, and put a cell that has the delimiter in double quotes.",
    wraps=False,
)
