"""Ranks the edits that pass the tests by what they do on calls that no test makes."""

import ast
from dataclasses import dataclass
from typing import NamedTuple

from ..probe.messages import RETURNS, Behaviour, Comparison, Outcome


class Standing(NamedTuple):
    """What can be held against an edit, the gravest first. Less is better.

    The share of results that it changes is not among these, and only orders equals. On seeded bugs
    that share alone chose worse than no ranking, since it favours an edit that fits one test.
    """

    breaks: bool  # it raises or hangs where the original returns
    edits: int
    resizes: int  # the expressions and statements that it adds or removes


class Split(NamedTuple):
    """A call on which two versions disagree."""

    call: str
    ours: Outcome
    theirs: Outcome


@dataclass(frozen=True)
class Conduct:
    """What the original and each edit did on the same calls. Edits go by their index."""

    comparison: Comparison

    def outcomes(self, edit: int) -> Behaviour:
        return self.comparison["changed"][edit] or []

    def steady(self) -> dict[int, Outcome]:
        """The original's outcome of each call, where it is the same twice."""
        first, second = self.comparison["originals"]
        pairs = enumerate(zip(first or [], second or [], strict=False))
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

    def differences(self, edit: int) -> dict[int, Split]:
        """The calls on which the original and an edit disagree, by their index."""
        calls = self.comparison["calls"]
        outcomes = self.outcomes(edit)
        return {
            call: Split(calls[call], original, outcomes[call])
            for call, original in self.steady().items()
            if call < len(outcomes) and original != outcomes[call]
        }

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


def in_words(outcome: Outcome) -> str:
    """As in "returns 3", "raises KeyError" and "hangs"."""
    return f"{outcome['kind']} {outcome['text']}".strip()


def both_return(split: Split) -> bool:
    return split.ours["kind"] == split.theirs["kind"] == RETURNS


def size_of(tree: ast.AST) -> int:
    return sum(isinstance(node, ast.expr | ast.stmt) for node in ast.walk(tree))
