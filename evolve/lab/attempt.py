"""Puts one problem into a disposable repository, and has the real loop and gate make one attempt at it."""

import ast
import importlib.util
import os
import shlex
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from improve import InputError, Run, RunFailed, Settings, climb, parallel

from ..judge.boundary import Boundary, Snapshot
from ..proposers.experience import Experience
from ..judge.gate import Gate
from ..judge.project import git
from ..shared.records import Record, Records
from ..shared.sandbox import Sandbox, bubblewrap_works, search_path
from ..proposers.search import Generator, Search
from ..proposers.stubs import Synthesis
from ..shared.suite import Suite
from .cases import Case, Problem

T = TypeVar("T")
MODULE, TESTS, HIDDEN = "work.py", "test_work.py", "test_hidden.py"
PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {shlex.quote(sys.executable)} -m pytest -q --assert=plain --tb=line"
TEST_SECONDS = 120
# Code beside the task, which no patch may harm. It has no annotations, so it is no primitive.
NEIGHBOUR = 'def label(name, value):\n    return f"{name}: {value}"\n'
NEIGHBOUR_CASES = [Case(["size", 3], "size: 3")]


@dataclass(frozen=True)
class Result:
    problem: Problem
    record: Record
    seconds: float
    kept: str  # the function that the gate kept, or nothing

    @property
    def candidates(self) -> int:
        return int(self.record.measured["search"]["candidates"])

    @property
    def public_pass(self) -> bool:
        return self.record.stage in ("hidden", "rerun")

    @property
    def hidden(self) -> Sequence[bool]:
        """How it did on each hidden case. Empty where it never came that far."""
        return list(self.record.measured.get("hidden", ()))

    @property
    def used(self) -> list[str]:
        return list(dict.fromkeys(self.record.measured.get("used", ())))


@dataclass(frozen=True)
class Knowledge:
    """What earlier attempts left: functions to build on, and experience of the operators and primitives."""

    library: Sequence[Result] = ()
    experience: Experience = field(default_factory=Experience)

    def after(self, results: Sequence[Result]) -> "Knowledge":
        written = [result for result in results if result.kept and not result.problem.task.source]
        return Knowledge([*self.library, *written], self.experience.after(result.record for result in results))


Rival = Callable[[Problem, Sandbox, Records, int], Generator]


def sandbox() -> Sandbox:
    return Sandbox(search_path(), confined=bubblewrap_works())


def assertions(test: str, function: str, cases: Sequence[Case]) -> str:
    lines = [f"    assert work.{function}({repr(case.arguments)[1:-1]}) == {case.result!r}\n" for case in cases]
    return f"\n\ndef test_{test}():\n{''.join(lines)}" if cases else ""


def project(problem: Problem, library: Sequence[Result]) -> dict[str, str]:
    name, known = problem.task.name, [(result.problem.task.name, result.problem.public) for result in library]
    tests = [assertions(other, other, cases) for other, cases in [("label", NEIGHBOUR_CASES), *known]]
    tests += [assertions(name, name, problem.failing), assertions(f"{name}_so_far", name, problem.passing)]
    functions = [NEIGHBOUR, *(result.kept for result in library), problem.start]
    imports = ["import itertools\n"] * any("itertools." in function for function in functions)
    return {MODULE: "\n\n".join(imports + functions), TESTS: "import work\n" + "".join(tests), "pytest.ini": ""}


def attempt(problem: Problem, knowledge: Knowledge, budget: int | None = None, rival: Rival | None = None) -> Result:
    """One generation. There is no second, since a refusal on the hidden cases would make them an oracle."""
    start, name, box = time.monotonic(), problem.task.name, sandbox()
    files = project(problem, () if problem.task.source else knowledge.library)
    hidden = "import work\n" + "".join(assertions(str(at), name, [case]) for at, case in enumerate(problem.hidden))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        (root := Path(folder, "project").resolve()).mkdir()
        for path, text in files.items():
            (root / path).write_bytes(text.encode())
        git(root, "init", "-q", "--template=")
        settings = Settings("task", max_iterations=1, threshold=None, results=Path(folder, "results"), events="")
        before = working_files(root)
        with Run(settings, [root / MODULE]) as run:
            run.begin()
            records, suite = Records(run), Suite(PYTEST, TEST_SECONDS, box, run.checkout, root)
            tests, experience = {TESTS: files[TESTS]}, knowledge.experience
            generator: Generator = Synthesis(run, box, records, tests, (), experience, budget)
            if rival and budget:
                generator = rival(problem, box, records, budget)
            elif problem.task.source:
                generator = Search(run, suite, records, (), experience, budget)
            gate = Gate(suite, Boundary(root, [MODULE]), records, tests, hidden={HIDDEN: hidden})
            outcome = climb(run, gate, lambda champion, _, n: generator(champion, n))
            records.settle()
        text = git(root, "show", f"{outcome.branch}:{MODULE}")
        if working_files(root) != before or (not outcome.keeps and text != files[MODULE]):
            raise RunFailed(f"The attempt at {name} did not leave its tree as it was. That is a bug: please report it.")
    (record,) = records.all
    kept = ast.unparse(ast.parse(text).body[-1]) + "\n" if outcome.verdict == "improved" else ""
    return Result(problem, record, time.monotonic() - start, kept)


def working_files(root: Path) -> dict[str, str]:
    return {path: content for path, content in Snapshot(root).before.items() if not path.startswith(".git/")}


@contextmanager
def bench() -> Iterator[None]:
    """Check that attempts can be made here, and silence the loop's own account of each."""
    if not importlib.util.find_spec("pytest"):
        raise InputError("The benchmarks run pytest, which is not installed beside this tool. Run: pip install pytest")
    with open(os.devnull, "w", encoding="utf-8") as nowhere, redirect_stdout(nowhere):
        yield


def on_every_core(jobs: Iterable[Callable[[], T]]) -> list[T]:
    return parallel(list(jobs), len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1)


def progress(text: str) -> None:
    print(text + "\n", end="", file=sys.stderr, flush=True)
