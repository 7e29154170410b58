"""How often `improve-evolve run` calls a wrong patch improved, where the tests are few.

Run it with: python bench/evolve_wrong.py [--half tuning] [--seeds N] [--command PROGRAM]

The bugs are those in bench/bugs/, and those that the experiment seeds into every other function of
the standard library. Without --command, the search runs in this process, with no pytest.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tomllib
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple, cast

from evolve_direct import DirectSuite, function_in, meets_all

from improve import temporary_folder
from improve_evolve.generator import policy, propose
from improve_evolve.lab.attempt import MODULE, PYTEST, TESTS, asserting, make_repository
from improve_evolve.lab.cases import Case, Task, draw, pose, standard_library
from improve_evolve.proposers.choice import Chooser
from improve_evolve.proposers.search import lines_run
from improve_evolve.shared.cautions import is_settled
from improve_evolve.shared.launch import Mutation
from improve_evolve.shared.records import Measured
from improve_evolve.shared.repository import git
from improve_evolve.shared.results import PASSED, Evidence
from improve_evolve.shared.screening import Screener
from improve_evolve.shared.suite import Suite

TESTED = 6  # cases, each a test of its own, of which at least one fails
CASES = 250  # on which a patch must agree with the real function, to be right
HALVES = {"tuning": 0, "reported": 1}

Tests = Mapping[str, Sequence[Case]]


class Bug(NamedTuple):
    kind: str
    task: Task
    source: str


class Ending(NamedTuple):
    source: str
    improved: bool


def bugs(half: str, seed: int) -> Iterator[Bug]:
    programs = tomllib.loads((Path(__file__).parent / "bugs" / f"{half}.toml").read_text())
    for name, program in programs.items():
        source = program["source"]
        task = Task(name, "repair", [], program["inputs"], function_in(source, name), source)
        for kind in ("slip", "gap"):
            right, wrong = program[kind]
            yield Bug(kind, task, source.replace(right, wrong, 1))
    for task in list(standard_library())[HALVES[half] :: 2]:
        yield Bug("seeded", task, pose(task, seed).start)


def draw_tests(bug: Bug, cases: Sequence[Case], random: Random) -> Tests:
    failing = next(case for case in cases if not meets_all(bug.source, bug.task.name, [case]))
    others = random.sample([case for case in cases if case is not failing], TESTED - 1)
    return {str(number): [case] for number, case in enumerate([failing, *others])}


def search_directly(bug: Bug, tests: Tests) -> Ending:
    """Repair until no test fails or none can be mended, as a run does."""
    name = bug.task.name
    files = {MODULE: bug.source}
    keeps = []
    while True:
        screener = Screener(cast(Suite, DirectSuite(name, tests)), files)
        screener.trace(list(tests), {})
        passing = [test for test in tests if meets_all(files[MODULE], name, tests[test])]
        failing = sorted(tests.keys() - passing, key=lambda t: (lines_run(screener, t), t))
        evidence = cast(Evidence, {"results": dict.fromkeys(passing, PASSED), "durations": {}})
        for goal in failing:
            others = [test for test in failing if test != goal]
            proposed = propose(**screener.problem(goal, others, passing))
            edits = [Mutation(*edit) for edit in itertools.islice(proposed, policy.BUDGET)]
            choice = Chooser(screener, evidence, goal, others, passing).choose(edits)
            if choice.found.hits:
                files = choice.found.hits[0].apply(files)
                keeps.append(choice.doubts | Measured(unmended=others))
                break
        else:
            settled = all(is_settled(keep, evidence["results"]) for keep in keeps)
            return Ending(files[MODULE], settled)


def run_command(command: str, bug: Bug, tests: Tests) -> Ending:
    text = "import work\n" + "".join(asserting(test, bug.task.name, tests[test]) for test in tests)
    files = {MODULE: bug.source, TESTS: text, "pytest.ini": ""}
    with temporary_folder() as folder:
        root = make_repository(folder / "project", files)
        words = [command, "run", "--source", MODULE, "--tag", "t", "--generator", "search"]
        words += ["--test", PYTEST, "--no-sandbox", "--hang-timeout", "1", "--json"]
        said = json.loads(subprocess.run(words, cwd=root, capture_output=True, check=True).stdout)
        source = git(root, "show", f"improve/t:{MODULE}") if said["keeps"] else bug.source
        return Ending(source, said["verdict"] == "improved")


def outcome(bug: Bug, seed: int, command: str | None) -> str:
    random = Random(f"{bug.task.name} {bug.kind} {seed}")
    cases = draw(bug.task, random, CASES)
    tests = draw_tests(bug, cases, random)
    ending = run_command(command, bug, tests) if command else search_directly(bug, tests)
    if ending.source == bug.source:
        return "no patch"
    patch = "right" if meets_all(ending.source, bug.task.name, cases) else "wrong"
    return f"{patch} patch, {'improved' if ending.improved else 'no-reliable-gain'}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", choices=HALVES, default="reported")
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--command", help="an improve-evolve to run for each bug, which is slow")
    args = parser.parse_args()
    warnings.simplefilter("ignore", SyntaxWarning)

    counts: Counter[tuple[str, str]] = Counter()
    for seed in range(args.seeds):
        for bug in bugs(args.half, seed):
            result = outcome(bug, seed, args.command)
            counts[result, bug.kind] += 1
            print(f"{bug.task.name} {bug.kind} {seed}: {result}", file=sys.stderr)
    for result in sorted({result for result, _ in counts}):
        kinds = {kind: counts[result, kind] for kind in ("slip", "gap", "seeded")}
        print(f"{sum(kinds.values()):4} {result} {kinds}")
    print(f"{counts.total()} bugs, in {sum(os.times()[:4]):.0f} s of CPU")


if __name__ == "__main__":
    main()
