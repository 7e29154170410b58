"""How a document breaks and indents its lines, and giving an edit the same."""

from __future__ import annotations

import bisect
import itertools
import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import NamedTuple

from improve.formats.parts import OVERLAYS, Kind
from improve.formats.prose import LINE_MARKER, running_text, spans_of
from improve.formats.reading import Reading
from improve.text.patches import Patch, collide, shifted, trimmed, written_by
from improve.text.spans import Span, Splice, joined
from improve.text.wrapping import Line, Paragraph

# In characters. People wrap at 50 to 120.
SHORTEST_WRAPPED = 40
LONGEST_WRAPPED = 130
LONG_WORD = 30  # such as a link, for which a line may run over
SLACK = 10  # by which a word that takes another's place may push a line over
GAP = r"[ \t]*\n[ \t>]*"
WITHIN_A_SENTENCE = r"[\w,;]\n[ \t>]*[^\W\dA-Z]"
WOULD_BE_MARKUP = r"[-+*=.:#>|~_;]+(?:\s|$)|[#>|%<]|\d+[.)](?:\s|$)|```|!!!"  # at a line's start


def line_at(text: str, at: int) -> str:
    end = text.find("\n", at)
    return text[text.rfind("\n", 0, at) + 1 : end if end >= 0 else len(text)]


def has_a_long_word(line: str) -> bool:
    return any(len(word) > LONG_WORD for word in line.split())


def wrapped_lengths(reading: Reading) -> list[int]:
    """Of the lines of prose that break off within a sentence."""
    ends = [end.start() for end in re.finditer(WITHIN_A_SENTENCE, reading.prose)]
    lines = [line_at(reading.text, end) for end in ends]
    full = [line for line in lines if SHORTEST_WRAPPED <= len(line) <= LONGEST_WRAPPED]
    return sorted(len(line) for line in full if " " in line.strip() and not has_a_long_word(line))


class Layout(NamedTuple):
    width: int  # at which its paragraphs are wrapped, or 0
    is_known: bool  # whether it has a paragraph long enough to tell

    @staticmethod
    @lru_cache(maxsize=4)
    def of(reading: Reading) -> Layout:
        lengths = wrapped_lengths(reading)
        lines = reading.prose.split("\n")
        unwrapped = sum(len(" ".join(line.split())) > LONGEST_WRAPPED for line in lines)
        if len(lengths) <= unwrapped:
            return Layout(0, unwrapped > 0)
        return Layout(lengths[len(lengths) * 9 // 10], True)  # since a few lines always run over


def wraps_in(reading: Reading, within_sentences: bool = False) -> list[Span]:
    """The line breaks that mean no more than a space, each with the margin after it."""
    text = reading.text
    mask = running_text(reading)
    wraps = []
    for gap in spans_of(GAP, text):
        is_full = len(line_at(text, gap.start)) >= SHORTEST_WRAPPED
        if not is_full or not 0 < gap.start < gap.end < len(text):
            continue
        is_within = re.compile(WITHIN_A_SENTENCE).match(text, gap.start - 1)
        if "\n" not in mask[gap.start - 1 : gap.end + 1] and (is_within or not within_sentences):
            wraps.append(gap)
    return wraps


def words_of(text: str, mask: str, run: Span, unbroken: list[Span]) -> Line:
    """The stretches of a paragraph that no line may be broken in."""
    words: Line = []
    for word in re.compile("[^ ]+").finditer(mask, *run):
        start, end = word.span()
        index = bisect.bisect_left(unbroken, (start, 0))
        is_in_markup = index and start < unbroken[index - 1].end
        is_tied = is_in_markup or re.compile(WOULD_BE_MARKUP).match(text, start)
        if words and is_tied and "\n" not in text[words[-1].end : start]:
            start = words.pop().start
        words.append(Span(start, end))
    return words


def paragraphs_of(reading: Reading, wraps: Collection[int], width: int) -> Iterator[Paragraph]:
    """`wraps` has the offset of the first word after each line break that may move."""
    text = reading.text
    mask = running_text(reading, full_line=0)
    unbroken = joined(part.span for part in reading.parts if part.kind not in OVERLAYS)
    for run in spans_of(r"[^\n ](?:[^\n]*[^\n ])?", mask):
        words = words_of(text, mask, run, unbroken)
        paragraphs = [[words[:1]]]
        for word, following in itertools.pairwise(words):
            if "\n" not in text[word.end : following.start]:
                paragraphs[-1][-1].append(following)
            elif following.start in wraps:
                paragraphs[-1].append([following])
            else:
                paragraphs.append([[following]])
        for lines in paragraphs:
            margins = [margin_at(text, line[0].start) for line in lines[:2]]
            yield Paragraph(text, lines, margins[-1] or margins[0], width)


def margin_at(text: str, at: int) -> str:
    """What a line opens with that goes on with the line at this offset."""
    marker = re.match(LINE_MARKER, line_at(text, at))
    assert marker
    bullet = marker["bullet"] or ""
    return marker[0].removesuffix(bullet) + " " * len(re.sub(r"\[.\]\s+$", "", bullet))


def resizes(text: str, splice: Splice) -> bool:
    cut = text[splice.start : splice.end]
    is_word_for_word = re.findall(r"\s+", cut) == re.findall(r"\s+", splice.new)
    return not is_word_for_word or abs(len(cut) - len(splice.new)) > SLACK


def rewrapped(layout: Layout, old: Reading, new: Reading, patch: Patch) -> list[Splice]:
    """For the new text: the line breaks to move, so that what was wrapped stays so."""
    changes = trimmed(old.text, patch)
    width = max([layout.width, *wrapped_lengths(old)])
    touched = []
    resized = []
    for splice, written in zip(changes, written_by(changes), strict=True):
        line = line_at(old.text, splice.start)
        was_unwrapped = len(line) > width + SLACK and not has_a_long_word(line)
        if not was_unwrapped:
            touched.append(Span(max(0, written.start - 1), written.end + 1))
            resized += touched[-1:] if resizes(old.text, splice) else []
    if not width or not resized:
        return []

    # A line that the edit has cut short was still only wrapped.
    old_wraps = wraps_in(old)
    untouched = [Splice(*gap, "") for gap in old_wraps if not collide([gap], changes)]
    wraps = {gap.end for gap in shifted(untouched, changes)} | {gap.end for gap in wraps_in(new)}
    for splice, written in zip(patch, written_by(patch), strict=True):
        if collide([splice], old_wraps):
            for end in re.compile(WITHIN_A_SENTENCE).finditer(new.text, *written):
                wraps.add(end.end() - 1)

    moves = []
    for paragraph in paragraphs_of(new, wraps, width):
        lines = [Span(line[0].start, line[-1].end) for line in paragraph.lines]
        if collide(lines, resized):
            changed = {number for number, line in enumerate(lines) if collide([line], touched)}
            moves += paragraph.rewrapped(changed)
    return moves


def indented(old: Reading, patch: Patch) -> list[Splice]:
    """For the new text: the margin that new lines lack, where the indented text goes on after."""
    text = old.text
    splices = []
    for splice, written in zip(patch, written_by(patch), strict=True):
        margin = margin_at(text, splice.start)
        column = splice.start - text.rfind("\n", 0, splice.start) - 1
        shows_the_margin = column < len(margin) or "\n" in text[splice.start : splice.end]
        has_its_own = re.search(r"\n(?:[ \t>]|[-*+] |\d+[.)] )", splice.new)
        goes_on = re.compile(rf"[ ]*\S|\s*\n{re.escape(margin)}").match(text, splice.end)
        is_code = collide([splice], old.spans(Kind.LISTING))
        if not margin or shows_the_margin or has_its_own or is_code or not goes_on:
            continue
        for line_end in re.finditer(r"\n(?=(\n?))", splice.new):
            at = written.start + line_end.end()
            splices.append(Splice(at, at, margin.rstrip() if line_end[1] else margin))
    return splices
