"""Every error that is expected, by what it does to a run."""

from __future__ import annotations


class InputError(Exception):
    """Bad usage or input. The message names the cause and the remedy; the exit status is 2."""


class RunFailed(Exception):
    """The run cannot go on until something is mended. It can be resumed; the exit status is 1."""


class Refused(Exception):
    """A candidate is turned away, for a reason that the mutator can learn from."""


class EditError(Refused):
    """An edit did not land in exactly one place."""


class Beaten(Exception):
    """A candidate lost before it had a whole score. That is a discard, and no crash."""


class Unjudged(Exception):
    """A call failed for good. It gives no score and casts no vote, and the climb goes on."""


class Outage(Unjudged):
    """A call failed for want of a service: no answer, a timeout, a rate limit or a proxy's page.

    That says nothing about the candidate, so it uses up no iteration.
    """


class Spent(Exception):
    """A budget ran out. The message is the stop reason: its flag's name, such as "max-calls"."""


class BadReply(Exception):
    """A reply was empty, cut, blocked or malformed. It is asked for again."""


class Busy(Exception):
    """A passing fault or a rate limit, with the wait that the service asked for, if any."""

    def __init__(self, message: str, wait: float | None = None, limited: bool = False) -> None:
        super().__init__(message)
        self.wait = wait
        self.limited = limited


class NoCompletion(Busy):
    """A 200 that no model wrote, such as a proxy's page. It is an outage, and no fault of ours."""


class Rejected(RunFailed):
    """The service will not take this request, though it may take another."""
