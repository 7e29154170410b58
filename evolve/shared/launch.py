"""Runs a copy of the generator in a fresh process, and checks what it answers."""

import json
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from improve import Files, Refused, RunFailed, read_text

from ..judge.boundary import GENERATOR
from ..probe.swap import splice
from .sandbox import Sandbox
from .suite import PROBE

MOST_CANDIDATES = 5000  # for one test, whatever budget the generator gives itself
GENERATE_SECONDS = 120


@dataclass(frozen=True)
class Mutation:
    path: str
    line: int
    operators: tuple[str, ...]
    edits: tuple[tuple[int, int, str], ...]

    def apply(self, files: Files) -> dict[str, str]:
        return {self.path: splice(files[self.path], self.edits)}


def generator_files(files: Files) -> dict[str, str]:
    """The generator that these files hold, over the installed one, by path within its folder."""
    folder = Path(__file__).parent.with_name("generator")
    installed = {file.relative_to(folder).as_posix(): read_text(file) for file in folder.rglob("*.py")}
    prefix = f"{GENERATOR}/"
    return installed | {path.removeprefix(prefix): text for path, text in files.items() if path.startswith(prefix)}


@contextmanager
def launch(sandbox: Sandbox, generator: Files, job: str, **details: object) -> Iterator[Any]:
    """Gives the answer to one job of `probe/generate.py`. Raises Refused where it fails, or cannot be read."""
    with tempfile.TemporaryDirectory() as name:
        work = Path(name).resolve()
        for path, text in generator.items():
            (file := work / "generator" / path).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(text.encode())
        shutil.copy(PROBE / "generate.py", work)
        (work / "job.json").write_text(json.dumps({"job": job, **details}))
        command = shlex.join([sys.executable, "-E", "-S", "-B", "generate.py"])
        done = sandbox.run(command, cwd=work, work=work, timeout=GENERATE_SECONDS)
        if done.problem:
            raise Refused(f"the generator {done.problem}: {done.stderr.strip()[-300:]}")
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
        raise RunFailed(f"{activity} cannot go on: {error}. Mend that, and run this again.") from error


def generate(
    sandbox: Sandbox, generator: Files, problems: Sequence[Mapping[str, Any]], effort: int = 1
) -> list[list[Mutation]]:
    """The edits that a generator proposes for each problem, at `effort` times its budget."""
    with launch(sandbox, generator, "repair", problems=problems, effort=effort, most=MOST_CANDIDATES) as answer:
        found = zip(problems, answer, strict=True)
        return [[read_mutation(m, problem["sources"]) for m in some[:MOST_CANDIDATES]] for problem, some in found]


def read_mutation(data: Any, sources: Files) -> Mutation:
    edits = tuple((int(start), int(end), str(text)) for start, end, text in data["edits"])
    if not edits or not all(0 <= start <= end <= len(sources[data["path"]]) for start, end, _ in edits):
        raise ValueError("an edit is outside its file")
    return Mutation(data["path"], int(data["line"]), tuple(map(str, data["operators"])), edits)
