"""Decoys: pairs with a known answer, by which every run tests its own judge."""

from __future__ import annotations

import itertools
import random
import re
from collections.abc import Callable, Sequence

from improve.base.errors import RunFailed
from improve.text.pages import PASSAGE_REACH, Page, Passage
from improve.text.patches import Patch, apply_patch, collide
from improve.text.spans import Span, Splice, splits_word

DECOYS = 3  # the most on a ballot; a judge that guesses passes such a sweep once in 64 tries
AUDIT = 6  # decoy votes that a judge must get right where it is given one pair at a time
WHOLE_SENTENCE = re.compile(r"[^\W\da-z_].*[.!?。]")  # and no fragment of a wrapped line or a table
FOUR_WORDS = re.compile(r"(?<!\S)(?=([^\W\d_]+) ([^\W\d_]+) ([^\W\d_]+) ([^\W\d_]+) )")
# Chinese and Japanese, and Thai, put no spaces between words.
FOUR_SYLLABLES = re.compile("(?=" + r"([\u3040-\u9fff\u0e01-\u0e5b]{2})" * 4 + ")")


class Unfit(RunFailed):
    """The judge misses decoys even one pair at a time, so its votes mean nothing."""


def scrambles(text: str) -> list[Splice]:
    """Each way to put four neighbouring words in an order that leaves none beside its own."""
    found = []
    for pattern, space in ((FOUR_WORDS, " "), (FOUR_SYLLABLES, "")):
        for match in pattern.finditer(text):
            first, second, third, fourth = match.groups()
            if len({first, second, third, fourth}) == 4:
                new = space.join([third, first, fourth, second])
                found.append(Splice(match.start(1), match.end(4), new))
    return found


def damaged(text: str, rng: random.Random) -> str:
    """A copy that is plainly worse in any language, and in code.

    Swapping two words is not enough: "is really" reads as well as "really is".
    """
    ways = scrambles(text)
    if ways:
        return apply_patch(text, [rng.choice(ways)])
    # With too few words to scramble, one is begun, broken off among brackets, and begun again.
    word = rng.choice(list(re.finditer(r"\w+", text)) or list(re.finditer(r"\S|\Z", text)))
    stutter = word[0][: (len(word[0]) + 1) // 2]
    return apply_patch(text, [Splice(word.start(), word.start(), f"{stutter})({stutter} ")])


def decoys_for(edits: int) -> int:
    """How many go on a ballot: one for every two edits, so that they never crowd it."""
    return max(1, min(DECOYS, edits // 2))


def untouched_parts(page: Page, sentence: Span, changes: Patch) -> list[Span]:
    """The runs of a sentence's words that stand in every version."""
    inside = sorted(change for change in changes if collide([change], [sentence]))
    starts = [sentence.start, *(change.end for change in inside)]
    ends = [*(change.start for change in inside), sentence.end]
    parts = []
    for start, end in zip(starts, ends, strict=True):
        words = re.search(r"(?s)\w.*", page.text[start:end])
        if words and scrambles(words[0]) and not splits_word(page.text, start):
            parts.append(Span(start + words.start(), end))
    return parts


def make_decoys(
    page: Page, changes: Patch, near: Sequence[Span], count: int, rng: random.Random
) -> list[Passage]:
    """Passages from near these spans, each against a damaged copy.

    Words that an edit changes come last, since they would show which version is the present one.
    """
    shown = page.blocks_around(near)
    spans = []
    for start, end in itertools.pairwise(page.stops):
        span = Span(start, min(end, start + 2 * PASSAGE_REACH))
        if page[span].strip() and any(a <= span.start and span.end <= b for a, b in shown):
            spans.append(span)
            if collide([span], changes):
                spans += untouched_parts(page, span, changes)
    rng.shuffle(spans)

    def drawbacks(span: Span) -> tuple[bool, bool, bool, bool, int]:
        is_a_sentence = WHOLE_SENTENCE.fullmatch(page[span].strip())
        words = 0 if is_a_sentence else len(page[span].split())  # a long fragment is the clearer
        is_changed = collide([span], changes)
        return (
            is_changed,
            not scrambles(page[span]),
            collide([span], near),
            not is_a_sentence,
            -words,
        )

    spans.sort(key=drawbacks)
    untouched = [span for span in spans if not collide([span], changes)]
    chosen = itertools.islice(itertools.cycle(untouched or spans or near), count)
    return [Passage(span, page[span], damaged(page[span], rng)) for span in chosen]


def audit(name: str, try_decoys: Callable[[int], int]) -> None:
    """Raise Unfit unless a judge gets its decoys right. One slip earns it a second round.

    `try_decoys` takes the number of the round, and returns how many of AUDIT were right.
    """
    right = try_decoys(0)
    tried = AUDIT
    if right == AUDIT - 1:
        right += try_decoys(1)
        tried += AUDIT
    if right < tried - 1:
        raise Unfit(
            f"{name} is no judge of this text. Even with one pair at a time, it told a passage "
            f"from a damaged copy (a decoy) in only {right} of {tried} votes. "
            "Use a stronger model with --evaluator."
        )
