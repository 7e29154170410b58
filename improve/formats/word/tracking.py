"""Writing a plan into a document, as tracked changes."""

from __future__ import annotations

from collections.abc import Iterable
from copy import deepcopy
from xml.etree.ElementTree import Element

from improve.formats.word.document import (
    DELETIONS,
    INSERTIONS,
    Document,
    Paragraph,
    Piece,
    is_ours,
    revision_of_mark,
    split,
)
from improve.formats.word.hazards import owners_around, place_for
from improve.formats.word.looks import Looks, is_linked, layout_of, new_properties
from improve.formats.word.markup import Pen, mark_properties, signature, without_revisions
from improve.formats.word.outline import CELL_BREAK, Block
from improve.formats.word.package import child, element
from improve.formats.word.plan import NEW_PARAGRAPH, Addition, Plan
from improve.formats.word.styles import ends_section
from improve.text.spans import Splice

BLOCKS = ("w:p", "w:tbl", "w:sdt", "w:customXml", "w:altChunk")


def track(document: Document, plan: Plan, text: str) -> None:
    """Change the document's XML. The plan is for that text, and has no fatal hazard."""
    tracker = Tracker(document, plan, text)
    for splice in plan.splices:
        tracker.reword(splice)
    for block in plan.cuts:
        tracker.cut(block)
    for paragraph in tracker.touched:
        tracker.pen.write(paragraph.parent, paragraph.pieces)
    parents = [paragraph.parent for paragraph in tracker.touched]
    parents += [tracker.add(addition) for addition in plan.additions]
    for parent in dict.fromkeys(parents):
        tracker.spare_last_marks(parent)
    tracker.pen.finish()


def is_spaced(paragraph: Paragraph) -> bool:
    """Whether the author parts this paragraph from the others with blank lines."""
    # A blank line that opens or closes the document parts nothing.
    beside = [each for each in (paragraph.previous, paragraph.following) if each]
    parts = any(each.is_spacer and each.previous and each.following for each in beside)
    return not paragraph.marker and parts and beside[-1].is_spacer


def new_mark(properties: Element) -> Piece:
    return Piece(element("p", deepcopy(properties)), change="ins")


class Tracker:
    def __init__(self, document: Document, plan: Plan, text: str) -> None:
        self.document = document
        self.text = text
        self.pen = Pen(document.package)
        self.looks = Looks(document, plan)
        self.touched: dict[Paragraph, None] = {}  # in order

    def strike(self, paragraph: Paragraph, pieces: Iterable[Piece]) -> None:
        self.touched[paragraph] = None
        for piece in pieces:
            is_gone = any(wrapper.tag in DELETIONS for wrapper in piece.wrappers)
            if piece.is_mark:
                is_gone = revision_of_mark(piece.node, DELETIONS) is not None
            if not piece.change and not is_gone and (piece.run is not None or piece.is_mark):
                piece.change = "del"

    def strike_between(self, start: int, end: int) -> list[tuple[Paragraph, Piece]]:
        """Delete the words there, and the ends of paragraphs. Returns the pieces with words."""
        struck = []
        for paragraph in self.document.between(start, end):
            split(paragraph.pieces, start)
            split(paragraph.pieces, end)
            old = [piece for piece in paragraph.pieces if piece.change != "ins"]
            seen = [piece for piece in old if piece.text and start <= piece.start < end]
            fields = {owner for piece in seen for owner in piece.owners if owner.is_locked}
            joins_next = start <= paragraph.end < end
            spaces = [piece for piece in old if piece.is_space and piece.start <= end]
            # The space that closes a paragraph is at its very end, and shows once it is joined.
            spaces = [each for each in spaces if each.start >= start + (not joins_next)]
            codes = [piece for piece in old if not fields.isdisjoint(piece.owners)]
            mark = [paragraph.mark] if joins_next else []
            self.strike(paragraph, [*seen, *spaces, *codes, *mark])
            struck += [(paragraph, piece) for piece in seen]
        return struck

    def reword(self, splice: Splice) -> None:
        start, end, new = splice
        struck = self.strike_between(start, end) if start < end else []
        if not new:
            return
        if struck:
            paragraph, index, wrappers, look = self.in_place_of(struck)
        else:
            paragraph = self.document.paragraph_at(start)
            index, wrappers, look = self.gap_at(paragraph, start)
        wrappers = tuple(wrapper for wrapper in wrappers if wrapper.tag not in INSERTIONS)
        pieces: list[Piece] = []
        for number, words in enumerate(new.replace(CELL_BREAK, "\n").split(NEW_PARAGRAPH)):
            if number:
                pieces.append(new_mark(new_properties(paragraph)))
            if number and is_spaced(paragraph):
                pieces.append(new_mark(new_properties(paragraph)))
            pieces += self.looks.dress(words, look, wrappers)
        paragraph.pieces[index:index] = pieces
        self.touched[paragraph] = None

    def in_place_of(
        self, struck: list[tuple[Paragraph, Piece]]
    ) -> tuple[Paragraph, int, tuple[Element, ...], Element]:
        """New words follow the old, and are in a link only where all of those were."""
        paragraph, last = min(reversed(struck), key=lambda each: len(each[1].owners))
        index = paragraph.pieces.index(last) + 1
        locked = {owner for owner in last.owners if owner.is_locked}
        while not locked.isdisjoint(paragraph.pieces[index].owners):
            index += 1
        alike = [piece for _, piece in struck if piece.wrappers == last.wrappers and not locked]
        look = self.looks.commonest(alike)
        look = self.looks.usual(paragraph) if look is None else look
        return paragraph, index, last.wrappers, look

    def gap_at(self, paragraph: Paragraph, offset: int) -> tuple[int, tuple[Element, ...], Element]:
        """New words between old ones are in a link only where it has words on both sides."""
        pieces = paragraph.pieces
        split(pieces, offset)
        seen = [n for n, piece in enumerate(pieces) if piece.text]
        left = max((n for n in seen if pieces[n].end <= offset), default=None)
        right = min((n for n in seen if pieces[n].start >= offset), default=None)
        around = set(owners_around(paragraph, offset))
        beside = [pieces[n] for n in (left, right) if n is not None]
        if left is not None and (right is None or pieces[left].node.tag not in ("w:br", "w:cr")):
            leaving = set(pieces[left].owners) - around
            index = left + 1
            while index < len(pieces) - 1 and not leaving.isdisjoint(pieces[index].owners):
                index += 1
        elif right is not None:
            entering = set(pieces[right].owners) - around
            index = right
            while index and not entering.isdisjoint(pieces[index - 1].owners):
                index -= 1
        else:  # into an empty cell
            index = len(pieces) - 1
        before = pieces[index - 1].wrappers if index else ()
        wrappers = tuple(wrapper for wrapper in before if wrapper in pieces[index].wrappers)

        in_link = any(wrapper.tag == "w:hyperlink" for wrapper in wrappers)
        looks = [
            self.looks.of(each) for each in beside if each.letters and is_linked(each) == in_link
        ]
        usual = self.looks.usual(paragraph)
        is_within = len(looks) == 2 and usual not in looks
        return index, wrappers, looks[0] if is_within or (in_link and looks) else usual

    def cut(self, block: Block) -> None:
        paragraph = self.document.paragraph_at(block.end)
        if block.body:
            self.strike_between(paragraph.start, paragraph.end)
        self.strike(paragraph, [piece for piece in paragraph.pieces if piece.is_space])
        if ends_section(paragraph.mark.node):
            return
        self.strike(paragraph, [paragraph.mark])
        # Of the blank lines on both sides of it, one is enough.
        before, after = paragraph.previous, paragraph.following
        while before and before.mark.change:
            before = before.previous
        spacer = after or before
        if spacer and all(each.is_spacer for each in (before, after) if each):
            self.strike(spacer, spacer.pieces)

    def add(self, addition: Addition) -> Element:
        """Returns the element that holds the new paragraphs."""
        place = place_for(self.document, addition)
        assert place
        parent, beside = place.paragraph.parent, place.paragraph.mark.node
        if place.is_outside_table and place.paragraph.table:
            parent, beside = place.paragraph.table
        elif not place.is_after:
            beside = next(piece.node for piece in place.paragraph.pieces if piece.is_mark)
        spaced = is_spaced(place.paragraph) and not place.is_outside_table

        nodes = []
        for number, block in enumerate(addition.blocks):
            properties, look, is_typed = self.looks.paragraph_for(block, addition)
            words = self.text[block.start if is_typed else block.body_start : block.end]
            mark = new_mark(properties)
            self.pen.fill(mark, self.looks.dress(words.replace(CELL_BREAK, "\n"), look))
            in_list = number and block.is_item and addition.blocks[number - 1].is_item
            if spaced and not in_list:
                blank = new_mark(new_properties(place.paragraph))
                self.pen.fill(blank, [])
                nodes.append(blank.node)
            nodes.append(mark.node)
        if spaced and not place.is_after:
            nodes.append(nodes.pop(0))
        index = list(parent).index(beside) + place.is_after
        parent[index:index] = nodes
        return parent

    def spare_last_marks(self, parent: Element) -> None:
        """Word cannot remove the mark that closes a cell, a note or the document."""
        blocks = [each for each in parent if each.tag in BLOCKS]
        for index, block in enumerate(blocks):
            is_last = index == len(blocks) - 1
            if block.tag == "w:p" and (is_last or blocks[index + 1].tag != "w:p"):
                first = index
                while first >= 0 and our_change(blocks[first]):
                    first -= 1
                changed = blocks[first + 1 : index + 1]
                if changed and first >= 0 and blocks[first].tag == "w:p":
                    self.move_marks_back(blocks[first], changed)
                elif changed and (is_last or first >= 0):
                    keep_one(changed)

    def move_marks_back(self, unchanged: Element, changed: list[Element]) -> None:
        """Track the mark before each paragraph, and not the one after, where that is the same."""
        paragraphs = [unchanged, *changed]
        changes = [our_change(paragraph) for paragraph in changed]
        layouts = {layout_of(paragraph) for paragraph in paragraphs}
        fonts = {
            signature(without_revisions(child(each, "w:pPr", "w:rPr"), "rPr"))
            for each in paragraphs
        }
        revisions = [revision_of_mark(each, INSERTIONS + DELETIONS) for each in paragraphs]
        has_others = any(each is not None and not is_ours(each) for each in revisions)
        if len(layouts) > 1 or has_others or ("ins" in changes and len(fonts) > 1):
            return
        for paragraph in changed:
            untrack(paragraph)
        for paragraph, change in zip(paragraphs, changes, strict=False):
            self.pen.track_mark(paragraph, change)


def our_change(paragraph: Element) -> str:
    """What we did to its mark: "ins", "del" or nothing."""
    return next(
        (tag for tag in ("ins", "del") if is_ours(revision_of_mark(paragraph, [f"w:{tag}"]))), ""
    )


def untrack(paragraph: Element) -> None:
    properties = mark_properties(paragraph)
    properties[:] = [each for each in properties if not is_ours(each)]


def keep_one(paragraphs: list[Element]) -> None:
    """A cell must have a paragraph, and two tables with none between them become one."""
    if all(our_change(paragraph) == "del" for paragraph in paragraphs):
        untrack(paragraphs[-1])
