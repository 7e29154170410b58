"""The search for a function that is missing: its body is synthesised from the literal assertions of its tests."""

import ast
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from improve import Candidate, Files, Run, Version, plain

from ..judge.boundary import is_own_project, is_test
from ..judge.cheats import tree_or_empty
from .experience import Experience
from ..generator.syntax import Edit, Source
from ..shared.launch import generator_files, launch, or_fail
from ..probe.swap import splice
from ..shared.records import Records, diff
from ..shared.sandbox import Sandbox
from .search import check_budgets
from ..shared.suite import FAILED

Example = tuple[list[Any], Any]  # arguments, and the result
EMPTY = re.compile(r"pass|\.\.\.|raise NotImplementedError(\(.*\))?")
TRIES = 3  # programs offered for one function, until a keep brings something new to build on


def is_stub(node: ast.FunctionDef) -> bool:
    return len(node.body) == 1 + bool(ast.get_docstring(node)) and bool(EMPTY.fullmatch(ast.unparse(node.body[-1])))


def functions(text: str) -> dict[str, ast.FunctionDef]:
    """A module's functions. Of several with one name, such as overloads, the last is the real one."""
    return {node.name: node for node in tree_or_empty(text).body if isinstance(node, ast.FunctionDef)}


def literal(node: ast.expr, known: Mapping[str, Any]) -> Any:
    return known[node.id] if isinstance(node, ast.Name) and node.id in known else ast.literal_eval(node)


def parametrised(test: ast.FunctionDef) -> list[dict[str, Any]]:
    """The values of a test's parameters in each of its runs, where they are literal."""
    rows: list[dict[str, Any]] = [{}]
    for mark in test.decorator_list:
        if isinstance(mark, ast.Call) and ast.unparse(mark.func).endswith("parametrize"):
            with suppress(ValueError, TypeError):
                names, table = map(ast.literal_eval, mark.args[:2])
                names = re.findall(r"\w+", names) if isinstance(names, str) else names
                table = [dict(zip(names, row if len(names) > 1 else [row], strict=True)) for row in table]
                rows = [row | more for row in rows for more in table]
    return rows


def examples(test: ast.FunctionDef, function: ast.FunctionDef) -> Iterator[Example]:
    """What a test asserts about calls to a function, where the arguments and the result are literal."""
    parameters = [argument.arg for argument in function.args.posonlyargs + function.args.args]
    for check in (node.test for node in ast.walk(test) if isinstance(node, ast.Assert)):
        sides: tuple[ast.expr, ast.expr] = check, ast.Constant(True)
        if isinstance(check, ast.Compare) and isinstance(check.ops[0], ast.Eq | ast.Is):
            sides = check.left, check.comparators[0]
        elif isinstance(check, ast.UnaryOp) and isinstance(check.op, ast.Not):
            sides = check.operand, ast.Constant(False)
        for call, result in (sides, sides[::-1]):
            if isinstance(call, ast.Call) and ast.unparse(call.func).rpartition(".")[2] == function.name:
                given = dict(zip(parameters, call.args, strict=False)) | {k.arg or "": k.value for k in call.keywords}
                for row in parametrised(test):
                    with suppress(ValueError, TypeError, KeyError):
                        yield [literal(given[name], row) for name in parameters], literal(result, row)


def is_plain(value: object) -> bool:
    """Whether the vocabulary has words for it."""
    return all(map(is_plain, value)) if isinstance(value, list) else isinstance(value, int | str)


def written(text: str, name: str, expression: str) -> str:
    """A module in which a stub returns this expression, with the import that it needs."""
    source = Source(text)
    edits = [source.replace(functions(text)[name].body[-1], f"return {expression}")]
    if "itertools." in expression and "import itertools" not in map(ast.unparse, source.tree.body):
        body = source.tree.body[bool(ast.get_docstring(source.tree)) :]
        first = next(node for node in body if getattr(node, "module", "") != "__future__")
        start = source.starts[min(node.lineno for node in [first, *getattr(first, "decorator_list", ())]) - 1]
        lines = 1 if isinstance(first, ast.Import | ast.ImportFrom) else 3
        edits.append(Edit(start, start, "import itertools" + source.newline * lines))
    return splice(text, edits)


@dataclass(frozen=True)
class Synthesis:
    """Proposes a body for the first stub that a failing test gives examples of."""

    run: Run
    sandbox: Sandbox
    records: Records
    tests: Files
    goals: Sequence[str] = ()  # parts of test ids; none means every failing test
    experience: Experience = field(default_factory=Experience)  # from before this run
    budget: int | None = None  # in place of the generator's own

    def __call__(self, champion: Version, n: int) -> list[Candidate]:
        sources = {path: text for path, text in champion.files.items() if not is_test(path)}
        stubs = [(path, node) for path, text in sources.items() for node in functions(text).values() if is_stub(node)]
        if not stubs:  # as in most projects, whose tests then need no parsing
            return []
        results = champion.score.evidence["results"]
        failing = [test for test in results if results[test] == FAILED]
        wanted = [test for test in failing if not self.goals or any(goal in test for goal in self.goals)]
        names = {re.sub(r"::.*::", "::", test.partition("[")[0]) for test in wanted}
        tests = {
            f"{path}::{node.name}": node
            for path, text in {**self.tests, **champion.files}.items()
            for node in ast.walk(tree_or_empty(text if is_test(path) else ""))
            if isinstance(node, ast.FunctionDef) and node.name.startswith("test")
        }
        for path, stub in stubs:
            # A test that passes has examples too: `assert not f(x)` holds for a stub that returns None.
            found = {name: list(examples(test, stub)) for name, test in sorted(tests.items())}
            cases = [case for some in found.values() for case in some]
            if any(map(found.get, names)) and (candidate := self.write(champion.files, path, stub, cases)):
                return [candidate]
        return []

    def write(self, files: Files, path: str, stub: ast.FunctionDef, cases: Sequence[Example]) -> Candidate | None:
        goal = f"write {stub.name} in {path}"
        earlier = [record for record in self.records.recent if record.goal == goal]
        if len(earlier) >= TRIES or any(record.outcome == "unsolved" for record in earlier):
            return None
        check_budgets(self.run)
        start, typed = time.monotonic(), all(is_plain(list(case)) for case in cases)
        programs, tried = self.search(files, path, stub, cases, len(earlier) + 1) if typed else ([], 0)
        measured: dict[str, Any] = {"search": {"candidates": tried, "seconds": round(time.monotonic() - start, 3)}}
        offered = {record.description for record in earlier}
        programs = [program for program in programs if plain(f"Write {stub.name}: {program[0]}") not in offered]
        if not programs:
            reason = f"none of {tried:,} {'other ' * bool(earlier)}programs meets its {len(cases)} examples"
            reason = reason if tried else "its examples are not all of one type that synthesis knows"
            self.run.say(f"Could not {goal}: {reason}.")
            self.records.add(goal, "", outcome="unsolved", stage="search", reason=reason, measured=measured)
            return None
        expression, measured["used"] = programs[0]
        self.run.say(f"Searched {tried:,} programs for {stub.name}, on {len(cases)} examples.")
        changed, description = {path: written(files[path], stub.name, expression)}, f"Write {stub.name}: {expression}"
        self.records.add(goal, description, diff(files, changed), measured=measured)
        return Candidate(description, files=changed)

    def search(
        self, files: Files, path: str, stub: ast.FunctionDef, cases: Sequence[Example], wanted: int
    ) -> tuple[list[tuple[str, list[str]]], int]:
        usable = [name for name, node in functions(files[path]).items() if not is_stub(node)]
        space = {
            "parameters": [argument.arg for argument in stub.args.posonlyargs + stub.args.args], "examples": cases,
            "source": files[path], "usable": usable,
        }  # fmt: skip
        generator = generator_files(files if is_own_project(self.run.root) else {})
        job = {"space": space, "wins": self.experience.after(self.records.all).wins, "budget": self.budget}
        with or_fail("The search"), launch(self.sandbox, generator, "synthesise", wanted=wanted, **job) as answer:
            return [(str(p["expression"]), list(map(str, p["used"]))) for p in answer["programs"]], answer["tried"]
