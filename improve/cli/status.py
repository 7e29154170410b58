"""The runs in the results folder."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from improve.base.errors import InputError
from improve.base.safe_text import number, plain
from improve.base.settings import Settings, results_from_env
from improve.reporting.console import Console
from improve.reporting.wording import titled
from improve.store.log import COLUMNS, SHORT_COMMIT, read_log
from improve.store.places import repository_for
from improve.store.saved import paths_of, peek
from improve.store.state import State

STATUS_COLUMNS = COLUMNS[:6]
NUMERIC_FIELDS = ("number", "iteration", "iterations", "keeps", "baseline", "score", "delta")


def show_status(args: argparse.Namespace) -> int:
    """Show one run's rows and totals, or with no tag the totals of every run."""
    tag = args.tag
    settings = Settings(tag or "all", results=getattr(args, "results", results_from_env()))
    paths = sorted(settings.results.glob(f"{tag or '*'}.tsv"))
    logs = {path.stem: read_log(path) for path in paths}
    states = {name: peek(settings.results / f"{name}.state.json") for name in logs}
    runs = [totals(name, log, states[name]) for name, log in logs.items() if log]
    rows = []
    keeps: list[dict[str, str]] = []
    held: list[dict[str, str]] = []
    if tag:
        if not runs:
            raise InputError(
                f"There is no run named {tag!r} in {settings.results}. "
                "Leave out --tag to list the runs."
            )
        rows = [{name: row[name] for name in STATUS_COLUMNS} for row in logs[tag]]
        state = states[tag]
        if state and has_moved(settings, state):
            runs[0] |= {"score": "", "verdict": "unchecked"}
            print(
                f"improve/{tag} was changed with git; this is the run before that.", file=sys.stderr
            )
        if state:
            keeps = list_keeps(state)
            held = list_held(state)

    if args.json:
        lists = {"runs": runs, "rows": rows, "keeps": keeps, "held": held}
        print(json.dumps({name: with_numbers(records) for name, records in lists.items()}))
    elif not runs:
        print(f"There are no runs in {settings.results}.")
    else:
        tables = [format_table(records) for records in (rows, runs) if records]
        if keeps:
            tables.append(f"Keeps, for --drop:\n{format_table(keeps)}")
        if held:
            tables.append(f"Held, for --take:\n{format_table(held)}")
        Console(settings).say("\n\n".join(tables))
    return 0


def has_moved(settings: Settings, state: State) -> bool:
    """Whether the branch is not where the run left it, as far as that can be told."""
    with suppress(InputError, OSError):
        repository = repository_for(settings, False, paths_of(state, settings.results))
        tip = repository.resolve(f"refs/heads/improve/{settings.tag}")
        return tip not in (state.tip, state.branch_at, "")
    return False


def list_keeps(state: State) -> list[dict[str, str]]:
    kept = [state.attempts[step.attempt] for step in state.steps if step.attempt is not None]
    commits = [step.commit for step in state.steps if step.attempt is not None]
    return [
        {"number": str(n), "commit": commit[:SHORT_COMMIT], "description": titled(attempt)}
        for n, (attempt, commit) in enumerate(zip(kept, commits, strict=True), 1)
    ]


def list_held(state: State) -> list[dict[str, str]]:
    return [
        {"number": str(n), "description": titled(attempt), "reason": attempt.reason}
        for n, attempt in enumerate(state.held, 1)
    ]


def totals(tag: str, log: Sequence[Mapping[str, str]], state: State | None) -> dict[str, str]:
    baseline = log[0]
    kept = [row for row in log if row["status"] == "keep"]
    champion = kept[-1] if kept else baseline
    record = {
        "tag": tag,
        "iterations": log[-1]["iteration"],
        "keeps": str(sum(int(row.get("edits") or 1) for row in kept)),
        "baseline": baseline["score"],
        "score": champion["score"],
        "verdict": log[-1].get("verdict") or "unfinished",
    }
    if state:  # the author may have changed it since the log's last row
        record["keeps"] = str(state.keeps)
        record["baseline"] = number(state.baseline)
        record["score"] = number(state.score)
        if state.unmeasured:
            record["verdict"] = "unchecked"
    return record


def with_numbers(records: Sequence[Mapping[str, str]]) -> list[dict[str, Any]]:
    """Records from a log, with their numbers as numbers."""
    converted: list[dict[str, Any]] = [dict(record) for record in records]
    for record in converted:
        for name in NUMERIC_FIELDS:
            if name in record:
                record[name] = json.loads(record[name] or "null")
    return converted


def format_table(records: Sequence[Mapping[str, str]]) -> str:
    lines = [list(records[0])]
    for record in records:
        lines.append([plain(value) for value in record.values()])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
