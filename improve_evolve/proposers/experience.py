"""What the search takes from its records: which steps worked, and repairs to make in one step."""

import ast
import builtins
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from improve import Files

from ..shared.launch import Mutation, Rewrite
from ..shared.records import Measured, Record

WORTH = {"kept": 1, "refused": -1}  # of an outcome, to each step in its patch


@dataclass(frozen=True)
class Experience:
    # operator or primitive -> its keeps, less its refusals
    wins: Mapping[str, int] = field(default_factory=dict)
    rewrites: tuple[Rewrite, ...] = ()

    def after(self, records: Iterable[Record]) -> "Experience":
        wins = Counter(self.wins)
        rewrites = list(self.rewrites)
        for record in records:
            for name in dict.fromkeys(record.measured.get("used", ())):
                wins[name] += WORTH.get(record.outcome, 0)
            rule = record.measured.get("rewrite")
            if rule and record.outcome == "kept":
                rewrites.append((rule[0], rule[1]))
        telling = {name: count for name, count in wins.items() if count}
        return Experience(telling, tuple(dict.fromkeys(rewrites)))


def lessons(repair: Mutation, files: Files) -> Measured:
    """What a repair's record must hold, for `Experience` to learn from it."""
    measured = Measured(used=list(repair.operators))
    if len(repair.edits) > 1:
        old = files[repair.path]
        if rewrite := generalise(old, repair.apply_to(old)):
            measured["rewrite"] = list(rewrite)
    return measured


def generalise(old: str, new: str) -> Rewrite | None:
    """The smallest expression that changed, with a hole for each part that was only carried over.

    None where that gives no rule that could serve elsewhere.
    """
    changed = smallest_change(ast.parse(old), ast.parse(new))
    if not changed:
        return None
    before, after = changed
    holes: dict[str, str] = {}
    may_open = carried_over(before, after)
    before = Hollower(holes, may_open).visit(before)
    after = Hollower(holes, set()).visit(after)
    if isinstance(before, ast.Name):  # a rule that starts from a bare hole fits everywhere
        return None
    names = {node.id for node in nodes_of(before, after) if isinstance(node, ast.Name)}
    if names - set(holes.values()) - set(dir(builtins)):  # it names one task's variable
        return None
    return ast.unparse(before), ast.unparse(after)


def smallest_change(old: ast.AST, new: ast.AST) -> tuple[ast.AST, ast.AST] | None:
    """The innermost pair of expressions that holds all that differs between two trees."""
    changed = None
    while True:
        if stands_alone(old) and stands_alone(new):
            changed = (old, new)
        old_parts = list(ast.iter_child_nodes(old))
        new_parts = list(ast.iter_child_nodes(new))
        if type(old) is not type(new) or len(old_parts) != len(new_parts):
            return changed
        pairs = zip(old_parts, new_parts, strict=True)
        differing = [(a, b) for a, b in pairs if ast.dump(a) != ast.dump(b)]
        if len(differing) != 1:
            return changed
        old, new = differing[0]


def stands_alone(node: ast.AST) -> bool:
    return isinstance(node, ast.expr) and not isinstance(node, ast.Slice)


def carried_over(before: ast.AST, after: ast.AST) -> set[str]:
    """The parts of `after` that may become holes, each as `ast.dump` gives it."""
    parts = {ast.dump(node) for node in ast.walk(after)}
    # A literal that the repair also adds, such as the 1 of `+ 1`, is part of the rule.
    added = constants(after) - constants(before)
    calls = [node for node in nodes_of(before, after) if isinstance(node, ast.Call)]
    return parts - set(added) - {ast.dump(call.func) for call in calls}


def constants(tree: ast.AST) -> Counter[str]:
    return Counter(ast.dump(node) for node in ast.walk(tree) if isinstance(node, ast.Constant))


def nodes_of(*trees: ast.AST) -> Iterator[ast.AST]:
    for tree in trees:
        yield from ast.walk(tree)


class Hollower(ast.NodeTransformer):
    """Puts each part's hole in its place. A part in `may_open` that has none is given the next."""

    def __init__(self, holes: dict[str, str], may_open: set[str]) -> None:
        self.holes = holes
        self.may_open = may_open

    def visit(self, node: ast.AST) -> ast.AST:
        key = ast.dump(node)
        if stands_alone(node) and key in self.may_open:
            self.holes.setdefault(key, f"_{len(self.holes)}")
        if key in self.holes:
            return ast.Name(self.holes[key], ast.Load())
        return self.generic_visit(node)
