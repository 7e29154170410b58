"""Where a proposer's new code goes: at the end of a source file, or into a new test file."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

NAME_WORD = re.compile(r"[a-z0-9]{1,20}")
NAME_WORDS = 5  # of a patch's description, in the name of its test file


def appended(text: str, code: str) -> str:
    """A file with code added at its end, in its own line endings. It may be empty so far."""
    added = code.replace("\r\n", "\n").strip("\n") + "\n"
    if not text:
        return added
    if not added.startswith((" ", "\t")):  # indented code goes on with the last block
        added = "\n\n" + added
    if not text.endswith("\n"):
        added = "\n" + added
    if "\r\n" in text:
        added = added.replace("\n", "\r\n")
    return text + added


def new_test_path(folder: str, description: str, taken: Sequence[str]) -> str:
    """A path for a new test file, named as the project names its others.

    The name is new to the whole project, since pytest cannot import two files of one name.
    """
    stem = "_".join(NAME_WORD.findall(description.lower())[:NAME_WORDS]) or "new"
    names = {PurePosixPath(path).name.lower() for path in taken}
    prefixed = sum(name.startswith("test_") for name in names)
    suffixed = sum(name.endswith("_test.py") for name in names)
    pattern = "{}_test.py" if suffixed > prefixed else "test_{}.py"
    name = pattern.format(stem)
    count = 1
    while name in names:
        count += 1
        name = pattern.format(f"{stem}_{count}")
    return str(PurePosixPath(folder, name))
