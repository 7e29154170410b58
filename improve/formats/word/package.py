"""A .docx archive, and the XML parts in it."""

from __future__ import annotations

import io
import posixpath
import zipfile
import zlib
from copy import copy
from xml.etree.ElementTree import Element, SubElement, TreeBuilder, tostring
from xml.parsers import expat

MEGABYTE = 1024 * 1024
MAX_UNPACKED = 500 * MEGABYTE
MAX_XML = 50 * MEGABYTE  # of one part. Word takes about 3 MB for 100 pages.
NAMESPACES = (
    "http://schemas.openxmlformats.org/wordprocessingml/2006/main",
    "http://purl.oclc.org/ooxml/wordprocessingml/main",  # "Strict Open XML"
)
RELATIONSHIPS = "http://schemas.openxmlformats.org/package/2006/relationships"
CONTENT_TYPE = "application/vnd.openxmlformats-officedocument.wordprocessingml.{}+xml"
CONTENT_TYPES = "[Content_Types].xml"
DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\r\n'
DAMAGED = "is damaged, or is no Word document. Open it in Word, and save it again as .docx."
ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, ValueError)


class Unreadable(Exception):
    """The message follows the file's name, and gives the cause and the remedy."""


def element(tag: str, *children: Element, **attributes: object) -> Element:
    """A new element. Its tag and its attributes get the prefix `w:`."""
    made = Element(f"w:{tag}", {f"w:{name}": str(value) for name, value in attributes.items()})
    made.extend(children)
    return made


def child(parent: Element | None, *tags: str) -> Element | None:
    """The first child with a tag, or with several tags, the first such descendant."""
    for tag in tags:
        if parent is None:
            break
        parent = next((each for each in parent if each.tag == tag), None)
    return parent


def value(parent: Element | None, *tags: str) -> str:
    found = child(parent, *tags)
    return "" if found is None else found.get("w:val", "")


def is_on(parent: Element | None, *tags: str) -> bool:
    return child(parent, *tags) is not None and value(parent, *tags) not in ("0", "false", "off")


def next_number(root: Element, attribute: str) -> int:
    """One more than the highest value of an attribute."""
    values = (each.get(attribute, "") for each in root.iter())
    return max((int(each) for each in values if each.isdecimal()), default=0) + 1


def parse(data: bytes) -> Element:
    """Parse with prefixes left as they are written, since Word names some of them in values."""

    def refuse_doctype(*_: object) -> None:
        raise Unreadable(DAMAGED)

    builder = TreeBuilder()
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = builder.start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    parser.StartDoctypeDeclHandler = refuse_doctype
    try:
        parser.Parse(data, True)
    except (expat.ExpatError, LookupError) as error:
        raise Unreadable(DAMAGED) from error
    root = builder.close()
    for name, namespace in list(root.attrib.items()):
        if namespace in NAMESPACES and name.startswith("xmlns") and name != "xmlns:w":
            use_usual_prefix(root, name.partition(":")[2])
            root.set("xmlns:w", namespace)
    return root


def use_usual_prefix(root: Element, prefix: str) -> None:
    def renamed(name: str) -> str:
        its_prefix, _, local = name.rpartition(":")
        return f"w:{local}" if its_prefix == prefix else name

    for each in root.iter():
        each.tag = renamed(each.tag)
        if prefix:
            each.attrib = {renamed(name): text for name, text in each.attrib.items()}


class Package:
    """Parts are parsed when they are asked for. Only those in `changed` are written anew."""

    def __init__(self, data: bytes) -> None:
        try:
            self.archive = zipfile.ZipFile(io.BytesIO(data))
        except ARCHIVE_ERRORS as error:
            raise Unreadable(DAMAGED) from error
        if sum(entry.file_size for entry in self.archive.infolist()) > MAX_UNPACKED:
            raise Unreadable(
                f"unpacks to over {MAX_UNPACKED // MEGABYTE} MB. "
                "Compress its pictures in Word, or split it."
            )
        self.parts: dict[str, Element] = {}
        self.changed: set[str] = set()
        self.main = self.related("officeDocument", source="")
        if child(self.part(self.main), "w:body") is None:
            raise Unreadable(DAMAGED)

    def unpack(self, name: str) -> bytes:
        try:
            with self.archive.open(name) as file:  # which reads no more than the stated size
                return file.read(self.archive.getinfo(name).file_size)
        except ARCHIVE_ERRORS as error:
            raise Unreadable(DAMAGED) from error

    def has(self, name: str) -> bool:
        return name in self.parts or name in self.archive.NameToInfo

    def part(self, name: str) -> Element:
        if name not in self.parts:
            if self.has(name) and self.archive.getinfo(name).file_size > MAX_XML:
                raise Unreadable(
                    f"has over {MAX_XML // MEGABYTE} MB of XML. "
                    "Split it and give one part at a time."
                )
            self.parts[name] = parse(self.unpack(name))
        return self.parts[name]

    def related(self, kind: str, source: str | None = None) -> str:
        """The name of the document's "styles", "comments" and so on. Empty where it has none."""
        source = self.main if source is None else source
        for link in self.part(links_of(source)) if self.has(links_of(source)) else ():
            if link.get("Type", "").endswith(f"/{kind}"):
                path = posixpath.join("/", posixpath.dirname(source), link.get("Target", ""))
                name = posixpath.normpath(path).lstrip("/")
                return name if self.has(name) else ""
        return ""

    def read(self, kind: str) -> Element:
        """A related part, or an empty element."""
        name = self.related(kind)
        return self.part(name) if name else element(kind)

    def edit(self, kind: str) -> Element:
        """A related part that will be saved. It is made where there is none."""
        name = self.related(kind) or self.add(kind)
        self.changed.add(name)
        return self.part(name)

    def add(self, kind: str) -> str:
        name = posixpath.join(posixpath.dirname(self.main), f"{kind}.xml")
        self.parts[name] = Element(f"w:{kind}", {"xmlns:w": self.part(self.main).attrib["xmlns:w"]})
        if not self.has(links_of(self.main)):
            self.parts[links_of(self.main)] = Element("Relationships", xmlns=RELATIONSHIPS)
        kinds = (link.get("Type", "") for link in self.part(links_of("")))
        family = next(each for each in kinds if each.endswith("/officeDocument")).rpartition("/")[0]
        link = {"Type": f"{family}/{kind}", "Id": f"rIdImprove{kind}", "Target": f"{kind}.xml"}
        self.enter(links_of(self.main), "Relationship", link)
        override = {"PartName": f"/{name}", "ContentType": CONTENT_TYPE.format(kind)}
        self.enter(CONTENT_TYPES, "Override", override)
        return name

    def enter(self, name: str, tag: str, attributes: dict[str, str]) -> None:
        """Add an entry to one of the archive's lists, in place of any with its first attribute."""
        listing = self.part(name)
        key = next(iter(attributes))
        listing[:] = [entry for entry in listing if entry.get(key) != attributes[key]]
        prefix, colon, _ = listing.tag.rpartition(":")
        SubElement(listing, prefix + colon + tag, attributes)
        self.changed.add(name)

    def save(self) -> bytes:
        entries = {entry.filename: copy(entry) for entry in self.archive.infolist()}
        entries |= {name: zipfile.ZipInfo(name) for name in sorted(self.changed - entries.keys())}
        saved = io.BytesIO()
        with zipfile.ZipFile(saved, "w") as archive:
            for name, entry in entries.items():
                if name in self.changed:
                    xml = DECLARATION + tostring(self.parts[name], encoding="unicode")
                    archive.writestr(entry, xml, zipfile.ZIP_DEFLATED)
                elif entry.compress_size > 0.9 * entry.file_size:  # a photograph: slow to no gain
                    archive.writestr(entry, self.unpack(name), zipfile.ZIP_STORED)
                else:
                    archive.writestr(entry, self.unpack(name))
        return saved.getvalue()


def links_of(name: str) -> str:
    folder, file = posixpath.split(name)
    return posixpath.join(folder, "_rels", f"{file}.rels")
