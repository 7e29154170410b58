"""Our comments: the reason for each change, and the edits that are held."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from xml.etree.ElementTree import Element

from improve.formats.container import HELD, Remark
from improve.formats.word.document import Document, Paragraph, Piece, is_ours, split, text_parts
from improve.formats.word.markup import Pen, text_element
from improve.formats.word.package import Package, element
from improve.formats.word.proof import COMMENT_MARKS, remove_comment_marks
from improve.text.spans import Span

# Word keeps more about each comment in these, by the id of a paragraph of it.
COMPANIONS = ("commentsExtended", "commentsIds", "commentsExtensible")
REACH = 2  # characters. A change may be found on the other side of a space or a paragraph's end.
CONTEXT = 12  # characters on each side, by which a passage is known in an earlier text


def words_of(comment: Element) -> str:
    return "\n".join("".join(paragraph.itertext()) for paragraph in comment)


def values_of(node: Element, *names: str) -> set[str]:
    """Of the attributes with those names, whatever their prefix, in a node and within it."""
    attributes = (item for each in node.iter() for item in each.attrib.items())
    return {text for name, text in attributes if name.partition(":")[2] in names}


def withdraw_comments(package: Package, paragraphs: Collection[Element]) -> None:
    """Remove ours from some paragraphs, and those on held edits. One with a reply stays."""
    here = {
        mark.get("w:id")
        for paragraph in paragraphs
        for mark in paragraph.iter()
        if mark.tag in COMMENT_MARKS
    }
    answered = values_of(package.read("commentsExtended"), "paraIdParent")
    gone = [
        comment
        for comment in package.read("comments")
        if is_ours(comment)
        and (comment.get("w:id") in here or words_of(comment).startswith(HELD))
        and answered.isdisjoint(values_of(comment, "paraId"))
    ]
    if not gone:
        return
    comments = package.edit("comments")
    comments[:] = [comment for comment in comments if comment not in gone]
    for name in text_parts(package):
        remove_comment_marks(package.part(name), {comment.get("w:id") for comment in gone})
    package.changed.add(package.main)
    ids = {each for comment in gone for each in values_of(comment, "paraId")}
    for kind in filter(package.related, COMPANIONS):
        entries = package.edit(kind)
        for entry in list(entries):
            if not ids.isdisjoint(own := values_of(entry, "paraId", "durableId")):
                ids |= own
                entries.remove(entry)


def add_comments(document: Document, remarks: Sequence[Remark], rejected: str) -> None:
    """`rejected` is the text without our changes: one that was accepted needs no comment."""
    package = document.package
    pen = Pen(package)
    present = {words_of(each) for each in package.read("comments") if is_ours(each)}
    touched: dict[Paragraph, None] = {}
    for remark in remarks:
        anchor = None if remark.text in present else anchor_for(document, remark, rejected)
        if not anchor:
            continue
        comment = pen.signed("comment")
        comment.set("w:initials", "ai")
        for line in remark.text.split("\n"):
            comment.append(element("p", element("r", text_element(line))))
        package.edit("comments").append(comment)
        enclose(*anchor, comment.attrib["w:id"])
        touched[anchor[0]] = None
        package.changed.add(package.main)
    for paragraph in touched:
        pen.write(paragraph.parent, paragraph.pieces)
    pen.finish()


def anchor_for(
    document: Document, remark: Remark, rejected: str
) -> tuple[Paragraph, list[Piece]] | None:
    """The pieces that a comment is on. They are in one paragraph, the first that it concerns."""
    found = [] if remark.is_held else changes_at(document, remark.spans)
    for start, end in () if found else remark.spans:
        passage = document.text[max(0, start - CONTEXT) : end + CONTEXT]
        if not found and (remark.is_held or passage not in rejected):
            found = words_at(document, start, end)
    if not found:
        return None
    paragraph = found[0][0]
    if paragraph.start >= document.notes_start:  # not every program shows a comment in a note
        found = note_mark(document, paragraph)
        if not found:
            return None
        paragraph = found[0][0]
    return paragraph, [piece for each, piece in found if each is paragraph]


def changes_at(document: Document, spans: Sequence[Span]) -> list[tuple[Paragraph, Piece]]:
    for reach in (0, REACH):
        found = [
            (paragraph, piece)
            for start, end in spans
            for paragraph in document.between(start - reach, end + reach)
            for piece in paragraph.pieces
            if piece.start <= end + reach and start - reach <= piece.end
            if any(map(is_ours, piece.wrappers))
        ]
        if found:
            return found
    return []


def words_at(document: Document, start: int, end: int) -> list[tuple[Paragraph, Piece]]:
    """Where there are none, as in a table's border, those of the nearest paragraph."""
    for paragraph in document.between(start, end):
        split(paragraph.pieces, start)
        split(paragraph.pieces, end)
        seen = [each for each in paragraph.pieces if each.text and start <= each.start < end]
        if seen:
            return [(paragraph, piece) for piece in seen]
    with_words = [each for each in document.paragraphs if each.start < each.end]
    nearest = sorted(with_words, key=lambda each: max(each.start - start, start - each.end))[:1]
    return [(each, piece) for each in nearest for piece in each.pieces if piece.text]


def note_mark(document: Document, paragraph: Paragraph) -> list[tuple[Paragraph, Piece]]:
    labels = [
        zone[0]
        for zone, blocks in document.zones.items()
        if zone[0].startswith("[") and blocks[0].start <= paragraph.end
    ]
    start = document.text.find(labels[-1], 0, document.notes_start) if labels else -1
    return words_at(document, start, start + len(labels[-1])) if start >= 0 else []


def enclose(paragraph: Paragraph, inside: list[Piece], comment_id: str) -> None:
    """Put a comment's marks around some pieces, and around any link or field that they are in."""
    pieces = paragraph.pieces

    def are_tied(one: Piece, other: Piece) -> bool:
        fields = [owner for owner in one.owners if owner.is_locked and owner in other.owners]
        is_wrapped = bool(one.wrappers) and one.wrappers[:1] == other.wrappers[:1]
        return not one.is_mark and not other.is_mark and (is_wrapped or bool(fields))

    places = [pieces.index(piece) for piece in inside]
    first, last = min(places), max(places)
    while first and are_tied(pieces[first - 1], pieces[first]):
        first -= 1
    while are_tied(pieces[last], pieces[last + 1]):
        last += 1
    start, end, reference = (Element(tag, {"w:id": comment_id}) for tag in COMMENT_MARKS)
    at = pieces[last].end
    pieces[last + 1 : last + 1] = [Piece(end, start=at), Piece(reference, element("r"), start=at)]
    pieces.insert(first, Piece(start, start=pieces[first].start))
