"""How often a whole climb says `improved` when no edit does anything, and when one does.

    python bench/suite_noise.py [RUNS]

The runners, the metrics and the mutator are scripted, so no model is called.
"""

import contextlib
import io
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from improve import (
    Attempt,
    Candidate,
    Completed,
    Files,
    Judge,
    Outcome,
    Run,
    Scratch,
    Settings,
    Version,
    climb,
)
from improve_suite.cases.cases import Case
from improve_suite.cases.holdout import split
from improve_suite.grading.checks import Check
from improve_suite.grading.criteria import Output, Reported
from improve_suite.judging.judge import SuiteJudge
from improve_suite.judging.metric import Metric, MetricJudge
from improve_suite.running.cache import Cache
from improve_suite.running.grader import Grader
from improve_suite.running.runners import Answer

RUNS = 100
ITERATIONS = 15
HELD_OUT = 1 / 3
ARTIFACT = "f"
GOOD_EDIT = "#1\n"


@dataclass
class Trial:
    """One climb's luck, and a count of its measurements."""

    seed: int
    dice: random.Random
    measured: int = 0


Draw = Callable[[str, str, Trial], float]  # given the artifact's text, and the case's id if any


def coin_flip(text: str, case: str, trial: Trial) -> float:
    return trial.dice.random() < 0.5


def fixed_luck(text: str, case: str, trial: Trial) -> float:
    """Like a model at temperature 0: a text passes the same cases however often it is run."""
    return fixed_score(text, case, trial) < 0.5


def better_pass_rate(text: str, case: str, trial: Trial) -> float:
    return trial.dice.random() < (0.8 if GOOD_EDIT in text else 0.4)


def random_score(text: str, case: str, trial: Trial) -> float:
    return trial.dice.random()


def fixed_score(text: str, case: str, trial: Trial) -> float:
    return random.Random(text + case).random()


def better_score(text: str, case: str, trial: Trial) -> float:
    return trial.dice.uniform(0.2, 0.6) + (0.2 if GOOD_EDIT in text else 0)


def normal_noise(text: str, case: str, trial: Trial) -> float:
    return trial.dice.gauss(100, 5)


def rare_dip(text: str, case: str, trial: Trial) -> float:
    """It often looks steady throughout the baseline."""
    return 99 if trial.dice.random() < 0.15 else 100


def warming_up(text: str, case: str, trial: Trial) -> float:
    return trial.dice.gauss(100, 1) - trial.measured / 10


def noisy_gain(text: str, case: str, trial: Trial) -> float:
    return trial.dice.gauss(85 if GOOD_EDIT in text else 100, 5)


def steady_gain(text: str, case: str, trial: Trial) -> float:
    return 99 if GOOD_EDIT in text else 100


@dataclass(frozen=True)
class World:
    name: str
    draw: Draw
    cases: int = 0  # none for a metric
    is_scorer: bool = False


WORLDS = [
    World("Assertion: a coin flip, 10 cases (none held out)", coin_flip, 10),
    World("Assertion: a coin flip, 30 cases", coin_flip, 30),
    World("Assertion: each text has its own fixed luck, 30 cases", fixed_luck, 30),
    World("Scorer: a random score, 30 cases", random_score, 30, is_scorer=True),
    World("Scorer: each text has its own fixed luck, 30 cases", fixed_score, 30, is_scorer=True),
    World("Metric: normal noise", normal_noise),
    World("Metric: steady, but for a dip in 15% of runs", rare_dip),
    World("Metric: noise, on a machine that keeps getting faster", warming_up),
    World("**Real gain.** Assertion: 40% to 80%, 30 cases", better_pass_rate, 30),
    World("**Real gain.** Scorer: 0.4 to 0.6, 30 cases", better_score, 30, is_scorer=True),
    World("**Real gain.** Metric: three times its noise", noisy_gain),
    World("**Real gain.** Metric: 1%, with no noise", steady_gain),
]


@dataclass
class Script:
    """Stands for a runner, or for a metric's command."""

    world: World
    trial: Trial
    name = title = "a script"

    def draw(self, files: Files, case: str = "") -> float:
        self.trial.measured += 1
        return float(self.world.draw(files[ARTIFACT], case, self.trial))

    def calls_for(self, cases: Sequence[Case]) -> int:
        return 0

    @contextlib.contextmanager
    def open(self, files: Files, cases: Sequence[Case], purpose: str) -> Iterator[Answer]:
        yield lambda case: Output("", checks={"ok": Check(self.draw(files, case.id))})

    def review(self, problems: Sequence[str]) -> None:
        pass

    @contextlib.contextmanager
    def scratch(self, files: Files) -> Iterator[Scratch]:
        draw = self.draw

        class Printing(Scratch):
            def run(self, command: str, timeout: float, env: Mapping[str, str]) -> Completed:
                return Completed(0, str(draw(files)), "", "")

        yield Printing(Path(), Path(ARTIFACT))

    def judge(self, run: Run) -> Judge:
        if not self.world.cases:
            return MetricJudge(self.scratch, Metric("", "", minimize=True, repeats=7, timeout=1))
        cases = [Case(str(number), str(number), "", {}) for number in range(self.world.cases)]
        climbed, held_out = split(cases, HELD_OUT, self.trial.seed)
        grader = Grader(self, [Reported("ok", is_scorer=self.world.is_scorer)], workers=1)
        cache = Cache(run.folder() / "results.jsonl", "noise")
        return SuiteJudge(run, grader, climbed, held_out, cache)


def propose(champion: Version, attempts: Sequence[Attempt], n: int) -> list[Candidate]:
    """Each candidate appends a line with its own number: #0, #1 and so on."""
    text = champion.files[ARTIFACT]
    numbers = range(len(attempts), len(attempts) + n)
    return [Candidate("edit", files={ARTIFACT: f"{text}#{number}\n"}) for number in numbers]


def one_climb(world: World, trial: Trial) -> Outcome:
    settings = Settings(
        "noise",
        max_iterations=ITERATIONS,
        patience=ITERATIONS,
        threshold=90 if world.cases else None,
        results=Path("results"),
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        subprocess.run(["git", "init", "-q"], check=True)
        Path(ARTIFACT).write_text(f"run {trial.seed}\n")
        with Run(settings, [ARTIFACT]) as run:
            run.begin()
            return climb(run, Script(world, trial).judge(run), propose)


def main() -> None:
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else RUNS
    print(f"| What judges | Climbs with a keep, of {runs} | That say `improved` | Mean runs |")
    print("|---|---|---|---|")
    for world in WORLDS:
        trials = [Trial(seed, random.Random(seed)) for seed in range(runs)]
        outcomes = [one_climb(world, trial) for trial in trials]
        kept = sum(outcome.keeps > 0 for outcome in outcomes)
        improved = sum(outcome.verdict == "improved" for outcome in outcomes)
        measured = fmean(trial.measured for trial in trials)
        print(f"| {world.name} | {kept} | {improved} | {measured:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
