"""What the suite adds to each evaluation that it has promptfoo make.

    python bench/suite_promptfoo.py

promptfoo must be on PATH. Its `echo` provider answers, so no model is called. The prompt is inside
the config, in a repository of 500 files. An evaluation by the suite includes the scratch copy, our
hooks and grading; a bare one is `promptfoo eval` alone. Each figure is the least of three, and CPU
time includes that of child processes.
"""

import contextlib
import os
import subprocess
from collections.abc import Callable
from pathlib import Path

import yaml

from improve import temporary_folder
from improve_suite.cli import build
from improve_suite.commands.measuring import measuring_run
from improve_suite.project.assembly import Suite
from improve_suite.project.config import Project
from improve_suite.promptfoo.program import FLAGS, QUIET

SIZES = (30, 300)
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


def run_bare() -> None:
    with temporary_folder() as home:
        env = {**os.environ, **QUIET, "PROMPTFOO_CONFIG_DIR": str(home)}
        command = ["promptfoo", "eval", *FLAGS, "--output", str(home / "output.json")]
        subprocess.run(command, env=env, check=True, capture_output=True)


def seconds_for(job: Callable[[], None]) -> tuple[float, float]:
    """CPU time, and wall time."""
    before = os.times()
    job()
    after = os.times()
    return sum(after[:4]) - sum(before[:4]), after.elapsed - before.elapsed


def measure() -> list[float]:
    args = build().parse_args(["assess", "--promptfoo", "promptfooconfig.yaml"])
    project = Project.from_args(args)
    with measuring_run(args, project.artifacts) as run:
        suite = Suite.load(args, project, run)
        files = project.view.shown(run.files)

        def run_ours() -> None:
            results = suite.grader.assess(files, suite.material.cases, "bench")
            assert all(result.passed for result in results.values())

        samples = [(*seconds_for(run_ours), *seconds_for(run_bare)) for _ in range(REPEATS)]
    return [min(column) for column in zip(*samples, strict=True)]


def main() -> None:
    print("| Tests | By the suite: CPU s | wall s | Bare: CPU s | wall s |")
    print("|---|---|---|---|---|")
    for size in SIZES:
        with temporary_folder() as folder, contextlib.chdir(folder):
            write_project(size)
            figures = " | ".join(f"{seconds:.2f}" for seconds in measure())
        print(f"| {size} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
