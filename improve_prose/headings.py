"""The headings that other Markdown files link to, which no edit may rename."""

import os
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from improve import InputError, Refused, read_text

from .selection import unignored
from .text import name_in

MARKDOWN = (".md", ".markdown", ".mdx")
LINK = re.compile(
    r"""
    (?: \]\(<?                      # [flags](usage.md#flags)
      | \]:[ ]+<?                   # [flags]: usage.md#flags
    )
    (?P<file>[^\s()<>#:]+)\#(?P<anchor>[^\s()<>]+)
    """,
    re.VERBOSE,
)
HEADING = re.compile(
    r"""
      ^[ ]{0,3}\#{1,6}[ ]+(.*)      # ## Flags
    | ^(.+)\n(?:=+|-+)\s*$          # or underlined
    """,
    re.VERBOSE | re.MULTILINE,
)


def letters_of(text: str) -> str:
    """Each site makes an anchor of a heading in its own way, but all keep these."""
    return re.sub(r"[\W_]", "", text.casefold())


def headings_in(text: str) -> set[str]:
    return {letters_of("".join(found)) for found in HEADING.findall(text)}


class LinkedHeadings:
    """The core's guards see one file, and so only the links within it."""

    def __init__(self, root: Path) -> None:
        # By the file that is linked to: for each anchor, a file that uses it.
        self.links: dict[str, dict[str, str]] = defaultdict(dict)
        for file in unignored(root):
            if file.suffix.lower() in MARKDOWN:
                with suppress(InputError):  # a file that is no text has no links
                    self.add_links(root, file, read_text(file))

    def add_links(self, root: Path, file: Path, text: str) -> None:
        for link in LINK.finditer(text):
            name = unquote(link["file"])
            folder = root if name.startswith("/") else file.parent
            target = Path(os.path.normpath(folder / name.lstrip("/")))
            self.links[name_in(root, target)][unquote(link["anchor"])] = name_in(root, file)

    def guard(self, path: str, old: str, new: str) -> None:
        """Raise Refused where an edit would break a link."""
        gone = headings_in(old) - headings_in(new)
        for anchor, source in self.links.get(path, {}).items():
            if letters_of(anchor) in gone:
                raise Refused(f"breaks the link to #{anchor} in {source} (guard: syntax)")
