"""A run whose ledger lives in memory, so that thousands of seeded climbs take minutes."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import improve


def save_in_memory(ledger: improve.Ledger, state: improve.State, *_: Any, **__: Any) -> None:
    ledger.saved = state


def in_order(jobs: Sequence[Callable[[], Any]], *_: Any) -> list[Any]:
    """Stands in for `parallel`, so that a seed gives the same run each time."""
    return [job() for job in jobs]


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
            mock.patch.object(improve.Repository, "commit", lambda *_: "commit"),
            mock.patch.object(improve.Repository, "resolve", lambda *_: ""),
            mock.patch.object(improve.Ledger, "save", save_in_memory),
            mock.patch.object(improve.Journal, "record", lambda *_: None),
            mock.patch.object(improve.Console, "write", lambda *_: None),
            mock.patch.object(improve, "parallel", in_order),
        ):
            yield run


def forget(run: improve.Run) -> None:
    """Have the next climb start from the baseline."""
    run._ledger.saved = None
    vars(run.memory).update(vars(improve.Memory()))
