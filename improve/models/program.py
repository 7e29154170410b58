"""Any program as a model."""

from __future__ import annotations

import itertools
import math
import os
from collections.abc import Sequence
from pathlib import Path

from improve.base.errors import Busy, InputError, NoCompletion, RunFailed
from improve.base.processes import Completed, run_command, shell_word, split_words, temporary_folder
from improve.base.safe_text import digest, plain
from improve.models.calls import Calls
from improve.models.model import Model, answer_in
from improve.models.replies import Parts, Schema, portable, schema_in_words
from improve.sandbox.secrets import blanked, secrets_of

# For Gemini CLI, which has no flag that turns its tools off. A line that names it is given it.
POLICY_FILE = "no-tools.toml"
POLICY = '[[rule]]\ntoolName = "*"\ndecision = "deny"\npriority = 999\n'


class Program(Model):
    """Any shell line that reads a prompt on stdin and prints the reply."""

    CANNOT_RUN = (126, 127, 9009)  # the statuses of sh, and of Windows' cmd

    def __init__(self, line: str, calls: Calls) -> None:
        try:
            self.words = split_words(line)
        except ValueError as error:
            raise InputError(
                f"The model's command has a fault: {error}. Check its quotes."
            ) from error
        # The name goes into commits and logs, and the line may hold a key.
        programs = [word for word in self.words if word != "env" and "=" not in word]
        program = Path(programs[0]).name if programs else "sh"
        super().__init__(f"command:{program} #{digest(line)[:6]}", calls)
        if Path(program).stem == "gemini":
            check_policies(self.words)
        self.line = line.strip()
        if self.line.startswith(("./", "../", f".{os.sep}", f"..{os.sep}")):
            self.line = f"{shell_word(os.getcwd())}{os.sep}{self.line}"  # it runs in another folder

    def send(self, parts: Parts, schema: Schema | None, system: str) -> str:
        sections = [schema_in_words(portable(schema)) if schema else "", system, *self.texts(parts)]
        prompt = "\n\n".join(section for section in sections if section)
        done = self.in_time(lambda _: self.run(prompt), is_local=True)
        if not done.problem:
            return answer_in(done.stdout, parts, schema, system)
        # Some assistants print their errors on stdout.
        output = blanked(done.stderr.strip() or done.stdout, secrets_of(os.environ))
        last_words = plain(output)[-300:]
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
            if POLICY_FILE in self.words:
                (folder / POLICY_FILE).write_text(POLICY)
            return run_command(
                self.line, cwd=folder, timeout=math.inf, env=os.environ, stdin=prompt
            )


def check_policies(words: Sequence[str]) -> None:
    """Gemini CLI runs with all its tools, and says nothing, where a policy is missing."""
    for flag, name in itertools.pairwise(words):
        path = os.path.expanduser(os.path.expandvars(name))
        is_there = name == POLICY_FILE or (os.path.isabs(path) and os.path.exists(path))
        if flag == "--policy" and not is_there:
            raise InputError(
                f"Gemini CLI would not find {name}, and would run with its tools on. "
                f"Give --policy {POLICY_FILE}, which is written for you."
            )
