"""Commits by plumbing."""

from __future__ import annotations

import os
import shutil
import stat
import tempfile
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from improve.base.errors import InputError, RunFailed
from improve.base.processes import temporary_folder
from improve.base.safe_text import brief
from improve.base.settings import Settings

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


def require_git() -> None:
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
            with_extended_output=True,
            with_exceptions=False,
            stdout_as_string=False,
            strip_newline_in_stdout=False,
        )
    if status:
        raise RunFailed(f"git {args[0]} failed: {brief(err, 300)}")
    return bytes(out)


class NoRepository(InputError):
    """A folder is in no git repository."""


class Repository:
    """Git by plumbing alone: HEAD, the index and the working files stay as they are.

    With a `home`, the folder is in no repository, and its history is kept in the one there.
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

    def commit(
        self, parent: str, contents: Mapping[str, bytes], message: str, like: str = ""
    ) -> str:
        """Commit these files, with the others as the parent has them, or the commit `like`.

        Returns the parent where nothing differs.
        """
        tree = self.tree_with(like or parent, contents)
        arguments = ["commit-tree", "--no-gpg-sign", tree]
        if parent:
            if tree == self.git("rev-parse", f"{parent}^{{tree}}"):
                return parent
            arguments += ["-p", parent]
        return self.git(*arguments, stdin=message.encode(), env=self.identity)

    def tree_with(self, parent: str, contents: Mapping[str, bytes]) -> str:
        with temporary_folder() as folder:
            own_index = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
            self.git("read-tree", parent or "--empty", env=own_index)
            for path, data in contents.items():
                blob = self.git("hash-object", "-w", "--stdin", f"--path={path}", stdin=data)
                entry = f"{self.mode(path, own_index)},{blob},{path}"
                self.git("update-index", "--add", "--replace", "--cacheinfo", entry, env=own_index)
            return self.git("write-tree", env=own_index)

    def mode(self, path: str, own_index: Mapping[str, str]) -> str:
        """The working file's mode, where that can be trusted, and otherwise the parent's."""
        file = self.root / path
        if file.exists() and self.trusts_modes:
            executable = bool(file.stat().st_mode & stat.S_IXUSR)
        else:
            entry = self.git("ls-files", "--stage", "--", path, env=own_index)
            executable = entry.startswith(EXECUTABLE_MODE)
        return EXECUTABLE_MODE if executable else PLAIN_MODE

    def list_files(self, *options: str) -> list[str]:
        listing = self.git("ls-files", "-z", "--exclude-standard", *options)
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


def own_history(settings: Settings) -> Path:
    """Our own repository, for files that have none. It is made at its first use."""
    home = (settings.make_results() / "history").resolve()
    if not (home / ".git" / "HEAD").exists():
        run_git(home.parent, "init", "--quiet", "--template=", home.name)
    return home
