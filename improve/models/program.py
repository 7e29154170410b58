"""Any program as a model."""

from __future__ import annotations

import math
import os
import shlex
from functools import partial
from pathlib import Path

from improve.base.errors import Busy, InputError, NoCompletion, RunFailed
from improve.base.processes import Completed, run_command, temporary_folder
from improve.base.safe_text import digest, plain
from improve.models.calls import Calls
from improve.models.model import Model, answer_in
from improve.models.replies import Parts, Schema, portable, schema_in_words


class Program(Model):
    """Any shell line that reads a prompt on stdin and prints the reply."""

    CANNOT_RUN = (126, 127)  # the shell's statuses

    def __init__(self, line: str, calls: Calls) -> None:
        try:
            arguments = shlex.split(line, posix=os.name == "posix")
        except ValueError as error:
            raise InputError(
                f"The model's command has a fault: {error}. Check its quotes."
            ) from error
        # The name goes into commits and logs, and the line may hold a key.
        programs = [word for word in arguments if word != "env" and "=" not in word]
        program = Path(programs[0]).name if programs else "sh"
        super().__init__(f"command:{program} #{digest(line)[:6]}", calls)
        self.line = line.strip()
        if self.line.startswith(("./", "../")):  # it will run in another folder
            self.line = f"{shlex.quote(os.getcwd())}/{self.line}"

    def send(self, parts: Parts, schema: Schema | None, system: str) -> str:
        sections = [schema_in_words(portable(schema)) if schema else "", system, *self.texts(parts)]
        prompt = "\n\n".join(section for section in sections if section)
        done = self.calls.in_time(partial(self.run, prompt), 2 * self.timeout)
        if not done.problem:
            return answer_in(done.stdout, parts, schema, system)
        # Some assistants print their errors on stdout.
        last_words = (plain(done.stderr) or plain(done.stdout))[-300:]
        said = f"{self.name} {done.problem}: {last_words}".rstrip(".: ")
        if done.code in self.CANNOT_RUN:
            raise RunFailed(
                f"{said}. Install it, or give its whole path: it runs in an empty folder."
            )
        if done.code is None:
            raise NoCompletion(f"{self.name} {done.problem}")
        raise Busy(said)

    def run(self, prompt: str) -> Completed:
        with temporary_folder() as folder:
            return run_command(
                self.line, cwd=folder, timeout=math.inf, env=os.environ, stdin=prompt
            )
