"""An iteration over several files, each judged by itself."""

from __future__ import annotations

import bisect
import dataclasses
import itertools
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property, partial

from improve.base.errors import Outage, Rejected, RunFailed, Spent, Unjudged
from improve.base.memory import Memory
from improve.base.safe_text import counted, digest, plain
from improve.base.threads import parallel
from improve.base.vocabulary import Attempt, Files, Judge, Row, Score, Verdict, Version
from improve.judging.decoys import Unfit
from improve.judging.judge import WideJudge, only_text
from improve.judging.votes import lost_facts
from improve.loop.iteration import Setup
from improve.loop.turn import Turn
from improve.loop.wide import WideIteration
from improve.reporting.report import explain
from improve.store.state import VERDICTS, State

# After so many files in a row fail for want of a service or of a fit judge, no more are begun.
HOPELESS = 3


class FilesJudge(Judge):
    """Has a wide judge for each file. A file that fails is set aside, and the rest go on.

    The score is the mean of the files' scores. `occasion` is all that those depend on besides the
    text, so that no file is paid for twice.
    """

    def __init__(
        self, judges: Mapping[str, WideJudge], memory: Memory, occasion: object, workers: int
    ) -> None:
        self.judges = judges
        self.memories = memory.files
        self.occasion = digest(occasion)
        self.workers = workers
        self.faults: dict[str, Exception] = {}  # of the files that were set aside
        first = next(iter(judges.values()))
        self.name = first.name
        self.cost = first.cost  # for one file

    def key(self, text: str) -> str:
        return digest([text, self.occasion])

    def known_score(self, path: str, text: str) -> Score | None:
        known = self.memories[path].scores.get(self.key(text))
        return Score(**known) if known else None

    def note_score(self, path: str, text: str, score: Score) -> None:
        self.memories[path].scores[self.key(text)] = asdict(score)

    def is_finished(self, path: str, text: str) -> bool:
        return self.memories[path].finished == self.key(text)

    def for_each(self, job: Callable[[str], object], paths: Iterable[str]) -> None:
        """Run a job for several files at a time. Raises RunFailed once no file is left."""
        streak: list[Exception] = []

        def attempt(path: str) -> None:
            if len(streak) >= HOPELESS:
                self.faults[path] = Unjudged(f"not tried, after {HOPELESS} files in a row failed")
                return
            try:
                job(path)
            except (Unjudged, Rejected, Unfit) as error:
                self.faults[path] = error
                if isinstance(error, Unfit | Outage):
                    streak.append(error)
            else:
                streak.clear()

        jobs = [partial(attempt, path) for path in paths if path not in self.faults]
        parallel(jobs, self.workers)
        if len(self.faults) == len(self.judges):
            path, fault = next(iter(self.faults.items()))
            if isinstance(fault, RunFailed):
                raise fault
            raise RunFailed(f"No file could be judged ({path}: {fault}). Mend that, and resume.")

    def guard(self, champion: Files, candidate: Files) -> None:
        """Both hold just the file that is edited."""
        [path] = candidate
        self.judges[path].guard(champion, candidate)

    def score_file(self, path: str, text: str) -> Score:
        return self.judges[path].score({path: text}, None)

    def score(self, files: Files, champion: Version | None) -> Score:
        def measure(path: str) -> None:
            self.note_score(path, files[path], self.score_file(path, files[path]))

        self.for_each(measure, self.unscored(files))
        return self.mean_score(files)

    def unscored(self, files: Files) -> list[str]:
        return [path for path in self.judges if not self.known_score(path, files[path])]

    def mean_score(self, files: Files) -> Score:
        scores = [self.known_score(path, files[path]) for path in self.judges]
        values = [score.value for score in scores if score]
        if not values:
            raise Unjudged("no file has a score")
        return Score(round(sum(values) / len(values), 1))

    def unchecked(self, state: State) -> list[str]:
        """The changed files that have no verdict yet."""
        changed = [path for path in state.changed if path in self.judges]
        return [path for path in changed if state.verdict_on(path) is None]

    def gate(self, champion: Version, challenger: Version) -> Verdict:
        raise TypeError("each file has votes of its own, in its Turn")

    def conclude(self, original: Version, result: Version) -> Verdict:
        return self.gate(original, result)


class FileTurn(Turn):
    """One file's share of an iteration. It sees the run as if that had no other file."""

    def __init__(
        self, setup: Setup, judge: FilesJudge, path: str, attempts: Sequence[Attempt]
    ) -> None:
        super().__init__(dataclasses.replace(setup, judge=judge.judges[path]))
        self.files_judge = judge
        self.path = path
        self.earlier = attempts

    @cached_property
    def state(self) -> State:
        def alone(version: Version) -> Version:
            text = version.files[self.path]
            score = self.files_judge.known_score(self.path, text)
            return Version({self.path: text}, score or version.score)

        whole = self.ledger.state
        last_turn = self.earlier[-1].iteration if self.earlier else 0
        return dataclasses.replace(
            whole,
            rows=whole.rows[: last_turn + 1],  # so that its edits stay queued while it sits out
            original=alone(whole.original),
            champion=alone(whole.champion),
            attempts=self.earlier,
        )

    @property
    def is_due(self) -> bool:
        """Whether the file may have more to mend, and is within --threshold and --patience."""
        if self.files_judge.is_finished(self.path, only_text(self.champion.files)):
            return False
        threshold = self.settings.threshold
        is_unmet = self.files_judge.memories[self.path].goal.unmet(only_text(self.champion.files))
        if threshold is not None and self.champion.score.value >= threshold and not is_unmet:
            return False
        kept = [attempt.iteration for attempt in self.earlier if attempt.outcome == "kept"]
        since = max([self.state.allowed_from - 1, *kept])
        discards = {attempt.iteration for attempt in self.earlier if attempt.iteration > since}
        return len(discards) < self.settings.patience

    @property
    def is_scored(self) -> bool:
        return True  # the run's score is the mean of its files'

    def step(self, doing: str) -> None:
        super().step(f"{self.path}: {doing}")

    def guard(self, champion: Files, candidate: Files) -> None:
        self.setup.artifact.check(champion, candidate)
        self.files_judge.guard(champion, candidate)


class FilesIteration(WideIteration):
    """Gives each unfinished file a turn, several at a time, and then commits all their winners."""

    judge: FilesJudge

    def __init__(self, setup: Setup) -> None:
        assert isinstance(setup.judge, FilesJudge)
        earlier = defaultdict(list)
        for attempt in setup.ledger.saved.attempts if setup.ledger.saved else ():
            earlier[attempt.path].append(attempt)
        self.by_path = {
            path: FileTurn(setup, setup.judge, path, earlier[path]) for path in setup.judge.judges
        }
        super().__init__(setup, list(self.by_path.values()))
        self.calls = setup.calls
        self.spent: Spent | None = None
        self.printing = threading.Lock()

    def run(self) -> Row:
        waiting = [path for path, turn in self.by_path.items() if turn.is_due]
        unchecked = set(self.judge.unchecked(self.state))
        while waiting and not self.spent:
            self.calls.reserve = self.judge.cost.verdict * len(unchecked)
            batch = waiting[: self.affordable(waiting)]
            del waiting[: len(batch)]
            self.calls.reserve = self.judge.cost.verdict * len(unchecked.union(batch))
            self.judge.for_each(self.take_turn, batch)
            unchecked.update(path for path in batch if self.by_path[path].layers)
        self.calls.reserve = self.judge.cost.verdict * len(unchecked)
        if not self.taken:
            raise self.spent or Spent("exhausted")
        self.step("committing")
        return self.commit(self.mean_score())

    def affordable(self, paths: Sequence[str]) -> int:
        """How many of these can have a whole turn, and a verdict after it; at least one."""
        costs = (
            1 + self.by_path[path].calls_to_judge(self.settings.edits) + self.judge.cost.verdict
            for path in paths
        )
        return max(1, bisect.bisect_right(list(itertools.accumulate(costs)), self.calls.spare))

    def take_turn(self, path: str) -> None:
        turn = self.by_path[path]
        try:
            turn.take()
        except Spent as spent:
            if str(spent) == "exhausted":
                self.judge.memories[path].finished = self.judge.key(self.champion.files[path])
            else:
                self.spent = spent
            return
        commits = turn.commits()
        with self.printing:
            self.console.say(plain(path))
            self.taken[turn] = commits, turn.attempts()

    def mean_score(self) -> Score:
        """Of the files as these turns leave them."""
        files = dict(self.champion.files)
        for path, turn in self.by_path.items():
            if turn in self.taken and turn.layers:
                files.update(turn.layers[-1].files)
                self.judge.note_score(path, files[path], turn.score_after())
        return self.judge.mean_score(files)

    def conclude(self) -> Verdict:
        """Each changed file gets its own verdict, once. The run is a gain if any of them is."""
        unchecked = self.judge.unchecked(self.state)
        each = self.judge.cost.verdict
        if self.calls.spare >= 2 * each * len(unchecked):  # a verdict may take a sweep more
            self.judge.for_each(self.conclude_file, unchecked)
        else:
            for n, path in enumerate(unchecked, 1):
                later = each * (len(unchecked) - n)
                with self.calls.holding_back(int(min(later, max(0, self.calls.spare - each)))):
                    self.judge.for_each(self.conclude_file, [path])
        state = dataclasses.replace(self.state, memory=self.ledger.memory)
        verdicts = [state.verdict_on(path) for path in state.changed]
        if unchecked and verdicts.count(None) == len(verdicts):
            raise Unjudged(str(self.judge.faults[unchecked[0]]))
        changed = counted(len(verdicts), "changed file")
        return Verdict(any(verdicts), f"{verdicts.count(True)} of {changed} won a fresh verdict")

    def conclude_file(self, path: str) -> None:
        self.by_path[path].check_goal()
        verdict = self.by_path[path].conclude()
        self.judge.memories[path].verdicts[self.state.change_to(path)] = verdict.keep
        word = VERDICTS[verdict.keep]
        with self.printing:
            self.console.event(
                "verdict", path=path, verdict=word, reason=verdict.reason, votes=verdict.votes
            )
            if not verdict.keep or lost_facts(verdict.votes):
                self.console.say(f"{plain(path)}: {word}, {explain(verdict)}")
