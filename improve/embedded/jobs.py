"""Which of the embedded model's jobs a rubric asks for."""

from __future__ import annotations

import itertools
import re
from typing import NamedTuple

from improve.embedded.english import FILLER, HYPE, THROAT_CLEARING, WORDY

# A rubric asks for a job by one of these words. Every rubric asks for errors to be corrected.
ASKS_TO_TIGHTEN = re.compile(
    r"(?i)concis|brevity|brief|short|tight|econom|filler|padding|hedg|word(y|iness)|direct\b|plain"
)
ASKS_FOR_NO_HYPE = re.compile(
    r"(?i)hype|adjective|superlative|exaggerat|boast|buzzword|flatter|clich|salesy|plain|filler"
)
ASKS_TO_CUT = re.compile(
    r"(?i)pleasantr|apolog|platitude|throat|flatter|filler|padding|concis|brevity|econom|short"
)
FORBIDS = re.compile(  # a line such as "Do not shorten it" asks for nothing
    r"(?im)^.*(?:(?:not|n['’]t|never) (?:shorten|cut|tighten|rewrite|change)|leave .* alone).*"
)


class Jobs(NamedTuple):
    """What a small mutator does besides correcting errors."""

    tighten: bool
    drop_hype: bool
    cut: bool

    @classmethod
    def asked_by(cls, rubric: str) -> Jobs:
        text = FORBIDS.sub("", rubric)
        patterns = (ASKS_TO_TIGHTEN, ASKS_FOR_NO_HYPE, ASKS_TO_CUT)
        return cls(*(bool(pattern.search(text)) for pattern in patterns))

    @property
    def padding(self) -> list[re.Pattern[str]]:
        """The kinds that may be struck out."""
        kinds = [THROAT_CLEARING, FILLER, WORDY] if self.tighten else []
        return [*kinds, HYPE] if self.drop_hype else kinds

    def finds_fault_with(self, sentence: str) -> bool:
        return any(pattern.search(sentence) for pattern in self.padding)

    def describe(self) -> str:
        verbs = ("tightens", "drops hype", "cuts sentences that say nothing")
        doing = ["corrects errors", *itertools.compress(verbs, self)]
        if len(doing) == 1:
            return "only corrects errors"
        return f"{', '.join(doing[:-1])} and {doing[-1]}"


PROOFREADING = re.compile(r"(?i)proof-?read|typo|spell|gramma|punctuat|errors|mistakes")
# A small model would take minutes to write a rubric, and write a poor one.
CORRECTNESS = "### Correctness ({} points)\n- Spelling, grammar and punctuation are right."
DIRECTNESS = "### Directness (50 points)\n- Has no filler, hedges, hype or pleasantries."


def stock_rubric(goal: str) -> str:
    """The rubric of a small model that is given none."""
    if PROOFREADING.search(goal) and not any(Jobs.asked_by(goal)):
        return CORRECTNESS.format(100)
    return f"{CORRECTNESS.format(50)}\n\n{DIRECTNESS}"
