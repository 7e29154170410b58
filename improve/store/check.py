"""Running --check on a version of the files."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from improve.base.safe_text import keyless_env, plain
from improve.base.vocabulary import Files
from improve.store.scratch import Scratch

# Gives a scratch copy that holds these files, or only its folder.
Checkout = Callable[[Files], AbstractContextManager[Scratch | Path]]


def check_failure(command: str, timeout: float, checkout: Checkout, files: Files) -> str:
    if not command:
        return ""
    with checkout(files) as scratch:
        if not isinstance(scratch, Scratch):
            scratch = Scratch(scratch, scratch / next(iter(files)))
        src = scratch.folder / "src"
        if src.is_dir():  # or an install that we cannot see would import the original
            scratch = dataclasses.replace(scratch, import_paths=(src, *scratch.import_paths))
        done = scratch.run(command, timeout, keyless_env())
    if not done.problem:
        return ""
    last_words = plain(f"{done.stdout} {done.stderr}")[-400:]
    return f"it {done.problem}. {last_words}".strip()
