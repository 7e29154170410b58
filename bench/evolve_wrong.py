"""How often `improve-evolve run` calls a wrong patch improved, where the tests are thin.

Run it with: python bench/evolve_wrong.py [--half tuning] [--seeds N] [--command PROGRAM]

The bugs are those that the experiment seeds into functions of the standard library. Every other
function is in the tuning half, and the rest are in the half that is reported.
"""

import argparse
import json
import resource
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

from improve import temporary_folder
from improve_evolve.lab.attempt import MODULE, PYTEST, make_repository, project
from improve_evolve.lab.cases import (
    Case,
    Endless,
    Problem,
    define,
    draw,
    meets,
    pose,
    standard_library,
)
from improve_evolve.shared.repository import git

OTHER_CASES = 3  # of the public ones, beside one that fails
MORE_CASES = 200  # on which a patch must also agree with the real function, to be right
HALVES = {"tuning": 0, "reported": 1}


def thinned(problem: Problem, random: Random) -> Problem:
    first, *others = problem.public
    kept = [first, *random.sample(others, OTHER_CASES)]
    failing = [case for case in kept if case in problem.failing]
    passing = [case for case in kept if case not in problem.failing]
    return replace(problem, failing=failing, passing=passing)


def is_right(module: str, name: str, cases: Sequence[Case]) -> bool:
    function = define(module[module.index(f"def {name}(") :])
    try:
        return all(meets(function, case) for case in cases)
    except Endless:
        return False


def outcome(command: str, problem: Problem, cases: Sequence[Case]) -> str:
    """What one whole run leaves, and what it says of that."""
    with temporary_folder() as folder:
        root = make_repository(folder / "project", project(problem, []))
        words = [command, "run", "--source", MODULE, "--tag", "t", "--generator", "search"]
        words += ["--test", PYTEST, "--no-sandbox", "--json"]
        done = subprocess.run(words, cwd=root, capture_output=True, check=True)
        said = json.loads(done.stdout)
        if not said["keeps"]:
            return "no patch"
        module = git(root, "show", f"improve/t:{MODULE}")
        commits = git(root, "log", "--format=%B", "improve/t")
    patch = "right" if is_right(module, problem.task.name, cases) else "wrong"
    warning = ", with a test to add" if "Add a test of" in commits else ""
    return f"{patch} patch, {said['verdict']}{warning}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", choices=HALVES, default="reported")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--command", default=str(Path(sys.executable).with_name("improve-evolve")))
    args = parser.parse_args()

    counts: Counter[str] = Counter()
    for seed in range(args.seeds):
        for task in list(standard_library())[HALVES[args.half] :: 2]:
            problem = pose(task, seed)
            random = Random(f"thin {task.name} {seed}")
            thin = thinned(problem, random)
            cases = [*problem.public, *problem.hidden, *draw(task, random, MORE_CASES)]
            result = outcome(args.command, thin, cases)
            counts[result] += 1
            print(f"{task.name} {seed}: {result}", file=sys.stderr)
    for result, count in sorted(counts.items()):
        print(f"{count:4} {result}")
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{counts.total()} bugs, in {usage.ru_utime + usage.ru_stime:.0f} s of CPU")


if __name__ == "__main__":
    main()
