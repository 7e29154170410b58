"""Choosing a judge and a mutator for a model."""

from __future__ import annotations

import argparse
import dataclasses
from typing import Any

from improve.base.goal import Goal
from improve.base.memory import Memory
from improve.base.vocabulary import Judge, Propose
from improve.embedded.jobs import Jobs
from improve.embedded.judge import SmallJudge
from improve.embedded.proposer import SmallProposer
from improve.guards.guards import Guards
from improve.judging.assignment import Assignment
from improve.judging.judge import RubricJudge, WideJudge
from improve.judging.rubric import Rubric
from improve.judging.taste import taste_of
from improve.loop.run import Run
from improve.models.model import Model
from improve.proposing.editor import Editor


def assignment_for(
    path: str, run: Run, args: argparse.Namespace, rubric: Rubric, guards: Guards, goal: Goal
) -> Assignment:
    return Assignment(
        rubric,
        goal,
        guards.context,
        original=guards.original[path],
        is_authors_rubric=bool(getattr(args, "criteria", "")),
        off_limits=guards.off_limits(path),
        taste=taste_of(run.state.attempts) if run.state else "",
    )


def judge_for(
    model: Model,
    assignment: Assignment,
    guards: Guards,
    memory: Memory,
    passes: int = 1,
    sweeps: int | None = None,
) -> WideJudge:
    assert assignment.rubric
    if model.small:
        return SmallJudge(model, assignment.rubric, guards, memory, sweeps or 2)
    return RubricJudge(model, assignment, guards, memory, passes=passes, sweeps=sweeps)


def proposer_for(
    model: Model, assignment: Assignment, memory: Memory, one_at_a_time: bool = False
) -> Propose:
    assert assignment.rubric
    if model.small:
        return SmallProposer(model, assignment.rubric, memory)
    # The mutator is told of dropped edits along with the other attempts.
    return Editor(model, dataclasses.replace(assignment, taste=""), memory, one_at_a_time)


def make_way_for_a_small_mutator(run: Run, args: argparse.Namespace, rubric: Rubric) -> None:
    """Say what it does. It reads a little in each iteration and stops by itself, so let it."""
    run.say(
        f"Under this rubric the embedded model {Jobs.asked_by(rubric.text).describe()}, one "
        "English sentence at a time. It cannot restructure, judge taste or follow a goal."
    )
    if run.settings.edits > 1:
        enough = max(run.settings.max_iterations, sum(map(len, run.files.values())))
        given = getattr(args, "given", ())
        lifted: dict[str, Any] = {
            name: enough for name in ("max_iterations", "patience") if name not in given
        }
        run.settings = dataclasses.replace(run.settings, **lifted)


def rubric_judge(model: Model, rubric: Rubric, guards: Guards, goal: str = "") -> Judge:
    """The judge that `improve FILE` uses, to score one file or to compare two versions of it."""
    assignment = Assignment(rubric, Goal(goal, is_read=True), guards.context)
    return judge_for(model, assignment, guards, Memory(), sweeps=2)
