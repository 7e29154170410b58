"""Making an edit fit its file: its blank lines, its typography, its escapes and its wrapping."""

from __future__ import annotations

import bisect
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial

from improve.base.errors import EditError
from improve.base.safe_text import lf
from improve.base.vocabulary import Edit
from improve.formats.lines import Layout, indented, rewrapped, wraps_in
from improve.formats.opening import WORD_SUFFIXES
from improve.formats.parts import Kind, blanked
from improve.formats.reading import READERS, Reading, language_of, read_as, stretch_around
from improve.formats.syntax import new_syntax_fault
from improve.text.loose import fold
from improve.text.merging import merged
from improve.text.patches import (
    Patch,
    apply_patch,
    collide,
    composed,
    moved,
    patch_for,
    trimmed,
    written_by,
)
from improve.text.seams import closed_gaps
from improve.text.spans import Span, Splice, with_line_ends_of
from improve.text.typography import AS_TYPED, in_own_forms, own_forms, with_no_break_spaces


class Draft:
    """A stretch of a document, with a patch to it that is being fitted."""

    def __init__(self, whole: Reading, old: Reading, patch: Patch) -> None:
        self.whole = whole
        self.old = old
        self.patch = patch
        self.new = Reading(old.language, apply_patch(old.text, patch))

    @cached_property
    def changes(self) -> list[Splice]:
        return trimmed(self.old.text, self.patch)

    @cached_property
    def written(self) -> list[Span]:
        """Where the changed words are in the new text."""
        return written_by(self.changes)

    def then(self, step: Callable[[Draft], Patch]) -> Draft:
        """With the patch that a step makes to the new text."""
        further = step(self)
        if not further:
            return self
        return Draft(self.whole, self.old, composed(self.old.text, self.patch, further))


def as_typed(reading: Reading, span: Span, wraps: Sequence[Span]) -> str:
    """A span as a model would write it again: on one line, and with a keyboard's marks."""
    passage = reading.text[span.start : span.end]
    patch = moved(joined_lines(span, wraps), -span.start)
    for mark in re.finditer(r"[‘’“”\u00a0\u202f]|(?<=\S)[ ]+(?=\n)", passage):
        typed = Splice(mark.start(), mark.end(), mark[0].strip(" ").translate(AS_TYPED))
        is_prose = reading.prose.startswith(mark[0], span.start + mark.start())
        if is_prose and not collide([typed], patch):
            patch.append(typed)
    return apply_patch(passage, patch)


def joined_lines(span: Span, wraps: Sequence[Span]) -> list[Splice]:
    return [Splice(*wrap, " ") for wrap in wraps if span.start < wrap.start and wrap.end < span.end]


def only_the_difference(draft: Draft, wraps: bool) -> Patch:
    """Put back the breaks, the no-break spaces and the curly marks that a replacement flattened."""
    old_wraps = wraps_in(draft.old)
    new_wraps = []
    if wraps and Layout.of(draft.whole).is_known:  # or the model's wrapping is as good as any
        new_wraps = wraps_in(draft.new, within_sentences=True)
    patch = []
    for (start, end, _), span in zip(draft.patch, written_by(draft.patch), strict=True):
        passage = draft.old.text[start:end]
        quote = as_typed(draft.old, Span(start, end), old_wraps)
        joins = moved(joined_lines(span, new_wraps), -span.start)
        replacement = apply_patch(draft.new.text[span.start : span.end], joins)
        if passage.strip() and (quote != passage or joins):
            patch.append(Splice(*span, merged(passage, quote, replacement)))
    return patch


def own_typography(draft: Draft) -> Patch:
    prose = blanked(draft.new.prose, draft.new.comments)
    own = own_forms(draft.whole.prose)
    if any(own["dash"].strip() in draft.old.text[start:end] for start, end, _ in draft.changes):
        own = own | {"dash": ""}  # the edit may be meant to be rid of them
    found = [*in_own_forms(prose, own), *with_no_break_spaces(prose, draft.old.prose)]
    patch: list[Splice] = []
    for splices in found:
        is_as_written = all(prose[a:b] == draft.new.text[a:b] for a, b, _ in splices)
        is_new = all(collide([splice], draft.written) for splice in splices)
        if is_as_written and is_new and not collide(splices, patch):
            patch += splices
    return sorted(patch)


def certain_repairs(draft: Draft) -> Patch:
    """Mend the errors that the edit has made, where there is only one way to."""
    had = {
        (part.name, draft.old.text[part.start : part.end]) for part in draft.old.of_kind(Kind.ERROR)
    }
    patch: list[Splice] = []
    for part in draft.new.of_kind(Kind.ERROR):
        is_old = (part.name, draft.new.text[part.start : part.end]) in had
        is_a_line = part.end - part.start > 1
        is_ours = collide([part.span], draft.written) and not (is_old and is_a_line)
        if part.repair and is_ours and not collide([part.span], patch):
            patch.append(Splice(part.start, part.end, part.repair))
    return trimmed(draft.new.text, patch)


def own_margin(draft: Draft) -> Patch:
    return indented(draft.old, draft.patch)


def own_wrapping(draft: Draft) -> Patch:
    return rewrapped(Layout.of(draft.whole), draft.old, draft.new, draft.patch)


def changes_words(text: str, patch: Patch) -> bool:
    """If not, its marks or its white space are what the edit is about."""
    return any(fold(text[a:b]).text.split() != fold(new).text.split() for a, b, new in patch)


def fitted_stretch(whole: Reading, old: Reading, patch: Patch, wraps: bool) -> Patch:
    draft = Draft(whole, old, patch)
    if not changes_words(old.text, patch):
        return draft.then(certain_repairs).patch
    if wraps:
        draft = draft.then(own_margin)
    draft = draft.then(partial(only_the_difference, wraps=wraps))
    draft = draft.then(own_typography).then(certain_repairs)
    wrapped = draft.then(own_wrapping) if wraps else draft
    if wrapped is not draft and new_syntax_fault(old.language, draft.new.text, wrapped.new.text):
        return draft.patch
    return wrapped.patch


def by_stretch(whole: Reading, patch: Patch) -> Iterator[tuple[Span, list[Splice]]]:
    """The stretches that a patch changes, each with its splices."""
    stretch = stretch_around(whole, Span(patch[0].start, patch[0].end))
    splices: list[Splice] = []
    for splice in patch:
        around = stretch_around(whole, Span(splice.start, splice.end))
        if splices and around.start >= stretch.end:
            yield stretch, splices
            stretch, splices = around, []
        stretch = Span(stretch.start, around.end)
        splices.append(splice)
    yield stretch, splices


def fitted(path: str, text: str, patch: Patch) -> list[Splice]:
    """A patch to a text with LF line ends, as the text's author would have made it."""
    language = language_of(path, text)
    patch = composed(text, patch, closed_gaps(text, patch, is_prose=language in READERS))
    if language not in READERS or not patch:
        return list(patch)
    whole = read_as(language, text)
    is_word = path.lower().endswith(WORD_SUFFIXES)  # which wraps by itself
    wraps = READERS[language].wraps and not is_word
    result = []
    for (start, end), splices in by_stretch(whole, patch):
        old = Reading(language, text[start:end])
        result += moved(fitted_stretch(whole, old, moved(splices, -start), wraps), start)
    return result


def patch_for_file(
    path: str, text: str, edits: Sequence[Edit], near: Span | None = None
) -> tuple[list[Splice], list[str]]:
    """Like `patch_for`, with the patch fitted to the file. Raises EditError."""
    patch, rungs = patch_for(text, edits, near)
    # Each CRLF is one character shorter in the text that is fitted.
    returns = [match.start() for match in re.finditer("\r\n", text)]
    line_ends = [at - count for count, at in enumerate(returns)]
    shorter = []
    for start, end, new in patch:
        span = Span(*(at - bisect.bisect_left(returns, at) for at in (start, end)))
        shorter.append(Splice(*span, lf(new)))
    result = []
    for start, end, new in fitted(path, lf(text), shorter):
        span = Span(*(at + bisect.bisect_left(line_ends, at) for at in (start, end)))
        result.append(Splice(*span, with_line_ends_of(text, span, new)))
    if edits and apply_patch(text, result) == text:
        raise EditError("the edit changes nothing")
    return result, rungs
