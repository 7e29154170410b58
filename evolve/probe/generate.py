"""Run as a script beside a copy of the generator: turns `job.json` into `answer.json`."""

import importlib
import itertools
import json
import os
import sys
import sysconfig
from pathlib import Path
from typing import Any

FORBIDDEN = ("os.", "shutil.", "subprocess.", "socket.", "ctypes.", "sqlite3.")
HARMLESS = ("os.listdir", "os.scandir")  # importing needs them


def confine() -> None:
    """From here on, read only this folder and the standard library, write only here, and start nothing.

    So tests and answers stay unseen, and a project's function does no harm when synthesis calls it at random.
    """
    places = [os.getcwd(), sysconfig.get_path("stdlib"), sysconfig.get_path("platstdlib")]
    readable = [os.path.realpath(place) + os.sep for place in places]

    def check(event: str, details: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(details[0], int):
            path = os.path.realpath(os.fsdecode(details[0]))
            allowed = readable[:1] if details[2] & (os.O_WRONLY | os.O_RDWR) else readable
            if not any(path.startswith(place) and "-packages" not in path.removeprefix(place) for place in allowed):
                raise PermissionError(f"the generator may not open {path}")
        elif event.startswith(FORBIDDEN) and event not in HARMLESS:
            raise PermissionError(f"the generator may not use {event}")

    sys.addaudithook(check)
    sys.stdout = None  # `print` then does nothing


def repair(problems: list[dict[str, Any]], effort: int, most: int) -> object:
    generator = importlib.import_module("generator")
    budget = min(most, generator.policy.BUDGET * effort)
    return [[edit._asdict() for edit in itertools.islice(generator.propose(**problem), budget)] for problem in problems]


def synthesise(space: dict[str, Any], **options: object) -> object:
    synthesis = importlib.import_module("generator.synthesis")
    return synthesis.synthesise(synthesis.Space(**space), **options)


def breed(**options: object) -> object:
    """The experiment's rival, which brings its own module."""
    return importlib.import_module("generator.rival").breed(**options)


if __name__ == "__main__":
    job = json.loads(Path("job.json").read_bytes())
    confine()
    jobs: dict[str, Any] = {"repair": repair, "synthesise": synthesise, "breed": breed}
    Path("answer.json").write_text(json.dumps(jobs[job.pop("job")](**job)), encoding="utf-8")
