"""How long the author waits for a long run: committing its keeps, dropping, applying and undoing.

The keeps are scripted, and no model is called. Each command is a process of its own, and its CPU
time includes git's.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

import improve
from improve.base.vocabulary import Row
from improve.store.ledger import Commit
from improve.text.spans import Splice

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from wide_kit import page

COMMANDS = ["--drop 1", "--drop 1-100", "--apply", "--drop 1 --apply", "--undo", "--squash"]
KEEPS_IN_AN_ITERATION = 20


@contextmanager
def timed(name: str) -> Iterator[None]:
    wall, cpu = time.perf_counter(), sum(os.times()[:4])
    yield
    wall, cpu = time.perf_counter() - wall, sum(os.times()[:4]) - cpu
    print(f"| {name} | {cpu:.1f} | {wall:.1f} |", flush=True)


def store_run(text: str, keeps: int) -> None:
    """Each keep cuts one of the page's hedges."""
    score = improve.Score(50)
    with improve.Run(improve.Settings("long"), ["page.md"]) as run:
        run.begin()
        ledger = run._ledger
        ledger.start(improve.Version(dict(run.files), score), minimize=False)
        for first in range(0, keeps, KEEPS_IN_AN_ITERATION):
            iteration = ledger.next_iteration()
            commits = []
            for number in range(first, min(keeps, first + KEEPS_IN_AN_ITERATION)):
                hedge = f"maybe-{number} "
                patch = [Splice(text.index(hedge), text.index(hedge) + len(hedge), "")]
                text = text.replace(hedge, "")
                edits = (improve.Edit(hedge, ""),)
                attempt = improve.Attempt(iteration, f"cut {hedge}", edits, "kept", "plainer")
                commits.append(Commit({"page.md": text}, hedge, attempt, {"page.md": patch}))
            row = Row(iteration, "", score.value, 0, "keep", "cut hedges")
            ledger.keep(row, [commit.attempt for commit in commits], commits, score)
        ledger.conclude(improve.Verdict(True, "scripted"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--words", type=int, default=13_000)
    parser.add_argument("--keeps", type=int, default=300)
    args = parser.parse_args()
    text = page(args.words, args.keeps)
    print(f"| {args.words:,} words, {args.keeps} keeps | CPU seconds | Wall seconds |")
    print("|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        subprocess.run(["git", "init", "-q"], check=True)
        Path("page.md").write_text(text)
        with timed(f"Committing them, {KEEPS_IN_AN_ITERATION} at a time"):
            store_run(text, args.keeps)
        for flags in COMMANDS:
            command = [sys.executable, "-m", "improve", "--tag=long", *flags.split()]
            with timed(f"`{flags}`"):
                subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    main()
