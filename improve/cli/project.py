"""The settings file: `.improve.toml`, or `[tool.improve]` in `pyproject.toml`.

A pull request can change it, so it is not trusted. It names no command, no address, and no file
but those that the repository holds.
"""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from improve.base.errors import InputError, RunFailed
from improve.guards.protect import protected_pattern
from improve.store.git import run_git
from improve.text.files import nearest_existing, read_text

OWN_FILE = ".improve.toml"
LISTS = ("paths", "exclude", "protect", "context")
TEXTS = ("criteria", "goal", "mutator", "evaluator")
COMMANDS = ("check", "lint")
NAMED_MODEL = r"""(?xa)
      gemini[-:]\w[\w.-]*                   # its name goes into a URL, so it has no slash
    | (?:openai|anthropic):\w[\w.:/@+-]*
    | local                                 # but no weights of the file's own choosing
"""
BUNDLED_RUBRIC = r"[\w-]+"
PROSE_NAME = r"(?i)(?!.*requirements).+\.(?:md|markdown|mdx|rst|txt|adoc|org|tex)"


@dataclass(frozen=True)
class Project:
    """What the settings file says. The flags and the environment outrank it."""

    folder: Path
    paths: Sequence[str] = ()
    exclude: Sequence[str] = ()
    protect: Sequence[str] = ()
    criteria: str = ""
    mutator: str = ""
    evaluator: str = ""
    goal: str = ""
    context: Sequence[str] = ()  # whole paths

    @classmethod
    def find(cls, folder: Path | None = None) -> Project:
        """The nearest settings, from a folder or from here up to the repository's root.

        Raises InputError.
        """
        here = Path.cwd().resolve()
        start = nearest_existing(folder).resolve() if folder else here
        places = [start, *start.parents]
        root = next((place for place in places if (place / ".git").exists()), None)
        root = root or (here if here in places else start)
        for place in places[: places.index(root) + 1]:
            for file in (place / OWN_FILE, place / "pyproject.toml"):
                table = table_in(file, root)
                if table is not None:
                    return cls(place, **Checker(file, root).checked(table))
        return cls(start)

    def fill_in(self, args: argparse.Namespace) -> list[str]:
        """Give what the flags and the environment leave open. Returns the names of what it gave."""
        given = []
        for name in ("criteria", "goal", "mutator", "evaluator"):
            is_a_model = name in ("mutator", "evaluator")
            is_set = is_a_model and os.environ.get(f"IMPROVE_{name.upper()}")
            if getattr(self, name) and not getattr(args, name, "") and not is_set:
                setattr(args, name, getattr(self, name))
                given.append(name)
        flagged = {os.path.realpath(path) for path in args.context}
        args.context = [*args.context, *(path for path in self.context if path not in flagged)]
        return given + [name for name in ("context", "protect") if getattr(self, name)]

    @staticmethod
    def in_use(protect: Sequence[str], texts: Collection[str]) -> list[str]:
        """Those that match in some texts. A project's patterns are for all its files."""
        return [given for given in protect if protected_pattern(given, texts)]


def shown(path: Path) -> str:
    """A path as the user would type it from here."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def table_in(file: Path, root: Path) -> Mapping[str, Any] | None:
    """Our settings in a file; None where there is no file, or it has none."""
    if not file.is_file():
        return None
    if not file.resolve().is_relative_to(root):
        raise InputError(f"{shown(file)} is a link out of the repository. Put a copy in its place.")
    text = read_text(file)
    if file.name != OWN_FILE and "improve" not in text:  # then its faults are none of our concern
        return None
    import tomllib

    try:
        document = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{shown(file)} is not TOML: {error}. Mend that line.") from error
    tools = document.get("tool")
    if isinstance(tools, dict) and "improve" in tools:
        if not isinstance(tools["improve"], dict):
            raise InputError(f"In {shown(file)}, `tool.improve` must be a table: [tool.improve].")
        return tools["improve"]
    return document if file.name == OWN_FILE else None


@dataclass(frozen=True)
class Checker:
    """Checks the values of one settings file. Each method raises InputError."""

    file: Path
    root: Path

    def error(self, message: str) -> InputError:
        return InputError(f"In {shown(self.file)}, {message}")

    def checked(self, table: Mapping[str, Any]) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for key, value in table.items():
            name = "criteria" if key == "rubric" else key
            values[name] = self.typed(name, value)
        for path in values.get("paths", ()):
            self.check_is_inside("paths", path)
        if "context" in values:
            values["context"] = [self.held_file("context", name) for name in values["context"]]
        for role in ("mutator", "evaluator"):
            if role in values and not re.fullmatch(NAMED_MODEL, values[role]):
                raise self.error(
                    f"`{role}` may be only gemini-NAME, openai:NAME, anthropic:NAME or local, "
                    f"since a pull request can change this file. Give any other with --{role}."
                )
        if "criteria" in values:
            values["criteria"] = self.rubric(values["criteria"])
        return values

    def typed(self, key: str, value: Any) -> str | list[str]:
        if key in COMMANDS:
            raise self.error(
                f"`{key}` would choose a command, and a pull request can change this file. "
                f"Give --{key}."
            )
        if key not in LISTS + TEXTS:
            raise self.error(f"`{key}` is no setting. They are: {', '.join(LISTS + TEXTS)}.")
        items = value if key in LISTS and isinstance(value, list) else [value]
        if not all(isinstance(item, str) and item and "\0" not in item for item in items):
            wanted = "a list of texts in quotes" if key in LISTS else "a text in quotes"
            raise self.error(f"`{key}` must be {wanted}, and not empty.")
        return items if key in LISTS else items[0]

    def check_is_inside(self, key: str, name: str) -> Path:
        path = Path(os.path.realpath(self.file.parent / name))
        is_inside = path.is_relative_to(self.root) and ".git" not in path.parts
        if not is_inside or (".." in Path(name).parts and re.search(r"[*?\[]", name)):
            raise self.error(f"`{key}` leads out of the repository, with {name!r}. Change it.")
        return path

    def rubric(self, name: str) -> str:
        """A bundled rubric's name, or the whole path of a file that the repository holds."""
        is_a_file = os.path.lexists(self.file.parent / name) or os.path.lexists(name)
        if re.fullmatch(BUNDLED_RUBRIC, name) and not is_a_file:
            return name
        return self.held_file("criteria", name)

    def held_file(self, key: str, name: str) -> str:
        """The whole path of a file that is in git, or is prose that git does not ignore.

        Not to be ignored is too little: a pull request can take `.env` out of `.gitignore`.
        """
        path = self.check_is_inside(key, name)
        is_prose = bool(re.fullmatch(PROSE_NAME, path.name))
        if (self.root / ".git").exists():
            untracked = ["--others", "--exclude-standard"] if is_prose else []
            try:
                is_held = bool(run_git(self.root, "ls-files", "--cached", *untracked, str(path)))
            except RunFailed as error:
                raise self.error(f"`{key}` cannot be checked: {error}.") from error
        else:
            is_hidden = any(part.startswith(".") for part in path.relative_to(self.root).parts)
            is_held = is_prose and not is_hidden
        if not is_held or not path.is_file():
            raise self.error(
                f"`{key}` is {name!r}, which is missing or not in git. "
                f"Give a file that the repository holds, or use --{key}."
            )
        return str(path)
