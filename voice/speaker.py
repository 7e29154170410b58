"""What a speech engine provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from .delivery import Delivery


class Speaker(ABC):
    """An engine must provide `render`. The other methods are optional."""

    suffix = ".wav"  # of the clips that it renders
    paid = False  # whether it bills by the character

    def prepare(self, voices: Sequence[str], say: Callable[[str], None]) -> None:  # noqa: B027
        """Get these voices ready. Raises InputError for one that cannot be had."""

    def close(self) -> None:  # noqa: B027
        """Wait for work that must not be cut off by the end of the process."""

    def characters(self, delivery: Delivery, text: str) -> int:
        """The length of a marked text as the engine receives it."""
        return len(text)

    @abstractmethod
    def render(self, delivery: Delivery, text: str) -> bytes:
        """Say a marked text once.

        Raises Busy or BadReply where another try may do, and otherwise Unjudged or RunFailed.
        """
