"""Thinks up changes to the generator, level by level: operators, their compositions, and the recipes behind them."""

import ast
import builtins
import itertools
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")
Rewrite = tuple[str, str]
Recipe = tuple[str, str, str]  # as in generator/recipes.py
REACHES = ("all", "rest", "ends", "each")
REWRITES_FOR_A_RECIPE = 3
SAMPLES = (0, 1, 2, 3, [5, 3, 8, 1])
SHAPED = (ast.Compare, ast.BinOp, ast.Subscript, ast.Call)


@dataclass(frozen=True)
class Idea:
    depth: int
    kind: str  # operator, composition or recipe
    description: str
    rewrites: tuple[Rewrite, ...]
    recipe: Recipe | None = None
    parents: tuple[str, ...] = ()  # what it was made from


def shape(node: ast.AST) -> str:
    """An expression's form, with a hole for each operand. Calls of built-ins are kept, even inside it."""
    holes = (ast.Name(f"_{count}") for count in itertools.count())

    def built_in(part: ast.AST) -> bool:
        return isinstance(part, ast.Call) and ast.unparse(part.func) in dir(builtins) and not part.keywords

    class Open(ast.NodeTransformer):
        def visit(self, part: ast.AST) -> Any:
            if isinstance(part, ast.Call) and built_in(part):
                return ast.Call(part.func, [self.visit(argument) for argument in part.args], [])
            kept = part is top or isinstance(part, ast.Slice) or not isinstance(part, ast.expr)
            return self.generic_visit(part) if kept else next(holes)

    if not isinstance(node, SHAPED) or (isinstance(node, ast.Call) and not built_in(node)):
        return ""
    return ast.unparse(Open().visit(top := ast.parse(ast.unparse(node), mode="eval").body))


def shapes(sources: Iterable[str]) -> list[str]:
    """The forms of expression in this code: those with the most operands first, then the commonest."""
    counts = Counter(filter(None, (shape(node) for source in sources for node in ast.walk(ast.parse(source)))))
    return sorted(counts, key=lambda form: (-form.count("_"), -counts[form], form))


@cache
def matters(before: str, after: str) -> bool:
    """Whether both forms can be worked out for some numbers and lists, and then differ."""
    holes = sorted(set(re.findall(r"_\d+", before)))
    with suppress(SyntaxError), warnings.catch_warnings(action="ignore"):
        both = compile(f"({before}) != ({after})", "form", "eval")
        for values in itertools.product(SAMPLES, repeat=len(holes)):
            with suppress(ArithmeticError, LookupError, TypeError, ValueError):
                if eval(both, dict(zip(holes, values, strict=True))):
                    return True
    return False


def cook(recipe: Recipe, form: str) -> Iterator[str]:
    """What a recipe makes of a form, leaving out what is senseless or changes nothing."""
    token, becomes, reach = recipe
    places = list(re.finditer(r"_\d+" if token == "_" else rf"(?<![\w<>]){re.escape(token)}(?![\w<>=])", form))
    groups = {"all": [places], "rest": [places[1:]], "ends": [places[:: max(1, len(places) - 1)]]}
    for group in groups.get(reach, [[place] for place in places]):
        text = form
        for place in reversed(group):
            new = f"({becomes.replace('_', place[0])})" if token == "_" else becomes
            text = text[: place.start()] + new + text[place.end() :]
        if matters(form, text):
            yield ast.unparse(ast.parse(text))


def name(recipe: Recipe) -> str:
    return f"{recipe[0]} to {recipe[1]} ({recipe[2]})"


def interleave(groups: Iterable[Iterable[T]]) -> Iterator[T]:
    return filter(None, itertools.chain.from_iterable(itertools.zip_longest(*groups)))


def operators(recipes: Sequence[Recipe], forms: Sequence[str]) -> Iterator[Idea]:
    return interleave(
        [
            Idea(1, "operator", f"Add the operator {form} -> {made}", ((form, made),), parents=(name(recipe),))
            for recipe in recipes
            for made in cook(recipe, form)
        ]
        for form in forms
    )


def compositions(recipes: Sequence[Recipe], forms: Sequence[str]) -> Iterator[Idea]:
    """One operator after another. A slip is often made twice, so two of one recipe come first, on the last operands."""
    pairs = sorted(itertools.product(recipes, repeat=2), key=lambda pair: pair[0] != pair[1])

    def of(form: str) -> Iterator[Idea]:
        for first, second in pairs:
            for between in reversed(list(cook(first, form))):
                # What comes out the same in either order changes two places, and not one twice.
                apart = {made for other in cook(second, form) if other != between for made in cook(first, other)}
                for made in filter((apart - {form}).__contains__, reversed(list(cook(second, between)))):
                    steps = f"{form} -> {between}", f"{between} -> {made}"
                    yield Idea(2, "composition", f"Compose {form} -> {made}", ((form, made),), parents=steps)

    return interleave(map(of, forms))


def variations(recipe: Recipe, known: Sequence[Recipe]) -> Iterator[Recipe]:
    token, becomes, reach = recipe
    yield from ((token, becomes, other) for other in REACHES if other != reach)
    if token != "_":
        yield becomes, token, reach
    yield from ((token, f"({becomes})".join(b.split("_")), reach) for t, b, _ in known if t == token == "_")


def changed_recipes(recipes: Sequence[Recipe], forms: Sequence[str], depth: int) -> Iterator[Idea]:
    """At depth 3, a variation of a recipe; at 4, a variation of such a variation; and so on."""
    seen, level = set(recipes), [(recipe, recipe) for recipe in recipes]
    for _ in range(depth - 2):
        found = [[(parent, new) for new in variations(parent, recipes)] for _, parent in level[:100]]
        level = list({new: (parent, new) for parent, new in interleave(found) if new not in seen}.values())
        seen |= {new for _, new in level}
    old = {(form, made) for form in forms for known in recipes for made in cook(known, form)}
    for parent, recipe in level:
        rewrites = [(form, made) for form in forms for made in cook(recipe, form) if (form, made) not in old]
        if rewrites:
            description = f"Propose operators by the recipe {name(recipe)}"
            yield Idea(depth, "recipe", description, tuple(rewrites[:REWRITES_FOR_A_RECIPE]), recipe, (name(parent),))


def ideas(recipes: Sequence[Recipe], forms: Sequence[str], depth: int) -> Iterator[Idea]:
    if depth > 2:
        return changed_recipes(recipes, forms, depth)
    return (operators if depth == 1 else compositions)(recipes, forms)
