"""Keeping the branch, the state and the log in step."""

from __future__ import annotations

import codecs
import dataclasses
import itertools
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

from improve.base.errors import InputError, RunFailed
from improve.base.memory import Memory
from improve.base.safe_text import digest
from improve.base.settings import Settings, run_file
from improve.base.vocabulary import Attempt, Files, Row, Score, Verdict, Version
from improve.store.artifact import Artifact
from improve.store.git import OWN_NAME, NoRepository, Repository, own_history
from improve.store.log import SHORT_COMMIT, format_log, read_log
from improve.store.state import (
    Anchors,
    State,
    Step,
    dump_state,
    history_of,
    patches_between,
    paths_of,
    peek,
)
from improve.text.anchors import anchors_for
from improve.text.files import WESTERN, is_utf8, write_whole
from improve.text.pages import Page, separate_changes, touches
from improve.text.patches import Patch, patch_between, shifted, trimmed
from improve.text.spans import Span

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl


BASELINE_MESSAGE = "Record the artifact as it stood before the climb"
UTF16_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
BRIEFINGS = "goals and contexts"  # version 0.1.0 stored none
SCORE_TRAILER = re.compile(r"(?m)^Score: .*\n?")
ARCHIVED_FILES = ("tsv", "state.json", "rubric.md", "files")  # what --restart sets aside
START_AGAIN = (
    "Use --restart, which keeps the old branch and log under another name, or another --tag."
)


class Commit(NamedTuple):
    """A keep that is ready to go on the branch."""

    files: Files  # at least those that it changes
    message: str
    attempt: Attempt
    patches: Mapping[str, Patch] | None = None  # where they are known
    cautions: Sequence[str] = ()


def codec_for(settings: Settings, path: Path, data: bytes) -> str:
    """The codec that was asked for, or else that of the saved run. Empty where there is neither."""
    if settings.encoding:
        return settings.encoding
    is_unicode = is_utf8(data) or b"\0" in data or data.startswith(UTF16_BOMS)
    saved = None if settings.restart or is_unicode else peek(run_file(settings, "state.json"))
    if not saved:
        return ""
    for name, saved_path in zip(
        saved.original.files, paths_of(saved, settings.results), strict=True
    ):
        if saved_path == path and saved.encodings:
            return saved.encodings.get(name, "")
        if saved_path == path and not saved.original.files[name].isascii():
            return WESTERN  # which is how version 0.1.0 read every such file
    return ""


def repository_for(settings: Settings, anywhere: bool, folder: Path) -> Repository:
    """The folder's repository. With `anywhere`, a folder that has none gets our own."""
    saved = peek(run_file(settings, "state.json"))
    if saved and saved.apart and paths_of(saved, settings.results)[0].parent == folder:
        return Repository(folder, own_history(settings))
    try:
        return Repository(folder)
    except NoRepository:
        if not anywhere:
            raise
        return Repository(folder, own_history(settings))


@contextmanager
def tag_lock(repository: Repository, tag: str) -> Iterator[None]:
    """Hold a lock that the system releases when this process ends, however it ends."""
    folder = repository.git_folder / "improve"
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


def nests(one: str, other: str) -> bool:
    """Whether one ref is a folder of the other, as improve is of improve/x. Git has only one."""
    return one.startswith(f"{other}/") or other.startswith(f"{one}/")


def has_most_changes(text: str, old: str, new: str) -> bool:
    """Whether a text reads like the new version in most of the places where the two differ."""
    forward = anchors_for(Page(old), trimmed(old, patch_between(old, new)))
    backward = anchors_for(Page(new), trimmed(new, patch_between(new, old)))
    # A cut sentence leaves nothing to look for, so the old words must be gone too.
    as_old = sum(bool(anchor.find(text)) for anchor in forward)
    as_new = sum(bool(anchor.find(text)) for anchor in backward)
    return 2 * as_old < len(forward) and 2 * as_new > len(backward)


class Ledger:
    """Keeps the branch, the state and the log of one tag in step. Nothing is written until `begin`.

    The state is saved first, then the branch moves, and then the log is written from the state. So
    after a kill, the next run can finish whichever steps are missing.
    """

    def __init__(self, settings: Settings, artifact: Artifact, restart: bool) -> None:
        self.settings = settings
        self.artifact = artifact
        self.repository = artifact.repository
        self.restart = restart
        self.branch = f"improve/{settings.tag}"
        self.ref = f"refs/heads/{self.branch}"
        self.identity: Mapping[str, str] = {}
        self.anchors: dict[str, Anchors] = {}  # of the edits that this iteration holds
        self.saved: State | None = None
        if not restart:
            self.saved = State.load(self.file("state.json"))
        # The judge and the mutator write in this, and each iteration saves a copy.
        self.memory = deepcopy(self.saved.memory) if self.saved else Memory()

    @property
    def state(self) -> State:
        assert self.saved, "the baseline has not been recorded"
        return self.saved

    def next_iteration(self) -> int:
        return len(self.saved.rows) if self.saved else 0

    def file(self, suffix: str) -> Path:
        return run_file(self.settings, suffix)

    def has_seen(self, path: str, text: str) -> bool:
        """Whether a text is one of that file's versions on the branch."""
        return digest(text) in self.state.seen.get(path, ())

    @property
    def drifted(self) -> list[str]:
        """The working files that are no version from the branch."""
        if not self.saved:
            return []
        return [path for path, text in self.artifact.files.items() if not self.has_seen(path, text)]

    # -- Starting and resuming

    def begin(self, identity: Mapping[str, str]) -> str:
        """Check that the run can start or go on. Returns where --restart put the old run."""
        self.identity = identity
        tip = self.repository.resolve(self.ref)
        self.check_branch_is_free()
        if self.restart:
            return self.archive(tip)
        if self.saved:
            self.check_nothing_changed()
            self.finish_last_step(tip)
        elif tip or self.file("tsv").exists():
            raise InputError(
                f"The tag {self.settings.tag!r} is taken, "
                f"but {self.file('state.json')} is missing. {START_AGAIN}"
            )
        return ""

    def check_branch_is_free(self) -> None:
        if self.repository.checked_out(self.ref):
            raise InputError(
                f"{self.branch} is checked out, so it must not move. "
                "Switch to another branch first."
            )
        for ref in self.our_refs():
            if nests(ref, self.ref):
                raise InputError(f"Git cannot hold {self.branch} beside {ref}. Rename that branch.")

    def check_nothing_changed(self) -> None:
        changed = self.drifted
        for name, value in self.identity.items():
            if value != self.state.identity.get(name):
                changed.append(f"the {name}")
        if changed:
            raise InputError(
                f"Since {self.branch} began, {' and '.join(changed)} changed. {START_AGAIN}"
            )

    def check_kind(self, by_file: bool) -> None:
        if self.saved and self.saved.is_by_file != by_file:
            raise InputError(f"{self.branch} is another command's run. {START_AGAIN}")

    def was_cut_short(self, tip: str) -> bool:
        """Whether the branch is behind the state only because a run ended between the two."""
        logged = [row["commit"] for row in read_log(self.file("tsv")) if row["commit"]]
        is_logged = logged[-1:] == [self.state.tip[:SHORT_COMMIT]]
        return tip == self.state.previous and not is_logged

    def was_moved(self) -> bool:
        """Whether someone else has moved or deleted the branch."""
        if not self.saved:
            return False
        tip = self.repository.resolve(self.ref)
        return tip != self.state.tip and not self.was_cut_short(tip)

    def finish_last_step(self, tip: str) -> None:
        """Bring the branch and the log up to the state, where a kill left them behind."""
        if tip != self.state.tip:
            if not self.was_cut_short(tip):
                raise InputError(
                    f"{self.branch} was moved or deleted since the last run. {START_AGAIN}"
                )
            our_stale_lock = self.repository.git_folder / f"{self.ref}.lock"
            our_stale_lock.unlink(missing_ok=True)
            if not self.repository.resolve(self.state.tip):
                self.remake_commits(tip)
            self.move(self.state.tip, tip)
        self.write_log(finished=False)

    def remake_commits(self, tip: str) -> None:
        """Commits that no branch held yet may have been pruned, but the state has their text."""
        rows = list(self.state.rows)
        if not self.repository.resolve(rows[0].commit):
            rows[0] = dataclasses.replace(rows[0], commit=self.commit_baseline(self.first))
        self.saved = dataclasses.replace(self.state, rows=rows)
        old_steps = self.steps()
        steps = self.commit_steps(old_steps)
        remade = {old.commit: new.commit for old, new in zip(old_steps, steps, strict=True)}
        rows = [dataclasses.replace(row, commit=remade.get(row.commit, row.commit)) for row in rows]
        self.saved = dataclasses.replace(self.state, rows=rows, steps=steps, previous=tip)
        write_whole(self.file("state.json"), dump_state(self.state))

    def our_refs(self) -> list[str]:
        return self.repository.git(
            "for-each-ref", "--format=%(refname)", "refs/heads/improve"
        ).split()

    def old_tag(self) -> str:
        """A tag that is free for what this one holds now."""
        taken = {ref.split("/")[-1] for ref in self.our_refs()}
        taken |= {log.stem for log in self.settings.results.glob("*.tsv")}
        tags = (f"{self.settings.tag}-old{n}" for n in itertools.count(1))
        return next(tag for tag in tags if tag not in taken)

    def archive(self, tip: str) -> str:
        """Give the branch and the run's files a new tag. Empty where there is nothing to keep."""
        results = self.settings.results
        old_tag = self.old_tag()
        suffixes = [suffix for suffix in ARCHIVED_FILES if self.file(suffix).exists()]
        if tip:
            self.repository.git("update-ref", f"refs/heads/improve/{old_tag}", tip, "")
        for suffix in suffixes:
            self.file(suffix).rename(results / f"{old_tag}.{suffix}")
        self.repository.git("update-ref", "-d", self.ref)
        return old_tag if tip or suffixes else ""

    # -- Recording

    def commit_baseline(self, files: Files) -> str:
        """The branch begins at HEAD, or one commit on where the artifact differs from it."""
        head = self.repository.resolve("HEAD")
        return self.repository.commit(head, self.artifact.encode(files), BASELINE_MESSAGE)

    def start(self, baseline: Version, minimize: bool) -> Row:
        commit = self.commit_baseline(baseline.files)
        seen = {path: [digest(text)] for path, text in baseline.files.items()}
        row = Row(0, commit, baseline.score.value, None, "baseline", "the original")
        state = State(self.way_to_root(), self.identity, minimize, baseline, baseline, seen, [row])
        state = dataclasses.replace(
            state,
            apart=self.repository.is_apart,
            encodings=self.artifact.legacy_codecs or None,
            memory=Memory(files=deepcopy(self.memory.files)),  # which has each file's score
        )
        self.save(state, tip="")
        return row

    def way_to_root(self) -> str:
        """From the results folder, so that the two can be moved together."""
        results = self.settings.results.resolve()
        if self.repository.root.drive != results.drive:
            return str(self.repository.root)
        return os.path.relpath(self.repository.root, results)

    def record(self, row: Row, attempts: Sequence[Attempt]) -> Row:
        """Add an iteration that kept nothing."""
        self.save(self.state_with(row, attempts), self.state.tip)
        return row

    def keep(
        self, row: Row, attempts: Sequence[Attempt], commits: Sequence[Commit], score: Score
    ) -> Row:
        """Add an iteration and its commits. The last is the new champion, and has that score."""
        old_tip = tip = self.state.tip
        before = dict(self.state.champion.files)
        position = 0  # among the attempts, whose order the commits follow
        has_steps = self.state.steps is not None or self.settings.edits > 1
        steps = list(self.steps()) if has_steps else None
        for commit in commits:
            changed = {
                path: text for path, text in commit.files.items() if text != before.get(path)
            }
            tip = self.repository.commit(tip, self.artifact.encode(changed), commit.message)
            if steps is not None:
                attempt = commit.attempt
                patches = commit.patches or patches_between(before, commit.files, attempt.edits)
                position = attempts.index(attempt, position)
                index = len(self.state.attempts) + position
                steps.append(Step(attempt.description, patches, index, tip, commit.cautions))
            before.update(commit.files)
        row = dataclasses.replace(row, commit=tip)
        state = dataclasses.replace(
            self.state_with(row, attempts),
            champion=Version(before, score),
            steps=steps,
            seen=self.seen_with(commit.files for commit in commits),
            previous=old_tip,
            verdict=None,
            approved=False,
        )
        self.save(state, old_tip)
        return row

    def seen_with(self, versions: Iterable[Files]) -> dict[str, Sequence[str]]:
        seen = dict(self.state.seen)
        for files in versions:
            for path, text in files.items():
                if digest(text) not in seen.get(path, ()):
                    seen[path] = [*seen.get(path, ()), digest(text)]
        return seen

    def amend(self, **fields: Any) -> None:
        """Change the state, but not the branch."""
        state = dataclasses.replace(self.state, **fields)
        self.save(state, state.tip, finished=state.verdict is not None)

    def brief_with(self, goal: str, context: str) -> bool:
        """Note a goal and a context. True where a finished run should look again for them.

        Their digests go with the run's identity, but are never required to match.
        """
        given = [digest(text) for text in (goal, context) if text.strip()]
        if not self.saved:
            self.identity = {**self.identity, BRIEFINGS: " ".join(given)}
            return False
        known = self.state.identity.get(BRIEFINGS, "").split()
        if set(known).issuperset(given):
            return False
        identity = {**self.state.identity, BRIEFINGS: " ".join(sorted({*known, *given}))}
        if not self.state.verdict and not self.state.unmeasured:
            self.amend(identity=identity)
            return False
        self.amend(
            identity=identity,
            briefed_at=self.next_iteration(),
            allowed_from=self.next_iteration(),
            unmeasured=sorted({*self.state.unmeasured, "champion"}),  # its critique is outdated
        )
        return True

    def conclude(self, verdict: Verdict | None) -> None:
        """End a run, with its verdict if it has one."""
        # An iteration that a budget cut short must read the same section when it is resumed.
        memory = dataclasses.replace(deepcopy(self.memory), next_block=self.state.memory.next_block)
        if verdict:
            verdict = dataclasses.replace(verdict, score=None)
        self.amend(verdict=verdict, memory=memory)

    def state_with(self, row: Row, attempts: Sequence[Attempt]) -> State:
        return dataclasses.replace(
            self.state,
            rows=[*self.state.rows, row],
            attempts=[*self.state.attempts, *attempts],
            memory=deepcopy(self.memory),
            anchors={**(self.state.anchors or {}), **self.anchors} or None,
        )

    def save(self, state: State, tip: str, finished: bool = False) -> None:
        """Store a new state. `tip` is where the branch stands now."""
        self.settings.make_results()
        write_whole(self.file("state.json"), dump_state(state))
        if state.tip != tip:
            self.move(state.tip, tip)
        self.saved = state
        self.write_log(finished)

    def move(self, commit: str, tip: str) -> None:
        if self.repository.checked_out(self.ref):
            raise RunFailed(
                f"{self.branch} is checked out, so it must not move. "
                "Switch away and run this again."
            )
        self.repository.git(
            "update-ref", "-m", OWN_NAME, self.ref, commit, tip, env=self.repository.identity
        )

    def write_log(self, finished: bool) -> None:
        """Bring the TSV up to date: by appending where it can, so that `tail -f` follows."""
        path = self.file("tsv")
        log = format_log(self.state, finished)
        written = path.read_bytes() if path.exists() else b""
        if written and log.startswith(written):
            with path.open("ab") as file:
                file.write(log.removeprefix(written))
        else:
            write_whole(path, log)

    # -- The steps of the branch

    @property
    def first(self) -> Files:
        return self.state.first or self.state.original.files

    def steps(self) -> Sequence[Step]:
        """A run that has kept one edit at a time stores none, so they are worked out from it."""
        state = self.state
        if state.steps is not None:
            return state.steps
        steps = []
        before = state.original.files
        for index, attempt in enumerate(state.attempts):
            if attempt.outcome != "kept":
                continue
            commit = state.rows[attempt.iteration].commit
            after = state.champion.files
            if commit != state.tip:
                after = self.artifact.read_at(commit, state.champion.files)
            patches = patches_between(before, after, attempt.edits)
            steps.append(Step(attempt.description, patches, index, commit))
            before = after
        return steps

    def commit_steps(self, steps: Sequence[Step]) -> list[Step]:
        """Commit each step on the one before. A commit that is already just that stays."""
        tip = self.state.rows[0].commit
        files = self.first
        committed = []
        as_it_was = True
        for step, old in itertools.zip_longest(steps, self.steps()[: len(steps)]):
            files = step.apply(files)
            is_the_same = old is not None and (step.commit, step.patches) == (
                old.commit,
                old.patches,
            )
            as_it_was = as_it_was and is_the_same and bool(self.repository.resolve(step.commit))
            tip = step.commit if as_it_was else self.commit_step(step, files, tip)
            committed.append(dataclasses.replace(step, commit=tip))
        return committed

    def commit_step(self, step: Step, files: Files, parent: str) -> str:
        old_commit = self.repository.resolve(step.commit) if step.commit else ""
        if old_commit:  # but its score was that of another text
            message = SCORE_TRAILER.sub("", self.repository.message(old_commit))
        elif step.attempt is None:
            message = step.description
        else:
            message = f"{step.description}\n\n{self.state.attempts[step.attempt].reason}"
        if step.attempt is None and old_commit:  # which may have changed other files too
            return self.repository.commit(parent, self.artifact.encode(files), message, old_commit)
        changed = {path: files[path] for path in step.patches}
        return self.repository.commit(parent, self.artifact.encode(changed), message)

    def footprints(self, path: str) -> list[tuple[Step, Patch]]:
        """Each step that changed a file, with the places in the champion where it did."""
        steps = [step for step in self.steps() if path in step.patches]
        history = history_of(path, self.first, steps)
        return [(step, history.footprint(n)) for n, step in enumerate(steps, 1)]

    def changes_since(self, path: str, old: str) -> list[Patch]:
        """The separate changes that turn a text into the champion's."""
        ours = [places for step, places in self.footprints(path) if step.attempt is not None]
        return separate_changes(old, self.state.champion.files[path], ours)

    def changes_with_keeps(self, path: str, old: str) -> list[tuple[Patch, list[Attempt]]]:
        patches = self.changes_since(path, old)
        everything = list(itertools.chain(*patches))
        footprints = self.footprints(path)
        found = []
        for patch in patches:
            written = [Span(at, at + len(new)) for at, _, new in shifted(patch, everything)]
            keeps = [
                self.state.attempts[step.attempt]
                for step, places in footprints
                if step.attempt is not None and any(touches(span, places) for span in written)
            ]
            found.append((patch, keeps))
        return found

    # -- Giving back

    def working_base(self) -> Files:
        """The version that the working files were last made from, by --apply or with git."""
        base = dict(self.state.base or self.state.original.files)
        for path, text in self.artifact.files.items():
            champion = self.state.champion.files.get(path, "")
            if text == champion or has_most_changes(text, base.get(path, ""), champion):
                base[path] = champion
        return base

    def has_something_to_apply(self) -> bool:
        return self.state.champion.files != self.artifact.files

    def is_the_authors(self, path: str, text: str) -> bool:
        """Whether a working file has changes of the author's, which must not be overwritten."""
        state = self.state
        if state.base is None:  # any version of the branch may have been applied
            return not self.has_seen(path, text)
        known = (state.base, state.original.files, state.champion.files)
        return all(text != files.get(path) for files in known)

    def is_left_out(self, path: str) -> bool:
        """Whether a file of a file-by-file climb was deleted, or was not given this time."""
        is_here = path in self.artifact.files and path not in self.artifact.unwritten
        return self.state.is_by_file and not is_here

    def merged_result(self, results: Files) -> dict[str, str]:
        """The files that --apply must write: these, merged with the user's changes since."""
        merged = {}
        for path, result in results.items():
            ours = self.artifact.read_afresh(path)
            text: str | None = result
            if ours is not None and self.is_the_authors(path, ours):
                base = self.state.base or self.state.original.files
                text = self.repository.merge(ours, base.get(path, ""), result)
            if text is None:
                climber = "the climb's command" if self.state.is_by_file else f"`improve {path}`"
                raise RunFailed(
                    f"Your changes to {path} conflict, so nothing was applied. "
                    f"Merge {self.branch} by hand, or have {climber} do it, "
                    "with your words winning."
                )
            if text != ours:
                merged[path] = text
        return merged
