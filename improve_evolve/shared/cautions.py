"""What the author should know of a patch by search, before merging it."""

from .records import Measured, Support
from .results import PASSED, Results
from .wording import counted, first_of

UNSETTLED = "The tests do not settle this patch"


def cautions(measured: Measured, results: Results) -> list[str]:
    """Whole sentences, for a source on which the tests have these results."""
    sentences = []
    if left := still_failing(measured, results):
        sentences.append(
            f"This is a partial repair: of the same function's tests, it leaves {first_of(left)} "
            "failing."
        )
    if rival := measured.get("rival"):
        opening = UNSETTLED if rival["tie"] else "This patch has a less plausible rival"
        sentences.append(
            f"{opening}: `{rival['line']}` passes too. Add a test of {rival['call']}, "
            f"which {rival['ours']} now, and {rival['theirs']} with that edit."
        )
    if line := measured.get("stand_in"):
        sentences.append(f"{UNSETTLED}: `{line}` passes too. Add a test that fails with that edit.")
    if support := measured.get("support"):
        sentences.append(f"{UNSETTLED}: {too_few(support)}")
    if others := measured.get("uncompared"):
        sentences.append(
            f"{UNSETTLED}: they also pass with {counted(others, 'edit')} besides, "
            "and none of their calls could be copied to compare the edits."
        )
    return sentences


def too_few(support: Support) -> str:
    text = f"it puts only {counted(support['calls'], 'tested call')} right, which may be chance."
    if "needed" not in support:
        return f"{text} Add more examples, with varied results."
    text += f" Add {support['needed'] - support['calls']} more that failed before"
    if "next" in support:
        text += f", such as {support['next']}"
    return f"{text}."


def still_failing(measured: Measured, results: Results) -> list[str]:
    return [test for test in measured.get("unmended", ()) if results.get(test) != PASSED]


def is_settled(measured: Measured, results: Results) -> bool:
    """Whether the tests give good reason to think that this patch is the right one."""
    if "rival" in measured and measured["rival"]["tie"]:
        return False
    has_doubt = any(doubt in measured for doubt in ("stand_in", "support", "uncompared"))
    return not has_doubt and not still_failing(measured, results)
