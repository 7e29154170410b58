"""Refuses a patch that passes by switching code off: the usual mark of a wrong repair."""

import ast
from collections import Counter
from collections.abc import Iterator, Sequence

from improve import Refused

from ..shared.trees import Function, definitions, parse, tree_or_empty
from .constants import constant_parts

LEAVING = (ast.Return, ast.Raise, ast.Break, ast.Continue)
LOOPS = (ast.For, ast.AsyncFor, ast.While, ast.comprehension)
WITHOUT_EFFECT = (ast.Name, ast.BinOp, ast.Compare, ast.UnaryOp)  # as statements


def check_live(path: str, old: str, new: str) -> None:
    """Raise Refused where a function that was there has more dead code than it had."""
    before = functions_of(tree_or_empty(old))
    for key, function in functions_of(parse(path, new)).items():
        if key in before and ast.dump(before[key]) != ast.dump(function):
            for fault in faults(before[key], function):
                raise Refused(f"in {function.name}, it {fault}")


def functions_of(tree: ast.Module) -> dict[tuple[str, int], Function]:
    """Each under its name, and the number of namesakes before it, such as overloads."""
    found = {}
    namesakes: Counter[str] = Counter()
    for name, node in definitions(tree):
        if isinstance(node, Function):
            found[name, namesakes[name]] = node
            namesakes[name] += 1
    return found


def faults(old: Function, new: Function) -> Iterator[str]:
    for name in sorted(unused(new) & names_read(old)):
        yield f"leaves `{name}` unused"
    kinds = {
        "makes `{}` constant": constant_parts,
        "makes `{}` unreachable": unreachable,
        "leaves the result of `{}` unused": wasted,
    }
    for wording, find in kinds.items():
        before = Counter(map(first_line, find(old)))
        after = Counter(map(first_line, find(new)))
        if after.total() > before.total():
            yield wording.format(next(iter(after - before)))
    if drops_recursion(old, new):
        yield "drops a recursive call, and puts nothing in its place"


def first_line(node: ast.AST) -> str:
    return ast.unparse(node).partition("\n")[0]


def reads(node: ast.AST) -> list[ast.Name]:
    names = [part for part in ast.walk(node) if isinstance(part, ast.Name)]
    return [name for name in names if isinstance(name.ctx, ast.Load)]


def names_read(node: ast.AST) -> set[str]:
    return {name.id for name in reads(node)}


def shared_names(function: Function) -> set[str]:
    """The names that code may read at any time: global ones, and those of inner functions."""
    names = set()
    for node in ast.walk(function):
        if isinstance(node, ast.Global | ast.Nonlocal):
            names.update(node.names)
        elif isinstance(node, Function | ast.Lambda | ast.GeneratorExp) and node is not function:
            names.update(names_read(node))
    return names


def unused(function: Function) -> set[str]:
    """The parameters, variables and inner functions that nothing reads."""
    bound = set()
    for node in ast.walk(function):
        if isinstance(node, ast.arg):
            bound.add(node.arg)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            bound.add(node.id)
        elif isinstance(node, Function) and node is not function and not node.decorator_list:
            bound.add(node.name)
    return bound - names_read(function) - shared_names(function) - {"self", "cls", "_"}


def blocks(function: Function) -> Iterator[list[ast.stmt]]:
    for node in ast.walk(function):
        for field in ("body", "orelse", "finalbody"):
            block = getattr(node, field, None)
            if isinstance(block, list):
                yield block


def unreachable(function: Function) -> Iterator[ast.stmt]:
    """What follows a statement that always leaves, and a branch whose test was just made."""
    for block in blocks(function):
        for statement, following in zip(block, [*block[1:], None], strict=False):
            if following and always_leaves(statement):
                yield following
            if not isinstance(statement, ast.If):
                continue
            otherwise = statement.orelse[:1]
            if following and not otherwise and always_leaves(statement.body[-1]):
                otherwise = [following]
            for branch in otherwise:
                if isinstance(branch, ast.If) and ast.dump(branch.test) == ast.dump(statement.test):
                    yield branch.body[0]


def always_leaves(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.If) and statement.orelse:
        return always_leaves(statement.body[-1]) and always_leaves(statement.orelse[-1])
    return isinstance(statement, LEAVING)


def wasted(function: Function) -> Iterator[ast.stmt]:
    """The statements that work out a value which nothing can read."""
    shared = shared_names(function)
    may_jump = any(isinstance(node, ast.Try | ast.With) for node in ast.walk(function))
    for block in blocks(function):
        for index, statement in enumerate(block):
            if isinstance(statement, ast.Expr) and isinstance(statement.value, WITHOUT_EFFECT):
                yield statement
            name = assigned(statement)
            if not name or name in shared or name.startswith("_"):
                continue
            overwritten = not may_jump and is_overwritten(name, block[index + 1 :])
            if overwritten or not is_read_later(name, statement, function):
                yield statement


def assigned(statement: ast.stmt) -> str:
    """The one name that a plain assignment gives a new value. Empty for any other statement."""
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)]):
            return name
    return ""


def is_read_later(name: str, statement: ast.stmt, function: Function) -> bool:
    """Whether the name is read below the statement, or anywhere in a loop around it."""
    for node in ast.walk(function):
        if isinstance(node, LOOPS) and statement in ast.walk(node) and name in names_read(node):
            return True
    end = (statement.end_lineno or 0, statement.end_col_offset or 0)
    uses = [read for read in reads(function) if read.id == name]
    for node in ast.walk(function):  # `items += more` reads `items`, and may change it in place
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            uses.append(node.target)
    return any(use.id == name and (use.lineno, use.col_offset) >= end for use in uses)


def is_overwritten(name: str, following: Sequence[ast.stmt]) -> bool:
    for statement in following:
        if assigned(statement) == name:
            return name not in names_read(statement)
        for node in ast.walk(statement):
            mentions_it = isinstance(node, ast.Name) and node.id == name
            if mentions_it or isinstance(node, ast.Break | ast.Continue):
                return False
    return False


def drops_recursion(old: Function, new: Function) -> bool:
    """Whether it calls itself less often, and has no new loop or call to do that work."""
    before = work_of(old)
    after = work_of(new)
    lost = before - after
    calls_of_itself = (old.name, f"self.{old.name}", f"cls.{old.name}")
    return any(call in lost for call in calls_of_itself) and not after - before


def work_of(function: Function) -> Counter[str]:
    """What a function calls, and its kinds of loop."""
    nodes = list(ast.walk(function))
    calls = [ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call)]
    loops = [type(node).__name__ for node in nodes if isinstance(node, LOOPS)]
    return Counter(calls + loops)
