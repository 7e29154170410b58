"""Seeds bugs by the usual kinds of mutation. It shares no code with the repair, which cannot undo all of them."""

import ast
import copy
from collections.abc import Iterator, Sequence
from random import Random

ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod)
COMPARISONS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq)


def slip(node: ast.AST, names: Sequence[str], random: Random) -> None:
    """Change a node in place, if it is of a kind that people get wrong."""
    if isinstance(node, ast.BinOp | ast.AugAssign):
        node.op = random.choice(ARITHMETIC)()
    elif isinstance(node, ast.Compare):
        node.ops[0] = random.choice(COMPARISONS)()
    elif isinstance(node, ast.BoolOp):
        node.op = random.choice((ast.And, ast.Or))()
    elif isinstance(node, ast.Constant) and isinstance(node.value, int | float) and not isinstance(node.value, bool):
        node.value = abs(node.value + random.choice((-1, 1, 2)))
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and node.id in names:
        node.id = random.choice(names)
    elif isinstance(node, ast.Call) and len(node.args) > 1:
        node.args.reverse()
    elif isinstance(node, ast.If | ast.For | ast.While) and len(node.body) > 1:
        del node.body[random.randrange(len(node.body))]


def bugs(source: str, random: Random) -> Iterator[str]:
    """Versions of a function that each differ from it in one place."""
    tree = ast.parse(source)
    nodes = list(ast.walk(tree))
    stored = [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
    names = sorted({*stored, *(node.arg for node in nodes if isinstance(node, ast.arg))})
    for _ in range(20 * len(nodes)):
        slip(random.choice(list(ast.walk(broken := copy.deepcopy(tree)))), names, random)
        if (text := ast.unparse(broken)) != ast.unparse(tree):
            yield text + "\n"
