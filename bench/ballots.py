"""Run wide iterations against simulated judges, beside `--edits 1`. Every run is seeded."""

import argparse
import itertools
import json
import random
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from figures import share
from gates import DEVIATION, RUBRIC, guards_for, worth
from memory_run import forget, memory_run

import improve
from improve import Attempt, Candidate, Edit, Version
from improve.judging.assignment import Assignment
from improve.judging.decoys import Unfit
from improve.judging.judge import RubricJudge
from improve.models.replies import Parts, Schema
from improve.store.state import State

SLOT = "slot-{} is just as it was before"
PAIR = re.compile(r"(?ms)^Pair (\d+)\nVersion A:\n(.*?)\nVersion B:\n(.*?)(?=^Pair |\Z)")
SOUND_LINE = re.compile(r"(slot-\d+ is (just as it was before|now worth -?\d+)\.|</?passage.*>)?")


@dataclass(frozen=True)
class World:
    name: str
    gains: tuple[int, ...]  # the true worth of the edits, in turn
    right: float = 0.5  # how often a vote goes to the better text
    first: float = 0.5  # how often a vote between equal texts goes to A
    sees_decoys: bool = True
    edits: int = 30  # that the mutator has to offer


WORLDS = [
    World("Guesses", (0,), sees_decoys=False),
    World("Picks A 70% of the time", (0,), first=0.7, sees_decoys=False),
    World("Sees decoys, and guesses between equal edits", (0,)),
    World("Right on 90%; edits of +3, 0, 0", (3, 0, 0), right=0.9),
    World("Right on 90%; edits of +3, -3, -3", (3, -3, -3), right=0.9),
    World("Right on 90%; only six edits, of +3, 0, 0", (3, 0, 0), right=0.9, edits=6),
]


def is_sound(side: str) -> bool:
    return all(SOUND_LINE.fullmatch(line) for line in side.split("\n"))


class Simulated(improve.Model):
    """Reads a text's true worth from the prompt, and answers with the world's noise."""

    def __init__(self, world: World, seed: int, calls: improve.Calls) -> None:
        super().__init__("simulated", calls)
        self.world = world
        self.rng = random.Random(seed)
        gains = list(itertools.islice(itertools.cycle(world.gains), world.edits))
        self.rng.shuffle(gains)
        self.to_offer = list(enumerate(gains))

    def send(self, parts: Parts, schema: Schema | None, system: str) -> str:
        shown = str(parts[-1])
        if pairs := PAIR.findall(shown):
            verdicts = [{"pair": int(n), "winner": self.vote(a, b)} for n, a, b in pairs]
            return json.dumps({"verdicts": verdicts})
        if "Version B:" in shown:
            both = shown.removeprefix("Version A:").rpartition("\n\n")[0]
            a, b = both.partition("\nFound in")[0].split("Version B:")
            return json.dumps({"winner": self.vote(a, b)})
        value = min(100, max(0, self.rng.gauss(45 + worth(shown), DEVIATION)))
        return json.dumps({"dimensions": [{"name": "Overall", "score": value}]})

    def vote(self, a: str, b: str) -> str:
        chance_of_a = self.world.first
        if self.world.sees_decoys and is_sound(a) != is_sound(b):
            chance_of_a = is_sound(a)
        elif worth(a) > worth(b):
            chance_of_a = self.world.right
        elif worth(a) < worth(b):
            chance_of_a = 1 - self.world.right
        return "A" if self.rng.random() < chance_of_a else "B"

    def propose(self, champion: Version, history: Sequence[Attempt], n: int) -> list[Candidate]:
        candidates = []
        for slot, gain in self.to_offer[:n]:
            edit = Edit(SLOT.format(slot), f"slot-{slot} is now worth {gain}")
            candidates.append(Candidate(str(gain), (edit,)))
        del self.to_offer[:n]
        return candidates


def climb(run: improve.Run, model: Simulated) -> State:
    """One run, with the passes that the command uses for so many edits."""
    forget(run)
    passes = 2 if run.settings.edits == 1 else 1
    judge = RubricJudge(model, Assignment(RUBRIC), guards_for(run), run.memory, passes=passes)
    with suppress(Unfit):
        improve.climb(run, judge, model.propose)
    assert run.state
    return run.state


def simulate(run: improve.Run, world: World, runs: int) -> str:
    tally: Counter[str] = Counter()
    for seed in range(runs):
        model = Simulated(world, seed, run.calls)
        gains = dict(model.to_offer)
        state = climb(run, model)
        tally["improved"] += state.improved
        tally["stopped"] += state.verdict is None
        for slot in gains.keys() - dict(model.to_offer).keys():
            kind = "gain" if gains[slot] > 0 else "other"
            tally[kind] += 1
            if SLOT.format(slot) not in state.champion.files["text.txt"]:
                tally[f"kept {kind}"] += 1
    cells = [
        share(tally["kept other"], tally["other"]),
        share(tally["kept gain"], tally["gain"]),
        share(tally["improved"], runs),
        str(tally["stopped"]),
    ]
    return " | ".join(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    runs = parser.parse_args().runs

    text = "".join(f"{SLOT.format(slot)}.\n\n" for slot in range(40))
    print("| Judge | `--edits` | Other edits kept | Gains kept | Runs improved | Judge dismissed |")
    print("|---|---|---|---|---|---|")
    for world in WORLDS:
        for edits in (40, 1):
            with memory_run(text, edits=edits, threshold=None, patience=10) as run:
                print(f"| {world.name} | {edits} | {simulate(run, world, runs)} |", flush=True)


if __name__ == "__main__":
    main()
