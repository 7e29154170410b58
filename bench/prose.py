"""Mend folders of pages with the real improve-prose, against a scripted editor on loopback.

It needs Linux or macOS.
"""

import argparse
import json
import random
import re
import resource
import string
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from speed import ROOT, slow

import improve

sys.path.insert(0, str(ROOT / "tests"))
import standin
from wide_kit import Editor, page

WORDS = 500
FAULTS = 5
COLUMNS = ["Files", "Mended", "Calls (a keep)", "Seconds", "CPU seconds", "Peak MB", "Second run"]


class Measured(NamedTuple):
    outcome: dict[str, Any]
    calls: int  # as the server counted them
    seconds: float
    cpu: float  # git's included
    megabytes: float  # the most that any run so far has used


def distinct_page(number: int) -> str:
    """The same sentences and faults, in an alphabet of this page's own."""
    letters = string.ascii_lowercase
    alphabet = str.maketrans(letters, "".join(random.Random(number).sample(letters, 26)))
    parts = re.split(f"({standin.HEDGES.pattern})", page(WORDS, FAULTS))
    parts[::2] = [part.translate(alphabet) for part in parts[::2]]
    return f"# Page {number}\n\n{''.join(parts)}"


def fix(folder: str, service: standin.Service) -> Measured:
    service.answered = []
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "improve_prose", "fix", "docs", "--tag", "docs", "--json"],
        cwd=folder,
        env=improve.keyless_env() | service.env,
        capture_output=True,
        check=True,
    )
    seconds = time.perf_counter() - start
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    megabytes = after.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Measured(json.loads(done.stdout), len(service.answered), seconds, cpu, megabytes)


def mend(files: int, instant: bool) -> list[str]:
    pages = [distinct_page(number) for number in range(files)]
    editors = [Editor(text) for text in pages]
    with tempfile.TemporaryDirectory() as folder, standin.Service() as service:

        def answer(request: standin.Request) -> object:
            service.requests.clear()  # or a child would count this process's memory as its own
            service.answered.append(request.kind)
            [number, *_] = re.findall(r"# Page (\d+)", request.prompt)
            return editors[int(number)](request)

        service.script = answer if instant else slow(answer)
        git = ["git", "-C", folder]
        subprocess.run([*git, "init", "-q"], check=True)
        Path(folder, "docs").mkdir()
        for number, text in enumerate(pages):
            Path(folder, "docs", f"{number}.md").write_text(text)
        first = fix(folder, service)
        second = fix(folder, service)
        result = subprocess.check_output([*git, "archive", "improve/docs"], text=True)
    left = len(standin.HEDGES.findall(result))
    proven = sum(file["verdict"] == "improved" for file in first.outcome["files"])
    return [
        f"{files}, {proven} proven",
        f"{files * FAULTS - left} of {files * FAULTS}",
        f"{first.calls} ({first.calls / first.outcome['keeps']:.2f})",
        f"{first.seconds:.0f}",
        f"{first.cpu:.0f}",
        f"{first.megabytes:.0f}",
        f"{second.calls} calls, {second.cpu:.1f} CPU seconds",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=int, default=[50, 150, 500])
    parser.add_argument("--instant", action="store_true", help="answer at once, and not after 1 s")
    args = parser.parse_args()
    print(f"| {' | '.join(COLUMNS)} |")
    print("|---" * len(COLUMNS) + "|")
    for files in sorted(args.files):
        print(f"| {' | '.join(mend(files, args.instant))} |", flush=True)


if __name__ == "__main__":
    main()
