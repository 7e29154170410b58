"""When to have a service cache the opening of a prompt.

Writing to the cache costs a quarter more than a plain prompt, and reading costs a tenth. Calls that
start together cannot read what one of them writes. So an opening is cached only once it has proved
to be reused, and by one call.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from improve.base.safe_text import digest

PROVEN = 6  # answered calls with the same opening, which a run of about ten calls does not reach
LIFETIME = 280  # seconds; the service forgets an opening five minutes after its last use


@dataclass
class Opening:
    answered: int = 0
    last_used: float = 0
    is_being_written: bool = False
    is_cached: bool = False


class PromptCache:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.openings: dict[str, Opening] = {}

    @contextmanager
    def parts_to_cache(self, parts: Sequence[object]) -> Iterator[int]:
        """How many of a prompt's first parts to mark, for the call that is made in the block."""
        now = time.monotonic()
        with self.lock:
            known = self.openings.items()
            self.openings = {key: each for key, each in known if now - each.last_used < LIFETIME}
            keys = [digest(parts[:n]) for n in range(1, len(parts) + 1)]
            openings = [self.openings.setdefault(key, Opening()) for key in keys]
            count = 0
            for n, opening in enumerate(openings, 1):
                opening.last_used = now
                if opening.is_cached or (
                    opening.answered >= PROVEN and not opening.is_being_written
                ):
                    count = n
                if opening.is_being_written and not opening.is_cached:
                    break
            marked = openings[:count]
            for opening in marked:
                opening.is_being_written = True
        try:
            yield count
            with self.lock:
                for opening in openings:
                    opening.answered += 1
                if marked:
                    marked[-1].is_cached = True
        finally:
            for opening in marked:
                opening.is_being_written = False
