"""`optimize`: the same climb from Python, on a text and a function."""

import copy
import inspect
import json
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

from improve import (
    Attempt,
    Audio,
    BadReply,
    Busy,
    Calls,
    Files,
    Guards,
    InputError,
    Model,
    Outcome,
    Run,
    RunFailed,
    Settings,
    climb,
    run_git,
)
from improve_suite.base.text import as_text
from improve_suite.cases.cases import ANSWER_FIELD, Case, to_cases
from improve_suite.cases.holdout import MOST_HELD_OUT, split
from improve_suite.cases.records import OWN_FIELDS, Record
from improve_suite.grading.assertions import doc_of, is_plain_function
from improve_suite.grading.calling import call, is_outage
from improve_suite.grading.checks import Check, read_score
from improve_suite.grading.criteria import Output, Reported
from improve_suite.project.assembly import Material, Suite
from improve_suite.project.models import choose_for_role
from improve_suite.project.search import Search, Wishes
from improve_suite.proposing.mutator import FUNCTION_TASK
from improve_suite.running.grader import Grader
from improve_suite.running.runners import Answer

Text = TypeVar("Text", str, dict[str, str])

TEXT_FILE = "prompt.txt"  # holds a text that has no name
FILE_NAME = re.compile(r"\w[\w. -]{0,99}")


@dataclass(frozen=True)
class Optimized(Generic[Text]):
    """How a climb ended. `text` is the best that was found, and is proven only if `improved`."""

    text: Text
    verdict: str  # "improved" or "no-reliable-gain"
    reason: str
    baseline: float  # the mean credit of the climbed cases, in percent
    score: float
    history: Sequence[Attempt]  # every candidate, and what became of it
    stop_reason: str

    @property
    def improved(self) -> bool:
        return self.verdict == "improved"


def optimize(
    text: Text,
    cases: Iterable[Any],
    evaluate: Callable[[Text, Any], object],
    *,
    mutator: str | Callable[[str], str] = "",
    goal: str = "",
    max_iterations: int = 15,
    candidates: int = 3,
    threshold: float | None = 90,
    holdout: float = 1 / 3,
    seed: int = 0,
    worked_examples: bool = False,
    workers: int = 1,
    timeout: float = 300,
    max_minutes: float | None = None,
    folder: str | Path | None = None,
) -> Optimized[Text]:
    """Climb a text, or a dict of texts by name, with `evaluate(text, case)` as the judge.

    `evaluate` returns what a scorer does. `mutator` is a model's name, or a function from a prompt
    to a reply. Progress goes to stderr. A run that is given a `folder` is kept there, and the same
    call resumes it. Raises improve.InputError for bad input, and improve.RunFailed.
    """
    counts = {"max_iterations": max_iterations, "candidates": candidates, "workers": workers}
    check_numbers({**counts, "timeout": timeout}, holdout)
    suite = make_suite(FunctionRunner(evaluate, text, list(cases), timeout), workers, holdout, seed)
    wishes = Wishes(goal, worked_examples, seed)
    wishes.check(suite)
    files = as_files(text)

    with ExitStack() as stack:
        home = Path(folder or stack.enter_context(folder_until_done())).expanduser().resolve()
        settings = Settings(
            "optimize",
            max_iterations=max_iterations,
            patience=max_iterations,
            candidates=candidates,
            threshold=threshold,
            max_minutes=max_minutes,
            mutator=mutator if isinstance(mutator, str) else "",
            json=True,  # which keeps stdout clear
            results=home / "results",
        )
        run = stack.enter_context(Run(settings, write_repository(home / "texts", files)))
        if callable(mutator):
            model: Model = FunctionModel(mutator, run.calls)
        else:
            model = choose_for_role(run, "mutator", "")
        run.begin(**suite.identity)
        run.say(suite.describe_split(holdout))
        search = Search(run, suite, Guards(run.files, allow=["figure"]), wishes)
        if model.small:
            propose = search.small_mutator(model)
        else:
            propose = search.mutator(model, FUNCTION_TASK)
        return result_of(run, climb(run, search.judge, propose), text)


@contextmanager
def folder_until_done() -> Iterator[Path]:
    """A temporary folder, which stays if a run that has results to lose is cut short."""
    folder = Path(tempfile.mkdtemp(prefix="optimize-"))
    try:
        yield folder
    except BaseException as error:
        if any(folder.glob("results/*.state.json")):
            error.add_note(f"To resume the run, call again with folder={str(folder)!r}.")
        else:
            shutil.rmtree(folder, ignore_errors=True)
        raise
    shutil.rmtree(folder, ignore_errors=True)


def check_numbers(positive: Mapping[str, float], holdout: float) -> None:
    for name, value in positive.items():
        if not value > 0:
            raise InputError(f"{name} is {value}. Give a number above 0.")
    if not 0 <= holdout <= MOST_HELD_OUT:
        raise InputError(f"holdout is {holdout}. Give a share from 0 to {MOST_HELD_OUT}.")


def check_function(evaluate: Callable[..., object]) -> None:
    remedy = "Give a plain function that takes (text, case)."
    try:
        inspect.signature(evaluate).bind("text", "case")
    except (TypeError, ValueError) as error:
        raise InputError(f"evaluate cannot be called: {error}. {remedy}") from error
    if not is_plain_function(evaluate):
        raise InputError(f"evaluate is a coroutine or a generator. {remedy}")


def as_files(text: str | Mapping[str, str]) -> Files:
    files = text if isinstance(text, Mapping) else {TEXT_FILE: text}
    if not files or not all(isinstance(each, str) and each.strip() for each in files.values()):
        raise InputError("There is no text to improve. Give a first draft, or a dict of them.")
    for name in files:
        if not isinstance(name, str) or not FILE_NAME.fullmatch(name):
            raise InputError(f"{name!r} cannot name a text. Use letters, digits, '-' and '_'.")
    return files


def in_form_of(given: Text, files: Files) -> Text:
    if isinstance(given, str):
        return files[TEXT_FILE]
    return {name: files[name] for name in given}


def write_repository(root: Path, files: Files) -> list[Path]:
    """A repository of our own, so that no branch is made in one that lies around the folder."""
    root.mkdir(parents=True, exist_ok=True)
    run_git(root, "init", "--quiet")
    for name, text in files.items():
        (root / name).write_bytes(text.encode())
    return [root / name for name in files]


def result_of(run: Run, outcome: Outcome, given: Text) -> Optimized[Text]:
    state = run.state
    if not state or not state.verdict:
        cause = state.rows[-1].reason if state else ""
        raise RunFailed(f"Nothing could be judged: {cause or outcome.stop_reason}.")
    run.say(f"Verdict: {outcome.verdict}, {state.verdict.reason}")
    return Optimized(
        in_form_of(given, state.champion.files),
        outcome.verdict,
        state.verdict.reason,
        baseline=state.original.score.value,
        score=state.champion.score.value,
        history=tuple(state.attempts),
        stop_reason=outcome.stop_reason,
    )


class FunctionRunner:
    """The user's function both runs a case and grades it."""

    name = title = "a function"

    def __init__(
        self, evaluate: Callable[[Any, Any], object], text: Any, items: list[Any], timeout: float
    ) -> None:
        check_function(evaluate)
        self.evaluate = evaluate
        self.text = text
        self.timeout = timeout
        self.cases = as_cases(items)
        self.items = {case.id: item for case, item in zip(self.cases, items, strict=True)}

    def calls_for(self, cases: Sequence[Case]) -> int:
        return 0

    @contextmanager
    def open(self, files: Files, cases: Sequence[Case], purpose: str) -> Iterator[Answer]:
        yield partial(self.answer, files)

    def answer(self, files: Files, case: Case) -> Output:
        outputs = [""]

        def job() -> Check:
            item = self.items[case.id]
            if isinstance(item, dict):
                item = copy.copy(item)
            returned = self.evaluate(in_form_of(self.text, files), item)
            if isinstance(returned, Mapping):
                outputs.append(as_text(returned.get("output", "")))
            return read_score("evaluate", returned)

        check = call("evaluate", job, self.timeout)
        return Output(outputs[-1], checks={"evaluate": check})

    def review(self, problems: Sequence[str]) -> None:
        """What the function raises on a case is that case's failure, and no fault of the setup."""


def as_cases(items: Sequence[Any]) -> list[Case]:
    """What the mutator is shown of each item. All fields but the answers count as its input."""
    if not items:
        raise InputError("There are no cases. Give a list of dicts, or of inputs.")
    records = []
    for number, item in enumerate(items, 1):
        fields = dict(item) if isinstance(item, Mapping) else {"input": item}
        fields = {str(name): json.loads(to_json(value)) for name, value in fields.items()}
        records.append(Record(number, fields))
    names = dict.fromkeys(name for record in records for name in record.fields)
    given = [name for name in names if name not in OWN_FIELDS and not ANSWER_FIELD.search(name)]
    return to_cases(Path("cases"), records, given)


def to_json(value: object) -> str:
    return json.dumps(value, default=str, skipkeys=True)


def make_suite(runner: FunctionRunner, workers: int, holdout: float, seed: int) -> Suite:
    criteria = [Reported("evaluate", doc=doc_of(runner.evaluate), is_scorer=True)]
    material = Material(runner.cases, criteria, source=getattr(runner.evaluate, "__name__", ""))
    return Suite(material, Grader(runner, criteria, workers), *split(runner.cases, holdout, seed))


class FunctionModel(Model):
    """A mutator that the user calls: with their own client, or through their own framework."""

    def __init__(self, function: Callable[[str], str], calls: Calls) -> None:
        super().__init__("the mutator's function", calls)
        self.function = function

    def send(
        self, parts: Sequence[str | Audio], schema: Mapping[str, Any] | None, system: str
    ) -> str:
        prompt = "\n\n".join(part for part in (system, *parts) if part and isinstance(part, str))
        try:
            reply = self.function(prompt)
        except Exception as error:
            if is_outage(error):
                raise Busy(f"{self.name} raised {type(error).__name__}: {error}") from error
            raise
        if not isinstance(reply, str):
            raise BadReply(f"{self.name} returned {type(reply).__name__}, which is no text")
        return reply
