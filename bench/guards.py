"""Replay people's real edits through the guards, and time the guards on large files.

Each line of a file is a JSON object with the original in `a`, and the edited text in `b` or several
in `references`. Lines labelled "meaning-changed" are passed over.
"""

import argparse
import json
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from figures import share
from speed import prose

import improve

SIZES = (30_000, 300_000)


def edits_in(path: Path) -> Iterator[tuple[str, str]]:
    for line in improve.read_text(path).split("\n"):
        row = json.loads(line or "{}")
        if not row or row.get("label") == "meaning-changed":
            continue
        for edited in row.get("references") or [row["b"]]:
            if edited.split() != row["a"].split():  # or it is no edit
                yield row["a"], edited


def replay(path: Path, name: str, verbose: bool) -> str:
    tally: Counter[str] = Counter()
    for old, new in edits_in(path):
        guards = improve.Guards({name: old})
        tally["edits"] += 1
        try:
            guards({name: old}, {name: new})
        except improve.Refused as refusal:
            tally["refused"] += 1
            if verbose:
                print(f"{refusal}\n  {old}\n  {new}")
        else:
            flags = guards.flags({name: old}, {name: new})
            tally["flagged"] += bool(flags)
            tally["held"] += any(flag.holds for flag in flags)
    return " | ".join(share(tally[key], tally["edits"]) for key in ("refused", "flagged", "held"))


def large_files(size: int) -> dict[str, tuple[str, str]]:
    """By description: a file's name, and a text of about that size with two places to edit."""
    text = prose(size)
    records = [{"id": n, "name": f"a Name{n} here"} for n in range(size // 42)]
    marks = '[ ( { < ` " $ 1, a.b- '
    return {
        "Plain text": ("a.txt", f"one {text} one"),
        "Plain text on one line": ("a.txt", f"one {' '.join(text.split())} one"),
        "Unclosed marks on one line": ("a.md", f"one {marks * (size // len(marks))} one"),
        "Markdown": ("a.md", f"one {text} one"),
        "HTML": ("a.html", f"<p>one {text.replace('. ', '. <b>x</b> ')} one</p>"),
        "JSON on one line": ("a.json", json.dumps(["one", *records, "one"])),
        "JavaScript": ("a.js", f"const a = {json.dumps(['one', *records, 'one'], indent=0)};"),
    }


def seconds_for(name: str, old: str) -> float:
    """All that is done to one edit, which changes both ends, so that no guard can skip the rest."""
    new = old.replace("one", "two")
    start = time.process_time()
    guards = improve.Guards({name: old})
    with suppress(improve.Refused):
        guards({name: old}, {name: new})
    guards.flags({name: old}, {name: new})
    improve.novel(new, old)
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="edits, as JSON lines")
    parser.add_argument("--verbose", action="store_true", help="show each refusal")
    args = parser.parse_args()

    if args.files:
        print("| Edits | Refused | Flagged | Would be held |\n|---|---|---|---|")
    for path in args.files:
        print(f"| {path.stem} | {replay(path, 'text.md', args.verbose)} |")

    print("\n| File | Seconds at 30 KB | At 300 KB |\n|---|---|---|")
    for name, text in large_files(1000).values():
        seconds_for(name, text)  # loads the parsers
    small, large = (large_files(size) for size in SIZES)
    for kind in small:
        print(f"| {kind} | {seconds_for(*small[kind]):.2f} | {seconds_for(*large[kind]):.2f} |")


if __name__ == "__main__":
    main()
