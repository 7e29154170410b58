"""Run the real loop against simulated judges, beside two simpler gates. Every run is seeded."""

import argparse
import itertools
import json
import random
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from figures import share
from memory_run import forget, memory_run

import improve
from improve import Attempt, Candidate, Edit, Verdict, Version
from improve.judging.assignment import Assignment
from improve.judging.judge import RubricJudge
from improve.judging.scoring import average
from improve.models.replies import Parts, Schema
from improve.store.state import State

DEVIATION = 4  # of one scoring pass
RUBRIC = improve.Rubric("Be good.", {"Overall": 100})
TEXT = "".join(f"slot-{n} is as it was.\n\n" for n in range(30))


@dataclass(frozen=True)
class World:
    name: str
    gains: tuple[int, int, int]  # the true worth of the three edits in each proposal
    right: float = 0.5  # how often a vote goes to the better text
    first: float = 0.5  # how often a vote between equal texts goes to A


WORLDS = [
    World("Guessing judge, equal edits", (0, 0, 0)),
    World("Judge picks A 70% of the time, equal edits", (0, 0, 0), first=0.7),
    World("90% judge, every edit gains 3", (3, 3, 3), right=0.9),
    World("90% judge, edits of +3, -3, -3", (3, -3, -3), right=0.9),
    World("90% judge, edits of +3, 0, 0", (3, 0, 0), right=0.9),
]


def worth(text: str) -> int:
    return sum(map(int, re.findall(r"worth (-?\d+)", text)))


def guards_for(run: improve.Run) -> improve.Guards:
    """An edit writes its worth into the text, and that figure is in no source."""
    return improve.Guards(run.files, allow=["figure"])


class Simulated(improve.Model):
    """Reads a text's true worth from the prompt, and answers with the world's noise."""

    def __init__(self, world: World, seed: int, calls: improve.Calls) -> None:
        super().__init__("simulated", calls)
        self.world = world
        self.rng = random.Random(seed)
        self.slots = itertools.count()

    def send(self, parts: Parts, schema: Schema | None, system: str) -> str:
        shown = str(parts[-1])
        if "Version B:" in shown:
            a, b = shown.split("Version B:")
            return json.dumps({"winner": self.vote(worth(a), worth(b))})
        value = min(100, max(0, self.rng.gauss(45 + worth(shown), DEVIATION)))
        return json.dumps({"dimensions": [{"name": "Overall", "score": value}]})

    def vote(self, a: int, b: int) -> str:
        chance_of_a = self.world.first
        if a > b:
            chance_of_a = self.world.right
        elif a < b:
            chance_of_a = 1 - self.world.right
        return "A" if self.rng.random() < chance_of_a else "B"

    def propose(self, champion: Version, history: Sequence[Attempt], n: int) -> list[Candidate]:
        candidates = []
        for gain in self.rng.sample(self.world.gains, n):
            edit = Edit(f"slot-{next(self.slots)} is as it was", f"it is worth {gain}")
            candidates.append(Candidate(str(gain), (edit,)))
        return candidates


class TwoNil(RubricJudge):
    """One vote in each order, and any keep counts as an improvement."""

    def gate(self, champion: Version, challenger: Version) -> Verdict:
        self.sweeps = 1
        return super().gate(champion, challenger)

    def conclude(self, original: Version, result: Version) -> Verdict:
        return Verdict(True, "something was kept")


class HigherScore(TwoNil):
    def gate(self, champion: Version, challenger: Version) -> Verdict:
        score = average(RUBRIC, [challenger.score, self.score(challenger.files, champion)])
        return Verdict(score.value > champion.score.value, "by score", score=score)


GATES = {"auto-improve": RubricJudge, "plain 2-0": TwoNil, "higher score": HigherScore}


def count_iterations(state: State, tally: Counter[str]) -> None:
    """A candidate's description is its true worth."""
    for row in state.rows[1:]:
        offered = [attempt for attempt in state.attempts if attempt.iteration == row.iteration]
        tally["iterations"] += 1
        if any(int(attempt.description) > 0 for attempt in offered):
            tally["offered a gain"] += 1
        if row.status == "keep" and int(row.description) > 0:
            tally["kept a gain"] += 1
        elif row.status == "keep":
            tally["kept no gain"] += 1


def simulate(run: improve.Run, world: World, gate: type[RubricJudge], runs: int) -> str:
    tally: Counter[str] = Counter()
    for seed in range(runs):
        forget(run)
        model = Simulated(world, seed, run.calls)
        judge = gate(model, Assignment(RUBRIC), guards_for(run), run.memory, passes=2)
        improve.climb(run, judge, model.propose)
        assert run.state
        tally["improved"] += run.state.improved
        count_iterations(run.state, tally)
    cells = [
        share(tally["kept no gain"], tally["iterations"]),
        share(tally["kept a gain"], tally["offered a gain"]),
        share(tally["improved"], runs),
    ]
    return " | ".join(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    runs = parser.parse_args().runs

    print("| World | Gate | Iterations that keep no gain | Gains kept | Runs called improved |")
    print("|---|---|---|---|---|")
    # Every run lasts ten iterations, which gives noise more chances than the default patience.
    with memory_run(TEXT, patience=10) as run:
        for world in WORLDS:
            for name, gate in GATES.items():
                print(f"| {world.name} | {name} | {simulate(run, world, gate, runs)} |", flush=True)


if __name__ == "__main__":
    main()
