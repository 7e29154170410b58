"""promptfoo's tests as cases and criteria, with a list of whatever in them is unsupported."""

import itertools
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from improve import InputError, plain
from improve_suite.base.templates import fill
from improve_suite.base.text import as_text
from improve_suite.cases.cases import Case
from improve_suite.cases.records import read_any_size
from improve_suite.grading.checks import Check
from improve_suite.grading.criteria import Criterion, Output
from improve_suite.promptfoo.asserts import (
    ANSWER_TYPES,
    Assert,
    Builder,
    as_set,
    grade_all,
    number_in,
)
from improve_suite.promptfoo.references import (
    Unsupported,
    as_list,
    as_object,
    is_reference,
    paths_of,
    read_data,
)
from improve_suite.promptfoo.rendering import javascript_text
from improve_suite.promptfoo.sources import SCRIPT, Test

KEYS = ("description", "vars", "assert", "threshold", "options", "metadata")
OPTIONS = (
    "provider",
    "rubricPrompt",
    "disableVarExpansion",
    "disableDefaultAsserts",
    "runSerially",
)
NO_TEXT = (".pdf", ".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg", ".mp3", ".wav", ".mp4")
NESTING = 5  # how deeply one variable may hold another


@dataclass
class Gaps:
    """What is unsupported, with the numbers of the tests that have each thing."""

    found: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    left_out: int = 0  # tests
    unchecked: list[int] = field(default_factory=list)  # the tests that have no assertion

    def add(self, what: str, *tests: int) -> None:
        self.found[plain(what)].update(tests)

    def listing(self) -> str:
        named = []
        for what, tests in self.found.items():
            if len(tests) > 1:
                what += f" ({len(tests)} tests)"
            elif tests:
                what += f" (test {min(tests)})"
            named.append(what)
        return "; ".join(named)

    def warning(self) -> str:
        lines = []
        if self.found:
            lines.append(f"unsupported, and so no part of any result here: {self.listing()}.")
        if self.left_out:
            lines.append(f"that leaves out {self.left_out} of the tests altogether.")
        if self.unchecked:
            lines.append(
                f"any reply passes {len(self.unchecked)} of the tests, such as test "
                f"{self.unchecked[0]}, for want of an assertion."
            )
        return "\n".join(f"Warning: {line}" for line in lines)


@dataclass(frozen=True)
class Tests:
    cases: list[Case]
    criteria: Sequence[Criterion]
    source: str  # changes when any of them does
    gaps: str


@dataclass(frozen=True)
class AssertCriterion(Criterion):
    """The assertions of one type, or of one `metric`, in all the tests."""

    by_case: Mapping[str, Sequence[Assert]]

    def applies_to(self, case: Case) -> bool:
        return case.id in self.by_case

    def check(self, output: Output, case: Case) -> Check:
        found = grade_all(self.by_case[case.id], None, output)
        return Check(float(found.passed), found.reason, found.error)

    def calls(self, case: Case) -> int:
        return sum(each.calls for each in self.by_case.get(case.id, ()))


@dataclass(frozen=True)
class Reader:
    config: Path
    default: Test
    variables: Sequence[str]  # the prompt's
    builder: Builder
    gaps: Gaps

    def read(self, written: Iterable[Test]) -> Tests:
        """The cases are numbered in promptfoo's order. Raises InputError where none is left."""
        cases = []
        by_name: dict[str, dict[str, list[Assert]]] = defaultdict(lambda: defaultdict(list))
        source: list[object] = []
        for number, test in self.expanded(written):
            asserts = self.asserts_of(test, number)
            if asserts is None:
                self.gaps.left_out += 1
                continue
            if not asserts:
                self.gaps.unchecked.append(number)
            cases.append(self.as_case(test, number, asserts))
            for each in asserts:
                by_name[each.name][str(number)].append(each)
            source.append([test, [each.value for each in asserts]])
        if not by_name:
            unsupported = f" Unsupported: {self.gaps.listing()}." if self.gaps.found else ""
            raise InputError(
                f"{self.config} has no test with an assertion that can be checked.{unsupported} "
                "Add tests with assertions such as contains, python or llm-rubric."
            )
        criteria = [as_criterion(name, by_case, len(cases)) for name, by_case in by_name.items()]
        text = json.dumps([source, self.builder.scripts.sources], default=str)
        return Tests(cases, criteria, text, self.gaps.warning())

    def expanded(self, written: Iterable[Test]) -> Iterator[tuple[int, Test]]:
        """Each test with the defaults, once for each combination of its vars, and its number."""
        numbers = itertools.count(1)
        for own in written:
            test = self.with_defaults(own)
            try:
                combinations = self.combinations(test)
            except Unsupported as error:
                self.gaps.add(str(error), next(numbers))
                self.gaps.left_out += 1
                continue
            for variables in combinations:
                yield next(numbers), {**test, "vars": variables}

    def with_defaults(self, own: Test) -> Test:
        test = {**self.default, **own}
        for key in ("options", "metadata"):
            test[key] = as_object(self.default.get(key), key) | as_object(own.get(key), key)
        test["vars"] = self.vars_of(self.default) | self.vars_of(own)
        test["assert"] = as_list(own.get("assert"))
        if not test["options"].get("disableDefaultAsserts"):
            test["assert"] = [*test["assert"], *as_list(self.default.get("assert"))]
        return test

    def vars_of(self, test: Test) -> dict[str, Any]:
        """They may stand in files of their own."""
        variables: dict[str, Any] = {}
        for item in as_list(test.get("vars")):
            if isinstance(item, str):
                for path in paths_of(item, self.config.parent):
                    variables |= as_object(read_data(path), str(path))
            else:
                variables |= as_object(item, "`vars`")
        return variables

    def combinations(self, test: Test) -> list[dict[str, Any]]:
        """A list of texts, or a pattern of files, gives a test for each of them."""
        base = self.config.parent
        choices = []
        for value in test["vars"].values():
            is_list_of_texts = isinstance(value, list) and value and isinstance(value[0], str)
            if is_list_of_texts and not test["options"].get("disableVarExpansion"):
                choices.append([found for item in value for found in values_of(item, base)])
            else:
                choices.append(values_of(value, base))
        return [
            with_nested_filled(dict(zip(test["vars"], values, strict=True)))
            for values in itertools.product(*choices)
        ]

    def asserts_of(self, test: Test, number: int) -> list[Assert] | None:
        """None for a test that cannot be run as promptfoo runs it, or has nothing left to check."""
        unknown = [key for key in test if key not in KEYS]
        unknown += [f"options.{key}" for key in test["options"] if key not in OPTIONS]
        for key in unknown:
            self.gaps.add(f"`{key}`", number)
        asserts = []
        try:
            threshold = number_in(test, "threshold")
            for written in test["assert"]:
                try:
                    asserts.append(self.builder.build(written, test))
                except Unsupported as error:
                    self.gaps.add(str(error), number)
        except InputError as error:
            raise InputError(f"{self.config}, test {number}: {error}") from error
        self.note_own_grader(test, number, asserts)

        is_partial = len(asserts) < len(test["assert"])
        if unknown or (is_partial and (threshold is not None or not asserts)):
            return None
        if threshold is None:
            return asserts
        return [replace(as_set(asserts, threshold), name="threshold")]

    def note_own_grader(self, test: Test, number: int, asserts: Sequence[Assert]) -> None:
        graders = [each.get("provider") for each in (test["options"], *test["assert"]) if each]
        if any(graders) and any(each.calls for each in asserts):
            self.gaps.add("a rubric's own `provider`, for which the evaluator stands in", number)

    def as_case(self, test: Test, number: int, asserts: Sequence[Assert]) -> Case:
        fields = test["vars"]
        return Case(
            str(number),
            input="",
            category=as_text(test["metadata"].get("category") or ""),
            fields=fields,
            variables=tuple(name for name in self.variables if name in fields),
            expected=tuple(as_text(each.value) for each in asserts if each.type in ANSWER_TYPES),
        )


def values_of(value: Any, base: Path) -> list[Any]:
    """A variable's value, or what each file holds that it names."""
    if not is_reference(value):
        return [value.removesuffix("\n") if isinstance(value, str) else value]
    if SCRIPT.fullmatch(value) or value.lower().endswith(NO_TEXT):
        raise Unsupported(f"a variable from {value}")
    values = []
    for path in paths_of(value, base):
        if path.suffix in (".yaml", ".yml"):
            values.append(json.dumps(read_data(path), ensure_ascii=False, separators=(",", ":")))
        else:
            values.append(read_any_size(path).strip())
    return values


def with_nested_filled(variables: dict[str, Any]) -> dict[str, Any]:
    for _ in range(NESTING):
        for name, value in variables.items():
            if isinstance(value, str) and "{{" in value:
                others = {key: item for key, item in variables.items() if key != name}
                variables[name] = fill(value, others, show=javascript_text, exact=True)
    return variables


def as_criterion(name: str, by_case: Mapping[str, Sequence[Assert]], cases: int) -> Criterion:
    """The mutator is told what every test asks alike. The rest it learns from the failures."""
    asked = [
        [f"{each.type} {as_text(each.value or '')}".strip() for each in asserts]
        for asserts in by_case.values()
    ]
    shared = []
    if len(by_case) == cases:
        shared = [text for text in asked[0] if all(text in others for others in asked)]
    return AssertCriterion(name, by_case, code="; ".join(shared))
