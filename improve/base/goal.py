"""The author's goal as a checklist. Code counts what it can, and the judge answers the rest."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from improve.base.safe_text import digest
from improve.base.vocabulary import GoalItem

KINDS = ("judged", "max_words", "min_words", "contains", "omits")
# For a judge that writes no checklist, code reads the plainest ways to ask for a length.
WORD_LIMIT = r"(?i)(?:^|[,.;:] |\b(?:in|it|to|and) )(under|at most|no more than) (\d[\d,]*) words\b"
HALVING = r"(?i)(?:^|[,.;:] |\band )(?:halve (?:it|the length)|half (?:the|its) length)\b"
NO_WORDS = r"""(?mx)
    (?<!\S) (?: [-:]*\|[-:|]* | :?-{3,}:?(?=[ ]\|) ) (?!\S)     # a table's bars and its rule
  | ^<!--[ ](?:next[ ]cell|code,[ ]not[ ]shown)\.*[ ]-->$       # between a notebook's cells
"""


def count_words(text: str) -> int:
    """By their spaces, less the marks that show the shape of a Word file or a notebook."""
    return len(re.sub(NO_WORDS, "", text).split())


@dataclass(frozen=True)
class Requirement:
    """One thing that the goal asks for."""

    text: str
    kind: str = "judged"
    value: str = ""  # a number of words, or the words that must or must not appear

    @classmethod
    def at_most(cls, words: int) -> Requirement:
        return cls(f"At most {words} words", "max_words", str(words))

    def count(self, text: str) -> GoalItem:
        """How a text stands to it. `met` is None where only a judge can tell."""
        if self.kind in ("max_words", "min_words"):
            length = count_words(text)
            excess = length - int(self.value)
            if self.kind == "max_words" and excess > 0:
                return GoalItem(self.text, False, f"it has {length}, which is {excess} too many")
            if self.kind == "min_words" and excess < 0:
                return GoalItem(self.text, False, f"it has {length}, which is {-excess} too few")
            return GoalItem(self.text, True, f"it has {length}")
        if self.kind == "contains":
            found = has_words(text, self.value)
            return GoalItem(self.text, found, "" if found else f'"{self.value}" is missing')
        if self.kind == "omits":
            found = has_words(text, self.value)
            return GoalItem(self.text, not found, f'"{self.value}" is still there' if found else "")
        return GoalItem(self.text)


def has_words(text: str, words: str) -> bool:
    """Whether they stand in the text, in any case, and not inside a longer word."""
    pattern = r"\s+".join(map(re.escape, words.split()))
    return bool(re.search(rf"(?i)(?<![a-zà-ÿ0-9]){pattern}(?![a-zà-ÿ0-9])", text))


def length_in(goal: str, words: int) -> int:
    """The most words that a goal plainly allows a text of so many; 0 where it does not say."""
    if limit := re.search(WORD_LIMIT, goal):
        return int(limit[2].replace(",", "")) - (limit[1].lower() == "under")
    return words // 2 if re.search(HALVING, goal) else 0


@dataclass
class Goal:
    """What the author asked of one file, and what the judge has said of each version."""

    text: str = ""
    max_words: int = 0  # from the flag, where that is a length to reach
    requirements: list[Requirement] = field(default_factory=list)
    is_read: bool = False  # whether the judge has been asked to write the requirements
    # By the digest of a version, and then by a requirement's text: whether it is met, and a note.
    answers: dict[str, dict[str, tuple[bool, str]]] = field(default_factory=dict)

    @classmethod
    def load(cls, data: Mapping[str, Any]) -> Goal:
        requirements = [Requirement(**each) for each in data.get("requirements", ())]
        return cls(**{**data, "requirements": requirements})

    def renew(self, text: str, max_words: int, words: int) -> None:
        """Take what the author asks now, of a text of so many words. What is left out stands."""
        if max_words:
            self.max_words = max_words if max_words < words or self.max_words else 0
        if text and text != self.text:
            self.text = text
            self.is_read = False
            self.answers = {}
            self.requirements = [Requirement(text)]
            if length := length_in(text, words):
                self.requirements.append(Requirement.at_most(length))

    @property
    def questions(self) -> list[str]:
        """The requirements that only a judge can answer."""
        return [each.text for each in self.requirements if each.kind == "judged"]

    @property
    def sets_a_length(self) -> bool:
        kinds = {each.kind for each in self.requirements}
        return bool(self.max_words or kinds & {"max_words", "min_words"})

    def is_checked(self, text: str) -> bool:
        return not self.questions or digest(text) in self.answers

    def checklist(self, text: str) -> list[GoalItem]:
        requirements = list(self.requirements)
        limits = [int(each.value) for each in requirements if each.kind == "max_words"]
        if self.max_words and all(self.max_words < limit for limit in limits):
            requirements.insert(0, Requirement.at_most(self.max_words))
        answers = self.answers.get(digest(text), {})
        items = []
        for requirement in requirements:
            if requirement.kind == "judged" and requirement.text in answers:
                items.append(GoalItem(requirement.text, *answers[requirement.text]))
            else:
                items.append(requirement.count(text))
        return items

    def unmet(self, text: str) -> list[GoalItem]:
        return [item for item in self.checklist(text) if item.met is False]
