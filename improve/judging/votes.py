"""Votes, how many it takes to win, and what the author must know of a winner."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NotRequired, TypedDict

from improve.base.errors import Unjudged
from improve.base.safe_text import brief
from improve.base.vocabulary import Flag, Verdict

# One vote, as the state and the events log hold it.
Vote = TypedDict(
    "Vote",
    {
        "sweep": int,
        "challenger": NotRequired[str],  # the letter that it was shown under
        "for": str | None,  # "challenger", "champion" or "tie"; None where the call failed
        "margin": NotRequired[float],  # the embedded model's log-odds
        "reason": str,
        "unsupported": NotRequired[list[str]],  # the challenger's claims that nothing supports
        "lost": NotRequired[list[str]],  # what the author would miss in the challenger
        "cut": NotRequired[list[str]],  # what it leaves out because the goal asks for that
        "reversed": NotRequired[bool],  # whether it says the opposite, if the judge answered
    },
)

# A bar gives the wins that it takes with no vote against, with one against, and so on. A tie, or
# more votes against than it lists, is a loss.
Bar = Sequence[int]
ONE_SWEEP: Bar = (2,)
# A judge that guesses clears this in 7.8% of tries, and one that is right on 90% of votes in 85%.
CAREFUL: Bar = (4, 7)
# For the final verdict, by steadiness. A guess clears the last of these in 1.1% of runs.
AFTER_A_SLIP = (11, 12, 15, 18)
VERDICT_BARS: Mapping[str, Bar] = {
    "steady": (2, *AFTER_A_SLIP),
    "untested": (4, *AFTER_A_SLIP),
    "doubtful": (4, *AFTER_A_SLIP),
    "unsteady": (8, *AFTER_A_SLIP),
}
STEADY_SWEEPS = 4  # that must agree with their mirror images, which a guess does once in 16 tries
RARE = 8  # a steady judge contradicts itself in no more than one sweep of so many
# These flags only warn of a cut, so they say nothing new where the goal asks for it.
FLAGS_OF_A_CUT = ("rename", "deletion", "dropped-link")


@dataclass(frozen=True)
class Ruling(Verdict):
    """The verdict on one edit, with what the author must know of it."""

    held: bool = False  # it won, but is left to the author; `keep` is false, and `reason` says why
    cuts: Sequence[str] = ()  # the facts that it leaves out because the goal asks for that
    warnings: Sequence[str] = ()


def read_vote(reply: Mapping[str, Any], sweep: int, letter: str) -> Vote:
    """What a reply says of the challenger, which was shown under that letter."""
    sides = {letter: "challenger", "tie": "tie"}
    vote: Vote = {
        "sweep": sweep,
        "challenger": letter,
        "for": sides.get(reply["winner"], "champion"),
        "reason": reply["reason"],
        "unsupported": reply[f"unsupported_{letter.lower()}"],
        "lost": reply[f"lost_{letter.lower()}"],
    }
    if cut := reply[f"cut_{letter.lower()}"]:
        vote["cut"] = cut
    if reply["reversed"] != "unsure":
        vote["reversed"] = reply["reversed"] == "yes"
    return vote


def mirror_tally(votes: Sequence[Vote]) -> list[int]:
    """Of some sweeps, how many chose the same version in both orders, and how many did not."""
    sweeps = [{a["for"], b["for"]} for a, b in zip(votes[::2], votes[1::2], strict=True)]
    agreed = sweeps.count({"challenger"}) + sweeps.count({"champion"})
    return [agreed, sweeps.count({"challenger", "champion"})]


def steadiness(tallies: Collection[Sequence[int]]) -> str:
    """What a judge's sweeps so far show it to be, as a key of VERDICT_BARS."""
    agreed = sum(tally[0] for tally in tallies)
    contradicted = sum(tally[1] for tally in tallies)
    if contradicted * RARE <= agreed + contradicted:
        return "steady" if agreed >= STEADY_SWEEPS else "untested"
    return "unsteady" if contradicted > 1 else "doubtful"  # one pair may just be close


def wins_missing(votes: Sequence[Vote], bar: Bar) -> int | None:
    """How many more wins would clear the bar. None where it can no longer be cleared."""
    sides = [vote["for"] for vote in votes]
    against = sides.count("champion")
    if "tie" in sides or against >= len(bar) or unsupported_claim(votes):
        return None
    if against > sides.count("challenger") + sides.count(None):
        return None
    return max(0, bar[against] - sides.count("challenger"))


def needs_more(votes: Sequence[Vote], bar: Bar) -> bool:
    return bool(wins_missing(votes, bar)) and all(vote["for"] for vote in votes)


def unsupported_claim(votes: Sequence[Vote]) -> str:
    """The reason to refuse a challenger in which any vote found one; else empty."""
    for vote in votes:
        for claim in vote.get("unsupported", []):
            if claim.strip():
                return f"makes a claim that the sources do not support: {brief(claim)}"
    return ""


def listed(votes: Sequence[Mapping[str, Any]], kind: str) -> list[str]:
    """The longest list of this kind in any vote. The others say much the same in other words."""
    lists = [[brief(fact) for fact in vote.get(kind, []) if fact.strip()] for vote in votes]
    return max(lists, key=len, default=[])


def lost_facts(votes: Sequence[Mapping[str, Any]]) -> list[str]:
    return listed(votes, "lost")


def count_votes(votes: Sequence[Vote], bar: Bar = (1,)) -> Verdict:
    """By default a keep needs every vote. Raises Unjudged if one that would count is missing."""
    if claim := unsupported_claim(votes):
        return Verdict(False, claim, votes)
    missing = wins_missing(votes, bar)
    failed = [vote for vote in votes if vote["for"] is None]
    if failed and missing is not None:
        raise Unjudged(failed[0]["reason"])
    won = [vote for vote in votes if vote["for"] == "challenger"]
    against = [vote for vote in votes if vote["for"] in ("champion", "tie")]
    deciding = (won if missing == 0 else against or votes)[0]
    reason = f"won {len(won)} of {len(votes)} votes: {brief(deciding['reason'], 300)}"
    return Verdict(missing == 0, reason.removesuffix(": "), votes)


def with_doubts(
    verdict: Verdict, votes: Sequence[Vote], flags: Sequence[Flag], may_cut: bool
) -> Ruling:
    """A winner is held where the author might object to it."""
    if not verdict.keep:
        return Ruling(False, verdict.reason, votes)
    lost = lost_facts(votes)
    cuts = listed(votes, "cut")
    if not may_cut:
        lost, cuts = lost or cuts, []
    reversals = {vote.get("reversed") for vote in votes}
    doubts = [f"loses or changes {'; '.join(lost)}"] if lost else []
    if True in reversals:
        doubts.append("reverses the meaning")
    elif reversals != {False} and any(flag.guard == "negation" for flag in flags):
        doubts.append("changes a negation, and the judge did not say that the meaning stays")

    answered = ("negation", *FLAGS_OF_A_CUT) if cuts else ("negation",)
    warnings = [flag.warning for flag in flags if flag.guard not in answered]
    if doubts or any(flag.holds and flag.guard not in answered for flag in flags):
        reason = ", and ".join([*doubts, *warnings])
        return Ruling(False, reason, votes, held=True, cuts=cuts)
    return Ruling(True, verdict.reason, votes, cuts=cuts, warnings=warnings)
