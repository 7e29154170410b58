"""Whether a rewrite says what its sentence did: by rules, and then by two models."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TYPE_CHECKING

from improve.base.safe_text import brief
from improve.embedded.questions import is_filler
from improve.embedded.rewrite import Rewrite, bare
from improve.embedded.weights import Say, entailment_weights
from improve.models.model import Model
from improve.text.differences import Stretch, one_by_one
from improve.text.patterns import LINK, NEGATION, VARIABLE, novel

if TYPE_CHECKING:  # numpy is slow to import, and comes only with the `local` extra
    from improve.embedded.entailment import Entailment

FOLLOWS = 0.8  # the chance of entailment below which a claim may be new, or lost
SHORTEST_ASIDE = 5  # words; a phrase this long may go with its "not", if the models agree
LIKE_SPELLING = 0.7  # the share of letters that a misspelt word has in common with the right one
BARE_NEGATION = re.compile(r"(?i)\b(?:do|does|did|ca|wo|is|was|are|were|has|have|[cw]ould)nt\b")
SYMBOL = re.compile(r"[^\w\s.,;:?'’-]")
RUN_TOGETHER = re.compile(r"[^\W\d][.,][^\W\d]")  # "one.Two"


@lru_cache(maxsize=1)
def entailment_model(say: Say) -> Entailment:
    from improve.embedded.entailment import Entailment

    return Entailment(entailment_weights(say))


def negations(text: str) -> int:
    return len(NEGATION.findall(text)) + len(BARE_NEGATION.findall(text))


def changes_a_negation(rewrite: Rewrite) -> bool:
    if negations(rewrite.old) == negations(rewrite.new):
        return False
    asides = [
        stretch
        for stretch in rewrite.stretches
        if rewrite.only_drops(stretch) and len(rewrite.dropped(stretch).split()) >= SHORTEST_ASIDE
    ]
    return negations(rewrite.old) != negations(rewrite.without(asides).new)


def broken_rule(rewrite: Rewrite, source: str) -> str:
    """Why a change cannot be left to the models. Empty if it can."""
    old, new = rewrite.old, rewrite.new
    added = novel(new, source)
    if added:
        return f"brings in a number or name: {', '.join(added)}"
    fixed = VARIABLE.findall(old) + LINK.findall(old)
    lost = novel(old, new) + [text for text in fixed if text not in new]
    if lost:
        return f"loses a number, name or link: {', '.join(lost)}"
    if changes_a_negation(rewrite):
        return "adds or drops a negation"
    symbols = set(SYMBOL.findall(new)) - set(source)
    if symbols:
        return f"brings in a stray symbol: {' '.join(sorted(symbols))}"
    if len(RUN_TOGETHER.findall(new)) > len(RUN_TOGETHER.findall(old)):
        return "runs two sentences together"
    return ""


class Meaning:
    """The entailment model notices any loss, even of hype, so the language model has a say too."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.entailment = entailment_model(model.calls.say)

    def follows(self, premise: str, claim: str) -> bool:
        return self.entailment.chance(premise, claim) >= FOLLOWS

    def respellings(self, rewrite: Rewrite) -> list[Stretch]:
        """Where something that is no word gives way to one like it."""
        from rapidfuzz.distance import Indel

        found = []
        for swap in rewrite.swaps:
            cut, put = bare(rewrite.cut(swap)), bare(rewrite.put(swap))
            is_alike = cut != put and Indel.normalized_similarity(cut, put) >= LIKE_SPELLING
            if is_alike and cut.isalpha() and not self.entailment.knows(cut):
                found.append(swap)
        return found

    def respelled(self, rewrite: Rewrite) -> str:
        """The old sentence, with only its spelling mended."""
        return rewrite.without(set(rewrite.swaps) - set(self.respellings(rewrite))).new

    def losses(self, rewrite: Rewrite) -> list[Stretch]:
        """The stretches in which the old words said something more, and not as filler."""
        respellings = set(self.respellings(rewrite))
        lost = []
        for stretch in rewrite.stretches:
            fuller = rewrite.without(set(one_by_one(stretch)) - respellings).new
            dropped = rewrite.dropped(stretch)
            if not dropped or fuller == rewrite.new or self.follows(rewrite.new, fuller):
                continue
            if not is_filler(self.model, dropped, rewrite.old):
                lost.append(stretch)
        return lost

    def doubt_about(self, rewrite: Rewrite) -> str:
        """What a rewrite may lose or change. Empty where the models find nothing."""
        if not self.follows(self.respelled(rewrite), rewrite.new):
            return "the meaning, since it says more than the original did"
        return ", ".join(f'"{brief(rewrite.dropped(at), 60)}"' for at in self.losses(rewrite))
