"""Which files a command takes: those that are named, and the prose in folders and globs."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path, PurePath

from improve import InputError, RunFailed, read_text, run_git

from .text import name_in, report, shown

PROSE_NAME = re.compile(
    r"""
      .+\.(?:md|markdown|mdx|mdown|qmd|rmd|rst|txt|text|adoc|asciidoc|org|tex)
    | readme
    """,
    re.VERBOSE | re.IGNORECASE,
)
# Named like prose, but read by a program or fixed by law.
NOT_PROSE_NAME = re.compile(
    r"""
      (?:.*requirements.*|constraints.*|cmakelists|robots|runtime)\.txt
    | (?:licen[cs]e|copying|notice)(?:-.*)?\.\w+
    """,
    re.VERBOSE | re.IGNORECASE,
)
WILDCARD = re.compile(r"[*?\[]")
OWN_SUFFIX = re.compile(r"\.\w+$")  # as in docs/*.html, which says what kind of file it wants


@dataclass(frozen=True)
class Pattern:
    """A file, a folder or a glob, and the folder that it was written for."""

    text: str
    folder: Path

    def excludes(self, file: Path) -> bool:
        """As in .gitignore: it covers what is inside a match, and a bare name is at any depth."""
        parts = PurePath(self.text).parts
        if "/" not in self.text.rstrip("/"):
            parts = ("**", *parts)
        elif (self.folder / self.text).exists() and not self.text.startswith("/"):
            return file.is_relative_to((self.folder / self.text).resolve())
        elif self.text.startswith("/"):
            parts = PurePath(self.text.removeprefix(str(self.folder)).lstrip("/")).parts
        return matches([*parts, "**"], name_in(self.folder, file).split("/"))


def matches(pattern: Sequence[str], names: Sequence[str]) -> bool:
    """Whether a glob's parts match a path's. `**` stands for any number of them."""
    reached = {0}  # how many of the names the parts so far can have matched
    for part in pattern:
        if part == "**" and reached:
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {n + 1 for n in reached if n < len(names) and fnmatchcase(names[n], part)}
    return len(names) in reached


def is_prose(name: str) -> bool:
    return bool(PROSE_NAME.fullmatch(name)) and not NOT_PROSE_NAME.fullmatch(name)


def repository_of(folder: Path) -> Path | None:
    """The root of the repository that holds a folder, if one does."""
    try:
        root = run_git(folder, "rev-parse", "--show-toplevel")
    except RunFailed as error:
        if "not a git repository" in str(error):
            return None
        raise InputError(f"{shown(folder)}: {error}.") from error
    return Path(os.fsdecode(root).removesuffix("\n")).resolve()


def git_names(folder: Path, *arguments: str) -> list[str]:
    """The fields that a git command prints with -z."""
    return [name for name in os.fsdecode(run_git(folder, *arguments)).split("\0") if name]


def unignored(folder: Path) -> list[Path]:
    """The files under a folder that git does not ignore, or with no repository, that show.

    Links are left out, since they may lead anywhere.
    """
    if repository_of(folder):
        names = git_names(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
        files = {folder / name for name in names}
    else:
        files = set()
        for parent, folders, names in os.walk(folder):
            folders[:] = [name for name in folders if name[0] != "." and name != "node_modules"]
            files.update(Path(parent, name) for name in names if name[0] != ".")
    return sorted(file for file in files if file.is_file() and file.resolve() == file)


@dataclass
class Selection:
    """The files that some patterns give. What is wrong with one is reported, and the rest go on."""

    exclude: Sequence[Pattern] = ()
    spare: Sequence[Path] = ()  # taken only by name, such as the rubric and the results
    takes_ignored: bool = False  # whether a file that git ignores may be named
    files: set[Path] = field(default_factory=set)
    problems: dict[Path, str] = field(default_factory=dict)
    listings: dict[Path, set[Path]] = field(default_factory=dict)  # by folder

    def add(self, pattern: Pattern) -> None:
        path = pattern.folder / pattern.text
        if path.is_dir():
            self.add_glob(path, path.resolve(), ["**"])
        elif os.path.lexists(path) or not WILDCARD.search(pattern.text):
            self.add_file(path.parent.resolve() / path.name)
        else:
            parts = PurePath(pattern.text).parts
            first = next(n for n, part in enumerate(parts) if WILDCARD.search(part))
            self.add_glob(path, pattern.folder.joinpath(*parts[:first]).resolve(), parts[first:])

    def add_glob(self, given: Path, folder: Path, parts: Sequence[str]) -> None:
        found = []
        for file in self.listing(folder):
            names = file.relative_to(folder).parts
            is_asked_for = OWN_SUFFIX.search(parts[-1]) and matches(parts, names)
            if is_asked_for or (is_prose(file.name) and matches([*parts, "**"], names)):
                found.append(file)
        if not found:
            self.problems[given] = (
                f"{shown(given)} has no prose file that git does not ignore. "
                "Check the path, or name other kinds of file, as in 'docs/**/*.html'."
            )
        for file in found:
            if not self.is_excluded(file) and not any(map(file.is_relative_to, self.spare)):
                self.files.add(file)

    def add_file(self, path: Path) -> None:
        if self.is_excluded(path):
            return
        file = Path(os.path.realpath(path))
        if not file.is_file():
            self.problems[path] = f"{shown(path)} is no file or folder. Check the path."
        elif file != path and not self.is_fair_link(path, file):
            self.problems[path] = (
                f"{shown(path)} is a link to a file that its repository does not hold. "
                "Name that file itself."
            )
        elif self.takes_ignored or file in self.listing(file.parent):
            self.files.add(file)
        elif not repository_of(file.parent):
            self.problems[path] = f"{shown(path)} is not in a git repository. Run `git init` first."
        else:
            self.problems[path] = f"Git ignores {shown(path)}. To take it, `git add --force` it."

    def is_fair_link(self, link: Path, file: Path) -> bool:
        """A shell's glob may name a link that a pull request has aimed at a secret."""
        root = repository_of(link.parent)
        return root is None or file in self.listing(root)

    def is_excluded(self, file: Path) -> bool:
        return any(pattern.excludes(file) for pattern in self.exclude)

    def listing(self, folder: Path) -> set[Path]:
        if folder not in self.listings:
            is_listable = folder.is_dir() and ".git" not in folder.parts
            self.listings[folder] = set(unignored(folder) if is_listable else ())
        return self.listings[folder]

    def read(self, files: Iterable[Path]) -> dict[Path, str]:
        """The text of each that has any. Raises InputError where there are only problems."""
        texts = {}
        for file in sorted(files):
            try:
                text = read_text(shown(file))
            except InputError as error:
                self.problems[file] = str(error)
                continue
            if text.strip():
                texts[file] = text
        problems = list(self.problems.values())
        fatal = problems.pop() if problems and not texts else ""
        for problem in problems:
            report(problem)
        if fatal:
            raise InputError(fatal)
        return texts
