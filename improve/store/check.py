"""Running --check on a version of the files."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from improve.base.errors import InputError
from improve.base.safe_text import keyless_env, plain
from improve.base.vocabulary import Files
from improve.sandbox.code import holds_code
from improve.sandbox.sandbox import Sandbox
from improve.store.scratch import Scratch

# Gives a scratch copy that holds these files, or only its folder.
Checkout = Callable[[Files], AbstractContextManager[Scratch | Path]]


def check_failure(command: str, timeout: float, checkout: Checkout, files: Files) -> str:
    """How a command fails on these files, or "". Raises InputError where it needs a sandbox."""
    if not command:
        return ""
    with checkout(files) as scratch:
        if not isinstance(scratch, Scratch):
            sandbox = Sandbox(confined=any(holds_code(*file) for file in files.items()))
            scratch = Scratch(scratch, scratch / next(iter(files)), sandbox=sandbox)
        if scratch.for_new_examples:
            try:
                scratch = scratch.for_new_examples()
            except InputError:
                return "it might run a code example that is new, and there is no sandbox here"
        src = scratch.folder / "src"
        if src.is_dir():  # or an install that we cannot see would import the original
            scratch = dataclasses.replace(scratch, import_paths=(src, *scratch.import_paths))
        done = scratch.run(command, timeout, keyless_env())
    if not done.problem:
        return ""
    last_words = plain(f"{scratch.without_secrets(done.stdout)} {done.stderr}")[-400:]
    return f"it {done.problem}. {last_words}".strip()
