"""Run the real loop against simulated judges, beside two simpler gates. Seeded; no model and no git are involved."""

import argparse
import random
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any
from unittest import mock

from figures import share

import improve
from improve import Candidate, Edit, Verdict, Version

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


class Simulated(improve.Model):
    """Reads a text's true worth from the prompt, and answers with the world's noise."""

    def __init__(self, world: World, seed: int, calls: improve.Calls) -> None:
        super().__init__("simulated", calls)
        self.world, self.rng, self.serial = world, random.Random(seed), count()

    def send(self, parts: improve.Parts, schema: improve.Schema | None, system: str) -> str:
        last = str(parts[-1])
        if "Version B:" not in last:
            value = min(100, max(0, self.rng.gauss(45 + worth(last), DEVIATION)))
            return f'{{"dimensions": [{{"name": "Overall", "score": {value}}}]}}'
        a, b = map(worth, last.split("Version B:"))
        chance = self.world.first if a == b else self.world.right if a > b else 1 - self.world.right
        return f'{{"winner": "{"A" if self.rng.random() < chance else "B"}"}}'

    def propose(self, champion: Version, history: Sequence[improve.Attempt], n: int) -> list[Candidate]:
        gains = self.rng.sample(self.world.gains, n)
        edits = [Edit(f"slot-{next(self.serial)} is as it was", f"it is worth {gain}") for gain in gains]
        return [Candidate(str(gain), (edit,)) for gain, edit in zip(gains, edits, strict=True)]


class TwoNil(improve.RubricJudge):
    """One vote in each order, and any keep counts as an improvement."""

    def gate(self, champion: Version, challenger: Version) -> Verdict:
        self.sweeps = 1
        return self.compare(champion.files, challenger.files)

    def conclude(self, original: Version, result: Version) -> Verdict:
        return Verdict(True, "something was kept")


class HigherScore(TwoNil):
    def gate(self, champion: Version, challenger: Version) -> Verdict:
        score = self.average([challenger.score, self.one_pass(challenger.files)])
        return Verdict(score.value > champion.score.value, "by score", score=score)


def simulate(run: improve.Run, world: World, gate: type[improve.RubricJudge], runs: int) -> str:
    tally: Counter[str] = Counter()
    for seed in range(runs):
        run.ledger.saved, model = None, Simulated(world, seed, run.calls)
        outcome = improve.climb(run, gate(model, RUBRIC, improve.Guards(run.files)), model.propose)
        tally["improved"] += outcome.verdict == "improved"
        for row in run.ledger.state.rows[1:]:
            gains = [int(a.description) for a in run.ledger.state.attempts if a.iteration == row.iteration]
            kept = row.status == "keep"
            tally.update(iterations=1, held=max(gains) > 0, gained=kept and int(row.description) > 0)
            tally.update(idle=kept and int(row.description) <= 0)
    cells = [(tally["idle"], tally["iterations"]), (tally["gained"], tally["held"]), (tally["improved"], runs)]
    return " | ".join(share(*cell) for cell in cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    runs = parser.parse_args().runs

    def save(ledger: improve.Ledger, state: improve.State, *_: Any, **__: Any) -> None:
        ledger.saved = state

    gates = {"auto-improve": improve.RubricJudge, "plain 2-0": TwoNil, "higher score": HigherScore}
    print("| World | Gate | Iterations that keep no gain | Gains kept | Runs called improved |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "init", "-q", folder], check=True)
        (artifact := Path(folder, "text.txt")).write_text(TEXT)
        # Every run lasts ten iterations, which gives noise more chances than the default patience would.
        settings = replace(improve.Settings("simulated"), patience=10, results=Path(folder, "results"))
        with (
            improve.Run(settings, [artifact]) as run,
            mock.patch.multiple(improve.Repository, commit=lambda *_: "commit", resolve=lambda *_: ""),
            mock.patch.object(improve.Ledger, "save", save),
            mock.patch.object(improve.Console, "write", lambda *_: None),
            mock.patch.object(run.calls, "journal", lambda *_: None),
            mock.patch.object(improve, "parallel", lambda jobs, *_: [job() for job in jobs]),  # so that seeds repeat
        ):
            for world in WORLDS:
                for name, gate in gates.items():
                    print(f"| {world.name} | {name} | {simulate(run, world, gate, runs)} |", flush=True)


if __name__ == "__main__":
    main()
