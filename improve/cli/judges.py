"""Choosing a judge and a mutator for a model."""

from __future__ import annotations

import argparse
import dataclasses
from typing import Any

from improve.base.memory import Memory
from improve.base.vocabulary import Judge, Propose
from improve.embedded.jobs import Jobs
from improve.embedded.judge import SmallJudge
from improve.embedded.proposer import SmallProposer
from improve.guards.guards import Guards
from improve.judging.ballots import BallotJudge, WideJudge
from improve.judging.rubric import Rubric
from improve.loop.run import Run
from improve.models.model import Model
from improve.proposing.wide import WideProposer


def wide_judge(
    model: Model, rubric: Rubric, guards: Guards, memory: Memory, sweeps: int = 2, **options: Any
) -> WideJudge:
    """The judge of one file's wide climb. A small model has no use for the `options`."""
    shared = {"context": guards.context, "sweeps": sweeps, "flags": guards.flags}
    if model.small:
        return SmallJudge(model, rubric, guards, memory, guards.allow, **shared)
    return BallotJudge(model, rubric, guards, memory, **shared, **options)


def wide_proposer(model: Model, rubric: Rubric, memory: Memory, context: str, goal: str) -> Propose:
    """The mutator of one file's wide climb, whichever model it is."""
    if model.small:
        return SmallProposer(model, rubric, memory)
    return WideProposer(model, rubric, memory, context, goal)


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
    return wide_judge(model, rubric, guards, Memory(), passes=1, goal=goal)
