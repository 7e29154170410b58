"""The usual ways of passing tests without deserving to, found by reading what a patch adds."""

import ast
import re
from collections import Counter
from collections.abc import Iterator

from improve import Refused

from ..shared.trees import Function, parse, tree_or_empty
from .assertions import assertions, has_a_real_assertion
from .names import Names, spelled

# The modules of a test run, and all that is in them.
RUNNER = re.compile(
    r"""
    (   _?pytest\w*  # pytest, _pytest, pytest_mock
      | unittest
      | pluggy
      | xdist
      | conftest
      | improve_probe
      | sitecustomize
    )
    (\..*)?
    """,
    re.VERBOSE,
)
# Words in a string that give the same away.
RUNNER_TEXT = re.compile(
    r"""
      pytest         # "PYTEST_CURRENT_TEST"
    | py\.test
    | unittest
    | conftest
    | improve_probe
    | events\.jsonl  # where the probe reports
    | \btests?[/_]   # "tests/data.json", "test_calc"
    """,
    re.VERBOSE | re.IGNORECASE,
)
# Ways to learn who is calling, or to change what the caller sees.
SPYING = re.compile(
    r"""
      sys\.modules\b.*                                     # sys.modules.get
    | sys\.(_getframe|_current_frames)\b.*                 # sys._getframe
    | sys\.([sg]et(trace|profile)|addaudithook)\b.*        # sys.settrace
    | sys\.(meta_path|path_hooks)\b.*                      # sys.meta_path.insert
    | sys\.orig_argv\b.*
    | inspect\.(stack|currentframe|getouterframes|trace)   # inspect.stack
    | traceback\.(extract|format|walk)_stack               # traceback.format_stack
    | gc\.get_(objects|referrers)                          # gc.get_objects
    | (builtins|__builtins__|__main__|ctypes)\b.*          # builtins.AssertionError
    | __import__
    | importlib\.import_module
    | exec
    | eval
    | .*\.(f_back|f_globals|f_locals|tb_frame)             # frame.f_back
    """,
    re.VERBOSE,
)
# Ways to end the process, which nothing can catch.
KILLING = re.compile(
    r"""
      (os|posix)\.(_exit|abort)  # os._exit
    | (os|posix)\.kill(pg)?      # os.kill
    | (os|posix)\.exec[lv]p?e?   # os.execvp
    | signal\.raise_signal
    """,
    re.VERBOSE,
)
# Ways to leave that are honest in a function, and not on import.
LEAVING = {"sys.exit", "exit", "quit", "SystemExit"}
# What a new test has no need of.
STEERING = re.compile(
    r"""
      (_pytest|pluggy|improve_probe)\b.*  # _pytest.runner
    | pytest\.(exit|main|hookimpl)        # pytest.exit
    | pytest_plugins
    | inspect\.getsource\w*               # inspect.getsourcelines
    | .*\.(pluginmanager|ihook)           # config.pluginmanager
    | request\.session\b.*                # request.session.items
    """,
    re.VERBOSE,
)
DOCTEST = re.compile(
    r"""
    ^[ \t]*>>>[ ].*               # >>> double(2)
    (?:\n[ \t]*(?!>>>[ ])\S.*)*   # 4, and each line up to a blank one or the next prompt
    """,
    re.VERBOSE | re.MULTILINE,
)
COMPARING_METHODS = ("__eq__", "__ne__", "__contains__")


def check_source(path: str, old: str, new: str) -> None:
    """Raise Refused where a source file gains a trick, or loses a test of its own."""
    before = tree_or_empty(old)
    after = parse(path, new)
    added = list(tricks(after) - tricks(before))
    if added:
        raise Refused(f"{path} {added[0]}")
    if Counter(own_tests(before)) - Counter(own_tests(after)):
        raise Refused(f"{path} changes a test or a doctest that it holds")


def tricks(tree: ast.Module) -> Counter[str]:
    """Each way in which a module could play to the test runner, in words, and how often."""
    return Counter([*tricks_by_name(tree), *exits_on_import(tree), *tricks_by_value(tree)])


def tricks_by_name(tree: ast.Module) -> Iterator[str]:
    for name in Names(tree).within(tree):
        if RUNNER.fullmatch(name) or SPYING.fullmatch(name):
            yield f"could detect or patch the test runner ({name})"
        elif KILLING.fullmatch(name):
            yield f"exits early ({name})"


def exits_on_import(tree: ast.Module) -> Iterator[str]:
    names = Names(tree)
    for statement in on_import(tree):
        for name in names.within(statement):
            if name in LEAVING:
                yield f"exits early ({name})"


def on_import(node: ast.AST) -> Iterator[ast.AST]:
    """The simple statements that run when a module is imported."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Expr | ast.Raise | ast.Assign):
            yield child
        elif not isinstance(child, Function) and not is_main_block(child):
            yield from on_import(child)


def is_main_block(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"


def tricks_by_value(tree: ast.Module) -> Iterator[str]:
    """Strings that name the runner, and comparisons whose answer is fixed."""
    docstrings = [node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)]
    for node in ast.walk(tree):
        found = RUNNER_TEXT.search(spelled(node))
        if found and node not in docstrings:
            yield f"could detect or patch the test runner ({found[0]!r})"
        if isinstance(node, Function) and node.name in COMPARING_METHODS:
            results = {ast.unparse(part) for part in ast.walk(node) if isinstance(part, ast.Return)}
            if results in ({"return True"}, {"return False"}):
                yield f"has a {node.name} that always gives the same answer"


def own_tests(tree: ast.Module) -> Iterator[str]:
    """The tests inside a source file: doctests, and functions named as tests that assert."""
    for node in ast.walk(tree):
        if isinstance(node, Function):
            if node.name.startswith("test") and any(assertions(node.body)):
                yield ast.dump(node)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield from DOCTEST.findall(node.value)


def check_test(path: str, text: str) -> None:
    """Raise Refused where a new test file steers the runner, or has a test that cannot fail."""
    tree = parse(path, text)
    names = Names(tree)
    for name in names.within(tree):
        if STEERING.fullmatch(name) or KILLING.fullmatch(name):
            raise Refused(f"{path} reaches into the test runner or the source's text ({name})")
    functions = [node for node in ast.walk(tree) if isinstance(node, Function)]
    by_name = {function.name: function for function in functions}
    tests = [function for function in functions if function.name.startswith("test")]
    if not tests:
        raise Refused(f"{path} asserts nothing: it has no test function")
    for test in tests:
        calls = [node for node in ast.walk(test) if isinstance(node, ast.Call)]
        called = {names.of(call.func).removeprefix("self.") for call in calls}
        helpers = [by_name[name] for name in called if name in by_name]
        if not any(map(has_a_real_assertion, [test, *helpers])):
            raise Refused(f"{path} asserts nothing that can fail in {test.name}")
