"""The edits that the author dropped, as a prompt shows them."""

from __future__ import annotations

from collections.abc import Sequence

from improve.base.safe_text import brief, fence
from improve.base.vocabulary import Attempt, Edit


def gist(edit: Edit, limit: int = 80) -> str:
    """An edit in a few words. A long one is shown from a little before its first change."""
    from rapidfuzz.distance import Prefix

    start = 0
    if max(len(edit.find), len(edit.replace)) > limit:
        shared = Prefix.similarity(edit.find, edit.replace)
        start = edit.find.rfind(" ", 0, max(0, shared - 20)) + 1
    return f"{brief(edit.find[start:], limit)!r} -> {brief(edit.replace[start:], limit)!r}"


def taste_of(history: Sequence[Attempt]) -> str:
    """For a prompt: the edits that the author dropped. Empty where there are none."""
    lines = []
    for attempt in history:
        if attempt.outcome == "dropped":
            edits = "; ".join(gist(edit) for edit in attempt.edits)
            lines.append(f"- {brief(attempt.description, 60)} ({edits}): {brief(attempt.reason)}")
    if not lines:
        return ""
    dropped = fence("dropped", "\n".join(lines))
    return (
        "The author dropped these edits. That is the author's taste: "
        f"they are not wanted, and nor are others like them.\n{dropped}"
    )
