"""A run's branch, improve/<tag>."""

from __future__ import annotations

import itertools
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from improve.base.errors import InputError, RunFailed
from improve.base.settings import Settings
from improve.base.vocabulary import Files
from improve.store.artifact import Artifact
from improve.store.git import OWN_NAME, NewCommit
from improve.store.messages import inert
from improve.store.state import State, Step

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

BASELINE_MESSAGE = "Record the artifact as it stood before the climb"
SCORE_TRAILER = re.compile(r"(?m)^Score: .*\n?")


class Branch:
    """Makes a run's commits, and moves its branch. As a string, it is the branch's name."""

    def __init__(self, settings: Settings, artifact: Artifact) -> None:
        self.settings = settings
        self.artifact = artifact
        self.repository = artifact.repository
        self.name = f"improve/{settings.tag}"
        self.ref = f"refs/heads/{self.name}"

    def __str__(self) -> str:
        return self.name

    def tip(self) -> str:
        """Empty where there is no such branch."""
        return self.repository.resolve(self.ref)

    def is_checked_out(self) -> bool:
        return self.repository.checked_out(self.ref)

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Hold a lock that the system releases when this process ends, however it ends."""
        tag = self.settings.tag
        folder = self.repository.git_folder / "improve"
        folder.mkdir(exist_ok=True)
        with (folder / f"{tag}.lock").open("ab") as file:
            try:
                if sys.platform == "win32":
                    msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
                else:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:
                raise InputError(
                    f"Another run is using the tag {tag!r}. Wait for it, or use another --tag."
                ) from error
            yield

    def check_is_free(self) -> None:
        if self.is_checked_out():
            raise InputError(
                f"{self} is checked out, so it must not move. Switch to another branch first."
            )
        for ref in self.our_refs():
            if nests(ref, self.ref):
                raise InputError(f"Git cannot hold {self} beside {ref}. Rename that branch.")

    def check_is_unlocked(self) -> None:
        lock = self.repository.git_folder / f"{self.ref}.lock"
        if lock.exists():
            raise RunFailed(
                f"Nothing was changed, since git has locked {self}. "
                f"If no git is running, remove {lock} and try again."
            )

    def unlock(self) -> None:
        """Remove the lock that git leaves where it is killed while it moves the branch."""
        (self.repository.git_folder / f"{self.ref}.lock").unlink(missing_ok=True)

    def move(self, commit: str, stands_at: str) -> None:
        if self.is_checked_out():
            raise RunFailed(
                f"{self} is checked out, so it must not move. Switch away and run this again."
            )
        identity = self.repository.identity
        self.repository.git("update-ref", "-m", OWN_NAME, self.ref, commit, stands_at, env=identity)

    def delete(self) -> None:
        self.repository.git("update-ref", "-d", self.ref)

    def our_refs(self) -> list[str]:
        return self.repository.git(
            "for-each-ref", "--format=%(refname)", "refs/heads/improve"
        ).split()

    def set_aside(self, commit: str) -> str:
        """Give a commit, if there is one, the branch of the next free old tag. Returns that tag."""
        taken = {ref.split("/")[-1] for ref in self.our_refs()}
        taken |= {log.stem for log in self.settings.results.glob("*.tsv")}
        tags = (f"{self.settings.tag}-old{n}" for n in itertools.count(1))
        tag = next(tag for tag in tags if tag not in taken)
        if commit:
            self.repository.git("update-ref", f"refs/heads/improve/{tag}", commit, "")
        return tag

    def commit_baseline(self, files: Files) -> str:
        """The branch begins at HEAD, or one commit on where the artifact differs from it."""
        baseline = NewCommit(self.artifact.encode_for_branch(files), BASELINE_MESSAGE)
        [commit] = self.repository.commit_all(self.repository.resolve("HEAD"), [baseline])
        return commit

    def commit(self, parent: str, changes: Sequence[tuple[Files, str]]) -> list[str]:
        """Commit each set of files with its message, on the one before. The branch stays put."""
        encode = self.artifact.encode_for_branch
        commits = [NewCommit(encode(files, parent), message) for files, message in changes]
        return self.repository.commit_all(parent, commits)

    def rebuild(self, state: State, steps: Sequence[Step]) -> list[Step]:
        """Commit steps in the place of the state's own. Those that open both lists stay."""
        messages = self.repository.messages([step.commit for step in steps if step.commit])
        files = state.first_files
        staying: list[Step] = []
        commits: list[NewCommit] = []
        for step, old in zip(steps, [*state.steps, *[None] * len(steps)], strict=False):
            files = step.apply(files)
            is_the_same = old and (step.commit, step.patches) == (old.commit, old.patches)
            if is_the_same and step.commit in messages and not commits:
                staying.append(step)
            else:
                commits.append(self.commit_for(step, files, messages.get(step.commit), state))
        parent = staying[-1].commit if staying else state.rows[0].commit
        made = zip(steps[len(staying) :], self.repository.commit_all(parent, commits), strict=True)
        return staying + [replace(step, commit=commit) for step, commit in made]

    def squash(self, state: State, message: str) -> tuple[str, str]:
        """Put all that the branch adds to HEAD in one commit. Returns its branch and its id."""
        repository = self.repository
        name = f"{self}-squashed"
        ref = f"refs/heads/{name}"
        earlier = repository.resolve(ref)
        if earlier not in ("", state.squashed) or repository.checked_out(ref):
            raise InputError(f"{name} is checked out, or has work of yours. Rename that branch.")
        parent = repository.query("merge-base", "HEAD", state.tip) or state.rows[0].commit
        if parent == state.tip:
            raise InputError(f"There is nothing to squash: {self} adds nothing to your branch.")
        [commit] = repository.commit_all(parent, [NewCommit({}, message, like=state.tip)])
        repository.git("update-ref", ref, commit, earlier, env=repository.identity)
        return name, commit

    def commit_for(self, step: Step, files: Files, message: str | None, state: State) -> NewCommit:
        """`message` is that of the step's earlier commit, where it has one."""
        encode = partial(self.artifact.encode_for_branch, like=step.commit or state.tip)
        if message is not None and step.attempt is None:  # it may have changed other files too
            return NewCommit(encode(files), message, like=step.commit)
        if message is not None:  # its score was that of another text
            message = SCORE_TRAILER.sub("", message)
        elif step.attempt is None:
            message = inert(step.description)
        else:
            message = inert(f"{step.description}\n\n{state.attempts[step.attempt].reason}")
        changed = {path: files[path] for path in step.patches}
        return NewCommit(encode(changed), message)


def nests(one: str, other: str) -> bool:
    """Whether one ref is a folder of the other, as improve is of improve/x. Git has only one."""
    return one.startswith(f"{other}/") or other.startswith(f"{one}/")
