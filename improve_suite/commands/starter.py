"""`init`: the files that a new project starts from."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

from improve import (
    InputError,
    Run,
    RunFailed,
    Settings,
    Unjudged,
    plain,
    read_text,
    temporary_folder,
    write_whole,
)
from improve_suite.project.config import CONFIG, Config, read_config
from improve_suite.project.models import choose_for_role
from improve_suite.prompts.prompts import Prompts
from improve_suite.proposing.drafting import Draft, draft

STARTER_PROMPT = "Answer the user's question.\n"
STARTER_CASES = [
    {
        "id": "capital",
        "input": "What is the capital of France?",
        "expected": "Paris",
        "category": "places",
    },
    {
        "id": "opposite",
        "input": "What is the opposite of early?",
        "expected": "late",
        "category": "words",
    },
    {"id": "sum", "input": "What is 12 plus 30?", "expected": "42", "category": "numbers"},
]
STARTER_ASSERTIONS = '''\
"""A case passes when every function in ASSERTIONS gives a true value. \
The mutator reads their docstrings."""


def is_correct(output, case):
    """Give the right answer."""
    return case["expected"].lower() in output.lower()


def is_short(output):
    """Reply in at most three words."""
    return len(output.split()) <= 3


ASSERTIONS = [is_correct, is_short]
'''


STARTER = Draft("".join(json.dumps(case) + "\n" for case in STARTER_CASES), STARTER_ASSERTIONS)


def init_command(args: argparse.Namespace) -> int:
    """Put the flags in the config, and write what is missing. The user's own files always stay."""
    config = read_config()
    for name in args.artifact or []:
        if not Path(name).expanduser().is_file():
            remedy = "Check the path, or leave out --artifact for a starter prompt."
            raise InputError(f"{name} is no file. {remedy}")
    if (args.goal or args.mutator) and not args.draft:
        raise InputError("--goal and --mutator go with --draft. Add that, or leave them out.")
    artifacts = args.artifact or config.artifacts or ["prompt.txt"]
    cases = Path(config.test_cases).expanduser()
    assertions = Path(config.assertions).expanduser()

    if args.draft:
        check_room_for_a_draft(cases, assertions)
        drafted = ask_for_a_draft(args, config, artifacts)
        write(cases, drafted.cases)
        write(assertions, drafted.assertions)
        advice = "A model wrote these, and they will define what is better. Read and mend them."
    else:
        write_if_missing(cases, STARTER.cases)
        write_if_missing(assertions, STARTER.assertions)
        for name in artifacts:
            write_if_missing(Path(name).expanduser(), STARTER_PROMPT)
        advice = "Put in your own cases (30 or more give a firm verdict) and assertions."
    write_config(args, artifacts)
    print(f"{advice} Then:")
    print("  improve-suite assess")
    print("  improve-suite run --tag first")
    return 0


def check_room_for_a_draft(cases: Path, assertions: Path) -> None:
    for path, starter in ((cases, STARTER.cases), (assertions, STARTER.assertions)):
        if path.exists() and read_text(path) != starter:
            raise InputError(f"A draft would replace {path}. Move that file away first.")


def ask_for_a_draft(args: argparse.Namespace, config: Config, artifacts: Sequence[str]) -> Draft:
    paths = [Path(name).expanduser() for name in artifacts]
    if not all(path.is_file() for path in paths):
        raise InputError("--draft needs a prompt to draft cases for. Give it as --artifact.")
    with temporary_folder() as folder:
        settings = Settings("draft", mutator=args.mutator, results=folder)
        with Run(settings, paths, anywhere=True) as run:
            model = choose_for_role(run, "mutator", args.model or config.model)
            if model.small:
                raise InputError("The embedded model cannot draft cases. Give --mutator, or a key.")
            variables = [] if args.runner or config.runner else Prompts(run.files).variables
            run.say(f"Asking {model.name} for cases and assertions.")
            try:
                return draft(model, run.files, variables, args.goal)
            except Unjudged as error:
                raise RunFailed(f"There is no draft: {error}. Try another --mutator.") from error


def write_config(args: argparse.Namespace, artifacts: Sequence[str]) -> None:
    """Keys that no flag gives stay as they are."""
    old = json.loads(read_text(CONFIG)) if CONFIG.exists() else {}
    given = {"runner": args.runner, "model": args.model}
    if args.artifact or not read_config().artifacts:
        given = {"artifact": artifacts[0] if len(artifacts) == 1 else artifacts, **given}
    changes = {key: value for key, value in given.items() if value and value != old.get(key)}
    if changes:
        write(CONFIG, json.dumps(old | changes, indent=2) + "\n")
    for key in sorted(changes.keys() & old.keys()):
        print(plain(f"Its {key} is now {changes[key]}, and was {old[key]}."))


def write_if_missing(path: Path, text: str) -> None:
    if path.exists():
        print(plain(f"Kept {path} as it is."))
    else:
        write(path, text)


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, text.encode())
    print(plain(f"Wrote {path}."))
