"""What a config points to: files by file://, and its own parts by $ref."""

import glob
from pathlib import Path
from typing import Any, TypeGuard

from improve import InputError
from improve_suite.base.data import parse_data
from improve_suite.base.templates import item_of
from improve_suite.cases.records import read_any_size

SCHEME = "file://"
DATA_SUFFIXES = (".json", ".yaml", ".yml")
DEEPEST = 50  # levels of a config; only a $ref or an alias that holds itself goes deeper


class Unsupported(Exception):
    """Something that promptfoo does and we do not. The message names it."""


def is_reference(value: object) -> TypeGuard[str]:
    return isinstance(value, str) and value.startswith(SCHEME)


def path_of(reference: str, base: Path) -> Path:
    return base / reference.removeprefix(SCHEME)


def paths_of(reference: str, base: Path) -> list[Path]:
    """The files that a path or a pattern names. Raises InputError where there is none."""
    path = path_of(reference, base)
    if path.is_file():
        return [path]
    names = glob.glob(reference.removeprefix(SCHEME), root_dir=base, recursive=True)
    files = [base / name for name in sorted(names) if (base / name).is_file()]
    if not files:
        raise InputError(f"{path} is no file, though promptfoo's config names it. Check the path.")
    return files


def read_data(path: Path) -> Any:
    """A JSON or YAML file, with each $ref to a part of itself replaced by that part."""
    try:
        data = parse_data(read_any_size(path))
        return resolved(data, data)
    except ValueError as error:
        raise InputError(f"{path}: {error}. Mend it.") from error


def resolved(value: Any, root: Any, depth: int = 0) -> Any:
    if depth > DEEPEST:
        raise ValueError("a $ref or an alias refers to itself")
    if isinstance(value, list):
        return [resolved(item, root, depth + 1) for item in value]
    if not isinstance(value, dict):
        return value
    pointer = value.get("$ref")
    is_in_schema = str(pointer).startswith(("#/$defs/", "#/definitions/"))
    if isinstance(pointer, str) and pointer.startswith("#/") and not is_in_schema:
        target: object = root
        for key in pointer.split("/")[1:]:
            target = item_of(target, key)
        if target is not None:
            return resolved(target, root, depth + 1)
    return {str(key): resolved(item, root, depth + 1) for key, item in value.items()}


def loaded(value: Any, base: Path) -> Any:
    """The value, or where it points to a file of data or text, what that holds."""
    if not is_reference(value):
        return value
    path = path_of(value, base)
    if path.suffix in DATA_SUFFIXES:
        return read_data(path)
    if path.suffix != ".txt":
        raise Unsupported(f"a value from a {path.suffix.partition(':')[0]} file")
    return read_any_size(path).strip()


def as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def as_object(value: Any, what: str) -> dict[str, Any]:
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise InputError(f"{what} is {str(value)[:60]!r}. Make it an object, with keys and values.")
    return value
