"""Figures, links, quotations and public names, in forms that can be compared."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from improve.formats.reading import is_code
from improve.formats.syntax import python_tree
from improve.text.patterns import BARE_ADDRESS, QUOTATION, URL, words

LOCAL_HOST = re.compile(r"(localhost|127\.0\.0\.1|0\.0\.0\.0|(.*\.)?example(\.\w+)?)(:\d+)?")
CALLOUT = re.compile(r"(?i)[>\s*_]*(\[!\w+\]|(note|tip|warning|important|caution)\b)")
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


def quotations_in(prose: str) -> set[str]:
    """As their words alone, so that the marks and the wrapping may change."""
    found = [match[0] for match in QUOTATION.finditer(prose) if not CALLOUT.match(match[0])]
    return {" ".join(words(quotation)) for quotation in found} - {""}


def command_lines(commands: Iterable[str]) -> Counter[str]:
    """The lines of some code, without what makes no difference to someone who runs them."""
    lines: Counter[str] = Counter()
    for command in commands:
        for line in command.split("\n"):
            bare = re.sub(r"^[\s>]*\$|(^|\s)#\s.*|\s\[(options|flags)\]", "", line)
            lines[" ".join(bare.replace("$HOME/", "~/").split())] += 1
    del lines[""]
    return lines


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
