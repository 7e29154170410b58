"""Reading a document. Its text is what it would say with every tracked change accepted."""

from __future__ import annotations

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from improve.formats.word.document import (
    BOOKMARK,
    COMMENT,
    CONTROL,
    DELETIONS,
    FIELD,
    INSERTIONS,
    LINK,
    REVISION,
    Document,
    Owner,
    Paragraph,
    Piece,
    is_ours,
    revision_of_mark,
    split,
)
from improve.formats.word.outline import CELL_BREAK
from improve.formats.word.package import Package, child, is_on, value
from improve.formats.word.styles import Styles

PLAIN_WRAPPERS = ("w:sdtContent", "w:smartTag", "w:customXml", "w:dir", "w:bdo")
WRAPPERS = {"w:hyperlink", "w:fldSimple", "w:sdt", *INSERTIONS, *DELETIONS, *PLAIN_WRAPPERS}
CHARACTERS = {"w:tab": "\t", "w:ptab": "\t", "w:cr": "\n", "w:noBreakHyphen": "‑"}
NOTES = {"w:footnoteReference": ("footnotes", ""), "w:endnoteReference": ("endnotes", "e")}
# A content control with one of these is filled in by Word, and not by typing.
FILLED_IN = re.compile(
    r":(dataBinding|date|dropDownList|comboBox|checkbox|citation|bibliography|showingPlcHdr)$"
)
UNSEEN_SPACE = re.compile(r"\A\s+|(?<=\n)\s+|(?<!\s)\s+\Z")
LONGEST_CELL = 3  # paragraphs. A table with a longer cell lays out the page, as in many a CV.


def read(package: Package) -> Document:
    return Reader(package).read()


def contents(parent: Element, tag: str) -> Iterator[tuple[Element, tuple[Owner, ...]]]:
    """A table's rows or a row's cells, each with the content controls around it."""
    for each in parent:
        if each.tag == tag:
            yield each, ()
        elif each.tag in ("w:sdt", *PLAIN_WRAPPERS):
            around = owners_for(each)
            yield from ((inner, around + owners) for inner, owners in contents(each, tag))


def owners_for(wrapper: Element) -> tuple[Owner, ...]:
    if wrapper.tag == "w:hyperlink":
        return (Owner(LINK),)
    if wrapper.tag == "w:fldSimple":
        return (Owner(FIELD, is_locked=True),)
    if wrapper.tag in INSERTIONS + DELETIONS and not is_ours(wrapper):
        return (Owner(REVISION),)
    if wrapper.tag != "w:sdt":
        return ()
    settings = [each.tag for part in wrapper if part.tag == "w:sdtPr" for each in part]
    is_locked = "contentlocked" in value(wrapper, "w:sdtPr", "w:lock").lower()
    is_citation = value(wrapper, "w:sdtPr", "w:tag").upper().startswith(("MENDELEY", "CITAVI"))
    return (Owner(CONTROL, is_locked or is_citation or any(map(FILLED_IN.search, settings))),)


def label(kind: str, words: str = "") -> str:
    words = " ".join(re.sub(r"[\[\]|]", " ", words).split())[:200].strip()
    return f"![{kind}: {words}]" if words else f"![{kind}]"


class Reader:
    def __init__(self, package: Package) -> None:
        self.package = package
        self.styles = Styles(package)
        self.paragraphs: list[Paragraph] = []
        self.written: list[str] = []
        self.length = 0
        self.gap = ""  # what comes before the next paragraph's words, if there is one
        self.line_end = "\n"
        self.last_marker = ""
        self.table: tuple[Element, Element] | None = None
        self.fields: list[Owner] = []
        self.ranges: dict[tuple[str, str | None], Owner] = {}
        self.notes: dict[str, list[str | None]] = {"footnotes": [], "endnotes": []}
        comments = self.package.read("comments")
        self.our_comments = {each.get("w:id") for each in comments if is_ours(each)}
        self.root = self.package.part(self.package.main)
        self.link_targets = {link.get("w:anchor") for link in self.root.iter("w:hyperlink")}

    def read(self) -> Document:
        self.read_blocks(next(self.root.iter("w:body")), ())
        notes_start = self.length + 1
        for kind, prefix in NOTES.values():
            notes = {note.get("w:id"): note for note in self.package.read(kind)}
            for number, note_id in enumerate(list(self.notes[kind]), 1):
                if note_id in notes:
                    self.fields, self.ranges = [], {}
                    self.write(f"\n\n[^{prefix}{number}]: ")
                    self.gap = ""
                    self.read_blocks(notes[note_id], ())
        text = "".join(self.written) + "\n"
        return Document(self.package, self.styles, text, self.paragraphs, notes_start)

    def write(self, text: str) -> None:
        self.written.append(text)
        self.length += len(text)

    def read_blocks(self, parent: Element, owners: tuple[Owner, ...]) -> None:
        previous: Paragraph | None = None
        for each in parent:
            if each.tag == "w:p":
                previous = self.read_paragraph(each, parent, owners, previous)
            elif each.tag in ("w:tbl", "w:sdt", "w:altChunk", *PLAIN_WRAPPERS):
                self.place(previous)
                previous = None
                if each.tag == "w:tbl":
                    self.read_table(each, parent, owners)
                else:
                    self.read_blocks(each, owners + owners_for(each))
            else:
                self.follow_ranges(each)
        self.place(previous)

    def read_table(self, table: Element, parent: Element, owners: tuple[Owner, ...]) -> None:
        outer = self.table
        self.table = outer or (parent, table)
        is_layout = len(list(table.iter("w:tbl"))) > 1 or any(
            sum(is_original(each) for each in cell.iter("w:p")) > LONGEST_CELL
            for cell in table.iter("w:tc")
        )
        rows = [
            [(cell, owners + around + inner) for cell, inner in contents(row, "w:tc")]
            for row, around in contents(table, "w:tr")
            if child(row, "w:trPr", "w:del") is None
        ]
        for number, cells in enumerate(filter(None, rows)):
            if is_layout:
                for cell, around in cells:
                    self.read_blocks(cell, around)
            else:
                self.write("\n" if number else "\n\n" if self.length else "")
                self.read_row(cells)
                self.write("" if number else "\n|" + " --- |" * len(cells))
        self.table = outer

    def read_row(self, cells: list[tuple[Element, tuple[Owner, ...]]]) -> None:
        self.line_end = CELL_BREAK
        for cell, owners in cells:
            self.write("| ")
            self.gap = ""
            merged = child(cell, "w:tcPr", "w:vMerge")
            if merged is not None and merged.get("w:val") != "restart":
                owners += (Owner("a merged cell", is_locked=True),)
            self.read_blocks(cell, owners)
            self.write(" ")
        self.write("|")
        self.line_end, self.gap, self.last_marker = "\n", "\n\n", ""

    def read_paragraph(
        self, node: Element, parent: Element, owners: tuple[Owner, ...], previous: Paragraph | None
    ) -> Paragraph:
        if previous and revision_of_mark(previous.mark.node, DELETIONS) is not None:
            paragraph = previous
        else:
            paragraph = Paragraph(parent, [], owners + self.open_owners, self.table, previous)
            if previous:
                previous.following = paragraph
                self.place(previous)
        self.read_inline(node, (), owners, paragraph.pieces)
        revision = revision_of_mark(node, INSERTIONS + DELETIONS)
        owners += self.open_owners + (owners_for(revision) if revision is not None else ())
        paragraph.pieces.append(Piece(node, owners=owners))
        return paragraph

    def place(self, paragraph: Paragraph | None) -> None:
        """Add a paragraph's words to the text."""
        if not paragraph:
            return
        if hide_space(paragraph.pieces):
            paragraph.marker = self.styles.marker(paragraph.mark.node)
            is_item = paragraph.marker.endswith((". ", "- "))
            follows_item = is_item and self.last_marker.endswith((". ", "- ")) and self.gap
            self.write((self.line_end if follows_item else self.gap) + paragraph.marker)
            self.gap, self.last_marker = self.line_end * 2, paragraph.marker
        paragraph.start = self.length
        for piece in paragraph.pieces:
            piece.start = self.length
            if piece.text:
                piece.text = self.line_end if piece.text == "\n" else piece.text
                self.write(piece.text)
                for owner in piece.owners:
                    owner.start = piece.start if owner.start < 0 else owner.start
                    owner.end = self.length
        paragraph.end = self.length
        self.paragraphs.append(paragraph)

    @property
    def open_owners(self) -> tuple[Owner, ...]:
        return (*self.fields, *self.ranges.values())

    def follow_ranges(self, node: Element) -> tuple[Owner, ...]:
        """Note where a comment, a bookmark or a field starts or ends. Returns the node's owners."""
        before = self.open_owners
        kind, key = node.get("w:fldCharType"), (node.tag[:9], node.get("w:id"))
        name = node.get("w:name", "")
        if kind == "begin":
            self.fields.append(Owner(FIELD, is_locked=True, can_be_cut=True))
        elif kind == "end":
            self.fields = self.fields[:-1]
        elif node.tag == "w:commentRangeStart" and key[1] not in self.our_comments:
            self.ranges[key] = Owner(COMMENT)
        elif node.tag == "w:bookmarkStart" and not name.startswith("_Toc"):
            if name.startswith("_Ref") or name in self.link_targets:
                self.ranges[key] = Owner(BOOKMARK)
        elif node.tag in ("w:commentRangeEnd", "w:bookmarkEnd"):
            self.ranges.pop(key, None)
        return max(before, self.open_owners, key=len)

    def read_inline(
        self,
        parent: Element,
        wrappers: tuple[Element, ...],
        owners: tuple[Owner, ...],
        pieces: list[Piece],
    ) -> None:
        is_deleted = any(wrapper.tag in DELETIONS for wrapper in wrappers)
        for node in parent:
            if node.tag == "w:r" and any(each.tag != "w:rPr" for each in node):
                is_seen = not is_deleted and not is_on(node, "w:rPr", "w:vanish")
                for each in node:
                    if each.tag != "w:rPr":
                        around = self.open_owners if each.tag == "w:t" else self.follow_ranges(each)
                        pieces.append(Piece(each, node, wrappers, owners + around))
                        if is_seen:
                            self.show(pieces[-1])
            elif len(node) and node.tag in WRAPPERS:
                self.read_inline(node, (*wrappers, node), owners + owners_for(node), pieces)
            elif node.tag != "w:pPr":
                pieces.append(Piece(node, None, wrappers, owners + self.follow_ranges(node)))
                if node.tag.endswith((":oMath", ":oMathPara")) and not is_deleted:
                    pieces[-1].text = label("equation", "".join(node.itertext()))
                    pieces[-1].owners += (Owner("an equation", is_locked=True),)

    def show(self, piece: Piece) -> None:
        """Give the child of a run its text."""
        node = piece.node
        if node.tag == "w:t":
            piece.letters = node.text or ""
            piece.text = re.sub("[\r\n]", " ", piece.letters)
        elif node.tag == "w:br" and node.get("w:type", "textWrapping") == "textWrapping":
            piece.text = "\n"
        elif node.tag in CHARACTERS:
            piece.text = CHARACTERS[node.tag]
        elif node.tag == "w:softHyphen":
            piece.is_space = True
        elif node.tag in NOTES:
            kind, prefix = NOTES[node.tag]
            self.notes[kind].append(node.get("w:id"))
            piece.text = f"[^{prefix}{len(self.notes[kind])}]"
            piece.owners += (Owner("a note's mark", is_locked=True),)
        elif node.tag in ("w:sym", "w:ruby"):
            piece.text = label("symbol", "".join(node.itertext()))
            piece.owners += (Owner("a symbol", is_locked=True, can_be_cut=True),)
        elif node.tag in ("w:object", "w:pict") or child(node, "wp:inline") is not None:
            about = child(node, "wp:inline", "wp:docPr")
            piece.text = label("picture", "" if about is None else about.get("descr", ""))
            piece.owners += (Owner("a picture", is_locked=True, can_be_cut=True),)


def is_original(paragraph: Element) -> bool:
    """Whether it was there before our changes, which must not alter how a table is shown."""
    return not is_ours(revision_of_mark(paragraph, INSERTIONS))


def hide_space(pieces: list[Piece]) -> bool:
    """Hide the space at a paragraph's ends and after its line breaks. True where words are left."""
    text = "".join(piece.text for piece in pieces)
    spans = [found.span() for found in UNSEEN_SPACE.finditer(text)]
    if spans:
        at = 0
        for piece in pieces:
            piece.start, at = at, at + len(piece.text)
        for span in spans:
            for offset in span:
                split(pieces, offset)
        for piece in pieces:
            if piece.text and any(start <= piece.start < end for start, end in spans):
                piece.text, piece.is_space = "", True
    return bool(text.strip())
