"""Figures, links, quotations and public names, in forms that can be compared."""

from __future__ import annotations

import ast
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from improve.formats.parts import Kind, blanked
from improve.formats.programs import python_tree
from improve.formats.reading import Reading, is_code
from improve.text.numbers import only_digits, values_in_sources
from improve.text.patterns import BARE_ADDRESS, QUOTATION, URL, words

ALIKE = 60  # similarity out of 100, from which one command is a version of another
LOCAL_HOST = re.compile(r"(localhost|127\.0\.0\.1|0\.0\.0\.0|(.*\.)?example(\.\w+)?)(:\d+)?")
EXPORTED = re.compile(
    r"""
    (?: ^export\s+(?:default\s+)?(?:async\s+)?\w+\*?\s+     # export function name
      | ^\s*pub\s+(?:async\s+)?\w+\s+                       # pub fn name
      | ^\s*public\s[^=;({\n]*?(?=\w+\s*[=;({])             # public static int name(
      | ^(?:func|type)\s+(?:\([^)\n]*\)\s*)?(?=[A-Z])       # func Name
    )(\w+)
    """,
    re.VERBOSE | re.MULTILINE,
)


class Link(NamedTuple):
    scheme: str
    host: str  # of an email address, with the name before it
    path: str

    @classmethod
    def parse(cls, text: str) -> Link:
        scheme, _, rest = text.rpartition("://") if text.count("://") == 1 else ("", "", text)
        host, _, path = rest.partition("/")
        return cls(scheme.lower(), host.lower().removeprefix("www."), path.rstrip("/"))


def links_in(text: str, prose: str) -> dict[Link, str]:
    """The URLs and email addresses in a text, and the bare domains in its prose, as written."""
    found = re.findall(URL, text) + re.findall(BARE_ADDRESS, re.sub(URL, " ", prose))
    return {Link.parse(link): link for link in found}


class Sources:
    """The original and the context: all that an edit may draw on."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def values(self) -> set[str]:
        return values_in_sources(self.text)

    @cached_property
    def phones(self) -> str:
        """Every run of digits, without the marks that phone numbers are written with."""
        return " ".join(only_digits(run) for run in re.findall(r"\d[\d ().-]*", self.text))

    @cached_property
    def schemes(self) -> dict[tuple[str, str], set[str]]:
        """For each host and path, the schemes that it is given with. A host alone needs none."""
        schemes = defaultdict(set)
        for link in links_in(self.text, self.text):
            schemes[link.host, link.path].add(link.scheme)
            schemes[link.host.rpartition("@")[2], "*"].add("")
        return dict(schemes)

    @cached_property
    def spaced(self) -> set[str]:
        """Each two neighbouring words, joined by a dot: "socket io" may become "socket.io"."""
        return {".".join(pair) for pair in itertools.pairwise(words(self.text))}

    def has_host(self, link: Link) -> bool:
        return (link.host, "*") in self.schemes

    def has_link(self, link: Link) -> bool:
        given = self.schemes.get((link.host, link.path), set())
        if link.scheme:
            return link.scheme in given or "" in given
        return bool(given) or (not link.path and (self.has_host(link) or link.host in self.spaced))


def quotations_in(reading: Reading) -> set[str]:
    """As their words alone, so that the marks and the wrapping may change."""
    prose = blanked(reading.prose, reading.comments)
    found = [prose[start:end] for start, end in reading.spans(Kind.QUOTE)]
    for paragraph in prose.split("\n\n"):
        found += QUOTATION.findall(paragraph)
    return {" ".join(words(quotation)) for quotation in found} - {""}


class Command(NamedTuple):
    """A code span or a block, without what makes no difference to someone who runs it."""

    lines: tuple[str, ...]
    is_block: bool
    neighbours: frozenset[str]  # the words on each side of it


def commands_in(reading: Reading) -> list[Command]:
    uncommented = blanked(reading.text, reading.comments)
    commands = []
    for part in reading.of_kind(Kind.CODE, Kind.LISTING):
        code = re.sub(
            r"(?m)^[ \t>]*\$| \[(options|flags)\]", "", reading.command(part, uncommented)
        )
        lines = [" ".join(line.split()) for line in code.replace("$HOME/", "~/").split("\n")]
        before = words(reading.prose[max(0, part.start - 40) : part.start])[-2:]
        after = words(reading.prose[part.end : part.end + 40])[:2]
        neighbours = frozenset([f"{before} _", f"_ {after}"]) - {"[] _", "_ []"}
        commands.append(Command(tuple(filter(None, lines)), part.kind is Kind.LISTING, neighbours))
    return commands


def changed_commands(old: Reading, new: Reading, sources: str) -> list[str]:
    """The lines of code that an edit changes. Code that it moves, cuts or adds is not changed."""
    from rapidfuzz import fuzz

    def lacking(ours: list[Command], theirs: list[Command]) -> list[Command]:
        spare = Counter(command.lines for command in ours)
        spare.subtract(command.lines for command in theirs)
        same = {command for command in theirs if spare[command.lines] > 0}
        return [command for command in ours if spare[command.lines] > 0 and command not in same]

    def takes_the_place_of(added: Command, gone: Command) -> bool:
        code = "\n".join(added.lines)
        if added.is_block == gone.is_block and added.neighbours & gone.neighbours:
            return True
        if added.lines in known or (not added.is_block and code in gone.lines):
            return False
        is_made_up = any(line not in sources for line in added.lines)
        return is_made_up or fuzz.ratio(code, "\n".join(gone.lines)) >= ALIKE

    before = commands_in(old)
    after = commands_in(new)
    known = {command.lines for command in before}
    cut = lacking(before, after)
    put = lacking(after, before)
    cut_lines = Counter(line for command in cut for line in command.lines)
    put_lines = Counter(line for command in put for line in command.lines)
    replaced = [gone for gone in cut if any(takes_the_place_of(added, gone) for added in put)]
    if not replaced:
        return []
    lost = [line for gone in replaced for line in gone.lines if line in cut_lines - put_lines]
    return lost or list(put_lines - cut_lines)


def public_names(path: str, text: str) -> set[str]:
    """The names that other code may use of a program. A text that is none has none."""
    if path.endswith((".py", ".pyi")):
        tree = python_tree(text)
        return names_defined(tree.body) if tree else set()
    if is_code(path, text):
        return set(EXPORTED.findall(text))
    return set()


def names_defined(statements: Sequence[ast.stmt]) -> set[str]:
    defined = set()
    for statement in statements:
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            defined.add(statement.name)
        elif isinstance(statement, ast.Assign):
            defined |= {ast.unparse(target) for target in statement.targets}
        elif isinstance(statement, ast.AnnAssign):
            defined.add(ast.unparse(statement.target))
        if isinstance(statement, ast.ClassDef):
            defined |= {f"{statement.name}.{name}" for name in names_defined(statement.body)}
    return {name for name in defined if not name.startswith("_")}
