"""Puts a problem into a disposable repository, where the real loop and gate make one attempt."""

import ast
import shlex
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from improve import Files, Run, RunFailed, Sandbox, Settings, climb, temporary_folder

from ..judge.boundary import Boundary
from ..judge.gate import Gate
from ..proposers import Proposer
from ..proposers.experience import Experience
from ..proposers.search import Search
from ..proposers.stubs import Synthesis
from ..shared.environment import default_sandbox
from ..shared.records import Record, Records
from ..shared.repository import git
from ..shared.snapshot import contents
from ..shared.suite import Suite
from .cases import Case, Problem

MODULE = "work.py"
TESTS = "test_work.py"
HIDDEN = "test_hidden.py"
PYTHON = shlex.quote(sys.executable)
PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {PYTHON} -m pytest -q --assert=plain --tb=line"
TEST_SECONDS = 120
# Code beside the task, which no patch may harm. It has no annotations, so it is no primitive.
NEIGHBOUR = 'def label(name, value):\n    return f"{name}: {value}"\n'
NEIGHBOUR_CASES = [Case(["size", 3], "size: 3")]

Rival = Callable[[Problem, Sandbox, Records, int], Proposer]  # the last argument is its budget


@dataclass(frozen=True)
class Result:
    problem: Problem
    record: Record
    seconds: float
    kept: str  # the function that the gate kept, or nothing

    @property
    def name(self) -> str:
        return self.problem.task.name

    @property
    def candidates(self) -> int:
        return self.record.measured["search"]["candidates"]

    @property
    def public_pass(self) -> bool:
        return self.record.stage in ("hidden", "rerun")

    @property
    def hidden(self) -> Sequence[bool]:
        """How it did on each hidden case. Empty where it never came that far."""
        return self.record.measured.get("hidden", [])

    @property
    def used(self) -> list[str]:
        return list(dict.fromkeys(self.record.measured.get("used", ())))


@dataclass(frozen=True)
class Knowledge:
    """What earlier attempts left: functions to build on, and experience of what works."""

    library: Sequence[Result] = ()
    experience: Experience = field(default_factory=Experience)

    def after(self, results: Sequence[Result]) -> "Knowledge":
        kept = [result for result in results if result.kept]
        written = [result for result in kept if not result.problem.task.is_repair]
        experience = self.experience.after(result.record for result in results)
        return Knowledge([*self.library, *written], experience)


def attempt(
    problem: Problem, knowledge: Knowledge, budget: int | None = None, rival: Rival | None = None
) -> Result:
    """One generation. A second would make the refusals on the hidden cases an oracle.

    Raises RunFailed where the attempt changes what it should have left alone.
    """
    start = time.monotonic()
    files = project(problem, knowledge.library)
    with temporary_folder() as folder:
        root = make_repository(Path(folder, "project"), files)
        before = working_files(root)
        results = Path(folder, "results")
        settings = Settings("task", max_iterations=1, threshold=None, results=results, events="")
        with Run(settings, [root / MODULE]) as run:
            run.begin()
            gate = make_gate(run, problem, files)
            if rival and budget:
                proposer = rival(problem, gate.suite.sandbox, gate.records, budget)
            else:
                proposer = make_search(run, gate, problem, knowledge.experience, budget)
            outcome = climb(run, gate, lambda champion, _, n: proposer(champion, n))
            gate.records.settle()
        text = git(root, "show", f"{outcome.branch}:{MODULE}")
        changed_unkept = not outcome.keeps and text != files[MODULE]
        if changed_unkept or working_files(root) != before:
            raise RunFailed(
                f"The attempt at {problem.task.name} did not leave its tree as it was. "
                "That is a bug: please report it."
            )
    (record,) = gate.records.all
    kept = ""
    if outcome.verdict == "improved":
        kept = ast.unparse(ast.parse(text).body[-1]) + "\n"
    return Result(problem, record, time.monotonic() - start, kept)


def project(problem: Problem, library: Sequence[Result]) -> dict[str, str]:
    """The files of a problem, whose function comes last. A missing one follows the library."""
    functions = [NEIGHBOUR]
    tests = ["import work\n", asserting("label", "label", NEIGHBOUR_CASES)]
    if not problem.task.is_repair:
        for known in library:
            functions.append(known.kept)
            tests.append(asserting(known.name, known.name, known.problem.public))
    name = problem.task.name
    functions.append(problem.start)
    tests.append(asserting(name, name, problem.failing))
    tests.append(asserting(f"{name}_so_far", name, problem.passing))
    module = "\n\n".join(functions)
    if "itertools." in module:
        module = "import itertools\n\n\n" + module
    return {MODULE: module, TESTS: "".join(tests), "pytest.ini": ""}


def asserting(test: str, function: str, cases: Sequence[Case]) -> str:
    """A test that asserts these cases of a function. Empty where there are none."""
    if not cases:
        return ""
    text = f"\n\ndef test_{test}():\n"
    for case in cases:
        arguments = ", ".join(map(repr, case.arguments))
        text += f"    assert work.{function}({arguments}) == {case.result!r}\n"
    return text


def make_repository(folder: Path, files: Files) -> Path:
    root = folder.resolve()
    root.mkdir()
    for path, text in files.items():
        (root / path).write_bytes(text.encode())
    git(root, "init", "-q", "--template=")
    return root


def make_gate(run: Run, problem: Problem, files: Files) -> Gate:
    hidden = "import work\n"
    for number, case in enumerate(problem.hidden):
        hidden += asserting(str(number), problem.task.name, [case])
    suite = Suite(PYTEST, TEST_SECONDS, default_sandbox(), run.checkout, run.root)
    boundary = Boundary(run.root, [MODULE])
    return Gate(suite, boundary, Records(run), {TESTS: files[TESTS]}, hidden={HIDDEN: hidden})


def make_search(
    run: Run, gate: Gate, problem: Problem, experience: Experience, budget: int | None
) -> Proposer:
    if problem.task.is_repair:
        return Search(run, gate.suite, gate.records, experience=experience, budget=budget)
    sandbox = gate.suite.sandbox
    return Synthesis(run, sandbox, gate.records, gate.tests, experience=experience, budget=budget)


def working_files(root: Path) -> dict[str, str]:
    return {path: held for path, held in contents(root).items() if not path.startswith(".git/")}
