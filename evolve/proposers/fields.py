"""Derives accessors and queries, each with its test, from the fields of a dataclass that a goal names."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NamedTuple

from improve import Candidate, Edit, Files, Version

from ..judge.boundary import is_test
from ..judge.cheats import tree_or_empty
from .goals import Goal
from .model import edited, test_path
from ..shared.records import Records, diff

ASKS = {"accessor": r"accessors?|getters?", "query": r"quer(y|ies)|filters?|find(ers?)?|look ?ups?"}
SAMPLES = {
    "bool": ("True", "False"), "int": ("3", "7"), "float": ("1.5", "2.5"), "str": ('"one"', '"two"'),
    "bytes": ('b"one"', 'b"two"'), "list": ("[1]", "[2]"), "tuple": ("(1,)", "(2,)"), "set": ("{1}", "{2}"),
    "dict": ('{"a": 1}', '{"b": 2}'),
}  # fmt: skip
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


class Dataclass(NamedTuple):
    path: str
    name: str
    fields: Mapping[str, str]  # name -> annotation, for those that its constructor takes


def dataclasses(files: Files) -> Iterator[Dataclass]:
    for path, text in files.items():
        found: dict[str, dict[str, str]] = {}
        for node in tree_or_empty("" if is_test(path) else text).body:
            if isinstance(node, ast.ClassDef) and any("dataclass" in ast.unparse(d) for d in node.decorator_list):
                found[node.name] = {k: v for base in node.bases for k, v in found.get(ast.unparse(base), {}).items()}
                for line in node.body:
                    if isinstance(line, ast.AnnAssign) and not re.search(
                        r"\b(ClassVar|InitVar|KW_ONLY|init=False)\b", ast.unparse(line)
                    ):
                        found[node.name][ast.unparse(line.target)] = ast.unparse(line.annotation)
                yield Dataclass(path, node.name, found[node.name])


def samples(hint: str) -> tuple[str, str]:
    """Two different values. A dataclass does not check types, so text serves for any that is not known."""
    known = (word for word in re.findall(r"\w+", hint.lower()) if word in SAMPLES)
    return SAMPLES[next(known, "str")]


def module_name(path: str, files: Files, tests: Files) -> str:
    """The name that the tests import it by, or else the one that its packages give it."""
    parts = PurePosixPath(path.removesuffix("/__init__.py")).with_suffix("").parts
    names = [".".join(parts[start:]) for start in range(len(parts))]
    for name in names:
        if any(re.search(rf"(?m)^\s*(from|import) {re.escape(name)}\b(?!\.)", text) for text in tests.values()):
            return name
    packages = (names[at] for at in range(len(parts)) if "/".join([*parts[: at + 1], "__init__.py"]) in files)
    return next(packages, names[parts[0] == "src" and len(parts) > 1])


def mentions(text: str, name: str) -> bool:
    return bool(re.search(rf"(?i)\b{re.escape(name).replace('_', '[_ ]')}(e?s)?\b", text))


def derive(owner: Dataclass, field: str, sort: str, module: str) -> tuple[str, str, str]:
    """A function's name, its source and its test."""
    snake = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", owner.name).lower().strip("_")
    function = f"get_{snake}_{field}" if sort == "accessor" else f"find_{snake}_by_{field}"
    a, b = samples(owner.fields[field])
    first, second = (
        ", ".join(f"{name}={value if name == field else samples(hint)[0]}" for name, hint in owner.fields.items())
        for value in (a, b)
    )
    words = {"function": function, "kind": owner.name, "field": field, "hint": owner.fields[field], "a": a, "b": b}
    words |= {"one": "item" if field != "item" else "each", "many": "items" if field != "items" else "among"}
    words |= {"module": module, "first": first, "second": second}
    source, checks = (ACCESSOR, ACCESSOR_CHECKS) if sort == "accessor" else (QUERY, QUERY_CHECKS)
    return function, source.format(**words), (TEST + checks).format(**words)


@dataclass(frozen=True)
class Deriver:
    """Proposes one function at a time: for the fields that a goal names, or for every public one if it names none."""

    records: Records
    tests: Files
    goals: Sequence[Goal]
    test_folder: str  # for a project that has no test yet

    def asked(self, files: Files) -> Iterator[tuple[Goal, Dataclass, str, str]]:
        for goal in self.goals:
            sorts = [sort for sort, words in ASKS.items() if re.search(rf"(?i)\b({words})\b", goal.text)]
            for owner in (owner for owner in dataclasses(files) if mentions(goal.text, owner.name)):
                public = [field for field in owner.fields if not field.startswith("_")]
                named = [field for field in public if mentions(goal.text, field) and field != owner.name.lower()]
                yield from ((goal, owner, field, sort) for sort in sorts for field in named or public)

    def __call__(self, champion: Version, n: int) -> list[Candidate]:
        files, tried = champion.files, {record.description for record in self.records.all}
        ran = sorted({test.partition("::")[0] for test in champion.score.evidence["results"]} & self.tests.keys())
        folder = str(PurePosixPath(ran[0]).parent) if ran else self.test_folder
        for goal, owner, field, sort in self.asked(files):
            function, source, test = derive(owner, field, sort, module_name(owner.path, files, self.tests))
            if (description := f"Add {function}") not in tried and not re.search(rf"\b{function}\b", files[owner.path]):
                changed = {owner.path: edited(files[owner.path], Edit("", source))}
                changed[test_path(folder, function.replace("_", " "), [*self.tests, *files])] = test
                self.records.add(goal.text, description, diff(files, changed))
                return [Candidate(description, files=changed)]
        return []
