"""Runs code that nobody has read: without our keys, under limits, and inside bubblewrap where that works."""

import importlib.util
import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from improve import Completed, keyless_env, run_command

# A read-only view of the machine, with no network but a private loopback, and no sight of our processes.
BUBBLEWRAP = (
    "bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-all", "--cap-drop", "ALL",
    "--die-with-parent",
)  # fmt: skip
SOCKET_FOLDERS = ("/run",)  # a read-only mount does not stop a connection to a socket, such as Docker's
LARGEST_FILE = 2 * 1024 * 1024  # blocks of 512 bytes: 1 GB
# Some systems refuse a limit, or have a lower one already.
LIMITS = 'ulimit -c 0; ulimit -d "$1" 2>/dev/null; ulimit -f "$2" 2>/dev/null; exec /bin/sh -c "$3"'


@cache
def bubblewrap_works() -> bool:
    return bool(shutil.which("bwrap")) and not run_command([*BUBBLEWRAP, "true"], cwd=Path("/"), timeout=30).problem


def search_path(*folders: Path) -> str:
    """A PATH on which `python` is the active environment's, else the project's, else ours if it has pytest."""
    path = os.environ.get("PATH", os.defpath)
    if os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_DEFAULT_ENV", "base") != "base":
        return path
    found = [folder / name / "bin" for folder in folders for name in (".venv", "venv")]
    found += [Path(sys.executable).parent] if importlib.util.find_spec("pytest") else []
    return next((f"{folder}{os.pathsep}{path}" for folder in found if (folder / "python").exists()), path)


@dataclass(frozen=True)
class Sandbox:
    path: str
    megabytes: int = 4096  # for each process
    confined: bool = False

    def run(
        self, command: str, *, cwd: Path, work: Path, timeout: float, writable: Sequence[Path] = (),
        env: Mapping[str, str] | None = None,
    ) -> Completed:  # fmt: skip
        """Run a shell line. Confined, it can write only to `writable` and to `work`, which holds its TMPDIR."""
        (work / "tmp").mkdir(exist_ok=True)
        words = ["/bin/sh", "-c", LIMITS, "sh", str(self.megabytes * 1024), str(LARGEST_FILE), command]
        if self.confined:
            hidden = [word for folder in SOCKET_FOLDERS if os.path.isdir(folder) for word in ("--tmpfs", folder)]
            opened = [word for folder in (work, *writable) for word in ("--bind", str(folder), str(folder))]
            words = [*BUBBLEWRAP, *hidden, *opened, "--chdir", str(cwd), *words]
        full = keyless_env() | {"PATH": self.path, "TMPDIR": str(work / "tmp"), "PWD": str(cwd), **(env or {})}
        return run_command(words, cwd=cwd, timeout=timeout, env=full)
