"""A run whose ledger lives in memory, so that thousands of seeded climbs take minutes."""

import contextvars
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import improve
from improve.base.memory import Memory
from improve.models.calls import Journal
from improve.reporting.console import Console
from improve.store.branch import Branch
from improve.store.git import Repository
from improve.store.ledger import Ledger
from improve.store.state import State


def save_in_memory(ledger: Ledger, state: State, *_: Any, **__: Any) -> None:
    ledger.saved = state


def on_this_thread(work: Callable[[], None], *_: Any) -> None:
    """Runs parallel jobs in order, so that a seed gives the same run each time."""
    contextvars.copy_context().run(work)


@contextmanager
def memory_run(text: str, **flags: Any) -> Iterator[improve.Run]:
    """The real loop on this text, with nothing committed, saved or printed."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "init", "-q", folder], check=True)
        artifact = Path(folder, "text.txt")
        artifact.write_text(text)
        settings = improve.Settings("simulated", results=Path(folder, "results"), **flags)
        with (
            improve.Run(settings, [artifact]) as run,
            mock.patch.object(Branch, "commit", lambda _, __, changes: ["commit"] * len(changes)),
            mock.patch.object(Repository, "resolve", lambda *_: ""),
            mock.patch.object(Ledger, "save", save_in_memory),
            mock.patch.object(Ledger, "save_without_moving", save_in_memory),
            mock.patch.object(Journal, "record", lambda *_: None),
            mock.patch.object(Console, "write", lambda *_: None),
            mock.patch("improve.base.threads.run_threads", on_this_thread),
        ):
            yield run


def forget(run: improve.Run) -> None:
    """Have the next climb start from the baseline."""
    run._ledger.saved = None
    vars(run.memory).update(vars(Memory()))
