"""Derives accessors and queries, each with its test, for a dataclass that a goal names."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NamedTuple

from improve import Candidate, Files, Version

from ..shared.paths import sources_in
from ..shared.records import Records, diff
from ..shared.results import evidence_of, files_run
from ..shared.trees import tree_or_empty
from .additions import appended, new_test_path
from .goals import Goal

ACCESSOR = '''def {function}({one}: {kind}) -> {hint}:
    """The {field} of one {kind}."""
    return {one}.{field}
'''
QUERY = '''def {function}({many}: list[{kind}], {field}: {hint}) -> list[{kind}]:
    """Those with this {field}, in their order."""
    return [{one} for {one} in {many} if {one}.{field} == {field}]
'''
TEST = """from {module} import {kind}, {function}


def test_{function}():
    first = {kind}({first})
    second = {kind}({second})
"""
ACCESSOR_CHECKS = """    assert {function}(first) == {a}
    assert {function}(second) == {b}
"""
QUERY_CHECKS = """    assert {function}([first, second, first], {a}) == [first, first]
    assert {function}([first], {b}) == []
"""
# Two different values of each type, as source.
SAMPLES = {
    "bool": ("True", "False"),
    "int": ("3", "7"),
    "float": ("1.5", "2.5"),
    "str": ('"one"', '"two"'),
    "bytes": ('b"one"', 'b"two"'),
    "list": ("[1]", "[2]"),
    "tuple": ("(1,)", "(2,)"),
    "set": ("{1}", "{2}"),
    "dict": ('{"a": 1}', '{"b": 2}'),
}
NOT_A_FIELD = re.compile(r"\b(ClassVar|InitVar|KW_ONLY|init=False)\b")
WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")  # between Line and Item in LineItem


class Sort(NamedTuple):
    """A sort of function that can be derived."""

    asked_by: str  # the words of a goal, as a regular expression
    name: str
    source: str
    checks: str


SORTS = {
    "accessor": Sort(r"accessors?|getters?", "get_{owner}_{field}", ACCESSOR, ACCESSOR_CHECKS),
    "query": Sort(
        r"quer(y|ies)|filters?|find(ers?)?|look ?ups?",
        "find_{owner}_by_{field}",
        QUERY,
        QUERY_CHECKS,
    ),
}


class Dataclass(NamedTuple):
    path: str
    name: str
    fields: Mapping[str, str]  # name -> annotation, for those that its constructor takes


class Request(NamedTuple):
    """One function that a goal asks for."""

    goal: Goal
    owner: Dataclass
    field: str
    sort: Sort


class Derived(NamedTuple):
    name: str
    source: str
    test: str


@dataclass(frozen=True)
class Deriver:
    """Proposes one function at a time."""

    records: Records
    tests: Files
    goals: Sequence[Goal]
    test_folder: str  # for a project that has no test yet

    def __call__(self, champion: Version, n: int) -> list[Candidate]:
        files = champion.files
        tried = {record.description for record in self.records.all}
        test_folder = self.test_folder
        if test_files := files_run(evidence_of(champion), self.tests):
            test_folder = str(PurePosixPath(test_files[0]).parent)
        for goal, owner, field, sort in self.requests(files):
            derived = derive(owner, field, sort, module_name(owner.path, files, self.tests))
            description = f"Add {derived.name}"
            if description in tried or re.search(rf"\b{derived.name}\b", files[owner.path]):
                continue
            words = derived.name.replace("_", " ")
            changed = {
                owner.path: appended(files[owner.path], derived.source),
                new_test_path(test_folder, words, [*self.tests, *files]): derived.test,
            }
            self.records.add(goal.text, description, diff(files, changed))
            return [Candidate(description, files=changed)]
        return []

    def covers_every_goal(self, files: Files) -> bool:
        """Whether there are goals, and each of them asks for something that can be derived."""
        covered = {request.goal for request in self.requests(files)}
        return bool(self.goals) and covered.issuperset(self.goals)

    def requests(self, files: Files) -> Iterator[Request]:
        for goal in self.goals:
            for owner in dataclasses(files):
                if not mentions(goal.text, owner.name):
                    continue
                for sort in sorts_asked(goal):
                    for field in fields_asked(goal, owner):
                        yield Request(goal, owner, field, sort)


def mentions(text: str, name: str) -> bool:
    """Whether text has this name or its plural, perhaps with spaces for its underscores."""
    words = re.escape(name).replace("_", "[_ ]")
    return bool(re.search(rf"\b{words}(e?s)?\b", text, re.IGNORECASE))


def sorts_asked(goal: Goal) -> list[Sort]:
    return [
        sort
        for sort in SORTS.values()
        if re.search(rf"\b({sort.asked_by})\b", goal.text, re.IGNORECASE)
    ]


def fields_asked(goal: Goal, owner: Dataclass) -> list[str]:
    """The fields that a goal names, or every public one if it names none."""
    public = [field for field in owner.fields if not field.startswith("_")]
    named = [field for field in public if mentions(goal.text, field)]
    named = [field for field in named if field != owner.name.lower()]  # that word names the class
    return named or public


def dataclasses(files: Files) -> Iterator[Dataclass]:
    """Each source file's dataclasses, with the fields that they inherit within that file."""
    for path, text in sources_in(files).items():
        known: dict[str, dict[str, str]] = {}
        for node in tree_or_empty(text).body:
            if not isinstance(node, ast.ClassDef) or not is_dataclass(node):
                continue
            fields = {}
            for base in node.bases:
                fields.update(known.get(ast.unparse(base), {}))
            fields.update(own_fields(node))
            known[node.name] = fields
            yield Dataclass(path, node.name, fields)


def is_dataclass(node: ast.ClassDef) -> bool:
    return any("dataclass" in ast.unparse(decorator) for decorator in node.decorator_list)


def own_fields(node: ast.ClassDef) -> dict[str, str]:
    fields = {}
    for line in node.body:
        if isinstance(line, ast.AnnAssign) and not NOT_A_FIELD.search(ast.unparse(line)):
            fields[ast.unparse(line.target)] = ast.unparse(line.annotation)
    return fields


def module_name(path: str, files: Files, tests: Files) -> str:
    """The name that the tests import a file by, or else the one that its packages give it."""
    parts = PurePosixPath(path.removesuffix("/__init__.py")).with_suffix("").parts
    names = [".".join(parts[start:]) for start in range(len(parts))]  # the longest first
    for name in names:
        importing = re.compile(rf"^\s*(from|import) {re.escape(name)}\b(?!\.)", re.MULTILINE)
        if any(importing.search(text) for text in tests.values()):
            return name
    for start, name in enumerate(names):
        top = "/".join(parts[: start + 1])
        if f"{top}/__init__.py" in files:
            return name
    if parts[0] == "src" and len(parts) > 1:
        return names[1]
    return names[0]


def samples(hint: str) -> tuple[str, str]:
    """Two different values. A dataclass does not check types, so text serves for an unknown one."""
    for word in re.findall(r"\w+", hint.lower()):
        if word in SAMPLES:
            return SAMPLES[word]
    return SAMPLES["str"]


def constructor_arguments(owner: Dataclass, field: str, value: str) -> str:
    values = {name: samples(hint)[0] for name, hint in owner.fields.items()}
    values[field] = value
    return ", ".join(f"{name}={sample}" for name, sample in values.items())


def derive(owner: Dataclass, field: str, sort: Sort, module: str) -> Derived:
    snake_case = WORD_START.sub("_", owner.name).lower().strip("_")
    function = sort.name.format(owner=snake_case, field=field)
    a, b = samples(owner.fields[field])
    words = {
        "function": function,
        "module": module,
        "kind": owner.name,
        "field": field,
        "hint": owner.fields[field],
        "one": "item",
        "many": "items",
        "a": a,
        "b": b,
        "first": constructor_arguments(owner, field, a),
        "second": constructor_arguments(owner, field, b),
    }
    # A query has a parameter named after its field, so no other variable may have that name.
    if field == "item":
        words["one"] = "each"
    if field == "items":
        words["many"] = "among"
    return Derived(function, sort.source.format(**words), (TEST + sort.checks).format(**words))
