"""A sentence beside a rewrite of it, so that each difference can be weighed and undone."""

from __future__ import annotations

import re
import string
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from improve.text.differences import Stretch, differing_stretches, one_by_one

CONTRACTIONS = {"can't": "can not", "cannot": "can not", "won't": "will not", "n't": " not"}
CONTRACTIONS |= {"'re": " are", "'m": " am", "'ve": " have", "'ll": " will", "'d": " would"}
AMERICAN_FOR_BRITISH = {
    r"(?<=\w{3})our": "or",
    r"(?<=\w{3}[iy])s(?=e|ing|ation)": "z",
    r"(?<=\w{2}[tb])re(?=s?\b)": "er",
    r"(?<=\w{3}e)ll(?=ed|ing|er)": "l",
    r"(?<=[cf])ence": "ense",
    r"(?<=og)ue\b|(?<=gram)me|(?<=judg)e(?=ment)": "",
}


def bare(word: str) -> str:
    return word.strip(string.punctuation).lower()


@dataclass(frozen=True)
class Rewrite:
    old: str
    new: str

    @cached_property
    def stretches(self) -> list[Stretch]:
        """Where the two differ, in words."""
        return differing_stretches(self.old.split(), self.new.split())

    @property
    def swaps(self) -> list[Stretch]:
        """The stretches, a word at a time where one has as many words after as before."""
        return [swap for stretch in self.stretches for swap in one_by_one(stretch)]

    def cut(self, stretch: Stretch) -> str:
        return " ".join(self.old.split()[stretch.old_start : stretch.old_end])

    def put(self, stretch: Stretch) -> str:
        return " ".join(self.new.split()[stretch.new_start : stretch.new_end])

    def dropped(self, stretch: Stretch) -> str:
        """What is cut, without the words at its ends that only change a capital or a comma."""
        cut = self.cut(stretch).split()
        put = set(map(bare, self.put(stretch).split()))
        gone = [at for at, word in enumerate(cut) if bare(word) not in put]
        return " ".join(cut[gone[0] : gone[-1] + 1]).strip(",.;:?!") if gone else ""

    def only_drops(self, stretch: Stretch) -> bool:
        cut = set(map(bare, self.cut(stretch).split()))
        return cut.issuperset(map(bare, self.put(stretch).split()))

    def without(self, stretches: Collection[Stretch]) -> Rewrite:
        """With the author's words back in these places."""
        new = self.new.split()
        for stretch in sorted(stretches, reverse=True):
            new[stretch.new_start : stretch.new_end] = self.cut(stretch).split()
        return Rewrite(self.old, " ".join(new))


def spelled_out(text: str) -> str:
    """The same for two texts that differ only in contractions, quotation marks or dashes."""
    text = text.translate(str.maketrans("‘’“”–—", "''\"\"--"))
    text = re.sub(r"(?i)\b(it|that|there|he|she|what)'s\b", r"\1 is", text)
    for short, full in CONTRACTIONS.items():
        text = text.replace(short, full)
    return text


def is_a_matter_of_style(old: str, new: str) -> bool:
    """Whether both are right, so that the choice is the author's."""
    american = old
    for british, replacement in AMERICAN_FOR_BRITISH.items():
        american = re.sub(british, replacement, american)
    return spelled_out(new) in (spelled_out(old), spelled_out(american))


def in_the_authors_style(sentence: str, reply: str) -> Rewrite:
    """A model's reply, with the author's contractions, national spellings and first letter."""

    def uncontracted(contraction: re.Match[str]) -> str:
        in_full = spelled_out(contraction[0])
        is_new = contraction[0] not in sentence and in_full in sentence
        return in_full if is_new else contraction[0]

    new = re.sub(r"\w+['’]\w+", uncontracted, reply)
    if not sentence.endswith((".", "?", "!")):  # a list item that is no whole sentence stays so
        new = new.rstrip(".,;:") + sentence[len(sentence.rstrip(",;:")) :]
    if sentence[0].islower() and not new.startswith("I "):  # it may be a name, such as "curl"
        new = new[:1].lower() + new[1:]
    rewrite = Rewrite(sentence, new)
    return rewrite.without(
        [at for at in rewrite.swaps if is_a_matter_of_style(rewrite.cut(at), rewrite.put(at))]
    )
