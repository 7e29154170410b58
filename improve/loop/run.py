"""A run: the lock, files, ledger, models and budgets of one tag."""

from __future__ import annotations

import dataclasses
import importlib.util
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from pathlib import Path
from typing import Self

from improve.base.errors import InputError, RunFailed
from improve.base.safe_text import brief
from improve.base.settings import Settings, run_file
from improve.base.vocabulary import Files, Judge, Outcome, Propose
from improve.embedded.model import LocalModel
from improve.loop.iteration import Setup
from improve.loop.loop import Loop
from improve.loop.roles import Models
from improve.models.calls import Calls, Journal
from improve.models.model import Model
from improve.reporting.console import Console
from improve.reporting.copies import write_copies
from improve.reporting.remarks import remarks_on
from improve.reporting.report import Report
from improve.store.git import require_git
from improve.store.going_on import go_on, open_revision
from improve.store.revision import Revision
from improve.store.scratch import Scratch, Workspace
from improve.store.starting import begin, brief_with, open_ledger
from improve.store.state import VERDICTS, State
from improve.store.working import WorkingFiles
from improve.text.files import nearest_existing

EMBEDDED = "embedded model"  # in a run's identity: what `local` stands for
LIBRARIES = ["git", "rapidfuzz", "requests", "google", "google.genai"]


def check_setup(settings: Settings) -> None:
    if not all(importlib.util.find_spec(name) for name in LIBRARIES):
        raise InputError(
            "A library is missing. Run: pip install gitpython google-genai rapidfuzz requests"
        )
    require_git()
    if nearest_existing(settings.results).is_file():
        raise InputError(
            f"{settings.results} cannot be a folder, for a file is in the way. Set RESULTS_DIR."
        )


class Run:
    """One tag's lock, files, ledger, models and budgets, as a context manager.

    Check every input first, then call `begin`, then `finish` (as a command) or `climb` (as a
    library). With no `paths`, the files are those of the saved run. `starter` is the text of a path
    that does not exist yet: it goes on the branch, and only --apply writes it. With `anywhere`, the
    files need no repository: their history is kept in the results folder.
    """

    def __init__(
        self,
        settings: Settings,
        paths: Sequence[str | Path] = (),
        *,
        starter: str = "",
        anywhere: bool = False,
    ) -> None:
        check_setup(settings)
        self.settings = settings
        self.console = Console(settings)
        self.outcome: Outcome | None = None  # set once `finish` has printed its summary
        with ExitStack() as stack:
            self._ledger = stack.enter_context(open_ledger(settings, paths, starter, anywhere))
            self._artifact = self._ledger.artifact
            self._workspace = Workspace(settings, self._artifact, self.say)
            self._stack = stack.pop_all()
        self.root = self._artifact.root
        self.files = self._artifact.files
        self._containers = self._artifact.containers
        self._working = WorkingFiles(self._ledger)
        self.memory = self._ledger.memory
        self._journal = Journal(settings, self._ledger.next_iteration)
        self.calls = Calls(settings, self.say)
        self.calls.journal = self._journal
        self.calls.step = self.console.step
        self._models = Models(settings, self.calls, self._stack)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.console.step("")
        with self._stack:
            self._report.refresh_page()

    @property
    def state(self) -> State | None:
        """The original, the champion, the rows and the attempts; None until there is a baseline."""
        return self._ledger.saved

    @property
    def _report(self) -> Report:
        return Report(self.settings, self.console, self._ledger)

    @property
    def only_applies(self) -> bool:
        """With --apply, a file or a branch that was changed since is merged and not climbed."""
        if not self.settings.apply or not self.state:
            return False
        return bool(self.state.unseen(self.files)) or self._ledger.was_moved()

    def model(self, role: str, name: str = "") -> Model:
        """The model of that name, or else the one that the flags or the environment give."""
        model = self._models.choose(role, name)
        if isinstance(model, LocalModel) and not model.source:
            began_with = self.state.identity.get(EMBEDDED) if self.state else None
            model.default = began_with or model.default
        return model

    def checkout(self, files: Files) -> AbstractContextManager[Path]:
        """The root of a scratch copy of what git does not ignore, with these files in it."""
        return self._workspace.checkout(files)

    def scratch(self, files: Files, only_words: bool = False) -> AbstractContextManager[Scratch]:
        """A checkout in which the user's commands find all that they would at home."""
        return self._workspace.scratch(files, only_words)

    def folder(self) -> Path:
        """A folder for whatever else a command keeps about this run. Use it after `begin`."""
        self.settings.make_results()
        folder = run_file(self.settings, "files")
        folder.mkdir(exist_ok=True)
        return folder

    def say(self, text: str) -> None:
        self.console.say(text)

    def begin(self, **identity: str) -> None:
        """Start, resume or restart. `identity` is what must stay the same in a resumed run."""
        if not self.only_applies:
            old_tag = begin(self._ledger, identity)
            if old_tag:
                old_log = self.settings.results / f"{old_tag}.tsv"
                self.say(f"The earlier run is kept as improve/{old_tag} and {old_log}.")
        self.say(self._models.describe())
        for path, encoding in self._artifact.encodings.items():
            if encoding.codec != "utf-8":
                advice = "" if self.settings.encoding else " If that is wrong, give --encoding."
                self.say(f"{path} is read and saved as {encoding.codec}.{advice}")

    def identify(self, **identity: str) -> None:
        """Add what is known only after `begin` to the run's identity."""
        self._ledger.identify(identity)

    def revision(self) -> Revision:
        """The branch as it now stands, for the author to change."""
        return open_revision(self._ledger, self.say)

    @property
    def was_edited(self) -> bool:
        return bool(self.state) and self._working.were_edited()

    def go_on(self, fault_in: Callable[[Files], str], any_files: bool = False) -> None:
        """Take in what the author has done since the last run: to the branch, and to the files.

        `fault_in` says what is wrong with a merged version, if anything. With `any_files`, files
        may join the run or be left out of it.
        """
        if self.state and (any_files or self.files.keys() == self.state.original.files.keys()):
            go_on(self._ledger, fault_in, self.say)

    def brief_with(self, goal: str, context: str) -> None:
        """Have a finished run look again where it has not had this goal or context."""
        if brief_with(self._ledger, goal, context):
            self.say("The goal or the context is new, so the run looks again.")

    def say_what_is_next(self) -> None:
        self._report.next_steps(self._ledger.state)

    def climb(self, judge: Judge, propose: Propose) -> Outcome:
        embedded = self._models.models.get("local")
        if isinstance(embedded, LocalModel):  # scores differ between models, so a run keeps its own
            self.identify(**{EMBEDDED: embedded.default})
        if self.state and self.state.minimize != judge.minimize:  # as after --rescore
            self._ledger.amend(minimize=judge.minimize)
        setup = Setup(
            judge,
            propose,
            mutator=self._models.roles.get("mutator", ""),
            settings=self.settings,
            artifact=self._artifact,
            ledger=self._ledger,
            calls=self.calls,
            journal=self._journal,
            console=self.console,
            report=self._report,
        )
        return self._outcome(Loop(setup).run())

    def finish(self, judge: Judge, propose: Propose) -> int:
        """Climb, print the summary and honour --apply. Returns the exit status."""
        if self.only_applies:
            return self.apply()
        try:
            outcome = self.climb(judge, propose)
        except KeyboardInterrupt:
            self._summarise(self._outcome("interrupted"), judge)
            raise
        except RunFailed:
            self._summarise(self._outcome("failed"), judge)
            raise
        self._summarise(outcome, judge)
        if outcome.stop_reason == "crashes":
            reason = brief(self._ledger.state.rows[-1].reason)
            raise RunFailed(f"Nothing could be judged: {reason}. Mend that, and resume.")
        if self.settings.apply and self.state:
            self._working.apply(self.say, partial(remarks_on, self._ledger))
        return 0

    def apply(self) -> int:
        """Honour --apply without climbing. Returns the exit status."""
        self.revision()  # so that what is written is what the branch holds
        self.print_outcome("apply")
        write_copies(self._working, self.say)
        return 0 if self._working.apply(self.say, partial(remarks_on, self._ledger)) else 1

    def print_outcome(self, stop: str) -> None:
        self._report.outcome(self._outcome(stop))

    def _summarise(self, outcome: Outcome, judge: Judge) -> None:
        self.outcome = outcome
        self._report.summary(outcome, judge)

    def _outcome(self, stop: str) -> Outcome:
        outcome = Outcome(
            self.settings.tag,
            self._ledger.branch.name,
            baseline=None,
            score=None,
            keeps=0,
            verdict=VERDICTS[False],
            stop_reason=stop,
            calls=self.calls.made,
            tokens=self.calls.tokens,
        )
        if not self.state:
            return outcome
        return dataclasses.replace(
            outcome,
            baseline=self.state.baseline,
            score=self.state.score,
            keeps=self.state.keeps,
            verdict=VERDICTS[self.state.improved],
            goal_met=self.state.goal_met,
            unmet=self.state.unmet,
        )


def climb(run: Run, judge: Judge, propose: Propose) -> Outcome:
    """Climb until something says stop, then give the final verdict. Raises RunFailed."""
    return run.climb(judge, propose)
