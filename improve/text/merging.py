"""An edit is its difference: what a replacement keeps of its quote is taken from the text."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence

from improve.text.differences import Stretch, unshared_stretches
from improve.text.loose import INTERCHANGEABLE, plain_form
from improve.text.patterns import LETTER, leading_space, trailing_space
from improve.text.spans import Span

TOKEN = r"""(?x)
      (?:[^\W\u3040-\u9fff]|[\u0300-\u036f\u00ad\u200b\u2060])+     # a word, with any accents
    | \.\.\. | -{2,3}                                               # as … and — are typed
    | \S
"""


class Tokens:
    """A text's words and marks. Gap n is what stands before token n."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.spans = [Span(*match.span()) for match in re.finditer(TOKEN, text)]
        self.written = [text[start:end] for start, end in self.spans]

    def __len__(self) -> int:
        return len(self.spans)

    def between(self, first: int, last: int) -> str:
        return self.text[self.spans[first].end : self.spans[last].start]

    def gap(self, index: int) -> str:
        return self.between(index - 1, index)

    def folded(self) -> list[str]:
        return [re.sub("-+", "-", "".join(map(plain_form, token))) for token in self.written]


def paired(old: Sequence[str], new: Sequence[str]) -> dict[int, int]:
    """For each new token, the old one that it keeps, or that it replaces one for one."""
    pairs: dict[int, int] = {}
    old_at = new_at = 0
    end = Stretch(len(old), len(old), len(new), len(new))
    for stretch in [*unshared_stretches(old, new), end]:
        is_even = stretch.old_end - stretch.old_start == stretch.new_end - stretch.new_start
        last = stretch.new_end if is_even else stretch.new_start
        pairs |= {index: index - new_at + old_at for index in range(new_at, last)}
        old_at, new_at = stretch.old_end, stretch.new_end
    return pairs


class Merge:
    """A passage, a sloppy quote of it, and a replacement for that quote."""

    def __init__(self, passage: str, quote: str, replacement: str) -> None:
        self.passage = Tokens(passage)
        self.quote = Tokens(quote)
        self.new = Tokens(replacement)
        self.in_passage = paired(self.passage.folded(), self.quote.folded())
        self.in_quote = paired(self.quote.written, self.new.written)
        self.spellings = self.misquoted_words()

    def misquoted_words(self) -> dict[str, str]:
        """The text's own spelling of each, for where the edit moves it."""
        own = set(self.passage.written)
        spellings = {}
        for quoted, found in self.in_passage.items():
            wrong = self.quote.written[quoted]
            right = self.passage.written[found]
            is_another_word = wrong.lower() == right.lower() or wrong.lower() in INTERCHANGEABLE
            if wrong.isalpha() and wrong not in own and not is_another_word:
                spellings[wrong] = right
        return spellings

    def token(self, index: int) -> str:
        """Empty for a word that only the quote made up."""
        written = self.new.written[index]
        quoted = self.in_quote.get(index)
        if quoted is None or self.quote.written[quoted] != written:
            return self.spellings.get(written, written)
        found = self.in_passage.get(quoted)
        return "" if found is None else self.passage.written[found]

    def own_gap(self, quoted: int) -> str | None:
        """What the text has in the place of one of the quote's gaps, with any words left out."""
        if quoted not in self.in_passage or quoted - 1 not in self.in_passage:
            return None
        return self.passage.between(self.in_passage[quoted - 1], self.in_passage[quoted])

    def keeps(self, index: int) -> bool:
        quoted = self.in_quote.get(index)
        return quoted is not None and self.quote.written[quoted] == self.new.written[index]

    def suits(self, own: str, index: int) -> bool:
        """Whether the text's own gap belongs before a token of the replacement."""
        are_kept = self.keeps(index - 1) and self.keeps(index)
        if are_kept and self.in_quote[index] == self.in_quote[index - 1] + 1:
            return True
        is_space = own.isspace() or ("\n" in own and not LETTER.search(own))
        has_its_marks = any(token in own for token in self.new.written[index - 1 : index + 1])
        return is_space and bool(self.new.gap(index)) and not has_its_marks

    def gaps(self) -> list[str]:
        """The replacement's gaps, each as the text has it where it is as the quote has it."""
        gaps = ["", *(self.new.gap(index) for index in range(1, len(self.new)))]
        kept = [(-1, -1), *sorted(self.in_quote.items()), (len(self.new), len(self.quote))]
        for (left, quoted_left), (right, quoted_right) in itertools.pairwise(kept):
            # The gaps at the two ends of a change. A cut or an insertion has one on one side.
            ends = [(right, quoted_right), (left + 1, quoted_left + 1)]
            if self.new.written[left : left + 1] in (["."], ["!"], ["?"]):
                ends.reverse()  # a new sentence goes after a break, and other words before it
            used: set[int] = set()
            for index, quoted in ends:
                own = self.own_gap(quoted)
                if own is None or not 0 < index < len(gaps) or quoted in used:
                    continue
                is_as_quoted = self.new.gap(index) == self.quote.gap(quoted)
                loses_a_break = right == left + 1 and used and "\n" in gaps[index]
                if is_as_quoted and not loses_a_break and self.suits(own, index):
                    gaps[index] = own
                    used.add(quoted)
        return gaps


def merged(passage: str, quote: str, replacement: str) -> str:
    """The passage, with only the changes that turn the quote into the replacement."""
    if not replacement.strip():
        return replacement
    merge = Merge(passage, quote, replacement)
    tokens = [merge.token(index) for index in range(len(merge.new))]
    words = "".join(gap + token for gap, token in zip(merge.gaps(), tokens, strict=True) if token)
    return leading_space(replacement) + words.lstrip() + trailing_space(replacement)
