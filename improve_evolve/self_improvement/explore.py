"""`explore`: writes down changes that the generator lacks, each with a plan to test it."""

import ast
import itertools
import json
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from improve import Files, InputError, Sandbox, digest, write_whole

from ..judge.exam import load_tasks
from ..shared.launch import Problem, Rewrite, generate, generator_files, or_fail
from ..shared.wording import counted
from .archive import FORMAT
from .forms import HOLE, forms_in
from .invent import Idea, Recipe, ideas, interleave
from .settings import quoted, setting

# The archive must stay under the 1 MB that any input may have.
MOST_ENTRIES = 500
DEEPEST = 6

PASSES_IF = (
    "the test fails without the change and passes with it, the exam improves, and the suite holds"
)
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


@dataclass(frozen=True)
class Finding:
    """An idea, and the first of its rewrites that the generator cannot make in one edit yet."""

    idea: Idea
    novelty: Rewrite


def explore(sandbox: Sandbox, files: Files, most: int, deepest: int, file: Path) -> None:
    """Write the archive, and change nothing else. Raises InputError where it would be too large."""
    if most > MOST_ENTRIES or deepest > DEEPEST:
        raise InputError(
            f"That is too much to explore. Give at most {MOST_ENTRIES} candidates "
            f"and depth {DEEPEST}."
        )
    generator = generator_files(files)
    forms = forms_in(task.source for task in load_tasks("practice"))  # never the exam's
    recipes = [Recipe(*row) for row in setting(generator["recipes.py"], "RECIPES")]
    sieve = Sieve(within_reach(sandbox, generator, forms))
    levels = [sieve.sift(ideas(recipes, forms, depth)) for depth in range(1, deepest + 1)]
    findings = list(itertools.islice(interleave(levels), most))

    saved = {"format": FORMAT, "entries": [entry(finding, file) for finding in findings]}
    write_whole(file, json.dumps(saved, indent=1).encode() + b"\n")
    kinds = Counter((finding.idea.depth, finding.idea.kind) for finding in findings)
    for (depth, kind), count in sorted(kinds.items()):
        print(f"Depth {depth}: {counted(count, kind)}")
    print(
        f"Wrote {file}. Nothing in it is verified or applied. "
        "To put it to the gate, in a clone of auto-improve:"
    )
    print(f"    {run_line(file)}")


def witness(form: str) -> str:
    """A function that holds an expression of this form, on its second line."""
    expression = HOLE.sub(r"v\1", form)
    return f"def f():\n    return {expression}\n"


def within_reach(sandbox: Sandbox, generator: Files, forms: Sequence[str]) -> set[tuple[str, str]]:
    """Each form, with the witness of everything that the generator makes of it in one edit."""
    problems = [
        Problem(sources={"task.py": witness(form)}, goal={"task.py": [2]}) for form in forms
    ]
    with or_fail("Exploring"):
        proposed = generate(sandbox, generator, problems)
    reached = set()
    for form, mutations in zip(forms, proposed, strict=True):
        for mutation in mutations:
            if len(mutation.edits) == 1:
                tree = ast.parse(mutation.apply_to(witness(form)))
                reached.add((form, ast.unparse(tree) + "\n"))
    return reached


class Sieve:
    """Lets an idea through if it adds something, and only at the depth where it comes first."""

    def __init__(self, reached: set[tuple[str, str]]) -> None:
        self.reached = reached
        self.seen: set[tuple[tuple[Rewrite, ...], bool]] = set()

    def sift(self, level: Iterable[Idea]) -> Iterator[Finding]:
        for idea in level:
            change = (idea.rewrites, idea.recipe is not None)
            if change in self.seen:
                continue
            self.seen.add(change)
            for before, after in idea.rewrites:
                if (before, witness(after)) not in self.reached:
                    yield Finding(idea, (before, after))
                    break


def run_line(file: Path, *flags: str) -> str:
    return shlex.join(["improve-evolve", "run", "--from-archive", str(file), *flags])


def entry(finding: Finding, file: Path) -> dict[str, object]:
    """A finding as the archive's JSON has it."""
    idea = finding.idea
    name = digest([idea.rewrites, idea.recipe])[:8]
    plan = {
        "command": run_line(file, "--goal", name, "--tag", f"try-{name}"),
        "test": validation_test(finding),
        "passes_if": PASSES_IF,
    }
    return {"id": name, "status": "unverified", **asdict(idea), "validation": plan}


def validation_test(finding: Finding) -> str:
    """A test file that fails without the change, and passes with it."""
    before, after = finding.novelty
    source = json.dumps(witness(before))
    mended = json.dumps(witness(after))
    recipe = finding.idea.recipe
    if not recipe:
        return TEST.format(source=source, mended=mended, imports="")
    test = TEST.format(source=source, mended=mended, imports=", recipes")
    return test + RECIPE_TEST.format(recipe=quoted(recipe))
