"""The two ways to get an output for a case: from a model under the prompt, or from a command."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from improve import BadReply, Completed, Files, InputError, Model, Run, Scratch, Unjudged, plain

from .cases import Case

LONGEST_VARIABLE = 131_000  # bytes; Linux refuses an environment variable of 128 KiB
STDERR_SHOWN = 400  # characters, from its end
# A shell gives these for a program that is not executable, and for one that it cannot find.
UNRUNNABLE = ("the runner exited with status 126", "the runner exited with status 127")


@dataclass(frozen=True)
class Output:
    """What a case gave. With a `problem`, such as a timeout, the case fails whatever the text."""

    text: str
    problem: str = ""


Answer = Callable[[Case], Output]


class Runner(Protocol):
    @property
    def name(self) -> str:
        """What gives the outputs. A run cannot be resumed under another name."""

    @property
    def calls_per_case(self) -> int:
        """The model calls that one case costs."""

    def vet(self, cases: Sequence[Case]) -> None:
        """Raise InputError for a case that cannot be run."""

    def open(self, files: Files, purpose: str) -> AbstractContextManager[Answer]:
        """Get ready to run cases on a version. Runs with different purposes never share a reply."""

    def review(self, outputs: Sequence[Output]) -> None:
        """Raise where all the outputs of the original point to a fault in the setup."""


@dataclass(frozen=True)
class PromptRunner:
    """The artifact is a model's system prompt, and a case's input is the user's turn."""

    run: Run
    model: Model
    max_tokens: int  # for the embedded model only
    calls_per_case = 1

    @property
    def name(self) -> str:
        if self.model.small:
            return f"{self.model.name}, up to {self.max_tokens} tokens"
        return self.model.name

    def vet(self, cases: Sequence[Case]) -> None:
        for case in cases:
            if not case.input.strip():
                raise InputError(
                    f"The case {case.id!r} has an empty input, which a model cannot be sent. "
                    "Fill it in."
                )

    @contextmanager
    def open(self, files: Files, purpose: str) -> Iterator[Answer]:
        (prompt,) = files.values()
        yield partial(self.answer, prompt.replace("\r\n", "\n"), purpose)

    def answer(self, prompt: str, purpose: str, case: Case) -> Output:
        """The model's reply. An outage fails no case: it raises Unjudged."""
        if self.model.small:
            turns = [prompt, case.input]
            return Output(self.model.write(turns, temperature=0, max_tokens=self.max_tokens))

        def send() -> str:
            reply = self.model.send([case.input], None, prompt)
            if not reply.strip():
                raise BadReply(f"{self.model.name} sent an empty reply")
            return reply

        request = [self.name, prompt, case.id, case.input, purpose]
        try:
            return Output(self.run.calls.make(request, send, str.strip))
        except Unjudged as error:
            if isinstance(error.__cause__, BadReply):
                # The service is up, and this is what the prompt makes it do.
                return Output("", str(error.__cause__))
            raise

    def review(self, outputs: Sequence[Output]) -> None:
        if all(output.problem for output in outputs):
            raise Unjudged(outputs[0].problem)


@dataclass(frozen=True)
class CommandRunner:
    """A shell command, run once for each case in a scratch copy. Its stdout is the output."""

    run: Run
    command: str
    timeout: float
    calls_per_case = 0

    @property
    def name(self) -> str:
        return self.command

    def vet(self, cases: Sequence[Case]) -> None:
        for case in cases:
            if not (fits_variable(case.id) and fits_variable(case.input)):
                raise InputError(
                    f"The case {case.id[:60]!r} holds a NUL or is over 128 KB, so it fits no "
                    "environment variable. Put the input in a file, and give its path."
                )

    @contextmanager
    def open(self, files: Files, purpose: str) -> Iterator[Answer]:
        with self.run.scratch(files) as scratch:
            yield partial(self.answer, scratch)

    def answer(self, scratch: Scratch, case: Case) -> Output:
        env = {**os.environ, "AUTORESEARCH_TEST_ID": case.id, "AUTORESEARCH_TEST_INPUT": case.input}
        done = scratch.run(self.command, self.timeout, env)
        text = done.stdout.replace("\r\n", "\n").rstrip("\n")
        if done.problem:
            return Output(text, f"the runner {describe_failure(done, scratch)}")
        return Output(text)

    def review(self, outputs: Sequence[Output]) -> None:
        if all(output.problem.startswith(UNRUNNABLE) for output in outputs):
            remedy = "Check the command, and that it is executable."
            raise InputError(f"On every case {outputs[0].problem}. {remedy}")


def fits_variable(text: str) -> bool:
    return "\0" not in text and len(text.encode()) <= LONGEST_VARIABLE


def describe_failure(done: Completed, scratch: Scratch) -> str:
    """How a command failed, and the end of its stderr without the scratch copy's passing name."""
    stderr = plain(done.stderr.replace(str(scratch.folder), "."))
    if not stderr:
        return done.problem
    return f"{done.problem}: {stderr[-STDERR_SHOWN:]}"
