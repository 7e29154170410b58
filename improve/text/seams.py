"""Closing the gap that a cut leaves."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Sequence

from improve.text.patches import Patch, apply_patch, written_by
from improve.text.patterns import leading_space, trailing_space
from improve.text.spans import Span, Splice


def space_around(text: str, at: int) -> Span:
    start = end = at
    while start and text[start - 1] in " \t\n":
        start -= 1
    while end < len(text) and text[end] in " \t\n":
        end += 1
    return Span(start, end)


def widest(gaps: Sequence[str]) -> str:
    """Of the gaps that have come together, the one that parts most, with the last one's indent."""
    best = max(gaps, key=lambda gap: gap.count("\n"))
    indents = [gap.rpartition("\n")[2] for gap in gaps if "\n" in gap]
    return f"{best.rpartition(chr(10))[0]}\n{indents[-1]}" if indents else best


def closed_gaps(text: str, patch: Patch, is_prose: bool) -> list[Splice]:
    """For the text that a patch makes: one gap wherever the patch has brought several together.

    That is where it cuts, and in prose where it adds a blank line to one that was there.
    """
    new = apply_patch(text, patch)
    joints: dict[Span, list[int]] = defaultdict(list)
    for splice, written in zip(patch, written_by(patch), strict=True):
        is_a_cut = not splice.new.strip() and text[splice.start : splice.end].strip()
        for at in written:
            run = space_around(new, at)
            adds_a_line = is_prose and new.count("\n", *run) > 2 and "\n\n\n" not in text
            if is_a_cut or (adds_a_line and splice.new.strip()):
                joints[run].append(at)

    closed = []
    for run, points in joints.items():
        edges = [run.start, *points, run.end]
        gaps = [new[start:end] for start, end in itertools.pairwise(edges) if start < end]
        if run.end == len(new):
            gap = trailing_space(text) if gaps else ""
        elif run.start == 0 and is_prose:
            gap = leading_space(text)
        elif not gaps or not (is_prose or all("\n" in gap for gap in gaps)):
            continue
        elif is_prose and gaps == [" "] and re.match(r"[.,](?:\s|\Z)", new[run.end : run.end + 2]):
            gap = ""
        else:
            gap = widest(gaps)
        if gap != new[run.start : run.end]:
            closed.append(Splice(*run, gap))
    return sorted(closed)
