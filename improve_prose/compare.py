"""`improve-prose compare`: votes on two drafts, in both orders. It writes nothing."""

import argparse
import json
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from improve import (
    Guards,
    InputError,
    Judge,
    Project,
    RunFailed,
    Score,
    Spent,
    Unjudged,
    Version,
    novel,
    open_model,
    plain,
    read_text,
    rubric_judge,
)

from .rubrics import RubricSource
from .score import context_of, settings_for
from .text import show

SIDES = {"challenger": "new", "champion": "old", "tie": "tie"}


@dataclass(frozen=True)
class Vote:
    winner: str  # new, old or tie
    reason: str


@dataclass(frozen=True)
class Comparison:
    """The fields of --json."""

    winner: str  # new, old or neither
    votes: Sequence[Vote] = ()
    added: Sequence[str] = ()
    lost: Sequence[str] = ()
    calls: int = 0
    tokens: int = 0


def read_draft(path: str) -> str:
    text = read_text(path)
    if not text.strip():
        raise InputError(f"{path} is empty. Give two drafts.")
    return unicodedata.normalize("NFC", text)  # or an accent that is saved apart would be a change


def compare(args: argparse.Namespace) -> int:
    Project.find().fill_in(args)
    old = read_draft(args.old)
    new = read_draft(args.new)
    result = Comparison("neither") if old.split() == new.split() else vote_on(old, new, args)
    if args.json:
        print(json.dumps(asdict(result)))
    else:
        show(describe(result, plain(args.old), plain(args.new)))
    return 0


def vote_on(old: str, new: str, args: argparse.Namespace) -> Comparison:
    settings = settings_for(args)
    source = RubricSource.named(args.criteria, settings, saves=False)
    context = context_of(args)
    drafts = [Version({args.new: text}, Score(0)) for text in (old, new)]  # votes need no score
    with open_model(settings, "evaluator") as model:
        # From both and in no telling order, or the rubric would favour one.
        rubric = source.rubric(model, sorted([old, new]), args.goal)
        judge = rubric_judge(model, rubric, Guards(drafts[0].files, context=context), args.goal)
        cast = votes_of(judge, *drafts)
        votes = [Vote(SIDES[vote["for"]], plain(vote["reason"])) for vote in cast]
    winners = {vote.winner for vote in votes}
    return Comparison(
        winners.pop() if winners in ({"new"}, {"old"}) else "neither",
        votes,
        added=facts(cast, ["unsupported"], novel(new, f"{old}\n{context}")),
        lost=facts(cast, ["lost", "cut"], novel(old, new)),
        calls=model.calls.made,
        tokens=model.calls.tokens,
    )


def votes_of(judge: Judge, champion: Version, challenger: Version) -> Sequence[Mapping[str, Any]]:
    """Raises RunFailed unless every vote was cast, since a failed one is no tie."""
    try:
        votes = judge.conclude(champion, challenger).votes
    except Spent as spent:
        raise RunFailed(f"--{spent} cannot cover the votes. Raise it.") from spent
    except Unjudged as error:
        raise RunFailed(f"A vote failed: {error}. Run this again.") from error
    for vote in votes:
        if vote["for"] is None:
            raise RunFailed(f"A vote failed: {vote['reason']}. Run this again.")
    return votes


def facts(
    votes: Sequence[Mapping[str, Any]], kinds: Sequence[str], names: Sequence[str]
) -> list[str]:
    """Those that any vote lists, and then the numbers and names that none of them mentions."""
    listed = [plain(fact) for vote in votes for kind in kinds for fact in vote.get(kind, ())]
    by_words = {fact.casefold().rstrip("."): fact for fact in listed if fact}
    mentioned = "\n".join(by_words)
    return [
        *by_words.values(),
        *(plain(name) for name in names if name.casefold() not in mentioned),
    ]


def describe(result: Comparison, old: str, new: str) -> str:
    if not result.votes:
        return "Neither is better: the two drafts have the same words."
    names = {"old": old, "new": new, "tie": "tie"}
    tally = Counter(vote.winner for vote in result.votes)
    if result.winner == "neither":
        lines = [
            f"Neither is reliably better. Votes: {tally['old']} for {old}, "
            f"{tally['new']} for {new}, {tally['tie']} tied."
        ]
    else:
        lines = [f"{names[result.winner]} is better. It won every vote, in both orders."]
    lines += dict.fromkeys(f"  {names[vote.winner]}: {vote.reason}" for vote in result.votes)
    for title, found in (("Facts added in", result.added), ("Facts lost in", result.lost)):
        if found:
            lines += ["", f"{title} {new}:", *(f"  {fact}" for fact in found)]
    return "\n".join(lines)
