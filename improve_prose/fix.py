"""`improve-prose fix`: mend files on one branch."""

import argparse
import dataclasses
import json
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import improve
from improve import InputError, Outcome, Project, Run, Settings

from . import suggestions
from .finished import load_finished
from .lint import Linter
from .mender import Inputs, Mender
from .project import select
from .rubrics import RubricSource, stored_rubric
from .selection import Selection, repository_of
from .since import Scope, Since
from .summary import FileRow
from .text import counted, name_in, report, tell

FORMATS = ("rdjson", "patch")


def fix(args: argparse.Namespace) -> int:
    check_flags(args)
    project = Project.find()
    project.fill_in(args)
    settings = Settings.from_args(args)
    has_no_files = not args.paths and not project.paths
    if args.drop or args.take:
        return revise(args)
    if has_no_files and args.since:
        args.paths = ["."]
    elif has_no_files and (args.review or args.apply):
        return revise(args)
    elif has_no_files and args.format:  # those of the stored run
        with Run(settings) as run:
            args.paths = [str(run.root / path) for path in run.files if (run.root / path).exists()]
    settings = dataclasses.replace(
        settings,
        edits=args.edits,
        encoding=args.encoding,
        apply=args.apply and not args.review,  # the review has the last word
        json=args.json and not args.review,
        piped=bool(args.format or args.json),
    )
    status = mend(args, project, settings)
    if args.review and (settings.results / f"{settings.tag}.state.json").exists():
        return revise(args) or status
    return status


def check_flags(args: argparse.Namespace) -> None:
    others = [args.json, args.apply, args.review, args.drop, args.take]
    if args.format and any(others):
        raise InputError(
            "--format goes with none of --json, --apply, --review, --drop and --take. "
            "Run the command twice: the second run makes no call."
        )
    if args.edits == 1:
        raise InputError("--edits must be 2 or more. For one edit at a time, use `improve FILE`.")


def revise(args: argparse.Namespace) -> int:
    """Review, drop, take or apply. `improve` does these for a run of any kind."""
    flags = [f"--tag={args.tag}", f"--check={args.check}", f"--check-timeout={args.check_timeout}"]
    for switch in ("review", "apply", "force", "json", "open", "verbose"):
        if getattr(args, switch):
            flags.append(f"--{switch}")
    for name in ("drop", "take", "allow"):
        flags += [f"--{name}={value}" for value in getattr(args, name)]
    return improve.main(flags)


def mend(args: argparse.Namespace, project: Project, settings: Settings) -> int:
    source = RubricSource.named(args.criteria, settings, saves=True)
    finished = load_finished(settings)
    selection = select(project, args, settings.results, takes_ignored=False)
    texts, earlier = texts_to_mend(selection, args.since)
    if not texts:
        return nothing_to_mend(args, settings, selection)
    args.protect = [*args.protect, *Project.in_use(project.protect, texts.values())]

    with Run(settings, list(texts)) as run, ExitStack() as stack:
        run.model("mutator")  # so that a wrong name is found before anything is paid for
        evaluator = run.model("evaluator")
        linter = start_linter(args, run, stack)
        if run.state and not args.criteria and not settings.rescore:
            run.say(f"The rubric is the one that the run {settings.tag!r} began with.")
            rubric = stored_rubric(run.state.identity.get("rubric", ""))
        else:
            rubric = source.rubric(evaluator, list(texts.values()), args.goal)
        by_path = {name_in(run.root, file): text for file, text in earlier.items()}
        inputs = Inputs(rubric, linter, by_path, finished, unread_rows(selection, run.root))
        mender = Mender(run, args, inputs)
        try:
            run.finish(mender, mender.propose)
        finally:
            mender.remember_finished()
            if settings.json and run.outcome:
                print_json(run.outcome, mender.rows())
        if args.format == "patch":
            write_out(mender.patch())
        elif args.format:
            write_out(suggestions.rdjson(run, mender))
        faults = [outcome for outcome in mender.outcomes() if outcome.fault]
        for outcome in faults:
            report(f"{outcome.path} was set aside: {outcome.fault}")
    return 1 if faults or selection.problems else 0


def texts_to_mend(selection: Selection, ref: str) -> tuple[dict[Path, str], dict[Path, str]]:
    """The text of each file, and under --since, its text as it was."""
    if not ref or not selection.files:
        return selection.read(selection.files), {}
    folder = min(selection.files).parent
    root = repository_of(folder)
    if not root:
        raise InputError(f"{folder} is not in a git repository. Run `git init` there first.")
    since = Since(root, ref)
    texts = selection.read(selection.files.intersection(since.changed))
    earlier = {file: since.earlier_text(file) for file in texts}
    written_in = {
        file: text
        for file, text in texts.items()
        if Scope.between(earlier[file], text).passages(text)
    }
    return written_in, earlier


def start_linter(args: argparse.Namespace, run: Run, stack: ExitStack) -> Linter | None:
    """Lint the files as they stand. Raises InputError where the linter does not work."""
    if not args.lint:
        return None
    scratch = stack.enter_context(run.scratch(run.files))
    linter = Linter(args.lint, scratch, next(iter(run.files)), args.check_timeout)
    found = sum(len(findings) for findings in linter.findings(run.files).values())
    run.say(f"The linter has {counted(found, 'finding')} in {counted(len(run.files), 'file')}.")
    return linter


def unread_rows(selection: Selection, root: Path) -> list[FileRow]:
    return [
        FileRow(name_in(root, file), "failed", error=improve.plain(problem))
        for file, problem in selection.problems.items()
    ]


def nothing_to_mend(args: argparse.Namespace, settings: Settings, selection: Selection) -> int:
    """No run begins, but a program that reads the output still gets a whole one."""
    if args.since:
        tell(f"None of these files has a line that changed since {args.since}.")
    else:
        tell("There is nothing to mend: each file is empty or excluded.")
    if args.format == "rdjson":
        write_out(suggestions.as_rdjson([]))
    if args.json:
        outcome = Outcome(settings.tag, "", None, None, 0, "no-reliable-gain", "exhausted", 0, 0)
        print_json(outcome, unread_rows(selection, Path.cwd()))
    return 1 if selection.problems else 0


def print_json(outcome: Outcome, rows: Sequence[FileRow]) -> None:
    print(json.dumps({**vars(outcome), "files": [vars(row) for row in rows]}))


def write_out(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
