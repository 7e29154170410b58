"""The one sandbox, for every command that runs a model's code."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path

from improve.base.errors import InputError
from improve.base.processes import Completed, run_command, temporary_folder
from improve.base.safe_text import keyless_env
from improve.base.settings import GRANTS, Settings
from improve.sandbox import places, systems
from improve.sandbox.secrets import without_secret_variables

LIMITS = (  # some systems refuse a limit, or have a lower one already
    "ulimit -c 0; ulimit -d {kilobytes} 2>/dev/null; ulimit -f 2097152 2>/dev/null; "  # 1 GB
    'exec /bin/sh -c "$1"'
)
# These would lead a tool back to the real home folder, where it cannot write.
HOME_VARIABLES = ("XDG_", "GOCACHE", "npm_config_cache", "PIP_CACHE_DIR", "UV_CACHE_DIR")
MAKING_A_HOME = threading.Lock()


@dataclass(frozen=True)
class Sandbox:
    """What a command may use besides its own folders, the system and the installed tools."""

    confined: bool = True  # if not, it may do all that the user may, but write to `protected`
    network: bool = False
    env: Mapping[str, str] = field(default_factory=dict)  # set for it, even where secret
    readable: Sequence[Path] = ()
    writable: Sequence[Path] = ()
    megabytes: int | None = None  # for each process
    linked: Sequence[Path] = ()  # what its copy links to, which it may read
    hidden: Sequence[Path] = ()  # the user's project, even where that lies among the system's files
    protected: Sequence[Path] = ()

    @classmethod
    def from_settings(cls, settings: Settings) -> Sandbox:
        """The sandbox that --grant and --no-sandbox describe. Raises InputError."""
        granted: dict[str, list[str]] = {"network": [], "env": [], "read": [], "write": []}
        for grant in settings.grant:
            kind, _, subject = grant.partition(":")
            if kind not in granted or bool(subject) == (kind == "network"):
                raise InputError(f"--grant {grant!r} is unknown. Give {GRANTS}.")
            granted[kind].append(subject)
        if unset := [name for name in granted["env"] if name not in os.environ]:
            raise InputError(f"--grant env:{unset[0]} names a variable that is not set. Export it.")
        return cls(
            confined=not settings.no_sandbox,
            network=bool(granted["network"]),
            env={name: os.environ[name] for name in granted["env"]},
            readable=[granted_path(name) for name in granted["read"]],
            writable=[granted_path(name) for name in granted["write"]],
        )

    @staticmethod
    def works() -> bool:
        """Whether this machine can confine a command."""
        return bool(systems.closed_network())

    def require(self) -> None:
        """Raise InputError where a command should be confined, and cannot be."""
        if self.confined and not self.works():
            raise InputError(
                "This would run a model's code, and there is no sandbox here: it needs macOS, or "
                "Linux 5.13 with Landlock. To run that code with your own rights, add --no-sandbox."
            )

    def describe(self) -> str:
        if not self.confined:
            return "Warning: with --no-sandbox, a model's code has all your rights."
        network = "" if self.network else "network, "
        return (
            f"A model's code runs in a sandbox, with no {network}secrets or files of yours outside "
            f"its copy. If the command needs more, --grant it {GRANTS}."
        )

    def run(
        self,
        command: str,
        *,
        cwd: Path,
        timeout: float,
        env: Mapping[str, str] | None = None,
        writable: Sequence[Path] = (),
        work: Path | None = None,
    ) -> Completed:
        """Run a shell line that may write to `writable`, and to `work`, for its HOME and TMPDIR.

        With no `env`, it gets ours without the keys. Raises InputError as `require` does.
        """
        self.require()
        variables = {**(keyless_env() if env is None else env), "PWD": str(cwd)}
        words = ["/bin/sh", "-c", command]
        if self.megabytes:
            words = ["/bin/sh", "-c", LIMITS.format(kilobytes=self.megabytes * 1024), "sh", command]
        if not self.confined and not self.protected:
            line = command if sys.platform == "win32" else words
            return run_command(line, cwd=cwd, timeout=timeout, env=variables | dict(self.env))
        with nullcontext(work) if work else temporary_folder() as folder:
            (folder / "tmp").mkdir(exist_ok=True)
            variables["TMPDIR"] = str(folder / "tmp")
            own = [path.resolve() for path in (folder, *writable, *self.writable)]
            if self.confined:
                variables = self._variables(variables, folder) | dict(self.env)
                launcher = self._launcher(command, variables.get("PATH", ""), own)
            else:
                variables |= self.env
                everywhere = [*places.without([Path("/")], self.protected), *own]
                launcher = systems.launcher([Path("/")], everywhere, "open")
            return run_command([*launcher, *words], cwd=cwd, timeout=timeout, env=variables)

    def _launcher(self, command: str, path: str, own: Sequence[Path]) -> list[str]:
        usual = places.readable_by_default(command, path, self.linked)
        hidden = places.secrets_among(usual) | set(self.hidden)
        read = [*places.without(usual, hidden), *(path.resolve() for path in self.readable)]
        network = "open" if self.network else systems.closed_network()
        return systems.launcher(read, [*places.devices(), *own], network)

    def _variables(self, variables: Mapping[str, str], work: Path) -> dict[str, str]:
        public = without_secret_variables(variables)
        kept = {
            name: value
            for name, value in variables.items()
            if name.startswith("AUTORESEARCH_")
            or (name in public and not name.startswith(HOME_VARIABLES))
        }
        home = work / "home"
        with MAKING_A_HOME:
            if not os.path.lexists(home):
                make_home(home, [*self.readable, *self.writable, *places.home_tools()])
        java = f'{kept.get("JAVA_TOOL_OPTIONS", "")} "-Djava.io.tmpdir={kept["TMPDIR"]}"'
        return kept | {
            "HOME": str(home),
            "JAVA_TOOL_OPTIONS": java,  # it does not read TMPDIR
            "UV_NO_SYNC": "1",  # or uv would reinstall the project into the real environment
        }


def granted_path(name: str) -> Path:
    path = Path(os.path.abspath(os.path.expanduser(name)))
    if not path.exists():
        raise InputError(f"--grant names {name}, which does not exist. Make it, or mend the path.")
    return path


def make_home(home: Path, shared: Iterable[Path]) -> None:
    """An empty home folder for caches, with links to what it may use of the real one."""
    home.mkdir()
    for path in sorted(shared):
        if Path.home() in path.parents:
            link = home / path.relative_to(Path.home())
            if link.parent.resolve().is_relative_to(home.resolve()):  # or one above it is linked
                link.parent.mkdir(parents=True, exist_ok=True)
                with suppress(FileExistsError):
                    link.symlink_to(path)
