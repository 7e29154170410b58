"""Rewrites learned from solved tasks. Each makes in one step a repair that once took several edits."""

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
        fits = isinstance(node, ast.expr) and not isinstance(node, ast.Slice | ast.Starred)
        return fits and isinstance(node, ast.expr) and ast.dump(holes.setdefault(pattern.id, node)) == ast.dump(node)
    if type(pattern) is not type(node):
        return False
    if isinstance(pattern, ast.AST):
        return all(match(part, getattr(node, name, None), holes) for name, part in ast.iter_fields(pattern))
    if isinstance(pattern, list) and isinstance(node, list):
        return len(pattern) == len(node) and all(match(a, b, holes) for a, b in zip(pattern, node, strict=True))
    return pattern == node


def rewrite(site: Site, before: str, after: str) -> Edit | None:
    holes: dict[str, ast.expr] = {}
    if not match(parse(before), site.node, holes) or "#" in site.text:  # a comment inside would be lost
        return None
    bare = HOLE.sub(lambda hole: site.source.of(holes[hole[0]]), after)
    safe = HOLE.sub(lambda hole: site.source.operand(holes[hole[0]]), after)
    try:
        text = bare if ast.dump(parse(bare)) == ast.dump(parse(safe)) else safe
    except SyntaxError:
        text = safe
    return site.become(text, atom=isinstance(parse(after), ATOMS))


def primitive(site: Site, learned: Sequence[Sequence[str]] = ()) -> Iterator[Edit]:
    return filter(None, (rewrite(site, before, after) for before, after in (*PRIMITIVES, *learned)))
