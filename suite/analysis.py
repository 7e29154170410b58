"""What fails, and how often: tables for people, and real failing outputs for the mutator."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from improve import fence, plain

from .assertions import Assertion
from .cases import Case, as_text
from .grading import Result, Results, excerpt

SHOWN_CHARACTERS = 1500  # of each input and output in an analysis, so that eight failures fit a small context

Evidence = Mapping[str, Any]  # all that a table needs, as JSON


def evidence(assertions: Sequence[Assertion], cases: Sequence[Case], results: Results) -> Evidence:
    return {
        "assertions": [assertion.name for assertion in assertions],
        "cases": {case.id: {"category": case.category, "marks": list(results[case.id].marks)} for case in cases},
    }


def marks_in(found: Evidence) -> dict[str, Result]:
    return {case_id: Result(case["marks"]) for case_id, case in found["cases"].items()}


def counts(found: Evidence) -> dict[tuple[str, str], list[bool]]:
    """The outcomes under each (kind, name): an assertion, a category, or all cases."""
    cases, groups = found["cases"].values(), defaultdict(list)
    for index, name in enumerate(found["assertions"]):
        groups["assertion", name] = [case["marks"][index] for case in cases]
    for case in cases if any(case["category"] for case in cases) else []:
        groups["category", case["category"] or "(none)"].append(all(case["marks"]))
    return {**groups, ("cases", "passing every assertion"): [all(case["marks"]) for case in cases]}


def rate(outcomes: Sequence[bool]) -> str:
    return f"{sum(outcomes)}/{len(outcomes)} {sum(outcomes) / len(outcomes):4.0%}"


def table(columns: Mapping[str, Evidence]) -> str:
    """Pass rates by assertion and by category, the worst first, with a column for each version."""
    counted = [counts(found) for found in columns.values()]
    kinds, first = ["assertion", "category", "cases"], counted[0]
    keys = sorted(first, key=lambda key: (kinds.index(key[0]), sum(first[key]) / len(first[key])))
    lines = [["", "", *map(plain, columns)]]
    lines += [[key[0], plain(key[1]), *(rate(column[key]) for column in counted)] for key in keys]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    aligns = [str.ljust, str.ljust, *[str.rjust] * len(columns)]
    return "\n".join(
        "".join(f"  {align(cell, width)}" for align, cell, width in zip(aligns, line, widths, strict=True))
        for line in lines
    )


def failures(cases: Sequence[Case], results: Results, turn: int = 0) -> Iterator[Case]:
    """The failing cases, taking each kind of failure in turn, the commonest first. Each `turn` starts elsewhere."""
    kinds: dict[object, list[Case]] = defaultdict(list)
    for case in cases:
        if not results[case.id].passed:
            kinds[case.category, tuple(results[case.id].marks)].append(case)
    groups = [kind[turn % len(kind) :] + kind[: turn % len(kind)] for kind in kinds.values()]
    return filter(None, itertools.chain(*itertools.zip_longest(*sorted(groups, key=len, reverse=True))))


def describe(case: Case, result: Result, assertions: Sequence[Assertion]) -> str:
    failed = ", ".join(assertion.name for assertion, mark in zip(assertions, result.marks, strict=True) if not mark)
    lines = [
        f"Case {case.id!r}{f' ({plain(case.category)})' * bool(case.category)} fails: {failed}",
        result.note,
        fence("input", excerpt(case.input, SHOWN_CHARACTERS)),
        *(f"{plain(name)}: {excerpt(as_text(value), SHOWN_CHARACTERS)}" for name, value in case.extras.items()),
        fence("output", excerpt(result.output, SHOWN_CHARACTERS)),
    ]
    return "\n".join(filter(None, lines))


def analyse(
    assertions: Sequence[Assertion], cases: Sequence[Case], results: Results, shown: int | None = None, turn: int = 0
) -> str:
    """The table, and so many of the failing cases with their outputs."""
    chosen = itertools.islice(failures(cases, results, turn), shown)
    rates = table({"passed": evidence(assertions, cases, results)})
    return "\n\n".join([rates, *(describe(case, results[case.id], assertions) for case in chosen)])
