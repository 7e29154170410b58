"""What kind of text a file is, and which parts of it are prose."""

from __future__ import annotations

import bisect
import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

from improve.formats.asciidoc import ASCIIDOC
from improve.formats.comments import comments_in
from improve.formats.html import HTML
from improve.formats.latex import LATEX
from improve.formats.markdown import FENCE_LINE, MARKDOWN, MDX, PLAIN
from improve.formats.org import ORG
from improve.formats.parts import OVERLAYS, Kind, Part, blanked
from improve.formats.programs import PACKAGES, PROGRAMS
from improve.formats.rst import RST
from improve.formats.strings import GETTEXT, SUBTITLES
from improve.formats.tables import TABLE
from improve.formats.typst import TYPST
from improve.formats.unnamed import suffix_for
from improve.text.differences import differing_span
from improve.text.patches import apply_patch
from improve.text.spans import Span, Splice, joined

READERS = {
    "plain": PLAIN,
    "markdown": MARKDOWN,
    "mdx": MDX,
    "rst": RST,
    "asciidoc": ASCIIDOC,
    "org": ORG,
    "latex": LATEX,
    "typst": TYPST,
    "html": HTML,
    "gettext": GETTEXT,
    "subtitles": SUBTITLES,
    "csv": TABLE,
}
TEMPLATE_SUFFIXES = (
    ".j2",
    ".jinja",
    ".jinja2",
    ".tmpl",
    ".tpl",
    ".hbs",
    ".mustache",
    ".erb",
    ".liquid",
)
FRONT_MATTER = re.compile(
    r"(?s)(---|\+\+\+)[ \t]*\n(?=\s*(?:#|[\w\"' -]+[:=]))(.*?\n)\1[ \t]*(?:\n|\Z)"
)
SEAM_REACH = 12  # the most characters that a seam's pattern looks at, on either side


def is_notebook_json(text: str) -> bool:
    return bool(re.match(r'\s*\{\s*"', text)) and '"nbformat"' in text


def language_of(path: str, text: str) -> str:
    """By the file's name, or where it has no suffix by its content. Anything unknown is plain."""
    name = PurePosixPath(path.lower())
    if name.suffix in TEMPLATE_SUFFIXES:
        name = PurePosixPath(name.stem)
    if name.suffix == ".ipynb":  # whose text is its Markdown cells, but in a run of an old release
        return "json" if is_notebook_json(text) else "markdown"
    suffixes = {language: reader.suffixes for language, reader in READERS.items()} | PROGRAMS
    for language, names_and_suffixes in suffixes.items():
        known = names_and_suffixes.split()
        if name.suffix[1:] in known or (name.name in known and len(name.name) > 3):
            return language
    if name.suffix and not text.startswith("#!"):
        return "plain"
    return language_of(f"text{suffix_for(text)}", "")


def is_code(path: str, text: str) -> bool:
    return language_of(path, text) in PROGRAMS


def packages_for(language: str) -> Sequence[str]:
    """What a language's parser needs."""
    return READERS[language].packages if language in READERS else PACKAGES.get(language, [])


class Reading:
    """A text with LF line ends, taken apart by its format. A program has only its `text`."""

    def __init__(self, language: str, text: str) -> None:
        self.language = language
        self.text = text
        matter = FRONT_MATTER.match(text) if language in READERS else None
        self.front_matter = matter[0] if matter else ""

    @cached_property
    def parts(self) -> list[Part]:
        """In order."""
        if self.language not in READERS:
            return []
        matter = [Part(0, len(self.front_matter), Kind.COMMENT)] if self.front_matter else []
        body = blanked(self.text, [part.span for part in matter])
        return sorted(matter + READERS[self.language].parts(body), key=lambda part: part.start)

    def of_kind(self, *kinds: Kind) -> list[Part]:
        return [part for part in self.parts if part.kind in kinds]

    def spans(self, *kinds: Kind) -> list[Span]:
        return [part.span for part in self.of_kind(*kinds)]

    @cached_property
    def comments(self) -> list[Span]:
        """Those in its blocks of code."""
        listings = self.of_kind(Kind.LISTING)
        found = [span for part in listings for span in comments_in(part.name, self.text, part.span)]
        return joined(found)

    @cached_property
    def prose(self) -> str:
        """As long as the text, with spaces in the place of all that is not prose."""
        if self.language not in READERS:
            return ""
        prose = blanked(self.text, [part.span for part in self.parts if part.kind not in OVERLAYS])
        return apply_patch(prose, [Splice(a, b, self.text[a:b]) for a, b in self.comments])

    def command(self, part: Part, text: str) -> str:
        """The code of a span or a block, out of this text or one that is as long."""
        if part.kind is Kind.CODE:
            return part.name
        return re.sub(FENCE_LINE, "", text[part.start : part.end])

    @cached_property
    def commands(self) -> list[str]:
        """Its code blocks and code spans."""
        return [self.command(part, self.text) for part in self.of_kind(Kind.CODE, Kind.LISTING)]

    @cached_property
    def seams(self) -> list[int]:
        """The offsets from which the text can be read without what comes before."""
        taken = joined(part.span for part in self.parts if part.start < part.end)
        seams = [0]
        for seam in re.finditer(READERS[self.language].seam, self.text):
            index = bisect.bisect_left(taken, (seam.end(), 0))
            if not index or taken[index - 1].end <= seam.end():
                seams.append(seam.end())
        return [*seams, len(self.text)]


@lru_cache(maxsize=8)  # every candidate of an iteration is compared with the same champion
def read_as(language: str, text: str) -> Reading:
    return Reading(language, text)


class Revised(NamedTuple):
    """The stretch of a text that an edit changes, read before and after it."""

    whole: Reading  # before the edit
    start: int
    old: Reading
    new: Reading

    @property
    def end(self) -> int:
        return self.start + len(self.old.text)

    def parts_with(self, stretch: Reading) -> list[Part]:
        """All the text's parts, in order, with one version of the stretch. Offsets do not hold."""
        first = bisect.bisect_left(self.whole.parts, self.start, key=lambda part: part.start)
        last = bisect.bisect_left(self.whole.parts, self.end, key=lambda part: part.start)
        return [*self.whole.parts[:first], *stretch.parts, *self.whole.parts[last:]]


def stretch_around(whole: Reading, span: Span) -> Span:
    """From the seam before a span to the seam after it. A program has none."""
    if whole.language not in READERS:
        return Span(0, len(whole.text))
    before = bisect.bisect_right(whole.seams, max(0, span.start - SEAM_REACH))
    after = bisect.bisect_left(whole.seams, min(len(whole.text), span.end + SEAM_REACH))
    return Span(whole.seams[before - 1], whole.seams[after])


@lru_cache(maxsize=4)
def revised(language: str, old: str, new: str) -> Revised:
    """Read again only what has changed, so that a check costs what the edit does."""
    whole = read_as(language, old)
    start, end = stretch_around(whole, differing_span(old, new))
    before = whole if end - start == len(old) else Reading(language, old[start:end])
    return Revised(whole, start, before, Reading(language, new[start : end + len(new) - len(old)]))
