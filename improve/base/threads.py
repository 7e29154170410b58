"""Jobs on threads, which Ctrl-C and deadlines can cancel."""

from __future__ import annotations

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from improve.base.vocabulary import T

WIND_DOWN = 0.4  # seconds; enough for cancelled jobs to end their processes


class Cancelled(BaseException):
    """Unwinds a job whose result nobody is waiting for any more."""


# One event for each `parallel` call that this thread works for. It is set when that call is over.
CANCELS: ContextVar[tuple[threading.Event, ...]] = ContextVar("cancels", default=())


def stop_if_cancelled() -> None:
    if any(event.is_set() for event in CANCELS.get()):
        raise Cancelled


def pause(seconds: float) -> None:
    """Sleep, unless the `parallel` call that this thread works for is cancelled."""
    end = time.monotonic() + seconds
    while True:
        stop_if_cancelled()
        left = end - time.monotonic()
        if left <= 0:
            return
        time.sleep(min(left, 0.05))


def parallel(jobs: Sequence[Callable[[], T]], workers: int = 32) -> list[T]:
    """Run jobs on threads and return their results in order. The first exception cancels the rest.

    concurrent.futures would wait at exit for a thread that is stuck in an HTTP call, and Ctrl-C
    must not.
    """
    if workers == 1 or len(jobs) <= 1:
        return [job() for job in jobs]
    queue = enumerate(jobs)
    done = threading.Event()
    cancels = (*CANCELS.get(), done)
    results: dict[int, T] = {}
    errors: list[BaseException] = []

    def work() -> None:
        CANCELS.set(cancels)
        try:
            for index, job in queue:
                stop_if_cancelled()
                results[index] = job()
        except BaseException as error:
            errors.append(error)
        if errors or len(results) == len(jobs):
            done.set()

    run_threads(work, min(workers, len(jobs)), done)
    if errors:
        raise errors[0]
    return [results[index] for index in range(len(jobs))]


def under_deadline(job: Callable[[], T], seconds: float) -> T:
    """Run a job on a thread. Past the deadline, cancel it and raise TimeoutError."""
    done = threading.Event()
    cancels = (*CANCELS.get(), done)
    results: list[T] = []
    errors: list[BaseException] = []

    def work() -> None:
        CANCELS.set(cancels)
        try:
            results.append(job())
        except BaseException as error:
            errors.append(error)
        done.set()

    run_threads(work, 1, done, seconds)
    if errors:
        raise errors[0]
    return results[0]


def run_threads(
    work: Callable[[], None], count: int, done: threading.Event, seconds: float = math.inf
) -> None:
    """Run `work` on so many threads, until `done` is set or this thread is interrupted."""
    threads = [threading.Thread(target=work, daemon=True) for _ in range(count)]
    start = time.monotonic()
    try:
        for thread in threads:
            thread.start()
        while not done.wait(0.1):
            stop_if_cancelled()
            if time.monotonic() - start > seconds:
                raise TimeoutError
    finally:
        done.set()
        deadline = time.monotonic() + WIND_DOWN
        for thread in threads:
            if thread.is_alive():
                thread.join(max(0, deadline - time.monotonic()))


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C and SIGTERM until the block is left, so that its writes are all made."""
    if threading.current_thread() is not threading.main_thread():  # which alone gets signals
        yield
        return
    put_off: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: put_off.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler or signal.SIG_DFL)  # None where Python did not set it
        if put_off:
            signal.raise_signal(put_off[0])
