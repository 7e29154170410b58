"""--since: the files that changed after a commit, and the lines of them that may be edited."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from improve import InputError, RunFailed, plain, read_text, run_git, temporary_folder

from .selection import git_names
from .text import lines_of

SHOWN_LINES = 4  # of a changed passage; a longer one is told by its first line and its last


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
            copy = folder / "earlier"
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


@dataclass(frozen=True)
class Scope:
    """A text as passages that changed, with the lines that did not around each of them."""

    fixed: Sequence[Sequence[str]]  # one more than there are changed passages
    changed: Sequence[Sequence[str]]

    @classmethod
    def between(cls, earlier: str, text: str) -> "Scope":
        from rapidfuzz.distance import Indel

        lines = lines_of(text)
        same: set[int] = set()
        for block in Indel.opcodes(lines_of(earlier), lines).as_matching_blocks():
            same.update(range(block.b, block.b + block.size))
        fixed: list[list[str]] = [[]]
        changed = []
        for is_same, numbers in itertools.groupby(range(len(lines)), same.__contains__):
            passage = [lines[n] for n in numbers]
            if is_same or not "".join(passage).strip():
                fixed[-1] += passage
            else:
                changed.append(passage)
                fixed.append([])
        return cls(fixed, changed)

    def allows(self, candidate: str) -> bool:
        """Whether a text differs only in the changed passages."""
        rest = joined(lines_of(candidate))
        if not self.changed:
            return rest == joined(self.fixed[0])
        first, *middle, last = map(joined, self.fixed)
        if not rest.startswith(first):
            return False
        rest = rest.removeprefix(first)
        for lines in middle:
            _, found, rest = rest.partition(lines)
            if not found:
                return False
        return rest.endswith(last)

    def advice(self) -> str:
        """For the mutator. Empty where the whole text is open."""
        if not any(self.fixed):
            return ""
        passages = []
        for lines in self.changed:
            written = [line for line in lines if line.strip()]
            if len(written) > SHOWN_LINES:
                passages.append(f"- from {quoted(written[0])} to {quoted(written[-1])}")
            else:
                passages.append(f"- {quoted(' '.join(written))}")
        return "\n".join(["Edit only these lines. Any other edit is refused:", *passages])


def joined(lines: Sequence[str]) -> str:
    """Each line between marks that no line holds, so that a match is one of whole lines."""
    return "".join(f"\r{line}\n" for line in lines)


def quoted(line: str) -> str:
    return f'"{plain(line)}"'
