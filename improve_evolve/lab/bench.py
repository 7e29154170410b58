"""What every benchmark needs: a quiet loop, every core, and a line of progress."""

import importlib.util
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TypeVar

from improve import InputError, parallel

T = TypeVar("T")


@contextmanager
def bench() -> Iterator[None]:
    """Check that attempts can be made here, and silence the loop's own account of each."""
    if not importlib.util.find_spec("pytest"):
        raise InputError(
            "The benchmarks run pytest, which is not installed beside this tool. "
            "Run: pip install pytest"
        )
    with open(os.devnull, "w", encoding="utf-8") as nowhere, redirect_stdout(nowhere):
        yield


def cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def on_every_core(jobs: Iterable[Callable[[], T]]) -> list[T]:
    return parallel(list(jobs), cores())


def progress(text: str) -> None:
    """Print a line in one write, so that those of two threads do not mix."""
    print(text + "\n", end="", file=sys.stderr, flush=True)
