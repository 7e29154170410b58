"""The experiment's baseline: a plain evolutionary loop over the same operators and primitives, with no memory.

It runs inside a copy of the generator, as `generator.rival`. Fitness is the number of public cases met. Only a
variant that is new counts against the budget.
"""

import ast
import copy
import importlib
import itertools
import signal
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import cache
from random import Random
from typing import Any, TypeVar

G = TypeVar("G", bound=Hashable)
# The best of four settings each, on the capability tasks. None was tuned on the experiment's cells.
REPAIR_POPULATION, REPAIR_TOURNAMENT, REPAIR_CROSSOVER = 40, 2, 0.5
INHERITED = 0.25  # the chance that a child has each of its parents' edits
TREE_POPULATION, TREE_TOURNAMENT, TREE_CROSSOVER = 500, 5, 0.5
LOOP_ODDS = 0.3  # as in the search, a primitive in a loop is less likely than a plain one
FIRST_DEPTH, LARGEST_TREE = 3, 10
REPEATS = 20  # a loop that has drawn so many times its budget has nothing new to try
CASE_SECONDS = 0.04


def evolve(
    random: Random, budget: int, size: int, tournament: int, fresh: Callable[[], G], child: Callable[[G, G], G],
    fitness: Callable[[G], float], perfect: int,
) -> tuple[G | None, int]:  # fmt: skip
    """The first individual that meets every case, if any, and how many were tried."""
    scores: dict[G, float] = {}
    parents: list[G] = []
    born: list[G] = []

    def select() -> G:
        return max(random.choices(parents, k=tournament), key=scores.__getitem__)

    for _ in range(REPEATS * max(budget, size)):
        born.append(individual := child(select(), select()) if parents else fresh())
        if individual not in scores:
            scores[individual] = fitness(individual)
            if scores[individual] >= perfect or len(scores) == budget:
                return individual if scores[individual] >= perfect else None, len(scores)
        elif parents:  # copies would crowd the population out
            born.pop()
        if len(born) == size:
            parents, born = born, [max(born, key=scores.__getitem__)]
    return None, len(scores)


def repair(source: str, name: str, failing: Sequence[Any], passing: Sequence[Any], random: Random, budget: int) -> Any:
    """An individual is a set of edits. Lines are drawn by the same suspicion that ranks them for the search."""
    generator = importlib.import_module("generator")

    def meets(text: str, cases: Sequence[Any]) -> int:
        met, space = 0, dict[str, Any]()
        with suppress(Exception):
            exec(compile(text, "work.py", "exec"), space)
            signal.setitimer(signal.ITIMER_PROF, CASE_SECONDS, CASE_SECONDS)
            for arguments, result in copy.deepcopy(cases):
                with suppress(ArithmeticError, LookupError, TypeError, ValueError, AttributeError, NameError):
                    met += space[name](*arguments) == result
        signal.setitimer(signal.ITIMER_PROF, 0)
        return met

    def coverage(cases: Sequence[Any]) -> dict[str, list[int]]:
        lines = set()

        def step(frame: Any, event: str, _: object) -> Any:
            if frame.f_code.co_filename == "work.py" and frame.f_code.co_name != "<module>":
                lines.add(frame.f_lineno)
                return step

        sys.settrace(step)
        meets(source, cases)
        sys.settrace(None)
        return {"work.py": sorted(lines)}

    def apply(edits: frozenset[Any]) -> str:
        text, edge = source, len(source) + 1
        for start, end, new in sorted(edits, reverse=True):
            if end <= edge and start < edge:  # of two that overlap, one is left out
                text, edge = text[:start] + new + text[end:], start
        return text

    signal.signal(signal.SIGPROF, importlib.import_module("generator.programs").overrun)
    goal, others = coverage(failing), [coverage(passing)] * bool(passing)
    suspects = generator.policy.suspects(generator.Source(source), "work.py", goal, [], others)
    singles = list(itertools.takewhile(lambda m: len(m.edits) == 1, generator.propose({"work.py": source}, goal)))
    # An operator is drawn first, so that one with many edits does not crowd out the rest.
    counts = Counter(m.operators for m in singles)
    weights = [suspects.get(m.line, min(suspects.values())) / counts[m.operators] for m in singles]

    def fresh() -> frozenset[Any]:
        return frozenset(random.choices(singles, weights)[0].edits)

    def child(mother: frozenset[Any], father: frozenset[Any]) -> frozenset[Any]:
        genes = mother | father if random.random() < REPAIR_CROSSOVER else mother
        return frozenset(edit for edit in sorted(genes) if random.random() < INHERITED) | fresh()

    cases = [*failing, *passing]
    best, tried = evolve(
        random, budget, REPAIR_POPULATION, REPAIR_TOURNAMENT, fresh, child, lambda e: meets(apply(e), cases), len(cases)
    )
    return {"source": best and apply(best), "tried": tried}


def write(parameters: Sequence[str], cases: Sequence[Any], random: Random, budget: int) -> Any:
    """An individual is a typed tree. A wrong answer earns part of a point for being near."""
    programs = importlib.import_module("generator.programs")
    space, makers = programs.Space(parameters, cases), defaultdict(list)
    leaves: dict[str, list[str]] = defaultdict(list)
    columns = space.parameters | space.constants
    for text, column in columns.items():
        leaves[programs.type_of(column)] += [text] * (len(space.constants) if text in parameters else 1)
    reachable = [set(leaves)]  # the types that a tree of each depth can have
    for depth in range(1, FIRST_DEPTH + 1):
        for primitive in space.primitives:
            if reachable[-1].issuperset(primitive.arguments):
                makers[primitive.result, depth].append(primitive)
        reachable.append(reachable[-1] | {kind for kind, at in makers if at == depth})

    odds = {key: list(itertools.accumulate(LOOP_ODDS**p.loops for p in some)) for key, some in makers.items()}

    def grow(kind: str, depth: int) -> Any:
        if kind in reachable[0] and (not makers.get((kind, depth)) or random.random() < 1 / (depth + 1)):
            return programs.Program(random.choice(leaves[kind]))
        (primitive,) = random.choices(makers[kind, depth], cum_weights=odds[kind, depth])
        return programs.Program(primitive, tuple(grow(argument, depth - 1) for argument in primitive.arguments))

    @cache
    def parts(tree: Any, kind: str) -> list[tuple[Any, str, tuple[int, ...]]]:
        below = zip(tree.arguments, getattr(tree.head, "arguments", ()), strict=True)
        inner = ((part, its, (at, *path)) for at, pair in enumerate(below) for part, its, path in parts(*pair))
        return [(tree, kind, ()), *inner]

    def graft(tree: Any, path: Sequence[int], new: Any) -> Any:
        if not path:
            return new
        inner = (graft(old, path[1:], new) if at == path[0] else old for at, old in enumerate(tree.arguments))
        return tree._replace(arguments=tuple(inner))

    def child(mother: Any, father: Any) -> Any:
        _, kind, path = random.choice(parts(mother, space.goal))
        donors = [part for part, other, _ in parts(father, space.goal) if other == kind]
        shallowest = next(depth for depth, kinds in enumerate(reachable) if kind in kinds)
        crossed = donors and random.random() < TREE_CROSSOVER
        tree = graft(mother, path, random.choice(donors) if crossed else grow(kind, max(2, shallowest)))
        return tree if len(parts(tree, space.goal)) <= LARGEST_TREE else mother

    @cache
    def values(tree: Any) -> Any:
        if isinstance(tree.head, str):
            return columns[tree.head]
        arguments = list(map(values, tree.arguments))
        return all(arguments) and (space.run(tree.head, arguments) or [None])[0]

    def near(got: Any, wanted: Any) -> float:
        if isinstance(wanted, list | str):
            return sum(a == b for a, b in zip(got, wanted, strict=False)) / (1 + max(len(got), len(wanted)))
        return float(1 / (1 + abs(got - wanted)))

    def fitness(tree: Any) -> float:
        pairs = zip(values(tree) or (), space.wanted, strict=False)
        return sum(1 if got == wanted else near(got, wanted) / 2 for got, wanted in pairs)

    best, tried = evolve(
        random, budget, TREE_POPULATION, TREE_TOURNAMENT, lambda: grow(space.goal, FIRST_DEPTH), child, fitness,
        len(cases),
    )  # fmt: skip
    return {"expression": best and space.render(best), "tried": tried}


def breed(seed: str, budget: int, broken: str | None, missing: dict[str, Any]) -> Any:
    options: dict[str, Any] = {"random": Random(seed), "budget": budget}
    return repair(**ast.literal_eval(broken), **options) if broken else write(**missing, **options)
