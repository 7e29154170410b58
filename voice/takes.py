"""Takes: numbered renders of a delivery. Each is made once, checked and kept, within a cap on characters."""

import math
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from improve import BadReply, Busy, Calls, Refused, Spent, digest, parallel, write_whole

from . import audio, script
from .delivery import FORMAT, Delivery
from .speaker import Speaker

# A take that won a contest may have been lucky, so each stage has takes of its own.
TRIAL, GATE, FINAL = 0, (1, 2, 3), (4, 5, 6)


class Takes:
    """`folder` is called only once a take is wanted, since a run has none until its input is checked."""

    def __init__(
        self, speaker: Speaker, words: str, folder: Callable[[], Path], calls: Calls, cap: float = math.inf
    ) -> None:
        self.speaker, self.words, self.folder, self.calls, self.cap = speaker, words, folder, calls, cap
        self.spent = self.longest = 0  # characters: sent in all, and in the longest take
        self.held_back = 0  # takes that the cap must leave for the final verdict
        self.lock = threading.Lock()

    def size(self, delivery: Delivery) -> int:
        """The characters in one take. Raises Refused for other words, or more than the model takes."""
        size, limit = self.speaker.characters(delivery, delivery.spoken(self.words)), delivery.spec.limit
        if size > limit:
            raise Refused(f"the text has {size:,} characters, and {delivery.model} takes {limit:,}; split it")
        return size

    def path(self, delivery: Delivery, number: int) -> Path:
        levers = {name: float(value) for name, value in delivery.levers.items()}
        key = digest([FORMAT, delivery.model, delivery.voice, levers, delivery.spoken(self.words)])
        return self.folder() / f"{key}-{number}{self.speaker.suffix}"

    def get(self, delivery: Delivery, number: int) -> bytes:
        """A take, rendered unless a sound one is kept. Raises Unjudged, Spent or RunFailed."""
        path, size = self.path(delivery, number), self.size(delivery)

        def send() -> str:
            self.charge(size, final=number in FINAL)
            try:
                data = self.speaker.render(delivery, delivery.spoken(self.words))
            except Busy as error:
                if error.limited:  # turned away, so not billed. Any other failure may have been.
                    with self.lock:
                        self.spent -= size
                raise
            audio.check(data, script.count_words(self.words))
            path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(path, data)
            return path.name

        def read(_: str = "") -> bytes:
            audio.check(data := path.read_bytes() if path.exists() else b"", script.count_words(self.words))
            return data

        with suppress(BadReply):
            return read()
        return self.calls.make(path.name, send, read)

    def several(self, wanted: Iterable[tuple[Delivery, int]]) -> list[bytes]:
        return parallel([partial(self.get, *take) for take in wanted])

    def charge(self, size: int, final: bool) -> None:
        with self.lock:
            longest = max(self.longest, size)
            if self.spent + size + (0 if final else self.held_back * longest) > self.cap:
                raise Spent("max-characters")
            self.spent, self.longest = self.spent + size, longest

    def exhibit(self, delivery: Delivery) -> Path | None:
        """The take to play to the user: the verdict's first where there is one, and never the best of several."""
        paths = (self.path(delivery, number) for number in (FINAL[0], GATE[0], TRIAL))
        return next((path for path in paths if path.exists()), None)
