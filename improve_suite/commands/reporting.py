"""`report`: a run's story, as Markdown."""

import argparse
import difflib
import html
import re
from collections.abc import Sequence

from improve import Attempt, Files, InputError, Run, Settings, Verdict, plain
from improve_suite.running.analysis import describe_worse, evidence_of, table

GAPS = "unsupported.txt"  # in the folder of a promptfoo run that 0.1.0 stored: what went unchecked
COLUMNS = ("Iteration", "Outcome", "Score", "Candidate", "Reason")
MARKUP = re.compile(r"[\\|\[`*]")


def report_command(args: argparse.Namespace) -> int:
    """Print the verdict, the pass rates, every candidate and the diff."""
    with Run(Settings.from_args(args)) as run:
        state = run.state
        if not state:
            raise InputError(f"The run {args.tag!r} has no baseline yet. Run it first.")
        gaps = run.folder() / GAPS
    original = state.original
    result = state.champion
    sections = [
        f"# improve/{args.tag}",
        f"Verdict: {escape(describe_verdict(state.verdict, state.approved, state.score))}",
        f"Score: {describe_score(state.baseline)} -> {describe_score(state.score)}, "
        f"keeps: {state.keeps}",
    ]
    if gaps.exists():
        sections.append(escape(gaps.read_text(encoding="utf-8")))
    has_cases = "cases" in original.score.evidence  # a metric's run has none
    if has_cases and state.score is not None:
        rates = table({"original": evidence_of(original), "result": evidence_of(result)})
        sections += ["## On the cases that were climbed", code_block(rates)]
        if worse := describe_worse([evidence_of(original)], [evidence_of(result)]):
            sections.append(f"The result is worse on {escape(worse)}.")
    if state.attempts:
        sections += ["## Candidates", candidates_table(state.attempts)]
    for diff in diffs(original.files, result.files):
        sections += ["## The change", code_block(diff, "diff")]
    print(plain("\n\n".join(sections), lines=True))
    return 0


def describe_score(score: float | None) -> str:
    if score is None:  # the author has changed the branch since
        return "not measured"
    return f"{score:g}"


def describe_verdict(verdict: Verdict | None, approved: bool, score: float | None) -> str:
    if verdict:
        word = "improved" if verdict.keep else "no-reliable-gain"
        return f"{word}, {verdict.reason}"
    if approved:
        return "you approved this result with your own changes. It has not been measured since."
    if score is None:
        return "you changed the result after it was measured. Run it again for a verdict."
    return "none, since the run stopped early. Run it again to finish."


def candidates_table(attempts: Sequence[Attempt]) -> str:
    lines = [table_row(COLUMNS), table_row(["---"] * len(COLUMNS))]
    for attempt in attempts:
        score = ""
        if attempt.score is not None:
            score = f"{attempt.score:g}"
        iteration = str(attempt.iteration)
        cells = [iteration, attempt.outcome, score, attempt.description, attempt.reason]
        lines.append(table_row(cells))
    return "\n".join(lines)


def table_row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(escape(cell) for cell in cells)} |"


def escape(text: str) -> str:
    """One line that stays text in Markdown. Not every renderer takes a backslash before a tag."""
    escaped = MARKUP.sub(r"\\\g<0>", html.escape(plain(text), quote=False))
    return escaped.replace("-&gt;", "->")


def diffs(original: Files, result: Files) -> list[str]:
    """A unified diff for each file that changed."""
    found = []
    for path, text in result.items():
        old_lines = original.get(path, "").splitlines()
        lines = list(difflib.unified_diff(old_lines, text.splitlines(), path, path, lineterm=""))
        if lines:
            found.append("\n".join(lines))
    return found


def code_block(text: str, language: str = "") -> str:
    """Fence a text with more backticks than it has in a row."""
    ticks = "```"
    while ticks in text:
        ticks += "`"
    return f"{ticks}{language}\n{text}\n{ticks}"
