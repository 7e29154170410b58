"""What fails, and how often: tables for people, and real failing outputs for the mutator."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple, NotRequired, TypedDict, cast

from improve import Version, fence, plain
from improve_suite.base.text import as_text, excerpt
from improve_suite.cases.cases import Case
from improve_suite.grading.criteria import Criterion
from improve_suite.running.grader import FULL, Result, Results

SHOWN_CHARACTERS = 1500  # of each input and output, so that eight failures fit a small context
KINDS = ("assertion", "scorer", "category", "cases")  # of a table's rows, in their order
LABEL_COLUMNS = 2  # a row's kind and name


class CaseEvidence(TypedDict):
    category: str
    marks: list[bool | None]
    scores: NotRequired[list[float]]


class Evidence(TypedDict):
    """All that a table needs. It is saved with a version's score, as JSON."""

    assertions: list[str]  # their names
    scorers: NotRequired[list[str]]
    cases: dict[str, CaseEvidence]  # by id


class Label(NamedTuple):
    """What a row of a table counts."""

    kind: str
    name: str


# A row's passes and failures, or its scores. A pass is a bool, and a score never is.
Outcomes = Sequence[float]


def gather_evidence(
    criteria: Sequence[Criterion], cases: Sequence[Case], results: Results
) -> Evidence:
    assertions = [criterion.name for criterion in criteria if not criterion.is_scorer]
    scorers = [criterion.name for criterion in criteria if criterion.is_scorer]
    evidence = Evidence(assertions=assertions, cases={})
    if scorers:
        evidence["scorers"] = scorers
    for case in cases:
        result = results[case.id]
        evidence["cases"][case.id] = CaseEvidence(category=case.category, marks=list(result.marks))
        if scorers:
            evidence["cases"][case.id]["scores"] = list(result.scores)
    return evidence


def evidence_of(version: Version) -> Evidence:
    """The evidence of a version that was scored by cases."""
    return cast(Evidence, version.score.evidence)


def result_in(case: CaseEvidence) -> Result:
    return Result(case["marks"], scores=case.get("scores", []))


def marks_of(version: Version) -> dict[str, Result]:
    """The results that a version's score rests on. They have marks and scores, but no outputs."""
    return {case_id: result_in(case) for case_id, case in evidence_of(version)["cases"].items()}


def outcomes_by_row(evidence: Evidence) -> dict[Label, Outcomes]:
    """The outcomes of each assertion, of each scorer, of each category, and of all the cases."""
    scorers = evidence.get("scorers", [])
    has_categories = any(case["category"] for case in evidence["cases"].values())
    rows: dict[Label, list[float]] = defaultdict(list)
    for case in evidence["cases"].values():
        result = result_in(case)
        for name, mark in zip(evidence["assertions"], result.marks, strict=True):
            if mark is not None:
                rows[Label("assertion", name)].append(mark)
        for name, score in zip(scorers, result.scores, strict=True):
            rows[Label("scorer", name)].append(score)
        credit = result.points / FULL if scorers else result.holds
        if has_categories:
            rows[Label("category", case["category"] or "(none)")].append(credit)
        if evidence["assertions"]:
            rows[Label("cases", "passing every assertion")].append(result.holds)
        if scorers:
            rows[Label("cases", "mean credit")].append(credit)
    return dict(rows)


def rate(outcomes: Outcomes) -> str:
    """A cell of a table, such as "3/4  75%" for passes or "62.5%" for scores."""
    if isinstance(outcomes[0], bool):
        return f"{sum(outcomes)}/{len(outcomes)} {fmean(outcomes):4.0%}"
    return f"{fmean(outcomes):.1%}"


def table(versions: Mapping[str, Evidence]) -> str:
    """Rates by assertion, by scorer and by category, with a column for each version.

    Within each kind, the row on which the first version does worst comes first.
    """
    columns = [outcomes_by_row(evidence) for evidence in versions.values()]
    first = columns[0]
    labels = sorted(first, key=lambda label: (KINDS.index(label.kind), fmean(first[label])))
    rows = [["", "", *map(plain, versions)]]
    for label in labels:
        rates = [rate(column[label]) for column in columns]
        rows.append([label.kind, plain(label.name), *rates])
    return align(rows)


def describe_worse(before: Sequence[Evidence], after: Sequence[Evidence]) -> str:
    """Each assertion and scorer that fell, over one or more runs of each version. May be empty."""
    old_rows = pooled_rows(before)
    new_rows = pooled_rows(after)
    fallen = []
    for label, old in old_rows.items():
        new = new_rows[label]
        if label.kind in ("assertion", "scorer") and fmean(new) < fmean(old):
            fallen.append(plain(f"{label.name} ({rate(old)} -> {rate(new)})"))
    return ", ".join(fallen)


def pooled_rows(runs: Sequence[Evidence]) -> dict[Label, list[float]]:
    rows: dict[Label, list[float]] = defaultdict(list)
    for evidence in runs:
        for label, outcomes in outcomes_by_row(evidence).items():
            rows[label] += outcomes
    return rows


def align(rows: Sequence[Sequence[str]]) -> str:
    """Lay out rows in columns: the labels to the left, and the figures to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        line = ""
        for index, cell in enumerate(row):
            if index < LABEL_COLUMNS:
                line += "  " + cell.ljust(widths[index])
            else:
                line += "  " + cell.rjust(widths[index])
        lines.append(line)
    return "\n".join(lines)


def failures(cases: Sequence[Case], results: Results, turn: int = 0) -> list[Case]:
    """The cases short of full credit: one for each way of failing, then a second, and on.

    Cases fail the same way when they share a category and their marks. The way that loses the most
    comes first, and within it the worst case. Each `turn` starts at another case.
    """
    alike: dict[tuple[object, ...], list[Case]] = defaultdict(list)
    for case in sorted(cases, key=lambda case: results[case.id].points):
        result = results[case.id]
        if not result.passed:
            alike[case.category, *result.marks].append(case)

    def loss(group: Sequence[Case]) -> int:
        return sum(FULL - results[case.id].points for case in group)

    rounds: dict[int, list[Case]] = defaultdict(list)
    for group in sorted(alike.values(), key=loss, reverse=True):
        start = turn % len(group)
        for place, case in enumerate(group[start:] + group[:start]):
            rounds[place].append(case)
    return [case for one_of_each in rounds.values() for case in one_of_each]


def unmet(criteria: Sequence[Criterion], result: Result) -> list[Criterion]:
    """The criteria that gave less than full credit."""
    credited = zip(criteria, result.credits, strict=True)
    return [criterion for criterion, credit in credited if credit < 1]


def describe(case: Case, result: Result, criteria: Sequence[Criterion]) -> str:
    """A failing case, with what was said of it, its input, the user's own fields and its output."""
    title = f"Case {case.id!r}"
    if case.category:
        title += f" ({plain(case.category)})"
    faults = []
    for criterion, credit in zip(criteria, result.credits, strict=True):
        if credit < 1:
            faults.append(
                f"{criterion.name} ({credit:g})" if criterion.is_scorer else criterion.name
            )
    lines = [f"{title} fails: {', '.join(faults)}"]
    if result.note:
        lines.append(result.note)
    if result.reasons:
        lines.append(fence("feedback", "\n".join(result.reasons)))
    lines.append(fence("input", excerpt(case.given, SHOWN_CHARACTERS)))
    for name, value in case.extras.items():
        lines.append(f"{plain(name)}: {excerpt(as_text(value), SHOWN_CHARACTERS)}")
    for number, step in enumerate(result.steps, 1):
        lines.append(fence(f"reply-to-prompt-{number}", step))
    lines.append(fence("output", excerpt(result.output, SHOWN_CHARACTERS)))
    return "\n".join(lines)


def analyse(
    criteria: Sequence[Criterion],
    cases: Sequence[Case],
    results: Results,
    shown: int | None = None,
    turn: int = 0,
) -> str:
    """The table, then the failing cases with their outputs: all, or as many as are `shown`."""
    sections = [table({"passed": gather_evidence(criteria, cases, results)})]
    for case in failures(cases, results, turn)[:shown]:
        sections.append(describe(case, results[case.id], criteria))
    return "\n\n".join(sections)
