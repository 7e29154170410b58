"""Thinks up changes to the generator: operators, their compositions, and the recipes for them."""

import ast
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from ..shared.launch import Rewrite
from .forms import HOLE, can_differ

T = TypeVar("T")
OPERAND = "_"  # as a recipe's token, and in what that becomes
REACHES = ("all", "rest", "ends", "each")
REWRITES_FOR_A_RECIPE = 3
MOST_VARIED = 100  # recipes of one depth, for the next


class Recipe(NamedTuple):
    """A row of generator/recipes.py, which explains its parts."""

    token: str
    becomes: str
    reach: str

    @property
    def name(self) -> str:
        return f"{self.token} to {self.becomes} ({self.reach})"


@dataclass(frozen=True)
class Idea:
    depth: int
    kind: str  # operator, composition or recipe
    description: str
    rewrites: tuple[Rewrite, ...]
    recipe: Recipe | None = None
    parents: tuple[str, ...] = ()  # what it was made from


def ideas(recipes: Sequence[Recipe], forms: Sequence[str], depth: int) -> Iterator[Idea]:
    if depth == 1:
        return interleave(operators(recipes, form) for form in forms)
    if depth == 2:
        return interleave(compositions(recipes, form) for form in forms)
    return changed_recipes(recipes, forms, depth)


def interleave(groups: Iterable[Iterable[T]]) -> Iterator[T]:
    """The first of each group, then the second of each, and so on."""
    for turn in itertools.zip_longest(*groups):
        yield from (item for item in turn if item is not None)


def cook(recipe: Recipe, form: str) -> list[str]:
    """What a recipe makes of a form, leaving out what is senseless or changes nothing."""
    made = []
    for group in within_reach(places(recipe.token, form), recipe.reach):
        text = form
        for place in reversed(group):
            new = recipe.becomes
            if recipe.token == OPERAND:
                new = f"({recipe.becomes.replace(OPERAND, place[0])})"
            text = text[: place.start()] + new + text[place.end() :]
        if can_differ(form, text):
            made.append(ast.unparse(ast.parse(text)))
    return made


def places(token: str, form: str) -> list[re.Match[str]]:
    """Where a token stands by itself: `<` is not found in `<=`, nor `min` in `minus`."""
    if token == OPERAND:
        return list(HOLE.finditer(form))
    return list(re.finditer(rf"(?<![\w<>]){re.escape(token)}(?![\w<>=])", form))


def within_reach(found: list[T], reach: str) -> list[list[T]]:
    """The groups of places that change together."""
    if reach == "all":
        return [found]
    if reach == "rest":
        return [found[1:]]
    if reach == "ends":
        if len(found) > 2:
            return [[found[0], found[-1]]]
        return [found]
    return [[place] for place in found]


def operators(recipes: Sequence[Recipe], form: str) -> Iterator[Idea]:
    for recipe in recipes:
        for made in cook(recipe, form):
            description = f"Add the operator {form} -> {made}"
            yield Idea(1, "operator", description, ((form, made),), parents=(recipe.name,))


def compositions(recipes: Sequence[Recipe], form: str) -> Iterator[Idea]:
    """One operator after another.

    A slip is often made twice, so two of one recipe come first, and on the last operands.
    """
    pairs = sorted(itertools.product(recipes, repeat=2), key=lambda pair: pair[0] != pair[1])
    for first, second in pairs:
        for between in reversed(cook(first, form)):
            # What comes out the same in either order changes two places, and not one twice.
            other_way = set()
            for other in cook(second, form):
                if other != between:
                    other_way.update(cook(first, other))
            for made in reversed(cook(second, between)):
                if made in other_way and made != form:
                    description = f"Compose {form} -> {made}"
                    steps = (f"{form} -> {between}", f"{between} -> {made}")
                    yield Idea(2, "composition", description, ((form, made),), parents=steps)


def changed_recipes(recipes: Sequence[Recipe], forms: Sequence[str], depth: int) -> Iterator[Idea]:
    """At depth 3, a variation of a recipe; at 4, a variation of such a variation; and so on."""
    old: set[Rewrite] = set()
    for known in recipes:
        old.update(rewrites_by(known, forms))
    for recipe, parent in descendants(recipes, depth - 2).items():
        new = [rewrite for rewrite in rewrites_by(recipe, forms) if rewrite not in old]
        if new:
            description = f"Propose operators by the recipe {recipe.name}"
            first = tuple(new[:REWRITES_FOR_A_RECIPE])
            yield Idea(depth, "recipe", description, first, recipe, (parent.name,))


def rewrites_by(recipe: Recipe, forms: Sequence[str]) -> Iterator[Rewrite]:
    for form in forms:
        for made in cook(recipe, form):
            yield form, made


def descendants(recipes: Sequence[Recipe], steps: int) -> dict[Recipe, Recipe]:
    """The recipes that are first reached after so many variations, each with its parent."""
    seen = set(recipes)
    level = list(recipes)
    parents: dict[Recipe, Recipe] = {}
    for _ in range(steps):
        families = []
        for parent in level[:MOST_VARIED]:
            families.append([(child, parent) for child in variations(parent, recipes)])
        parents = {child: parent for child, parent in interleave(families) if child not in seen}
        level = list(parents)
        seen.update(level)
    return parents


def variations(recipe: Recipe, known: Sequence[Recipe]) -> Iterator[Recipe]:
    """The recipe with another reach; then backwards, or inside each known recipe for operands."""
    for reach in REACHES:
        if reach != recipe.reach:
            yield recipe._replace(reach=reach)
    if recipe.token != OPERAND:
        yield Recipe(recipe.becomes, recipe.token, recipe.reach)
        return
    for outer in known:
        if outer.token == OPERAND:
            yield recipe._replace(becomes=outer.becomes.replace(OPERAND, f"({recipe.becomes})"))
