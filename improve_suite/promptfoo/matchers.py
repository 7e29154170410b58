"""What each of promptfoo's plain assertions looks for in an output."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from improve_suite.base.data import parse_data
from improve_suite.promptfoo.references import Unsupported
from improve_suite.promptfoo.rendering import javascript_text

Matcher = Callable[[str], bool]
Make = Callable[[Any, float | None], Matcher]  # from a value and a threshold; raises ValueError

DISTANCE = 5  # edits, where levenshtein has no threshold
MOST_OBJECTS = 200  # places in an output that are tried as the start of a JSON object
LISTED = re.compile(
    r"""
    \s* (?:
        " (?P<quoted> (?: \\. | "" | [^"\\] )* ) " \s* (?=,|$)   # "Paris, France"
      | (?P<bare> [^,]+ )                                        # Lima
    )
    """,
    re.VERBOSE | re.DOTALL,
)
REGEX_PART = re.compile(
    r"""
      \\k<\w+>                      # \k<year>
    | \\.                           # \s
    | \[ (?: \\. | [^\]\\] )* \]    # [$.]
    | \(\?< (?![=!])                # the opening of (?<year>...)
    | \(\? [a-zP]                   # the opening of (?i), which is Python's
    | \{,                           # {,3} is plain text in JavaScript
    | .                             # $
    """,
    re.VERBOSE | re.DOTALL,
)
SPACES = r"\s\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
IN_PYTHON = {  # the parts of a JavaScript pattern that Python would read otherwise
    "$": r"\Z",
    ".": r"[^\n\r\u2028\u2029]",
    "(?<": "(?P<",
    "{,": r"\{,",
    "[^]": r"[\s\S]",
    "[]": "(?!)",
    r"\s": f"[{SPACES}]",
    r"\S": f"[^{SPACES}]",
    r"\A": "A",
    r"\Z": "Z",
}


def as_scalar(value: Any) -> str:
    if value in (None, "") or isinstance(value, list | dict):
        raise ValueError("needs a text or a number as its value")
    return javascript_text(value)


def as_items(value: Any) -> list[str]:
    """A list, or a text of items between commas."""
    if isinstance(value, list):
        return [javascript_text(item) for item in value]
    items = []
    for match in LISTED.finditer(as_scalar(value)):
        if match["quoted"] is not None:
            items.append(re.sub(r'\\(["\\])|"(")', r"\1\2", match["quoted"]))
        elif match["bare"].strip():
            items.append(match["bare"].strip())
    return items


def contains(
    value: Any,
    threshold: float | None,
    fold: Callable[[str], str] = str,
    quantifier: Callable[[list[bool]], bool] | None = None,
) -> Matcher:
    items = as_items(value) if quantifier else [as_scalar(value)]
    return lambda output: (quantifier or all)([fold(item) in fold(output) for item in items])


def starts_with(value: Any, threshold: float | None) -> Matcher:
    start = as_scalar(value)
    return lambda output: output.startswith(start)


def equals(value: Any, threshold: float | None) -> Matcher:
    if not isinstance(value, list | dict | None):
        return lambda output: output == javascript_text(value)
    return lambda output: any(is_same(found, value) for found in whole_json(output))


def is_same(one: Any, other: Any) -> bool:
    """Equality in which true is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(is_same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(is_same, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def levenshtein(value: Any, threshold: float | None) -> Matcher:
    from rapidfuzz.distance import Levenshtein

    wanted = as_scalar(value)
    most = DISTANCE if threshold is None else threshold
    return lambda output: Levenshtein.distance(output, wanted) <= most


def regex(value: Any, threshold: float | None) -> Matcher:
    try:
        pattern = re.compile(REGEX_PART.sub(in_python, as_scalar(value)), re.ASCII)
    except re.error as error:
        raise Unsupported(f"a pattern that Python cannot read ({error.msg})") from error
    return lambda output: bool(pattern.search(output))


def in_python(match: re.Match[str]) -> str:
    part = match[0]
    if part in IN_PYTHON:
        return IN_PYTHON[part]
    if part.startswith("(?"):
        raise Unsupported(f"{part}, which JavaScript reads otherwise or not at all")
    if part.startswith(r"\k<"):
        return f"(?P={part[3:-1]})"
    if part.startswith("["):
        return re.sub(r"\\.", lambda escape: SPACES if escape[0] == r"\s" else escape[0], part)
    return part


def refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


def whole_json(output: str) -> list[Any]:
    """The output's value, in a list that is empty where it is not JSON."""
    try:
        return [json.loads(output, parse_constant=refuse_constant)]
    except (ValueError, RecursionError):
        return []


def json_objects(output: str) -> Iterator[Any]:
    """The objects within a text. promptfoo also takes what YAML can read, and closes braces."""
    end = 0
    for opening in list(re.finditer(r"\{", output))[:MOST_OBJECTS]:
        start = opening.start()
        if start < end:
            continue
        with suppress(ValueError, RecursionError):
            found, end = json.JSONDecoder().raw_decode(output, start)
            yield found
            continue
        with suppress(ValueError):
            braced = up_to_closing_brace(output[start:])
            yield parse_data(braced)
            end = start + len(braced)


def up_to_closing_brace(text: str) -> str:
    depth = 0
    for brace in re.finditer("[{}]", text):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return text[: brace.end()]
    return text + "}" * depth


def has_json(schema: Any, threshold: float | None, find: Callable[[str], Any]) -> Matcher:
    if not schema:
        return lambda output: any(True for _ in find(output))
    try:
        import jsonschema
    except ImportError as error:
        raise Unsupported("a schema (for that, run: pip install jsonschema)") from error
    if isinstance(schema, str):
        schema = parse_data(schema)
    if re.search(r'"\$ref": "(?!#)', json.dumps(schema)):
        raise Unsupported("a schema that refers to another")
    checker = jsonschema.Draft7Validator
    try:
        checker.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise ValueError(f"has a bad schema ({error.message})") from error
    validator = checker(schema, format_checker=checker.FORMAT_CHECKER)
    return lambda output: any(validator.is_valid(found) for found in find(output))


MATCHERS: Mapping[str, Make] = {
    "equals": equals,
    "contains": contains,
    "contains-all": partial(contains, quantifier=all),
    "contains-any": partial(contains, quantifier=any),
    "icontains": partial(contains, fold=str.lower),
    "icontains-all": partial(contains, fold=str.lower, quantifier=all),
    "icontains-any": partial(contains, fold=str.lower, quantifier=any),
    "starts-with": starts_with,
    "regex": regex,
    "levenshtein": levenshtein,
    "is-json": partial(has_json, find=whole_json),
    "contains-json": partial(has_json, find=json_objects),
}
