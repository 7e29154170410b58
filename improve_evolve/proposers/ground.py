"""Turns public GitHub issues into a task file. Nothing is cloned or run: an issue is only text."""

import argparse
import json
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from improve import InputError, RunFailed, write_whole

from ..shared.wording import counted
from .github import GitHub

FORMAT = 1
MOST_ISSUES = 200  # in one task file, which must stay under the 1 MB that `run` reads
# Bytes of the task file, for each issue.
TITLE = 200
BODY = 4000
URL = 300
CUT = " [cut]"
EXCERPT = 2000  # characters
EXCERPTS = 3  # for each issue

REPOSITORY = re.compile(
    r"""
    (?:https://github\.com/)?
    (   [A-Za-z0-9][\w-]{0,38}  # the owner
        /
        (?!\.+/?$)              # not . or ..
        [\w.-]{1,100}?          # the name
    )
    (?:\.git)? /?
    """,
    re.VERBOSE | re.ASCII,
)
FENCED = re.compile(
    r"""
    ^[ ]{0,3} (?P<fence>`{3,}+|~{3,}+) [^\n`]*+ \n  # ```python
    (?P<code>.*?)
    (?: ^[ ]{0,3}(?P=fence)                         # ```
      | \Z                                          # or it is never closed
    )
    """,
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)
TRACEBACK = re.compile(
    r"""
    ^Traceback[ ]\(most[ ]recent[ ]call[ ]last\):\n
    (?:[ \t].*\n)*  #   File "a.py", line 1
    .*              # KeyError: 1
    """,
    re.VERBOSE | re.MULTILINE,
)


@dataclass(frozen=True)
class Task:
    goal: str
    detail: str
    url: str
    fixtures: Sequence[str]  # the saved excerpts, from beside the task file


def repository_name(text: str) -> str:
    """OWNER/NAME, from that or from the repository's address."""
    found = REPOSITORY.fullmatch(text.strip())
    if not found:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form OWNER/NAME")
    return found[1]


def clip(text: str, limit: int) -> str:
    """Cut text to so many bytes of the task file."""
    size = 0
    for index, character in enumerate(text):
        size += len(json.dumps(character, ensure_ascii=False).encode()) - len('""')
        if size > limit:
            return text[: index - len(CUT)] + CUT
    return text


def excerpts(body: str) -> list[tuple[str, str]]:
    """The kind and the text of an issue's first blocks of code and tracebacks."""
    blocks = [found["code"] for found in FENCED.finditer(body)]
    blocks += TRACEBACK.findall(FENCED.sub("", body))
    found = []
    for block in blocks:
        if "Traceback (most" in block:
            found.append(("traceback", block[-EXCERPT:]))  # the error is at its end
        else:
            found.append(("code", block[:EXCERPT]))
    return [(kind, text) for kind, text in found if text.strip()][:EXCERPTS]


def save_excerpts(body: str, folder: Path, stem: str) -> list[str]:
    """Write each as .txt, which nothing imports or collects, and give their paths."""
    paths = []
    for number, (kind, text) in enumerate(excerpts(body), 1):
        file = folder / f"{stem}-{number}-{kind}.txt"
        file.parent.mkdir(parents=True, exist_ok=True)
        write_whole(file, text.encode())
        paths.append(file.relative_to(folder.parent).as_posix())
    return paths


def tasks(github: GitHub, name: str, limit: int, fixtures: Path | None) -> Iterator[Task]:
    """A task for each of a repository's newest issues. With `fixtures`, excerpts go there."""
    seen = set()
    for issue in github.issues(name):
        if not issue.title or issue.number in seen:
            continue
        saved = []
        if fixtures:
            saved = save_excerpts(issue.body, fixtures, f"{name.lower()}/{issue.number}")
        goal = f"{clip(issue.title, TITLE)} ({name}#{issue.number})"
        yield Task(goal, clip(issue.body, BODY), clip(issue.url, URL), saved)
        seen.add(issue.number)
        if len(seen) == limit:
            return


def save(file: Path, found: Sequence[Task]) -> None:
    saved = {"format": FORMAT, "tasks": [asdict(task) for task in found]}
    write_whole(file, json.dumps(saved, indent=1, ensure_ascii=False).encode() + b"\n")


def check_request(repositories: Sequence[str], limit: int, allowed: Sequence[str]) -> None:
    if limit * len(repositories) > MOST_ISSUES:
        raise InputError(
            f"A task file holds at most {MOST_ISSUES} issues. "
            "Lower --limit-per-repo, or read fewer."
        )
    for name in allowed:
        if not is_among(name, repositories):
            raise InputError(
                f"--allow {name} is not among the repositories. Add it to --repository."
            )


def is_among(name: str, names: Sequence[str]) -> bool:
    """GitHub ignores letter case."""
    return any(name.lower() == other.lower() for other in names)


def ground(names: Sequence[str], limit: int, allowed: Sequence[str], out: Path) -> None:
    """Write the task file. After a failure, what was read is kept in a file beside it."""
    github = GitHub()
    repositories = list({name.lower(): name for name in names}.values())
    check_request(repositories, limit, allowed)
    found: list[Task] = []
    try:
        for name in repositories:
            fixtures = out.with_suffix(".fixtures") if is_among(name, allowed) else None
            earlier = len(found)
            for task in tasks(github, name, limit, fixtures):
                found.append(task)  # one at a time, so that a failure keeps those before it
            print(f"{name}: {counted(len(found) - earlier, 'open issue')}")
    except (InputError, RunFailed):
        if found:
            partial = out.with_suffix(".partial.json")
            save(partial, found)
            print(f"Kept what was read so far in {partial}.")
        raise
    if not found:
        print("There is no task to write.")
        return
    save(out, found)
    command = f"improve-evolve run --source PATH --tasks {shlex.quote(str(out))} --tag issues"
    print(f"Wrote {out}. Read it, then: {command}")
