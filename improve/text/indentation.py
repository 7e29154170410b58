"""Fitting a replacement to the indentation of the passage that it replaces."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence

from improve.base.errors import EditError
from improve.text.merging import merged
from improve.text.patterns import leading_space, trailing_space
from improve.text.spans import Span

SPACES_IN_A_TAB = 4


def refit(text: str, span: Span, find: str, new: str) -> tuple[Span, str]:
    """Fit a replacement to a loosely matched span: its wording, indentation and end spaces."""
    line_start = text.rfind("\n", 0, span.start) + 1
    opens_line = not text[line_start : span.start].strip()
    quoted_lead = leading_space(find)
    quoted_tail = trailing_space(find)
    new_lead = leading_space(new)
    found = text[line_start : span.end]
    passage = text[span.start : span.end].replace("\r\n", "\n")
    new = merged(passage, reindent(find, find, found), reindent(new, find, found))

    # The span leaves out the white space at the quote's ends. Where the replacement ends with the
    # same, the text's own stays. Where it does not, the edit meant that to go.
    end = span.end
    if new.endswith(quoted_tail):
        new = new.removesuffix(quoted_tail)
    else:
        end = skip_space(text, end, line_ends=quoted_tail.count("\n"))

    if opens_line and (new.strip() or "\n" in quoted_lead + quoted_tail):
        for _ in range(quoted_lead.count("\n")):
            line_start = len(text[:line_start].removesuffix("\n").removesuffix("\r"))
        return Span(line_start, end), new

    start = span.start
    if quoted_lead and not opens_line:
        start = len(text[:start].rstrip())
    if new.strip():
        new = new_lead + new.lstrip()
    return Span(start, end), new


def skip_space(text: str, at: int, line_ends: int) -> int:
    """The offset after any spaces, and then after at most so many line ends."""
    space = re.compile(rf"[^\S\r\n]*(?:\r?\n){{0,{line_ends}}}").match(text, at)
    return space.end() if space else at


def indents_of(text: str) -> list[str]:
    return [leading_space(line) for line in text.split("\n") if line.strip()]


def reindent(new: str, find: str, found: str) -> str:
    """Indent a replacement as the text is indented, where the quote was indented otherwise."""
    quoted = indents_of(find)
    actual = indents_of(found)
    wanted = indents_of(new)
    line_for_line = len(quoted) == len(actual)
    if line_for_line and wanted == quoted:
        indents = actual
    elif line_for_line and is_flattened(quoted, actual):
        raise EditError(
            "`find` has lost the indentation between its lines; copy them as they stand"
        )
    else:
        mapping = IndentMapping(quoted, actual, new)
        indents = [mapping.translate(indent) for indent in wanted]

    remaining = iter(indents)
    lines = []
    for line in new.split("\n"):
        if line.strip():
            line = next(remaining) + line.lstrip()
        lines.append(line)
    return "\n".join(lines)


def is_flattened(quoted: Sequence[str], actual: Sequence[str]) -> bool:
    """Whether, after the first line, one indent of the quote stands for several in the text."""
    pairs = set(zip(quoted[1:], actual[1:], strict=True))
    return len(pairs) > len(set(quoted[1:]))


class IndentMapping:
    """How the indents of a quote relate to those of the text."""

    def __init__(self, quoted: Sequence[str], actual: Sequence[str], new: str) -> None:
        self.quoted = quoted
        self.actual = actual
        self.levels = {quoted[0]: actual[0]}
        if len(quoted) == len(actual):
            self.levels = dict(zip(quoted, actual, strict=True))

        # The width of one step of indentation, on each side.
        self.quoted_step = self.actual_step = 1
        if "\t" in "".join(actual) and "\t" not in "".join(quoted) + new:
            self.quoted_step = SPACES_IN_A_TAB
        widths = sorted((len(theirs), len(ours)) for theirs, ours in self.levels.items())
        for (quoted_low, actual_low), (quoted_high, actual_high) in itertools.pairwise(widths):
            if quoted_high > quoted_low and actual_high > actual_low:
                self.quoted_step = quoted_high - quoted_low
                self.actual_step = actual_high - actual_low

    def scale(self, width: int) -> int:
        return width * self.actual_step // self.quoted_step

    def translate(self, indent: str) -> str:
        """The text's indent for a line that the replacement indents like this."""
        enclosing = [level for level in self.levels if indent.startswith(level)]
        if not enclosing:  # further out than anything quoted
            outdent = self.scale(len(self.quoted[0]) - len(indent))
            return self.actual[0][: max(0, len(self.actual[0]) - outdent)]
        level = max(enclosing, key=len)
        filler = ("".join(self.actual) or indent or " ")[0]
        return self.levels[level] + filler * self.scale(len(indent) - len(level))
