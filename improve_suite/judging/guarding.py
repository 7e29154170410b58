"""The guards of `improve`, together with those that only a suite needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from improve import Files, Flag, Guards, Judge

Guard = Callable[[Files, Files], None]  # given the champion and a candidate; raises Refused


@dataclass(frozen=True)
class Guarding:
    common: Guards
    own: Sequence[Guard] = ()


class Guarded(Judge):
    """A judge that refuses and flags what its guards do."""

    guards: Guarding | None = None

    def guard(self, champion: Files, candidate: Files) -> None:
        if self.guards:
            for guard in self.guards.own:
                guard(champion, candidate)
            self.guards.common(champion, candidate)  # last, since --check is slow

    def flags(self, champion: Files, candidate: Files) -> Sequence[Flag]:
        if not self.guards:
            return ()
        flags = self.guards.common.flags(champion, candidate)
        # A new "do not" is the usual way to mend a prompt, and the cases have tested it.
        return [flag for flag in flags if flag.warning != "adds a negation"]
