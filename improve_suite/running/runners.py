"""The two ways to get an output for a case: from a model under the prompt, or from a command."""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, Protocol

from improve import (
    BadReply,
    Completed,
    Files,
    InputError,
    Message,
    Model,
    Run,
    Scratch,
    Unjudged,
    digest,
    plain,
)
from improve_suite.cases.cases import Case
from improve_suite.grading.criteria import Output
from improve_suite.prompts.prompts import Prompts, Stage

LONGEST_VARIABLE = 131_000  # bytes; Linux refuses an environment variable of 128 KiB
STDERR_SHOWN = 400  # characters, from its end
# A shell gives these for a program that is not executable, and for one that it cannot find.
UNRUNNABLE = ("the runner exited with status 126", "the runner exited with status 127")

Answer = Callable[[Case], Output]


class Runner(Protocol):
    @property
    def name(self) -> str:
        """What gives the outputs. A run cannot be resumed under another name."""

    @property
    def title(self) -> str:
        """The same for a commit, with nothing in it that may be a secret."""

    def calls_for(self, cases: Sequence[Case]) -> int:
        """The model calls that it takes to run these cases once."""

    def open(
        self, files: Files, cases: Sequence[Case], purpose: str
    ) -> AbstractContextManager[Answer]:
        """Get ready to run these cases on a version. Two purposes never share a reply."""

    def review(self, problems: Sequence[str]) -> None:
        """Raise where each case's problem, or its lack of one, points to a fault in the setup."""


@dataclass(frozen=True)
class PromptRunner:
    """A model answers each prompt in turn. Its last reply is the output."""

    run: Run
    model: Model
    prompts: Prompts
    request: Mapping[str, Any]  # settings such as the temperature
    max_tokens: int  # for the embedded model only

    @property
    def title(self) -> str:
        if self.model.small and "max_tokens" not in self.request:
            return f"{self.model.name}, up to {self.max_tokens} tokens"
        return self.model.name

    @property
    def name(self) -> str:
        if self.prompts.is_plain and not self.request:
            return self.title
        return json.dumps([self.title, self.prompts.paths, self.request], sort_keys=True)

    def calls_for(self, cases: Sequence[Case]) -> int:
        return len(self.prompts.paths) * len(cases)

    @contextmanager
    def open(self, files: Files, cases: Sequence[Case], purpose: str) -> Iterator[Answer]:
        yield partial(self.answer, self.prompts.stages(files), purpose)

    def answer(self, stages: Sequence[Stage], purpose: str, case: Case) -> Output:
        """An outage fails no case: it raises Unjudged."""
        replies: list[str] = []
        for stage in stages:
            options = dict(self.request)
            if stage is not stages[-1]:
                options.pop("response_format", None)  # it is the form of the output
            messages = self.prompts.conversation(stage, case, replies[-1] if replies else None)
            try:
                replies.append(self.reply(messages, options, case, purpose))
            except Unjudged as error:
                if isinstance(error.__cause__, BadReply):
                    # The service is up, and this is what the prompt makes it do.
                    return Output("", str(error.__cause__))
                raise
        return Output(replies[-1], steps=tuple(replies[:-1]))

    def reply(
        self, messages: Sequence[Message], options: Mapping[str, Any], case: Case, purpose: str
    ) -> str:
        if self.model.small:
            defaults = {"temperature": 0, "max_tokens": self.max_tokens}
            return self.model.write(alternating(messages), **{**defaults, **options})
        first, *rest = [message.content for message in messages]
        is_ordinary = not options and [message.role for message in messages] == ["system", "user"]

        def send() -> str:
            if is_ordinary:  # which `send` can also put to a server that has no system turn
                text = self.model.send(rest, None, first)
            else:
                text = self.model.send_chat(messages, options)
            if not text.strip():
                raise BadReply(f"{self.model.name} sent an empty reply")
            return text

        return self.run.calls.make([self.name, first, case.id, *rest, purpose], send, str.strip)

    def review(self, problems: Sequence[str]) -> None:
        if all(problems):
            raise Unjudged(problems[0])


def alternating(messages: Sequence[Message]) -> list[str]:
    """The system prompt, and then the user's turns and the model's, as `Model.write` takes them."""
    system = [content for role, content in messages if role in ("system", "developer")]
    turns = ["\n\n".join(system)]
    for role, content in messages:
        if role in ("user", "assistant"):
            is_the_users_turn = len(turns) % 2 == 1
            if is_the_users_turn != (role == "user"):
                turns.append("")  # an empty turn is not sent
            turns.append(content)
    return turns


@dataclass(frozen=True)
class CommandRunner:
    """A shell command, run once for each case in a scratch copy. Its stdout is the output."""

    run: Run
    command: str
    timeout: float
    answers: Sequence[Path] = ()  # the files of cases, which a model's code must not read

    @property
    def name(self) -> str:
        return self.command

    @property
    def title(self) -> str:
        return f"the runner {fingerprint(self.command)}"

    def calls_for(self, cases: Sequence[Case]) -> int:
        return 0

    def vet(self, cases: Sequence[Case]) -> None:
        """Raise InputError for a case that cannot be run."""
        for case in cases:
            if not (fits_variable(case.id) and fits_variable(case.input)):
                raise InputError(
                    f"The case {case.id[:60]!r} holds a NUL or is over 128 KB, so it fits no "
                    "environment variable. Put the input in a file, and give its path."
                )

    @contextmanager
    def open(self, files: Files, cases: Sequence[Case], purpose: str) -> Iterator[Answer]:
        with self.run.scratch(files) as scratch:
            if scratch.sandbox.confined:
                self.withhold_answers(scratch, next(iter(files)))
            yield partial(self.answer, scratch)

    def withhold_answers(self, scratch: Scratch, first: str) -> None:
        """Take them out of the copy, unless the user has granted them."""
        root = scratch.artifact.parents[len(PurePosixPath(first).parts) - 1].resolve()
        grants = [path.resolve() for path in (*scratch.sandbox.readable, *scratch.sandbox.writable)]
        for path in map(Path.resolve, self.answers):
            if path.is_relative_to(self.run.root) and not any(map(path.is_relative_to, grants)):
                copy = root / path.relative_to(self.run.root)
                if copy.parent.resolve().is_relative_to(root):  # or else it is the user's own
                    copy.unlink(missing_ok=True)

    def answer(self, scratch: Scratch, case: Case) -> Output:
        env = {**os.environ, **variables_for(case)}
        done = scratch.run(self.command, self.timeout, env)
        text = done.stdout.replace("\r\n", "\n").rstrip("\n")
        if done.problem:
            return Output(text, f"the runner {describe_failure(done, scratch)}")
        return Output(text)

    def review(self, problems: Sequence[str]) -> None:
        if all(problem.startswith(UNRUNNABLE) for problem in problems):
            remedy = "Check the command, and that it is executable."
            raise InputError(f"On every case {problems[0]}. {remedy}")


def fingerprint(command: str) -> str:
    """Stands for a shell line in a commit, since the line may hold a token."""
    return f"#{digest(command)[:6]}"


def variables_for(case: Case) -> dict[str, str]:
    """The case as environment variables. They reach the runner as UTF-8, whatever the locale."""
    return {
        "AUTORESEARCH_TEST_ID": os.fsdecode(case.id.encode()),
        "AUTORESEARCH_TEST_INPUT": os.fsdecode(case.input.encode()),
    }


def fits_variable(text: str) -> bool:
    return "\0" not in text and len(text.encode()) <= LONGEST_VARIABLE


def describe_failure(done: Completed, scratch: Scratch) -> str:
    """How a command failed, and the end of its stderr without the scratch copy's passing name."""
    stderr = plain(done.stderr.replace(str(scratch.folder), "."))
    if not stderr:
        return done.problem
    return f"{done.problem}: {stderr[-STDERR_SHOWN:]}"
