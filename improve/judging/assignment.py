"""What the judge and the mutator of one file are both told."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from improve.base.goal import Goal
from improve.base.safe_text import fence
from improve.judging.rubric import Rubric
from improve.text.pages import Page


@dataclass(frozen=True)
class Assignment:
    rubric: Rubric | None = None
    goal: Goal = field(default_factory=Goal)
    context: str = ""
    original: str = ""
    is_authors_rubric: bool = False  # one that a model inferred cannot ask for a fact to be cut
    off_limits: Sequence[str] = ()  # what the guards protect, in sentences
    taste: str = ""  # the edits that the author dropped

    @property
    def may_cut(self) -> bool:
        """Whether the author has asked for anything that a fact could give way to."""
        return bool(self.goal.text or self.goal.max_words or self.is_authors_rubric)

    def opening(self, instructions: str) -> str:
        """The start of a prompt, which every call of its kind shares."""
        sections = [instructions]
        if self.rubric and self.rubric.text:
            sections.append(fence("rubric", self.rubric.text))
        if self.context:
            sections.append(fence("context", self.context))
        if self.goal.text:
            sections.append(f"The author's goal: {self.goal.text}")
        if self.goal.max_words:
            sections.append(f"The author wants at most {self.goal.max_words} words in all.")
        if self.taste:
            sections.append(self.taste)
        return "\n\n".join(sections)

    def first_draft(self, text: str) -> list[str]:
        """For a prompt about a later text: the original, so that a cut fact can be put back."""
        if not self.may_cut or self.original in ("", text) or Page(self.original).is_long:
            return []
        draft = fence("first-draft", self.original)
        return [f"The author's first draft, whose facts count as context:\n{draft}"]
