"""Finds the conditions and the operations whose result is the same for every input."""

import ast
import math
from collections.abc import Iterator
from typing import NamedTuple

NEVER_NEGATIVE = ("len", "abs", "count", "index")
CANCELLING = (ast.Sub, ast.Div, ast.FloorDiv, ast.Mod, ast.BitXor)  # with one value on both sides


class Range(NamedTuple):
    """The least and the most that a number can be."""

    low: float = -math.inf
    high: float = math.inf

    def plus(self, other: "Range") -> "Range":
        return Range(self.low + other.low, self.high + other.high)

    def minus(self, other: "Range") -> "Range":
        return Range(self.low - other.high, self.high - other.low)


def constant_parts(function: ast.AST) -> Iterator[ast.expr]:
    for node in ast.walk(function):
        if isinstance(node, ast.Compare) and is_decided(node):
            yield node
        if isinstance(node, ast.BinOp) and cancels_out(node):
            yield node
        yield from filter(has_fixed_truth, tests_of(node))


def tests_of(node: ast.AST) -> list[ast.expr]:
    """The expressions of which a node asks only whether they hold."""
    if isinstance(node, ast.While) and isinstance(node.test, ast.Constant) and node.test.value:
        return []  # `while True` is left by other means
    if isinstance(node, ast.If | ast.IfExp | ast.While):
        return parts_of(node.test)
    if isinstance(node, ast.comprehension):
        return [part for test in node.ifs for part in parts_of(test)]
    return []


def parts_of(test: ast.expr) -> list[ast.expr]:
    if isinstance(test, ast.BoolOp):
        return [part for value in test.values for part in parts_of(value)]
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return parts_of(test.operand)
    return [test]


def has_fixed_truth(test: ast.expr) -> bool:
    low, high = range_of(test)
    return isinstance(test, ast.Constant) or low > 0 or high < 0 or low == high


def cancels_out(node: ast.BinOp) -> bool:
    """As in `a - a` and `a * 0`."""
    if isinstance(node.op, CANCELLING):
        return is_same(node.left, node.right) and not isinstance(node.left, ast.Constant)
    return isinstance(node.op, ast.Mult) and (0, 0) in (range_of(node.left), range_of(node.right))


def is_decided(node: ast.Compare) -> bool:
    """Whether a comparison, or a link in a chain of them, can go only one way."""
    sides = [node.left, *node.comparators]
    for kind, left, right in zip(node.ops, sides, sides[1:], strict=False):
        if isinstance(kind, ast.NotEq) and is_same(left, right):
            continue  # the usual test for NaN
        low, high = difference(left, right)
        if isinstance(kind, ast.In | ast.NotIn):
            continue
        if low > 0 or high < 0 or low == high:
            return True
        if low == 0 and isinstance(kind, ast.GtE | ast.Lt):
            return True
        if high == 0 and isinstance(kind, ast.LtE | ast.Gt):
            return True
    return False


def difference(left: ast.expr, right: ast.expr) -> Range:
    left_base, left_shift = without_shift(left)
    right_base, right_shift = without_shift(right)
    if is_same(left_base, right_base):
        return left_shift.minus(right_shift)
    return range_of(left).minus(range_of(right))


def without_shift(node: ast.expr) -> tuple[ast.expr, Range]:
    """The `a` and the 1 of `a + 1`."""
    none = Range(0, 0)
    if isinstance(node, ast.BinOp) and isinstance(node.right, ast.Constant):
        if isinstance(node.op, ast.Add):
            return node.left, range_of(node.right)
        if isinstance(node.op, ast.Sub):
            return node.left, none.minus(range_of(node.right))
    return node, none


def is_same(left: ast.expr, right: ast.expr) -> bool:
    """Two calls, such as `stack.pop() - stack.pop()`, may give two values."""
    has_call = any(isinstance(node, ast.Call) for node in ast.walk(left))
    return not has_call and ast.dump(left) == ast.dump(right)


def range_of(node: ast.expr) -> Range:
    match node:
        case ast.Constant(value=int(value) | float(value)) if abs(value) < 2**53:
            return Range(value, value)
        case ast.Compare():
            return Range(0, 1)
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)) if name in NEVER_NEGATIVE:
            return Range(low=0)
        case ast.UnaryOp(op=ast.USub()):
            return Range(0, 0).minus(range_of(node.operand))
        case ast.BinOp(op=ast.Add()):
            return range_of(node.left).plus(range_of(node.right))
        case ast.BinOp(op=ast.Sub()):
            return range_of(node.left).minus(range_of(node.right))
        case ast.BinOp(op=ast.Mod() | ast.BitAnd()) if range_of(node.right).low > 0:
            return Range(0, range_of(node.right).high)
    return Range()
