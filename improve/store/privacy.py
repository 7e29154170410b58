"""No copy of the user's text may be easier to read or to commit than the original."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from improve.base.errors import InputError
from improve.base.settings import Settings, run_file
from improve.store.git import Repository, batches

RUN_FILES = ("tsv", "state.json", "calls.jsonl", "rubric.md", "files")
# Written afresh each time. The user may have a file of their own by one of these names.
OUTPUTS = ("html", "review.html", "docx")
# For the group and for others: the bit to read a file, the bit to enter a folder, and all three.
READERS = (
    (stat.S_IRGRP, stat.S_IXGRP, stat.S_IRWXG),
    (stat.S_IROTH, stat.S_IXOTH, stat.S_IRWXO),
)


def kept_out(path: Path, copy: Path) -> int:
    """The permission bits of those who cannot read a file, but might reach a copy in a folder."""
    if not path.exists():
        return 0
    folders = [folder for folder in path.parents if not copy.resolve().is_relative_to(folder)]
    bits = 0
    for read, enter, all_three in READERS:
        can_reach = all(folder.stat().st_mode & enter for folder in folders)
        if not (can_reach and path.stat().st_mode & read):
            bits |= all_three
    return bits


def needs_own_history(repository: Repository, paths: Sequence[Path]) -> bool:
    """Whether a file is ignored, or is untracked and would have more readers in the repository."""
    names = [str(path) for path in paths if path.is_relative_to(repository.root)]
    for batch in batches(names):
        if repository.list_files("--others", "--ignored", "--", *batch):
            return True
        for name in repository.list_files("--others", "--", *batch):
            folder = repository.git_folder
            if kept_out(repository.root / name, folder) & folder.stat().st_mode:
                return True
    return False


@contextmanager
def as_private_as(paths: Sequence[Path], settings: Settings) -> Iterator[None]:
    """Within the block, nothing that this process makes has readers that these files lack."""
    bits = 0
    for path in paths:
        bits |= kept_out(path, settings.results)
    if not bits:
        yield
        return
    for suffix in RUN_FILES:  # which were made when the files were less private
        file = run_file(settings, suffix)
        if file.exists() and not file.is_symlink():
            file.chmod(file.stat().st_mode & ~bits)
    usual = os.umask(0o077)  # the only way to read it is to set it
    os.umask(usual | bits)
    try:
        yield
    finally:
        os.umask(usual)


def keep_out_of_git(settings: Settings, home: Path) -> None:
    """Have git ignore a run's files in a results folder that does not ignore itself.

    `home` is where its branch is. The folder may be the user's own, so their files and their
    .gitignore are left as they are.
    """
    results = settings.results.resolve()
    rules = results / ".gitignore"
    if not results.is_dir() or b"*" in lines_of(rules):
        return
    try:
        around = Repository(results)
        rules = around.git_folder / "info" / "exclude"
        folder = "".join(f"/{part}" for part in results.relative_to(around.root).parts)
        folder = re.sub(r"[\\*?\[]", r"\\\g<0>", folder)
    except InputError:  # it is in no repository, but one day it may be
        folder = ""
    known = lines_of(rules)
    tag = settings.tag
    names = [f"{stem}.{suffix}" for stem in (tag, f"{tag}-old*") for suffix in RUN_FILES]
    if os.fsencode(f"{folder}/{names[0]}") not in known:  # so the run has written no output yet
        outputs = (run_file(settings, suffix) for suffix in OUTPUTS)
        names += [output.name for output in outputs if not output.exists()]
    if home.parent == results:
        names.append(home.name)
    new = [line for name in names if (line := os.fsencode(f"{folder}/{name}")) not in known]
    if new:
        rules.parent.mkdir(exist_ok=True)
        with rules.open("ab") as file:
            file.write(b"\n".join([b"", *new, b""]))


def lines_of(file: Path) -> list[bytes]:
    with suppress(FileNotFoundError):
        return file.read_bytes().splitlines()
    return []
