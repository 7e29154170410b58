"""Reads a task file: one goal to a line, as plain text or a Markdown list, or the same in JSON."""

import json
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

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
COMMENT_OR_FENCE = re.compile(
    r"""
      (?P<comment> <!-- .*? --> )
    | ^[ \t]* (?P<fence> `{3,}(?![^\n]*`) | ~{3,} )  # ```diff, and all up to
      .*? (?: \n[ \t]* (?P=fence) [`~]* [ \t]* $     # its closing fence,
            | (?P<open> \Z ) )                       # or the end
    """,
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
HEADING = re.compile(r"#(?!\d)")  # or a comment; but `#12 fix paging` is a goal
UNDERLINE = re.compile(r"={3,}|-{3,}")
FRONT_MATTER = re.compile(r"\A---\n(?:[\w-]+:.*\n(?:[ -].*\n)*?)+---\n")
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
    text = read_text(path)
    if path.lower().endswith(".json") or JSON_START.match(text.lstrip()):
        goals = from_json(path, text)
    else:
        goals = from_lines(path, text)
    if not goals:
        raise InputError(f"{path} holds no open goal. {FORM}.")
    return goals


@dataclass
class Item:
    """A line that stands for itself, and what is under it."""

    text: str
    margin: int
    listed: bool
    done: bool = False
    detail: list[str] = field(default_factory=list)

    def holds(self, line: str) -> bool:
        """A listed item holds what is indented under it, and a plain one holds an indented list."""
        if not is_bulleted(line):
            return self.listed and indentation(line) > self.margin
        return indentation(line) > self.margin + 1  # one stray space is forgiven


def from_lines(path: str, text: str) -> list[Goal]:
    """Each line or list item is a goal, and a ticked one is done.

    What is indented under an item is its detail, and so is a fenced block that follows it.
    """
    items: list[Item] = []
    opening: list[str] = []  # the blocks that stand before any goal
    for part, is_block in parts_of(path, text):
        if is_block or (items and items[-1].holds(part) and not is_label(items[-1], part)):
            detail = items[-1].detail if items else opening
            detail.append(plain(part, lines=is_block))
            continue
        if items and is_label(items[-1], part):
            items.pop()
        items.append(item_from(part))
    if items:
        items[0].detail[:0] = opening
    wanted = [item for item in items if item.text and not item.done]
    return [Goal(item.text, "\n".join(item.detail)) for item in wanted]


def item_from(line: str) -> Item:
    bullet = BULLET.match(line.lstrip())
    if not bullet:
        return Item(plain(line), indentation(line), listed=False)
    text = plain(line.lstrip()[bullet.end() :])
    return Item(text, indentation(line), listed=True, done=bullet["tick"] in ("x", "X"))


def is_label(item: Item, following: str) -> bool:
    """Whether a line only announces the list that follows it, as "To do:" does."""
    is_bare = not item.listed and not item.detail
    return is_bare and item.text.rstrip("*_").endswith(":") and is_bulleted(following)


def parts_of(path: str, text: str) -> Iterator[tuple[str, bool]]:
    """Each line with words and each fenced block, and whether it is a block."""
    text = FRONT_MATTER.sub(lambda found: "\n" * found[0].count("\n"), text)
    pending = ""
    position = 0
    for found in COMMENT_OR_FENCE.finditer(text):
        pending += text[position : found.start()]
        position = found.end()
        if found["open"] is not None:
            number = text.count("\n", 0, found.start()) + 1
            raise InputError(f"The code fence on line {number} of {path} is left open. Close it.")
        if found["fence"]:
            yield from ((line, False) for line in worded_lines(pending))
            yield textwrap.dedent(found[0]), True
            pending = ""
    yield from ((line, False) for line in worded_lines(pending + text[position:]))


def worded_lines(text: str) -> Iterator[str]:
    """The lines that have a word, but for headings."""
    lines = [line.rstrip().expandtabs(4) for line in text.split("\n")]
    for above, line, below in zip(["", *lines], lines, [*lines[1:], ""], strict=False):
        is_underlined = not above and not is_bulleted(line) and UNDERLINE.fullmatch(below)
        if re.search(r"\w", line) and not HEADING.match(line) and not is_underlined:
            yield line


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
