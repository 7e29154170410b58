"""Cuts Python files into the pieces that a model can be shown, and finds them by name."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from improve import Files

from ..generator.syntax import LINE_END, assignments
from ..shared.trees import Function, definitions, tree_or_empty

LINES = re.compile(r"(?P<path>.+):(?P<first>\d{1,9})-(?P<last>\d{1,9})")  # shop/prices.py:10-40
IMPORTS = "imports"  # the name of a file's import statements


@dataclass(frozen=True)
class Piece:
    """A function, a method, the head of a class, a constant, imports, or any run of lines."""

    path: str
    first: int
    last: int
    name: str = ""  # as in `Cart.total`
    signature: str = ""  # as in `(self, percent=0)`

    @property
    def numbers(self) -> range:
        return range(self.first, self.last + 1)

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]


class Library:
    """The files of a project, each cut into pieces when it is first needed."""

    def __init__(self, files: Files) -> None:
        self.files = files
        self.cut: dict[str, list[Piece]] = {}
        self.split: dict[str, list[str]] = {}

    def lines(self, path: str) -> list[str]:
        if path not in self.split:
            self.split[path] = LINE_END.split(self.files[path].rstrip("\r\n"))
        return self.split[path]

    def text(self, piece: Piece) -> str:
        return "\n".join(self.lines(piece.path)[piece.first - 1 : piece.last])

    def whole(self, path: str) -> Piece:
        return Piece(path, 1, len(self.lines(path)))

    def pieces(self, path: str) -> list[Piece]:
        if path not in self.cut:
            found = pieces_of(path, tree_or_empty(self.files[path]))
            self.cut[path] = sorted(found, key=lambda piece: piece.first)
        return self.cut[path]

    def named(self, name: str, paths: Sequence[str]) -> list[Piece]:
        """What a name means in these files: `f`, `Cart.total`, `shop.f`, or `Cart` and its methods.

        It is no error where that is nothing.
        """
        last_word = name.rpartition(".")[2]
        found = []
        for path in paths:
            if last_word not in self.files[path]:
                continue
            module = path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
            for piece in self.pieces(path):
                if f".{name}." in f".{piece.name}." or f".{module}.{piece.name}".endswith(
                    f".{name}"
                ):
                    found.append(piece)
        return found

    def asked_for(self, request: str) -> list[Piece]:
        """What a model means by a name, `path`, `path::name` or `path:10-40`."""
        request = request.strip().removeprefix("./")
        if request in self.files:
            return [self.whole(request)]
        if (lines := LINES.fullmatch(request)) and lines["path"] in self.files:
            whole = self.whole(lines["path"])
            last = min(int(lines["last"]), whole.last)
            piece = replace(whole, first=max(1, int(lines["first"])), last=last)
            return [piece] if piece.numbers else []
        path, _, name = request.partition(":")
        paths = [path]
        if path not in self.files:
            name = request
            paths = list(self.files)
        name = name.lstrip(": ").replace("::", ".").partition("(")[0].partition("[")[0]
        return self.named(name, paths) or self.named(name.rpartition(".")[2], paths)


def pieces_of(path: str, tree: ast.Module) -> Iterator[Piece]:
    for statement in tree.body:
        last = statement.end_lineno or statement.lineno
        if isinstance(statement, ast.Import | ast.ImportFrom):
            yield Piece(path, statement.lineno, last, IMPORTS)
        for name, _ in assignments([statement]):
            yield Piece(path, statement.lineno, last, name)
    for name, node in definitions(tree):
        last = node.end_lineno or node.lineno
        signature = ""
        if isinstance(node, Function):
            signature = f"({ast.unparse(node.args)})"
        else:
            last = min((first_line(member) - 1 for _, member in definitions(node)), default=last)
        yield Piece(path, first_line(node), last, name, signature)


def first_line(node: Function | ast.ClassDef) -> int:
    return min(part.lineno for part in [node, *node.decorator_list])
