"""A Word file, as a text that can be replaced by another."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from xml.etree.ElementTree import Element

from improve.base.errors import InputError, Refused
from improve.base.safe_text import brief
from improve.formats.container import Container, Hazard, Remark, carried
from improve.formats.word.comments import add_comments, withdraw_comments
from improve.formats.word.document import FIELD, LINK, REVISION, Document, text_parts
from improve.formats.word.hazards import hazards_of
from improve.formats.word.outline import shape
from improve.formats.word.package import DAMAGED, Package, Unreadable
from improve.formats.word.plan import Plan, plan_for
from improve.formats.word.proof import has_our_changes, prove, reject, without_us
from improve.formats.word.reader import read
from improve.formats.word.tracking import track

MOST_EXAMPLES = 20
NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
# Markdown that Word would show as it is typed.
FOREIGN_MARKUP = re.compile(
    r"\*\*|__|`|(?<![\w*])\*\w[^*\n]*\*(?!\w)|\]\(|(?m:^>\s|^-{3,}$|^(?!\|).*<br>)"
)


class WordFile(Container):
    text_suffix = ".improve.md"

    def __init__(self, data: bytes, name: str) -> None:
        self.data = data
        try:
            self.document = read(Package(data))
        except Unreadable as error:
            raise InputError(f"{name} {error}") from error
        except RecursionError as error:
            raise InputError(f"{name} {DAMAGED}") from error
        self.text = self.document.text
        self.plan = lru_cache(maxsize=4)(self.plan_from_original)

    @cached_property
    def original(self) -> Document:
        """The document without the changes of ours that still wait in it."""
        package = self.document.package
        has_changes = any(has_our_changes(package.part(name)) for name in text_parts(package))
        if has_changes or package.related("comments"):
            return read(without_us(Package(self.data)))
        return self.document

    def plan_from_original(self, text: str) -> Plan:
        return plan_for(self.original, text)

    def says(self, text: str) -> bool:
        """Whether this is its text, but for what Word decides, such as the numbers in a list."""
        return text == self.text or (
            shape(text) == shape(self.text) and not plan_for(self.document, text).splices
        )

    def check(self, old: str, new: str) -> None:
        """Raise Refused for an edit that makes no sense in a Word file."""
        if found := NOT_IN_XML.search(new):
            raise Refused(f"a Word file cannot hold {found[0]!r}")
        if len(FOREIGN_MARKUP.findall(new)) > len(FOREIGN_MARKUP.findall(old)):
            raise Refused(
                "adds Markdown that Word would show as typed; only headings and lists can be marked"
            )
        is_alike = old != new and shape(old) == shape(new)
        if is_alike and self.plan(old).splices == self.plan(new).splices:
            raise Refused("changes only numbers or spacing that Word supplies itself")

    def hazards(self, old: str, new: str) -> list[Hazard]:
        known = hazards_of(self.original, self.plan(old))
        plan = plan_for(self.original, new, beyond=self.plan(old))
        found = [each for each in hazards_of(self.original, plan) if each not in known]
        return sorted(found, key=lambda hazard: not hazard.is_fatal)

    def is_open(self, path: Path) -> bool:
        """Word leaves a file beside it, with "~$" before its name or for its first letters."""
        names = [f"~${path.name[n:]}" for n in range(3)] + [f".~lock.{path.name}#"]  # LibreOffice's
        return any(path.with_name(name).exists() for name in names)

    def limits(self) -> list[str]:
        sentences = [
            "This is a Word document, so the only marks are # for a heading and - or 1. for a list "
            "item. Add no other Markdown, and add or remove no table row, [^note] or ![picture]."
        ]
        owners = {
            owner: None
            for paragraph in self.document.paragraphs
            for piece in paragraph.pieces
            for owner in piece.owners
            if owner.name in (LINK, FIELD, REVISION) and owner.start < owner.end
        }
        quotes = dict.fromkeys(
            f'"{brief(self.text[each.start : each.end], 60)}"' for each in owners
        )
        if quotes:
            sentences.append(
                "These words are links, citations or someone's tracked changes, so leave each "
                f"as it is and where it is: {', '.join(list(quotes)[:MOST_EXAMPLES])}."
            )
        return sentences

    def with_text(self, text: str, remarks: Sequence[Remark] = ()) -> bytes:
        """The file with tracked changes that give a text, and the remarks as comments.

        Raises Refused where that cannot be written, or the result cannot be proven.
        """
        try:
            package = self.tracked(text)
            if remarks:
                document = read(package)
                legal = [Remark(NOT_IN_XML.sub(" ", words), spans) for words, spans in remarks]
                add_comments(document, carried(legal, text, document.text), self.original.text)
            if not package.changed:
                return self.data
            result = package.save()
            prove(result, self.original.package, text)
        except Unreadable as error:
            raise Refused("a part of the document is damaged") from error
        return result

    def tracked(self, text: str) -> Package:
        package = Package(self.data)
        document = read(package)
        reopened = waiting_changes_near(document, text)
        withdraw_comments(package, reopened)
        if reopened or package.changed:
            for name in text_parts(package):
                reject(package.part(name), reopened)
            document = read(package)
        plan = plan_for(document, text)
        for hazard in hazards_of(document, plan):
            if hazard.is_fatal:
                raise Refused(f"an edit {hazard.reason}")
        if reopened or plan.splices or plan.cuts or plan.additions:
            track(document, plan, text)
            package.changed.update(text_parts(package))
        return package


def waiting_changes_near(document: Document, text: str) -> set[Element]:
    """The paragraphs with earlier changes of ours that the new text alters again.

    Those are rejected and written afresh, so that an edit which is dropped leaves no trace.
    """
    package = document.package
    if not any(has_our_changes(package.part(name)) for name in text_parts(package)):
        return set()
    plan = plan_for(document, text)
    offsets = [offset for splice in plan.splices for offset in splice[:2]]
    offsets += [block.end for block in plan.cuts]
    for addition in plan.additions:
        offsets += [block.end for block in (addition.previous, addition.following) if block]
    waiting = [document.paragraph_at(offset) for offset in offsets]
    if any(not each.previous and not each.following for each in plan.additions):
        waiting += [each for each in document.paragraphs if each.start == each.end]

    found: set[Element] = set()
    seen = set(waiting)
    starts = set(waiting)
    while waiting:  # a split, a join or a cut reaches into the paragraphs beside it
        paragraph = waiting.pop()
        nodes = [piece.node for piece in paragraph.pieces if piece.is_mark]
        is_changed = any(map(has_our_changes, nodes))
        if is_changed:
            found.update(nodes)
        if is_changed or paragraph in starts or paragraph.start == paragraph.end:
            beside = {each for each in (paragraph.previous, paragraph.following) if each} - seen
            waiting += beside
            seen |= beside
    return found
