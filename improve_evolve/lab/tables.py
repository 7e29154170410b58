"""Adds up the experiment's runs, and writes them as CSV and as Markdown."""

import csv
import io
import platform
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, variance

from improve import write_whole

from ..shared.wording import counted
from .margins import Margin, margin
from .plan import Plan

FULL = "full"  # the arm that the others are compared with
# The fields of a row that are compared, and the titles of their tables.
MEASURES = {
    "solved": "Tasks solved on hidden cases, %",
    "candidates": "Candidates for a task, solved or not",
}
HEADER = (
    "| Cell | Arm | Mean | Variance | Margin | Its variance | For the full loop |\n"
    "|---|---|---|---|---|---|---|"
)


@dataclass(frozen=True)
class Row:
    """One arm on one seed's problems: a row of runs.csv."""

    cell: str
    seed: int
    arm: str
    budget: int
    solved: float  # per cent
    candidates: float  # for each task
    refusals: int
    seconds: float
    outcomes: str


@dataclass(frozen=True)
class Total:
    """One measure of one arm, over all the seeds of a cell."""

    measure: str
    cell: str
    arm: str
    values: Sequence[float]
    margin: Margin | None  # the full loop's lead, for any other arm

    def columns(self) -> dict[str, object]:
        """Its row of aggregate.csv."""
        columns = {
            "measure": self.measure,
            "cell": self.cell,
            "arm": self.arm,
            "seeds": len(self.values),
            "mean": fmean(self.values),
            "variance": variance(self.values),
        }
        for name in Margin._fields:
            columns[f"margin_{name}"] = getattr(self.margin, name) if self.margin else ""
        return columns

    def markdown(self) -> str:
        cells = [self.cell, self.arm, figure(fmean(self.values)), figure(variance(self.values))]
        if lead := self.margin:
            interval = f"{figure(lead.low, '+')} to {figure(lead.high, '+')}"
            cells += [f"{figure(lead.mean, '+')} ({interval})", figure(lead.variance), lead.verdict]
        else:
            cells += ["", "", ""]
        return f"| {' | '.join(cells)} |"


def figure(value: float, sign: str = "") -> str:
    """A number with one decimal, or none from a thousand up. With the sign "+", it has its sign."""
    if abs(value) < 1000:
        return f"{value:{sign},.1f}"
    return f"{value:{sign},.0f}"


def aggregate(rows: Sequence[Row]) -> list[Total]:
    """Each arm's totals. The rows must have every arm's seeds in the same order."""
    totals = []
    for measure in MEASURES:
        series = defaultdict(list)
        for row in rows:
            series[row.cell, row.arm].append(getattr(row, measure))
        for (cell, arm), values in series.items():
            lead = None
            if arm != FULL:
                lead = margin(series[cell, FULL], values, lower_is_better=measure == "candidates")
            totals.append(Total(measure, cell, arm, values, lead))
    return totals


def comparison(plan: Plan, rows: Sequence[Row], totals: Sequence[Total]) -> str:
    refusals = sum(row.refusals for row in rows)
    lines = [
        f"{plan.seeds} paired seeds of {counted(plan.tasks, 'task')} each, on Python "
        f"{platform.python_version()}. Every arm may try {plan.programs:,} programs for a missing "
        f"function, and {plan.edits:,} edits for a bug. The margin is the full loop's result less "
        f"the arm's, with its 95% bootstrap interval. The gate refused {refusals} patches, and "
        "each left its tree as it was."
    ]
    for measure, title in MEASURES.items():
        lines += ["", f"**{title}**", "", HEADER]
        lines += [total.markdown() for total in totals if total.measure == measure]
    return "\n".join(lines) + "\n"


def write_csv(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    for row in rows:
        writer.writerow({name: rounded(value) for name, value in row.items()})
    write_whole(path, text.getvalue().encode())


def rounded(value: object) -> object:
    if isinstance(value, float):
        return round(value, 3)
    return value
