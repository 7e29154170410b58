"""`init`: the files that a new project starts from."""

import argparse
import json
from pathlib import Path

from improve import InputError, plain

from .project import ASSERTIONS, CASES, CONFIG, read_config

PROMPT = "Answer the user's question.\n"
STARTER_CASES = [
    {"id": "capital", "input": "What is the capital of France?", "expected": "Paris", "category": "places"},
    {"id": "opposite", "input": "What is the opposite of early?", "expected": "late", "category": "words"},
    {"id": "sum", "input": "What is 12 plus 30?", "expected": "42", "category": "numbers"},
]
STARTER_ASSERTIONS = '''\
"""A case passes when every function in ASSERTIONS gives a true value. The mutator reads their docstrings."""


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
    named = config.get("artifact") or config.get("prompt")
    if args.artifact and not Path(args.artifact).is_file():
        raise InputError(f"{args.artifact} is no file. Check the path, or leave out --artifact for a starter prompt.")
    wanted = {"artifact": args.artifact or named or "prompt.txt", "runner": args.runner, "model": args.model}
    files = {
        CONFIG: json.dumps({key: value for key, value in wanted.items() if value}, indent=2) + "\n",
        Path(config.get("test_cases", CASES)): "".join(json.dumps(case) + "\n" for case in STARTER_CASES),
        Path(config.get("assertions", ASSERTIONS)): STARTER_ASSERTIONS,
        Path(wanted["artifact"]): PROMPT,
    }
    for path, text in files.items():
        if path.exists():
            print(plain(f"Kept {path} as it is."))
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
            print(plain(f"Wrote {path}."))
    print("Put in your own cases (30 or more give a firm verdict) and assertions. Then:")
    print("  improve-suite assess\n  improve-suite run --tag first")
    return 0
