"""Runs a copy of the generator in a fresh process, and checks what it answers."""

import json
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from improve import Files, Refused, RunFailed, Sandbox, read_text, temporary_folder

from ..probe.messages import Lines
from ..probe.swap import splice
from .paths import GENERATOR, PACKAGE, PROBE, in_generator, is_own_project

MOST_CANDIDATES = 5000  # for one test, whatever budget the generator gives itself
GENERATE_SECONDS = 120
ERROR_TAIL = 300  # characters shown of what a failed process printed

Rewrite = tuple[str, str]  # before and after, in which _0, _1 and so on stand for any expression


class Problem(TypedDict):
    """All that the generator is told about a failing test: the arguments of its `propose`."""

    sources: Files
    goal: Lines
    failing: NotRequired[Sequence[Lines]]
    passing: NotRequired[Sequence[Lines]]
    wins: NotRequired[Mapping[str, int]]
    rewrites: NotRequired[Sequence[Rewrite]]


@dataclass(frozen=True)
class Mutation:
    """One or two edits to a line, as the generator proposed them."""

    path: str
    line: int
    operators: tuple[str, ...]
    edits: tuple[tuple[int, int, str], ...]

    def apply(self, files: Files) -> dict[str, str]:
        """The one file that it changes."""
        return {self.path: self.apply_to(files[self.path])}

    def apply_to(self, text: str) -> str:
        return splice(text, self.edits)


def generator_files(files: Files) -> dict[str, str]:
    """The installed generator by path within its folder, but with any part that `files` hold."""
    folder = PACKAGE / "generator"
    generator = {}
    for file in folder.rglob("*.py"):
        generator[file.relative_to(folder).as_posix()] = read_text(file)
    for path, text in files.items():
        if in_generator(path):
            generator[path.removeprefix(f"{GENERATOR}/")] = text
    return generator


def generator_for(root: Path, champion: Files) -> dict[str, str]:
    """In a clone of this project the champion's generator, and elsewhere the installed one."""
    if is_own_project(root):
        return generator_files(champion)
    return generator_files({})


@contextmanager
def launch(sandbox: Sandbox, generator: Files, job: str, **details: object) -> Iterator[Any]:
    """Gives the JSON answer to one job of `probe/generate.py`. Raises Refused where that fails.

    Read the answer inside the `with` block, where an error from a wrong shape is a refusal too.
    """
    with temporary_folder() as work:
        for path, text in generator.items():
            file = work / "generator" / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(text.encode())
        shutil.copy(PROBE / "generate.py", work)
        (work / "job.json").write_text(json.dumps({"job": job, **details}))
        command = shlex.join([sys.executable, "-E", "-S", "-B", "generate.py"])
        done = sandbox.run(command, cwd=work, work=work, timeout=GENERATE_SECONDS)
        if done.problem:
            raise Refused(f"the generator {done.problem}: {done.stderr.strip()[-ERROR_TAIL:]}")
        try:
            yield json.loads((work / "answer.json").read_bytes())
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise Refused(f"the generator's proposals are malformed: {error!r}") from error


@contextmanager
def or_fail(activity: str) -> Iterator[None]:
    """Where no candidate is at fault, a refusal ends the command."""
    try:
        yield
    except Refused as error:
        raise RunFailed(
            f"{activity} cannot go on: {error}. Mend that, and run this again."
        ) from error


def generate(
    sandbox: Sandbox, generator: Files, problems: Sequence[Problem], effort: int = 1
) -> list[list[Mutation]]:
    """The edits that a generator proposes for each problem, at `effort` times its budget."""
    proposed = []
    with launch(
        sandbox, generator, "repair", problems=problems, effort=effort, most=MOST_CANDIDATES
    ) as answers:
        for problem, answer in zip(problems, answers, strict=True):
            sources = problem["sources"]
            proposed.append([read_mutation(data, sources) for data in answer[:MOST_CANDIDATES]])
    return proposed


def read_mutation(data: Any, sources: Files) -> Mutation:
    """Raises ValueError, LookupError or TypeError where the JSON is no edit of these sources."""
    edits = tuple((int(start), int(end), str(text)) for start, end, text in data["edits"])
    path = data["path"]
    if not edits or not all(0 <= start <= end <= len(sources[path]) for start, end, _ in edits):
        raise ValueError("an edit is outside its file")
    return Mutation(path, int(data["line"]), tuple(map(str, data["operators"])), edits)
