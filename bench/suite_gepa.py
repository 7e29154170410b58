"""Climb the bundled prompt with improve-suite, GEPA and best-of-N rewriting.

    pip install '.[local]' gepa
    python bench/suite_gepa.py

Every method has the same models, split and call budget. Each finished run is saved, so the same
command goes on where it stopped, and then prints the table.
"""

import argparse
import contextlib
import io
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple, NotRequired, TypedDict

from improve_suite.assertions import load_assertions
from improve_suite.cases import Case, load_cases
from improve_suite.cli import main as improve_suite
from improve_suite.holdout import split

from improve import LocalModel, Model, Run, Settings

EXAMPLE = Path(__file__).resolve().parent.parent / "examples/suite/prompt"
SMALL = "local:HuggingFaceTB/SmolLM2-360M-Instruct"
THRESHOLD = 0.9  # every method stops at this pass rate on the cases that it climbs
WRITING = {"temperature": 0.8, "max_tokens": 120}  # for a rival's new prompt
# A failed case earns up to this for the assertions that it passes, so that GEPA too can climb
# from 0%.
PARTIAL_CREDIT = 0.1
REWRITE = (
    "Rewrite this system prompt so that the replies meet the requirements. "
    "Reply with the new prompt only."
)


class Grade(NamedTuple):
    pass_rate: float
    tiebreak: int  # minus the number of failed assertions


class Found(TypedDict):
    """What a method's search ended with."""

    prompt: str
    calls: int
    verdict: NotRequired[str]


class Trial(Found):
    """One method on one seed: a line of the saved file."""

    method: str
    seed: int
    setup: dict[str, object]
    held_out: float  # the pass rate


class Task:
    """The example in a repository of its own, as one seed splits it."""

    def __init__(self, args: argparse.Namespace, seed: int, run: Run) -> None:
        self.args = args
        self.seed = seed
        self.run = run
        self.original = Path("prompt.txt").read_text()
        self.assertions = load_assertions(Path("assertions.py"))
        self.cases, self.held_out = split(load_cases(Path("cases.jsonl")), args.holdout, seed)
        self.dice = random.Random(seed)

    @property
    def calls(self) -> int:
        return self.run.calls.made

    def model(self, name: str) -> Model:
        model = self.run.model("evaluator", name)
        assert model.small, "this benchmark takes embedded models"
        return model

    def answer(self, prompt: str, text: str) -> str:
        model = self.model(self.args.model)
        return model.write([prompt, text], temperature=0, max_tokens=self.args.max_tokens)

    def write(self, request: str) -> str:
        mutator = self.model(self.args.mutator)
        return mutator.write(["", request], seed=self.dice.getrandbits(31), **WRITING)

    def unmet(self, output: str, case: Case) -> list[str]:
        """The docstrings of the assertions that an output fails."""
        return [each.doc for each in self.assertions if not each.check(output, case).passed]

    def grade(self, prompt: str, cases: Sequence[Case]) -> Grade:
        failed = [len(self.unmet(self.answer(prompt, case.input), case)) for case in cases]
        return Grade(failed.count(0) / len(cases), -sum(failed))


@contextlib.contextmanager
def task_for(args: argparse.Namespace, seed: int) -> Iterator[Task]:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        old_results = shutil.ignore_patterns("results")
        shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True, ignore=old_results)
        subprocess.run(["git", "init", "-q"], check=True)
        with Run(Settings("bench", results=Path(folder, "results")), ["prompt.txt"]) as run:
            yield Task(args, seed, run)


def no_climb(task: Task) -> Found:
    return Found(prompt=task.original, calls=0)


def docstrings_alone(task: Task) -> Found:
    """A control: append what the assertions ask for, with no search at all."""
    requirements = "".join(f"{assertion.doc}\n" for assertion in task.assertions)
    return Found(prompt=task.original + requirements, calls=0)


def with_suite(task: Task) -> Found:
    """The verdict's calls come on top of the budget, as each rival's held-out measurement does."""
    calls_per_round = 2 * len(task.held_out)
    command = [
        "run",
        "--json",
        "--tag=ours",
        f"--model={task.args.model}",
        f"--mutator={task.args.mutator}",
        f"--seed={task.seed}",
        f"--holdout={task.args.holdout}",
        f"--max-tokens={task.args.max_tokens}",
        f"--max-calls={task.args.budget + calls_per_round}",
    ]
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        status = improve_suite(command)
    if status != 0:
        sys.exit("improve-suite failed")
    outcome = json.loads(printed.getvalue())
    state = json.loads(Path("results/ours.state.json").read_text())
    verdict_rounds = sum(vote["runs"] for vote in state["verdict"]["votes"])
    return Found(
        prompt=state["champion"]["files"]["prompt.txt"],
        calls=outcome["calls"] - verdict_rounds * calls_per_round,
        verdict=outcome["verdict"],
    )


def with_gepa(task: Task) -> Found:
    """GEPA's defaults, with its cache on.

    It is told each unmet requirement and the expected answer, as the suite's mutator is.
    """
    # GEPA is no dependency of the project, so mypy does not find it.
    import gepa  # type: ignore[import-not-found]
    from gepa.adapters.default_adapter import default_adapter  # type: ignore[import-not-found]

    def answer(messages: Any) -> str:
        return task.answer(messages[0]["content"], messages[1]["content"])

    def evaluate(example: Any, response: str) -> Any:
        unmet = task.unmet(response, example["case"])
        if not unmet:
            return default_adapter.EvaluationResult(1.0, "Correct.")
        score = PARTIAL_CREDIT * (1 - len(unmet) / len(task.assertions))
        feedback = f"Wrong. The expected answer is '{example['answer']}'. {' '.join(unmet)}"
        return default_adapter.EvaluationResult(score, feedback)

    def is_done(state: Any) -> bool:
        if task.calls >= task.args.budget:
            return True
        for scores in state.prog_candidate_val_subscores:
            pass_rate = mean(score == 1 for score in scores.values())
            if pass_rate >= THRESHOLD:
                return True
        return False

    examples = [
        {"input": case.input, "answer": case.fields["expected"], "case": case}
        for case in task.cases
    ]
    with contextlib.redirect_stdout(sys.stderr):
        result = gepa.optimize(
            {"prompt": task.original},
            trainset=examples,
            valset=examples,
            task_lm=answer,
            reflection_lm=task.write,
            evaluator=evaluate,
            stop_callbacks=is_done,
            cache_evaluation=True,
            seed=task.seed,
        )
    return Found(prompt=result.best_candidate["prompt"], calls=task.calls)


def best_of_n(task: Task) -> Found:
    """Independent rewrites of the original, each graded on every case.

    The rewriter reads the requirements.
    """
    requirements = "\n".join(f"- {assertion.doc}" for assertion in task.assertions)
    request = f"{REWRITE}\n\nRequirements:\n{requirements}\n\nSystem prompt:\n{task.original}"
    calls_per_rewrite = 1 + len(task.cases)
    best = task.original
    grades = {best: task.grade(best, task.cases)}
    while task.calls + calls_per_rewrite <= task.args.budget and grades[best].pass_rate < THRESHOLD:
        prompt = task.write(request)
        if prompt not in grades:
            grades[prompt] = task.grade(prompt, task.cases)
        if grades[prompt] > grades[best]:
            best = prompt
    return Found(prompt=best, calls=task.calls)


METHODS: dict[str, Callable[[Task], Found]] = {
    "original": no_climb,
    "docstrings appended": docstrings_alone,
    "improve-suite": with_suite,
    "GEPA": with_gepa,
    "best-of-N": best_of_n,
}

Trials = dict[tuple[str, int], Trial]  # by method and seed


def remember_answers() -> None:
    """Compute each answer at temperature 0 once, to save time. Every call is still charged."""
    answers: dict[str, Any] = {}
    compute = LocalModel.choice

    def choice(model: LocalModel, turns: Sequence[str], **options: Any) -> Any:
        key = repr((model.name, turns, options))
        if options["temperature"] or key not in answers:
            answers[key] = compute(model, turns, **options)
        return answers[key]

    LocalModel.choice = choice  # type: ignore[method-assign, assignment]


def setup_of(args: argparse.Namespace) -> dict[str, object]:
    """The flags that must be the same for a saved trial to count."""
    return {name: value for name, value in vars(args).items() if name not in ("seeds", "save")}


def load_trials(args: argparse.Namespace) -> Trials:
    trials: Trials = {}
    for line in args.save.read_text().splitlines():
        trial: Trial = json.loads(line)
        if trial["setup"] == setup_of(args):
            trials[trial["method"], trial["seed"]] = trial
    return trials


def run_trial(args: argparse.Namespace, method: str, seed: int) -> Trial:
    with task_for(args, seed) as task:
        found = METHODS[method](task)
        held_out = task.grade(found["prompt"], task.held_out).pass_rate
    return {"method": method, "seed": seed, "setup": setup_of(args), **found, "held_out": held_out}


def print_table(trials: Trials, seeds: Sequence[int]) -> None:
    print("| Method | Held-out pass rate, by seed | Mean | Calls, by seed |")
    print("|---|---|---|---|")
    for method in METHODS:
        row = [trials[method, seed] for seed in seeds]
        rates = ", ".join(f"{trial['held_out']:.0%}" for trial in row)
        mean_rate = mean(trial["held_out"] for trial in row)
        calls = ", ".join(str(trial["calls"]) for trial in row)
        print(f"| {method} | {rates} | {mean_rate:.0%} | {calls} |")


def parse_args() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--model", default=SMALL, help="answers the cases")
    add("--mutator", default=SMALL, help="writes the prompts")
    add("--budget", type=int, default=250, help="model calls of both kinds, for each search")
    add("--holdout", type=float, default=0.5)
    add("--max-tokens", type=int, default=10)
    add("--seeds", type=int, nargs="+", default=[1, 2, 3])
    add("--save", type=Path, default=Path("results/suite-gepa.jsonl"))
    return parser.parse_args()


def main() -> None:
    args = parse_args()
    os.environ.pop("RESULTS_DIR", None)
    remember_answers()
    args.save.parent.mkdir(parents=True, exist_ok=True)
    args.save.touch()
    trials = load_trials(args)
    for seed in args.seeds:
        for method in METHODS:
            if (method, seed) in trials:
                continue
            trial = run_trial(args, method, seed)
            trials[method, seed] = trial
            with args.save.open("a") as file:
                print(json.dumps(trial), file=file)
    print_table(trials, args.seeds)


if __name__ == "__main__":
    main()
