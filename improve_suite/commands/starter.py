"""`init`: the files that a new project starts from."""

import argparse
import json
from pathlib import Path

from improve import InputError, plain
from improve_suite.project.config import CONFIG, read_config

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


def init_command(args: argparse.Namespace) -> int:
    """Write whichever starter files are missing. None is ever overwritten."""
    config = read_config()
    for name in args.artifact or []:
        if not Path(name).expanduser().is_file():
            remedy = "Check the path, or leave out --artifact for a starter prompt."
            raise InputError(f"{name} is no file. {remedy}")
    artifacts = args.artifact or config.artifacts or ["prompt.txt"]
    new_config = {"artifact": artifacts[0] if len(artifacts) == 1 else artifacts}
    if args.runner:
        new_config["runner"] = args.runner
    if args.model:
        new_config["model"] = args.model

    files = {
        CONFIG: json.dumps(new_config, indent=2) + "\n",
        Path(config.test_cases): "".join(json.dumps(case) + "\n" for case in STARTER_CASES),
        Path(config.assertions): STARTER_ASSERTIONS,
        **{Path(name): STARTER_PROMPT for name in artifacts},
    }
    for path, text in files.items():
        write_if_missing(path.expanduser(), text)
    print("Put in your own cases (30 or more give a firm verdict) and assertions. Then:")
    print("  improve-suite assess")
    print("  improve-suite run --tag first")
    return 0


def write_if_missing(path: Path, text: str) -> None:
    if path.exists():
        print(plain(f"Kept {path} as it is."))
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    print(plain(f"Wrote {path}."))
