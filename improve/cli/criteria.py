"""Settling a run's rubric: given, saved or inferred."""

from __future__ import annotations

import json
from pathlib import Path
from typing import NamedTuple

from improve.base.errors import Rejected, RunFailed, Spent, Unjudged
from improve.base.settings import Settings, run_file
from improve.guards.guards import name_encoding
from improve.judging.dimensions import UnclearRubric
from improve.judging.judge import only_text
from improve.judging.rubric import (
    Rubric,
    infer_rubric,
    is_plainly_read,
    name_dimensions,
    with_dimensions,
)
from improve.loop.run import Run
from improve.models.model import Model
from improve.text.files import read_text, write_whole


class Criteria(NamedTuple):
    """A rubric as it was given, before any model has read it."""

    text: str
    reading: Rubric | UnclearRubric  # ours


def known_criteria(name: str | None, run: Run) -> Criteria | None:
    """The rubric that was given, or else that of the saved run. None where one must be inferred."""
    saved = run_file(run.settings, "rubric.md")
    try:
        if name:
            rubric = Rubric.load(name)
        elif not run.state:
            return None
        elif saved.exists() and read_text(saved).strip() != run.state.identity.get("dimensions"):
            rubric = Rubric.parse(read_text(saved))
        else:
            rubric = Rubric.parse(run.state.identity.get("rubric", ""))
    except UnclearRubric as error:
        return Criteria(error.text, error)
    return Criteria(rubric.text, rubric)


def settled_rubric(criteria: Criteria, run: Run, evaluator: Model) -> Rubric:
    """The rubric with its dimensions: ours, the evaluator's, or those that the run began with."""
    ours = criteria.reading
    is_new = not run.state or run.settings.rescore
    named = None
    if run.state and "dimensions" in run.state.identity:
        named = Rubric(run.state.identity["dimensions"], json.loads(run.state.identity["points"]))
    elif is_new and not (isinstance(ours, Rubric) and is_plainly_read(ours)):
        named = named_dimensions(criteria.text, run, evaluator)
    if named:
        return with_dimensions(criteria.text, named)
    if isinstance(ours, UnclearRubric):
        raise ours
    return ours


def named_dimensions(text: str, run: Run, evaluator: Model) -> Rubric | None:
    """Have the evaluator read a rubric's dimensions, and show and save them. None if it cannot."""
    run.console.step("Reading the rubric")
    try:
        named = name_dimensions(evaluator, text)
    except (Unjudged, Rejected, Spent) as error:
        run.say(
            "The rubric's dimensions are not plain, and the evaluator could not name them "
            f"({error}). Check those below, which were found by pattern."
        )
        return None
    run.identify(dimensions=named.text.strip(), points=json.dumps(named.points))
    save_rubric(named, run.settings)
    saved = run_file(run.settings, "rubric.md")
    run.say(
        f"The evaluator read these dimensions in the rubric, saved as {saved}:\n\n{named.text}\n"
    )
    return named


def save_rubric(rubric: Rubric, settings: Settings) -> None:
    settings.make_results()
    write_whole(run_file(settings, "rubric.md"), f"{rubric.text}\n".encode())


def new_rubric(run: Run, evaluator: Model, goal: str) -> Rubric:
    """Infer a rubric, and show and save it."""
    run.console.step("Writing a rubric")
    try:
        rubric = infer_rubric(evaluator, only_text(run.files), goal)
    except (Unjudged, Spent) as error:
        raise RunFailed(
            f"No rubric could be inferred: {error}. Give one with --criteria."
        ) from error
    run.identify(rubric=rubric.text)
    save_rubric(rubric, run.settings)
    saved = run_file(run.settings, "rubric.md")
    if evaluator.small:
        run.say(f"The embedded model has a rubric of its own, saved as {saved}:\n\n{rubric.text}\n")
    else:
        run.say(f"Inferred this rubric, and saved it as {saved}:\n\n{rubric.text}\n")
    return rubric


def begin_with(criteria: Criteria | None, name: str | None, run: Run) -> None:
    if not criteria:
        run.begin()
        return
    if name and Path(name).is_file():
        name_encoding(name, run)
    run.begin(rubric=criteria.text)
    # --restart has just set the old run's files aside, and the given rubric may be one of them.
    if name and Path(name).resolve() == run_file(run.settings, "rubric.md").resolve():
        save_rubric(Rubric(criteria.text, {}), run.settings)
