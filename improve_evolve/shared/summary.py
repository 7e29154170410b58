"""Writes a run's records as Markdown, for the person who reviews its branch."""

from pathlib import Path

from improve import plain, write_whole

from .cautions import cautions
from .records import Record, Records
from .results import evidence_of

TITLES = {
    "kept": "Accepted",
    "refused": "Refused",
    "outscored": "Passed over",
    "unsolved": "No patch found",
}
ALWAYS_SHOWN = ("kept", "refused")


def summarise(records: Records) -> Path:
    """Settle and save the records, and write `summary.md` beside them. Gives its path."""
    records.settle()
    records.save()
    parts = [f"# improve/{records.run.settings.tag}"]
    if checks := to_check(records):
        parts += ["## Check before you merge", *checks]
    for outcome, title in TITLES.items():
        found = records.having(outcome)
        if found or outcome in ALWAYS_SHOWN:
            parts.append(f"## {title}: {len(found)}")
            parts += map(describe, found)
    text = plain("\n\n".join(parts), lines=True) + "\n"
    summary = records.file.with_name("summary.md")
    write_whole(summary, text.encode())
    return summary


def to_check(records: Records) -> list[str]:
    state = records.run.state
    if not state or not state.champion.score.evidence:
        return []
    results = evidence_of(state.champion)["results"]
    return [
        code_block("\n".join([record.description, *notes]), "text")
        for record in records.on_the_branch()
        if (notes := cautions(record.measured, results))
    ]


def describe(record: Record) -> str:
    heading = f"### Generation {record.generation}"
    if record.outcome == "refused":
        heading += f", at the {record.stage} stage"
    facts = {"Change:": record.description, "Goal:": record.goal, "Result:": record.reason}
    table = "\n".join(f"{label:7} {value}" for label, value in facts.items() if value)
    parts = [heading]
    for text, language in [(table, "text"), (record.patch, "diff"), (record.output, "text")]:
        if text:
            parts.append(code_block(text, language))
    return "\n\n".join(parts)


def code_block(text: str, language: str) -> str:
    """Fence text so that nothing in it is taken for Markdown."""
    ticks = "```"
    while ticks in text:
        ticks += "`"
    return f"{ticks}{language}\n{text.rstrip()}\n{ticks}"
