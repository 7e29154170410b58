"""What fails, and how often: tables for people, and real failing outputs for the mutator."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypedDict, cast

from improve import Version, fence, plain

from .assertions import Assertion
from .cases import Case, as_text
from .grading import Result, Results
from .text import excerpt

SHOWN_CHARACTERS = 1500  # of each input and output, so that eight failures fit a small context
KINDS = ("assertion", "category", "cases")  # of a table's rows, in their order
LABEL_COLUMNS = 2  # a row's kind and name


class CaseEvidence(TypedDict):
    category: str
    marks: list[bool]


class Evidence(TypedDict):
    """All that a table needs. It is saved with a version's score, as JSON."""

    assertions: list[str]  # their names
    cases: dict[str, CaseEvidence]  # by id


class Label(NamedTuple):
    """What a row of a table counts."""

    kind: str
    name: str


def gather_evidence(
    assertions: Sequence[Assertion], cases: Sequence[Case], results: Results
) -> Evidence:
    by_id = {
        case.id: CaseEvidence(category=case.category, marks=list(results[case.id].marks))
        for case in cases
    }
    return Evidence(assertions=[assertion.name for assertion in assertions], cases=by_id)


def evidence_of(version: Version) -> Evidence:
    """The evidence of a version that was scored by cases."""
    return cast(Evidence, version.score.evidence)


def marks_of(version: Version) -> dict[str, Result]:
    """The results that a version's score rests on. They have marks, but no outputs."""
    cases = evidence_of(version)["cases"]
    return {case_id: Result(case["marks"]) for case_id, case in cases.items()}


def outcomes_by_row(evidence: Evidence) -> dict[Label, list[bool]]:
    """The passes and failures of each assertion, of each category, and of all the cases."""
    cases = evidence["cases"].values()
    rows: dict[Label, list[bool]] = defaultdict(list)
    for index, name in enumerate(evidence["assertions"]):
        rows[Label("assertion", name)] = [case["marks"][index] for case in cases]
    if any(case["category"] for case in cases):
        for case in cases:
            rows[Label("category", case["category"] or "(none)")].append(all(case["marks"]))
    rows[Label("cases", "passing every assertion")] = [all(case["marks"]) for case in cases]
    return dict(rows)


def share_passed(outcomes: Sequence[bool]) -> float:
    return sum(outcomes) / len(outcomes)


def rate(outcomes: Sequence[bool]) -> str:
    """A cell of a table, such as "3/4  75%"."""
    return f"{sum(outcomes)}/{len(outcomes)} {share_passed(outcomes):4.0%}"


def table(versions: Mapping[str, Evidence]) -> str:
    """Pass rates by assertion and by category, with a column for each version.

    Within each kind, the row on which the first version does worst comes first.
    """
    columns = [outcomes_by_row(evidence) for evidence in versions.values()]
    first = columns[0]
    labels = sorted(first, key=lambda label: (KINDS.index(label.kind), share_passed(first[label])))
    rows = [["", "", *map(plain, versions)]]
    for label in labels:
        rates = [rate(column[label]) for column in columns]
        rows.append([label.kind, plain(label.name), *rates])
    return align(rows)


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
    """The failing cases: one for each way of failing, the commonest first, then a second, and on.

    Cases fail the same way when they share a category and their marks. Each `turn` starts at
    another of them.
    """
    alike: dict[tuple[str, tuple[bool, ...]], list[Case]] = defaultdict(list)
    for case in cases:
        result = results[case.id]
        if not result.passed:
            alike[case.category, tuple(result.marks)].append(case)
    groups = []
    for group in sorted(alike.values(), key=len, reverse=True):
        start = turn % len(group)
        groups.append(group[start:] + group[:start])
    ordered: list[Case] = []
    for one_of_each in itertools.zip_longest(*groups):
        ordered += [case for case in one_of_each if case is not None]
    return ordered


def failed_assertions(assertions: Sequence[Assertion], result: Result) -> list[Assertion]:
    marked = zip(assertions, result.marks, strict=True)
    return [assertion for assertion, passed in marked if not passed]


def describe(case: Case, result: Result, assertions: Sequence[Assertion]) -> str:
    """A failing case, with its input, the user's own fields and its output."""
    title = f"Case {case.id!r}"
    if case.category:
        title += f" ({plain(case.category)})"
    failed = ", ".join(assertion.name for assertion in failed_assertions(assertions, result))
    lines = [f"{title} fails: {failed}"]
    if result.note:
        lines.append(result.note)
    lines.append(fence("input", excerpt(case.input, SHOWN_CHARACTERS)))
    for name, value in case.extras.items():
        lines.append(f"{plain(name)}: {excerpt(as_text(value), SHOWN_CHARACTERS)}")
    lines.append(fence("output", excerpt(result.output, SHOWN_CHARACTERS)))
    return "\n".join(lines)


def analyse(
    assertions: Sequence[Assertion],
    cases: Sequence[Case],
    results: Results,
    shown: int | None = None,
    turn: int = 0,
) -> str:
    """The table, then the failing cases with their outputs: all, or as many as are `shown`."""
    sections = [table({"passed": gather_evidence(assertions, cases, results)})]
    for case in failures(cases, results, turn)[:shown]:
        sections.append(describe(case, results[case.id], assertions))
    return "\n\n".join(sections)
