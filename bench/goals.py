"""Run the model-written jobs in bench/jobs with a real model. Other flags go to `improve`.

The counts are only a floor: read each result, in the folder that is given.
"""

import argparse
import json
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

JOBS = Path(__file__).with_name("jobs")


def run(job: Mapping[str, Any], folder: Path, flags: Sequence[str]) -> str:
    source = JOBS / job["file"]
    home = folder / source.stem
    home.mkdir(parents=True)
    file = Path(shutil.copy(source, home))
    command = [sys.executable, "-m", "improve", file.name, "--goal", job["goal"], *flags]
    done = subprocess.run([*command, "--apply", "--json"], cwd=home, stdout=subprocess.PIPE)
    outcome = json.loads(done.stdout or "{}")
    result = " ".join(file.read_text(encoding="utf-8").lower().split())
    lost = [words for words in job["keep"] if words.lower() not in result]
    left = [words for words in job["gone"] if words.lower() in result]
    cells = [file.name, *(outcome.get(name) for name in ("verdict", "goal_met", "calls"))]
    return f"| {' | '.join(map(str, cells))} | {', '.join(lost)} | {', '.join(left)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder for the results")
    args, flags = parser.parse_known_args()
    jobs = json.loads((JOBS / "jobs.json").read_text(encoding="utf-8"))
    rows = [run(job, args.folder, flags) for job in jobs]
    print("| Job | Verdict | Goal met | Calls | Lost | Left in |\n|---|---|---|---|---|---|")
    print("\n".join(rows))


if __name__ == "__main__":
    main()
