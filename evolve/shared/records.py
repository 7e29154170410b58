"""What became of each patch. Later generations read these records, and the summary is written from them."""

import difflib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from improve import Attempt, Files, InputError, Run, plain, write_whole

FORMAT = 1


@dataclass
class Record:
    generation: int
    goal: str
    description: str
    patch: str = ""
    outcome: str = ""  # kept, refused, outscored or unsolved; empty while the generation is under way
    stage: str = "apply"  # the last one that it reached
    reason: str = ""
    output: str = ""
    broke: Sequence[str] = ()  # tests that had passed
    measured: dict[str, Any] = field(default_factory=dict)


def diff(old: Files, new: Files) -> str:
    """A patch that `git apply` takes."""

    def lines(text: str) -> list[str]:
        return re.findall(r".*\n|.+", text)

    found = [
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
        for path, text in sorted(new.items())
        for line in difflib.unified_diff(
            lines(old.get(path, "")), lines(text), f"a/{path}" if path in old else "/dev/null", f"b/{path}"
        )
    ]
    return "".join(found)


class Records:
    """Kept beside the run's state, which has the last word on each outcome: a kill loses only the unfinished."""

    def __init__(self, run: Run) -> None:
        self.run, self.file = run, run.folder() / "records.json"
        self.all: list[Record] = []
        try:
            saved: Any = {"format": FORMAT, "records": []}
            if self.file.exists():
                saved = json.loads(self.file.read_bytes())
            if saved["format"] != FORMAT:
                raise InputError(f"{self.file} was written by a newer auto-improve. Upgrade, or use another --tag.")
            self.all = [Record(**record) for record in saved["records"]]
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(f"{self.file} is damaged. Delete it, or use --restart.") from error
        self.settle()

    @property
    def generation(self) -> int:
        return len(self.run.state.rows) if self.run.state else 0

    @property
    def recent(self) -> list[Record]:
        """The records made on the present champion."""
        kept = max((record.generation for record in self.all if record.outcome == "kept"), default=0)
        return [record for record in self.all if record.generation > kept]

    def add(self, goal: str, description: str, patch: str = "", **details: Any) -> None:
        """Add one record for each candidate, in their order, and one for each goal that got none."""
        self.all.append(Record(self.generation, plain(goal), plain(description), patch, **details))
        self.save()

    def current(self, champion: Files, candidate: Files) -> Record:
        patch = diff(champion, candidate)
        return next(record for record in self.all if not record.outcome and record.patch == patch)

    def settle(self) -> None:
        """Take the outcomes from the run's state, and drop the candidates that it never heard of."""
        attempts: Sequence[Attempt] = self.run.state.attempts if self.run.state else ()
        waiting = [record for record in self.all if not record.outcome]
        for generation in {record.generation for record in waiting}:
            own = [record for record in waiting if record.generation == generation]
            for record, attempt in zip(own, (a for a in attempts if a.iteration == generation), strict=False):
                passed_over = attempt.outcome in ("spare", "outscored") and not record.reason
                record.outcome = "kept" if attempt.outcome == "kept" else "outscored" if passed_over else "refused"
                record.reason = record.reason or attempt.reason
        self.all = [record for record in self.all if record.outcome]

    def save(self) -> None:
        saved = {"format": FORMAT, "records": [asdict(record) for record in self.all]}
        write_whole(self.file, json.dumps(saved, indent=1).encode())

    def summarise(self) -> Path:
        self.settle()
        self.save()
        titles = {"kept": "Accepted", "refused": "Refused", "outscored": "Passed over", "unsolved": "No patch found"}
        parts = [f"# improve/{self.run.settings.tag}"]
        for outcome, title in titles.items():
            records = [record for record in self.all if record.outcome == outcome]
            if records or outcome in ("kept", "refused"):
                parts += [f"## {title}: {len(records)}", *map(describe, records)]
        text = plain("\n\n".join(parts), lines=True) + "\n"
        write_whole(summary := self.file.with_name("summary.md"), text.encode())
        return summary


def describe(record: Record) -> str:
    facts: Mapping[str, str] = {"Change": record.description, "Goal": record.goal, "Result": record.reason}
    stage = f", at the {record.stage} stage" if record.outcome == "refused" else ""
    text = "\n".join(f"{label + ':':7} {value}" for label, value in facts.items() if value)
    blocks = [block(text, "text"), block(record.patch, "diff"), block(record.output, "text")]
    return "\n\n".join([f"### Generation {record.generation}{stage}", *filter(None, blocks)])


def block(text: str, language: str) -> str:
    """Fence text so that nothing in it is taken for Markdown."""
    ticks = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", text))])
    return text and f"{ticks}{language}\n{text.rstrip()}\n{ticks}"
