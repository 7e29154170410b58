"""`--self` with no model: practise, draw a lesson from that, and write it into the generator."""

import itertools
import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from improve import Candidate, Files, Run, Version, digest

from ..judge import marks
from ..judge.exam import Exam, Trial, marks_of
from ..proposers.experience import generalise
from ..shared.launch import MOST_CANDIDATES, or_fail
from ..shared.records import Measured, Records, diff
from .settings import POLICY, PRIMITIVES, assign, extend, listing, setting

EFFORT = 2  # practice may take twice the budget, to find what lies just out of reach
BUDGET_STEP = 100  # a new budget is rounded up to a multiple of this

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
    saves: float  # practice candidates that it should spare; the lesson that spares most goes first

    @property
    def test_path(self) -> str:
        return f"tests/evolve/test_evolve_learned_{self.kind}_{digest(self.description)[:8]}.py"


@dataclass(frozen=True)
class Learner:
    """Proposes the most promising lesson that has not been tried."""

    run: Run
    practice: Exam
    records: Records

    def __call__(self, champion: Version, n: int) -> list[Candidate]:
        files = champion.files
        with or_fail("Practice"):
            trials = self.practice.trials(files, EFFORT)
        self.run.say(f"Practice: {marks.describe(marks_of(trials))}.")
        lessons = [*primitives(files, trials), *order(files, trials), *budget(files, trials)]
        lessons.sort(key=lambda lesson: -lesson.saves)
        for lesson in lessons:
            if self.is_new(lesson, files):
                changed = {**lesson.files, lesson.test_path: lesson.test}
                patch = diff(files, changed)
                measured = Measured(practice=marks_of(trials))
                self.records.add(lesson.goal, lesson.description, patch, measured=measured)
                return [Candidate(lesson.description, files=changed)]
        return []

    def is_new(self, lesson: Lesson, files: Files) -> bool:
        if lesson.test_path in files or (self.run.root / lesson.test_path).exists():
            return False
        # The exam's verdict on a primitive does not change when another lesson is kept.
        on_primitives = [record for record in self.records.all if record.goal.startswith("mend ")]
        tried = {record.description for record in self.records.recent + on_primitives}
        return lesson.description not in tried


def primitives(files: Files, trials: Sequence[Trial]) -> Iterator[Lesson]:
    """A repair that took two edits becomes a rewrite that takes one."""
    known = setting(files[PRIMITIVES], "PRIMITIVES")
    for trial in trials:
        if not trial.solved or len(trial.repair.edits) < 2:
            continue
        task = trial.task
        mended = trial.repair.apply_to(task.source)
        rule = generalise(task.source, mended)
        if not rule or rule in known:
            continue
        before, after = rule
        test = PRIMITIVE_TEST.format(
            source=escaped(task.source),
            mended=escaped(mended),
            task=task.name,
            line=trial.repair.line,
        )
        yield Lesson(
            kind="primitive",
            goal=f"mend {task.name} in one edit; it took {len(trial.tried)} candidates",
            description=f"Learn the rewrite {before} -> {after}",
            files={PRIMITIVES: extend(files[PRIMITIVES], "PRIMITIVES", [rule])},
            test=test,
            saves=len(trial.tried),
        )


def escaped(text: str) -> str:
    """Text as it must be written between triple quotes."""
    return text.replace("\\", "\\\\").replace('"""', r"\"\"\"")


def order(files: Files, trials: Sequence[Trial]) -> Iterator[Lesson]:
    """The operators go in order of the repairs that each made for the candidates that it cost."""
    spent: Counter[str] = Counter()
    wins: Counter[str] = Counter()
    for trial in trials:
        spent.update(each.operators[0] for each in trial.tried if len(each.operators) == 1)
        if trial.solved:
            wins.update(trial.repair.operators)
    old = list(setting(files[POLICY], "ORDER"))
    new = reordered(old, {name: wins[name] / spent[name] for name in spent})
    overtaken = [
        (ahead, behind)
        for ahead, behind in itertools.combinations(new, 2)
        if old.index(ahead) > old.index(behind)
    ]
    if not overtaken:
        return
    # The test holds the two that changed places and are now furthest apart.
    better, worse = max(overtaken, key=lambda pair: new.index(pair[1]) - new.index(pair[0]))
    table = listing([json.dumps(name) for name in new])
    yield Lesson(
        kind="order",
        goal="spend fewer candidates on operators that mend little",
        description=f"Reorder the operators: {', '.join(new)}",
        files={POLICY: assign(files[POLICY], "ORDER", table)},
        test=ORDER_TEST.format(better=better, worse=worse),
        saves=spent[worse],
    )


def reordered(old: Sequence[str], success: Mapping[str, float]) -> list[str]:
    """The operators, the most successful first. One that was never tried keeps its place."""
    places = [place for place, name in enumerate(old) if name in success]
    ranked = sorted((old[place] for place in places), key=lambda name: -success[name])
    new = list(old)
    for place, name in zip(places, ranked, strict=True):
        new[place] = name
    return new


def budget(files: Files, trials: Sequence[Trial]) -> Iterator[Lesson]:
    """The budget grows to reach a repair that practice found beyond it."""
    old = setting(files[POLICY], "BUDGET")
    beyond = [trial for trial in trials if trial.solved and len(trial.tried) > old]
    if not beyond:
        return
    hardest = max(beyond, key=lambda trial: len(trial.tried))
    needed = len(hardest.tried)
    new = min(MOST_CANDIDATES, BUDGET_STEP * math.ceil(needed / BUDGET_STEP))
    yield Lesson(
        kind="budget",
        goal=f"reach the repair of {hardest.task.name}",
        description=f"Raise the search budget to {new}",
        files={POLICY: assign(files[POLICY], "BUDGET", str(new))},
        test=BUDGET_TEST.format(task=hardest.task.name, needed=needed),
        saves=0,  # it spares nothing, so it comes last
    )
