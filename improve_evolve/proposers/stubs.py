"""The search for a missing function, whose body is synthesised from its tests' examples."""

import ast
import math
import re
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from improve import Candidate, Files, Run, Sandbox, Version, plain

from ..generator.programs import Answer
from ..generator.syntax import Edit, Source
from ..generator.synthesis import Synthesised
from ..probe.swap import splice
from ..shared.launch import generator_for, launch, or_fail
from ..shared.paths import sources_in, tests_in
from ..shared.records import Effort, Measured, Records, Support, diff
from ..shared.results import FAILED, evidence_of, having
from ..shared.trees import after_docstring, tree_or_empty
from .budgets import check_budgets
from .examples import Example, examples, parameter_names
from .experience import Experience
from .goals import is_wanted

EMPTY = re.compile(r"pass|\.\.\.|raise NotImplementedError(\(.*\))?")
TRIES = 3  # programs offered for one function, until a keep brings something new to build on
MOST_CHANCE = 1 / 20  # that some program fits the examples by luck


@dataclass(frozen=True)
class Stub:
    """A function at the top of a module that has no body yet."""

    path: str
    node: ast.FunctionDef

    @property
    def goal(self) -> str:
        return f"write {self.node.name} in {self.path}"

    def subject(self, program: Answer) -> str:
        return f"Write {self.node.name}: {program['expression']}"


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
        stubs = list(stubs_in(champion.files))
        if not stubs:  # as in most projects, whose tests then need no parsing
            return []
        failing = having(FAILED, evidence_of(champion)["results"])
        wanted = {function_id(test) for test in failing if is_wanted(test, self.goals)}
        tests = functions_testing({**self.tests, **champion.files})
        for stub in stubs:
            found = {name: examples(tests[name], stub.node) for name in sorted(tests)}
            if not any(found.get(name) for name in wanted):
                continue
            # A test that passes has examples too: `assert not f(x)` holds if a stub returns None.
            cases = []
            for of_one_test in found.values():
                cases += of_one_test
            if candidate := self.write(champion.files, stub, cases):
                return [candidate]
        return []

    def write(self, files: Files, stub: Stub, cases: Sequence[Example]) -> Candidate | None:
        """Search for a body that has not been offered yet, and add a record of how that went."""
        earlier = [record for record in self.records.recent if record.goal == stub.goal]
        if len(earlier) >= TRIES or any(record.outcome == "unsolved" for record in earlier):
            return None
        check_budgets(self.run)
        start = time.monotonic()
        found = self.search(files, stub, cases, wanted=len(earlier) + 1)
        tried = found["tried"]
        effort = Effort(candidates=tried, seconds=round(time.monotonic() - start, 3))
        offered = {record.description for record in earlier}
        new = [each for each in found["programs"] if plain(stub.subject(each)) not in offered]
        if not new:
            reason = why_unsolved(tried, len(cases), again=bool(earlier))
            self.run.say(f"Could not {stub.goal}: {reason}.")
            self.records.add_unsolved(stub.goal, effort, reason)
            return None
        program = new[0]
        name = stub.node.name
        self.run.say(f"Searched {tried:,} programs for {name}, on {len(cases)} examples.")
        changed = {stub.path: written(files[stub.path], name, program["expression"])}
        measured = Measured(search=effort, used=program["used"])
        if may_fit_by_chance(cases, tried):
            measured["support"] = Support(calls=len(cases))
        self.records.add(stub.goal, stub.subject(program), diff(files, changed), measured=measured)
        return Candidate(stub.subject(program), files=changed)

    def search(
        self, files: Files, stub: Stub, cases: Sequence[Example], wanted: int
    ) -> Synthesised:
        if not all(case.is_plain for case in cases):
            return Synthesised(programs=[], tried=0)
        source = files[stub.path]
        space = {
            "parameters": parameter_names(stub.node),
            "examples": cases,
            "source": source,
            "usable": [name for name, node in functions(source).items() if not is_stub(node)],
        }
        job = {
            "space": space,
            "wins": self.experience.after(self.records.all).wins,
            "budget": self.budget,
            "wanted": wanted,
        }
        generator = generator_for(self.run.root, files)
        with or_fail("The search"), launch(self.sandbox, generator, "synthesise", **job) as answer:
            programs = [
                Answer(expression=str(each["expression"]), used=list(map(str, each["used"])))
                for each in answer["programs"]
            ]
            return Synthesised(programs=programs, tried=answer["tried"])


def may_fit_by_chance(cases: Sequence[Example], tried: int) -> bool:
    """Whether one of so many programs might have given the examples' results in the right order."""
    distinct = {repr(case.arguments): repr(case.result) for case in cases}
    results = Counter(distinct.values())
    orders = math.factorial(len(distinct)) // math.prod(map(math.factorial, results.values()))
    return tried / orders > MOST_CHANCE


def why_unsolved(tried: int, cases: int, *, again: bool) -> str:
    if not tried:
        return "its examples are not all of one type that synthesis knows"
    if again:
        return f"none of {tried:,} other programs meets its {cases} examples"
    return f"none of {tried:,} programs meets its {cases} examples"


def functions(text: str) -> dict[str, ast.FunctionDef]:
    """A module's functions. Of several with one name, such as overloads, the last counts."""
    body = tree_or_empty(text).body
    return {node.name: node for node in body if isinstance(node, ast.FunctionDef)}


def is_stub(node: ast.FunctionDef) -> bool:
    body = after_docstring(node)
    return len(body) == 1 and bool(EMPTY.fullmatch(ast.unparse(body[0])))


def stubs_in(files: Files) -> Iterator[Stub]:
    for path, text in sources_in(files).items():
        for node in functions(text).values():
            if is_stub(node):
                yield Stub(path, node)


def function_id(test: str) -> str:
    """A test's id without its class and its parameters."""
    return re.sub(r"::.*::", "::", test.partition("[")[0])


def functions_testing(files: Files) -> Mapping[str, ast.FunctionDef]:
    """The test functions in these files, by `function_id`."""
    found = {}
    for path, text in tests_in(files).items():
        for node in ast.walk(tree_or_empty(text)):
            if isinstance(node, ast.FunctionDef) and node.name.startswith("test"):
                found[f"{path}::{node.name}"] = node
    return found


def written(text: str, name: str, expression: str) -> str:
    """A module in which a stub returns this expression, with the import that it needs."""
    source = Source(text)
    edits = [source.replace(functions(text)[name].body[-1], f"return {expression}")]
    if "itertools." in expression and "import itertools" not in map(ast.unparse, source.tree.body):
        edits.append(import_itertools(source))
    return splice(text, edits)


def import_itertools(source: Source) -> Edit:
    """The import goes first, after only the docstring and any import from __future__."""
    first = next(node for node in after_docstring(source.tree) if not is_from_future(node))
    decorators = getattr(first, "decorator_list", [])
    line = min(node.lineno for node in [first, *decorators])
    start = source.starts[line - 1]
    text = "import itertools" + source.newline
    if not isinstance(first, ast.Import | ast.ImportFrom):
        text += source.newline * 2
    return Edit(start, start, text)


def is_from_future(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.ImportFrom) and statement.module == "__future__"
