"""Commits by plumbing."""

from __future__ import annotations

import importlib.util
import io
import os
import shutil
import stat
import tempfile
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from improve.base.errors import InputError, RunFailed
from improve.base.processes import temporary_folder
from improve.base.safe_text import brief

GIT = [
    "git",
    "--literal-pathspecs",
    *("-c", f"core.hooksPath={os.devnull}"),
    *("-c", "core.fsmonitor=false"),
    *("-c", "core.splitIndex=false"),
    *("-c", "core.safecrlf=false"),
    *("-c", "i18n.commitEncoding=UTF-8"),
]
OWN_NAME = "auto-improve"
OWN_EMAIL = "auto-improve@localhost"
EXECUTABLE_MODE = "100755"
PLAIN_MODE = "100644"
BATCH = 100  # paths on one command line, which Windows limits to 32,767 characters
UNUSED_REF = b"refs/improve/unused"  # fast-import commits only to a ref; this one is never written


def require_git() -> None:
    if not importlib.util.find_spec("git"):
        raise InputError("A library is missing. Run: pip install gitpython")
    if not shutil.which("git"):
        raise InputError("There is no git program on the PATH. Install git.")


def run_git(
    folder: Path, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> bytes:
    """Run git in a folder, with literal paths and no hooks, for its output. Raises RunFailed."""
    require_git()
    from git import Git

    with tempfile.TemporaryFile() as source:
        source.write(stdin)
        source.seek(0)
        status, out, err = Git(folder).execute(
            [*GIT, *args],
            istream=source,
            env=env,
            start_new_session=True,  # or Ctrl-C would end git in the middle of a write
            with_extended_output=True,
            with_exceptions=False,
            stdout_as_string=False,
            strip_newline_in_stdout=False,
        )
    if status:
        raise RunFailed(f"git {args[0]} failed: {brief(err, 300)}")
    return bytes(out)


class NewCommit(NamedTuple):
    """A commit to make. The other files are as its parent has them, or the commit `like`."""

    contents: Mapping[str, bytes]
    message: str
    like: str = ""


class NoRepository(InputError):
    """A folder is in no git repository."""


class Repository:
    """Git by plumbing alone: HEAD, the index and the working files stay as they are.

    With a `home`, the history of the folder's files is kept in the repository there.
    """

    def __init__(self, folder: Path, home: Path | None = None) -> None:
        self.root = folder  # where the working files are
        self.home = home or folder  # where git runs
        if home:
            return
        try:
            self.root = self.home = Path(self.git("rev-parse", "--show-toplevel")).resolve()
        except RunFailed as error:
            if "not a git" in str(error):
                raise NoRepository(
                    f"{folder} is not in a git repository. Run `git init` there first."
                ) from error
            raise InputError(f"{folder} {error}.") from error

    @property
    def is_apart(self) -> bool:
        return self.home != self.root

    @property
    def has_checkout(self) -> bool:
        """Whether the working files are in some repository's checkout."""
        return not self.is_apart or (self.root / ".git").exists()

    def git(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        output = run_git(self.home, *args, stdin=stdin, env=env)
        return os.fsdecode(output).removesuffix("\n")

    def query(self, *args: str) -> str:
        """Like `git`, for a command that fails when it has no answer."""
        try:
            return self.git(*args)
        except RunFailed:
            return ""

    def resolve(self, name: str) -> str:
        """The commit of that name; empty where there is none."""
        return self.query("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")

    @cached_property
    def git_folder(self) -> Path:
        """The one that all its worktrees share."""
        return (self.home / self.git("rev-parse", "--git-common-dir")).resolve()

    @cached_property
    def trusts_modes(self) -> bool:
        return self.query("config", "--bool", "core.fileMode") != "false"

    @cached_property
    def identity(self) -> dict[str, str]:
        """The environment that signs commits as ours, where the user has no git identity."""
        env = {}
        for role in ("AUTHOR", "COMMITTER"):
            if not self.query("-c", "user.useConfigOnly=true", "var", f"GIT_{role}_IDENT"):
                env[f"GIT_{role}_NAME"] = OWN_NAME
                env[f"GIT_{role}_EMAIL"] = OWN_EMAIL
        return env

    def checked_out(self, ref: str) -> bool:
        return f"branch {ref}" in self.git("worktree", "list", "--porcelain").splitlines()

    def checked_out_branch(self) -> str:
        """Its ref. Empty where HEAD is detached, or the history is not the checkout's."""
        return "" if self.is_apart else self.query("symbolic-ref", "--quiet", "HEAD")

    def is_ancestor(self, commit: str, of: str) -> bool:
        return self.query("merge-base", commit, of) == commit

    def read(self, commit: str, path: str) -> bytes | None:
        """A file as a checkout of that commit would have it; None where it has no such file."""
        try:
            return run_git(self.home, "cat-file", "--filters", f"{commit}:{path}")
        except RunFailed:
            return None

    def message(self, commit: str) -> str:
        """Empty where the commit is gone."""
        return self.query("cat-file", "commit", commit).partition("\n\n")[2]

    def messages(self, commits: Sequence[str]) -> dict[str, str]:
        """The message of each of these commits that still exists."""
        output = run_git(self.home, "cat-file", "--batch", stdin="\n".join(commits).encode())
        stream = io.BytesIO(output)
        messages = {}
        for commit in commits:
            _, kind, *size = stream.readline().split()
            if kind != b"missing":
                content = stream.read(int(size[0]) + 1)[:-1]
                messages[commit] = content.partition(b"\n\n")[2].decode(errors="replace")
        return messages

    def commit_all(self, parent: str, commits: Sequence[NewCommit]) -> list[str]:
        """Make each commit on the one before, and return their ids. No ref moves.

        One that would change nothing is not made, and has its parent's id. Hundreds of commits
        take no more processes than one does.
        """
        if not commits:
            return []
        paths = list(dict.fromkeys(path for commit in commits for path in commit.contents))
        entries = self.entries(parent, paths)
        blobs = {
            path: iter(self.store(path, [c.contents[path] for c in commits if path in c.contents]))
            for path in paths
        }
        script = b""
        if parent:
            script = b"reset %s\nfrom %s\n" % (UNUSED_REF, parent.encode())
        made = 0
        positions = []  # for each commit, how many have been made up to it
        for commit in commits:
            changes = {
                path: f"{self.mode(path, entries.get(path, ''))} {next(blobs[path])}"
                for path in commit.contents
            }
            if commit.like or not changes.items() <= entries.items():
                entries |= changes
                made += 1
                script += self.import_script(made, commit, changes)
            positions.append(made)
        ids = [parent]
        if made:
            script += b"reset %s\ndone\n" % UNUSED_REF
            ids += self.git("fast-import", "--quiet", "--date-format=now", stdin=script).split()
        return [ids[position] for position in positions]

    def import_script(self, mark: int, commit: NewCommit, changes: Mapping[str, str]) -> bytes:
        """What has fast-import make one commit, and print its id."""
        message = commit.message.encode()
        lines = [
            b"commit %s\nmark :%d" % (UNUSED_REF, mark),
            *self.signatures,
            b"data %d\n%s" % (len(message), message),
        ]
        if commit.like:
            tree = self.git("rev-parse", f"{commit.like}^{{tree}}")
            lines.append(f'M 040000 {tree} ""'.encode())
        for path, entry in changes.items():
            quoted = "".join(f"\\{byte:03o}" for byte in os.fsencode(path))
            lines.append(f'M {entry} "{quoted}"'.encode())
        return b"\n".join([*lines, b"", b"get-mark :%d\n" % mark])

    @cached_property
    def signatures(self) -> list[bytes]:
        """A commit's author and committer, as fast-import reads them."""
        lines = []
        for role in ("author", "committer"):
            ident = run_git(self.home, "var", f"GIT_{role.upper()}_IDENT", env=self.identity)
            lines.append(b"%s %s> now" % (role.encode(), ident.rpartition(b">")[0]))
        return lines

    def entries(self, commit: str, paths: Sequence[str]) -> dict[str, str]:
        """The mode and the blob of each of these files that a commit has: "100644 e69de29"."""
        entries = {}
        for batch in batches(paths) if commit else ():
            for line in self.git("ls-tree", "-z", commit, "--", *batch).split("\0")[:-1]:
                entry, _, path = line.partition("\t")
                entries[path] = entry.replace(" blob ", " ")
        return entries

    def store(self, path: str, versions: Sequence[bytes]) -> list[str]:
        """Store versions of one file, through its filters as `git add` would. Returns the blobs."""
        command = ["hash-object", "-w", f"--path={path}"]
        if len(versions) == 1:
            return [self.git(*command, "--stdin", stdin=versions[0])]
        with temporary_folder() as folder:
            files = [str(folder / str(n)) for n in range(len(versions))]
            for file, data in zip(files, versions, strict=True):
                Path(file).write_bytes(data)
            return [blob for batch in batches(files) for blob in self.git(*command, *batch).split()]

    def mode(self, path: str, entry: str) -> str:
        """The working file's mode, where that can be trusted, and otherwise its entry's."""
        file = self.root / path
        if file.exists() and self.trusts_modes:
            executable = bool(file.stat().st_mode & stat.S_IXUSR)
        else:
            executable = entry.startswith(EXECUTABLE_MODE)
        return EXECUTABLE_MODE if executable else PLAIN_MODE

    def list_files(self, *options: str) -> list[str]:
        listing = os.fsdecode(run_git(self.root, "ls-files", "-z", "--exclude-standard", *options))
        return [name for name in listing.split("\0") if name]

    def merge(self, ours: str, base: str, theirs: str) -> str | None:
        """Merge two sets of changes to a text; None on a conflict."""
        with temporary_folder() as folder:
            paths = []
            for name, text in {"ours": ours, "base": base, "theirs": theirs}.items():
                Path(folder, name).write_bytes(text.encode())
                paths.append(str(Path(folder, name)))
            try:
                return run_git(self.home, "merge-file", "--quiet", "--stdout", *paths).decode()
            except RunFailed:
                return None


def batches(names: Sequence[str]) -> list[Sequence[str]]:
    return [names[start : start + BATCH] for start in range(0, len(names), BATCH)]
