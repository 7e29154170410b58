"""Reads a task file: one goal to a line, as plain text or a Markdown list, or the same in JSON."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from improve import InputError, plain, read_text

BULLET = re.compile(
    r"""
    (?: [-*+•]                    # - item
      | \d+[.)]                   # 1. item
    ) \s+
    (?: \[(?P<tick>[ xX])\]\s* )?  # - [x] item
    """,
    re.VERBOSE,
)
JSON_START = re.compile(
    r"""
      \{\s*"     # {"tasks": ...
    | \[\s*["{]  # ["add halve", ...
    """,
    re.VERBOSE,
)
COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
FORM = 'Give one goal to a line, or JSON such as [{"goal": "...", "detail": "..."}]'


@dataclass(frozen=True)
class Goal:
    text: str
    detail: str = ""  # may be a stranger's words, so a model sees it only as data


def is_wanted(test: str, goals: Sequence[str]) -> bool:
    """For a search, a goal is part of a test's id. With no goals, every test is wanted."""
    return not goals or any(goal in test for goal in goals)


def read_goals(path: str) -> list[Goal]:
    """The open goals of a task file. Raises InputError where it is malformed, or has none."""
    text = read_text(path).strip()
    if path.lower().endswith(".json") or JSON_START.match(text):
        goals = from_json(path, text)
    else:
        goals = from_lines(text)
    if not goals:
        raise InputError(f"{path} holds no open goal. {FORM}.")
    return goals


def from_lines(text: str) -> list[Goal]:
    """In a list, each item is a goal, what is under it is its detail, and a ticked one is done."""
    lines = [line.rstrip() for line in COMMENT.sub("", text).split("\n")]
    lines = [line for line in lines if re.search(r"\w", line) and not line.startswith("#")]
    if not any(map(is_bulleted, lines)):
        return [Goal(plain(line)) for line in lines]
    goals = []
    for first, *rest in list_items(lines):
        bullet = BULLET.match(first)
        if bullet and bullet["tick"] in (None, " "):
            goals.append(Goal(plain(first[bullet.end() :]), "\n".join(map(plain, rest))))
    return goals


def list_items(lines: Sequence[str]) -> list[list[str]]:
    """The lines of each outermost item. What stands before the first is left out."""
    margin = min(indentation(line) for line in lines if is_bulleted(line))
    items: list[list[str]] = []
    for line in lines:
        if is_bulleted(line) and indentation(line) <= margin + 1:  # one stray space is forgiven
            items.append([line.strip()])
        elif items:
            items[-1].append(line.strip())
    return items


def is_bulleted(line: str) -> bool:
    return bool(BULLET.match(line.lstrip()))


def indentation(line: str) -> int:
    return len(line) - len(line.lstrip())


def from_json(path: str, text: str) -> list[Goal]:
    """A list, or an object with `tasks`. Each task is a goal's text, or an object with `goal`."""
    try:
        tasks = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}. {FORM}.") from error
    if isinstance(tasks, dict):
        tasks = tasks.get("tasks")
    if not isinstance(tasks, list):
        raise InputError(f"{path} holds no list of tasks. {FORM}.")
    goals = []
    for number, task in enumerate(tasks, 1):
        if not isinstance(task, dict):
            task = {"goal": task}
        goal = task.get("goal")
        detail = task.get("detail") or ""
        if not isinstance(goal, str) or not isinstance(detail, str) or not plain(goal):
            raise InputError(f"Task {number} of {path} has no `goal` in words. {FORM}.")
        goals.append(Goal(plain(goal), plain(detail, lines=True)))
    return goals
