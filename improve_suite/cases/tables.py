"""Cutting a table into rows and cells: CSV, TSV or Markdown.

The csv module cannot say whether a cell was quoted, and only a cell that was not is trimmed.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

QUOTED = r'"(?P<quoted>(?:[^"]++|"")*+)"'
MARKDOWN_RULE = re.compile(r"[ \t]*\|?(?:[ \t]*:?-+:?[ \t]*(?:\||$))+[ \t]*")  # |---|:-:|
MARKDOWN_BAR = re.compile(r"(?<!\\)\|")


class Row(NamedTuple):
    line: int  # where it starts
    cells: list[str]


class UnclosedQuote(ValueError):
    def __init__(self, line: int) -> None:
        self.line = line


def read_rows(text: str, delimiter: str, line: int = 1, *, trim: bool = True) -> Iterator[Row]:
    """The rows of a text that starts at this line. Raises UnclosedQuote."""
    lines = text.split("\n", 2)
    if delimiter == "|" and len(lines) > 1 and MARKDOWN_RULE.fullmatch(lines[1]):
        return markdown_rows(text, line)
    return delimited_rows(text, delimiter, line, trim)


def delimited_rows(text: str, delimiter: str, line: int, trim: bool) -> Iterator[Row]:
    mark = re.escape(delimiter)
    cell = re.compile(rf"(?:[ ]*{QUOTED}[ ]*|(?P<bare>[^{mark}\n]*))(?P<end>{mark}|\n|\Z)")
    row = Row(line, [])
    for match in cell.finditer(text):
        bare = match["bare"]
        if bare is None:
            row.cells.append(match["quoted"].replace('""', '"'))
        elif bare.lstrip(" ").startswith('"') and delimiter != "\t":
            # Most programs that write TSV quote nothing, so there it is part of the text.
            raise UnclosedQuote(row.line)
        else:
            row.cells.append(bare.strip() if trim else bare)
        line += match[0].count("\n")
        if match["end"] != delimiter:
            yield row
            row = Row(line, [])


def markdown_rows(text: str, first_line: int) -> Iterator[Row]:
    """Quotation marks are text here, and a bar within a cell is escaped."""
    for index, line in enumerate(text.split("\n")):
        is_rule = index == 1 or (MARKDOWN_RULE.fullmatch(line) and "---" in line)
        if not is_rule:
            cells = MARKDOWN_BAR.split(line.strip().removeprefix("|"))
            yield Row(first_line + index, [cell.strip().replace("\\|", "|") for cell in cells])
