"""Keeping the state, the branch and the log in step."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

from improve.base.errors import InputError, RunFailed
from improve.base.memory import Memory
from improve.base.safe_text import digest
from improve.base.settings import Settings, run_file
from improve.base.threads import uninterrupted
from improve.base.vocabulary import Attempt, Files, Row, Score, Verdict, Version
from improve.store.artifact import Artifact
from improve.store.branch import Branch
from improve.store.log import write_log
from improve.store.messages import inert
from improve.store.places import way_to
from improve.store.saved import dump_state, load_state
from improve.store.state import Anchors, State, Step, history_of, patches_between
from improve.text.files import write_whole
from improve.text.pages import separate_changes
from improve.text.patches import Patch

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


class Ledger:
    """Keeps the state, the branch and the log of one tag in step.

    The state is saved before the branch moves, and the log is written from the state. So after a
    kill, the next run can finish whatever is missing.
    """

    def __init__(self, settings: Settings, artifact: Artifact, restart: bool) -> None:
        self.settings = settings
        self.artifact = artifact
        self.repository = artifact.repository
        self.restart = restart
        self.branch = Branch(settings, artifact)
        self.identity: Mapping[str, str] = {}
        self.briefings: Sequence[str] = ()  # for a run that has no baseline yet
        self.anchors: dict[str, Anchors] = {}  # of the edits that this iteration holds
        self.saved = None if restart else load_state(self.file("state.json"))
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

    # -- Resuming

    def identify(self, identity: Mapping[str, str]) -> None:
        """Add what is known only after `begin`. What a stored run has already stays."""
        self.identity = {**self.identity, **identity}
        if self.saved and not identity.keys() <= self.saved.identity.keys():
            self.amend(identity={**identity, **self.saved.identity})

    def check_kind(self, by_file: bool) -> None:
        if self.saved and self.saved.is_by_file != by_file:
            raise InputError(f"{self.branch} is another command's run. {START_AGAIN}")

    def was_moved(self) -> bool:
        """Whether someone else has moved or deleted the branch."""
        if not self.saved:
            return False
        return self.branch.tip() not in (self.state.tip, self.state.branch_at)

    def catch_up(self, finished: bool) -> None:
        """Bring the branch and the log up to the state, where they were left behind."""
        state = self.state
        if state.branch_at == state.tip:
            write_log(self.file("tsv"), state, finished)
            return
        stands_at = self.branch.tip()
        self.branch.unlock()
        if not self.repository.resolve(state.tip):
            state = self.with_commits_remade(state)
        self.save(state, finished, stands_at)

    def with_commits_remade(self, state: State) -> State:
        """Commits that no branch held yet may have been pruned, but the state has their text."""
        rows = list(state.rows)
        if not self.repository.resolve(rows[0].commit):
            baseline = self.branch.commit_baseline(state.first_files)
            rows[0] = dataclasses.replace(rows[0], commit=baseline)
        steps = self.branch.rebuild(dataclasses.replace(state, rows=rows), state.steps)
        remade = {old.commit: new.commit for old, new in zip(state.steps, steps, strict=True)}
        rows = [dataclasses.replace(row, commit=remade.get(row.commit, row.commit)) for row in rows]
        return dataclasses.replace(state, rows=rows, steps=steps)

    # -- Recording

    def start(self, baseline: Version, minimize: bool) -> Row:
        repository = self.repository
        results = self.settings.results
        commit = self.branch.commit_baseline(baseline.files)
        row = Row(0, commit, baseline.score.value, None, "baseline", "the original")
        state = State(
            way_to(repository.root, results),
            self.identity,
            minimize,
            original=baseline,
            champion=baseline,
            seen={path: [digest(text)] for path, text in baseline.files.items()},
            rows=[row],
            history_folder=way_to(repository.home, results) if repository.is_apart else "",
            encodings=self.artifact.legacy_codecs,
            briefings=self.briefings,
            checkout=repository.checked_out_branch(),
            unwritten=self.artifact.unwritten,
            memory=deepcopy(self.memory),
        )
        self.save(state, stands_at="")
        return row

    def record(self, row: Row, attempts: Sequence[Attempt]) -> Row:
        """Add an iteration that kept nothing."""
        self.save(self.state_with(row, attempts))
        return row

    def keep(
        self, row: Row, attempts: Sequence[Attempt], commits: Sequence[Commit], score: Score | None
    ) -> Row:
        """Add an iteration and its commits. The last is the new champion, and has that score."""
        files = dict(self.state.champion.files)
        position = 0  # among the attempts, whose order the commits follow
        steps = []
        changes = []
        for commit in commits:
            attempt = commit.attempt
            position = attempts.index(attempt, position)
            index = len(self.state.attempts) + position
            patches = commit.patches or patches_between(files, commit.files, attempt.edits)
            steps.append(Step(attempt.description, patches, index, cautions=commit.cautions))
            changed = {path: text for path, text in commit.files.items() if text != files.get(path)}
            changes.append((changed, inert(commit.message)))
            files.update(changed)
        made = self.branch.commit(self.state.tip, changes)
        steps = [dataclasses.replace(s, commit=c) for s, c in zip(steps, made, strict=True)]
        row = dataclasses.replace(row, commit=made[-1], edits=len(commits))
        state = dataclasses.replace(
            self.state_with(row, attempts),
            champion=Version(files, score or self.state.champion.score),
            unmeasured=() if score else ["champion"],
            steps=[*self.state.steps, *steps],
            seen=self.state.seen_with(changed for changed, _ in changes),
            verdict=None,
            approved=False,
        )
        self.save(state)
        return row

    def amend(self, **fields: Any) -> None:
        """Change the state, but not the branch."""
        state = dataclasses.replace(self.state, **fields)
        self.save_without_moving(state, finished=state.verdict is not None)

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
            anchors={**self.state.anchors, **self.anchors},
        )

    def save(self, state: State, finished: bool = False, stands_at: str | None = None) -> None:
        """Store a new state, and move the branch to it: from `stands_at`, or where we left it."""
        if stands_at is None:
            stands_at = self.state.branch_at
        with uninterrupted():
            if state.tip != stands_at:
                self.write_state(dataclasses.replace(state, branch_behind_at=stands_at))
                self.branch.move(state.tip, stands_at)
            self.save_without_moving(dataclasses.replace(state, branch_behind_at=None), finished)

    def save_without_moving(self, state: State, finished: bool) -> None:
        with uninterrupted():
            self.write_state(state)
            self.saved = state
            write_log(self.file("tsv"), state, finished)

    def write_state(self, state: State) -> None:
        self.settings.make_results()
        path = self.file("state.json")
        try:
            write_whole(path, dump_state(state))
        except OSError as error:
            raise RunFailed(
                f"Cannot write {path}: {error.strerror}. "
                "Check the permissions and the free space, and run this again."
            ) from error

    # -- What the steps have changed

    def footprints(self, path: str) -> list[tuple[Step, Patch]]:
        """Each step that changed a file, with the places in the champion where it did."""
        steps = [step for step in self.state.steps if path in step.patches]
        history = history_of(path, self.state.first_files, steps)
        return [(step, history.footprint(n)) for n, step in enumerate(steps, 1)]

    def changes_since(self, path: str, old: str) -> list[Patch]:
        """The separate changes that turn a text into the champion's."""
        ours = [places for step, places in self.footprints(path) if step.attempt is not None]
        return separate_changes(old, self.state.champion.files[path], ours)
