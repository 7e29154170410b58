"""Which words and paragraphs of a document must change to give another text."""

from __future__ import annotations

import itertools
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import NamedTuple

from improve.formats.word.document import Document
from improve.formats.word.outline import CELL_BREAK, OBJECT, Block, Zone, outline
from improve.text.spans import Splice

NEW_PARAGRAPH = "\f"  # in new words. No XML can hold it, so no document does.
LETTER = r"(?:[^\W\u3040-\u9fff]|[\u0300-\u036f])"  # each of Chinese or Japanese is a word
TOKEN = re.compile(rf"{OBJECT.pattern}|{CELL_BREAK}|{LETTER}+(?:['’]{LETTER}+)*|[^\S\n]+|\S|\n")
SHARED_WORDS = 0.3  # of the shorter of two paragraphs, for one to be an edit of the other
SAME_WORD = 60  # similarity out of 100, for one word to be another respelt
SAME_PARAGRAPH = 80
PINNED_WEIGHT = 4  # so many paragraphs are moved, sooner than one that has a link or a picture
LONGEST_STRETCH = 12  # paragraphs that are compared word by word at once, which is quadratic

Match = tuple[int, int, int]  # where a shared run starts in each of two lists, and its length


class Token(NamedTuple):
    text: str
    start: int
    end: int


class Addition(NamedTuple):
    """New paragraphs, and the old ones on either side of them in their zone."""

    blocks: Sequence[Block]
    zone: Zone
    previous: Block | None
    following: Block | None


@dataclass
class Plan:
    splices: list[Splice] = field(default_factory=list)  # which may split and join paragraphs
    cuts: list[Block] = field(default_factory=list)
    additions: list[Addition] = field(default_factory=list)
    reshaped: list[Zone] = field(default_factory=list)  # the first cell or note that comes or goes
    stretches: set[object] = field(default_factory=set)  # those that differ


def plan_for(document: Document, text: str, beyond: Plan | None = None) -> Plan:
    """With `beyond`, the stretches of paragraphs that this plan has just the same are left out."""
    return Planner(document, text, beyond or Plan()).plan


def tokens_of(text: str, start: int, end: int) -> list[Token]:
    return [Token(found[0], *found.span()) for found in TOKEN.finditer(text, start, end)]


def is_typed(document: Document, block: Block) -> bool:
    """Whether its marker was typed as text, where Word would supply it."""
    return bool(block.kind and document.pieces_in(block.start, block.body_start))


def is_whole(document: Document, block: Block) -> bool:
    """False for a line that only looks like a paragraph, as "- one" does after a line break."""
    paragraph = document.paragraph_at(block.end)
    return block.start <= paragraph.start and block.end == paragraph.end


def matching(old: Sequence[object], new: Sequence[object], i: int = 0, j: int = 0) -> list[Match]:
    """The runs that two lists share, which start at `i` and `j` of longer ones."""
    matcher = SequenceMatcher(None, old, new, autojunk=len(new) > 2000)
    return [(i + a, j + b, size) for a, b, size in matcher.get_matching_blocks() if size]


def places_of(words: list[str], among: list[str]) -> list[int]:
    starts = (n for n, word in enumerate(among) if word == words[0])
    return [n for n in starts if among[n : n + len(words)] == words]


class Planner:
    """Matches unchanged paragraphs, then edited ones, then the words within those."""

    def __init__(self, document: Document, text: str, beyond: Plan) -> None:
        self.beyond = beyond
        self.document = document
        self.text = text
        self.plan = Plan()
        zones = outline(text)
        self.old_bodies = {block.body for each in document.zones.values() for block in each}
        self.new_bodies = {block.body for each in zones.values() for block in each}
        fixed = ([zone for zone in each if zone[0] != "text"] for each in (document.zones, zones))
        pairs = itertools.zip_longest(*fixed)
        self.plan.reshaped = [old or new for old, new in pairs if old != new][:1]
        if self.plan.reshaped:
            return
        for zone in document.zones | zones:
            self.zone, self.old, self.new = zone, document.zones.get(zone, []), zones.get(zone, [])
            self.compare_zone()

    def is_pinned(self, start: int, end: int) -> bool:
        return any(piece.owners for piece in self.document.pieces_in(start, end))

    def compare_zone(self) -> None:
        i = j = 0
        for next_i, next_j in [*self.unchanged(), (len(self.old), len(self.new))]:
            self.compare_stretch(range(i, next_i), range(j, next_j))
            if next_i < len(self.old):
                old, new = self.old[next_i], self.new[next_j]
                marker = self.document.text[old.start : old.body_start]
                if marker != self.text[new.start : new.body_start]:
                    self.compare_words([old], [new])
            i, j = next_i + 1, next_j + 1

    def unchanged(self) -> list[tuple[int, int]]:
        if [block[:2] for block in self.old] == [block[:2] for block in self.new]:
            return [(n, n) for n in range(len(self.old))]
        pinned = {block.body for block in self.old if self.is_pinned(block.start, block.end)}

        def weighted(blocks: list[Block]) -> tuple[list[tuple[str, str, int]], list[int]]:
            items = [
                ((block.kind, block.body, copy), n)
                for n, block in enumerate(blocks)
                for copy in range(PINNED_WEIGHT if block.body in pinned else 1)
            ]
            return [key for key, _ in items], [n for _, n in items]

        (old, old_index), (new, new_index) = weighted(self.old), weighted(self.new)
        return [
            (old_index[i + n], new_index[j + n])
            for i, j, size in matching(old, new)
            for n in range(size)
            if old[i + n][2] == 0
        ]

    def compare_stretch(self, old: range, new: range) -> None:
        """Plan for some paragraphs of which none is unchanged."""
        key = (self.zone, old.start, old.stop, *(self.new[n][:2] for n in new))
        if key in self.beyond.stretches:
            return
        self.plan.stretches.add(key)
        i, j = old.start, new.start
        for olds, news in self.groups(old, new):
            self.replace(range(i, olds.start), range(j, news.start))
            self.compare_words([self.old[n] for n in olds], [self.new[n] for n in news])
            i, j = olds.stop, news.stop
        self.replace(range(i, old.stop), range(j, new.stop))

    def groups(self, old: range, new: range) -> list[tuple[range, range]]:
        """The paragraphs that became each other: one and one, or more by a split or a join."""
        groups: list[tuple[range, range]] = []
        for i, j in self.related(old, new):
            if not groups or (i not in groups[-1][0] and j not in groups[-1][1]):
                if self.old[i].kind == self.new[j].kind:
                    groups.append((range(i, i + 1), range(j, j + 1)))
                continue
            olds, news = range(groups[-1][0].start, i + 1), range(groups[-1][1].start, j + 1)
            if self.can_be_one([self.old[n] for n in olds], [self.new[n] for n in news]):
                groups[-1] = olds, news
        return groups

    def can_be_one(self, olds: list[Block], news: list[Block]) -> bool:
        document = self.document
        paragraphs = [document.paragraph_at(block.end) for block in olds]
        return (
            len({block.kind for block in olds + news}) == 1
            and len({is_typed(document, block) for block in olds}) == 1
            and all(is_whole(document, block) for block in olds)
            and all(itertools.starmap(document.can_join, itertools.pairwise(paragraphs)))
        )

    def related(self, old: range, new: range) -> list[tuple[int, int]]:
        """In order, the pairs of an old and a new paragraph that share much of their wording."""
        if not old or not new:
            return []
        if min(len(old), len(new)) > LONGEST_STRETCH and (pair := self.pair_near_middle(old, new)):
            i, j = pair
            before = self.related(range(old.start, i), range(new.start, j))
            return [*before, pair, *self.related(range(i + 1, old.stop), range(j + 1, new.stop))]
        old_words = [(word, n) for n in old for word in words_of(self.document.text, self.old[n])]
        new_words = [(word, n) for n in new for word in words_of(self.text, self.new[n])]
        sizes = Counter(n for _, n in old_words), Counter(n for _, n in new_words)
        shared: Counter[tuple[int, int]] = Counter()
        for i, j, size in self.match([w for w, _ in old_words], [w for w, _ in new_words]):
            first = old_words[i][0]
            weight = sizes[0].total() if self.is_pinned(first.start, first.end) else int(size > 1)
            for n in range(size):
                shared[old_words[i + n][1], new_words[j + n][1]] += weight
        return [
            (i, j)
            for (i, j), count in shared.items()
            if max(count, 1) >= SHARED_WORDS * min(sizes[0][i], sizes[1][j])
        ]

    def match(self, old: list[Token], new: list[Token]) -> list[Match]:
        """Links, citations and the like are matched first, so that other words move around them."""
        old_words, new_words = [each.text for each in old], [each.text for each in new]
        matches = []
        i = j = 0
        for start, size in self.pinned_runs(old):
            words = old_words[start : start + size]
            places = places_of(words, new_words)
            if len(places) == len(places_of(words, old_words)) == 1 and places[0] >= j:
                matches += matching(old_words[i:start], new_words[j : places[0]], i, j)
                matches.append((start, places[0], size))
                i, j = start + size, places[0] + size
        return matches + matching(old_words[i:], new_words[j:], i, j)

    def pinned_runs(self, tokens: list[Token]) -> list[tuple[int, int]]:
        """For each thing that owns some of the tokens, the first of them and their number."""
        pieces = self.document.pieces_in(tokens[0].start, tokens[-1].end) if tokens else []
        starts = [token.start for token in tokens]
        runs: list[tuple[int, int]] = []
        for owner in dict.fromkeys(piece.owners[-1] for piece in pieces if piece.owners):
            first, last = bisect_left(starts, owner.start), bisect_left(starts, owner.end)
            if first < last and (not runs or first >= sum(runs[-1])):
                runs.append((first, last - first))
        return runs

    def pair_near_middle(self, old: range, new: range) -> tuple[int, int] | None:
        from rapidfuzz import fuzz, process

        bodies = {j: self.new[j].body for j in new}
        middle = old[len(old) // 2]
        for i in sorted(old, key=lambda n: abs(n - middle)):
            body = self.old[i].body
            best = process.extractOne(body, bodies, scorer=fuzz.ratio, score_cutoff=SAME_PARAGRAPH)
            if best:
                return i, best[2]
        return None

    def replace(self, old: range, new: range) -> None:
        """Plan for paragraphs that share few words. A rewritten one keeps its formatting."""
        i, j = old.start, new.start
        while i in old and j in new and self.is_rewrite(self.old[i], self.new[j]):
            self.compare_words([self.old[i]], [self.new[j]])
            i, j = i + 1, j + 1
        self.plan.cuts += self.old[i : old.stop]
        added = [block for block in self.new[j : new.stop] if block.body]
        if added:
            previous = self.old[old.stop - 1] if old.stop else None
            following = self.old[old.stop] if old.stop < len(self.old) else None
            self.plan.additions.append(Addition(added, self.zone, previous, following))

    def is_rewrite(self, old: Block, new: Block) -> bool:
        if old.kind != new.kind:
            return False
        if len(self.old) == len(self.new) == 1 or not old.body or not new.body:
            return True
        is_moved = old.body in self.new_bodies or new.body in self.old_bodies
        shorter, longer = sorted([len(old.body), len(new.body)])
        return not is_moved and longer < 4 * shorter + 40

    def compare_words(self, olds: list[Block], news: list[Block]) -> None:
        with_markers = is_typed(self.document, olds[0])
        old = joined_tokens(self.document.text, olds, with_markers)
        new = joined_tokens(self.text, news, with_markers)
        i = j = 0
        at = old[0].start if old else olds[0].body_start
        for next_i, next_j in [*self.kept_tokens(old, new), (len(old), len(new))]:
            self.plan.splices += self.splices(old[i:next_i], new[j:next_j], at)
            at = old[next_i].end if next_i < len(old) else at
            i, j = next_i + 1, next_j + 1

    def kept_tokens(self, old: list[Token], new: list[Token]) -> Iterator[tuple[int, int]]:
        """Those that stay. A lone "the" amid a rewrite does not, since it is harder to read."""
        old_places, new_places = (
            [n for n, token in enumerate(tokens) if token.text.strip(" ")] for tokens in (old, new)
        )
        runs = self.match([old[n] for n in old_places], [new[n] for n in new_places])
        edges = [(0, 0, 0), *runs, (len(old_places), len(new_places), 0)]
        gaps = [max(b[0] - a[0], b[1] - a[1]) - a[2] for a, b in itertools.pairwise(edges)]
        for number, (i, j, size) in enumerate(runs):
            first = old[old_places[i]]
            is_slight = size == 1 and len(first.text) <= 3 and not first.text.isspace()
            is_amid = min(gaps[number : number + 2]) >= 3
            if not (is_slight and is_amid) or self.is_pinned(first.start, first.end):
                yield from zip(old_places[i : i + size], new_places[j : j + size], strict=True)

    def splices(self, old: list[Token], new: list[Token], at: int) -> list[Splice]:
        """For the tokens between two that stay, of which the first ends `at`."""
        from rapidfuzz import fuzz

        while old and new and old[0].text == new[0].text:
            at = old[0].end
            old, new = old[1:], new[1:]
        while old and new and old[-1].text == new[-1].text:
            old, new = old[:-1], new[:-1]
        if not old and not new:
            return []
        end = old[-1].end if old else at
        pairs = list(zip(old, new, strict=False))
        is_respelt = len(old) == len(new) and all(
            fuzz.ratio(one.text, other.text) >= SAME_WORD for one, other in pairs
        )
        if is_respelt and len(self.document.pieces_in(at, end)) > 1:  # each keeps its formatting
            return [Splice(a.start, a.end, b.text) for a, b in pairs if a.text != b.text]
        return [Splice(at, end, "".join(token.text for token in new))]


def words_of(text: str, block: Block) -> list[Token]:
    """In lower case, and without spaces or punctuation."""
    tokens = tokens_of(text, block.body_start, block.end)
    words = (each for each in tokens if each.text[0].isalnum() or OBJECT.match(each.text))
    return [word._replace(text=word.text.lower()) for word in words]


def joined_tokens(text: str, blocks: list[Block], with_markers: bool) -> list[Token]:
    tokens: list[Token] = []
    for block in blocks:
        start = block.start if with_markers else block.body_start
        if tokens:
            tokens.append(Token(NEW_PARAGRAPH, tokens[-1].end, start))
        tokens += tokens_of(text, start, block.end)
    return tokens
