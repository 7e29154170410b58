"""Writing a paragraph's pieces back as XML."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Sequence
from copy import deepcopy
from datetime import UTC, datetime
from xml.etree.ElementTree import Element

from improve.formats.word.document import AUTHOR, DELETIONS, INSERTIONS, Piece, text_parts
from improve.formats.word.package import Package, child, element, next_number

REVISIONS = (*INSERTIONS, *DELETIONS, "w:rPrChange", "w:pPrChange", "w:numberingChange")
DELETED_TAGS = {"w:t": "w:delText", "w:instrText": "w:delInstrText"}


def text_element(letters: str) -> Element:
    node = Element("w:t", {"xml:space": "preserve"})
    node.text = letters
    return node


def new_pieces(text: str, run: Element, wrappers: tuple[Element, ...] = ()) -> list[Piece]:
    """Inserted words, formatted like a run."""
    pieces = []
    for part in re.findall(r"[\t\n]|[^\t\n]+", text):
        node = {"\t": element("tab"), "\n": element("br")}.get(part, text_element(part))
        pieces.append(Piece(node, run, wrappers, change="ins"))
    return pieces


def without_revisions(properties: Element | None, tag: str) -> Element:
    """A copy of a w:pPr or a w:rPr, fit for something new."""
    copied = element(tag) if properties is None else deepcopy(properties)
    for parent in list(copied.iter()):
        parent[:] = [each for each in parent if each.tag not in (*REVISIONS, "w:sectPr")]
    return copied


def signature(node: Element | None) -> object:
    """Equal for elements that say the same. Empty properties are as good as none."""
    if node is None:
        return None
    children = tuple(filter(None, map(signature, node)))
    if not children and node.tag in ("w:pPr", "w:rPr"):
        return None
    return node.tag, attributes_of(node), (node.text or "").strip(), children


def attributes_of(node: Element) -> tuple[tuple[str, str], ...]:
    """A revision that is split in two needs a second id, so that is no part of it."""
    ignored = "w:id" if node.tag in REVISIONS else "xml:space"
    return tuple(sorted(item for item in node.attrib.items() if item[0] != ignored))


def mark_properties(paragraph: Element) -> Element:
    """The w:rPr of a paragraph's closing mark, which is made where there is none."""
    properties = child(paragraph, "w:pPr")
    if properties is None:
        paragraph.insert(0, properties := element("pPr"))
    found = child(properties, "w:rPr")
    if found is None:
        place = sum(each.tag not in ("w:sectPr", "w:pPrChange") for each in properties)
        properties.insert(place, found := element("rPr"))
    return found


class Pen:
    """Writes pieces, and signs each change with our name, the time and an id of its own."""

    def __init__(self, package: Package) -> None:
        self.package = package
        self.roots = [package.part(name) for name in text_parts(package)]
        self.date = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:00Z")
        roots = [*self.roots, package.read("comments")]
        self.ids = itertools.count(max(next_number(root, "w:id") for root in roots))

    def signed(self, tag: str) -> Element:
        return element(tag, id=next(self.ids), author=AUTHOR, date=self.date)

    def track_mark(self, paragraph: Element, change: str) -> None:
        properties = mark_properties(paragraph)
        properties.insert(sum(each.tag == "w:ins" for each in properties), self.signed(change))

    def write(self, parent: Element, pieces: Sequence[Piece]) -> None:
        """Fill each paragraph with the pieces before its mark. A new one is put in its place."""
        waiting: list[Piece] = []
        added: list[Element] = []
        for piece in pieces:
            if not piece.is_mark:
                waiting.append(piece)
                continue
            self.fill(piece, waiting)
            waiting = []
            if piece.change == "ins":
                added.append(piece.node)
            elif added:
                index = list(parent).index(piece.node)
                parent[index:index], added = added, []

    def fill(self, mark: Piece, pieces: Sequence[Piece]) -> None:
        properties = [each for each in mark.node if each.tag == "w:pPr"]
        mark.node[:] = [*properties, *self.nested(pieces, 0)]
        if mark.change:
            self.track_mark(mark.node, mark.change)

    def nested(self, pieces: Iterable[Piece], depth: int) -> list[Element]:
        """Pieces within their wrappers, from a depth inwards."""
        nodes = []
        for key, group in itertools.groupby(pieces, lambda each: each.wrappers[depth : depth + 1]):
            if key:
                nodes.append(Element(key[0].tag, key[0].attrib))
                nodes[-1].extend(self.nested(group, depth + 1))
                continue
            for change, changed in itertools.groupby(group, lambda each: each.change):
                if change:
                    nodes.append(self.signed(change))
                    nodes[-1].extend(runs_of(changed))
                else:
                    nodes += runs_of(changed)
        return nodes

    def finish(self) -> None:
        """Give a new id to the second half of each revision that was split."""
        seen = set()
        for root in self.roots:
            for node in root.iter():
                if node.tag in REVISIONS:
                    if node.get("w:id") in seen:
                        node.set("w:id", str(next(self.ids)))
                    seen.add(node.get("w:id"))


def runs_of(pieces: Iterable[Piece]) -> list[Element]:
    nodes = []
    for old_run, group in itertools.groupby(pieces, lambda piece: piece.run):
        if old_run is None:
            nodes += [piece.node for piece in group]
            continue
        run = Element("w:r", old_run.attrib)
        run.extend(deepcopy(each) for each in old_run if each.tag == "w:rPr")
        for piece in group:
            node = text_element(piece.letters) if piece.letters else piece.node
            if piece.change == "del":
                node.tag = DELETED_TAGS.get(node.tag, node.tag)
            if len(run) and run[-1].tag == node.tag and node.get("xml:space") and piece.letters:
                run[-1].text = (run[-1].text or "") + piece.letters
                run[-1].set("xml:space", "preserve")
            else:
                run.append(node)
        nodes.append(run)
    return nodes
