"""A run's log: one row of a TSV file for each iteration."""

from __future__ import annotations

from pathlib import Path

from improve.base.safe_text import number, plain
from improve.store.state import VERDICTS, State
from improve.text.files import write_whole

COLUMNS = (
    "iteration",
    "commit",
    "score",
    "delta",
    "status",
    "description",
    "timestamp",
    "reason",
    "better",
    "verdict",
    "edits",
)
REQUIRED_COLUMNS = COLUMNS[:7]  # a file without these is no run log
SHORT_COMMIT = 12  # digits of a commit's id in the log


def cell(value: str | float | None) -> str:
    """A TSV cell on one line, which a spreadsheet takes for neither a formula nor a quotation."""
    if not isinstance(value, str):
        return number(value)
    text = plain(value)
    if text.startswith(("-", "=", "+", "@", '"')):
        return f"'{text}"
    return text


def format_log(state: State, finished: bool) -> bytes:
    better = "lower" if state.minimize else "higher"
    lines = ["\t".join(COLUMNS)]
    for row in state.rows:
        values = vars(row) | {"commit": row.commit[:SHORT_COMMIT], "better": better, "verdict": ""}
        if finished and row is state.rows[-1]:
            values["verdict"] = VERDICTS[state.improved]
        lines.append("\t".join(cell(values[name]) for name in COLUMNS))
    return "".join(f"{line}\n" for line in lines).encode()


def write_log(path: Path, state: State, finished: bool) -> None:
    """Bring the log up to date: by appending where it can, so that `tail -f` follows."""
    log = format_log(state, finished)
    written = path.read_bytes() if path.exists() else b""
    if written and log.startswith(written):
        with path.open("ab") as file:
            file.write(log.removeprefix(written))
    else:
        write_whole(path, log)


def read_log(path: Path) -> list[dict[str, str]]:
    """The whole rows of a run log, by column name. A file that is none has no rows."""
    if not path.exists():
        return []
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    header, *lines = (line.split("\t") for line in text.split("\n"))
    if not set(header).issuperset(REQUIRED_COLUMNS):
        return []
    return [dict(zip(header, cells, strict=True)) for cells in lines if len(cells) == len(header)]
