"""The files that any confined command may use: the system's, and the user's installed tools."""

from __future__ import annotations

import ast
import os
import re
import shlex
import site
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

SYSTEM = """
    /bin /sbin /lib /lib32 /lib64 /usr /etc /opt /proc /sys /nix /gnu /snap /home/linuxbrew
    /etc/resolv.conf /var/cache/fontconfig /run/opengl-driver
    /System/Library /System/Cryptexes /System/Volumes/Preboot /Library /Applications /var/db/dyld
    /var/db/timezone /var/select
"""
DEVICES = """
    null zero full random urandom ptmx shm dtracehelper nvidia* dri kfd dxg
"""
# Within the home folder. Each holds programs or downloaded packages, and no credentials.
TOOLS = """
    .local/bin .local/lib Library/Python .pyenv .virtualenvs .conda/envs .local/share/virtualenvs
    .local/share/uv/python .local/share/uv/tools .local/share/pipx .local/pipx
    .cache/pypoetry/virtualenvs Library/Caches/pypoetry/virtualenvs .cache/huggingface/hub
    .nvm .volta .bun .deno .local/share/fnm .local/share/pnpm .cache/node .cache/ms-playwright
    .cargo/bin .cargo/registry .cargo/git .cargo/config.toml .rustup go/bin go/pkg
    .m2/repository .m2/wrapper .sdkman .rbenv .rvm .gem/ruby .nuget/packages
    .asdf .tool-versions .local/share/mise
"""
TOOL_VARIABLES = """
    VIRTUAL_ENV CONDA_PREFIX PYTHONPATH PYENV_ROOT NODE_PATH CARGO_HOME RUSTUP_HOME GOROOT
    GOMODCACHE JAVA_HOME LD_LIBRARY_PATH SSL_CERT_FILE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS
"""
SYSTEM_SECRETS = """
    /etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/environment /etc/ssh /etc/ssl/private
    /etc/letsencrypt /etc/kubernetes /etc/secrets /Library/Keychains
"""
SECRETS_OF_A_TOOL = (".env", ".git", "credentials", "credentials.toml")
SCRIPTS = (".py", ".sh", ".js", ".mjs", ".ts", ".rb", ".pl", ".jar")


def devices() -> list[Path]:
    found = [path for pattern in DEVICES.split() for path in Path("/dev").glob(pattern)]
    return [path.resolve() for path in found]


def home_tools() -> list[Path]:
    return [Path.home() / name for name in TOOLS.split() if os.path.exists(Path.home() / name)]


def readable_by_default(command: str, path: str, linked: Iterable[Path]) -> set[Path]:
    """What a command needs in order to start, given its PATH and what its copy links to."""
    found = [*map(Path, SYSTEM.split()), *home_tools(), *linked]
    found += [Path(sys.prefix), Path(sys.base_prefix), Path(site.getusersitepackages())]
    folders = [Path(entry) for entry in path.split(os.pathsep)]
    for program in programs_in(command):
        found.append(program)
        if program.parent.name == "bin":
            folders.append(program.parent)
    for folder in folders:
        found.append(folder)
        # An installation, such as conda's. Others, such as ~/.docker, keep their logins there.
        has_libraries = any(os.path.exists(folder.parent / name) for name in ("lib", "libexec"))
        if folder.name == "bin" and has_libraries and folder.parent.name != ".local":
            found.append(folder.parent)
    for name in TOOL_VARIABLES.split():
        found += map(Path, os.environ.get(name, "").split(os.pathsep))
    found = [each for each in found if each.is_absolute() and os.path.exists(each)]
    for environment in [each for each in found if os.path.exists(each / "pyvenv.cfg")]:
        found += [(environment / "bin/python").resolve().parent.parent]
        found += editable_folders(environment)
    return {each.resolve() for each in found} - {Path("/"), *Path.home().resolve().parents}


def programs_in(command: str) -> list[Path]:
    """The programs and scripts that the user's line names by their whole paths."""
    with suppress(ValueError):
        paths = [Path(os.path.expanduser(word)) for word in shlex.split(command)]
        files = [path for path in paths if path.is_absolute() and os.path.isfile(path)]
        return [file for file in files if file.suffix in SCRIPTS or os.access(file, os.X_OK)]
    return []


def editable_folders(environment: Path) -> list[Path]:
    """The folders that the editable installs in a Python environment import from."""
    folders = []
    for packages in [*environment.glob("lib/*/site-packages"), environment / "Lib/site-packages"]:
        for file in sorted(packages.glob("*.pth")):
            folders += file.read_text(errors="replace").splitlines()
        for file in sorted(packages.glob("__editable__*finder.py")):  # setuptools maps packages
            mapping = "".join(re.findall(r"(?m)^MAPPING\b.*", file.read_text(errors="replace")))
            for package in re.findall(r"': ('[^']+')", mapping):
                folders.append(os.path.dirname(ast.literal_eval(package)))
    return [Path(folder) for folder in folders if os.path.isabs(folder)]


def secrets_among(folders: Iterable[Path]) -> set[Path]:
    found = [Path.home(), *map(Path, SYSTEM_SECRETS.split())]
    found += [folder / name for folder in folders for name in SECRETS_OF_A_TOOL]
    found = [path for path in found if not os.path.exists(path / "pyvenv.cfg")]  # one named .env
    return {path.resolve() for path in found if os.path.exists(path)}


def without(paths: Iterable[Path], hidden: Collection[Path]) -> Iterator[Path]:
    """Paths that cover the same files but for the hidden ones, since Landlock can only allow."""
    ways_down = {folder for path in hidden for folder in path.parents}
    waiting = list(paths)
    while waiting:
        path = waiting.pop()
        if path in hidden:
            continue
        if path not in ways_down:
            yield path
            continue
        with suppress(OSError):
            waiting += [entry for entry in path.iterdir() if not entry.is_symlink()]
