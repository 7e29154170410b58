"""A document as it was read: its text, and the XML behind each stretch of it."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, replace
from xml.etree.ElementTree import Element

from improve.formats.word.outline import outline
from improve.formats.word.package import Package, child
from improve.formats.word.styles import Styles, ends_section

AUTHOR = "auto-improve"
INSERTIONS = ("w:ins", "w:moveTo")
DELETIONS = ("w:del", "w:moveFrom")
LAYOUT = ("w:sectPr", "w:pBdr", "w:pageBreakBefore")

LINK, CONTROL, COMMENT = "a link", "a content control", "a comment"
FIELD, BOOKMARK = "a field or a citation", "the target of a cross-reference"
REVISION = "someone's tracked change"


@dataclass(eq=False)
class Owner:
    """Something that a stretch of the text belongs to, such as a link."""

    name: str
    is_locked: bool = False  # its words are not typed, so they cannot be edited
    can_be_cut: bool = False  # though it is locked, all of it can go as a tracked change
    start: int = -1
    end: int = -1


@dataclass(eq=False, slots=True)
class Piece:
    """A child of a run, or part of one; something between runs; or a paragraph's closing mark."""

    node: Element  # for a closing mark, the paragraph
    run: Element | None = None
    wrappers: tuple[Element, ...] = ()  # between the paragraph and the run
    owners: tuple[Owner, ...] = ()
    text: str = ""  # as the models see it
    letters: str = ""  # of a w:t, as the file has them
    is_space: bool = False  # unseen, and cut with the words around it
    start: int = 0
    change: str = ""  # "ins" or "del", once we have made one

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def is_mark(self) -> bool:
        return self.node.tag == "w:p"


@dataclass(eq=False)
class Paragraph:
    """One w:p, with any before it whose closing marks are tracked as deleted."""

    parent: Element
    pieces: list[Piece]
    opening: tuple[Owner, ...]  # those that began before it
    table: tuple[Element, Element] | None  # the outermost that it is in, after that one's parent
    previous: Paragraph | None = None  # with no table or other boundary between
    following: Paragraph | None = None
    marker: str = ""
    start: int = 0  # of its words, after the marker
    end: int = 0

    @property
    def mark(self) -> Piece:
        return self.pieces[-1]

    @property
    def is_spacer(self) -> bool:
        """Whether it is a blank line and no more."""
        is_blank = all(each.is_space or each.run is None for each in self.pieces)
        has_layout = any(child(self.mark.node, "w:pPr", tag) is not None for tag in LAYOUT)
        return self.start == self.end and is_blank and not has_layout and not self.mark.owners


def split(pieces: list[Piece], offset: int) -> None:
    """Make a piece end at an offset of the text."""
    for index, piece in enumerate(pieces):
        if piece.letters and piece.start < offset < piece.end and piece.change != "ins":
            n = offset - piece.start
            tail = replace(piece, text=piece.text[n:], letters=piece.letters[n:], start=offset)
            piece.text, piece.letters = piece.text[:n], piece.letters[:n]
            pieces.insert(index + 1, tail)
            return


def revision_of_mark(paragraph: Element, tags: Iterable[str]) -> Element | None:
    found = (child(paragraph, "w:pPr", "w:rPr", tag) for tag in tags)
    return next((each for each in found if each is not None), None)


def is_ours(revision: Element | None) -> bool:
    return revision is not None and revision.get("w:author") == AUTHOR


@dataclass(eq=False)
class Document:
    package: Package
    styles: Styles
    text: str
    paragraphs: list[Paragraph]  # in the order of the text
    notes_start: int

    def __post_init__(self) -> None:
        self.zones = outline(self.text)
        self.starts = [paragraph.start for paragraph in self.paragraphs]
        self.ends = [paragraph.end for paragraph in self.paragraphs]

    def between(self, start: int, end: int) -> list[Paragraph]:
        """The paragraphs that touch a stretch of the text."""
        return self.paragraphs[bisect_left(self.ends, start) : bisect_right(self.starts, end)]

    def paragraph_at(self, offset: int) -> Paragraph:
        """The one whose words are there, and not a blank one that follows them."""
        return self.paragraphs[min(bisect_left(self.ends, offset), len(self.paragraphs) - 1)]

    def pieces_in(self, start: int, end: int) -> list[Piece]:
        """Those that show any of a stretch of the text."""
        return [
            piece
            for paragraph in self.between(start, end)
            for piece in paragraph.pieces
            if piece.text and piece.start < end and start < piece.end and piece.change != "ins"
        ]

    def can_join(self, first: Paragraph, second: Paragraph) -> bool:
        following = first.following
        while following and following.is_spacer:
            following = following.following
        one, other = first.mark.node, second.mark.node
        is_alike = self.styles.name(one) == self.styles.name(other)
        return following is second and is_alike and not ends_section(one)


def text_parts(package: Package) -> list[str]:
    """The names of the parts that hold the text."""
    return list(filter(None, [package.main, *map(package.related, ("footnotes", "endnotes"))]))
