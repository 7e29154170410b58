"""Rejecting our tracked changes, and the proof that a result holds nothing else."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator
from xml.etree.ElementTree import Element

from improve.base.errors import Refused
from improve.base.safe_text import brief
from improve.formats.word.document import is_ours, revision_of_mark, text_parts
from improve.formats.word.markup import DELETED_TAGS, attributes_of, signature
from improve.formats.word.outline import shape
from improve.formats.word.package import Package, child
from improve.formats.word.reader import WRAPPERS, read

COMMENT_MARKS = ("w:commentRangeStart", "w:commentRangeEnd", "w:commentReference")
RESTORED_TAGS = {deleted: tag for tag, deleted in DELETED_TAGS.items()}


def has_our_changes(node: Element) -> bool:
    return any(is_ours(each) for tag in ("w:ins", "w:del") for each in node.iter(tag))


def reject(root: Element, only: Collection[Element] | None = None) -> None:
    """Reject our changes as Word would: everywhere, or in some paragraphs."""
    parents = [each for each in root.iter() if any(inner.tag == "w:p" for inner in each)]
    for parent in parents:
        blocks: list[Element] = []
        left_over: list[Element] = []  # of paragraphs whose marks were ours
        for block in parent:
            if block.tag == "w:p":
                is_chosen = (only is None or block in only) and has_our_changes(block)
                is_added = is_chosen and is_ours(revision_of_mark(block, ["w:ins"]))
                if is_chosen:
                    reject_within(block)
                if is_added:
                    left_over += [each for each in block if each.tag != "w:pPr"]
                    continue
                start = int(child(block, "w:pPr") is not None)
                block[start:start], left_over = left_over, []
            blocks.append(block)
        paragraphs = [block for block in blocks if block.tag == "w:p"]
        if paragraphs:
            paragraphs[-1].extend(left_over)
        parent[:] = blocks


def reject_within(parent: Element) -> None:
    children = []
    for node in parent:
        if node.tag == "w:ins" and is_ours(node):  # in which a comment may start or end
            kept = [each for each in node if each.tag not in ("w:r", "w:del")]
            children += kept + [each for each in node if child(each, COMMENT_MARKS[2]) is not None]
        elif node.tag == "w:del" and is_ours(node):
            for each in node.iter():
                each.tag = RESTORED_TAGS.get(each.tag, each.tag)
            children += node
        else:
            reject_within(node)
            children.append(node)
    parent[:] = children


def remove_comment_marks(root: Element, ids: Collection[str | None]) -> None:
    def is_theirs(node: Element) -> bool:
        if node.tag == "w:r":
            inside = [each for each in node if each.tag != "w:rPr"]
            return bool(inside) and all(map(is_theirs, inside))
        return node.tag in COMMENT_MARKS and node.get("w:id") in ids

    for parent in root.iter() if ids else ():
        if any(map(is_theirs, parent)):
            parent[:] = [each for each in parent if not is_theirs(each)]


def without_us(package: Package) -> Package:
    """The package itself, with our changes rejected and no trace of our comments in its text."""
    ours = {each.get("w:id") for each in package.read("comments") if is_ours(each)}
    for name in text_parts(package):
        remove_comment_marks(package.part(name), ours)
        if has_our_changes(package.part(name)):
            reject(package.part(name))
    return package


def structure(node: Element) -> Iterator[tuple[object, str]]:
    """All that some XML says, however its words are divided into runs."""
    if node.tag == "w:p":
        for key, group in itertools.groupby(leaves(node, ()), lambda leaf: leaf[0]):
            yield key, "".join(letters for _, letters in group)
        yield signature(child(node, "w:pPr")), "\n"
    elif any(True for _ in node.iter("w:p")):
        yield (node.tag, attributes_of(node)), ""
        for each in node:
            yield from structure(each)
        yield node.tag, ""
    else:
        yield signature(node), ""


def leaves(parent: Element, around: tuple[object, ...]) -> Iterator[tuple[object, str]]:
    for node in parent:
        if node.tag == "w:r":
            look = signature(child(node, "w:rPr"))
            for each in node:
                if each.tag == "w:t":
                    yield (around, look), each.text or ""
                elif each.tag != "w:rPr":
                    yield (around, look, signature(each)), "\ufffc"
        elif node.tag in WRAPPERS and len(node):
            yield from leaves(node, (*around, node.tag, attributes_of(node)))
        elif node.tag != "w:pPr":
            yield (around, signature(node)), "\ufffc"


def prove(result: bytes, original: Package, text: str) -> None:
    """Raise Refused, unless accepting our changes gives the text and rejecting them the original.

    `original` is already without any changes of ours.
    """
    package = Package(result)
    for wanted, found in itertools.zip_longest(shape(text), shape(read(package).text)):
        if wanted != found:
            near = brief((wanted or found)[2], 60)
            raise Refused(f'accepting the changes would not give the text, near "{near}"')
    without_us(package)
    for name in text_parts(original):
        near = ""
        both = structure(original.part(name)), structure(package.part(name))
        for was, now in itertools.zip_longest(*both):
            if was and was[1].strip("\n\ufffc"):
                near = was[1]
            if was != now:
                raise Refused(
                    f'rejecting the changes would not give the original, near "{brief(near, 60)}"'
                )
