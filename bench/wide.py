"""Mend a page with the real command, against a scripted editor on loopback, wide and narrow."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from speed import ROOT, command, slow

sys.path.insert(0, str(ROOT / "tests"))
import standin
from wide_kit import Editor, page

NARROW = ("--edits", "1", "--max-iterations", "30", "--threshold", "100")


class Case(NamedTuple):
    name: str
    words: int
    faults: int
    flags: tuple[str, ...] = ()


CASES = [
    Case("1,300 words, 30 faults", 1300, 30),
    Case("13,000 words, 300 faults", 13_000, 300),
    Case("1,300 words, `--edits 1`", 1300, 30, NARROW),
]


def mend(case: Case, instant: bool) -> str:
    text = page(case.words, case.faults)
    with tempfile.TemporaryDirectory() as folder, standin.Service() as service:
        service.script = Editor(text) if instant else slow(Editor(text))
        subprocess.run(["git", "init", "-q", folder], check=True)
        Path(folder, "page.md").write_text(text)
        usage = command(folder, service.env, "page.md", "--json", *case.flags)
        git = ["git", "-C", folder]
        result = subprocess.check_output([*git, "show", "improve/page:page.md"], text=True)
        history = subprocess.check_output([*git, "rev-list", "improve/page"], text=True)
    mended = case.faults - len(standin.HEDGES.findall(result))
    commits = len(history.split()) - 1  # the first holds the original
    calls = len(service.requests)
    characters = sum(len(request.prompt) for request in service.requests)
    cells = [
        case.name,
        f"{mended}, in {commits}",
        json.loads(usage.stdout)["verdict"],
        f"{calls} ({calls / commits:.2f})",
        f"{characters:,} ({characters // commits:,})",
        f"{usage.seconds:.1f}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--instant", action="store_true", help="answer at once, and not after 1 s")
    instant = parser.parse_args().instant
    print(
        "| Page | Mended, in commits | Verdict | Calls (a keep) | Characters (a keep) | Seconds |"
    )
    print("|---|---|---|---|---|---|")
    for case in CASES:
        print(mend(case, instant), flush=True)


if __name__ == "__main__":
    main()
