"""The `improve` command, once its flags are read."""

from __future__ import annotations

import argparse
import dataclasses
from functools import partial

from improve.base.errors import InputError
from improve.base.goal import count_words
from improve.base.settings import STDIN, Settings
from improve.cli.criteria import begin_with, known_criteria, new_rubric, settled_rubric
from improve.cli.embedded import introduce
from improve.cli.judges import assignment_for, judge_for, proposer_for
from improve.cli.revise import fault_of, review, revise, revises, undo
from improve.guards.guards import Guards
from improve.judging.judge import only_text
from improve.loop.run import Run
from improve.text.pages import SECTION, SHOWN_WHOLE


def own_settings(args: argparse.Namespace) -> Settings:
    return dataclasses.replace(
        Settings.from_args(args), edits=args.edits, encoding=args.encoding, piped=args.file == STDIN
    )


def use_project(run: Run, args: argparse.Namespace) -> None:
    original = run.state.original.files if run.state else run.files
    args.protect = [*args.protect, *args.project.in_use(args.project.protect, original.values())]
    if args.from_project:
        run.say(f"From the settings in {args.project.folder}: {', '.join(args.from_project)}.")


def climb_text(run: Run, args: argparse.Namespace) -> int:
    """Check every input, then begin, then finish."""
    if not only_text(run.files).strip():
        raise InputError(f"{args.artifact} is empty. Write a first draft to improve.")
    criteria = known_criteria(args.criteria, run)
    mutator = run.model("mutator")
    evaluator = run.model("evaluator")
    if args.file:
        run.go_on(partial(fault_of, run, args))
        use_project(run, args)
    guards = Guards.from_args(args, run)

    begin_with(criteria, args.criteria, run)
    [path] = run.files
    goal = run.memory.goal
    goal.renew(args.goal, args.max_words or 0, count_words(guards.original[path]))
    run.brief_with(args.goal, guards.context)
    if mutator.small:
        introduce(run, args, mutator)
    mutator.start()
    evaluator.start()
    if criteria:
        rubric = settled_rubric(criteria, run, evaluator)
    else:
        rubric = new_rubric(run, evaluator, args.goal)
    total = sum(rubric.points.values())
    if total != 100:
        run.say(f"The rubric's points total {total:g}, so scores are rescaled to 100.")

    assignment = assignment_for(path, run, args, rubric, guards, goal)
    sweeps = args.sweeps if "sweeps" in args.given else None
    judge = judge_for(evaluator, assignment, guards, run.memory, args.eval_runs, sweeps)
    return run.finish(judge, proposer_for(mutator, assignment, run.memory, args.edits == 1))


def climb_artifact(args: argparse.Namespace) -> int:
    """The `improve` command."""
    if not (args.artifact or args.apply or args.open or revises(args)):
        raise InputError("Give the file to improve, as in: improve letter.txt. See --help.")
    paths = [args.artifact] if args.artifact else []
    with Run(own_settings(args), paths, anywhere=bool(args.file)) as run:
        if args.undo:
            return undo(run)
        if args.drop or args.take or args.expect or args.squash:
            return revise(run, args)
        if args.review:
            if args.artifact and has_more_to_climb(run, args):
                climb_before_review(run, args)
            return review(run, args)
        if not args.artifact and not args.apply:  # only --open
            run.revision()
            run.say_what_is_next()
            return 0
        if not args.artifact or (run.only_applies and not args.file):
            return run.apply()
        return climb_text(run, args)


def has_more_to_climb(run: Run, args: argparse.Namespace) -> bool:
    state = run.state
    if not state or args.has_own_brief or run.was_edited:
        return True
    return not state.verdict and not state.unmeasured  # it was interrupted


def climb_before_review(run: Run, args: argparse.Namespace) -> None:
    """The review has the last word, so --apply and --json wait for it."""
    settings = run.settings
    run.settings = dataclasses.replace(settings, apply=False, json=False)
    try:
        climb_text(run, args)
    finally:
        run.settings = settings


def iterations_for(size: int, usual: int) -> int:
    """A long text is read a section in each iteration, so it gets two more for each section."""
    if size <= SHOWN_WHOLE:
        return usual
    return usual + 2 * (size // SECTION)
