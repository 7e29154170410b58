"""The rival's individuals for a bug: sets of edits."""

import copy
import itertools
import signal
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from random import Random
from types import FrameType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ...generator import policy, programs, propose, syntax
else:  # where this runs, the generator stands alone
    from generator import policy, programs, propose, syntax

MODULE = "work.py"
CROSSOVER = 0.5  # the chance that a child has two parents
INHERITED = 0.25  # the chance that it has each of their edits
CASE_SECONDS = 0.04  # of CPU, for all the cases
WRONG_ANSWERS = (ArithmeticError, LookupError, TypeError, ValueError, AttributeError, NameError)

Case = tuple[list[Any], Any]  # arguments, and the result
EditSet = frozenset[syntax.Edit]


class EditSets:
    """Lines are drawn by the suspicion that ranks them for the search. Fitness is the cases met."""

    population = 40
    tournament = 2

    def __init__(
        self,
        random: Random,
        source: str,
        name: str,
        failing: Sequence[Case],
        passing: Sequence[Case],
    ) -> None:
        self.random = random
        self.source = source
        self.name = name
        self.cases = [*failing, *passing]
        self.perfect = len(self.cases)
        signal.signal(signal.SIGPROF, programs.overrun)

        goal = self.coverage(failing)
        others = []
        if passing:
            others.append(self.coverage(passing))
        suspects = policy.suspects(syntax.Source(source), MODULE, goal, [], others)
        proposed = propose({MODULE: source}, goal)
        self.singles = list(itertools.takewhile(lambda each: len(each.edits) == 1, proposed))
        # An operator is drawn first, so that one with many edits does not crowd out the rest.
        counts = Counter(single.operators for single in self.singles)
        self.weights = []
        for single in self.singles:
            suspicion = suspects.get(single.line, min(suspects.values()))
            self.weights.append(suspicion / counts[single.operators])

    def fresh(self) -> EditSet:
        (single,) = self.random.choices(self.singles, self.weights)
        return frozenset(single.edits)

    def child(self, mother: EditSet, father: EditSet) -> EditSet:
        genes = mother
        if self.random.random() < CROSSOVER:
            genes = mother | father
        inherited = frozenset(edit for edit in sorted(genes) if self.random.random() < INHERITED)
        return inherited | self.fresh()

    def fitness(self, edits: EditSet) -> float:
        return self.count_met(self.render(edits), self.cases)

    def render(self, edits: EditSet) -> str:
        """The edited module. Of two edits that overlap, one is left out."""
        text = self.source
        edited_from = len(text) + 1
        for start, end, new in sorted(edits, reverse=True):
            if end <= edited_from and start < edited_from:
                text = text[:start] + new + text[end:]
                edited_from = start
        return text

    def count_met(self, text: str, cases: Sequence[Case]) -> int:
        """How many cases a module meets, before it runs out of time or fails in an unusual way."""
        met = 0
        namespace: dict[str, Any] = {}
        with suppress(Exception):
            exec(compile(text, MODULE, "exec"), namespace)
            signal.setitimer(signal.ITIMER_PROF, CASE_SECONDS, CASE_SECONDS)
            for arguments, result in copy.deepcopy(cases):
                with suppress(*WRONG_ANSWERS):
                    if namespace[self.name](*arguments) == result:
                        met += 1
        signal.setitimer(signal.ITIMER_PROF, 0)
        return met

    def coverage(self, cases: Sequence[Case]) -> policy.Lines:
        """The lines of the module's functions that these cases run."""
        lines = set()

        def step(frame: FrameType, event: str, _: object) -> Any:
            if frame.f_code.co_filename != MODULE or frame.f_code.co_name == "<module>":
                return None
            lines.add(frame.f_lineno)
            return step

        sys.settrace(step)
        self.count_met(self.source, cases)
        sys.settrace(None)
        return {MODULE: sorted(lines)}
