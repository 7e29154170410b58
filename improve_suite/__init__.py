"""Climb a prompt, config or program against test cases, or against a number that a command prints.

Programs may use what `__all__` lists. The rest is internal. Each part imports only from those
above it:

    base        The forms of a text, templates, and JSON or YAML
    cases       Reading test cases, and holding some out
    prompts     How a prompt and a case become a conversation
    grading     The assertions, scorers and rubrics that grade an output
    running     Running cases on a version, and keeping and summing up their results
    promptfoo   A promptfoo project as cases and a way to run them
    judging     Whether one version beats another, by cases or by a metric, and the guards
    proposing   Where candidates come from
    project     The user's flags and config, put together into a judge and a mutator
    commands    run, try, assess, compare, report, init, find and clean

The ways in are cli.py, for the commands, and library.py, for `optimize`.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from improve_suite.grading.rubrics import rubric
    from improve_suite.library import Optimized, optimize

__all__ = ["Optimized", "optimize", "rubric"]
HOMES = {"Optimized": "library", "optimize": "library", "rubric": "grading.rubrics"}


def __getattr__(name: str) -> object:
    """Load a name when it is first used, so that a command can catch Ctrl-C while it starts."""
    if name not in HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{HOMES[name]}", __name__), name)
