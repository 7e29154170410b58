"""Getting the cases' outputs and grades from promptfoo. A provider's error is no failed test."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from improve import Busy, Files, InputError, Refused, Run, RunFailed, digest, plain
from improve_suite.base.text import as_text
from improve_suite.cases.cases import Case
from improve_suite.grading.checks import Check
from improve_suite.grading.criteria import Output
from improve_suite.promptfoo.program import Report, Row
from improve_suite.promptfoo.project import Promptfoo
from improve_suite.promptfoo.tests import Tests
from improve_suite.running.runners import Answer

# promptfoo calls these errors too, but they come of what the prompt is, or makes a model say.
THE_PROMPTS_FAULT = re.compile(r"(Error: )?Transform (failed|function)|Template render error")
NO_SERVICE = re.compile(r"API (call )?error")  # how the reason opens where a grader gave no answer
NO_USE_RETRYING = re.compile(r"API error: 40[134]\b|API key is not set")
ERROR_SHOWN = 300  # characters


@dataclass(frozen=True)
class PromptfooRunner:
    """Runs all the cases that are asked for in one evaluation."""

    run: Run
    project: Promptfoo
    tests: Tests
    timeout: float  # for each case

    @property
    def title(self) -> str:
        return "promptfoo"

    @property
    def name(self) -> str:
        """Covers the providers' settings, by a digest of all the config but the prompt."""
        config = self.project.program.config
        settings = self.project.view.fixed
        if not config.samefile(self.project.artifact):
            settings += config.read_text("utf-8", errors="replace")
        return f"promptfoo {digest([settings, self.project.providers])}"

    def calls_for(self, cases: Sequence[Case]) -> int:
        return self.tests.calls_for([case.id for case in cases])

    @contextmanager
    def open(self, files: Files, cases: Sequence[Case], purpose: str) -> Iterator[Answer]:
        """Raises Unjudged where a provider keeps failing. Only those tests are run again."""
        case_ids = [case.id for case in cases]
        results: dict[str, list[Row]] = {}

        def send() -> str:
            faults = self.evaluate(
                files, [each for each in case_ids if each not in results], results
            )
            for fault in faults:
                if NO_USE_RETRYING.search(fault):
                    raise RunFailed(f"{fault}. Mend that, and run this again.")
            if faults:
                raise Busy(faults[0])
            return json.dumps(results)

        answered = self.run.calls.make(
            [self.name, dict(files), case_ids, purpose], send, json.loads
        )
        yield lambda case: self.output_of(case, answered[case.id])

    def evaluate(
        self, files: Files, case_ids: Sequence[str], results: dict[str, list[Row]]
    ) -> list[str]:
        """Add to `results` the cases that were answered. Returns why the others were not."""
        report = self.start(files, case_ids)
        by_key = defaultdict(list)
        for row in report.results:
            by_key[row["key"]].append(row)
            self.run.calls.count(row["tokens"], 0)
        faults = [fault for row in report.results if (fault := fault_in(row))]
        for case_id in case_ids:
            rows = by_key[self.tests.key_of(case_id)]
            if len(rows) != len(self.tests.rows[case_id]):
                faults.append(f"promptfoo gave no result for a test: {report.printed}")
            elif not any(fault_in(row) for row in rows):
                results[case_id] = rows
        return faults

    def start(self, files: Files, case_ids: Sequence[str]) -> Report:
        further_calls = self.tests.calls_for(case_ids) - 1  # `Calls.make` has counted one
        self.run.calls.afford(further_calls)
        for _ in range(further_calls):
            self.run.calls.one_more()
        keys = [self.tests.key_of(case_id) for case_id in self.tests.needed_for(case_ids)]
        project = self.project
        whole = project.view.whole(files)
        timeout = self.timeout * len(keys)
        report = project.program.evaluate(self.run, whole, keys, project.other_prompts, timeout)
        if not report.providers:
            raise Refused(f"promptfoo stopped before its first test: {report.printed}")
        if len({row["text"] for row in report.prompts}) != 1:
            raise Refused("promptfoo does not read it as one prompt, apart from the others")
        return report

    def output_of(self, case: Case, rows: Sequence[Row]) -> Output:
        rows = sorted(rows, key=lambda row: row["column"])
        texts = {row["column"]: as_text(row["output"]) for row in rows}
        text = next(iter(texts.values()))
        if self.tests.has_several_providers:
            text = "\n\n".join(f"{column}:\n{output}" for column, output in texts.items())
        for row in rows:
            if row["crashed"]:
                return Output(text, problem=error_in(row))

        listed = {row["column"]: row for row in self.tests.rows[case.id]}
        checks: dict[str, Check] = {}
        for row in rows:
            names = list(self.tests.assertions_of(listed[row["column"]]))
            reasons = self.reasons_by_name(row, names)
            for name in names:
                if name in reasons:
                    checks[name] = Check(0, reasons[name])
                else:
                    checks.setdefault(name, Check(1))
        return Output(text, checks=checks)

    def reasons_by_name(self, row: Row, names: Sequence[str]) -> dict[str, str]:
        """Why each criterion failed. promptfoo's word on the test outranks its assertions'."""
        if row["passed"]:
            return {}
        reasons = defaultdict(list)
        for grade in row["grades"]:
            name = self.tests.name_of(grade, row["column"])
            if not grade["passed"] and name in names:
                reasons[name].append(grade["reason"])
        joined = {name: "; ".join(each) for name, each in reasons.items()}
        return joined or dict.fromkeys(names, str(row["error"]))

    def review(self, problems: Sequence[str]) -> None:
        if all("Template render error" in problem for problem in problems):
            raise InputError(f"On every test, promptfoo says: {problems[0]}. Mend the prompt.")


def fault_in(row: Row) -> str:
    """Why a result says nothing of the prompt, if it does not."""
    if row["crashed"] and not THE_PROMPTS_FAULT.match(row["error"]):
        return f"promptfoo's provider {row['column']} failed: {error_in(row)}"
    for grade in row["grades"]:
        if grade["unanswered"] or (not grade["passed"] and NO_SERVICE.match(grade["reason"])):
            return f"promptfoo's grader failed: {plain(grade['reason'])[:ERROR_SHOWN]}"
    return ""


def error_in(row: Row) -> str:
    without_stack = re.split(r"\n\s+at ", row["error"])[0]
    return plain(without_stack)[:ERROR_SHOWN]
