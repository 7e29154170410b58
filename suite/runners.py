"""The two ways to get an output for a case: from a model under the prompt, or from a command."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Protocol

from improve import BadReply, Files, InputError, LocalModel, Model, Run, Unjudged, plain

from .cases import Case
from .workspace import Workspace

LONGEST_VARIABLE = 131_000  # bytes; Linux refuses an environment variable of 128 KiB


@dataclass(frozen=True)
class Output:
    """What a case gave. With a `problem`, such as a timeout, the case fails whatever the text."""

    text: str
    problem: str = ""


Answer = Callable[[Case], Output]


class Runner(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def calls_per_case(self) -> int: ...

    def vet(self, cases: Sequence[Case]) -> None:
        """Raise InputError for a case that cannot be run."""

    def open(self, files: Files, purpose: str) -> AbstractContextManager[Answer]:
        """Get ready to run cases on a version. Runs with different purposes never share a reply."""

    def review(self, outputs: Sequence[Output]) -> None:
        """Raise where a whole assessment of the original says more about the setup than about the artifact."""


@dataclass(frozen=True)
class PromptRunner:
    """The artifact is the system prompt, and the input is the user's turn. An outage raises Unjudged."""

    run: Run
    model: Model
    max_tokens: int
    calls_per_case = 1

    @property
    def name(self) -> str:
        return self.model.name + f", up to {self.max_tokens} tokens" * isinstance(self.model, LocalModel)

    def vet(self, cases: Sequence[Case]) -> None:
        if empty := [case.id for case in cases if not case.input.strip()]:
            raise InputError(f"The case {empty[0]!r} has an empty input, which a model cannot be sent. Fill it in.")

    @contextmanager
    def open(self, files: Files, purpose: str) -> Iterator[Answer]:
        (prompt,) = files.values()
        yield lambda case: self.ask(prompt.replace("\r\n", "\n"), case, purpose)

    def ask(self, prompt: str, case: Case, purpose: str) -> Output:
        def send() -> str:
            if not (text := self.model.send([case.input], None, prompt)).strip():
                raise BadReply(f"{self.model.name} sent an empty reply")
            return text

        if isinstance(self.model, LocalModel):
            return Output(self.model.write([prompt, case.input], temperature=0, max_tokens=self.max_tokens))
        try:
            return Output(self.run.calls.make([self.name, prompt, case.id, case.input, purpose], send, str.strip))
        except Unjudged as error:
            if isinstance(error.__cause__, BadReply):  # the service is up, and this is what the prompt makes it do
                return Output("", str(error.__cause__))
            raise

    def review(self, outputs: Sequence[Output]) -> None:
        if all(output.problem for output in outputs):
            raise Unjudged(outputs[0].problem)


@dataclass(frozen=True)
class CommandRunner:
    """A shell command, run once for each case in a scratch checkout. Its stdout is the output."""

    workspace: Workspace
    name: str
    timeout: float
    calls_per_case = 0

    def vet(self, cases: Sequence[Case]) -> None:
        for case in cases:
            if any("\0" in text or len(text.encode()) > LONGEST_VARIABLE for text in (case.id, case.input)):
                raise InputError(
                    f"The case {case.id[:60]!r} holds a NUL or is over 128 KB, so it fits no environment variable. "
                    "Put the input in a file, and give its path."
                )

    @contextmanager
    def open(self, files: Files, purpose: str) -> Iterator[Answer]:
        def answer(case: Case) -> Output:
            env = {**os.environ, "AUTORESEARCH_TEST_ID": case.id, "AUTORESEARCH_TEST_INPUT": case.input}
            done = scratch.run(self.name, self.timeout, env)
            said = plain(done.stderr.replace(str(scratch.folder), "."))[-400:]
            problem = done.problem and f"the runner {done.problem}: {said}".removesuffix(": ")
            return Output(done.stdout.replace("\r\n", "\n").rstrip("\n"), problem)

        with self.workspace.open(files) as scratch:
            yield answer

    def review(self, outputs: Sequence[Output]) -> None:
        unrunnable = ("the runner exited with status 126", "the runner exited with status 127")
        if all(output.problem.startswith(unrunnable) for output in outputs):
            raise InputError(f"On every case {outputs[0].problem}. Check the command, and that it is executable.")
