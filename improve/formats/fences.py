"""The text that an author has fenced off, with a marker in a comment."""

from __future__ import annotations

import re

from improve.formats.parts import Kind
from improve.formats.reading import read_as
from improve.text.spans import Span

MARKER = r"""(?imx)
    (?: (?:<!--|/\*|\{\#|(?<!\S)(?:\#+|//+|%+|--|;+|\.\.|NOTE))[ \t]* | ^[ \t]* )
    (?: (?P<off>improve:[ \t]*off|vale[ ]off|prettier-ignore-start)
      | (?P<on>improve:[ \t]*on|vale[ ]on|prettier-ignore-end)
      | (?P<next>prettier-ignore)
    )
    [ \t]*(?:-->|\*/|\#\}|$|[(:,—-][ ]?\w.*)    # a reason may follow
"""


def fenced_off(language: str, text: str) -> list[Span]:
    """From each `off` to its `on`, or to the end, with the markers. The text has LF line ends."""
    if not re.search("(?i)improve:|vale o|prettier-ignore", text):  # far quicker than the pattern
        return []
    code = read_as(language, text).spans(Kind.CODE, Kind.LISTING)
    spans = []
    opened = None
    for marker in re.finditer(MARKER, text):
        if any(start <= marker.start() < end for start, end in code):
            continue  # an example, as in a page about these markers
        if opened is not None:
            if marker["on"]:
                spans.append(Span(opened, marker.end()))
                opened = None
        elif marker["off"]:
            opened = marker.start()
        elif marker["next"]:
            block = re.compile(r"(?s)\S*\s*.*?(?=\n[ \t]*\n|\n?\Z)").match(text, marker.end())
            spans.append(Span(marker.start(), block.end() if block else marker.end()))
    if opened is not None:
        spans.append(Span(opened, len(text)))
    return spans
