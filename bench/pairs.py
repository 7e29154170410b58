"""Measure a judge's gate, guards included, against people's preferences.

Each line of the file is a JSON object with `task`, `a`, `b` and `preferred` ("a" or "b"). `a` is
the champion, `b` the challenger and `task` the rubric. Scores play no part: this measures the
guards and the votes. With --edits, the champions that share a task are put together as the
paragraphs of one document, and voted on in ballots.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from figures import share

import improve
from improve.cli import judges
from improve.judging.assignment import Assignment
from improve.judging.judge import WideJudge
from improve.text.spans import Splice

UNSCORED = improve.Score(0, evidence={"dimensions": {"Overall": 0}})
FILE = "text.txt"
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
    outcome: str  # kept, held, lost, refused or failed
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


def judge_for(run: improve.Run, task: str, text: str, sweeps: int) -> WideJudge:
    model = run.model("evaluator")
    rubric = improve.Rubric(task, {"Overall": 100})
    guards = improve.Guards({FILE: text}, context=task)
    assignment = Assignment(rubric, context=task)
    return judges.judge_for(model, assignment, guards, run.memory, sweeps=sweeps)


def refusal(run: improve.Run, trial: Trial) -> Result | None:
    try:
        judge_for(run, trial.task, trial.old, 1).guard({FILE: trial.old}, {FILE: trial.new})
    except improve.Refused as error:
        return Result(trial, "refused", improve.Verdict(False, str(error)))
    return None


def result_of(trial: Trial, decide: Callable[[], improve.Verdict]) -> Result:
    try:
        verdict = decide()
    except improve.Unjudged as error:
        return Result(trial, "failed", improve.Verdict(False, str(error)))
    if getattr(verdict, "held", False):
        return Result(trial, "held", verdict)
    return Result(trial, "kept" if verdict.keep else "lost", verdict)


def decide_alone(run: improve.Run, trial: Trial, sweeps: int) -> Result:
    judge = judge_for(run, trial.task, trial.old, sweeps)
    old, new = (improve.Version({FILE: text}, UNSCORED) for text in (trial.old, trial.new))
    return result_of(trial, partial(judge.gate, old, new))


def decide_together(run: improve.Run, trials: Sequence[Trial], sweeps: int) -> list[Result]:
    document = ""
    patches = []
    for trial in trials:
        patches.append([Splice(len(document), len(document) + len(trial.old), trial.new)])
        document += f"{trial.old}\n\n"
    judge = judge_for(run, trials[0].task, document, sweeps)
    try:
        polled = judge.poll_edits({FILE: document}, patches)
    except improve.Unjudged as error:
        return [Result(trial, "failed", improve.Verdict(False, str(error))) for trial in trials]
    return [
        result_of(trial, partial(judge.decide, votes, ()))
        for trial, votes in zip(trials, polled, strict=True)
    ]


def batches(trials: Sequence[Trial], size: int) -> list[list[Trial]]:
    """Trials that share a task. Two of one sentence are kept apart, or each would vouch for the
    other's facts."""
    found: list[list[Trial]] = []
    for trial in trials:
        for batch in found:
            is_related = any({trial.old, trial.new} & {other.old, other.new} for other in batch)
            if len(batch) < size and batch[0].task == trial.task and not is_related:
                batch.append(trial)
                break
        else:
            found.append([trial])
    return found


def decide(run: improve.Run, trials: Sequence[Trial], edits: int, sweeps: int) -> Iterator[Result]:
    passed = []
    for trial in trials:
        if refused := refusal(run, trial):
            yield refused
        else:
            passed.append(trial)
    for batch in batches(passed, edits):
        if edits == 1:
            yield decide_alone(run, batch[0], sweeps)
        else:
            yield from decide_together(run, batch, sweeps)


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
        artifact = Path(folder, FILE)
        artifact.touch()
        settings = improve.Settings(
            "pairs", evaluator=args.evaluator, results=Path(folder, "results"), json=True
        )
        with improve.Run(settings, [artifact]) as run:
            for result in decide(run, trials, args.edits, args.sweeps):
                results.append(result)
                log(run, result)
                run.console.step(f"Pair {len(results)} of {len(trials)}")
    report(results)
    if args.edits > 1:
        decoys = run.memory.decoys.values()
        right = share(sum(right for right, _ in decoys), sum(total for _, total in decoys))
        held = sum(result.outcome == "held" for result in results)
        print(f"\nHeld: {held}. Decoys right: {right}. Calls: {run.calls.made}.")
    return 0


if __name__ == "__main__":
    parser = improve.Parser(description=__doc__)
    add = parser.add_argument
    add("file", help="labelled pairs, as JSON lines")
    add("--evaluator", default="", help="the judge, named as for improve.py")
    add("--half", choices=HALVES, default="all", help="tune on one half and report on the other")
    add("--both-ways", action="store_true", help="also try `a` as the challenger of `b`")
    add("--edits", type=improve.positive(int), default=1, help="pairs on one ballot")
    add("--sweeps", type=improve.positive(int), default=2)
    sys.exit(parser.execute(measure))
