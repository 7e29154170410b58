"""Which paragraphs are headings or list items, and the definitions that new ones need."""

from __future__ import annotations

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from improve.formats.word.package import Package, child, element, next_number, value

LIST_LEVELS = 9
INDENT = 360  # twentieths of a point, as in Word's own lists
HEADING_SIZES = {1: 32, 2: 26}  # half points; the others are as large as the text


class Styles:
    def __init__(self, package: Package) -> None:
        self.package = package
        self.by_id = {each.get("w:styleId"): each for each in package.read("styles")}
        numbering = package.read("numbering")
        abstract = {each.get("w:abstractNumId"): each for each in numbering.iter("w:abstractNum")}
        self.levels = {
            (each.get("w:numId", ""), level.get("w:ilvl", "")): level
            for each in numbering.iter("w:num")
            for level in abstract.get(value(each, "w:abstractNumId"), each).iter("w:lvl")
        }
        self.counts: dict[str, list[int]] = {}  # by list, the items so far at each level

    def inherited(self, paragraph: Element) -> Iterator[Element]:
        """The paragraph, its style, the style that this is based on, and so on."""
        yield paragraph
        name = value(paragraph, "w:pPr", "w:pStyle")
        seen = set()
        while name in self.by_id and name not in seen:
            seen.add(name)
            yield self.by_id[name]
            name = value(self.by_id[name], "w:basedOn")

    def setting(self, paragraph: Element, *tags: str) -> str:
        values = (value(each, "w:pPr", *tags) for each in self.inherited(paragraph))
        return next(filter(None, values), "")

    def name(self, paragraph: Element) -> str:
        """Of its style. Word stores those of its own styles in English."""
        style = value(paragraph, "w:pPr", "w:pStyle")
        return (value(self.by_id.get(style), "w:name") or style).lower()

    def marker(self, paragraph: Element) -> str:
        """What its line starts with: "## ", "- ", "3. " or nothing. Ask in the document's order."""
        name = self.name(paragraph).replace(" ", "")
        outline = self.setting(paragraph, "w:outlineLvl")
        if name == "title":
            return "# "
        if name[:-1] == "heading" and name[-1] in "123456789":
            return "#" * int(name[-1]) + " "
        if outline.isdecimal() and int(outline) < LIST_LEVELS:
            return "#" * (int(outline) + 1) + " "

        list_id = self.setting(paragraph, "w:numPr", "w:numId")
        if list_id in ("", "0"):
            return ""
        level = self.setting(paragraph, "w:numPr", "w:ilvl")
        depth = min(int(level), LIST_LEVELS - 1) if level.isdecimal() else 0
        definition = self.levels.get((list_id, str(depth)))
        if value(definition, "w:numFmt") in ("", "bullet", "none"):
            return "  " * depth + "- "
        counts = self.counts.setdefault(list_id, [0] * LIST_LEVELS)
        counts[depth:] = [counts[depth] + 1] + [0] * (LIST_LEVELS - depth - 1)
        start = value(definition, "w:start")
        return f"{'  ' * depth}{counts[depth] + (int(start) - 1 if start.isdecimal() else 0)}. "

    def heading_style(self, level: int) -> str:
        """The id of the style for that level. One is defined where the document has none."""
        name = f"heading {level}"
        for style_id, style in self.by_id.items():
            if style_id and value(style, "w:name").lower() == name:
                return style_id
        spacing = element("spacing", before=240, after=80)
        layout = element("pPr", element("keepNext"), spacing, element("outlineLvl", val=level - 1))
        font = element("rPr", element("b"))
        if level in HEADING_SIZES:
            font.append(element("sz", val=HEADING_SIZES[level]))
        style_id = f"Heading{level}"
        while style_id in self.by_id:
            style_id += "0"
        parts = [element("name", val=name), element("qFormat"), layout, font]
        self.by_id[style_id] = element("style", *parts, type="paragraph", styleId=style_id)
        self.package.edit("styles").append(self.by_id[style_id])
        return style_id

    def new_list(self, is_numbered: bool) -> int:
        """Define a list, and return its id."""
        numbering = self.package.edit("numbering")
        abstract_id = next_number(numbering, "w:abstractNumId")
        list_id = next_number(numbering, "w:numId")
        abstract = element("abstractNum", abstractNumId=abstract_id)
        for depth in range(LIST_LEVELS):
            parts = [
                element("start", val=1),
                element("numFmt", val="decimal" if is_numbered else "bullet"),
                element("lvlText", val=f"%{depth + 1}." if is_numbered else "•"),
                element("pPr", element("ind", left=2 * INDENT * (depth + 1), hanging=INDENT)),
            ]
            abstract.append(element("lvl", *parts, ilvl=depth))
        # The schema wants pictures, then definitions, then lists.
        place = sum(each.tag in ("w:numPicBullet", "w:abstractNum") for each in numbering)
        numbering.insert(place, abstract)
        instance = element("num", element("abstractNumId", val=abstract_id), numId=list_id)
        numbering.insert(place + 1, instance)
        return list_id


def ends_section(paragraph: Element) -> bool:
    return child(paragraph, "w:pPr", "w:sectPr") is not None
