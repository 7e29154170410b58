"""How often a whole climb says `improved` when no edit does anything, and when one does. All is scripted.

python bench/suite_noise.py [RUNS]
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
from improve_suite.cases import Case, split
from improve_suite.grading import Cache, Grader
from improve_suite.judge import SuiteJudge
from improve_suite.runners import Answer, Output

from improve import Attempt, Candidate, Files, Outcome, Run, Settings, Version, climb

Passes = Callable[[str, str, random.Random], bool]  # (the artifact, the case's id, this run's dice)
WORLDS: dict[str, tuple[int, Passes]] = {
    "A coin flip, 10 cases (none held out)": (10, lambda text, case, dice: dice.random() < 0.5),
    "A coin flip, 30 cases": (30, lambda text, case, dice: dice.random() < 0.5),
    "Each text has its own fixed luck, 30 cases": (30, lambda text, case, _: random.Random(text + case).random() < 0.5),
    "One edit lifts 40% to 80%, 30 cases": (30, lambda text, _, dice: dice.random() < (0.8 if "#1\n" in text else 0.4)),
}


@dataclass
class Scripted:
    passes: Passes
    dice: random.Random
    name = "a script"
    calls_per_case = 0

    @contextlib.contextmanager
    def open(self, files: Files, purpose: str) -> Iterator[Answer]:
        yield lambda case: Output("ok" if self.passes(files["f"], case.id, self.dice) else "")

    def vet(self, cases: Sequence[Case]) -> None:
        pass

    def review(self, outputs: Sequence[Output]) -> None:
        pass


def propose(champion: Version, attempts: Sequence[Attempt], n: int) -> list[Candidate]:
    return [Candidate("edit", files={"f": f"{champion.files['f']}#{len(attempts) + i}\n"}) for i in range(n)]


def one_run(count: int, passes: Passes, seed: int) -> Outcome:
    cases, held_out = split([Case(str(n), str(n), "", {}) for n in range(count)], 1 / 3, seed)
    grader = Grader(Scripted(passes, random.Random(seed)), [Assertion("ok", "", "", bool, False)], 1)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()):
        subprocess.run(["git", "init", "-q"], check=True)
        Path("f").write_text(f"run {seed}\n")
        with Run(Settings("noise", max_iterations=15, patience=15, results=Path("results")), ["f"]) as run:
            run.begin()
            cache = Cache(run.folder() / "results.jsonl", "noise")
            return climb(run, SuiteJudge(run, grader, cases, held_out, cache, lambda old, new: None), propose)


def main() -> None:
    runs = int(sys.argv[1]) if sys.argv[1:] else 200
    print("| The runner | Runs with a keep | Runs that say `improved` |\n|---|---|---|")
    for name, (count, passes) in WORLDS.items():
        outcomes = [one_run(count, passes, seed) for seed in range(runs)]
        kept, improved = sum(o.keeps > 0 for o in outcomes), sum(o.verdict == "improved" for o in outcomes)
        print(f"| {name} | {kept} of {runs} | {improved} of {runs} |", flush=True)


if __name__ == "__main__":
    main()
