"""--lint: a linter's findings, as things to mend and as a guard."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from improve import Files, InputError, Refused, Scratch, digest, keyless_env, plain, shell_line

from .text import lines_of

FINDING = re.compile(
    r"""
    (?P<path>.+?):(?P<line>\d{1,9})     # codespell      a.md:3: teh ==> the
    (?::\d+)?                           # Vale           a.md:3:7:Vale.Terms:Use 'Git'.
    [: ]\s*(?P<message>\S.*)            # markdownlint   a.md:3:81 MD013/line-length Too long
    """,
    re.VERBOSE,
)
FILES_IN_A_CALL = 100  # so that the command line stays within every system's limit
MOST_SHOWN = 40  # findings in one prompt; the rest come up as these are mended
QUOTED_LINE = 200  # characters
FORM = "It must print `path:line:column: message`, as `vale --output=line` does."


@dataclass(frozen=True)
class Finding:
    line: int
    message: str

    @property
    def kind(self) -> str:
        """A line that goes from 95 columns to 90 has the same finding as before."""
        without_quote = self.message.partition(" [Context: ")[0]  # markdownlint quotes the line
        return re.sub(r"(?<!\w)\d+", "N", without_quote)


class LintFailed(InputError):
    """The linter gave neither findings nor success."""


class Linter:
    """Runs a command on versions of the files, in one scratch copy. Each version is linted once.

    Two threads may use it at once, for different files.
    """

    def __init__(self, command: str, scratch: Scratch, first: str, timeout: float) -> None:
        self.command = command
        self.scratch = scratch
        self.root = scratch.artifact.parents[len(PurePosixPath(first).parts) - 1]
        self.timeout = timeout
        self.known: dict[str, list[Finding]] = {}  # by the digest of a path and a text

    def findings(self, files: Files) -> dict[str, list[Finding]]:
        """By path. Raises LintFailed."""
        keys = {path: digest([path, text]) for path, text in files.items()}
        unknown = [path for path in files if keys[path] not in self.known]
        for start in range(0, len(unknown), FILES_IN_A_CALL):
            batch = {path: files[path] for path in unknown[start : start + FILES_IN_A_CALL]}
            for path, found in self.lint(batch).items():
                self.known[keys[path]] = found
        return {path: self.known[keys[path]] for path in files}

    def of(self, path: str, text: str) -> list[Finding]:
        return self.findings({path: text})[path]

    def lint(self, files: Files) -> dict[str, list[Finding]]:
        paths = {self.root / path: path for path in files}
        for copy, path in paths.items():
            copy.write_bytes(files[path].encode())
        names = [os.path.relpath(copy, self.scratch.folder) for copy in paths]
        arguments = shell_line(f"./{name}" if name[0] == "-" else name for name in names)
        done = self.scratch.run(f"{self.command} {arguments}", self.timeout, keyless_env())
        output = f"{done.stdout}\n{done.stderr}"
        found: dict[str, list[Finding]] = {path: [] for path in files}
        printed = findings_in(output)
        for name, finding in printed:
            copy = Path(os.path.normpath(self.scratch.folder / name))
            if copy in paths:
                found[paths[copy]].append(finding)
        is_about_others = any(os.path.isfile(self.scratch.folder / name) for name, _ in printed)
        if done.code is None or (done.problem and not any(found.values()) and not is_about_others):
            said = plain(output)[-300:].rstrip(".") or "nothing"
            raise LintFailed(f"--lint {done.problem}, with no finding. It said: {said}. {FORM}")
        return found

    def guard(self, path: str, old: str, new: str) -> None:
        """Raise Refused where an edit adds a finding."""
        try:
            before = Counter(finding.kind for finding in self.of(path, old))
            after = self.of(path, new)
        except LintFailed as error:
            raise Refused(str(error)) from error
        added = Counter(finding.kind for finding in after) - before
        if added:
            messages = dict.fromkeys(each.message for each in after if each.kind in added)
            raise Refused(f"adds a finding of --lint: {'; '.join(messages)}")


def findings_in(output: str) -> list[tuple[str, Finding]]:
    """Each finding that a linter printed, with its file's name as printed."""
    found = []
    for line in lines_of(plain(output, lines=True)):
        if match := FINDING.fullmatch(line.strip()):
            found.append((match["path"], Finding(int(match["line"]), match["message"])))
    return found


def as_advice(findings: Sequence[Finding], text: str) -> str:
    """For the mutator, which sees no line numbers. Empty where there are no findings."""
    if not findings:
        return ""
    lines = dict(enumerate(lines_of(text), 1))
    advice = ["A linter found these. Mend each one that is right, and add no other:"]
    for finding in findings[:MOST_SHOWN]:
        line = plain(lines.get(finding.line, ""))[:QUOTED_LINE]
        advice.append(f'- {finding.message} (line {finding.line}, which begins "{line}")')
    return "\n".join(advice)
