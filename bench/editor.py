"""Measure the embedded model as a copy editor, through the `improve` command.

The folder holds grammar-jfleg-dev.jsonl, with `a` and `references`, and
meaning-iterater.jsonl, with `a`, `b` and `label`. The first half of a
file, or of each label, is for tuning. Reported rows are the last ones.
"""

import argparse
import json
import math
import random
import re
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import chdir, redirect_stdout
from pathlib import Path
from statistics import fmean
from typing import Any

from figures import share

import improve
from improve.embedded.judge import SmallJudge
from improve.judging.scoring import Marks

Row = dict[str, Any]
PARTS = ("errors", "clean", "meaning")
RUBRIC = "proofreading-quality"
GLEU_DRAWS = 500
TOKEN = re.compile(r"n't|'\w+|\w+(?=n't)|\w+(?:[-.,]\w+)*|\S")


def sample(args: argparse.Namespace, name: str, count: int, label: str | None = None) -> list[Row]:
    lines = improve.read_text(Path(args.data, name)).splitlines()
    rows = [row for row in map(json.loads, lines) if row.get("label") == label]
    tuning = rows[: len(rows) // 2]
    if args.half == "tune":
        return tuning[:count]
    seen = {row["a"] for row in tuning}
    return [row for row in rows if row["a"] not in seen][-count:]


def ngrams(tokens: Sequence[str], n: int) -> Counter[tuple[str, ...]]:
    return Counter(tuple(tokens[at : at + n]) for at in range(len(tokens) - n + 1))


def gleu_counts(source: str, edited: str, reference: str) -> list[int]:
    """The two lengths, and for each order of n-gram the credit and the most that it could be."""
    old, new, right = (TOKEN.findall(text) for text in (source, edited, reference))
    counts = [len(new), len(right)]
    for n in range(1, 5):
        wanted = ngrams(right, n)
        wrong = Counter({gram: k for gram, k in ngrams(old, n).items() if gram not in wanted})
        ours = ngrams(new, n)
        counts += [max(0, (ours & wanted).total() - (ours & wrong).total()), ours.total()]
    return counts


def gleu(rows: Sequence[Row], edited: Sequence[str]) -> float:
    """As Napoles et al. (2016) define it: the mean over random choices of a reference."""
    counts = [
        [gleu_counts(row["a"], text, reference) for reference in row["references"]]
        for row, text in zip(rows, edited, strict=True)
    ]
    rng = random.Random(0)
    scores = []
    for _ in range(GLEU_DRAWS):
        drawn = [rng.choice(options) for options in counts]
        length, wanted, *grams = map(sum, zip(*drawn, strict=True))
        pairs = list(zip(grams[::2], grams[1::2], strict=True))
        if not all(credit for credit, _ in pairs):
            scores.append(0.0)
            continue
        precision = fmean(math.log(credit / most) for credit, most in pairs)
        scores.append(100 * math.exp(min(0, 1 - wanted / length) + precision))
    return fmean(scores)


def as_document(folder: Path, tag: str, paragraphs: Sequence[str]) -> Path:
    path = folder / f"{tag}.txt"
    path.write_text("\n\n".join(paragraphs) + "\n", encoding="utf-8")
    return path


def proofread(args: argparse.Namespace, folder: Path, tag: str, texts: Sequence[str]) -> list[str]:
    """Each text after `improve FILE` has had them all, as the paragraphs of one document."""
    path = as_document(folder, tag, texts)
    models = ["--mutator", args.model, "--evaluator", args.model]
    status = improve.main([str(path), "--criteria", RUBRIC, *models, "--apply", "--force"])
    if status:
        raise improve.RunFailed(f"The climb on {tag} ended with status {status}.")
    return improve.read_text(path).strip().split("\n\n")


def errors(args: argparse.Namespace, folder: Path) -> list[str]:
    rows = sample(args, "grammar-jfleg-dev.jsonl", args.rows)
    sources = [row["a"] for row in rows]
    before = gleu(rows, sources)
    after = gleu(rows, proofread(args, folder, "errors", sources))
    gain = f"{before:.1f} to {after:.1f} ({after - before:+.1f}), on {len(rows)} sentences"
    return [f"| Learners' sentences, proofread: GLEU | {gain} |"]


def clean(args: argparse.Namespace, folder: Path) -> list[str]:
    texts = [row["references"][0] for row in sample(args, "grammar-jfleg-dev.jsonl", args.rows)]
    edited = proofread(args, folder, "clean", texts)
    changed = sum(old != new for old, new in zip(texts, edited, strict=True))
    return [f"| People's corrections of them, proofread: changed | {share(changed, len(texts))} |"]


class Unscored(SmallJudge):
    """Votes decide each edit, and scoring the whole text would take as long again."""

    def score(self, files: improve.Files, champion: improve.Version | None) -> improve.Score:
        return Marks(dict.fromkeys(self.rubric.points, 0.0)).as_score(self.rubric)


def meaning(args: argparse.Namespace, folder: Path) -> list[str]:
    """People's edits are proposed in the mutator's place, to the real guards, judge and loop."""
    labels = ("meaning-changed", "fluency")
    rows = [
        row
        for label in labels
        for row in sample(args, "meaning-iterater.jsonl", args.rows // 2, label)
    ]
    random.Random(0).shuffle(rows)
    path = as_document(folder, "meaning", list(dict.fromkeys(row["a"] for row in rows)))
    # Two edits of one sentence cannot both land, so only the first is proposed and counted.
    rows = list({row["a"]: row for row in reversed(rows)}.values())
    edits = [improve.Candidate(row["id"], (improve.Edit(row["a"], row["b"]),)) for row in rows]

    def propose(_: object, attempts: Sequence[improve.Attempt], __: int) -> list[improve.Candidate]:
        return [] if attempts else edits

    settings = improve.Settings("meaning", edits=len(edits), threshold=None, evaluator=args.model)
    with improve.Run(settings, [path], anywhere=True) as run:
        guards = improve.Guards(run.files)
        rubric = improve.Rubric.load(RUBRIC)
        judge = Unscored(run.model("evaluator"), rubric, guards, run.memory, 2)
        run.begin()
        improve.climb(run, judge, propose)
        assert run.state
        outcomes = {attempt.description: attempt.outcome for attempt in run.state.attempts}
    lines = []
    for label in labels:
        fates = Counter(outcomes[row["id"]] for row in rows if row["label"] == label)
        kept = share(fates["kept"], fates.total())
        lines.append(f"| Edits labelled `{label}`: kept | {kept}, and {fates['held']} held |")
    return lines


def measure(args: argparse.Namespace) -> int:
    jobs = {"errors": errors, "clean": clean, "meaning": meaning}
    lines = []
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as folder, chdir(folder), redirect_stdout(sys.stderr):
        for part in args.only or PARTS:
            lines += jobs[part](args, Path(folder))
    print("\n".join(["| Work | Measured |", "|---|---|", *lines]))
    print(f"\nIt took {(time.monotonic() - began) / 60:.0f} minutes.")
    return 0


if __name__ == "__main__":
    parser = improve.Parser(description=__doc__)
    add = parser.add_argument
    add("data", type=lambda name: Path(name).resolve(), help="the folder that holds the two files")
    add("--model", default="local", help="`local`, or `local:` and another")
    add("--half", choices=("tune", "report"), default="report")
    add("--rows", type=improve.positive(int), default=60, help="for each part")
    add("--only", choices=PARTS, action="append", help="one part (repeatable)")
    sys.exit(parser.execute(measure))
