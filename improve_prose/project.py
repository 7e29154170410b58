"""The settings file: `.improve.toml`, or `[tool.improve]` in `pyproject.toml`.

A pull request can change it, so it is not trusted. It names no command, no address, and no file
but those that the repository holds.
"""

import argparse
import os
import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from improve import InputError, read_text

from .selection import Pattern, Selection, git_names, is_prose, repository_of, unignored
from .text import shown

OWN_FILE = ".improve.toml"
LISTS = ("paths", "exclude", "protect")
TEXTS = ("criteria", "mutator", "evaluator")
COMMANDS = ("check", "lint")
NAMED_MODEL = re.compile(
    r"""
      gemini[-:]\w[\w.-]*                   # its name goes into a URL, so it has no slash
    | (?:openai|anthropic):\w[\w.:/@+-]*
    | local                                 # but no weights of the file's own choosing
    """,
    re.VERBOSE | re.ASCII,
)
BUNDLED_RUBRIC = re.compile(r"[\w-]+")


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

    @classmethod
    def find(cls) -> "Project":
        """The nearest settings, from here up to the repository's root. Raises InputError."""
        here = Path.cwd().resolve()
        root = repository_of(here) or here
        for folder in (here, *here.parents):
            if not folder.is_relative_to(root):
                break
            for file in (folder / OWN_FILE, folder / "pyproject.toml"):
                table = table_in(file, root)
                if table is not None:
                    return cls(folder, **Checker(file, root).checked(table))
        return cls(here)

    def fill_in(self, args: argparse.Namespace) -> None:
        """Give the rubric and the models that the flags and the environment leave open."""
        args.criteria = args.criteria or self.criteria
        for role, model in (("mutator", self.mutator), ("evaluator", self.evaluator)):
            if not getattr(args, role, "") and not os.environ.get(f"IMPROVE_{role.upper()}"):
                setattr(args, role, model)

    def select(self, args: argparse.Namespace, results: Path, takes_ignored: bool) -> Selection:
        here = Path.cwd().resolve()
        patterns = [Pattern(text, here) for text in args.paths]
        patterns = patterns or [Pattern(text, self.folder) for text in self.paths]
        if not patterns:
            raise InputError(f"Give files, folders or globs, or list `paths` in {OWN_FILE}.")
        exclude = [Pattern(text, self.folder) for text in self.exclude]
        exclude += [Pattern(text, here) for text in args.exclude]
        spare = [Path(name).resolve() for name in (results, args.criteria, *args.context) if name]
        spare = [path for path in spare if not here.is_relative_to(path)]
        selection = Selection(exclude, spare, takes_ignored and bool(args.paths))
        for pattern in patterns:
            selection.add(pattern)
        if not args.paths:
            for file in selection.files - open_to_settings(self.folder, selection.files):
                selection.files.remove(file)
                selection.problems[file] = (
                    f"The settings name {shown(file)}, which is no prose and is not in git. "
                    "Add it to git, or give it on the command line."
                )
        return selection


def open_to_settings(folder: Path, files: Iterable[Path]) -> set[Path]:
    """Those that are prose, or in git. A pull request can also take `.env` out of `.gitignore`."""
    root = repository_of(folder)
    tracked = {root / name for name in git_names(root, "ls-files", "-z")} if root else set()
    return {file for file in files if is_prose(file.name) or file in tracked}


def table_in(file: Path, root: Path) -> Mapping[str, Any] | None:
    """Our settings in a file; None where there is no file, or it has none."""
    if not file.is_file():
        return None
    if not file.resolve().is_relative_to(root):
        raise InputError(f"{shown(file)} is a link out of the repository. Put a copy in its place.")
    try:
        document = tomllib.loads(read_text(file))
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
        for pattern in values.get("protect", ()):
            self.check_pattern(pattern)
        for role in ("mutator", "evaluator"):
            if role in values and not NAMED_MODEL.fullmatch(values[role]):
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

    def check_pattern(self, pattern: str) -> None:
        try:
            re.compile(pattern)
        except re.error as error:
            raise self.error(
                f"{pattern!r} is no regular expression: {error}. Escape it."
            ) from error

    def rubric(self, name: str) -> str:
        """A bundled rubric's name, or the whole path of a file that the repository holds."""
        is_a_file = os.path.lexists(self.file.parent / name) or os.path.lexists(name)
        if BUNDLED_RUBRIC.fullmatch(name) and not is_a_file:
            return name
        path = self.check_is_inside("criteria", name)
        if path not in open_to_settings(self.root, unignored(self.root)):
            raise self.error(
                f"`criteria` is {name!r}, which is missing or not in git. "
                "Give a file that the repository holds, or a bundled rubric's name."
            )
        return str(path)
