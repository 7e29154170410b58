"""Which Python the tests get, and how much memory."""

import importlib.util
import os
import sys
from pathlib import Path

from improve import Sandbox

MEGABYTES = 4096  # for each process


def search_path(*folders: Path) -> str:
    """A PATH that finds the right `python`.

    That is the active environment's, else that of a virtual environment in one of these folders,
    else ours if it has pytest.
    """
    path = os.environ.get("PATH", os.defpath)
    if os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_DEFAULT_ENV", "base") != "base":
        return path
    homes = []
    for folder in folders:
        homes += [folder / ".venv" / "bin", folder / "venv" / "bin"]
    if importlib.util.find_spec("pytest"):
        homes.append(Path(sys.executable).parent)
    for home in homes:
        if (home / "python").exists():
            return f"{home}{os.pathsep}{path}"
    return path


def default_sandbox() -> Sandbox:
    """For the commands that run only the search's edits to this tool's own tasks."""
    return Sandbox(confined=Sandbox.works(), env={"PATH": search_path()}, megabytes=MEGABYTES)
