"""One promptfoo assertion of one test, made ready to grade an output."""

import copy
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from improve import InputError, Model
from improve_suite.base.text import as_text
from improve_suite.grading.calling import call_alone
from improve_suite.grading.checks import Check, as_number
from improve_suite.grading.criteria import Output
from improve_suite.grading.rubrics import Grade, grade
from improve_suite.promptfoo.matchers import MATCHERS, Matcher, whole_json
from improve_suite.promptfoo.references import Unsupported, as_list, as_object, is_reference, loaded
from improve_suite.promptfoo.rendering import render
from improve_suite.promptfoo.scripts import Script, Scripts, from_text, run_script

KEYS = ("type", "value", "threshold", "weight", "metric", "config", "assert", "provider")
SET = "assert-set"
ANSWER_TYPES = ("equals", "contains", "icontains")  # whose value is an expected answer


@dataclass(frozen=True)
class Assert:
    type: str
    value: Any  # filled from the test's vars
    grade: Callable[[Output], Grade]
    name: str = ""  # of its row in the tables
    weight: float = 1
    calls: int = 0

    def __call__(self, output: Output) -> Grade:
        """One with no weight is only measured, and never fails."""
        found = self.grade(output)
        return found if self.weight else Grade(True, found.score)


def grade_all(asserts: Sequence[Assert], threshold: float | None, output: Output) -> Grade:
    """All must pass, or with a threshold, their weighted mean score must reach it."""
    grades = [each(output) for each in asserts]
    weight = sum(each.weight for each in asserts)
    total = sum(each.weight * found.score for each, found in zip(asserts, grades, strict=True))
    score = total / weight if weight else 0
    passed = all(found.passed for found in grades) if threshold is None else score >= threshold
    reasons = [found.reason for found in grades if not found.passed and found.reason]
    error = next((found.error for found in grades if found.error), "")
    return Grade(passed, score, "; ".join(reasons), error)


def as_set(asserts: Sequence[Assert], threshold: float | None) -> Assert:
    values = [threshold, *([each.type, each.value, each.weight] for each in asserts)]
    calls = sum(each.calls for each in asserts)
    return Assert(SET, values, partial(grade_all, asserts, threshold), SET, calls=calls)


def number_in(written: Mapping[str, Any], key: str) -> float | None:
    number = as_number(written.get(key))
    if number is None and written.get(key) is not None:
        raise InputError(f"the {key} {written[key]!r} is no number. Write one such as 0.5.")
    return number


@dataclass(frozen=True)
class Builder:
    base: Path
    scripts: Scripts
    timeout: float
    evaluator: Callable[[], Model]
    parses_outputs: bool  # promptfoo does, where the request has a JSON schema

    def build(self, written: Any, test: Mapping[str, Any]) -> Assert:
        """Raises Unsupported, or InputError for one that promptfoo could not run either."""
        written = as_object(written, "An assertion")
        name = str(written.get("type", ""))
        if not name:
            raise InputError(f"the assertion {as_text(written)[:60]} has no `type`. Give it one.")
        if name == SET:
            members = [self.build(each, test) for each in as_list(written.get("assert"))]
            built = as_set(members, number_in(written, "threshold"))
        elif name.removeprefix("not-") in (*MATCHERS, "python", "llm-rubric"):
            built = self.build_single(name, written, test)
        else:
            raise Unsupported(name)
        if unknown := [key for key in written if key not in KEYS]:
            raise Unsupported(f"{name} with `{unknown[0]}`")
        weight = number_in(written, "weight")
        metric = str(written.get("metric") or "")
        return replace(built, name=metric or name, weight=1 if weight is None else weight)

    def build_single(
        self, name: str, written: Mapping[str, Any], test: Mapping[str, Any]
    ) -> Assert:
        kind = name.removeprefix("not-")
        try:
            if kind == "python":
                return self.python(name, written, test)
            value = self.value_of(written.get("value"), test["vars"])
            threshold = number_in(written, "threshold")
            if kind == "llm-rubric":
                return self.rubric(name, value, threshold, test)
            matcher = MATCHERS[kind](value, threshold)
        except Unsupported as error:
            raise Unsupported(f"{name} with {error}") from error
        except ValueError as error:
            raise InputError(f"{name} {error}. Mend it.") from error
        return Assert(name, value, partial(self.match, name, value, matcher))

    def value_of(self, written: Any, variables: Mapping[str, Any]) -> Any:
        if isinstance(written, list):
            return [self.value_of(item, variables) for item in written]
        if is_reference(written):
            return loaded(written, self.base)
        return render(written, variables) if isinstance(written, str) else written

    def seen(self, output: Output) -> Any:
        """The output as promptfoo hands it to an assertion."""
        parsed = whole_json(output.text) if self.parses_outputs else []
        return parsed[0] if parsed else output.text

    def seen_as_text(self, output: Output) -> str:
        seen = self.seen(output)
        if isinstance(seen, str):
            return seen
        return json.dumps(seen, ensure_ascii=False, separators=(",", ":"))

    def match(self, name: str, value: Any, matcher: Matcher, output: Output) -> Grade:
        passed = matcher(self.seen_as_text(output)) != name.startswith("not-")
        wanted = name if value is None else f"{name} {json.dumps(value, ensure_ascii=False)}"
        return Grade(passed, float(passed), f"wanted {wanted}")

    def rubric(
        self, name: str, value: Any, threshold: float | None, test: Mapping[str, Any]
    ) -> Assert:
        if test["options"].get("rubricPrompt"):
            raise Unsupported("a `rubricPrompt`")
        if not value:
            raise ValueError("needs a rubric as its value")
        evaluator = self.evaluator()

        def graded(output: Output) -> Grade:
            found = grade(evaluator, as_text(value), self.seen_as_text(output))
            passed = found.passed and (threshold is None or found.score >= threshold)
            if name.startswith("not-"):
                return Grade(
                    not passed, 1 - found.score, f"must not meet {value!r}: {found.reason}"
                )
            return Grade(passed, found.score, f"must meet {value!r}: {found.reason}")

        return Assert(name, value, graded, calls=1)

    def python(self, name: str, written: Mapping[str, Any], test: Mapping[str, Any]) -> Assert:
        code = written.get("value")
        if not isinstance(code, str):
            raise ValueError("needs code, or file://NAME.py, as its value")
        if is_reference(code):
            script = self.scripts.from_file(code)
        else:
            code = render(code, test["vars"])
            script = from_text(code)
        context = {"vars": test["vars"], "test": test}
        if "config" in written:
            context["config"] = written["config"]
        threshold = number_in(written, "threshold")
        return Assert(name, code, partial(self.run, name, code, script, context, threshold))

    def run(
        self,
        name: str,
        code: str,
        script: Script,
        context: Mapping[str, Any],
        threshold: float | None,
        output: Output,
    ) -> Grade:
        """A script that raises has failed, even under `not-`."""
        grades: list[Grade] = []

        def job() -> Check:
            whole_context = {**copy.deepcopy(context), "prompt": output.prompt}
            grades.append(run_script(script, self.seen(output), whole_context, threshold))
            return Check(1)

        if error := call_alone(name, job, self.timeout).error:
            return Grade(False, 0, error=error)
        found = grades[-1]
        passed = found.passed != name.startswith("not-")
        is_a_bool = found.score == found.passed and not found.reason
        score = float(passed) if is_a_bool else found.score
        return Grade(passed, score, found.reason or f"wanted {name} {code}")
