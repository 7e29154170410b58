"""What a speech engine provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from .delivery import Delivery


class Speaker(ABC):
    suffix = ".wav"
    paid = False

    def prepare(self, voices: Sequence[str], say: Callable[[str], None]) -> None:  # noqa: B027 - optional
        """Get these voices ready. Raises InputError for one that cannot be had."""

    def close(self) -> None:  # noqa: B027 - optional
        """Wait for work that must not be cut off by the end of the process."""

    def characters(self, delivery: Delivery, text: str) -> int:
        """The length of a marked text as the engine receives it."""
        return len(text)

    @abstractmethod
    def render(self, delivery: Delivery, text: str) -> bytes:
        """Say a marked text once. Raises Busy or BadReply where another try may do, else Unjudged or RunFailed."""
