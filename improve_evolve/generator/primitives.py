"""Rewrites learned from solved tasks. Each makes in one step a repair that took several edits."""

import ast
import re
from collections.abc import Iterator, Sequence
from functools import cache

from .syntax import ATOMS, Edit, Site

# (before, after), in which _0, _1 and so on stand for any expression
PRIMITIVES: tuple[tuple[str, str], ...] = ()

HOLE = re.compile(r"\b_\d+\b")


@cache
def parse(expression: str) -> ast.expr:
    return ast.parse(f"({expression})", mode="eval").body


def match(pattern: object, node: object, holes: dict[str, ast.expr]) -> bool:
    """Whether a node has the pattern's shape. Fills `holes` with what stands in each."""
    if isinstance(pattern, ast.Name) and HOLE.fullmatch(pattern.id):
        if not isinstance(node, ast.expr) or isinstance(node, ast.Slice | ast.Starred):
            return False
        first = holes.setdefault(pattern.id, node)
        return ast.dump(first) == ast.dump(node)
    if type(pattern) is not type(node):
        return False
    if isinstance(pattern, ast.AST):
        fields = ast.iter_fields(pattern)
        return all(match(part, getattr(node, name, None), holes) for name, part in fields)
    if isinstance(pattern, list) and isinstance(node, list):
        if len(pattern) != len(node):
            return False
        return all(match(part, item, holes) for part, item in zip(pattern, node, strict=True))
    return pattern == node


def rewrite(site: Site, before: str, after: str) -> Edit | None:
    """The edit that turns `before` into `after` at this site, or None where it does not fit."""
    holes: dict[str, ast.expr] = {}
    if not match(parse(before), site.node, holes):
        return None
    if "#" in site.text:  # a comment inside would be lost
        return None
    bare = HOLE.sub(lambda hole: site.source.of(holes[hole[0]]), after)
    bracketed = HOLE.sub(lambda hole: site.source.operand(holes[hole[0]]), after)
    text = bare if mean_the_same(bare, bracketed) else bracketed
    return site.become(text, atom=isinstance(parse(after), ATOMS))


def mean_the_same(one: str, other: str) -> bool:
    try:
        return ast.dump(parse(one)) == ast.dump(parse(other))
    except SyntaxError:
        return False


def primitive(site: Site, learned: Sequence[Sequence[str]] = ()) -> Iterator[Edit]:
    """Each rewrite that fits, from the table above or from those `learned` in this run."""
    for before, after in (*PRIMITIVES, *learned):
        if edit := rewrite(site, before, after):
            yield edit
