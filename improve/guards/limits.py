"""Telling the mutator what the guards protect in a file, so that it wastes no candidate."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from improve.base.safe_text import brief
from improve.formats.fences import fenced_off
from improve.formats.programs import can_parse
from improve.formats.reading import READERS, read_as
from improve.formats.templates import Format, variables_in
from improve.guards.facts import quotations_in

MOST_EXAMPLES = 8


def examples(found: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(found))
    shown = ", ".join(f'"{brief(text, 60)}"' for text in distinct[:MOST_EXAMPLES])
    return f"{shown} and more" if len(distinct) > MOST_EXAMPLES else shown


def limits(
    kind: Format, text: str, protect: Sequence[re.Pattern[str]]
) -> Iterator[tuple[str, str]]:
    """Each guard that has something to protect in this text, with a sentence that says what."""
    protected = examples(match[0] for pattern in protect for match in pattern.finditer(text))
    if protected:
        yield "protect", f"The author protects this text, so keep each use exactly: {protected}."

    fences = examples(
        text[start:end].split("\n")[0] for start, end in fenced_off(kind.language, text)
    )
    if fences:
        yield "protect", f"Change nothing in a part that is fenced off by a comment: {fences}."

    found = variables_in(text, sorted(kind.syntaxes))
    variables = examples(found[variable][0] for variable in found if variable in kind.variables)
    if variables:
        yield "variable", f"Keep these template variables, and add no others: {variables}."

    reading = read_as(kind.language, text)
    if reading.commands:
        yield "command", "Do not reword code or commands. One may be moved or cut whole."
    if quotations_in(reading):
        yield "quotation", "Do not reword a quotation. One may be moved or cut whole."
    if reading.front_matter:
        yield "front-matter", "Leave the front matter as it is."
    if kind.language in READERS and kind.language != "plain":
        reader = READERS[kind.language]
        yield "syntax", f"The file must stay valid {reader.title}. {reader.advice}".strip()
    elif can_parse(kind.language):
        yield "syntax", f"The file must still parse as {kind.language}."
