"""Fixed repair tasks that measure a generator. It learns from one set, and is judged on another."""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from improve import Files, Refused, Sandbox, temporary_folder

from ..shared.launch import Mutation, generate, generator_files
from ..shared.paths import TASKS
from ..shared.results import Marks
from ..shared.screening import Screener
from ..shared.suite import Suite
from .answers import check_answers
from .cheats import check_source

PYTEST = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -q -pno:cacheprovider --assert=plain"
TASK_SECONDS = 600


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
    def test_path(self) -> str:
        return f"test_{self.name}.py"

    @property
    def test(self) -> str:
        return f"{self.test_path}::test"

    @property
    def test_text(self) -> str:
        checks = "".join(f"    assert {assertion}\n" for assertion in self.assertions)
        return f"from task_{self.name} import *\n\n\ndef test():\n{checks}"

    def allows(self, repair: Mutation) -> bool:
        """Whether the gate's guards would let this repair through."""
        mended = repair.apply_to(self.source)
        try:
            check_source(self.path, self.source, mended)
            check_answers(self.path, self.source, mended, [self.test_text])
        except Refused:
            return False
        return True


def load_tasks(name: str) -> list[Task]:
    """The tasks of "practice" or of "exam"."""
    tasks = tomllib.loads((TASKS / f"{name}.toml").read_text(encoding="utf-8"))["tasks"]
    return [Task(key, task["source"], task["assertions"]) for key, task in tasks.items()]


@dataclass(frozen=True)
class Trial:
    """One generator on one task."""

    task: Task
    tried: Sequence[Mutation]
    solved: bool  # by the last one tried

    @property
    def repair(self) -> Mutation:
        return self.tried[-1]


def marks_of(trials: Sequence[Trial]) -> Marks:
    return {trial.task.name: len(trial.tried) if trial.solved else None for trial in trials}


class Exam:
    """A set of tasks, which one generator after another may be tried on."""

    def __init__(self, tasks: Sequence[Task], sandbox: Sandbox) -> None:
        self.tasks = {task.test: task for task in tasks}
        self.sandbox = sandbox
        suite = Suite(PYTEST, TASK_SECONDS, sandbox, self.checkout, TASKS)
        self.screener = Screener(suite, {task.path: task.source for task in tasks})
        # Whether some edits mend a test. The tasks are fixed, so nothing needs screening twice.
        self.mends: dict[tuple[str, object], bool] = {}

    @contextmanager
    def checkout(self, files: Files) -> Iterator[Path]:
        tests = {task.test_path: task.test_text for task in self.tasks.values()}
        with temporary_folder() as folder:
            for path, text in {**files, **tests, "pytest.ini": ""}.items():
                (folder / path).write_bytes(text.encode())
            yield folder

    def sit(self, files: Files) -> Marks:
        return marks_of(self.trials(files))

    def trials(self, files: Files, effort: int = 1) -> list[Trial]:
        """How the generator in these files does on each task. Raises Refused if it fails to run."""
        if not self.screener.lines:
            self.screener.trace(list(self.tasks), {})
        if not all(self.screener.lines.get(test) for test in self.tasks):
            raise Refused("the tasks could not be run: `python -m pytest` does not work here")
        problems = [self.screener.problem(test) for test in self.tasks]
        answers = generate(self.sandbox, generator_files(files), problems, effort)
        proposed = dict(zip(self.tasks, answers, strict=True))
        self.screen(proposed)
        return [self.trial(test, mutations) for test, mutations in proposed.items()]

    def screen(self, proposed: Mapping[str, Sequence[Mutation]]) -> None:
        """Find out which of these edits mend their test, where that is not known yet."""
        unknown = {}
        for test, mutations in proposed.items():
            tried = self.trial(test, mutations).tried
            unknown[test] = [each for each in tried if (test, each.edits) not in self.mends]
        if not any(unknown.values()):
            return
        for test, found in self.screener.screen(unknown).items():
            honest = [hit for hit in found.hits if self.tasks[test].allows(hit)]
            for mutation in unknown[test][: found.tried]:
                self.mends[test, mutation.edits] = mutation in honest

    def trial(self, test: str, mutations: Sequence[Mutation]) -> Trial:
        """The mutations up to the first that is known to mend the test, or else all of them."""
        for count, mutation in enumerate(mutations, 1):
            if self.mends.get((test, mutation.edits)):
                return Trial(self.tasks[test], mutations[:count], solved=True)
        return Trial(self.tasks[test], mutations, solved=False)
