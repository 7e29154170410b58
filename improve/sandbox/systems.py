"""How each operating system confines a command."""

from __future__ import annotations

import pkgutil
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from improve.base.processes import run_command

# For sandbox-exec, in which a later rule outranks an earlier one. The services that it denies
# would start a program outside the sandbox, or give out the keychain and the clipboard.
MACOS_PROFILE = """
(version 1)
(allow default)
(deny file-write* file-read-data signal process-info* appleevent-send lsopen job-creation)
(deny mach-lookup (global-name "com.apple.SecurityServer") (global-name "com.apple.pasteboard.1"))
(allow signal process-info* (target same-sandbox))
(allow file-read-data (vnode-type DIRECTORY))
(allow file-read-data file-write-data (subpath "/dev/fd"))
"""


def landlock(read: Sequence[Path], write: Sequence[Path], network: str) -> list[str]:
    source = pkgutil.get_data("improve.sandbox", "landlock.py") or b""
    rules = [*(f"read={path}" for path in read), *(f"write={path}" for path in write)]
    return [sys.executable, "-I", "-S", "-c", source.decode(), network, *rules, "--"]


def sandbox_exec(read: Sequence[Path], write: Sequence[Path], network: str) -> list[str]:
    """The paths are parameters, so that none needs quoting."""
    words = ["/usr/bin/sandbox-exec"]
    profile = MACOS_PROFILE
    if network != "open":
        profile += "(deny network*)\n(allow network-bind (local unix-socket))\n"
    for n, path in enumerate([*read, *write]):
        words += ["-D", f"PATH{n}={path}"]
        rights = "file-read-data" if n < len(read) else "file-read-data file-write* network*"
        profile += f'(allow {rights} (subpath (param "PATH{n}")))\n'
    return [*words, "-p", profile]


def launcher(read: Sequence[Path], write: Sequence[Path], network: str) -> list[str]:
    """The words that go before a command to confine it. `network` is as in landlock.py."""
    confine = sandbox_exec if sys.platform == "darwin" else landlock
    return confine(read, write, network)


@cache
def closed_network() -> str:
    """The most that this machine can give a confined command: "private", "none", or "" for no
    sandbox at all. It is found by trying, since containers and security modules forbid much.
    """
    root = Path("/")
    for network in {"linux": ["private", "none"], "darwin": ["none"]}.get(sys.platform, []):
        words = [*launcher([root], [Path("/dev/null")], network), "/bin/sh", "-c", ":"]
        try:
            if not run_command(words, cwd=root, timeout=60).problem:
                return network
        except FileNotFoundError:
            break
    return ""
