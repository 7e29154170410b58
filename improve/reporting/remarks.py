"""The comments that a Word file gets: why each keep was made, and each held edit."""

from __future__ import annotations

from collections.abc import Iterator

from improve.base.safe_text import brief
from improve.base.vocabulary import Files
from improve.formats.container import HELD, Remark, carried
from improve.reporting.wording import as_sentence, cautions_for, reason_for
from improve.store.ledger import Ledger
from improve.store.state import State
from improve.text.anchors import carry_over
from improve.text.pages import Page
from improve.text.spans import Span

LONGEST_QUOTE = 2000  # characters


def remarks_on(ledger: Ledger, files: Files) -> dict[str, list[Remark]]:
    """For texts that are to be written: the champion's, or those merged with the author's."""
    state = ledger.state
    return {
        path: carried(
            [*on_keeps(ledger, path), *on_held_edits(state, path)], state.champion.files[path], text
        )
        for path, text in files.items()
        if ledger.artifact.branch_path(path) != path
    }


def on_keeps(ledger: Ledger, path: str) -> Iterator[Remark]:
    for step, places in ledger.footprints(path):
        if step.attempt is not None:
            attempt = ledger.state.attempts[step.attempt]
            lines = [as_sentence(attempt.description), reason_for(attempt)]
            lines += cautions_for(attempt, step.cautions)
            spans = [Span(start, end) for start, end, _ in places]
            yield Remark("\n".join(filter(None, lines)), spans)


def on_held_edits(state: State, path: str) -> Iterator[Remark]:
    text = state.champion.files[path]
    page = Page(text)
    for index, anchors in state.anchors.items():
        attempt = state.attempts[int(index)]
        is_held_here = attempt.outcome == "held" and path in anchors
        if is_held_here and (patch := carry_over(anchors[path], text)):
            lines = [HELD + as_sentence(attempt.description), as_sentence(f"It {attempt.reason}")]
            for passage in page.passages(patch):
                old, new = (brief(each, LONGEST_QUOTE) for each in (passage.old, passage.new))
                lines.append(f"It would read: {new}" if new else f"It would cut: {old}")
            yield Remark("\n".join(lines), [Span(start, end) for start, end, _ in patch])
