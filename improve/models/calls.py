"""Budgets, retries, and the journal of replies."""

from __future__ import annotations

import json
import math
import random
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from improve.base.errors import BadReply, Busy, NoCompletion, Outage, RunFailed, Spent, Unjudged
from improve.base.safe_text import brief, digest, redact
from improve.base.settings import Settings, run_file
from improve.base.threads import pause, stop_if_cancelled, under_deadline
from improve.base.vocabulary import T

JOURNAL_FORMAT = 1
TRIES = {"reply": 3, "fault": 5, "limit": 8}  # for each kind of failure, within one call
LONGEST_WAIT = 900  # seconds; a service that asks for more is better resumed later
RECOVERY = 10  # after a rate limit, so many good replies allow one more call at a time
GRACE = 5  # seconds that a call in flight gets after --max-minutes
SHORTEST_PATIENCE = 30  # seconds that a call of the final verdict gets under any --max-minutes


def failure_kind(error: BadReply | Busy) -> str:
    if isinstance(error, BadReply | NoCompletion):
        return "reply"
    if error.limited:
        return "limit"
    return "fault"


class Journal:
    """The replies of the step under way, kept so that an interrupted run does not pay twice.

    `step` gives the number of that step. It is no cache: each reply is replayed once.
    """

    def __init__(self, settings: Settings, step: Callable[[], int]) -> None:
        self.settings = settings
        self.step = step
        self.path = run_file(settings, "calls.jsonl")
        self.replies: dict[str, list[str]] = defaultdict(list)
        if self.path.exists():
            self.load()

    def load(self) -> None:
        for line in self.path.read_bytes().split(b"\n"):
            with suppress(ValueError):  # a line that a kill cut short
                version, step, key, text = json.loads(line)
                if version == JOURNAL_FORMAT and step == self.step():
                    self.replies[key].append(text)

    @property
    def paid_for(self) -> int:
        """How many replies are waiting to be replayed."""
        return sum(len(texts) for texts in self.replies.values())

    def replay(self, key: str) -> str | None:
        texts = self.replies.get(key)
        return texts.pop() if texts else None

    def record(self, key: str, text: str) -> None:
        self.settings.make_results()
        with self.path.open("a", encoding="utf-8") as file:
            # The line end comes first, since the line before may have been cut short.
            file.write("\n" + json.dumps([JOURNAL_FORMAT, self.step(), key, text]))

    def clear(self) -> None:
        self.replies.clear()
        self.path.unlink(missing_ok=True)


class Calls:
    """Every request goes through here to be counted, bounded, retried and journalled."""

    def __init__(self, settings: Settings, say: Callable[[str], None]) -> None:
        self.say = say
        self.step: Callable[[str], None] = lambda doing: None  # shows what is under way
        self.journal: Journal | None = None
        self.lock = threading.Condition()

        self.made = 0
        self.tokens = 0
        self.characters = 0
        self.outages = 0  # calls that ended in an Outage

        self.max_calls = settings.max_calls or math.inf
        max_seconds = 60 * (settings.max_minutes or math.inf)
        self.deadline = time.monotonic() + max_seconds
        # The final verdict lifts the deadline, but no call of it may take longer than the run.
        self.longest_call = max(max_seconds, SHORTEST_PATIENCE)
        self.reserve = 0  # calls held back for the final verdict

        self.workers = settings.workers
        self.bound = settings.workers  # calls allowed at a time; a rate limit lowers it
        self.flying = 0
        self.streak = 0  # good replies since the last rate limit
        self.not_before = 0.0

    def afford(self, calls: int = 1, at: float = 0) -> None:
        """Raise Spent unless so many more calls fit the budgets, now or at a later time."""
        if self.made + calls + self.reserve > self.max_calls:
            raise Spent("max-calls")
        if max(at, time.monotonic()) > self.deadline:
            raise Spent("max-minutes")

    @property
    def spare(self) -> float:
        """How many more calls the budget allows. Those that will be replayed cost nothing."""
        paid_for = self.journal.paid_for if self.journal else 0
        return self.max_calls - self.made - self.reserve + paid_for

    @contextmanager
    def holding_back(self, calls: int) -> Iterator[None]:
        """Keep so many more calls for later, while the block runs."""
        if self.journal:
            calls = max(0, calls - self.journal.paid_for)
        with self.lock:
            self.reserve += calls
        try:
            yield
        finally:
            with self.lock:
                self.reserve -= calls

    def count(self, tokens: object, characters: int) -> None:
        """Add to the totals. `tokens` is whatever the service sent, and counts if it is whole."""
        with self.lock:
            if isinstance(tokens, int):
                self.tokens += tokens
            self.characters += characters

    @contextmanager
    def slot(self) -> Iterator[None]:
        """Wait until one more call may be in flight, and count it. Raises Spent."""
        with self.lock:
            try:
                while self.flying >= self.bound or time.monotonic() < self.not_before:
                    self.afford(at=self.not_before)
                    self._wait()
                self.afford()
            except Spent:
                while self.flying:  # they are paid for, and the error would cancel them
                    self._wait()
                raise
            self.made += 1
            self.flying += 1
        try:
            yield
        finally:
            with self.lock:
                self.flying -= 1
                self.lock.notify_all()

    def _wait(self) -> None:
        self.lock.wait(0.05)
        stop_if_cancelled()

    def one_more(self) -> None:
        """Count a further request that `send` makes within its slot. Raises Spent."""
        with self.lock:
            self.afford()
            self.made += 1

    def in_time(self, request: Callable[[], T], seconds: float) -> T:
        """Give a request so long in all, however its reply trickles in. Raises Busy or Spent."""
        allowed = min(self.deadline + GRACE - time.monotonic(), self.longest_call)
        try:
            return under_deadline(request, min(seconds, allowed))
        except TimeoutError as error:
            if allowed < seconds:
                raise Spent("max-minutes") from error
            raise Busy(f"no whole reply came in {seconds:g} s") from error

    def make(self, request: object, send: Callable[[], str], parse: Callable[[str], T]) -> T:
        """Send until a reply parses. `request` is anything that identifies the call.

        `send` and `parse` raise Busy or BadReply. Where those persist, this raises Unjudged,
        which is an Outage if the last was Busy.
        """
        key = digest(request)
        replayed = self.journal.replay(key) if self.journal else None
        if replayed is not None:
            with suppress(BadReply):
                return parse(replayed)

        failures: Counter[str] = Counter()
        while True:
            try:
                with self.slot():
                    text = redact(send())
                value = parse(text)
            except (BadReply, Busy) as error:
                kind = failure_kind(error)
                failures[kind] += 1
                if failures[kind] >= TRIES[kind]:
                    raise self._given_up(error, failures.total()) from error
                if isinstance(error, Busy):
                    self.back_off(error, failures[kind])
            else:
                self._answered(key, text)
                return value

    def _given_up(self, error: BadReply | Busy, tries: int) -> Unjudged:
        message = f"{brief(str(error), 400)} ({tries} tries)"
        if isinstance(error, BadReply):
            return Unjudged(message)
        with self.lock:
            self.outages += 1
        return Outage(message)

    def _answered(self, key: str, text: str) -> None:
        with self.lock:
            if self.journal:
                self.journal.record(key, text)
            self.streak += 1
            if self.streak % RECOVERY == 0:
                self.bound = min(self.workers, self.bound + 1)

    def back_off(self, error: Busy, failures: int) -> None:
        """Wait as long as the service asked, or else longer after each failure."""
        wait = error.wait
        if wait is None:
            wait = 2 ** (failures - 1) * random.uniform(0.5, 1)
        if wait > LONGEST_WAIT:
            raise RunFailed(
                f"{error}. It asks for a wait of {wait / 60:.0f} minutes; run this again then."
            )
        until = time.monotonic() + wait
        self.afford(at=until)
        if error.limited:
            with self.lock:
                if time.monotonic() >= self.not_before:  # a burst of refusals counts once
                    self.bound = max(1, min(self.bound, self.flying + 1) // 2)
                    self.streak = 0
                    self.say(f"Rate limited: waiting {wait:.0f} s, then {self.bound} at a time.")
                self.not_before = max(self.not_before, until)
        pause(wait)
