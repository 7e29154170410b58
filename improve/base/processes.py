"""Commands under a deadline, whose children end with them."""

from __future__ import annotations

import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from improve.base.safe_text import keyless_env
from improve.base.threads import pause

OUTPUT_CAP = 1024 * 1024


@dataclass(frozen=True)
class Completed:
    """A finished command."""

    code: int | None  # None where we ended it
    stdout: str
    stderr: str
    problem: str  # empty where it succeeded


def run_command(
    command: str | Sequence[str],
    *,
    cwd: Path,
    timeout: float,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
) -> Completed:
    """Run a shell line or an argument list under a deadline and an output cap.

    Its children end with it. With no `env`, it gets ours without the keys.
    """
    if env is None:
        env = keyless_env()
    if sys.platform == "win32" and isinstance(command, str):
        variables, command = leading_variables(command)
        env = {**env, **variables}
    with (
        tempfile.TemporaryFile() as given,
        tempfile.TemporaryFile() as out,
        tempfile.TemporaryFile() as err,
    ):
        given.write(stdin.encode(errors="replace"))
        given.seek(0)
        process = subprocess.Popen(
            command,
            shell=isinstance(command, str),
            cwd=cwd,
            env=env,
            stdin=given if stdin else subprocess.DEVNULL,
            stdout=out,
            stderr=err,
            start_new_session=True,
        )
        with ending_its_children(process):
            code, problem = wait_for_exit(process, [out, err], timeout)
        return Completed(code, read_output(out), read_output(err), problem)


def leading_variables(line: str) -> tuple[dict[str, str], str]:
    """The NAME=value words in front of a shell line, which Windows cannot read, and the rest."""
    variables = {}
    while found := re.match(r'\s*(\w+)=("[^"]*"|\S*)\s+', line):
        variables[found[1]] = found[2].strip('"')
        line = line[found.end() :]
    return variables, line


def shell_word(text: str) -> str:
    """A text quoted as one word, for this system's shell."""
    if sys.platform != "win32":
        return shlex.quote(text)
    if re.fullmatch(r"[\w.:/\\-]+", text):
        return text
    quoted = subprocess.list2cmdline([text])  # it quotes for spaces, but not for & or |
    return quoted if quoted.startswith('"') else f'"{quoted}"'


def shell_line(words: Iterable[str]) -> str:
    return " ".join(map(shell_word, words))


def split_words(line: str) -> list[str]:
    """The words of a shell line. On Windows a backslash escapes nothing. Raises ValueError."""
    if sys.platform != "win32":
        return shlex.split(line)
    return [word.strip('"') for word in shlex.split(line, posix=False)]


@contextmanager
def if_we_are_killed(command: str, argument: str) -> Iterator[None]:
    """Have a shell line run if we are killed outright during the block. Not on Windows."""
    if sys.platform == "win32":
        yield
        return
    process = subprocess.Popen(
        ["sh", "-c", f"read _; {command}", "sh", argument],  # its input closes when we die
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        yield
    finally:
        process.kill()
        process.communicate()


@contextmanager
def ending_its_children(process: subprocess.Popen[bytes]) -> Iterator[None]:
    """End a process and all that it started when the block is left, however that happens."""
    if sys.platform == "win32":
        try:
            yield
        finally:
            taskkill = ["taskkill", "/F", "/T", "/PID", str(process.pid)]
            subprocess.run(taskkill, capture_output=True, check=False)
            process.wait()
    else:
        with if_we_are_killed('kill -9 "-$1"', str(process.pid)):
            try:
                yield
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()


def wait_for_exit(
    process: subprocess.Popen[bytes], outputs: Sequence[IO[bytes]], timeout: float
) -> tuple[int | None, str]:
    """The exit status, or None where the process broke a limit; and what went wrong, if any."""
    start = time.monotonic()
    while True:
        code = process.poll()
        elapsed = time.monotonic() - start
        if any(os.fstat(file.fileno()).st_size > OUTPUT_CAP for file in outputs):
            return None, "printed more than 1 MB"
        if code == 0:
            return code, ""
        if code is not None:
            return code, f"exited with status {code}"
        if elapsed > timeout:
            return None, f"timed out after {timeout:g} s"
        pause(min(0.05, 0.001 + elapsed / 20))  # a quick command is looked at often


@contextmanager
def temporary_folder(prefix: str = "improve-") -> Iterator[Path]:
    """A folder that is removed when the block is left, and also if this process is killed."""
    folder = tempfile.TemporaryDirectory(prefix=prefix, ignore_cleanup_errors=True)
    # It tries twice, since a command that is still being ended may write there once more.
    with if_we_are_killed('rm -rf "$1" || { sleep 1; rm -rf "$1"; }', folder.name), folder:
        yield Path(folder.name).resolve()


def read_output(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read(OUTPUT_CAP).decode(errors="replace")
