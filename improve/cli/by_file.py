"""Climbing each of several files as `improve FILE` would."""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from improve.base.errors import InputError
from improve.base.goal import count_words
from improve.base.memory import FileMemory
from improve.base.vocabulary import Attempt, Candidate, Score, Version
from improve.cli.embedded import introduce
from improve.cli.judges import assignment_for, judge_for, proposer_for
from improve.cli.revise import fault_of
from improve.formats.opening import is_container, open_container
from improve.guards.guards import Guards
from improve.judging.rubric import Rubric
from improve.loop.files import FilesJudge
from improve.loop.run import Run
from improve.store.state import VERDICTS, State
from improve.text.patches import Patch


@dataclass(frozen=True)
class FileOutcome:
    """How one file stands in a file-by-file climb. A score is None where it was not measured."""

    path: str
    baseline: Score | None
    score: Score | None
    keeps: int
    held: int
    verdict: str  # "improved", "no-reliable-gain", "unchecked", or "" for an unchanged file
    finished: bool  # whether nothing was left to mend
    fault: str  # why it was set aside, if it was


class ByFile(FilesJudge):
    """Climbs each of a run's files as `improve FILE` would, on one branch and one budget.

    Making one begins the run, and takes in what the author has changed or added since the last. A
    file that is left out stays on the branch as it is. `args` has the guards' flags, and `identity`
    is as for `Run.begin`. Then call `run.finish(judge, judge.propose)`.
    """

    def __init__(
        self, run: Run, args: argparse.Namespace, rubric: Rubric, goal: str = "", **identity: str
    ) -> None:
        self.run = run
        mutator = run.model("mutator")
        evaluator = run.model("evaluator")
        if run.settings.edits == 1:
            raise InputError("Several files take wide iterations. Give --edits above 1.")
        run._ledger.check_kind(by_file=True)
        run.go_on(partial(fault_of, run, args), any_files=True)
        guards = Guards.from_args(args, run)
        run.begin(rubric=rubric.text, **identity)
        if not goal:  # one that is left out stands, and for the files that join too
            goals = [memory.goal.text for memory in run.memory.files.values()]
            goal = next(filter(None, goals), "")
        run.brief_with(goal, guards.context)
        if mutator.small:
            introduce(run, args, mutator)
        mutator.start()
        evaluator.start()

        originals = run.state.original.files if run.state else run.files
        judges = {}
        self.proposers = {}
        for path in run.files:
            memory = run.memory.files.setdefault(path, FileMemory())
            own_guards = guards._for_file(path, originals[path])
            max_words = getattr(args, "max_words", None) or 0
            memory.goal.renew(goal, max_words, count_words(originals[path]))
            assignment = assignment_for(path, run, args, rubric, own_guards, memory.goal)
            judges[path] = judge_for(evaluator, assignment, own_guards, memory)
            self.proposers[path] = proposer_for(mutator, assignment, memory)
        occasion = [rubric.text, goal, guards.context, mutator.name, evaluator.name]
        workers = 1 if mutator.small or evaluator.small else run.settings.workers
        super().__init__(judges, run.memory, occasion, workers)
        if run.state:
            self.reopen(run.state)

    def reopen(self, state: State) -> None:
        """Have the loop ask for the scores and verdicts that these files still lack."""
        if any(
            self.unscored(version.files) or self.mean_score(version.files) != version.score
            for version in (state.champion, state.original)
        ):
            self.run._ledger.amend(unmeasured=["champion", "original"])
        if self.unchecked(state):
            self.run._ledger.amend(verdict=None)

    def propose(
        self, champion: Version, attempts: Sequence[Attempt], n: int
    ) -> Sequence[Candidate]:
        """It is given one file, with that file's own score and attempts."""
        [path] = champion.files
        return self.proposers[path](champion, attempts, n)

    def outcomes(self) -> list[FileOutcome]:
        state = self.run.state
        if not state:
            return []
        fates = Counter((attempt.path, attempt.outcome) for attempt in state.attempts)
        verdicts = dict.fromkeys(state.champion.files, "")
        for path in state.changed:
            won = state.verdict_on(path)
            verdicts[path] = "unchecked" if won is None else VERDICTS[won]
        return [
            FileOutcome(
                path,
                baseline=self.known_score(path, state.original.files[path]),
                score=self.known_score(path, text),
                keeps=fates[path, "kept"],
                held=fates[path, "held"],
                verdict=verdicts[path],
                finished=self.is_finished(path, text),
                fault=str(self.faults.get(path, "")),
            )
            for path, text in sorted(state.champion.files.items())
            if path in self.judges
        ]

    def changes(self) -> dict[str, list[tuple[Patch, list[Attempt]]]]:
        """By path, each separate change that --apply would make, with the keeps behind it."""
        return self.run._working.pending_changes() if self.run.state else {}

    def lines_at(self, path: str, offsets: Sequence[int]) -> list[int | None]:
        """The file's line for each offset in its text. A Word file has none."""
        file = self.run.root / path
        if is_container(file):
            return list(map(open_container(file).line_of, offsets))
        return [self.run.files[path].count("\n", 0, offset) + 1 for offset in offsets]

    def patch(self) -> bytes:
        """The same changes, for `git apply` at the repository's root."""
        return self.run._working.pending_patch(self.run.say) if self.run.state else b""
