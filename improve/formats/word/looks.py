"""The formatting of new words and paragraphs, which is taken from the old."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element

from improve.formats.word.document import Document, Paragraph, Piece
from improve.formats.word.markup import new_pieces, signature, without_revisions
from improve.formats.word.outline import Block
from improve.formats.word.package import child, element
from improve.formats.word.plan import TOKEN, Addition, Plan, is_typed

MOVED = 70  # similarity out of 100, for a new paragraph to be a cut one in another place
BODY_TEXT = 80  # characters. A shorter paragraph may be a date, a caption or a signature.
BEFORE_NUMBERING = ("w:pStyle", "w:keepNext", "w:keepLines", "w:framePr", "w:widowControl")


class Looks:
    """A look is a run with properties and no words. Runs that look alike share one."""

    def __init__(self, document: Document, plan: Plan) -> None:
        self.document = document
        self.cuts = plan.cuts
        self.plain = element("r")
        self.known: dict[object, Element] = {None: self.plain}
        self.by_run: dict[Element | None, Element] = {None: self.plain}
        # Words that stood out and were cut, each known by a neighbour, in case they come back.
        self.emphasis: dict[tuple[str, str, int], list[Element]] = {}
        for splice in plan.splices:
            self.remember(splice.start, splice.end)
        for cut in plan.cuts:
            self.remember(cut.body_start, cut.end)
        self.lists: dict[tuple[int, bool], int] = {}

    def of(self, piece: Piece) -> Element:
        if piece.run not in self.by_run:
            properties = without_revisions(child(piece.run, "w:rPr"), "rPr")
            look = self.known.setdefault(signature(properties), element("r", properties))
            self.by_run[piece.run] = look
        return self.by_run[piece.run]

    def commonest(self, pieces: Iterable[Piece]) -> Element | None:
        counts: Counter[Element] = Counter()
        for piece in pieces:
            if piece.letters and piece.text:
                counts[self.of(piece)] += len(piece.text.strip()) + 1
        return counts.most_common(1)[0][0] if counts else None

    def usual(self, paragraph: Paragraph) -> Element:
        """That of most of its words, apart from links."""
        look = self.commonest(each for each in paragraph.pieces if not is_linked(each))
        if look is None:
            properties = without_revisions(child(paragraph.mark.node, "w:pPr", "w:rPr"), "rPr")
            return element("r", properties) if len(properties) else self.plain
        return look

    def remember(self, start: int, end: int) -> None:
        pieces = self.document.pieces_in(start, end)
        if len({self.of(piece) for piece in pieces}) < 2:
            return
        usual = self.usual(self.document.paragraph_at(end))
        looks = {
            offset: self.of(piece) if piece.letters and not is_linked(piece) else usual
            for piece in pieces
            for offset in range(piece.start, piece.end)
        }
        words = [word for word in TOKEN.finditer(self.document.text, start, end) if word[0].strip()]
        for word, keys in zip(words, keys_of([word[0] for word in words]), strict=True):
            letters = [looks.get(offset, usual) for offset in range(*word.span())]
            if any(look is not usual for look in letters):
                self.emphasis |= dict.fromkeys(keys, letters)

    def dress(self, text: str, look: Element, wrappers: tuple[Element, ...] = ()) -> list[Piece]:
        """New words in a look, but for any that have moved here and had one of their own."""
        looks = [look] * len(text)
        words = [word for word in TOKEN.finditer(text) if word[0].strip()]
        last_end = 0
        for word, keys in zip(words, keys_of([word[0] for word in words]), strict=True):
            known = [self.emphasis[key] for key in keys if key in self.emphasis]
            if known:
                looks[word.start() : word.end()] = known[0]
                if last_end and looks[last_end - 1] is known[0][0]:
                    looks[last_end : word.start()] = [known[0][0]] * (word.start() - last_end)
            last_end = word.end()
        pieces = []
        for run, letters in itertools.groupby(zip(text, looks, strict=True), lambda pair: pair[1]):
            pieces += new_pieces("".join(letter for letter, _ in letters), run, wrappers)
        return pieces

    def model_for(self, block: Block, addition: Addition) -> Block | None:
        """The paragraph that a new one should look like."""
        from rapidfuzz import fuzz

        alike = [cut for cut in self.cuts if cut.kind == block.kind]
        moved = [cut for cut in alike if fuzz.ratio(cut.body, block.body, score_cutoff=MOVED)]
        beside = [
            each
            for each in (addition.previous, addition.following)
            if each and each.kind == block.kind and not self.is_title(each)
        ]
        if block.is_item and beside:
            return beside[0]
        if moved:
            return max(moved, key=lambda cut: fuzz.ratio(cut.body, block.body))
        for each in beside:
            if block.kind or len(each.body) >= BODY_TEXT or addition.zone[0] != "text":
                return each
        if block.kind == "1." or (block.kind and addition.zone[0] != "text"):
            return None  # a numbered list elsewhere would carry on its count
        return self.typical(block.kind) or next(iter(beside), None)

    def is_title(self, block: Block) -> bool:
        return self.document.styles.name(self.document.paragraph_at(block.end).mark.node) == "title"

    def typical(self, kind: str) -> Block | None:
        """The longest paragraph of a kind, in the layout that holds most of that kind's words."""
        by_layout: dict[object, list[Block]] = {}
        for zone, blocks in self.document.zones.items():
            for block in blocks if zone[0] == "text" else ():
                paragraph = self.document.paragraph_at(block.end)
                is_locked = any(owner.is_locked for owner in paragraph.opening)
                if block.kind == kind and not is_locked and not self.is_title(block):
                    by_layout.setdefault(layout_of(paragraph.mark.node), []).append(block)
        commonest = max(by_layout.values(), key=lambda blocks: sum(map(size, blocks)), default=[])
        return max(commonest, key=size, default=None)

    def paragraph_for(self, block: Block, addition: Addition) -> tuple[Element, Element, bool]:
        """A new paragraph's properties, its words' look, and whether its marker is to be typed."""
        model = self.model_for(block, addition)
        if not model and block.kind.startswith("#"):
            style = self.document.styles.heading_style(len(block.kind))
            return element("pPr", element("pStyle", val=style)), self.plain, False
        like = model or self.model_for(block._replace(kind=""), addition)
        properties, look = element("pPr"), self.plain
        if like:
            paragraph = self.document.paragraph_at(like.end)
            properties, look = new_properties(paragraph), self.usual(paragraph)
        if not model and block.is_item:
            self.make_item(properties, block, addition)
        return properties, look, bool(model and is_typed(self.document, model))

    def make_item(self, properties: Element, block: Block, addition: Addition) -> None:
        key = (addition.blocks[0].start, block.kind.endswith("."))
        if key not in self.lists:
            self.lists[key] = self.document.styles.new_list(is_numbered=key[1])
        depth = element("ilvl", val=block.kind.count("  "))
        properties[:] = [each for each in properties if each.tag not in ("w:ind", "w:numPr")]
        place = sum(each.tag in BEFORE_NUMBERING for each in properties)
        properties.insert(place, element("numPr", depth, element("numId", val=self.lists[key])))


def size(block: Block) -> int:
    return len(block.body)


def is_linked(piece: Piece) -> bool:
    in_link = any(wrapper.tag == "w:hyperlink" for wrapper in piece.wrappers)
    return in_link or any(owner.is_locked for owner in piece.owners)


def keys_of(words: Sequence[str]) -> list[list[tuple[str, str, int]]]:
    """For each word, itself with the one before, and itself with the one after."""
    padded = ["", *words, ""]
    return [[(word, padded[n], -1), (word, padded[n + 2], 1)] for n, word in enumerate(words)]


def new_properties(like: Paragraph) -> Element:
    properties = without_revisions(child(like.mark.node, "w:pPr"), "pPr")
    properties[:] = [each for each in properties if each.tag != "w:pageBreakBefore"]
    return properties


def layout_of(paragraph: Element) -> object:
    """Equal for paragraphs that differ at most in the font of their closing marks."""
    properties = child(paragraph, "w:pPr")
    settings = [] if properties is None else list(properties)
    return tuple(signature(each) for each in settings if each.tag != "w:rPr")
