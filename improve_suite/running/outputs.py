"""Each case's output before and after a climb, which the run's review page shows."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from improve import plain, write_whole
from improve_suite.base.text import as_text, excerpt
from improve_suite.cases.cases import Case
from improve_suite.grading.criteria import Criterion
from improve_suite.running.analysis import unmet
from improve_suite.running.grader import FULL, Result, Results

FILE = "outputs.json"
FORMAT = 1
CHANGES = ("worse", "better", "failing", "passing")  # in the order in which they are shown
# So that the page stays quick to open.
MOST_SHOWN = 500  # cases of a group
SHOWN_CHARACTERS = 4000
TITLE_CHARACTERS = 80


@dataclass(frozen=True)
class Group:
    title: str
    cases: Sequence[Case]
    before: Results
    after: Results


def save_outputs(folder: Path, groups: Sequence[Group], criteria: Sequence[Criterion]) -> None:
    described = [describe_group(group, criteria) for group in groups if group.cases]
    path = folder / FILE
    path.touch(0o600)
    write_whole(path, json.dumps({"format": FORMAT, "groups": described}).encode())


def change_between(before: Result, after: Result) -> str:
    """A case that failed either way is worse if it now passes fewer of its assertions."""
    old = (before.points, before.part_points)
    new = (after.points, after.part_points)
    if new == old:
        return "passing" if after.passed else "failing"
    return "better" if new > old else "worse"


def describe_group(group: Group, criteria: Sequence[Criterion]) -> dict[str, object]:
    cases = [case for case in group.cases if case.id in group.before and case.id in group.after]
    changes = {
        case.id: change_between(group.before[case.id], group.after[case.id]) for case in cases
    }
    counts = Counter(changes.values())
    summary = (
        f"{counts['worse']} worse, {counts['better']} better, "
        f"{counts['failing']} still failing and {counts['passing']} still passing."
    )
    if len(cases) > MOST_SHOWN:
        summary += f" The first {MOST_SHOWN} are shown."
    cases.sort(key=lambda case: CHANGES.index(changes[case.id]))
    shown = [
        {
            "title": f"{case.id}: {plain(case.given)[:TITLE_CHARACTERS]}",
            "change": changes[case.id],
            "input": excerpt(input_of(case), SHOWN_CHARACTERS),
            "before": describe_result(group.before[case.id], criteria),
            "after": describe_result(group.after[case.id], criteria),
        }
        for case in cases[:MOST_SHOWN]
    ]
    return {"title": group.title, "summary": summary, "cases": shown}


def input_of(case: Case) -> str:
    extras = [f"{name}: {as_text(value)}" for name, value in case.extras.items()]
    return "\n".join([case.given, *extras])


def describe_result(result: Result, criteria: Sequence[Criterion]) -> dict[str, str]:
    grade = "passes"
    if not result.holds:
        grade = f"fails {', '.join(criterion.name for criterion in unmet(criteria, result))}"
    elif result.scores:
        grade = f"scores {result.points / FULL:g}"
    return {
        "grade": grade,
        "output": excerpt(result.output, SHOWN_CHARACTERS),
        "note": "\n".join([result.note, *result.reasons]).strip(),
    }
