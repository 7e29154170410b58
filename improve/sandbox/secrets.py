"""Telling the user's secrets, in variables and in files, and keeping them out of a text."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from improve.base.errors import InputError
from improve.base.safe_text import KEY_NAMES, SHORTEST_KEY
from improve.text.files import read_text

SECRET_NAME = r"""(?ix)
      (KEY | TOKEN | PASS | _PWD | AUTH | COOKIE | _DSN | _PAT | SALT | HEADER)S?$
    | SECRET | PASSW | PASSPHRASE | CREDENTIAL | WEBHOOK | CONNECTION_?STRING
    | (API|ACCESS|PRIVATE)_?KEY | _TOKEN_
"""
SECRET_VALUE = r"""(?x)
      ://[^/\s@]*:(?P<password>[^/\s@]+)@                       # postgres://me:password@host
    | \b(sk[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|AKIA|AIza|eyJ)[\w-]{16,}
    | PRIVATE[ ]KEY-----
"""
HARMLESS_VALUE = r"(?i)[\d.]{0,7}|true|false|yes|no|on|off|none"
# A value in quotes may run over several lines.
DOTENV_LINE = r"""(?m)^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]*("[^"]*"|'[^']*'|.*).*\n?"""
DOTENV_FILES = (".env", ".env.*", "*.env", ".envrc", ".flaskenv", ".dev.vars")
SECRET_FILES = """
    *.pem *.key *.p12 *.pfx *.jks *.kdbx id_rsa* id_ecdsa* id_ed25519* .netrc .npmrc .pypirc .pgpass
    .git-credentials *.tfvars *.tfstate* credentials *credentials*.json *service?account*.json
    token.json secrets .secrets *secret*.json *secret*.toml *secret*.y*ml *secret*.txt
    .ssh .aws .gnupg .kube .docker .azure
"""
SHORTEST_SECRET = 4
LONGEST_WORD = 15  # a secret no longer than this, such as "postgres", may have other uses too


def is_secret(name: str, value: str) -> bool:
    """Whether a variable's name or value looks like a credential's."""
    if re.fullmatch(HARMLESS_VALUE, value):
        return False
    return name in KEY_NAMES or bool(re.search(SECRET_NAME, name) or re.search(SECRET_VALUE, value))


def is_private(name: str, value: str) -> bool:
    """The same for a line of a .env file, where anything long enough for a key may be one."""
    return is_secret(name, value) or len(value) >= SHORTEST_KEY


def secrets_of(variables: Mapping[str, str]) -> list[tuple[str, str]]:
    return [(name, value) for name, value in variables.items() if is_secret(name, value.strip())]


def without_secret_variables(variables: Mapping[str, str]) -> dict[str, str]:
    """Nor those that hold a key under another name."""
    secrets = dict(secrets_of(variables))
    keys = [value.strip() for value in secrets.values() if len(value.strip()) > LONGEST_WORD]
    return {
        name: value
        for name, value in variables.items()
        if name not in secrets and not any(key in value for key in keys)
    }


def is_dotenv(path: Path) -> bool:
    return any(fnmatch(path.name, pattern) for pattern in DOTENV_FILES) and path.is_file()


def is_secret_file(path: Path) -> bool:
    is_a_programs = path.name.startswith(".") or path.name in ("Library", "AppData")
    if is_a_programs and path.parent == Path.home():
        return True
    return is_dotenv(path) or any(fnmatch(path.name, pattern) for pattern in SECRET_FILES.split())


def assignments(path: Path) -> Iterator[tuple[str, str]]:
    """The names and values in a file, if it is a .env file."""
    if not is_dotenv(path):
        return
    with suppress(InputError):  # it is no text
        for name, value in re.findall(DOTENV_LINE, read_text(path)):
            if value.startswith(('"', "'")):
                yield name, value.strip().strip(value[0])
            else:
                yield name, value.partition(" #")[0].strip()


def private_values(path: Path) -> list[tuple[str, str]]:
    return [(name, value) for name, value in assignments(path) if is_private(name, value)]


def public_lines(path: Path) -> str:
    """A .env file with only its short settings, such as DEBUG=1."""
    public = [(name, value) for name, value in assignments(path) if not is_private(name, value)]
    return "".join(f"{name}={shlex.quote(value)}\n" for name, value in public)


def blanked(text: str, secrets: list[tuple[str, str]]) -> str:
    """A text with the name of each secret in the place of its value, or of a part of that."""
    names = {}
    for name, value in secrets:
        passwords = [found["password"] or "" for found in re.finditer(SECRET_VALUE, value)]
        for part in [*value.splitlines(), *passwords]:
            if len(part.strip()) >= SHORTEST_SECRET:
                names[part.strip()] = f"[{name}]"
    if not names:
        return text
    longest_first = sorted(names, key=len, reverse=True)
    return re.sub("|".join(map(re.escape, longest_first)), lambda found: names[found[0]], text)
