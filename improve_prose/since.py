"""--since: the files that changed after a commit, and the lines of them that may be edited."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from improve import InputError, RunFailed, plain, read_text, run_command, run_git, temporary_folder

from .selection import git_names
from .text import lines_of

SHOWN_LINES = 4  # of a changed passage; a longer one is told by its first line and its last
HUNK = re.compile(rb"(?m)^@@ -\S+ \+(\d+)(?:,(\d+))? @@")
DIFF = [
    *("git", "diff", "--no-index", "--no-ext-diff", "--no-textconv", "--no-color", "--text"),
    *("--unified=0", "--inter-hunk-context=0", "--output=diff", "old", "new"),
]
DIFF_TIMEOUT = 60  # seconds


class Since:
    """How the working files differ from the commit at which HEAD left a ref."""

    def __init__(self, root: Path, ref: str) -> None:
        self.root = root
        self.commit = fork_point(root, ref)
        # For each changed file, its path in that commit; None for a new one.
        self.changed: dict[Path, str | None] = {}
        for name in git_names(root, "ls-files", "-z", "--others", "--exclude-standard"):
            self.changed[root / name] = None
        listing = ["diff-index", "-z", "--name-status", "--find-renames", self.commit, "--"]
        fields = iter(git_names(root, *listing))
        for status in fields:
            old = next(fields)
            new = next(fields) if status.startswith("R") else old
            self.changed[root / new] = None if status == "A" else old

    def earlier_text(self, file: Path) -> str:
        """A changed file as it was; empty where it is new, or was no text."""
        old = self.changed[file]
        if old is None:
            return ""
        with temporary_folder() as folder:
            copy = folder / file.name  # by which a Word file or a notebook is known
            copy.write_bytes(run_git(self.root, "cat-file", "--filters", f"{self.commit}:{old}"))
            try:
                return read_text(copy)
            except InputError:
                return ""


def fork_point(root: Path, ref: str) -> str:
    try:
        commit = run_git(root, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        return run_git(root, "merge-base", commit.decode().strip(), "HEAD").decode().strip()
    except RunFailed as error:
        raise InputError(
            f"--since {ref!r} is no commit that shares a history with HEAD. "
            "Check the name, or in a shallow clone, fetch the history (fetch-depth: 0)."
        ) from error


def changed_lines(earlier: str, text: str) -> set[int]:
    """Their numbers, from 1. Git finds them, so that they are those of a pull request's diff."""
    with temporary_folder() as folder:
        for name, version in (("old", earlier), ("new", text)):
            (folder / name).write_bytes("".join(f"{line}\n" for line in lines_of(version)).encode())
        done = run_command(DIFF, cwd=folder, timeout=DIFF_TIMEOUT)
        if done.code not in (0, 1):
            raise RunFailed(f"git diff {done.problem}: {plain(done.stderr)}")
        hunks = HUNK.findall((folder / "diff").read_bytes())
    return {int(start) + n for start, count in hunks for n in range(int(count or 1))}


@dataclass(frozen=True)
class Scope:
    """The runs of lines that must stay as they are. A passage between two of them may be edited."""

    fixed: Sequence[Sequence[str]]

    @classmethod
    def between(cls, earlier: str, text: str) -> "Scope":
        if not earlier:
            return WHOLE
        changed = changed_lines(earlier, text)
        fixed: list[list[str]] = [[]]
        numbered = enumerate(lines_of(text), 1)
        for is_changed, group in itertools.groupby(numbered, lambda line: line[0] in changed):
            passage = [line for _, line in group]
            if is_changed and "".join(passage).strip():
                fixed.append([])
            else:
                fixed[-1] += passage
        return cls(fixed)

    def split(self, text: str) -> list[list[str]] | None:
        """The open passages of a version of the text; None where it has lost a fixed line."""
        rest = joined(lines_of(text))
        if len(self.fixed) == 1:
            return [] if rest == joined(self.fixed[0]) else None
        first, *middle, last = map(joined, self.fixed)
        if not rest.startswith(first):
            return None
        rest = rest.removeprefix(first)
        passages = []
        for lines in middle:
            passage, found, rest = rest.partition(lines)
            if not found:
                return None
            passages.append(passage)
        if not rest.endswith(last):
            return None
        passages.append(rest.removesuffix(last))
        return [lines_of(passage.replace("\r", "")) for passage in passages]

    def allows(self, text: str) -> bool:
        return self.split(text) is not None

    def passages(self, text: str) -> list[list[str]]:
        """The open passages that have any words."""
        return [lines for lines in self.split(text) or () if "".join(lines).strip()]

    def advice(self, text: str) -> str:
        """For the mutator. Empty where the whole text is open."""
        if self == WHOLE:
            return ""
        advice = ["Edit only these lines. Any other edit is refused:"]
        for lines in self.passages(text):
            written = [line for line in lines if line.strip()]
            if len(written) > SHOWN_LINES:
                advice.append(f"- from {quoted(written[0])} to {quoted(written[-1])}")
            else:
                advice.append(f"- {quoted(' '.join(written))}")
        return "\n".join(advice)


WHOLE = Scope([[], []])


def joined(lines: Sequence[str]) -> str:
    """Each line between marks that no line holds, so that a match is one of whole lines."""
    return "".join(f"\r{line}\n" for line in lines)


def quoted(line: str) -> str:
    return f'"{plain(line)}"'
