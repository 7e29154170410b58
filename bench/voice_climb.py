"""Climb the sample with the real local voice and no key, then measure fresh renders.

Exits 1 unless every climb is a gain that fresh renders of both settings confirm. With --keep, the
clips are left in a folder.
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

from improve_voice.acoustic import credit
from improve_voice.measure import MEASURES, measure

import improve

SAMPLE = Path(__file__).parent.parent / "examples/voice/note.txt"


def run_voice(folder: Path, *args: str) -> str:
    """Run the command without the user's keys and settings, and return what it prints."""
    env = {
        name: value
        for name, value in improve.keyless_env().items()
        if not name.startswith(("IMPROVE_", "RESULTS"))
    }
    command = [sys.executable, "-m", "improve_voice", *args]
    done = subprocess.run(
        command, cwd=folder, env=env, check=True, stdout=subprocess.PIPE, text=True
    )
    return done.stdout


def child_cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def climb(folder: Path, flags: list[str]) -> bool:
    """Climb the note, print the outcome and its cost, and return whether it improved."""
    began = time.monotonic()
    cpu_before = child_cpu_seconds()
    printed = run_voice(folder, "--script", "note.txt", "--tag", "t", "--json", *flags)
    wall = time.monotonic() - began
    cpu = child_cpu_seconds() - cpu_before
    outcome = json.loads(printed)
    print(
        f"{outcome['verdict']}: {outcome['baseline']} -> {outcome['score']}, "
        f"{outcome['calls']} takes, {wall:.0f} s ({cpu:.0f} s of CPU)"
    )
    return bool(outcome["verdict"] == "improved")


def score_fresh_render(folder: Path, name: str, flags: list[str]) -> float:
    """Say the note once more, and print and return its score under the bundled rubric."""
    clip = folder / f"fresh-{name}.wav"
    run_voice(folder, "say", "--script", "note.txt", "--out", clip.name, *flags)
    found = measure(clip.read_bytes(), improve.read_text(folder / "note.txt"))
    rubric = improve.Rubric.load("voice-delivery-quality")
    points = {dimension.lower(): most for dimension, most in rubric.points.items()}
    earned = sum(points[key] * credit(found[key], target) for key, target in MEASURES.items())
    score = 100 * earned / sum(points[key] for key in MEASURES)
    figures = ", ".join(f"{key} {value:.3g}" for key, value in found.items())
    print(f"  fresh {name}: {score:.1f}; {figures}")
    return score


def trial(folder: Path, script: Path, voice: str) -> bool:
    """Whether a climb in a new repository gains, and fresh renders confirm it."""
    subprocess.run(["git", "init", "-q", str(folder)], check=True)
    shutil.copy(script, folder / "note.txt")
    start = ["--voice", voice] if voice else []
    improved = climb(folder, start)
    before = score_fresh_render(folder, "before", start)
    after = score_fresh_render(folder, "after", ["--settings", "results/t.files/settings.json"])
    return improved and after > before


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--script", type=Path, default=SAMPLE)
    parser.add_argument("--voice", default="")
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        parent = args.keep or Path(scratch)
        gains = [trial(parent / f"run-{n}", args.script, args.voice) for n in range(args.runs)]
    print(f"{sum(gains)} of {len(gains)} climbs gained, and measured better on a fresh render.")
    return 0 if all(gains) else 1


if __name__ == "__main__":
    sys.exit(main())
