"""The archive of speculative changes to the generator: `explore` writes it, and `run --from-archive` tries it."""

import ast
import itertools
import json
import re
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from improve import Candidate, Files, InputError, Version, digest, plain, read_text, write_whole

from ..judge.boundary import GENERATOR
from ..judge.exam import load_tasks
from .invent import Idea, Rewrite, ideas, interleave, shapes
from ..shared.launch import generate, generator_files, or_fail
from .learn import PRIMITIVES, extend, setting
from ..shared.records import Records, diff
from ..shared.sandbox import Sandbox

FORMAT = 1
RECIPES = f"{GENERATOR}/recipes.py"
MOST_ENTRIES, DEEPEST = 500, 6  # the archive must stay under the 1 MB that any input may have
TEST = """import ast

from improve_evolve.generator import propose{imports}

SOURCE = {source}
MENDED = {mended}


def test_one_edit_makes_the_change():
    found = propose({{"task.py": SOURCE}}, {{"task.py": [2]}})
    edits = [mutation.edits[0] for mutation in found if len(mutation.edits) == 1]
    texts = [SOURCE[:start] + text + SOURCE[end:] for start, end, text in edits]
    assert ast.dump(ast.parse(MENDED)) in [ast.dump(ast.parse(text)) for text in texts]
"""
RECIPE_TEST = """

def test_the_recipe_is_known():
    assert ({recipe}) in recipes.RECIPES
"""


def witness(form: str) -> str:
    """A function that holds an expression of this form."""
    return "def f():\n    return " + re.sub(r"_(\d+)", r"v\1", form) + "\n"


def within_reach(sandbox: Sandbox, generator: Files, forms: Sequence[str]) -> set[tuple[str, str]]:
    """What the generator already makes of each form in one edit."""
    problems = [{"sources": {"task.py": witness(form)}, "goal": {"task.py": [2]}} for form in forms]
    with or_fail("Exploring"):
        proposed = generate(sandbox, generator, problems)
    return {
        (form, ast.unparse(ast.parse(mutation.apply({"task.py": witness(form)})["task.py"])) + "\n")
        for form, mutations in zip(forms, proposed, strict=True)
        for mutation in mutations
        if len(mutation.edits) == 1
    }


def entry(idea: Idea, new: Rewrite, file: Path) -> dict[str, Any]:
    name = digest([idea.rewrites, idea.recipe])[:8]
    source, mended = (json.dumps(witness(form)) for form in new)
    command = ["improve-evolve", "run", "--from-archive", str(file), "--goal", name, "--tag", f"try-{name}"]
    test = TEST.format(source=source, mended=mended, imports=", recipes" * bool(idea.recipe))
    test += RECIPE_TEST.format(recipe=", ".join(map(json.dumps, idea.recipe))) if idea.recipe else ""
    plan = {
        "command": shlex.join(command), "test": test,
        "passes_if": "the test fails without the change and passes with it, the exam improves, and the suite holds",
    }  # fmt: skip
    return {"id": name, "status": "unverified", **asdict(idea), "validation": plan}


def explore(sandbox: Sandbox, files: Files, most: int, deepest: int, file: Path) -> None:
    """Write the archive, and change nothing else. Forms come from the practice tasks, and never from the exam."""
    if most > MOST_ENTRIES or deepest > DEEPEST:
        raise InputError(f"That is too much to explore. Give at most {MOST_ENTRIES} candidates and depth {DEEPEST}.")
    generator, forms = generator_files(files), shapes(task.source for task in load_tasks("practice"))
    recipes = ast.literal_eval(setting(generator["recipes.py"], "RECIPES")[0])
    known, seen = within_reach(sandbox, generator, forms), set()

    def novel(idea: Idea) -> list[Rewrite]:
        return [(before, after) for before, after in idea.rewrites if (before, witness(after)) not in known]

    def fresh(idea: Idea) -> bool:
        repeated = (change := (idea.rewrites, bool(idea.recipe))) in seen
        seen.add(change)
        return not repeated and bool(novel(idea))

    levels = [filter(fresh, ideas(recipes, forms, depth)) for depth in range(1, deepest + 1)]
    entries = [entry(idea, novel(idea)[0], file) for idea in itertools.islice(interleave(levels), most)]
    write_whole(file, json.dumps({"format": FORMAT, "entries": entries}, indent=1).encode() + b"\n")
    for (depth, kind), count in sorted(Counter((found["depth"], found["kind"]) for found in entries).items()):
        print(f"Depth {depth}: {count} {kind}{'s' * (count != 1)}")
    print(f"Wrote {file}. Nothing in it is verified or applied. To put it to the gate, in a clone of auto-improve:")
    print(f"    {shlex.join(['improve-evolve', 'run', '--from-archive', str(file)])}")


@dataclass(frozen=True)
class Entry:
    id: str
    description: str
    rewrites: Sequence[Sequence[str]]
    recipes: Sequence[Sequence[str]]
    test: str

    @classmethod
    def read(cls, data: Mapping[str, Any]) -> "Entry":
        rewrites = [(before, after) for before, after in data["rewrites"]]
        recipes = [(token, becomes, reach) for token, becomes, reach in filter(None, [data.get("recipe")])]
        texts = [data["id"], data["description"], data["validation"]["test"], *itertools.chain(*rewrites, *recipes)]
        if not all(isinstance(text, str) for text in texts) or not re.fullmatch(r"\w{1,40}", data["id"], re.ASCII):
            raise ValueError
        return cls(data["id"], plain(data["description"]), rewrites, recipes, data["validation"]["test"])


def read_archive(file: Path, wanted: Sequence[str]) -> list[Entry]:
    """Its entries; with `wanted`, only those ids."""
    if not file.exists():
        raise InputError(f"There is no archive at {file}. Run `improve-evolve explore` first.")
    try:
        if (saved := json.loads(read_text(file)))["format"] != FORMAT:
            raise InputError(f"{file} has an unknown format, perhaps a newer one. Upgrade, or explore again.")
        entries = list(map(Entry.read, saved["entries"]))
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(f"{file} is damaged, or is no archive. Run `improve-evolve explore` again.") from error
    if missing := set(wanted) - {found.id for found in entries}:
        raise InputError(f"{file} has no entry {min(missing)!r}. With --from-archive, --goal takes an entry's id.")
    return [found for found in entries if not wanted or found.id in wanted]


@dataclass(frozen=True)
class Archivist:
    """Proposes the entries in order, each as a patch to the champion with its plan's test."""

    entries: Sequence[Entry]
    records: Records

    def __call__(self, champion: Version, n: int) -> list[Candidate]:
        # One that was only outscored had cleared the gate, so it is tried again on the new champion.
        tried = {record.goal for record in self.records.all if record.outcome != "outscored"}
        candidates, files = [], champion.files
        for found in [found for found in self.entries if f"archive entry {found.id}" not in tried][:n]:
            changed = {
                PRIMITIVES: extend(files[PRIMITIVES], "PRIMITIVES", found.rewrites),
                RECIPES: extend(files[RECIPES], "RECIPES", found.recipes),
                f"tests/evolve/test_evolve_explored_{found.id}.py": found.test,
            }
            self.records.add(f"archive entry {found.id}", found.description, diff(files, changed))
            candidates.append(Candidate(found.description, files=changed))
        return candidates
