"""Climb the sample with the real local voice and no key, then measure fresh renders of both settings.

Exits 1 unless every climb is a gain that the fresh renders confirm. With --keep, the clips are left in a folder.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import improve

SAMPLE = Path(__file__).parent.parent / "examples/voice/note.txt"


def voice(folder: Path, *args: str) -> str:
    env = {name: value for name, value in improve.keyless_env().items() if not name.startswith(("IMPROVE_", "RESULTS"))}
    command = [sys.executable, "-m", "improve_voice", *args]
    return subprocess.run(command, cwd=folder, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout


def trial(folder: Path, script: Path, start: str) -> bool:
    from improve_voice.acoustic import credit
    from improve_voice.measure import MEASURES, measure

    subprocess.run(["git", "init", "-q", str(folder)], check=True)
    shutil.copy(script, folder / "note.txt")
    began, used = time.monotonic(), sum(os.times()[2:4])
    outcome = json.loads(
        voice(folder, "--script", "note.txt", "--tag", "t", "--json", *["--voice", start] * bool(start))
    )
    wall, cpu = time.monotonic() - began, sum(os.times()[2:4]) - used
    print(f"{outcome['verdict']}: {outcome['baseline']} -> {outcome['score']}, {outcome['calls']} takes, ", end="")
    print(f"{wall:.0f} s ({cpu:.0f} s of CPU)")

    points = {name.lower(): most for name, most in improve.Rubric.load("voice-delivery-quality").points.items()}
    scores = []
    for name, settings in [
        ("before", ["--voice", start] * bool(start)),
        ("after", ["--settings", "results/t.files/settings.json"]),
    ]:
        voice(folder, "say", "--script", "note.txt", "--out", f"fresh-{name}.wav", *settings)
        found = measure((folder / f"fresh-{name}.wav").read_bytes(), improve.read_text(script))
        earned = sum(points[key] * credit(found[key], target) for key, target in MEASURES.items())
        scores.append(100 * earned / sum(points[key] for key in MEASURES))
        print(f"  fresh {name}: {scores[-1]:.1f};", ", ".join(f"{key} {value:.3g}" for key, value in found.items()))
    return outcome["verdict"] == "improved" and scores[1] > scores[0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--script", type=Path, default=SAMPLE)
    parser.add_argument("--voice", default="")
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        gains = [trial(Path(args.keep or scratch, f"run-{n}"), args.script, args.voice) for n in range(args.runs)]
    print(f"{sum(gains)} of {len(gains)} climbs gained, and measured better on a fresh render.")
    return 0 if all(gains) else 1


if __name__ == "__main__":
    sys.exit(main())
