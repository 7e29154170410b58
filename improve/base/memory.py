"""What the judge and the mutator learn in a run, and carry into the next."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from improve.base.safe_text import digest
from improve.base.vocabulary import Files, GoalItem


@dataclass
class Memory:
    """What the judge and the mutator of a wide climb have learnt. It is saved with the state."""

    judge: str = ""  # whom `width`, `decoys` and `bars` describe
    width: int = 0  # the most edits that it can take on one ballot; 0 until one was too wide
    # For each ballot, by its digest: how many decoys the judge got right, and how many there were.
    decoys: dict[str, list[int]] = field(default_factory=dict)
    # For each block of the text, by its digest: how often the mutator had nothing new for it.
    idle: dict[str, int] = field(default_factory=dict)
    next_block: int = 0  # where the mutator goes on reading
    bars: list[float] = field(default_factory=list)  # what a small judge's log-odds must clear
    # The checklist: `items`, each a GoalItem as a list, and the digest of the text `checked`.
    goal: dict[str, Any] = field(default_factory=dict)
    files: dict[str, FileMemory] = field(default_factory=dict)  # only in a file-by-file climb

    @classmethod
    def load(cls, data: Mapping[str, Any]) -> Memory:
        files = {path: FileMemory(**each) for path, each in data.get("files", {}).items()}
        return cls(**{**data, "files": files})

    def checklist(self, files: Files) -> list[GoalItem]:
        items = [GoalItem(*item) for item in self.goal.get("items", ())]
        if self.goal.get("checked") == digest(files):
            return items
        return [GoalItem(item.text) for item in items]

    def meet(self, judge: str) -> None:
        """Forget what was learnt of another judge."""
        if judge != self.judge:
            self.judge = judge
            self.width = 0
            self.decoys = {}
            self.bars = []


@dataclass
class FileMemory(Memory):
    """One file's own memory, in a file-by-file climb."""

    scores: dict[str, dict[str, Any]] = field(default_factory=dict)  # by FilesJudge.key
    finished: str = ""  # the key of a text in which nothing was left to mend
    verdicts: dict[str, bool] = field(default_factory=dict)  # by State.change_to
