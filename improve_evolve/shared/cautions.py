"""What the author should know of a repair by search, before merging it."""

from .records import Measured
from .results import PASSED, Results
from .wording import counted, first_of


def cautions(measured: Measured, results: Results) -> list[str]:
    """Whole sentences, for a source on which the tests have these results."""
    sentences = []
    if left := [test for test in measured.get("unmended", ()) if results.get(test) != PASSED]:
        sentences.append(
            f"This is a partial repair: of the same function's tests, it leaves {first_of(left)} "
            "failing."
        )
    if rival := measured.get("rival"):
        standing = "is as plausible" if rival["tie"] else "is less plausible"
        sentences.append(
            f"The tests do not settle this repair: `{rival['line']}` passes them too, and "
            f"{standing}. Add a test of {rival['call']}, which {rival['ours']} now, and "
            f"{rival['theirs']} with that edit."
        )
    if others := measured.get("uncompared"):
        sentences.append(
            f"The tests may not settle this repair: they also pass with {counted(others, 'edit')} "
            "besides, and none of their calls could be copied to compare the edits."
        )
    return sentences


def is_tie(measured: Measured) -> bool:
    """Whether an edit that behaves otherwise had as good a claim as the one that was chosen."""
    return "rival" in measured and measured["rival"]["tie"]
