"""Climb the bundled prompt with improve-suite, GEPA and best-of-N rewriting: same models, split and call budget.

    pip install '.[local]' gepa
    python bench/suite_gepa.py

Each finished run is saved, so the same command goes on where it stopped, and then prints the table.
"""

import argparse
import contextlib
import importlib
import io
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

from improve_suite.assertions import load_assertions
from improve_suite.cases import Case, load_cases, split
from improve_suite.cli import main as improve_suite

from improve import LocalModel, Run, Settings

EXAMPLE = Path(__file__).resolve().parent.parent / "examples/suite/prompt"
SMALL = "local:HuggingFaceTB/SmolLM2-360M-Instruct"
THRESHOLD = 0.9  # every method stops at this pass rate on the cases that it climbs
WRITING = {"temperature": 0.8, "max_tokens": 120}  # for a rival's new prompt
REWRITE = "Rewrite this system prompt so that the replies meet the requirements. Reply with the new prompt only."


@dataclass
class Task:
    """The example in a repository of its own, as one seed splits it."""

    args: argparse.Namespace
    seed: int
    run: Run

    def __post_init__(self) -> None:
        self.original, self.assertions = Path("prompt.txt").read_text(), load_assertions(Path("assertions.py"))
        self.cases, self.held_out = split(load_cases(Path("cases.jsonl")), self.args.holdout, self.seed)
        self.chance = random.Random(self.seed)

    def model(self, name: str) -> LocalModel:
        model = self.run.model("evaluator", name)
        assert isinstance(model, LocalModel), "this benchmark takes embedded models"
        return model

    def answer(self, prompt: str, text: str) -> str:
        return self.model(self.args.model).write([prompt, text], temperature=0, max_tokens=self.args.max_tokens)

    def write(self, request: str) -> str:
        return self.model(self.args.mutator).write(["", request], seed=self.chance.getrandbits(31), **WRITING)

    def unmet(self, output: str, case: Case) -> list[str]:
        return [assertion.doc for assertion in self.assertions if not assertion.check(output, case)[0]]

    def grade(self, prompt: str, cases: Sequence[Case]) -> tuple[float, int]:
        """The pass rate, and the tie-break."""
        unmet = [len(self.unmet(self.answer(prompt, case.input), case)) for case in cases]
        return unmet.count(0) / len(cases), -sum(unmet)


@contextlib.contextmanager
def task_for(args: argparse.Namespace, seed: int) -> Iterator[Task]:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("results"))
        subprocess.run(["git", "init", "-q"], check=True)
        with Run(Settings("bench", results=Path(folder, "results")), ["prompt.txt"]) as run:
            yield Task(args, seed, run)


def no_climb(task: Task) -> dict[str, Any]:
    return {"prompt": task.original, "calls": 0}


def with_suite(task: Task) -> dict[str, Any]:
    """The verdict's calls come on top of the budget, as the held-out measurement of each rival does."""
    args, verdict_calls = task.args, 2 * len(task.held_out)
    flags = {"model": args.model, "mutator": args.mutator, "seed": task.seed, "holdout": args.holdout}
    flags |= {"max-tokens": args.max_tokens, "max-calls": args.budget + verdict_calls, "tag": "ours"}
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        if improve_suite(["run", "--json", *(f"--{name}={value}" for name, value in flags.items())]):
            sys.exit("improve-suite failed")
    outcome, state = json.loads(printed.getvalue()), json.loads(Path("results/ours.state.json").read_text())
    calls = outcome["calls"] - sum(verdict_calls * vote["runs"] for vote in state["verdict"]["votes"])
    return {"prompt": state["champion"]["files"]["prompt.txt"], "calls": calls, "verdict": outcome["verdict"]}


def with_gepa(task: Task) -> dict[str, Any]:
    """GEPA's defaults, with its cache on. It is told each unmet requirement and the expected answer, as we are."""
    gepa, adapter = map(importlib.import_module, ["gepa", "gepa.adapters.default_adapter.default_adapter"])

    def evaluate(data: Any, response: str) -> Any:
        unmet = task.unmet(response, data["case"])
        feedback = f"Wrong. The expected answer is '{data['answer']}'. {' '.join(unmet)}" if unmet else "Correct."
        # A failed case earns a little for each assertion passed, so that GEPA too can climb from 0%.
        return adapter.EvaluationResult(0.1 * (1 - len(unmet) / len(task.assertions)) if unmet else 1.0, feedback)

    def done(state: Any) -> bool:
        rates = [mean(score == 1 for score in scores.values()) for scores in state.prog_candidate_val_subscores]
        return bool(task.run.calls.made >= task.args.budget or max(rates) >= THRESHOLD)

    data = [{"input": case.input, "answer": case.fields["expected"], "case": case} for case in task.cases]
    with contextlib.redirect_stdout(sys.stderr):
        result = gepa.optimize(
            {"prompt": task.original},
            trainset=data,
            valset=data,
            task_lm=lambda messages: task.answer(messages[0]["content"], messages[1]["content"]),
            reflection_lm=task.write,
            evaluator=evaluate,
            stop_callbacks=done,
            cache_evaluation=True,
            seed=task.seed,
        )
    return {"prompt": result.best_candidate["prompt"], "calls": task.run.calls.made}


def best_of_n(task: Task) -> dict[str, Any]:
    """Independent rewrites of the original, each graded on every case. The rewriter reads the requirements."""
    requirements = "\n".join(f"- {assertion.doc}" for assertion in task.assertions)
    request = f"{REWRITE}\n\nRequirements:\n{requirements}\n\nSystem prompt:\n{task.original}"
    grades = {task.original: task.grade(task.original, task.cases)}
    while task.run.calls.made + 1 + len(task.cases) <= task.args.budget and max(grades.values())[0] < THRESHOLD:
        if (prompt := task.write(request)) not in grades:
            grades[prompt] = task.grade(prompt, task.cases)
    return {"prompt": max(grades, key=grades.__getitem__), "calls": task.run.calls.made}


def docstrings_alone(task: Task) -> dict[str, Any]:
    """A control: append what the assertions ask for, with no search at all."""
    return {"prompt": task.original + "".join(f"{assertion.doc}\n" for assertion in task.assertions), "calls": 0}


METHODS = {
    "original": no_climb,
    "docstrings appended": docstrings_alone,
    "improve-suite": with_suite,
    "GEPA": with_gepa,
    "best-of-N": best_of_n,
}


def remember_answers() -> None:
    """Compute each answer at temperature 0 once, to save time. Every method is still charged for every call."""
    answers: dict[str, Any] = {}
    compute = LocalModel.choice

    def choice(model: LocalModel, turns: Sequence[str], **options: Any) -> Any:
        key = repr((model.name, turns, options))
        if options["temperature"] or key not in answers:
            answers[key] = compute(model, turns, **options)
        return answers[key]

    LocalModel.choice = choice  # type: ignore[method-assign, assignment]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default=SMALL, help="answers the cases")
    parser.add_argument("--mutator", default=SMALL, help="writes the prompts")
    parser.add_argument("--budget", type=int, default=250, help="model calls of both kinds, for each search")
    parser.add_argument("--holdout", type=float, default=0.5)
    parser.add_argument("--max-tokens", type=int, default=10)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--save", type=Path, default=Path("results/suite-gepa.jsonl"))
    args = parser.parse_args()
    os.environ.pop("RESULTS_DIR", None)
    remember_answers()
    setup = {name: value for name, value in vars(args).items() if name not in ("seeds", "save")}
    args.save.parent.mkdir(parents=True, exist_ok=True)
    args.save.touch()
    saved = [json.loads(line) for line in args.save.read_text().splitlines()]
    runs = {(run["method"], run["seed"]): run for run in saved if run["setup"] == setup}
    for seed in args.seeds:
        for name, method in METHODS.items():
            if (name, seed) not in runs:
                with task_for(args, seed) as task:
                    run = {"method": name, "seed": seed, "setup": setup, **method(task)}
                    runs[name, seed] = run | {"held_out": task.grade(run["prompt"], task.held_out)[0]}
                with args.save.open("a") as file:
                    print(json.dumps(runs[name, seed]), file=file)
    print("| Method | Held-out pass rate, by seed | Mean | Calls, by seed |\n|---|---|---|---|")
    for name in METHODS:
        rates, calls = ([runs[name, seed][key] for seed in args.seeds] for key in ("held_out", "calls"))
        print(f"| {name} | {', '.join(f'{r:.0%}' for r in rates)} | {mean(rates):.0%} | {', '.join(map(str, calls))} |")


if __name__ == "__main__":
    main()
