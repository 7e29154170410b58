"""The sentences that the summary, the review and the page share."""

from __future__ import annotations

import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from improve.base.processes import shell_line, shell_word
from improve.base.safe_text import plain
from improve.base.vocabulary import Attempt, Verdict
from improve.judging.votes import lost_facts
from improve.store.state import VERDICTS, State

# How a reason opens with its count of votes. The embedded judge adds figures, and no words.
VOTE_COUNT = r"^won \d+ of \d+ (fresh )?votes[^:]*(: |$)(log-odds.*)?"


def without_votes(reason: str) -> str:
    """The judge's own sentence, which may be empty."""
    return re.sub(VOTE_COUNT, "", plain(reason))


def as_sentence(text: str) -> str:
    text = plain(text)
    if re.match(r"[a-z]+\b[ ,]|[a-z]+$", text):  # and is no name from code
        text = text[0].upper() + text[1:]
    return text + "." if text and text[-1] not in ".!?…。" else text


def titled(attempt: Attempt) -> str:
    """An edit's description, after its file where the run has several."""
    if attempt.path:
        return f"{attempt.path}: {attempt.description}"
    return attempt.description


def reason_for(attempt: Attempt) -> str:
    """Why an edit was kept, or held."""
    if attempt.outcome == "held":
        return as_sentence(f"Held, since it {attempt.reason}")
    return as_sentence(without_votes(attempt.reason))


def cautions_for(attempt: Attempt, warnings: Sequence[str]) -> list[str]:
    """What the author should know before accepting an edit."""
    cuts = [f"Cuts, as the goal asked: {'; '.join(attempt.cuts)}"] if attempt.cuts else []
    return [*map(as_sentence, cuts), *(as_sentence(f"Warning: it {each}") for each in warnings)]


def goal_status(state: State) -> str:
    """Empty where there is no goal."""
    if not state.checklist:
        return ""
    return {True: "Goal met", False: "Goal not met", None: "Goal not checked"}[state.goal_met]


def verdict_of(state: State, was_cut_short: bool = False) -> tuple[str, str]:
    """The verdict's word, and in plain words the reason for it."""
    verdict = state.verdict
    if not verdict or (was_cut_short and not state.has_result):
        if state.unmeasured:
            return "unchecked", "the text has changed since it was last judged"
        if state.has_result:
            return "unchecked", "the run stopped before its result was compared with the original"
        return "unchecked", "the run stopped before it had tried all that it could"
    why = without_votes(verdict.reason)
    if why != plain(verdict.reason):
        finding = "preferred the result" if verdict.keep else "did not clearly prefer the result"
        why = f"the judge {finding} to your original" + (f": {why}" if why else "")
    if verdict.keep and verdict.doubt and verdict.doubt not in why:
        why += f"; but {plain(verdict.doubt)}"
    return VERDICTS[verdict.keep], why


def left_out(verdict: Verdict | None) -> str:
    """The facts that the verdict's votes found missing, if any."""
    lost = lost_facts(verdict.votes) if verdict else []
    return f"Left out, says the judge: {'; '.join(lost)}" if lost else ""


def needs_force(state: State) -> bool:
    """Whether --apply alone would leave a changed file as it is."""
    return bool(state.unproven) and not state.approved


def command_for(tag: str) -> str:
    """What the user types to go on with a run."""
    return f"{own_command()} --tag {tag}"


def own_command() -> str:
    script = Path(sys.argv[0])
    if script.name == "improve.py":
        return shell_line([sys.orig_argv[0], sys.argv[0]])
    if shutil.which("improve"):
        return "improve"
    beside_it = script.with_stem("improve")
    if beside_it.exists():
        return shell_word(str(beside_it))
    return shell_line([sys.executable, "-m", "improve"])
