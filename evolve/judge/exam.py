"""Fixed repair tasks that measure a generator. It learns from the practice tasks, and is judged on the exam's."""

import tempfile
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from improve import Files, Refused

from .answers import check_answers
from .cheats import check_source
from ..shared.launch import Mutation, generate, generator_files
from ..shared.sandbox import Sandbox
from ..proposers.search import Searcher
from ..shared.suite import Suite

TASKS = Path(__file__).parent.with_name("tasks")
TASK_SECONDS = 600
Marks = Mapping[str, int | None]  # task -> the candidates that it took; None where it was not solved


@dataclass(frozen=True)
class Task:
    """A function with a bug, and assertions that show it. No answer is stored."""

    name: str
    source: str
    assertions: Sequence[str]

    @property
    def path(self) -> str:
        return f"task_{self.name}.py"

    @property
    def test(self) -> str:
        return f"test_{self.name}.py::test"

    @property
    def test_text(self) -> str:
        checks = "".join(f"    assert {assertion}\n" for assertion in self.assertions)
        return f"from task_{self.name} import *\n\n\ndef test():\n{checks}"

    def allows(self, repair: Mutation) -> bool:
        """Whether the gate's guards would let this repair through."""
        mended = repair.apply({self.path: self.source})[self.path]
        try:
            check_source(self.path, self.source, mended)
            check_answers(self.path, self.source, mended, [self.test_text])
        except Refused:
            return False
        return True


def load_tasks(name: str) -> list[Task]:
    tasks = tomllib.loads((TASKS / f"{name}.toml").read_text(encoding="utf-8"))["tasks"]
    return [Task(name, task["source"], task["assertions"]) for name, task in tasks.items()]


@dataclass(frozen=True)
class Trial:
    """One generator on one task."""

    task: Task
    tried: Sequence[Mutation]
    solved: bool  # by the last one tried


class Exam:
    def __init__(self, tasks: Sequence[Task], sandbox: Sandbox) -> None:
        self.tasks, self.sandbox = tasks, sandbox
        suite = Suite("python -m pytest -q -p no:cacheprovider", TASK_SECONDS, sandbox, self.checkout, TASKS)
        self.searcher = Searcher(suite, {task.path: task.source for task in tasks})
        self.mends: dict[tuple[str, object], bool] = {}  # the tasks are fixed, so no edit needs screening twice

    @contextmanager
    def checkout(self, files: Files) -> Iterator[Path]:
        tests = {task.test.partition("::")[0]: task.test_text for task in self.tasks}
        with tempfile.TemporaryDirectory() as name:
            for path, text in {**files, **tests, "pytest.ini": ""}.items():
                Path(name, path).write_bytes(text.encode())
            yield Path(name).resolve()

    def trials(self, files: Files, effort: int = 1) -> list[Trial]:
        """How the generator in these files does on each task. Raises Refused where it fails to run."""
        if not self.searcher.lines:
            self.searcher.trace([task.test for task in self.tasks], {})
        if not all(self.searcher.lines.get(task.test) for task in self.tasks):
            raise Refused("the tasks could not be run: `python -m pytest` does not work here")
        problems = [self.searcher.problem(task.test) for task in self.tasks]
        proposed = dict(
            zip(self.tasks_by_test, generate(self.sandbox, generator_files(files), problems, effort), strict=True)
        )
        fresh = {
            test: [m for m in self.until_mended(test, mutations) if (test, m.edits) not in self.mends]
            for test, mutations in proposed.items()
        }
        for test, found in (self.searcher.screen(fresh) if any(fresh.values()) else {}).items():
            honest = [hit for hit in found.hits if self.tasks_by_test[test].allows(hit)]
            self.mends |= {(test, m.edits): m in honest for m in fresh[test][: found.tried]}
        trials = []
        for test, task in self.tasks_by_test.items():
            tried = self.until_mended(test, proposed[test])
            trials.append(Trial(task, tried, any(self.mends.get((test, m.edits)) for m in tried[-1:])))
        return trials

    @property
    def tasks_by_test(self) -> dict[str, Task]:
        return {task.test: task for task in self.tasks}

    def until_mended(self, test: str, mutations: Sequence[Mutation]) -> Sequence[Mutation]:
        known = (count for count, mutation in enumerate(mutations, 1) if self.mends.get((test, mutation.edits)))
        return mutations[: next(known, len(mutations))]

    def sit(self, files: Files) -> Marks:
        return marks(self.trials(files))

    @staticmethod
    def describe(marks: Marks) -> str:
        solved = [count for count in marks.values() if count]
        return f"{len(solved)} of {len(marks)} tasks solved, with {sum(solved):,} candidates"

    @staticmethod
    def rank(marks: Marks) -> float:
        """Higher for more tasks solved, and then for fewer candidates."""
        solved = [count for count in marks.values() if count]
        return len(solved) + 1 / (2 + sum(solved))

    @classmethod
    def compare(cls, old: Marks, new: Marks) -> str:
        """Say how the marks changed. Raises Refused unless more is solved, or the same with fewer candidates."""
        change = f"{cls.describe(new)} (before: {cls.describe(old)})"
        before, after = ({task: count for task, count in side.items() if count} for side in (old, new))
        if before.keys() - after.keys():
            raise Refused(f"it loses a task that was solved: {change}")
        if len(after) == len(before) and sum(after.values()) >= sum(before.values()):
            raise Refused(f"it does no better: {change}")
        return change


def marks(trials: Sequence[Trial]) -> Marks:
    return {trial.task.name: len(trial.tried) if trial.solved else None for trial in trials}
