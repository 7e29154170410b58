"""The commands by which the author changes a run: --review, --drop, --take, --squash, --undo."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from contextlib import suppress

from improve.base.errors import InputError, Refused
from improve.base.safe_text import counted, lf, plain
from improve.base.threads import uninterrupted
from improve.base.vocabulary import Files
from improve.cli.review import Review
from improve.formats.reading import language_of
from improve.formats.syntax import new_syntax_fault
from improve.loop.run import Run
from improve.store.check import check_failure
from improve.store.messages import squashed_message
from improve.store.revision import Revision


def revises(args: argparse.Namespace) -> bool:
    return bool(args.review or args.drop or args.take or args.expect or args.squash or args.undo)


def fault_of(run: Run, args: argparse.Namespace, files: Files) -> str:
    """How a version that the author's choices make would fail --check, or break the syntax."""
    for path, working in run.files.items():
        if files[path] == working:
            continue
        fault = new_syntax_fault(language_of(path, working), lf(working), lf(files[path]))
        if fault and "syntax" not in args.allow:
            return f"the syntax of {path} would break: {fault}"
    problem = check_failure(args.check, args.check_timeout, run.scratch, files)
    return f"it would fail --check: {problem}" if problem else ""


def review(run: Run, args: argparse.Namespace) -> int:
    """Walk through a run's edits, and offer to apply the result."""
    revision = run.revision()
    if not revision.keeps and not revision.held:
        run.say("There is nothing to review.")
        return finish_revising(run)
    revision.ledger.branch.check_is_free()
    walker = Review(revision, run.console)
    finished = False
    try:
        finished = walker.walk()
    finally:  # Ctrl-C loses no decision
        save_revision(run, revision, approved=finished)
    if fault := fault_of(run, args, revision.files):
        run.say(f"Warning: with these choices {fault}")
    if finished and not run.settings.apply and not run._working.have_the_result():
        names_shown = plain(", ".join(run.files))
        if walker.prompt(f"Apply the result to {names_shown}? [y/N] ") in ("y", "yes"):
            return run.apply()
    return finish_revising(run)


def revise(run: Run, args: argparse.Namespace) -> int:
    """Drop keeps and take held edits, by their numbers in --status: all of them, or none."""
    revision = run.revision()
    if args.expect and args.expect != revision.state.fingerprint:
        raise InputError(
            "Nothing was changed, since the run has changed after these choices were made. "
            "Open its review page afresh, and choose again."
        )
    if args.drop or args.take:
        revision.ledger.branch.check_is_free()
        revision.ledger.branch.check_is_unlocked()
    keeps = pick_numbered(revision.keeps, args.drop, "keep")
    held = pick_numbered(revision.held, args.take, "held edit")
    lines = drop_and_take(revision, keeps, held)
    fault = fault_of(run, args, revision.files)
    if fault and not args.force:
        raise InputError(f"Nothing was changed, since {fault}. Choose others, or add --force.")
    if args.expect:  # the author has seen every edit on the review page
        revision.accepted.update(revision.keeps)
    save_revision(run, revision, approved=bool(args.expect), lines=lines)
    return squash(run) if args.squash else finish_revising(run)


def squash(run: Run) -> int:
    ledger = run._ledger
    message = squashed_message(ledger.state)
    with uninterrupted():
        branch, commit = ledger.branch.squash(ledger.state, message)
        ledger.amend(squashed=commit)
    where = f" in {ledger.repository.home}" if ledger.repository.is_apart else ""
    run.say(f"{branch}{where} has the keeps as one commit:\n\n{message}")
    return finish_revising(run)


def drop_and_take(revision: Revision, keeps: dict[int, int], held: dict[int, int]) -> list[str]:
    """Make these choices, each given by its number. Returns what to tell the author."""
    numbers = {keep: n for n, keep in enumerate(revision.keeps, 1)}
    attempts = revision.attempts
    with suppress(Refused):  # what is still held is tried again below, which gives the reason
        revision.take_together(held.values())
    try:
        dependants = revision.drop(*keeps.values()) if keeps else []
    except Refused as refusal:
        n = next(n for n, keep in keeps.items() if revision.is_built_on(keep))
        raise InputError(f"Keep {n} cannot be dropped: {refusal}. Edit the file.") from refusal
    lines = [f"Dropped keep {n}: {attempts[keep].description}" for n, keep in keeps.items()]
    for later in filter(numbers.__contains__, dependants):
        lines.append(
            f"Keep {numbers[later]} {attempts[later].reason}, so it is off the branch too, "
            f"and held: {attempts[later].description}"
        )
    for n, index in held.items():
        try:
            if index in revision.held:  # it may fit now that the keeps are gone
                revision.take(index)
        except Refused as refusal:
            raise InputError(
                f"Held edit {n} cannot be taken: {refusal}. Edit the file."
            ) from refusal
        lines.append(f"Took held edit {n}: {attempts[index].description}")
    return lines


def undo(run: Run) -> int:
    if not run.state:
        raise InputError(f"There is no run named {run.settings.tag!r} yet. See --status.")
    run._working.undo(run.say)
    run.print_outcome("undo")
    return 0


def pick_numbered(indexes: Sequence[int], numbers: Sequence[int], noun: str) -> dict[int, int]:
    for n in numbers:
        if n > len(indexes):
            raise InputError(
                f"There is no {noun} {n}: the run has {counted(len(indexes), noun)}. See --status."
            )
    return {n: indexes[n - 1] for n in numbers}


def save_revision(run: Run, revision: Revision, approved: bool, lines: Sequence[str] = ()) -> None:
    old_branch = revision.save(approved=True) if approved else revision.save()
    run.say("\n".join(lines))
    if revision.state.tip == revision.tip_before:
        return
    if revision.state.branch_at != revision.state.tip:
        run.say(
            f"Your choices are saved. {revision.ledger.branch} is checked out, so it takes them "
            "when you have switched away and open this run again."
        )
        return
    branch = revision.ledger.branch
    run.say(
        f"{branch} now has {counted(len(revision.keeps), 'keep')}; --status numbers them afresh."
    )
    if old_branch:
        run.say(f"The branch as it was is kept as {old_branch}.")


def finish_revising(run: Run) -> int:
    if run.settings.apply:
        return run.apply()
    run.print_outcome("review")
    run.say_what_is_next()
    return 0
