"""Makes patches for a user's project, by search or by asking a model, and reads their goals."""

from collections.abc import Callable, Sequence

from improve import Candidate, Version

# Takes the champion and the most candidates that are wanted, and adds a record for each it gives.
Proposer = Callable[[Version, int], Sequence[Candidate]]
