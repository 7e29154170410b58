"""What a plan would cut through."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from improve.formats.container import Hazard
from improve.formats.word.document import BOOKMARK, REVISION, Document, Owner, Paragraph
from improve.formats.word.outline import OBJECT, Block
from improve.formats.word.plan import NEW_PARAGRAPH, Addition, Plan, is_whole
from improve.text.spans import Splice

TYPED_LIST = "changes the lines of a list or table that was typed by hand"


def hazards_of(document: Document, plan: Plan) -> list[Hazard]:
    found = []
    for zone in plan.reshaped:
        what = "a table's rows or columns" if zone[0] == "cell" else "a footnote or an endnote"
        found.append(Hazard(f"adds, moves or removes {what}", zone))
    for splice in [*plan.splices, *cut_stretches(document, plan.cuts)]:
        found += hazards_in(document, splice)
    found += [Hazard(TYPED_LIST, cut) for cut in plan.cuts if not is_whole(document, cut)]
    for addition in plan.additions:
        if not place_for(document, addition):
            beside = [block for block in (addition.previous, addition.following) if block]
            is_typed = not all(is_whole(document, block) for block in beside)
            reason = TYPED_LIST if is_typed else "adds a paragraph inside a table or a field"
            found.append(Hazard(reason, addition[1:]))
    new_words = [splice.new for splice in plan.splices]
    new_words += [block.body for addition in plan.additions for block in addition.blocks]
    for mark in OBJECT.findall("\n".join(new_words)):
        what = "a note's mark" if mark.startswith("[") else "a picture or an equation"
        found.append(Hazard(f"moves or changes {what}", mark))
    return found


def cut_stretches(document: Document, cuts: list[Block]) -> list[Splice]:
    """Cut paragraphs, with neighbours taken together."""
    stretches: list[Splice] = []
    for cut in cuts:
        start = cut.start
        if stretches and not document.text[stretches[-1].end : start].strip():
            start = stretches.pop().start
        stretches.append(Splice(start, cut.end, ""))
    return stretches


def owners_around(paragraph: Paragraph, offset: int) -> list[Owner]:
    """Those that new words at an offset would be inside."""
    seen = [piece for piece in paragraph.pieces if piece.text and piece.change != "ins"]
    left = [paragraph.opening, *(piece.owners for piece in seen if piece.start < offset)][-1]
    right = next((piece for piece in seen if piece.end > offset), paragraph.mark).owners
    return [owner for owner in left if owner in right]


def owners_touched(document: Document, start: int, end: int) -> list[Owner]:
    owners = [owner for piece in document.pieces_in(start, end) for owner in piece.owners]
    if start == end:
        return owners_around(document.paragraph_at(start), start)
    for paragraph in document.between(start, end):
        for piece in paragraph.pieces:
            if start <= piece.start < end and piece.is_mark:
                owners += piece.owners
            elif start < piece.start < end and not piece.text:
                owners += [owner for owner in piece.owners if owner.name == REVISION]
    return owners


def hazards_in(document: Document, splice: Splice) -> Iterator[Hazard]:
    start, end, new = splice
    touched = document.pieces_in(start, end) if start < end else []
    for owner in dict.fromkeys(owners_touched(document, start, end)):
        takes_all = start <= owner.start and owner.end <= end
        is_inside = owner.start <= start and end <= owner.end
        reason = f"{'cuts' if takes_all and touched else 'cuts through'} {owner.name}"
        if owner.is_locked:
            is_inline = len(document.between(owner.start + 1, owner.end - 1)) <= 1
            yield Hazard(reason, owner.start, not (takes_all and owner.can_be_cut and is_inline))
        elif owner.name == REVISION or (takes_all and not (new and is_inside)):
            yield Hazard(reason, (owner.start, start), is_fatal=False)
        elif not is_inside and owner.name != BOOKMARK:
            yield Hazard(reason, owner.start, is_fatal=False)

    if NEW_PARAGRAPH in new:
        beside = touched or document.pieces_in(start - 1, start + 1)
        for wrapper in beside[0].wrappers if beside else ():
            is_around = all(wrapper in piece.wrappers for piece in beside)
            if is_around and wrapper.tag in ("w:hyperlink", "w:sdt"):
                yield Hazard("splits a link or a content control", start)


class Place(NamedTuple):
    """Where new paragraphs go."""

    paragraph: Paragraph
    is_after: bool
    is_outside_table: bool = False


def place_for(document: Document, addition: Addition) -> Place | None:
    """None where they would be inside something that cannot take them."""
    if not addition.previous and not addition.following:
        return place_beside_table(document, addition.zone[1])
    places = []
    for block, is_after in ((addition.previous, True), (addition.following, False)):
        if block:
            paragraph = document.paragraph_at(block.end)
            owners = paragraph.mark.owners if is_after else paragraph.opening
            is_at_edge = block.end == paragraph.end if is_after else block.start <= paragraph.start
            if is_at_edge and not any(owner.is_locked for owner in owners):
                places.append(Place(paragraph, is_after))
    # A new heading opens what follows, and so belongs after any page break before that.
    if addition.blocks[0].kind.startswith("#"):
        places.reverse()
    return min(places, key=lambda place: len(place.paragraph.opening), default=None)


def place_beside_table(document: Document, rows_before: int) -> Place | None:
    above, below = (document.zones.get(("cell", row, 0)) for row in (rows_before - 1, rows_before))
    cells = [document.paragraph_at(each[0].end) for each in (above, below) if each]
    tables = [cell.table for cell in cells]
    if not cells or None in tables or len(set(tables)) < len(tables):
        return None
    return Place(cells[0], is_after=bool(above), is_outside_table=True)
