"""What the judge and the mutator learn in a run, and carry into the next."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from improve.base.goal import Goal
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
    # For each poll, by its digest: the sweeps that agreed with their mirror, and that did not.
    mirrors: dict[str, list[int]] = field(default_factory=dict)
    # The score of each section of a long text, by the digests of its blocks.
    sections: dict[str, dict[str, Any]] = field(default_factory=dict)
    goal: Goal = field(default_factory=Goal)
    files: dict[str, FileMemory] = field(default_factory=dict)  # only in a file-by-file climb

    @classmethod
    def load(cls, data: Mapping[str, Any]) -> Self:
        files = {path: FileMemory.load(each) for path, each in data.get("files", {}).items()}
        return cls(**{**data, "files": files, "goal": Goal.load(data.get("goal", {}))})

    def checklist(self, files: Files) -> list[GoalItem]:
        """The goal's items for these files. Where there are several, each names its own."""
        if not self.files:
            return self.goal.checklist("\n".join(files.values()))
        return [
            item._replace(text=f"{path}: {item.text}")
            for path, memory in self.files.items()
            for item in memory.goal.checklist(files.get(path, ""))
        ]

    def meet(self, judge: str) -> None:
        """Forget what was learnt of another judge."""
        if judge != self.judge:
            self.judge = judge
            self.width = 0
            self.decoys = {}
            self.mirrors = {}
            self.bars = []


@dataclass
class FileMemory(Memory):
    """One file's own memory, in a file-by-file climb."""

    scores: dict[str, dict[str, Any]] = field(default_factory=dict)  # by FilesJudge.key
    finished: str = ""  # the key of a text in which nothing was left to mend
    verdicts: dict[str, bool] = field(default_factory=dict)  # by State.change_to
