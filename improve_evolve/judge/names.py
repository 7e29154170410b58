"""Spells out what a name stands for, through imports, aliases and `getattr`."""

import ast
from collections.abc import Iterator


class Names:
    """The names of one module. After `import sys as s`, the node `s.modules` is "sys.modules"."""

    def __init__(self, tree: ast.Module) -> None:
        self.aliases: dict[str, str] = {}
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    if alias.asname:
                        self.aliases[alias.asname] = alias.name
            elif isinstance(node, ast.ImportFrom):
                for alias in node.names:
                    self.aliases[alias.asname or alias.name] = f"{node.module}.{alias.name}"

    def of(self, node: ast.AST) -> str:
        """A node's dotted name. Empty where it has none."""
        if isinstance(node, ast.Name):
            return self.aliases.get(node.id, node.id)
        if isinstance(node, ast.Attribute):
            return f"{self.of(node.value)}.{node.attr}"
        if isinstance(node, ast.Call) and self.of(node.func) == "getattr" and len(node.args) > 1:
            return f"{self.of(node.args[0])}.{spelled(node.args[1])}"
        return ""

    def within(self, tree: ast.AST) -> Iterator[str]:
        """Every name that this code imports or uses."""
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)
            elif name := self.of(node):
                yield name


def spelled(node: ast.AST) -> str:
    """The text of a string, even one that is split over `+`. Empty for any other node."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        return spelled(node.left) + spelled(node.right)
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    return ""
