"""Bringing a state that an earlier release wrote up to the present format.

Each function takes the JSON of one format to the next. Nothing else knows of the earlier ones.
"""

from __future__ import annotations

import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

from improve.base.errors import InputError
from improve.base.vocabulary import Edit
from improve.store.git import Repository
from improve.store.log import SHORT_COMMIT, read_log
from improve.store.state import Step, patches_between
from improve.text.files import decode_file, is_unicode
from improve.text.spans import with_line_ends_like

FORMAT = 3
# How a crash's reason was worded where a call failed for want of a service.
OUTAGE = re.compile(r"answered (5\d\d|402|408|409|429)\b|no (whole )?answer from")


def migrate(data: dict[str, Any], path: Path) -> None:
    """Update the JSON that was read from a state file. The file changes when it is next saved."""
    if data["format"] == 1:
        from_format_1(data, path)
    if data["format"] == 2:
        from_format_2(data, path)
    if data["format"] != FORMAT:
        raise InputError(
            f"{path} was written by a newer auto-improve. Upgrade, or use another --tag."
        )


def from_format_1(data: dict[str, Any], path: Path) -> None:
    """It has no encodings, since every file that was no form of Unicode was read as cp1252."""
    data["encodings"] = {
        name: "cp1252"
        for name, text in data["original"]["files"].items()
        if not text.isascii() and not is_unicode(committed(data, path, 0, name) or b"")
    }
    data["format"] = 2


def from_format_2(data: dict[str, Any], path: Path) -> None:
    for row in data["rows"]:
        row.setdefault("edits", int(row["status"] == "keep"))
        row["outage"] = row["status"] == "crash" and bool(OUTAGE.search(row["reason"]))
    data["history_folder"] = "history" if data.pop("apart", False) else ""
    data["briefings"] = data["identity"].pop("goals and contexts", "").split()
    if "steps" not in data:
        data["steps"] = [asdict(step) for step in steps_of(data, path)]
    original = data["original"]["files"]
    data["applied"] = {  # only its result was stored
        name: [original.get(name), text, original.get(name, ""), text]
        for name, text in data.get("base", {}).items()
        if text != original.get(name)
    }
    root = path.parent.resolve() / data["root"]
    if root.is_dir() and not data["history_folder"]:
        add_beginning(data, Repository(root, root))

    # The log was written after the branch had moved, so it tells whether a kill came between.
    tip = (data["steps"] or data["rows"][:1])[-1]["commit"]
    log = read_log(path.with_name(path.name.replace(".state.json", ".tsv")))
    logged = [row["commit"] for row in log if row["commit"]]
    previous = data.pop("previous")
    if previous != tip and logged[-1:] != [tip[:SHORT_COMMIT]]:
        data["branch_behind_at"] = previous
    data["format"] = 3


def add_beginning(data: dict[str, Any], repository: Repository) -> None:
    """The git branch that the run began on, and the files that it was to create, if git knows."""
    start = data["rows"][0]["commit"]
    if repository.message(start).startswith("Record the artifact"):
        start += "^"
    branches = repository.query("for-each-ref", "--format=%(refname)", f"--points-at={start}")
    users = (ref for ref in branches.split() if re.match(r"refs/heads/(?!improve/)", ref))
    data["checkout"] = next(users, "")
    missing = [name for name in data["original"]["files"] if not (repository.root / name).exists()]
    if "base" not in data:
        data["unwritten"] = [name for name in missing if repository.read(start, name) is None]


def steps_of(data: dict[str, Any], path: Path) -> list[Step]:
    """A run that kept one edit at a time stored no steps, so they are read from its commits."""
    attempts = data["attempts"]
    kept = [index for index, attempt in enumerate(attempts) if attempt["outcome"] == "kept"]
    steps = []
    before = data["original"]["files"]
    for index in kept:
        attempt = attempts[index]
        after = data["champion"]["files"]
        if index != kept[-1]:
            after = before | files_after(data, path, attempt["iteration"])
        patches = patches_between(before, after, [Edit(**edit) for edit in attempt["edits"]])
        commit = data["rows"][attempt["iteration"]]["commit"]
        steps.append(Step(attempt["description"], patches, index, commit))
        before = after
    return steps


def files_after(data: dict[str, Any], path: Path, iteration: int) -> dict[str, str]:
    files = {}
    for name, champion in data["champion"]["files"].items():
        content = committed(data, path, iteration, name)
        if content is not None:
            text, _ = decode_file(content, name, data.get("encodings", {}).get(name, ""))
            files[name] = with_line_ends_like(champion, text)
    return files


def committed(data: dict[str, Any], path: Path, iteration: int, name: str) -> bytes | None:
    """A file as an iteration committed it. None where the commit or the repository is gone."""
    results = path.parent.resolve()
    home = results / (data.get("history_folder") or data["root"])
    if not home.is_dir():
        return None
    return Repository(home, home).read(data["rows"][iteration]["commit"], name)
