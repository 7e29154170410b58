"""Commit messages, in which a model's words must give no orders to git, a forge or CI."""

from __future__ import annotations

import re

from improve.base.safe_text import brief, counted
from improve.store.state import State

LISTED = 10  # keeps in a squashed commit's message
CLOSES = r"\b(?:clos|fix|resolv|implement)\w*:?\s+"
# Each pattern, and what takes its place: words that read the same, and that no tool acts on.
ORDERS = [
    (r"^(\s*(?:fixup|squash|amend))!+", r"\1:"),  # git rebase --autosquash
    (r"\[([^\[\]\n]{0,40}\b(?:skip|ci)\b[^\[\]\n]{0,40})\]", r"(\1)"),  # [skip ci], [no ci]
    (r"\*\*\*NO_CI\*\*\*", "no CI"),
    (r"^(\s*\w+(?:-\w+)+)\s*:", r"\1,"),  # trailers: Co-authored-by, skip-checks
    (r"#(?=\w)", "# "),  # Closes #12, and Jira's #close
    (r"(?<![\w`])@(?=\w)", "@ "),  # mentions
    (rf"({CLOSES})(https?://\S+|[A-Z][A-Z\d_]*-\d+)", r'\1"\2"'),  # an issue by its URL or key
]


def inert(message: str) -> str:
    for pattern, replacement in ORDERS:
        message = re.sub(pattern, replacement, message, flags=re.IGNORECASE | re.MULTILINE)
    return message


def squashed_message(state: State) -> str:
    """For all of a run's steps as one commit, short enough to describe a pull request."""
    changed = state.changed or list(state.champion.files)
    subject = f"Improve {changed[0]}"
    if len(changed) > 1 or len(subject) > 72:
        subject = f"Improve {counted(len(changed), 'file')}"
    descriptions = [brief(step.description, 70) for step in state.steps if step.attempt is not None]
    distinct = list(dict.fromkeys(descriptions))
    lines = [f"- {description}" for description in distinct[:LISTED]]
    if unlisted := sum(description not in distinct[:LISTED] for description in descriptions):
        lines.append(f"- and {counted(unlisted, 'more edit')}")
    return inert("\n".join([subject, "", *lines]).strip() + "\n")
