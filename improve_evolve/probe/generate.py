"""Run as a script beside a copy of the generator: turns `job.json` into `answer.json`.

Each job imports the generator for itself, so that none of its code runs before `confine`.
"""

# The package `generator` exists by that name only where this script runs.
# mypy: disable-error-code="import-not-found"

import itertools
import json
import os
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path
from typing import Any

FORBIDDEN = ("os.", "shutil.", "subprocess.", "socket.", "ctypes.", "sqlite3.")
HARMLESS = ("os.listdir", "os.scandir")  # importing needs them


def confine() -> None:
    """From now on, read only this folder and the standard library, write only here, start nothing.

    So tests and answers stay unseen, and a project's function does no harm when synthesis calls it
    at random.
    """
    here = real_folder(os.getcwd())
    library = [real_folder(sysconfig.get_path(name)) for name in ("stdlib", "platstdlib")]

    def check(event: str, details: tuple[Any, ...]) -> None:
        if event == "open":
            file, _, flags = details
            if flags & (os.O_WRONLY | os.O_RDWR):
                check_open(file, [here])
            else:
                check_open(file, [here, *library])
        elif event.startswith(FORBIDDEN) and event not in HARMLESS:
            raise PermissionError(f"the generator may not use {event}")

    sys.addaudithook(check)
    sys.stdout = None  # `print` then does nothing


def real_folder(path: str) -> str:
    return os.path.realpath(path) + os.sep


def check_open(file: str | bytes | int, folders: list[str]) -> None:
    """Raise PermissionError unless a file is in one of these folders, and not in site-packages."""
    if isinstance(file, int):  # it is open already
        return
    path = os.path.realpath(os.fsdecode(file))
    for folder in folders:
        if path.startswith(folder) and "-packages" not in path.removeprefix(folder):
            return
    raise PermissionError(f"the generator may not open {path}")


def repair(problems: list[dict[str, Any]], effort: int, most: int) -> object:
    import generator

    budget = min(most, generator.policy.BUDGET * effort)
    answers = []
    for problem in problems:
        mutations = itertools.islice(generator.propose(**problem), budget)
        answers.append([mutation._asdict() for mutation in mutations])
    return answers


def synthesise(space: dict[str, Any], **options: object) -> object:
    from generator import synthesis

    return synthesis.synthesise(synthesis.Space(**space), **options)


def breed(**options: object) -> object:
    """The experiment's rival, whose job adds a package of its own to the generator."""
    from generator import rival

    return rival.breed(**options)


JOBS: dict[str, Callable[..., object]] = {
    "repair": repair,
    "synthesise": synthesise,
    "breed": breed,
}


def main() -> None:
    details = json.loads(Path("job.json").read_bytes())
    job = JOBS[details.pop("job")]
    confine()
    Path("answer.json").write_text(json.dumps(job(**details)), encoding="utf-8")


if __name__ == "__main__":
    main()
