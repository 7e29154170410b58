"""What the user's function found, read as it was meant in whichever form it was returned."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from improve import InputError

# The names that promptfoo, DSPy, GEPA and their like give to the parts of a result.
VERDICT_NAMES = ("pass", "passed", "pass_")
REASON_NAMES = ("reason", "feedback", "comment", "explanation", "message", "error")
# These are as likely in a model's own JSON, which `json.loads` as an assertion returns. So they
# count in a dict only where it holds nothing but these and a reason.
DOUBTFUL_NAMES = ("success", "ok", "score")
ROUNDING = 1e-6  # by which a score may stray from its range, as a cosine does


@dataclass(frozen=True)
class Check:
    """What one assertion or scorer found in one output."""

    credit: float | None  # from 0 to 1; None where it does not apply to the case
    reason: str = ""  # in words, for the mutator
    error: str = ""  # what was raised, if anything


class Parts(NamedTuple):
    value: object
    reason: str = ""


def read_assertion(name: str, returned: object) -> Check:
    """A pass or a failure. Raises InputError for a fraction; all else counts by its truth."""
    value, reason = take_apart(returned, (*VERDICT_NAMES, *DOUBTFUL_NAMES))
    fraction = as_number(value)
    if fraction is not None and not math.isfinite(fraction):
        return Check(0, reason or f"gave {fraction}")
    if fraction is not None and 0 < fraction < 1:
        raise InputError(
            f"The assertion {name} returned {fraction:g}, which is neither a pass nor a failure. "
            "Compare it with a bar, or for partial credit move it to a list named SCORERS."
        )
    return Check(float(bool(value)), reason)


def read_score(name: str, returned: object) -> Check:
    """Credit from 0 to 1. Raises InputError for anything else, which no climb should rest on."""
    value, reason = take_apart(returned, ("score", *VERDICT_NAMES, *DOUBTFUL_NAMES))
    score = float(bool(value)) if is_boolean(value) else as_number(value)
    if score is None or not -ROUNDING <= score <= 1 + ROUNDING:
        raise InputError(
            f"{name} returned {repr(returned)[:80]}, which is no score. "
            "Return a number from 0 to 1, or that and feedback in words."
        )
    return Check(min(1.0, max(0.0, score)), reason)


def take_apart(returned: object, value_names: tuple[str, ...]) -> Parts:
    """The value and the reason in a pair, a dict or an object. Anything else is all value."""
    fields = named_parts(returned, value_names)
    for name in value_names:
        if name in fields:
            reasons = [str(fields[key]) for key in REASON_NAMES if fields.get(key)]
            return Parts(fields[name], "; ".join(reasons))
    if not isinstance(returned, tuple | list) or not returned:
        return Parts(returned)

    first, *rest = returned
    if all(is_boolean(item) for item in returned):  # [word in output for word in words]
        return Parts(all(returned))
    ends_in_words = bool(rest) and isinstance(rest[-1], str)
    is_pair = isinstance(returned, tuple) and ends_in_words and not isinstance(first, str)
    if is_boolean(first) or is_pair:
        return Parts(first, " ".join(str(item) for item in rest if item is not None))
    return Parts(returned)


def named_parts(returned: object, value_names: tuple[str, ...]) -> Mapping[str, object]:
    names = (*value_names, *REASON_NAMES)
    if not isinstance(returned, Mapping):
        found = {name: getattr(returned, name, None) for name in names}
        return {name: part for name, part in found.items() if not (part is None or callable(part))}
    has_verdict = any(name in returned for name in VERDICT_NAMES)
    is_a_score = value_names[0] == "score"
    if has_verdict or is_a_score or set(returned) <= set(names):
        return returned
    return {}


def is_boolean(value: object) -> bool:
    return type(value).__name__ in ("bool", "bool_")  # numpy has its own


def as_number(value: object) -> float | None:
    if isinstance(value, numbers.Real | Decimal):
        return float(value)
    return None
