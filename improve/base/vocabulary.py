"""The values that cross the seams: candidates, scores, verdicts, and the Judge."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from improve.base.safe_text import now

T = TypeVar("T")
Files = Mapping[str, str]  # path from the repository's root -> text


@dataclass(frozen=True)
class Edit:
    """Replaces the one passage that `find` quotes, or with `all`, every occurrence of it."""

    find: str
    replace: str
    path: str = ""  # may be empty where there is one file
    all: bool = False


@dataclass(frozen=True)
class Candidate:
    """A proposed change: edits, whole files, or both. They land together or not at all."""

    description: str
    edits: tuple[Edit, ...] = ()
    files: Files = field(default_factory=dict)


@dataclass(frozen=True)
class Score:
    """A measurement of one version."""

    value: float
    feedback: str = ""  # for the mutator
    evidence: Mapping[str, Any] = field(default_factory=dict)  # the judge's own, stored as JSON
    tiebreak: float = 0  # orders equal values; higher is better


@dataclass(frozen=True)
class Version:
    """The artifact's files, with their score."""

    files: Files
    score: Score


@dataclass(frozen=True)
class Verdict:
    """A gate's decision."""

    keep: bool
    reason: str
    votes: Sequence[Mapping[str, Any]] = ()  # the judge's own, stored as JSON
    score: Score | None = None  # replaces the challenger's, where the gate measured it further
    doubt: str = ""  # of a final verdict: why even a win needs a review, or --force, to be applied


@dataclass(frozen=True)
class Attempt:
    """What became of a candidate. Its `outcome` is one of:

    kept       it won the gate
    lost       it lost the gate
    held       it won its votes, but loses a fact or was flagged, so it is left to the author
    dropped    it was kept or held, and the author turned it down
    waiting    it was not tried, since another edit was in its way or the iteration was full
    spare      it beat the champion's score, but another candidate was gated
    outscored  it did not beat the champion's score
    refused    it did not apply, or a guard turned it away
    failed     the judge could not measure it
    """

    iteration: int
    description: str
    edits: tuple[Edit, ...]
    outcome: str
    reason: str
    score: float | None = None
    digest: str = ""  # of the files that it made; in a wide iteration, of the passages alone
    path: str = ""  # in a file-by-file climb, its file
    cuts: Sequence[str] = ()  # the facts that it leaves out because the goal asks for that


# The outcomes of an edit that should not be offered again.
TURNED_DOWN = ("lost", "held", "refused", "dropped")


@dataclass(frozen=True)
class Row:
    """One line of the run log."""

    iteration: int
    commit: str
    score: float | None
    delta: float | None
    status: str  # baseline, keep, discard or crash
    description: str
    timestamp: str = field(default_factory=now)
    reason: str = ""
    edits: int = 0  # that a wide iteration kept
    outage: bool = False  # of a crash: whether a service was down, so that it uses up no iteration


class GoalItem(NamedTuple):
    """One thing that the author's goal asks for, and how the result stands to it."""

    text: str  # "At most 60 words"
    met: bool | None = None  # None where this very text was not checked
    note: str = ""  # what is left, or what was counted: "it has 72"


class Flag(NamedTuple):
    """Something about an edit that may be right, or very wrong."""

    subject: str  # for the judge, with no hint of which version is new: "a negation"
    warning: str  # for the author: "drops a negation"
    holds: bool = False  # whether a wide iteration leaves the edit to the author
    guard: str = ""  # the name of the guard that raised it: "negation"


class Cost(NamedTuple):
    """The model calls that a judge expects to make for each of its jobs."""

    baseline: int = 0
    score: int = 0
    gate: int = 0
    verdict: int = 0


class Judge(ABC):
    """What a use of the loop brings. A method raises Unjudged when it could not measure."""

    name = "judge"  # for commit messages
    minimize = False
    concurrent = True  # whether candidates may be scored at the same time
    cost = Cost()

    def guard(self, champion: Files, candidate: Files) -> None:  # noqa: B027 - guards are optional
        """Raise Refused for a candidate that must not be scored."""

    def flags(self, champion: Files, candidate: Files) -> Sequence[Flag]:
        """What the author should know of an edit, even if it wins."""
        return ()

    @abstractmethod
    def score(self, files: Files, champion: Version | None) -> Score:
        """Measure a candidate, or with no champion the baseline. May raise Refused or Beaten."""

    @abstractmethod
    def gate(self, champion: Version, challenger: Version) -> Verdict:
        """Decide whether the challenger is really better."""

    @abstractmethod
    def conclude(self, original: Version, result: Version) -> Verdict:
        """Decide, on fresh evidence, whether the whole climb was a gain."""

    def remarks(self, version: Version, final: bool) -> str:
        """Text to show after the baseline is scored, and at the end."""
        return ""


# (champion, attempts so far, how many) -> candidates. None at all means that nothing is left.
Propose = Callable[[Version, Sequence[Attempt], int], Sequence[Candidate]]
# (champion, candidate) -> nothing. Raises Refused.
Guard = Callable[[Files, Files], None]


@dataclass(frozen=True)
class Outcome:
    """How a climb ended: the fields of --json."""

    tag: str
    branch: str
    baseline: float | None
    score: float | None
    keeps: int
    verdict: str
    stop_reason: str
    calls: int
    tokens: int
    goal_met: bool | None = None  # None where there was no goal, or it was not checked
    unmet: Sequence[str] = ()
