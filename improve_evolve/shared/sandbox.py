"""Runs code that nobody has read: without our keys, under limits, and in bubblewrap if it works."""

import importlib.util
import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from improve import Completed, keyless_env, run_command

BUBBLEWRAP = (
    "bwrap",
    *("--ro-bind", "/", "/"),  # a read-only view of the machine
    *("--dev", "/dev"),
    *("--proc", "/proc"),
    "--unshare-all",  # no network but a private loopback, and no sight of our processes
    *("--cap-drop", "ALL"),
    "--die-with-parent",
)
# These are hidden, since a read-only mount does not stop a connection to a socket such as Docker's.
SOCKET_FOLDERS = ("/run",)
LARGEST_FILE = 2 * 1024 * 1024  # blocks of 512 bytes: 1 GB
# Takes the kilobytes of memory, the largest file and the command. Some systems refuse a limit, or
# have a lower one already, so the errors are dropped.
LIMITS = 'ulimit -c 0; ulimit -d "$1" 2>/dev/null; ulimit -f "$2" 2>/dev/null; exec /bin/sh -c "$3"'


@cache
def bubblewrap_works() -> bool:
    if not shutil.which("bwrap"):
        return False
    return not run_command([*BUBBLEWRAP, "true"], cwd=Path("/"), timeout=30).problem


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


def confinement(cwd: Path, writable: Sequence[Path]) -> list[str]:
    """The words that put a command inside bubblewrap."""
    words = list(BUBBLEWRAP)
    for hidden in SOCKET_FOLDERS:
        if os.path.isdir(hidden):
            words += ["--tmpfs", hidden]
    for folder in writable:
        words += ["--bind", str(folder), str(folder)]
    return [*words, "--chdir", str(cwd)]


@dataclass(frozen=True)
class Sandbox:
    path: str  # its PATH
    megabytes: int = 4096  # for each process
    confined: bool = False  # by bubblewrap

    def run(
        self,
        command: str,
        *,
        cwd: Path,
        work: Path,
        timeout: float,
        writable: Sequence[Path] = (),
        env: Mapping[str, str] | None = None,
    ) -> Completed:
        """Run a shell line. Confined, it writes only to `writable` and `work`, which has TMPDIR."""
        temporary = work / "tmp"
        temporary.mkdir(exist_ok=True)
        kilobytes = self.megabytes * 1024
        words = ["/bin/sh", "-c", LIMITS, "sh", str(kilobytes), str(LARGEST_FILE), command]
        if self.confined:
            words = confinement(cwd, [work, *writable]) + words
        variables = keyless_env() | {"PATH": self.path, "TMPDIR": str(temporary), "PWD": str(cwd)}
        variables.update(env or {})
        return run_command(words, cwd=cwd, timeout=timeout, env=variables)


def default_sandbox() -> Sandbox:
    """The sandbox for the commands that have no project and no flags for it."""
    return Sandbox(search_path(), confined=bubblewrap_works())
