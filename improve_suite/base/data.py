"""Reading JSON or YAML."""

import json
import re
from contextlib import suppress
from typing import Any

import yaml

YAML_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?[0-9]+",
    "float": r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?",
    "merge": r"<<",
}


def parse_data(text: str) -> Any:
    """Read JSON or YAML. Raises ValueError, with the line, where the text is neither."""
    with suppress(ValueError, RecursionError):
        return json.loads(text, strict=False)  # first, since YAML takes no tabs
    try:
        return yaml.load(text, PlainLoader)
    except yaml.MarkedYAMLError as error:
        cause = error.problem
        if cause == "found unhashable key":
            cause = "a value that opens with {{ needs quotes"
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ValueError(f"line {line}: {cause}") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(str(error).partition("\n")[0]) from error


class PlainLoader(yaml.SafeLoader):
    """YAML 1.2, in which `no`, `12:30` and `2024-01-02` are text."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012 - PyYAML's own attribute


for kind, pattern in YAML_SCALARS.items():
    PlainLoader.add_implicit_resolver(
        f"tag:yaml.org,2002:{kind}", re.compile(rf"(?:{pattern})\Z"), None
    )
PlainLoader.add_constructor("tag:yaml.org,2002:int", lambda loader, node: int(node.value))
