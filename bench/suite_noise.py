"""How often a whole climb says `improved` when no edit does anything, and when one does.

    python bench/suite_noise.py [RUNS]

The runner and the mutator are scripted, so no model is called.
"""

import contextlib
import io
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from improve_suite.assertions import Assertion
from improve_suite.cache import Cache
from improve_suite.cases import Case
from improve_suite.grading import Grader
from improve_suite.holdout import split
from improve_suite.judge import SuiteJudge
from improve_suite.runners import Answer, Output

from improve import Attempt, Candidate, Files, Outcome, Run, Settings, Version, climb

RUNS = 200
ITERATIONS = 15
HELD_OUT = 1 / 3
ARTIFACT = "f"
HAS_OUTPUT = Assertion("ok", doc="", code="", function=bool, takes_case=False)

Passes = Callable[[str, Case, random.Random], bool]  # given the artifact's text and the run's dice


def coin_flip(text: str, case: Case, dice: random.Random) -> bool:
    return dice.random() < 0.5


def fixed_luck(text: str, case: Case, dice: random.Random) -> bool:
    """Like a model at temperature 0: a text passes the same cases however often it is run."""
    return random.Random(text + case.id).random() < 0.5


def one_good_edit(text: str, case: Case, dice: random.Random) -> bool:
    pass_rate = 0.8 if "#1\n" in text else 0.4
    return dice.random() < pass_rate


@dataclass(frozen=True)
class World:
    name: str
    cases: int
    passes: Passes


WORLDS = [
    World("A coin flip, 10 cases (none held out)", 10, coin_flip),
    World("A coin flip, 30 cases", 30, coin_flip),
    World("Each text has its own fixed luck, 30 cases", 30, fixed_luck),
    World("One edit lifts 40% to 80%, 30 cases", 30, one_good_edit),
]


@dataclass
class ScriptedRunner:
    passes: Passes
    dice: random.Random
    name = "a script"
    calls_per_case = 0

    @contextlib.contextmanager
    def open(self, files: Files, purpose: str) -> Iterator[Answer]:
        def answer(case: Case) -> Output:
            if self.passes(files[ARTIFACT], case, self.dice):
                return Output("ok")
            return Output("")

        yield answer

    def vet(self, cases: Sequence[Case]) -> None:
        pass

    def review(self, outputs: Sequence[Output]) -> None:
        pass


def propose(champion: Version, attempts: Sequence[Attempt], n: int) -> list[Candidate]:
    """Each candidate appends a line with its own number: #0, #1 and so on."""
    text = champion.files[ARTIFACT]
    numbers = range(len(attempts), len(attempts) + n)
    return [Candidate("edit", files={ARTIFACT: f"{text}#{number}\n"}) for number in numbers]


def allow_everything(champion: Files, candidate: Files) -> None:
    pass


def one_climb(world: World, seed: int) -> Outcome:
    cases = [Case(str(number), str(number), "", {}) for number in range(world.cases)]
    climbed, held_out = split(cases, HELD_OUT, seed)
    grader = Grader(ScriptedRunner(world.passes, random.Random(seed)), [HAS_OUTPUT], workers=1)
    settings = Settings(
        "noise", max_iterations=ITERATIONS, patience=ITERATIONS, results=Path("results")
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        subprocess.run(["git", "init", "-q"], check=True)
        Path(ARTIFACT).write_text(f"run {seed}\n")
        with Run(settings, [ARTIFACT]) as run:
            run.begin()
            cache = Cache(run.folder() / "results.jsonl", "noise")
            judge = SuiteJudge(run, grader, climbed, held_out, cache, allow_everything)
            return climb(run, judge, propose)


def main() -> None:
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else RUNS
    print("| The runner | Runs with a keep | Runs that say `improved` |")
    print("|---|---|---|")
    for world in WORLDS:
        outcomes = [one_climb(world, seed) for seed in range(runs)]
        kept = sum(outcome.keeps > 0 for outcome in outcomes)
        improved = sum(outcome.verdict == "improved" for outcome in outcomes)
        print(f"| {world.name} | {kept} of {runs} | {improved} of {runs} |", flush=True)


if __name__ == "__main__":
    main()
