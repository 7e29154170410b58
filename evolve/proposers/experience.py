"""What the search takes from its records: which steps have worked, and repairs that can be made in one."""

import ast
import builtins
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from improve import Files

from ..shared.launch import Mutation
from ..shared.records import Record


@dataclass(frozen=True)
class Experience:
    wins: Mapping[str, int] = field(default_factory=dict)  # operator or primitive -> its keeps, less its refusals
    rewrites: tuple[tuple[str, str], ...] = ()

    def after(self, records: Iterable[Record]) -> "Experience":
        wins, rewrites = Counter(self.wins), list(self.rewrites)
        for record in records:
            sign = {"kept": 1, "refused": -1}.get(record.outcome, 0)
            wins.update(dict.fromkeys(record.measured.get("used", ()), sign))
            if sign > 0 and (rule := record.measured.get("rewrite")):
                rewrites.append((rule[0], rule[1]))
        return Experience({name: count for name, count in wins.items() if count}, tuple(dict.fromkeys(rewrites)))


def lessons(repair: Mutation, files: Files) -> dict[str, Any]:
    """What a repair's record must hold, for `Experience` to learn from it."""
    rewrite = len(repair.edits) > 1 and generalise(files[repair.path], repair.apply(files)[repair.path])
    return {"used": list(repair.operators)} | ({"rewrite": list(rewrite)} if rewrite else {})


def generalise(old: str, new: str) -> tuple[str, str] | None:
    """The smallest expression that changed, with a hole for each part that the repair merely carried over."""
    before, after = ast.parse(old), ast.parse(new)
    changed: tuple[ast.AST, ast.AST] | None = None
    pair: tuple[ast.AST, ast.AST] = before, after
    while True:
        if all(isinstance(node, ast.expr) and not isinstance(node, ast.Slice) for node in pair):
            changed = pair
        left, right = (list(ast.iter_child_nodes(node)) for node in pair)
        differing = [(a, b) for a, b in zip(left, right, strict=False) if ast.dump(a) != ast.dump(b)]
        if type(pair[0]) is not type(pair[1]) or len(left) != len(right) or len(differing) != 1:
            break
        pair = differing[0]
    if not changed:
        return None
    carried = {ast.dump(node) for node in ast.walk(changed[1])}
    # A literal that the repair also adds, such as the 1 of `+ 1`, is part of the rule.
    was, now = (Counter(ast.dump(n) for n in ast.walk(side) if isinstance(n, ast.Constant)) for side in changed)
    carried -= set(now - was)
    called = {ast.dump(node.func) for side in changed for node in ast.walk(side) if isinstance(node, ast.Call)}
    holes: dict[str, str] = {}

    class Abstract(ast.NodeTransformer):
        def __init__(self, opening: bool) -> None:
            self.opening = opening

        def visit(self, node: ast.AST) -> ast.AST:
            key = ast.dump(node)
            variable = isinstance(node, ast.expr) and not isinstance(node, ast.Slice)
            if self.opening and variable and key in carried - called:
                holes.setdefault(key, f"_{len(holes)}")
            return ast.Name(holes[key], ast.Load()) if key in holes else self.generic_visit(node)

    rule = Abstract(True).visit(changed[0]), Abstract(False).visit(changed[1])
    names = {node.id for side in rule for node in ast.walk(side) if isinstance(node, ast.Name)}
    # A rule that names one task's variable is no use elsewhere, and one that starts from a bare hole fits everywhere.
    if names - set(holes.values()) - set(dir(builtins)) or isinstance(rule[0], ast.Name):
        return None
    return ast.unparse(rule[0]), ast.unparse(rule[1])
