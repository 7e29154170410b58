"""Choosing a judge and a mutator for a model."""

from __future__ import annotations

import argparse
import dataclasses

from improve.base.goal import Goal
from improve.base.memory import Memory
from improve.base.vocabulary import Judge, Propose
from improve.embedded.judge import EmbeddedJudge
from improve.embedded.proposer import EmbeddedProposer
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
        return EmbeddedJudge(model, assignment.rubric, guards, memory, sweeps or 2)
    return RubricJudge(model, assignment, guards, memory, passes=passes, sweeps=sweeps)


def proposer_for(
    model: Model, assignment: Assignment, memory: Memory, one_at_a_time: bool = False
) -> Propose:
    assert assignment.rubric
    if model.small:
        return EmbeddedProposer(model, assignment.rubric, memory)
    # The mutator is told of dropped edits along with the other attempts.
    return Editor(model, dataclasses.replace(assignment, taste=""), memory, one_at_a_time)


def rubric_judge(model: Model, rubric: Rubric, guards: Guards, goal: str = "") -> Judge:
    """The judge that `improve FILE` uses, to score one file or to compare two versions of it."""
    assignment = Assignment(rubric, Goal(goal, is_read=True), guards.context)
    return judge_for(model, assignment, guards, Memory(), sweeps=2)
