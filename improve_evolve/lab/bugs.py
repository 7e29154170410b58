"""Seeds bugs by the usual kinds of mutation.

It shares no code with the search for repairs, which cannot undo all of them.
"""

import ast
import copy
from collections.abc import Iterator, Sequence
from random import Random

ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod)
COMPARISONS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq)
DRAWS = 20  # for each node of a function


def bugs(source: str, random: Random) -> Iterator[str]:
    """Versions of a function that each differ from it in one place."""
    tree = ast.parse(source)
    original = ast.unparse(tree)
    names = variables(tree)
    size = len(list(ast.walk(tree)))
    for _ in range(DRAWS * size):
        broken = copy.deepcopy(tree)
        node = random.choice(list(ast.walk(broken)))
        slip(node, names, random)
        text = ast.unparse(broken)
        if text != original:
            yield text + "\n"


def variables(tree: ast.AST) -> list[str]:
    """The parameters and the local names, in order."""
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, ast.arg):
            names.add(node.arg)
    return sorted(names)


def slip(node: ast.AST, names: Sequence[str], random: Random) -> None:
    """Change a node in place, if it is of a kind that people get wrong."""
    if isinstance(node, ast.BinOp | ast.AugAssign):
        node.op = random.choice(ARITHMETIC)()
    elif isinstance(node, ast.Compare):
        node.ops[0] = random.choice(COMPARISONS)()
    elif isinstance(node, ast.BoolOp):
        node.op = random.choice((ast.And, ast.Or))()
    elif isinstance(node, ast.Constant):
        if isinstance(node.value, int | float) and not isinstance(node.value, bool):
            node.value = abs(node.value + random.choice((-1, 1, 2)))
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and node.id in names:
        node.id = random.choice(names)
    elif isinstance(node, ast.Call) and len(node.args) > 1:
        node.args.reverse()
    elif isinstance(node, ast.If | ast.For | ast.While) and len(node.body) > 1:
        del node.body[random.randrange(len(node.body))]
