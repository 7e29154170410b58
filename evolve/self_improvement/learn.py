"""`--self` with no model: practise, draw a lesson from the record of it, and write that into the generator."""

import ast
import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from improve import Candidate, Files, Run, RunFailed, Version, digest

from ..judge.boundary import GENERATOR
from ..judge.exam import Exam, Trial, marks
from ..proposers.experience import generalise
from ..generator.syntax import Source
from ..shared.launch import MOST_CANDIDATES, or_fail
from ..shared.records import Records, diff

POLICY, PRIMITIVES = f"{GENERATOR}/policy.py", f"{GENERATOR}/primitives.py"
EFFORT = 2  # practice may take twice the budget, to find what lies just out of reach

# Each test holds its lesson and no more, so that later ones are free to build on it.
PRIMITIVE_TEST = '''from improve_evolve.generator import propose

SOURCE = """\\
{source}"""
MENDED = """\\
{mended}"""


def test_one_edit_mends_{task}():
    found = propose({{"task.py": SOURCE}}, {{"task.py": [{line}]}})
    edits = [mutation.edits[0] for mutation in found if len(mutation.edits) == 1]
    assert MENDED in [SOURCE[:start] + text + SOURCE[end:] for start, end, text in edits]
'''
ORDER_TEST = """from improve_evolve.generator.policy import cost


def test_the_operator_that_mends_more_is_tried_first():
    assert cost("{better}", 1) < cost("{worse}", 1)
"""
BUDGET_TEST = """from improve_evolve.generator import policy


def test_the_budget_reaches_the_repair_of_{task}():
    assert policy.BUDGET >= {needed}
"""


@dataclass(frozen=True)
class Lesson:
    kind: str
    goal: str
    description: str
    files: Files
    test: str
    saves: float  # practice candidates that it should spare; the lesson that spares most is tried first


@dataclass(frozen=True)
class Learner:
    run: Run
    practice: Exam
    records: Records

    def __call__(self, champion: Version, n: int) -> list[Candidate]:
        files = champion.files
        with or_fail("Practice"):
            trials = self.practice.trials(files, EFFORT)
        self.run.say(f"Practice: {Exam.describe(marks(trials))}.")
        tried = {record.description for record in self.records.recent}
        # The exam's verdict on a primitive does not change when another lesson is kept.
        tried |= {record.description for record in self.records.all if record.goal.startswith("mend ")}
        lessons = [*primitives(files, trials), *order(files, trials), *budget(files, trials)]
        for lesson in sorted(lessons, key=lambda lesson: -lesson.saves):
            name = digest(lesson.description)[:8]
            path = f"tests/evolve/test_evolve_learned_{lesson.kind}_{name}.py"
            if lesson.description not in tried and not (self.run.root / path).exists() and path not in files:
                changed = {**lesson.files, path: lesson.test}
                measured = {"practice": marks(trials)}
                self.records.add(lesson.goal, lesson.description, diff(files, changed), measured=measured)
                return [Candidate(lesson.description, files=changed)]
        return []


def setting(text: str, name: str) -> tuple[ast.expr, int, int]:
    """The value that a module gives a name, and where it stands."""
    source = Source(text)
    for defined, value in source.definitions():
        if defined == name:
            return value, *source.span(value)
    raise RunFailed(f"The generator no longer sets {name}, so nothing can be learned. Use --generator model.")


def assign(text: str, name: str, value: str) -> str:
    _, start, end = setting(text, name)
    return text[:start] + value.replace("\n", Source(text).newline) + text[end:]


def listing(items: Sequence[str]) -> str:
    """A tuple, laid out as the formatter would leave it."""
    return f"({items[0]},)" if len(items) == 1 else "(\n" + "".join(f"    {item},\n" for item in items) + ")"


def extend(text: str, name: str, rows: Sequence[Sequence[str]]) -> str:
    """A module in which a table of text has these rows too."""
    known = list(ast.literal_eval(setting(text, name)[0]))
    if not (new := [tuple(row) for row in rows if tuple(row) not in known]):
        return text
    return assign(text, name, listing([f"({', '.join(map(json.dumps, row))})" for row in [*known, *new]]))


def primitives(files: Files, trials: Sequence[Trial]) -> Iterator[Lesson]:
    """A repair that took two edits becomes a rewrite that takes one."""
    known = list(ast.literal_eval(setting(files[PRIMITIVES], "PRIMITIVES")[0]))
    for trial in trials:
        if not trial.solved or len((repair := trial.tried[-1]).edits) < 2:
            continue
        task = trial.task
        mended = repair.apply({task.path: task.source})[task.path]
        if (rule := generalise(task.source, mended)) and rule not in known:
            source, mended = (text.replace("\\", "\\\\").replace('"""', r"\"\"\"") for text in (task.source, mended))
            yield Lesson(
                "primitive",
                f"mend {task.name} in one edit; it took {len(trial.tried)} candidates",
                f"Learn the rewrite {rule[0]} -> {rule[1]}",
                {PRIMITIVES: extend(files[PRIMITIVES], "PRIMITIVES", [rule])},
                PRIMITIVE_TEST.format(source=source, mended=mended, task=task.name, line=repair.line),
                len(trial.tried),
            )


def order(files: Files, trials: Sequence[Trial]) -> Iterator[Lesson]:
    """The operators go in order of the repairs that each made for the candidates that it cost."""
    old = list(ast.literal_eval(setting(files[POLICY], "ORDER")[0]))
    spent = Counter(name for t in trials for m in t.tried if len(m.operators) == 1 for name in m.operators)
    wins = Counter(name for trial in trials if trial.solved for name in trial.tried[-1].operators)
    ranked = iter(sorted((name for name in old if spent[name]), key=lambda name: -wins[name] / spent[name]))
    new = [next(ranked) if spent[name] else name for name in old]  # one that was never tried keeps its place
    overtaken = [(a, b) for a in new for b in new[new.index(a) + 1 :] if old.index(a) > old.index(b)]
    if overtaken:
        better, worse = max(overtaken, key=lambda pair: new.index(pair[1]) - new.index(pair[0]))
        yield Lesson(
            "order",
            "spend fewer candidates on operators that mend little",
            f"Reorder the operators: {', '.join(new)}",
            {POLICY: assign(files[POLICY], "ORDER", listing([json.dumps(name) for name in new]))},
            ORDER_TEST.format(better=better, worse=worse),
            spent[worse],
        )


def budget(files: Files, trials: Sequence[Trial]) -> Iterator[Lesson]:
    """The budget grows to reach a repair that practice found beyond it. This spares nothing, so it comes last."""
    old = ast.literal_eval(setting(files[POLICY], "BUDGET")[0])
    hardest = max((trial for trial in trials if trial.solved), key=lambda trial: len(trial.tried), default=None)
    if hardest and (needed := len(hardest.tried)) > old:
        new = min(MOST_CANDIDATES, 100 * math.ceil(needed / 100))
        yield Lesson(
            "budget",
            f"reach the repair of {hardest.task.name}",
            f"Raise the search budget to {new}",
            {POLICY: assign(files[POLICY], "BUDGET", str(new))},
            BUDGET_TEST.format(task=hardest.task.name, needed=needed),
            0,
        )
