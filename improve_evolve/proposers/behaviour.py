"""Ranks the edits that pass the tests by what they do on calls that no test makes."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..probe.messages import RETURNS, Behaviour, Comparison, Outcome

LEAST_CALLS = 20  # that must reach a condition, before it is said to go only one way


class Standing(NamedTuple):
    """What can be held against an edit, the gravest first. Less is better.

    The share of results that it changes is not among these, and only orders equals. On seeded bugs
    that share alone chose worse than no ranking, since it favours an edit that fits one test.
    """

    breaks: bool  # it raises or hangs where the original returns
    sticks: bool  # it has a condition that went only one way
    edits: int
    resizes: int  # the expressions and statements that it adds or removes


class Split(NamedTuple):
    """A call on which two edits disagree."""

    call: str
    ours: Outcome
    theirs: Outcome


@dataclass(frozen=True)
class Conduct:
    """What the original and each edit did on the same calls. Edits go by their index."""

    comparison: Comparison

    def outcomes(self, edit: int) -> Sequence[Outcome]:
        return outcomes_of(self.comparison["changed"][edit])

    def steady(self) -> dict[int, Outcome]:
        """The original's outcome of each call, where it is the same twice."""
        first, second = map(outcomes_of, self.comparison["originals"])
        pairs = enumerate(zip(first, second, strict=False))
        return {call: once for call, (once, again) in pairs if once == again}

    def beside_original(self, edit: int) -> list[tuple[Outcome, Outcome]]:
        """The original's outcome and the edit's, wherever the original returns."""
        outcomes = self.outcomes(edit)
        return [
            (original, outcomes[call])
            for call, original in self.steady().items()
            if original["kind"] == RETURNS and call < len(outcomes)
        ]

    def breaks(self, edit: int) -> bool:
        if self.comparison["changed"][edit] is None:  # it took its process with it
            return bool(self.steady())
        return any(new["kind"] != RETURNS for _, new in self.beside_original(edit))

    def changes(self, edit: int) -> float:
        """The share of the original's results that it changes."""
        pairs = self.beside_original(edit)
        return sum(old != new for old, new in pairs) / max(1, len(pairs))

    def stuck(self, edit: int) -> str:
        """A condition of the edit's that goes one way, where the one that it replaced went both."""
        original = self.comparison["originals"][0]
        changed = self.comparison["changed"][edit]
        if not original or not changed:
            return ""
        old = original["conditions"]
        new = changed["conditions"]
        if not any(min(old[text]) for text in old.keys() - new.keys()):
            return ""
        for text in sorted(new.keys() - old.keys(), key=len):
            if not min(new[text]) and sum(new[text]) >= LEAST_CALLS:
                return text
        return ""

    def split(self, edit: int, rival: int) -> Split | None:
        """The plainest call on which two edits disagree, if there is one.

        Where the original raises and so does one of them, the input is taken to be invalid.
        """
        ours = self.outcomes(edit)
        theirs = self.outcomes(rival)
        splits = []
        for call, original in self.steady().items():
            if call >= min(len(ours), len(theirs)) or ours[call] == theirs[call]:
                continue
            split = Split(self.comparison["calls"][call], ours[call], theirs[call])
            if both_return(split) or original["kind"] == RETURNS:
                splits.append(split)
        return min(splits, key=lambda each: (not both_return(each), len(each.call)), default=None)


def outcomes_of(behaviour: Behaviour | None) -> Sequence[Outcome]:
    if not behaviour:
        return []
    return behaviour["outcomes"]


def both_return(split: Split) -> bool:
    return split.ours["kind"] == split.theirs["kind"] == RETURNS


def size_of(tree: ast.AST) -> int:
    return sum(isinstance(node, ast.expr | ast.stmt) for node in ast.walk(tree))
