"""Measure the embedded model as a copy editor, through the `improve` command.

The folder holds grammar-jfleg-dev.jsonl and concise-wiki.jsonl, with `a` and
`references`, and meaning-iterater.jsonl, with `a`, `b` and `label`. The first
half of a file, or of each label, is for tuning. Reported rows are the last ones.
Each line of --texts has a `name`, a `text`, `faults` (strings that should go)
and `facts` (strings that must stay).
"""

import argparse
import json
import math
import random
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from contextlib import chdir, redirect_stdout
from pathlib import Path
from pydoc_data.topics import topics
from statistics import fmean
from typing import Any

from figures import share

import improve
from improve.embedded.meaning import Meaning, broken_rule
from improve.embedded.rewrite import Rewrite
from improve.text.sentences import sentence_spans

Row = dict[str, Any]
PROOFREAD = ("--criteria", "proofreading-quality")
GLEU_DRAWS = 500
TOKEN = re.compile(r"n't|'\w+|\w+(?=n't)|\w+(?:[-.,]\w+)*|\S")


def rows_in(path: Path) -> list[Row]:
    return [json.loads(line) for line in improve.read_text(path).splitlines() if line.strip()]


def from_one_half(args: argparse.Namespace, rows: Sequence[Row], count: int) -> list[Row]:
    tuning = rows[: len(rows) // 2]
    if args.half == "tune":
        return list(tuning[:count])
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


def edited(args: argparse.Namespace, tag: str, text: str, *flags: str) -> str:
    """A text after `improve FILE --apply --force`."""
    path = Path(f"{tag}.txt")
    path.write_text(text, encoding="utf-8")
    models = ["--mutator", args.model, "--evaluator", args.model]
    status = improve.main([str(path), *flags, *models, "--apply", "--force"])
    if status:
        raise improve.RunFailed(f"The climb on {tag} ended with status {status}.")
    return improve.read_text(path)


def each_edited(args: argparse.Namespace, tag: str, rows: Sequence[Row], *flags: str) -> list[str]:
    """The rows' sentences are the paragraphs of one document. A rule between them shows a cut."""
    text = edited(args, tag, "\n\n* * *\n\n".join(row["a"] for row in rows) + "\n", *flags)
    return [paragraph.strip() for paragraph in text.split("* * *")]


def gleu_gain(rows: Sequence[Row], results: Sequence[str]) -> str:
    before = gleu(rows, [row["a"] for row in rows])
    return f"{before:.1f} to {gleu(rows, results):.1f}, on {len(rows)} sentences"


def changed(rows: Sequence[Row], results: Sequence[str]) -> str:
    return share(sum(row["a"] != new for row, new in zip(rows, results, strict=True)), len(rows))


def errors(args: argparse.Namespace) -> dict[str, str]:
    rows = from_one_half(args, rows_in(args.data / "grammar-jfleg-dev.jsonl"), args.rows)
    results = each_edited(args, "errors", rows, *PROOFREAD)
    return {"Learners' sentences, proofread: GLEU": gleu_gain(rows, results)}


def concise(args: argparse.Namespace) -> dict[str, str]:
    rows = from_one_half(args, rows_in(args.data / "concise-wiki.jsonl"), args.rows)
    results = each_edited(args, "concise", rows)
    had = sum(len(row["a"].split()) for row in rows)
    ours = sum(len(text.split()) for text in results)
    theirs = sum(fmean(len(text.split()) for text in row["references"]) for row in rows)
    return {
        "Wikipedia's sentences, tightened: GLEU": gleu_gain(rows, results),
        "The same: changed": changed(rows, results),
        "The same: words cut": f"{1 - ours / had:.1%}, where people cut {1 - theirs / had:.1%}",
    }


def clean(args: argparse.Namespace) -> dict[str, str]:
    """On Python's language reference, which comes with Python: its sentences with no markup."""
    paragraphs = [" ".join(each.split()) for text in topics.values() for each in text.split("\n\n")]
    found = {text[start:end] for text in paragraphs for start, end in sentence_spans(text)}
    plain = [text for text in found if re.fullmatch(r"[A-Z][A-Za-z ,;]{40,140}\.", text)]
    rows = from_one_half(
        args, [{"a": text} for text in sorted(plain, key=improve.digest, reverse=True)], args.rows
    )
    return {"Clean, edited sentences: changed": changed(rows, each_edited(args, "clean", rows))}


def meaning(args: argparse.Namespace) -> dict[str, str]:
    """People's edits meet the checks on meaning, without the votes."""
    rows = rows_in(args.data / "meaning-iterater.jsonl")
    measured: dict[str, str] = {}
    with improve.open_model(
        improve.Settings("meaning", evaluator=args.model), "evaluator"
    ) as model:
        checks = Meaning(model)
        for label in ("meaning-changed", "fluency"):
            labelled = [row for row in rows if row["label"] == label]
            edits = [
                Rewrite(row["a"], row["b"]) for row in from_one_half(args, labelled, args.rows)
            ]
            lawful = [edit for edit in edits if not broken_rule(edit, edit.old)]
            passed = sum(not checks.doubt_about(edit) for edit in lawful)
            measured[f"Edits labelled `{label}`: passed"] = (
                f"{share(passed, len(edits))}; by the rules alone, {len(lawful)}"
            )
    return measured


def wordy(args: argparse.Namespace) -> dict[str, str]:
    """Strings are matched whatever their capitals and wrapping."""

    def missing(strings: Sequence[str], text: str) -> list[str]:
        flat = " ".join(text.lower().split())
        return [each for each in strings if " ".join(each.lower().split()) not in flat]

    rows = rows_in(args.texts)
    removed = []
    lost = []
    for n, row in enumerate(rows):
        result = edited(args, f"wordy-{n}", row["text"])
        gone = missing(row["faults"], result)
        removed += gone
        lost += missing(row["facts"], result)
        left = [fault for fault in row["faults"] if fault not in gone]
        print(f"\n{row['name']}:\n{result}\nFaults left: {left}")
        print(f"Facts lost: {missing(row['facts'], result)}\n")
    return {
        "Planted faults: removed": share(len(removed), sum(len(row["faults"]) for row in rows)),
        "Facts: lost": share(len(lost), sum(len(row["facts"]) for row in rows)),
    }


PARTS = {part.__name__: part for part in (errors, concise, clean, meaning, wordy)}


def measure(args: argparse.Namespace) -> int:
    parts = args.only or [part for part in PARTS if args.texts or part != "wordy"]
    if "wordy" in parts and not args.texts:
        raise improve.InputError("The wordy part needs its texts. Give --texts FILE.")
    measured: dict[str, str] = {}
    with tempfile.TemporaryDirectory() as folder, chdir(folder), redirect_stdout(sys.stderr):
        for part in parts:
            measured |= PARTS[part](args)
    print("| Work | Measured |\n|---|---|")
    for work, figure in measured.items():
        print(f"| {work} | {figure} |")
    return 0


def absolute(name: str) -> Path:
    return Path(name).resolve()


if __name__ == "__main__":
    parser = improve.Parser(description=__doc__)
    add = parser.add_argument
    add("data", type=absolute, help="the folder that holds the three files")
    add("--texts", type=absolute, help="wordy texts with planted faults and facts, as JSON lines")
    add("--model", default="local", help="`local`, or `local:` and another")
    add("--half", choices=("tune", "report"), default="report")
    add("--rows", type=improve.positive(int), default=60, help="for each part")
    add("--only", choices=PARTS, action="append", help="one part (repeatable)")
    sys.exit(parser.execute(measure))
