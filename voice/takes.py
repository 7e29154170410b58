"""Takes: numbered renders of a delivery.

Each is made once, checked and kept, within a cap on the characters that are sent.
"""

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
TRIAL = 0
GATE = (1, 2, 3)
FINAL = (4, 5, 6)


class Takes:
    """The takes of one script.

    `folder` is called only once a take is wanted, since a run has none until its input is checked.
    """

    def __init__(
        self, speaker: Speaker, words: str, folder: Callable[[], Path], calls: Calls
    ) -> None:
        self.speaker = speaker
        self.words = words
        self.folder = folder
        self.calls = calls
        self.cap = math.inf  # the most characters to send
        self.spent = 0  # characters sent so far
        self.longest = 0  # characters in the longest take so far
        self.held_back = 0  # takes that the cap must leave for the final verdict
        self.lock = threading.Lock()

    def size(self, delivery: Delivery) -> int:
        """The characters in one take. Raises Refused for other words, or too many for the model."""
        size = self.speaker.characters(delivery, delivery.spoken(self.words))
        limit = delivery.spec.limit
        if size > limit:
            raise Refused(
                f"the text has {size:,} characters, and {delivery.model} takes {limit:,}; split it"
            )
        return size

    def path(self, delivery: Delivery, number: int) -> Path:
        """Where a take is kept. Deliveries that the engine cannot tell apart share their takes."""
        # Levers that the model lacks stay in the key, or the takes of stored runs would be lost.
        levers = {
            name: float(delivery.levers.get(name, lever.default))
            for name, lever in delivery.spec.accepted.items()
        }
        key = digest([FORMAT, delivery.model, delivery.voice, levers, delivery.spoken(self.words)])
        return self.folder() / f"{key}-{number}{self.speaker.suffix}"

    def get(self, delivery: Delivery, number: int) -> bytes:
        """A take, rendered unless a sound one is kept. Raises Unjudged, Spent or RunFailed."""
        path = self.path(delivery, number)
        size = self.size(delivery)

        def send() -> str:
            data = self.render(delivery, size, final=number in FINAL)
            path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(path, data)
            return path.name  # the journal holds text, so it gets the name in place of the audio

        with suppress(BadReply):
            return self.read(path)
        return self.calls.make(path.name, send, lambda name: self.read(path))

    def several(self, delivery: Delivery, numbers: Iterable[int]) -> list[bytes]:
        """Get these takes at the same time."""
        return parallel([partial(self.get, delivery, number) for number in numbers])

    def exhibit(self, delivery: Delivery) -> Path | None:
        """The take to play to the user: the last stage's first, and never the best of several."""
        for number in (FINAL[0], GATE[0], TRIAL):
            path = self.path(delivery, number)
            if path.exists():
                return path
        return None

    def read(self, path: Path) -> bytes:
        """A kept take. Raises BadReply where it is missing or damaged."""
        data = path.read_bytes() if path.exists() else b""
        audio.check(data, script.count_words(self.words))
        return data

    def render(self, delivery: Delivery, size: int, final: bool) -> bytes:
        """Pay for one try. Raises Spent, BadReply for unsound audio, or what the speaker raises."""
        self.charge(size, final)
        try:
            data = self.speaker.render(delivery, delivery.spoken(self.words))
        except Busy as error:
            if error.limited:  # turned away, so not billed. Any other failure may have been.
                with self.lock:
                    self.spent -= size
            raise
        audio.check(data, script.count_words(self.words))
        return data

    def charge(self, size: int, final: bool) -> None:
        """Count a take, or raise Spent. Only the final verdict may use what is held back."""
        with self.lock:
            longest = max(self.longest, size)
            reserve = 0 if final else self.held_back * longest
            if self.spent + size + reserve > self.cap:
                raise Spent("max-characters")
            self.spent += size
            self.longest = longest
