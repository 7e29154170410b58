"""Reading and writing a run's state file."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from improve.base.errors import InputError
from improve.base.memory import Memory
from improve.base.settings import Settings, run_file
from improve.base.vocabulary import Attempt, Edit, Row, Score, Verdict, Version
from improve.store.migrations import FORMAT, migrate
from improve.store.state import Anchors, Applied, State, Step
from improve.text.anchors import Anchor
from improve.text.spans import Splice


def dump_state(state: State) -> bytes:
    return json.dumps({"format": FORMAT, **fields_of(state)}, default=fields_of).encode()


def fields_of(value: Any) -> dict[str, Any]:
    """Like `dataclasses.asdict`, but with no deep copy, which is slow in a long run."""
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def load_state(path: Path) -> State | None:
    """The state in a file, or None where there is no file. Raises InputError.

    A field that the file lacks has its default, so adding one needs no new format.
    """
    try:
        data = json.loads(path.read_bytes())
        migrate(data, path)
        del data["format"]
        data["original"] = load_version(data["original"])
        data["champion"] = load_version(data["champion"])
        data["rows"] = [Row(**row) for row in data["rows"]]
        data["attempts"] = [load_attempt(attempt) for attempt in data["attempts"]]
        data["steps"] = [load_step(step) for step in data["steps"]]
        data["anchors"] = {n: load_anchors(each) for n, each in data.get("anchors", {}).items()}
        data["applied"] = {name: Applied(*each) for name, each in data.get("applied", {}).items()}
        data["memory"] = Memory.load(data.get("memory", {}))
        if data["verdict"]:
            data["verdict"] = Verdict(**data["verdict"])
        return State(**data)
    except FileNotFoundError:
        return None
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is damaged. Use --restart, which keeps it and the branch."
        ) from error


def load_version(data: Mapping[str, Any]) -> Version:
    return Version(data["files"], Score(**data["score"]))


def load_attempt(data: Mapping[str, Any]) -> Attempt:
    """JSON has no tuples, and an attempt must be hashable."""
    fields = {**data, "edits": [Edit(**edit) for edit in data["edits"]]}
    for name, value in fields.items():
        if isinstance(value, list):
            fields[name] = tuple(value)
    return Attempt(**fields)


def load_step(data: Mapping[str, Any]) -> Step:
    patches = {
        path: [Splice(*splice) for splice in patch] for path, patch in data["patches"].items()
    }
    return Step(**{**data, "patches": patches})


def load_anchors(data: Mapping[str, Any]) -> Anchors:
    return {path: [Anchor(*anchor) for anchor in anchors] for path, anchors in data.items()}


def peek(path: Path) -> State | None:
    """A state, where there is a sound one."""
    try:
        return load_state(path)
    except InputError:
        return None


def paths_of(state: State, results: Path) -> list[Path]:
    return [(results.resolve() / state.root / path).resolve() for path in state.original.files]


def saved_paths(settings: Settings) -> list[Path]:
    """The working files of the run that is saved under a tag."""
    state = load_state(run_file(settings, "state.json"))
    if not state:
        raise InputError(
            f"There is no run named {settings.tag!r} in {settings.results}. See --status."
        )
    return paths_of(state, settings.results)
