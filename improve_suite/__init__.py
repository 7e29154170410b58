"""Climb a prompt, config or program against test cases, or against a number that a command prints.

Programs may use what `__all__` lists. The modules are internal. By role:

    The ways in        cli, with the commands in climbing, measuring, reporting, starter, finding
                       and cleaning; and library, for `optimize`
    The project        project, models and promptfoo, put together by assembly and search
    Cases              records, tables, data, cases, holdout
    Prompts            prompts, templates, chats
    Grading            criteria, assertions, rubrics, calling, checks
    Running cases      runners, grading, cache, analysis
    Judging            judge and duel (by cases), metric and number (by a number), stats
    Guarding           guarding, paste
    Proposing          critic, propose, variants; small and layouts (for the embedded model)
    Used throughout    text
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .library import Optimized, optimize
    from .rubrics import rubric

__all__ = ["Optimized", "optimize", "rubric"]
HOMES = {"Optimized": "library", "optimize": "library", "rubric": "rubrics"}


def __getattr__(name: str) -> object:
    """Load a name when it is first used, so that a command can catch Ctrl-C while it starts."""
    if name not in HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{HOMES[name]}", __name__), name)
