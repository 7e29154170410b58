"""Reads a task file: one goal to a line, as plain text or a Markdown list, or the same in JSON."""

import json
import re
from dataclasses import dataclass

from improve import InputError, plain, read_text

BULLET = re.compile(r"(?:[-*+•]|\d+[.)])\s+(?:\[(?P<tick>[ xX])\]\s*)?")
FORM = 'Give one goal to a line, or JSON such as [{"goal": "...", "detail": "..."}]'


@dataclass(frozen=True)
class Goal:
    text: str
    detail: str = ""  # may be a stranger's words, so a model sees it only as data


def read_goals(path: str) -> list[Goal]:
    text = read_text(path).strip()
    is_json = path.lower().endswith(".json") or re.match(r'\{\s*"|\[\s*["{]', text)
    goals = from_json(path, text) if is_json else from_lines(text)
    if not goals:
        raise InputError(f"{path} holds no open goal. {FORM}.")
    return goals


def from_lines(text: str) -> list[Goal]:
    """In a list, each item is a goal, what is under it is its detail, and a ticked one is done."""
    lines = [line.rstrip() for line in re.sub(r"(?s)<!--.*?-->", "", text).split("\n")]
    lines = [line for line in lines if re.search(r"\w", line) and not line.startswith("#")]
    margins = [len(line) - len(line.lstrip()) for line in lines if BULLET.match(line.lstrip())]
    if not margins:
        return [Goal(plain(line)) for line in lines]
    items: list[list[str]] = []
    for line in lines:
        if BULLET.match(line.lstrip()) and len(line) - len(line.lstrip()) <= min(margins) + 1:
            items.append([])
        for item in items[-1:]:
            item.append(line.strip())
    return [
        Goal(plain(first[bullet.end() :]), "\n".join(map(plain, rest)))
        for first, *rest in items
        if (bullet := BULLET.match(first)) and bullet["tick"] in (None, " ")
    ]


def from_json(path: str, text: str) -> list[Goal]:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}. {FORM}.") from error
    tasks = data.get("tasks") if isinstance(data, dict) else data
    if not isinstance(tasks, list):
        raise InputError(f"{path} holds no list of tasks. {FORM}.")
    goals = []
    for number, task in enumerate(tasks, 1):
        goal, detail = (task.get("goal"), task.get("detail") or "") if isinstance(task, dict) else (task, "")
        if not isinstance(goal, str) or not isinstance(detail, str) or not plain(goal):
            raise InputError(f"Task {number} of {path} has no `goal` in words. {FORM}.")
        goals.append(Goal(plain(goal), plain(detail, lines=True)))
    return goals
