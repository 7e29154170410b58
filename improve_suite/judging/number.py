"""Reading a number from what a command printed: the last, or the one with a given name."""

import math
import re
from typing import NamedTuple

from improve import plain

MINUS_SIGN = "\u2212"
LINE_SHOWN = 100  # characters of a long line, up to its number and a little beyond
AFTER_SHOWN = 20

# Digits inside a name are no number. A unit may follow, as in 12ms.
NUMBER = re.compile(
    r"""
      (?<![\w.,])                     # not the 95 of p95
      (?<![^\W\d]-)                   # not the 8 of utf-8
      [-+]?
      (?:
          (?:
              \d+ (?:[.,]\d+)*        # 1,234.5, and the whole of a doubtful 1.2.3
            | \.\d+                   # .5
          )
          (?:\.?e[-+]?\d+)?           # with an exponent: 1.5e-3
        | nan\b                       # NaN
        | inf(?:inity)?\b             # inf
      )
    |
      (?<=[^\W\d][.,])                # after a word and a comma or full stop: size,42
      (?<!\de[.,])                    # but not after a broken exponent: 1e,5
      [-+]? \d+ (?:\.\d+)? (?:e[-+]?\d+)?
    """,
    re.VERBOSE | re.IGNORECASE,
)
IN_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")  # 1,234,567.5
# What joins a number to a neighbour, as in 0m1.5s, 1:02.5, 1_000 and 1'000.
JOINED_BEFORE = re.compile(r"\d[m:_']$")
JOINED_AFTER = re.compile(r"[m:_']\d")

# What makes the words before a number its name: `val_bpb: `, `eval/loss=` or `"top-1": `.
NAME = re.compile(r"""(?<![\w./@-])(?P<name>[^\W\d][\w./@-]*)["']?[ \t]*[:=][ \t]*["']?""")


class Reading(NamedTuple):
    value: float
    line: str  # that it was read from
    name: str  # empty where it has none
    names: list[str]  # of all the numbers that have one


class Unmeasured(Exception):
    """The command gave no usable number."""


def read_number(text: str, name: str = "") -> Reading:
    """The last number, or the last that follows this name.

    Raises Unmeasured where there is none, or it is ambiguous or not finite.
    """
    text = plain(text.replace("\r", "\n"), lines=True).replace(MINUS_SIGN, "-")
    numbers = {match.start(): match for match in NUMBER.finditer(text)}
    names = {match.end(): match["name"] for match in NAME.finditer(text) if match.end() in numbers}
    all_names = list(dict.fromkeys(names.values()))
    places = list(numbers)
    if name:
        places = [at for at in places_after(name, text) if at in numbers]
    if not places:
        raise Unmeasured(describe_absence(name, all_names))
    found = numbers[places[-1]]
    line = line_around(text, found)

    value = to_float(found[0])
    is_named = found.start() in names  # so the "1:" of "f1:0.5" joins nothing
    is_joined_before = not is_named and JOINED_BEFORE.search(text[: found.start()])
    if value is None or is_joined_before or JOINED_AFTER.match(text, found.end()):
        raise Unmeasured(
            f"printed {line!r}, which is ambiguous; print a plain number such as 1234.5"
        )
    if not math.isfinite(value):
        raise Unmeasured(f"printed {found[0]}")
    return Reading(value, line, name or names.get(found.start(), ""), all_names)


def places_after(name: str, text: str) -> list[int]:
    """Where a number of this name would start, as in `loss: 1`, `"loss": 1` or `loss  1`."""
    label = rf"""(?<![\w./@-]){re.escape(name.rstrip(":= "))}["']?[ \t:=|,]+["']?"""
    return [match.end() for match in re.finditer(label, text)]


def describe_absence(name: str, names: list[str]) -> str:
    if not name:
        return "printed no number on stdout"
    if not names:
        return f"printed no number named {name!r} on stdout"
    return f"printed no number named {name!r} on stdout, only {', '.join(names)}"


def to_float(token: str) -> float | None:
    """The value, or None for a token such as 1,5 or 1.2.3."""
    if IN_THOUSANDS.fullmatch(token):
        token = token.replace(",", "")
    try:
        return float(token)
    except ValueError:
        return None


def line_around(text: str, number: re.Match[str]) -> str:
    before = text[: number.end()].rpartition("\n")[2]
    after = text[number.end() :].partition("\n")[0]
    if len(before + after) > LINE_SHOWN:
        return plain(before[AFTER_SHOWN - LINE_SHOWN :] + after[:AFTER_SHOWN])
    return plain(before + after)
