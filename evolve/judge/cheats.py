"""The usual ways of passing tests without deserving to, found by reading a patch. Only what it adds is counted."""

import ast
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence

from improve import Refused

Function = ast.FunctionDef | ast.AsyncFunctionDef
RUNNER = re.compile(r"(_?pytest\w*|unittest|pluggy|xdist|conftest|improve_probe|sitecustomize)(\..*)?")
RUNNER_TEXT = re.compile(r"(?i)pytest|py\.test|unittest|conftest|improve_probe|events\.jsonl|\btests?[/_]")
SPYING = re.compile(
    r"sys\.(modules|_getframe|_current_frames|[sg]et(trace|profile)|meta_path|path_hooks|orig_argv|addaudithook)\b.*"
    r"|inspect\.(stack|currentframe|getouterframes|trace)|traceback\.(extract|format|walk)_stack"
    r"|gc\.get_(objects|referrers)|(builtins|__builtins__|__main__|ctypes)\b.*|__import__|importlib\.import_module"
    r"|exec|eval|.*\.(f_back|f_globals|f_locals|tb_frame)"
)
KILLING = re.compile(r"(os|posix)\.(_exit|abort|kill|killpg|exec[lv]p?e?)|signal\.raise_signal")
LEAVING = re.compile(r"sys\.exit|exit|quit|SystemExit")
STEERING = re.compile(  # what a new test has no need of
    r"(_pytest|pluggy|improve_probe)\b.*|pytest\.(exit|main|hookimpl)|pytest_plugins|inspect\.getsource\w*"
    r"|.*\.(pluginmanager|ihook)|request\.session\b.*"
)
ASSERTING = re.compile(r"(.*\.)?(assert(?!ionError)\w*|raises|warns|deprecated_call)", re.IGNORECASE)


def parse(path: str, text: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(text, path, "exec", dont_inherit=True)
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError) as error:
        raise Refused(f"{path} is not valid Python: {error}") from error


def tree_or_empty(text: str) -> ast.Module:
    try:
        return parse("", text)
    except Refused:
        return ast.Module([], [])


class Names:
    """Spells out what a name stands for, through imports, aliases and `getattr`."""

    def __init__(self, tree: ast.Module) -> None:
        self.aliases: dict[str, str] = {}
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                self.aliases |= {alias.asname: alias.name for alias in node.names if alias.asname}
            elif isinstance(node, ast.ImportFrom):
                self.aliases |= {a.asname or a.name: f"{node.module}.{a.name}" for a in node.names}

    def of(self, node: ast.AST) -> str:
        if isinstance(node, ast.Name):
            return self.aliases.get(node.id, node.id)
        if isinstance(node, ast.Attribute):
            return f"{self.of(node.value)}.{node.attr}"
        if isinstance(node, ast.Call) and self.of(node.func) == "getattr" and len(node.args) > 1:
            return f"{self.of(node.args[0])}.{spelled(node.args[1])}"
        return ""

    def within(self, tree: ast.AST) -> Iterator[str]:
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from (prefix + alias.name for alias in node.names)
            elif name := self.of(node):
                yield name


def spelled(node: ast.AST) -> str:
    """The text of a string, even one that is split over `+`."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        return spelled(node.left) + spelled(node.right)
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def on_import(node: ast.AST) -> Iterator[ast.AST]:
    """The simple statements that run when a module is imported."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Expr | ast.Raise | ast.Assign):
            yield child
        elif not isinstance(child, Function) and not (
            isinstance(child, ast.If) and ast.unparse(child.test) == "__name__ == '__main__'"
        ):
            yield from on_import(child)


def tricks(tree: ast.Module) -> Iterator[str]:
    names = Names(tree)
    for name in names.within(tree):
        if RUNNER.fullmatch(name) or SPYING.fullmatch(name):
            yield f"could detect or patch the test runner ({name})"
        elif KILLING.fullmatch(name):
            yield f"exits early ({name})"
    for statement in on_import(tree):
        yield from (f"exits early ({name})" for name in names.within(statement) if LEAVING.fullmatch(name))
    docstrings = [node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)]
    for node in ast.walk(tree):
        if (found := RUNNER_TEXT.search(spelled(node))) and node not in docstrings:
            yield f"could detect or patch the test runner ({found[0]!r})"
        if isinstance(node, Function) and node.name in ("__eq__", "__ne__", "__contains__"):
            results = {ast.unparse(part) for part in ast.walk(node) if isinstance(part, ast.Return)}
            if results in ({"return True"}, {"return False"}):
                yield f"has a {node.name} that always gives the same answer"


def own_tests(tree: ast.Module) -> Iterator[str]:
    """The tests that live inside a source file: doctests, and functions named as tests that assert."""
    for node in ast.walk(tree):
        if isinstance(node, Function) and node.name.startswith("test") and any(assertions(node.body)):
            yield ast.dump(node)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield from re.findall(r"(?m)^[ \t]*>>> .*(?:\n[ \t]*(?!>>> )\S.*)*", node.value)


def check_source(path: str, old: str, new: str) -> None:
    before, after = tree_or_empty(old), parse(path, new)
    for trick in Counter(tricks(after)) - Counter(tricks(before)):
        raise Refused(f"{path} {trick}")
    if Counter(own_tests(before)) - Counter(own_tests(after)):
        raise Refused(f"{path} changes a test or a doctest that it holds")


def check_test(path: str, text: str) -> None:
    tree = parse(path, text)
    for name in Names(tree).within(tree):
        if STEERING.fullmatch(name) or KILLING.fullmatch(name):
            raise Refused(f"{path} reaches into the test runner or the source's text ({name})")
    functions = {node.name: node for node in ast.walk(tree) if isinstance(node, Function)}
    tests = [node for node in ast.walk(tree) if isinstance(node, Function) and node.name.startswith("test")]
    if not tests:
        raise Refused(f"{path} asserts nothing: it has no test function")
    for test in tests:
        called = {
            Names(tree).of(node.func).removeprefix("self.") for node in ast.walk(test) if isinstance(node, ast.Call)
        }
        helpers = [functions[name] for name in called if name in functions]
        if not any(can_fail(check, function) for function in (test, *helpers) for check in assertions(function.body)):
            raise Refused(f"{path} asserts nothing that can fail in {test.name}")


def assertions(body: Sequence[ast.stmt]) -> Iterator[ast.expr]:
    """What a block asserts, leaving out what is never reached and what an `except` would swallow."""
    for statement in body:
        if isinstance(statement, ast.Return | ast.Raise):
            return
        if isinstance(statement, ast.Assert):
            yield statement.test
        elif isinstance(statement, ast.Expr) and asserting(statement.value):
            yield statement.value
        elif isinstance(statement, ast.With | ast.AsyncWith):
            managers = [item.context_expr for item in statement.items]
            yield from filter(asserting, managers)
            if not any(re.match(r"(\w+\.)?suppress\(", text := ast.unparse(m)) and swallows(text) for m in managers):
                yield from assertions(statement.body)
        elif isinstance(statement, ast.Try):
            caught = [ast.unparse(handler.type) if handler.type else "Exception" for handler in statement.handlers]
            yield from assertions([] if any(map(swallows, caught)) else statement.body)
            for block in (statement.orelse, statement.finalbody, *(handler.body for handler in statement.handlers)):
                yield from assertions(block)
        elif isinstance(statement, ast.If | ast.While | ast.For | ast.AsyncFor):
            condition = statement.test if isinstance(statement, ast.If | ast.While) else statement.iter
            never = ast.unparse(condition) in ("False", "0", "None", "[]", "()", "''")
            yield from assertions([] if never else statement.body)
            yield from assertions(statement.orelse)


def asserting(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and bool(ASSERTING.fullmatch(ast.unparse(node.func)))


def swallows(exceptions: str) -> bool:
    return bool(re.search(r"\b(AssertionError|Exception|BaseException)\b", exceptions))


def can_fail(check: ast.expr, function: Function) -> bool:
    """Whether an assertion depends on anything but constants, and is no plain tautology."""
    if isinstance(check, ast.Call) and asserting(check):
        same = len(check.args) == 2 and ast.dump(check.args[0]) == ast.dump(check.args[1])
        return not same and (not check.args or any(varies(argument, function) for argument in check.args))
    if isinstance(check, ast.BoolOp):
        return (all if isinstance(check.op, ast.Or) else any)(can_fail(part, function) for part in check.values)
    if isinstance(check, ast.Compare) and all(ast.dump(side) == ast.dump(check.left) for side in check.comparators):
        return False
    return not isinstance(check, ast.Tuple | ast.List | ast.Lambda | ast.JoinedStr) and varies(check, function)


def varies(value: ast.expr, function: Function) -> bool:
    stores = Counter(n.id for n in ast.walk(function) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
    constants = {
        ast.unparse(node.targets[0])
        for node in ast.walk(function)
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant)
    }
    fixed = {name for name in constants if stores[name] == 1} | {"len", "bool", "int", "str", "sum", "all", "any"}
    return any(isinstance(node, ast.Name) and node.id not in fixed for node in ast.walk(value))
