"""What grades an output. An assertion passes or fails it, and a scorer gives it 0 to 1."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field

from improve_suite.cases.cases import Case
from improve_suite.grading.checks import Check


@dataclass(frozen=True)
class Output:
    """What a case gave. With a `problem`, such as a timeout, the case fails whatever the text."""

    text: str
    problem: str = ""
    steps: tuple[str, ...] = ()  # the replies to the earlier prompts of a pipeline
    # By criterion, where what ran the case has also graded it.
    checks: Mapping[str, Check] = field(default_factory=dict)


@dataclass(frozen=True)
class Criterion(ABC):
    """An assertion or a scorer. The mutator reads its `doc`, or else its `code`."""

    name: str
    _: KW_ONLY
    doc: str = ""
    code: str = ""
    is_scorer: bool = False

    @abstractmethod
    def check(self, output: Output, case: Case) -> Check:
        """Raises Unjudged where it cannot tell."""

    def applies_to(self, case: Case) -> bool:
        return True

    def warnings(self, cases: Sequence[Case]) -> Iterable[str]:
        """What the user should know before these cases are graded."""
        return ()

    def calls(self, case: Case) -> int:
        """The model calls that it takes to check this case."""
        return 0


@dataclass(frozen=True)
class Reported(Criterion):
    """A grade that comes with the output."""

    case_ids: Collection[str] | None = None  # of those that it applies to; None for all

    def check(self, output: Output, case: Case) -> Check:
        return output.checks[self.name]

    def applies_to(self, case: Case) -> bool:
        return self.case_ids is None or case.id in self.case_ids
