"""`run --from-archive`: reads the changes that `explore` wrote, and proposes them to the gate."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from improve import Candidate, Files, InputError, Version, plain, read_text

from ..shared.records import Records, diff
from .settings import PRIMITIVES, RECIPES, extend

FORMAT = 1
ENTRY_ID = re.compile(r"\w{1,40}", re.ASCII)  # it becomes part of a file's name


@dataclass(frozen=True)
class Entry:
    id: str
    description: str
    rewrites: Sequence[Sequence[str]]
    recipes: Sequence[Sequence[str]]  # one, or none
    test: str

    @classmethod
    def read(cls, data: Mapping[str, Any]) -> "Entry":
        """Raises ValueError, LookupError or TypeError where the JSON is no entry."""
        rewrites = [texts(row, 2) for row in data["rewrites"]]
        recipes = []
        if data.get("recipe"):
            recipes.append(texts(data["recipe"], 3))
        name, description, test = texts(
            [data["id"], data["description"], data["validation"]["test"]], 3
        )
        if not ENTRY_ID.fullmatch(name):
            raise ValueError(f"{name!r} is no id")
        return cls(name, plain(description), rewrites, recipes, test)

    @property
    def goal(self) -> str:
        return f"archive entry {self.id}"

    def apply(self, files: Files) -> dict[str, str]:
        return {
            PRIMITIVES: extend(files[PRIMITIVES], "PRIMITIVES", self.rewrites),
            RECIPES: extend(files[RECIPES], "RECIPES", self.recipes),
            f"tests/evolve/test_evolve_explored_{self.id}.py": self.test,
        }


def texts(row: Any, count: int) -> tuple[str, ...]:
    if len(row) != count or not all(isinstance(text, str) for text in row):
        raise ValueError(f"{count} texts were expected")
    return tuple(row)


def read_archive(file: Path, wanted: Sequence[str]) -> list[Entry]:
    """Its entries, or with `wanted` only those ids. Raises InputError where that cannot be had."""
    if not file.exists():
        raise InputError(f"There is no archive at {file}. Run `improve-evolve explore` first.")
    try:
        saved = json.loads(read_text(file))
        if saved["format"] != FORMAT:
            raise InputError(
                f"{file} has an unknown format, perhaps a newer one. Upgrade, or explore again."
            )
        entries = [Entry.read(data) for data in saved["entries"]]
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(
            f"{file} is damaged, or is no archive. Run `improve-evolve explore` again."
        ) from error
    if not wanted:
        return entries
    if missing := set(wanted) - {entry.id for entry in entries}:
        raise InputError(
            f"{file} has no entry {min(missing)!r}. "
            "With --from-archive, --goal takes an entry's id."
        )
    return [entry for entry in entries if entry.id in wanted]


@dataclass(frozen=True)
class Archivist:
    """Proposes the entries in order, each as a patch to the champion with its plan's test."""

    entries: Sequence[Entry]
    records: Records

    def __call__(self, champion: Version, n: int) -> list[Candidate]:
        # One that was only outscored had cleared the gate, so it is tried on the new champion too.
        tried = {record.goal for record in self.records.all if record.outcome != "outscored"}
        untried = [entry for entry in self.entries if entry.goal not in tried]
        candidates = []
        for entry in untried[:n]:
            changed = entry.apply(champion.files)
            self.records.add(entry.goal, entry.description, diff(champion.files, changed))
            candidates.append(Candidate(entry.description, files=changed))
        return candidates
