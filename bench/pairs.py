"""Measure a judge's gate, guards included, against people's preferences.

Each line of the file is a JSON object with `task`, `a`, `b` and `preferred` ("a" or "b"). `a` is
the champion, `b` the challenger and `task` the rubric. Scores play no part: this measures the
guards and the votes.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from figures import share

import improve

HALVES = {"tune": [0], "report": [1], "all": [0, 1]}


@dataclass(frozen=True)
class Trial:
    """One text as the challenger of another."""

    id: Any
    task: str
    old: str
    new: str
    better: bool  # whether people preferred the challenger


@dataclass(frozen=True)
class Result:
    trial: Trial
    outcome: str  # kept, lost, refused or failed
    verdict: improve.Verdict


def read_pair(line: str) -> Trial:
    """Raises ValueError, LookupError or TypeError."""
    pair = json.loads(line)
    if pair["preferred"] not in ("a", "b"):
        raise ValueError
    if not all(isinstance(pair[key], str) for key in ("task", "a", "b")):
        raise TypeError
    return Trial(pair.get("id"), pair["task"], pair["a"], pair["b"], pair["preferred"] == "b")


def load(path: str, half: str, both_ways: bool) -> list[Trial]:
    trials = []
    for number, line in enumerate(improve.read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        try:
            trial = read_pair(line)
        except (ValueError, LookupError, TypeError) as error:
            raise improve.InputError(
                f"{path}, line {number}, is no pair. "
                'Give a JSON object with `task`, `a`, `b` and `preferred` ("a" or "b").'
            ) from error
        # Split by the champion's text, so that edits of one sentence never fall in both halves.
        if zlib.crc32(trial.old.encode()) % 2 not in HALVES[half]:
            continue
        trials.append(trial)
        if both_ways:
            trials.append(Trial(trial.id, trial.task, trial.new, trial.old, not trial.better))
    return trials


def decide(model: improve.Model, trial: Trial, sweeps: int) -> Result:
    champion = {"text.txt": trial.old}
    challenger = {"text.txt": trial.new}
    rubric = improve.Rubric(trial.task, {"Overall": 100})
    guards = improve.Guards(champion, context=trial.task)
    judge = improve.judge_for(model, rubric, guards, sweeps=sweeps)
    try:
        judge.guard(champion, challenger)
        verdict = judge.compare(champion, challenger)
    except improve.Refused as error:
        return Result(trial, "refused", improve.Verdict(False, str(error)))
    except improve.Unjudged as error:
        return Result(trial, "failed", improve.Verdict(False, str(error)))
    return Result(trial, "kept" if verdict.keep else "lost", verdict)


def is_shorter(result: Result) -> bool:
    return len(result.trial.new) < len(result.trial.old)


def report(results: Sequence[Result]) -> None:
    judged = [result for result in results if result.outcome != "failed"]
    better = sum(result.trial.better for result in judged)
    worse = len(judged) - better
    failed = len(results) - len(judged)
    print(f"{len(judged)} trials, {better} with the better text as challenger; {failed} failed\n")
    print("| Gate | Better text kept | Worse text kept | Keeps that are the better text |")
    print("|---|---|---|---|")
    gates = {
        "Guards and judge": [result for result in judged if result.outcome == "kept"],
        "Guards alone": [result for result in judged if result.outcome != "refused"],
        "Keep the shorter": [result for result in judged if is_shorter(result)],
    }
    for name, kept in gates.items():
        right = sum(result.trial.better for result in kept)
        cells = [share(right, better), share(len(kept) - right, worse), share(right, len(kept))]
        print(f"| {name} | {' | '.join(cells)} |")


def log(run: improve.Run, result: Result) -> None:
    run.console.event(
        "pair",
        id=result.trial.id,
        outcome=result.outcome,
        better=result.trial.better,
        shorter=is_shorter(result),
        **asdict(result.verdict),
    )


def measure(args: argparse.Namespace) -> int:
    trials = load(args.file, args.half, args.both_ways)
    results = []
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "init", "-q", folder], check=True)
        artifact = Path(folder, "text.txt")
        artifact.touch()
        settings = improve.Settings(
            "pairs", evaluator=args.evaluator, results=Path(folder, "results"), json=True
        )
        with improve.Run(settings, [artifact]) as run:
            model = run.model("evaluator")
            for number, trial in enumerate(trials, 1):
                run.console.step(f"Pair {number} of {len(trials)}")
                results.append(decide(model, trial, args.sweeps))
                log(run, results[-1])
    report(results)
    return 0


if __name__ == "__main__":
    parser = improve.Parser(description=__doc__)
    add = parser.add_argument
    add("file", help="labelled pairs, as JSON lines")
    add("--evaluator", default="", help="the judge, named as for improve.py")
    add("--half", choices=HALVES, default="all", help="tune on one half and report on the other")
    add("--both-ways", action="store_true", help="also try `a` as the challenger of `b`")
    add("--sweeps", type=improve.positive(int), default=2)
    sys.exit(parser.execute(measure))
