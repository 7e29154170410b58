"""The rival's individuals for a missing function: typed trees of primitives."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from random import Random
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from ...generator.programs import Program, Space, type_of
    from ...generator.vocabulary import Primitive
else:  # where this runs, the generator stands alone
    from generator.programs import Program, Space, type_of
    from generator.vocabulary import Primitive

CROSSOVER = 0.5  # the chance that a child's new branch comes from its father
LOOP_ODDS = 0.3  # as in the search, a primitive in a loop is less likely than a plain one
FIRST_DEPTH = 3  # of the first generation's trees
BRANCH_DEPTH = 2  # of a new branch, unless its type needs more
LARGEST_TREE = 10  # nodes


class Branch(NamedTuple):
    tree: Program
    kind: str  # its type
    path: tuple[int, ...]  # the arguments that lead to it from the root


class Trees:
    """Fitness is the cases met, and a wrong answer earns part of a point for being near."""

    population = 500
    tournament = 5

    def __init__(
        self, random: Random, parameters: Sequence[str], cases: Sequence[Sequence[Any]]
    ) -> None:
        self.random = random
        self.space = Space(parameters, cases)
        self.perfect = len(cases)
        self.columns = self.space.parameters | self.space.constants
        self.computed: dict[Program, list[Any]] = {}

        # The leaves of each type. A parameter is as likely as all the constants together.
        self.leaves: dict[str, list[str]] = defaultdict(list)
        for text, column in self.columns.items():
            copies = len(self.space.constants) if text in parameters else 1
            self.leaves[type_of(column)] += [text] * copies

        # The types that a tree of each depth can have, and the primitives that can be its root.
        self.reachable = [set(self.leaves)]
        self.roots: dict[tuple[str, int], list[Primitive]] = defaultdict(list)
        for depth in range(1, FIRST_DEPTH + 1):
            below = self.reachable[-1]
            usable = [each for each in self.space.primitives if below.issuperset(each.arguments)]
            for primitive in usable:
                self.roots[primitive.result, depth].append(primitive)
            self.reachable.append(below | {primitive.result for primitive in usable})
        self.odds = {key: cumulative_odds(roots) for key, roots in self.roots.items()}

    def fresh(self) -> Program:
        return self.grow(self.space.goal, FIRST_DEPTH)

    def grow(self, kind: str, depth: int) -> Program:
        """A random tree of this type, and of this depth at most."""
        roots = self.roots.get((kind, depth), [])
        if kind in self.leaves and (not roots or self.random.random() < 1 / (depth + 1)):
            return Program(self.random.choice(self.leaves[kind]))
        (root,) = self.random.choices(roots, cum_weights=self.odds[kind, depth])
        return Program(root, tuple(self.grow(argument, depth - 1) for argument in root.arguments))

    def child(self, mother: Program, father: Program) -> Program:
        """The mother with one branch replaced, or as she is where that would grow too large."""
        goal = self.space.goal
        cut = self.random.choice(branches(mother, goal))
        donors = [branch.tree for branch in branches(father, goal) if branch.kind == cut.kind]
        if donors and self.random.random() < CROSSOVER:
            new = self.random.choice(donors)
        else:
            depths = [depth for depth, kinds in enumerate(self.reachable) if cut.kind in kinds]
            new = self.grow(cut.kind, max(BRANCH_DEPTH, min(depths)))
        tree = graft(mother, cut.path, new)
        if len(branches(tree, goal)) > LARGEST_TREE:
            return mother
        return tree

    def fitness(self, tree: Program) -> float:
        pairs = zip(self.values(tree), self.space.wanted, strict=False)
        return sum(points(got, wanted) for got, wanted in pairs)

    def render(self, tree: Program) -> str:
        return self.space.render(tree)

    def values(self, tree: Program) -> list[Any]:
        """What a tree gives on each case. Empty where it fails."""
        if isinstance(tree.head, str):
            return self.columns[tree.head]
        if tree not in self.computed:
            self.computed[tree] = self.compute(tree.head, tree.arguments)
        return self.computed[tree]

    def compute(self, root: Primitive, below: Sequence[Program]) -> list[Any]:
        arguments = [self.values(tree) for tree in below]
        if not all(arguments):
            return []
        outcome = self.space.run(root, arguments)
        if outcome is None:
            return []
        values, _ = outcome
        return values


def cumulative_odds(primitives: Sequence[Primitive]) -> list[float]:
    return list(itertools.accumulate(LOOP_ODDS**primitive.loops for primitive in primitives))


@cache
def branches(tree: Program, kind: str) -> list[Branch]:
    """The tree, which has this type, and every tree within it."""
    found = [Branch(tree, kind, ())]
    if isinstance(tree.head, str):
        return found
    for place, argument in enumerate(tree.arguments):
        for branch in branches(argument, tree.head.arguments[place]):
            found.append(branch._replace(path=(place, *branch.path)))
    return found


def graft(tree: Program, path: Sequence[int], new: Program) -> Program:
    if not path:
        return new
    place, *further = path
    arguments = list(tree.arguments)
    arguments[place] = graft(arguments[place], further, new)
    return tree._replace(arguments=tuple(arguments))


def points(got: Any, wanted: Any) -> float:
    """One for the right answer, and up to a half for a near one."""
    if got == wanted:
        return 1
    if isinstance(wanted, list | str):
        alike = sum(a == b for a, b in zip(got, wanted, strict=False))
        nearness = alike / (1 + max(len(got), len(wanted)))
    else:
        nearness = 1 / (1 + abs(got - wanted))
    return float(nearness) / 2
