"""Measure a judge's gate, guards included, against people's preferences.

Each line of the file is a JSON object with `task`, `a`, `b` and `preferred` ("a" or "b"). `a` is the champion, `b` the
challenger and `task` the rubric. Scores play no part: this measures the guards and the votes.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path
from typing import Any

from figures import share

import improve

HALVES = {"tune": [0], "report": [1], "all": [0, 1]}


def load(path: str, half: str) -> list[dict[str, Any]]:
    pairs = []
    for number, line in enumerate(improve.read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        try:
            pair = json.loads(line)
            if pair["preferred"] not in ("a", "b") or not all(isinstance(pair[key], str) for key in ("task", "a", "b")):
                raise ValueError
        except (ValueError, LookupError, TypeError) as error:
            remedy = 'Give a JSON object with `task`, `a`, `b` and `preferred` ("a" or "b").'
            raise improve.InputError(f"{path}, line {number}, is no pair. {remedy}") from error
        # Split by the champion's text, so that edits of one sentence never fall in both halves.
        if zlib.crc32(pair["a"].encode()) % 2 in HALVES[half]:
            pairs.append(pair)
    return pairs


def decide(model: improve.Model, task: str, old: str, new: str, sweeps: int) -> tuple[str, improve.Verdict]:
    champion, challenger = {"text.txt": old}, {"text.txt": new}
    rubric, guards = improve.Rubric(task, {"Overall": 100}), improve.Guards(champion, context=task)
    judge = improve.RubricJudge.suiting(model)(model, rubric, guards, context=task, sweeps=sweeps)
    try:
        judge.guard(champion, challenger)
        verdict = judge.compare(champion, challenger)
    except (improve.Refused, improve.Unjudged) as error:
        return "refused" if isinstance(error, improve.Refused) else "failed", improve.Verdict(False, str(error))
    return "kept" if verdict.keep else "lost", verdict


def report(results: list[dict[str, Any]]) -> None:
    judged = [result for result in results if result["outcome"] != "failed"]
    better = sum(result["better"] for result in judged)
    print(f"{len(judged)} trials, {better} with the better text as challenger; {len(results) - len(judged)} failed\n")
    print("| Gate | Better text kept | Worse text kept | Keeps that are the better text |\n|---|---|---|---|")
    gates = {
        "Guards and judge": [result for result in judged if result["outcome"] == "kept"],
        "Guards alone": [result for result in judged if result["outcome"] != "refused"],
        "Keep the shorter": [result for result in judged if result["shorter"]],
    }
    for name, kept in gates.items():
        right = sum(result["better"] for result in kept)
        wrong = share(len(kept) - right, len(judged) - better)
        print(f"| {name} | {share(right, better)} | {wrong} | {share(right, len(kept))} |")


def measure(args: argparse.Namespace) -> int:
    pairs, results = load(args.file, args.half), []
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "init", "-q", folder], check=True)
        (artifact := Path(folder, "text.txt")).touch()
        settings = improve.Settings("pairs", evaluator=args.evaluator, results=Path(folder, "results"), json=True)
        with improve.Run(settings, [artifact]) as run:
            model = run.model("evaluator")
            for index, pair in enumerate(pairs, 1):
                run.console.step(f"Pair {index} of {len(pairs)}")
                for old, new in [("a", "b"), ("b", "a")][: 1 + args.both_ways]:
                    outcome, verdict = decide(model, pair["task"], pair[old], pair[new], args.sweeps)
                    shorter = len(pair[new]) < len(pair[old])
                    results.append({"outcome": outcome, "better": pair["preferred"] == new, "shorter": shorter})
                    run.console.event("pair", id=pair.get("id"), **results[-1], **vars(verdict))
    report(results)
    return 0


if __name__ == "__main__":
    parser = improve.Parser(description=__doc__)
    parser.add_argument("file", help="labelled pairs, as JSON lines")
    parser.add_argument("--evaluator", default="", help="the judge, named as for improve.py")
    parser.add_argument("--half", choices=HALVES, default="all", help="tune on one half and report on the other")
    parser.add_argument("--both-ways", action="store_true", help="also try `a` as the challenger of `b`")
    parser.add_argument("--sweeps", type=improve.positive(int), default=2)
    sys.exit(parser.execute(measure))
