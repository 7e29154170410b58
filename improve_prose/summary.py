"""How each file stands after `fix`: a row of the table, and of `files` in --json."""

from collections.abc import Sequence
from dataclasses import dataclass

from improve import FileOutcome, plain

from .text import table


@dataclass(frozen=True)
class FileRow:
    path: str
    status: str  # finished, unfinished or failed
    baseline: float | None = None
    score: float | None = None
    keeps: int = 0
    held: int = 0
    verdict: str | None = None  # None for a file that is unchanged
    findings_before: int | None = None
    findings_after: int | None = None
    error: str | None = None

    @classmethod
    def of(cls, outcome: FileOutcome) -> "FileRow":
        status = "unfinished"
        if outcome.fault:
            status = "failed"
        elif outcome.finished:
            status = "finished"
        return cls(
            outcome.path,
            status,
            baseline=outcome.baseline.value if outcome.baseline else None,
            score=outcome.score.value if outcome.score else None,
            keeps=outcome.keeps,
            held=outcome.held,
            verdict=outcome.verdict or None,
            error=plain(outcome.fault) or None,
        )

    def cells(self) -> dict[str, str]:
        return {
            "File": self.path,
            "Score": from_to(self.baseline, self.score),
            "Keeps": str(self.keeps),
            "Held": str(self.held),
            "Findings": from_to(self.findings_before, self.findings_after),
            "Verdict": self.verdict or "unchanged",
            "Status": self.status,
        }


def from_to(before: float | None, after: float | None) -> str:
    if before is None and after is None:
        return ""
    return " -> ".join("?" if value is None else f"{value:g}" for value in (before, after))


def summary_of(rows: Sequence[FileRow], linted: bool) -> str:
    cells = [row.cells() for row in rows]
    columns = [name for name in cells[0] if linted or name != "Findings"]
    lines = ["", table([columns, *([row[name] for name in columns] for row in cells)]), ""]
    if linted:
        before = sum(row.findings_before or 0 for row in rows)
        after = sum(row.findings_after or 0 for row in rows)
        lines.insert(0, f"Lint:    {before} -> {after} findings")
    return "\n".join(lines)
