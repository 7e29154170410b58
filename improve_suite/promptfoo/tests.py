"""promptfoo's tests as cases, and its assertions as the criteria that a table counts."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from improve import digest
from improve_suite.base.text import as_text
from improve_suite.cases.cases import ANSWER_FIELD, Case
from improve_suite.grading.criteria import Reported
from improve_suite.promptfoo.guard import names_in
from improve_suite.promptfoo.program import Row
from improve_suite.promptfoo.project import Promptfoo

ANSWERS = "gives an output"  # the one criterion of a test that has no assertion
# These decide only what is counted as a call, and what as an answer that must not be pasted.
GRADED_BY_A_MODEL = re.compile(
    r"rubric|model-graded|g-eval|factuality|relevance|context-|similar|classifier|moderation"
)
HOLDS_AN_ANSWER = re.compile(
    r"equals|i?contains(-all|-any)?|starts-with|similar|levenshtein|factuality|bleu|gleu|rouge-n"
)
FILE_REFERENCE = re.compile(r"file://([^\"\\]+?\.\w+)(?::[\w.]+)?\"")


class Tests:
    """A test is one case, however many providers and repeats the config gives it."""

    def __init__(self, project: Promptfoo, artifact_text: str) -> None:
        self.project = project
        self.has_several_providers = len({row["column"] for row in project.tests}) > 1
        by_key = defaultdict(list)
        for row in project.tests:
            by_key[row["key"]].append(row)
        self.rows = {str(number): rows for number, rows in enumerate(by_key.values(), 1)}
        self.cases = [self.to_case(case_id, artifact_text) for case_id in self.rows]
        # Where a test builds on the outputs of others, none can be run without the rest.
        self.are_chained = "_conversation" in project.prompt or any(
            row["stores_output"] for row in project.tests
        )

    def key_of(self, case_id: str) -> str:
        return str(self.rows[case_id][0]["key"])

    def needed_for(self, case_ids: Collection[str]) -> list[str]:
        return list(self.rows if self.are_chained and case_ids else case_ids)

    def calls_for(self, case_ids: Collection[str]) -> int:
        """One for each request to a provider, and one for each assertion that a model grades."""
        rows = [row for case_id in self.needed_for(case_ids) for row in self.rows[case_id]]
        kinds = [assertion["type"] for row in rows for assertion in row["assertions"]]
        return len(rows) + sum(bool(GRADED_BY_A_MODEL.search(kind)) for kind in kinds)

    def to_case(self, case_id: str, artifact_text: str) -> Case:
        row = self.rows[case_id][0]
        fields = {
            name: value
            for name, value in row["variables"].items()
            if as_text(value).strip() != artifact_text.strip()  # which a variable may bring in
        }
        used = names_in(self.project.prompt)
        given = [name for name in fields if name in used]
        given = given or [name for name in fields if not ANSWER_FIELD.search(name)]
        expected = tuple(answers_in(row["assertions"]))
        return Case(case_id, "", row["category"], fields, tuple(given), expected)

    def name_of(self, assertion: Row, column: str) -> str:
        name = assertion.get("metric") or assertion["type"]
        return f"{name} ({column})" if self.has_several_providers else str(name)

    def assertions_of(self, row: Row) -> dict[str, list[Row]]:
        """By the name of their criterion."""
        named = defaultdict(list)
        for assertion in row["assertions"] or [{"type": ANSWERS}]:
            named[self.name_of(assertion, row["column"])].append(assertion)
        return named

    @property
    def criteria(self) -> list[Reported]:
        uses: dict[str, dict[str, list[Row]]] = defaultdict(dict)  # by name, then by case
        for case_id, rows in self.rows.items():
            for row in rows:
                for name, assertions in self.assertions_of(row).items():
                    uses[name][case_id] = assertions
        return [
            Reported(name, doc=self.describe(by_case), case_ids=frozenset(by_case))
            for name, by_case in uses.items()
        ]

    def describe(self, by_case: Mapping[str, Sequence[Row]]) -> str:
        """Only what every test asks for, since the rest may be a held-out test's answer."""
        if len(by_case) < len(self.rows):
            return ""
        first, *others = by_case.values()
        shared = [each for each in first if all(each in other for other in others)]
        return "; ".join(
            f"{each['type']} {as_text(each.get('value', ''))}".strip() for each in shared
        )

    @property
    def fingerprint(self) -> str:
        """Of the tests as they are written, with the scripts and texts that they name."""
        written = sorted(
            as_text([row["key"], row["column"], row["written"]]) for row in self.project.tests
        )
        named = as_text([[row["written"], row["files"]] for row in self.project.tests])
        return digest([written, list(self.contents(set(FILE_REFERENCE.findall(named))))])

    def contents(self, names: Collection[str]) -> Iterator[bytes]:
        for name in sorted(names):
            file: Path = self.project.program.config.parent / name
            with suppress(OSError):
                if not file.samefile(self.project.artifact):
                    yield file.read_bytes()


def answers_in(assertions: Sequence[Row]) -> Iterator[str]:
    for assertion in assertions:
        if HOLDS_AN_ANSWER.fullmatch(assertion["type"]) and "value" in assertion:
            values = assertion["value"]
            for value in values if isinstance(values, list) else [values]:
                if "{{" not in as_text(value):  # then the answer is in a variable
                    yield as_text(value)
