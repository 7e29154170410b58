"""What the suite adds to each evaluation that it has promptfoo make.

    python bench/suite_promptfoo.py

promptfoo must be on PATH. Its `echo` provider answers, so no model is called. The prompt is inside
the config, in a repository of 500 files. "Ours" is all the time outside promptfoo's process: the
scratch copy, writing the prompt, and reading and grading the results. "Bare" is the same
`promptfoo eval` without our hooks. Each figure is the median of three.
"""

import contextlib
import os
import subprocess
import time
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

import yaml

from improve import Completed, Scratch, temporary_folder
from improve_suite.cli import build
from improve_suite.commands.measuring import measuring_run
from improve_suite.project.assembly import Suite
from improve_suite.project.config import Project
from improve_suite.promptfoo.program import FLAGS, QUIET

SIZES = (30, 300, 1000)
FILES = 500
REPEATS = 3


def write_project(size: int) -> None:
    tests = [
        {"vars": {"n": f"number {n}"}, "assert": [{"type": "contains", "value": f"r {n}"}]}
        for n in range(size)
    ]
    config = {"prompts": ["Say {{n}}"], "providers": ["echo"], "tests": tests}
    Path("promptfooconfig.yaml").write_text(yaml.safe_dump(config))
    for n in range(FILES):
        Path(f"file{n}.txt").write_text("words " * 500)
    subprocess.run(["git", "init", "-q"], check=True)


def bare_seconds() -> float:
    with temporary_folder() as home:
        env = {**os.environ, **QUIET, "PROMPTFOO_CONFIG_DIR": str(home)}
        command = ["promptfoo", "eval", *FLAGS, "--output", str(home / "output.json")]
        start = time.monotonic()
        subprocess.run(command, env=env, check=True, capture_output=True)
        return time.monotonic() - start


def measure() -> list[float]:
    """Our wall time and CPU time, and promptfoo's wall time with our hooks and without."""
    inside = []
    run_in_scratch = Scratch.run

    def timed(*arguments: Any) -> Completed:
        start = time.monotonic()
        done = run_in_scratch(*arguments)
        inside.append(time.monotonic() - start)
        return done

    args = build().parse_args(["assess", "--promptfoo", "promptfooconfig.yaml"])
    project = Project.from_args(args)
    samples = []
    with measuring_run(args, project.artifacts) as run, patch.object(Scratch, "run", timed):
        suite = Suite.load(args, project, run)
        for repeat in range(REPEATS):
            start, start_cpu = time.monotonic(), time.process_time()
            files = project.view.shown(run.files)
            results = suite.grader.assess(files, suite.material.cases, str(repeat))
            wall, cpu = time.monotonic() - start, time.process_time() - start_cpu
            assert all(result.passed for result in results.values())
            samples.append((wall - inside[-1], cpu, inside[-1], bare_seconds()))
    return [median(column) for column in zip(*samples, strict=True)]


def main() -> None:
    print("| Tests | Ours, s | Ours, CPU s | promptfoo with our hooks, s | Bare, s |")
    print("|---|---|---|---|---|")
    for size in SIZES:
        with temporary_folder() as folder, contextlib.chdir(folder):
            write_project(size)
            figures = " | ".join(f"{seconds:.2f}" for seconds in measure())
        print(f"| {size:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
