"""Calling the user's functions: under a deadline, and with an outage told apart from a failure."""

import signal
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from improve import InputError, Unjudged, under_deadline
from improve_suite.grading.checks import Check

T = TypeVar("T")

WAITS = (0.5, 2)  # seconds before the second try and the third
ONE_AT_A_TIME = threading.Lock()  # assertions are written for one thread
# Classes are known by name, so that none of these libraries need be installed.
OUTAGES = {
    "Unjudged",
    "ConnectionError",  # Python's, and that of requests
    "TimeoutError",  # Python's, and that of urllib3
    "gaierror",  # a host's name did not resolve
    "IncompleteRead",  # http.client
    "Timeout",  # requests
    "ChunkedEncodingError",  # requests
    "TransportError",  # httpx
    "APIConnectionError",  # openai and anthropic
    "ClientConnectionError",  # aiohttp
}
BUSY_STATUSES = (408, 429, *range(500, 600))


class Overdue(BaseException):
    """The deadline has passed. It is no Exception, so that the user's code does not catch it."""


def call_alone(name: str, job: Callable[[], Check], seconds: float) -> Check:
    """`call`, with no other such job running."""
    with ONE_AT_A_TIME:
        return call(name, job, seconds)


def call(name: str, job: Callable[[], Check], seconds: float) -> Check:
    """What the job found, which is no credit where it raises.

    Raises Unjudged where it outlasts its deadline, or meets an outage on every try.
    """
    waits = list(WAITS)
    while True:
        try:
            found = in_time(lambda: attempt(job), seconds)
        except Overdue:
            raise Unjudged(f"{name} took longer than its timeout of {seconds:g} s") from None
        if isinstance(found, Check):
            return found
        cause = f"{type(found).__name__}: {found}".removesuffix(": ")
        if not is_outage(found):
            return Check(0, error=f"{name} raised {cause}")
        if not waits:
            raise Unjudged(f"{name} could not judge ({cause})") from found
        time.sleep(waits.pop(0))


def attempt(job: Callable[[], Check]) -> Check | BaseException:
    try:
        return job()
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        return error


def in_time(job: Callable[[], T], seconds: float) -> T:
    """Raises Overdue. On the main thread the job stays there, as an SQLite connection needs."""
    if threading.current_thread() is not threading.main_thread() or os_has_no_alarm():
        try:
            return under_deadline(job, seconds)
        except TimeoutError:
            raise Overdue from None

    def ring(*_: object) -> None:
        raise Overdue

    handler = signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, min(seconds, threading.TIMEOUT_MAX))
    try:
        return job()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)


def os_has_no_alarm() -> bool:
    return not hasattr(signal, "setitimer")


def is_outage(error: BaseException) -> bool:
    """Whether an error, or its cause, says that a service was out of reach or busy."""
    if any(kind.__name__ in OUTAGES for kind in type(error).__mro__):
        return True
    for holder in (error, getattr(error, "response", None)):
        if any(getattr(holder, name, None) in BUSY_STATUSES for name in ("status_code", "status")):
            return True
    if isinstance(getattr(error, "reason", None), OSError):  # urllib's URLError
        return True
    cause = error.__cause__
    return cause is not None and cause is not error and is_outage(cause)
