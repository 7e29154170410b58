"""Reading the number that a command printed last."""

import math
import re

from improve import plain

MINUS_SIGN = "\u2212"
LINE_SHOWN = 60  # characters, from the end of a line whose number is ambiguous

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
JOINED_AFTER = re.compile(r"[m_']\d")


class Unmeasured(Exception):
    """The command gave no usable number."""


def last_number(text: str) -> float:
    """Raises Unmeasured where there is no number, or the last is ambiguous or not finite."""
    text = plain(text.replace("\r", "\n"), lines=True).replace(MINUS_SIGN, "-")
    matches = list(NUMBER.finditer(text))
    if not matches:
        raise Unmeasured("printed no number on stdout")
    last = matches[-1]
    value = to_float(last[0])
    is_joined = JOINED_BEFORE.search(text[: last.start()]) or JOINED_AFTER.match(text, last.end())
    if value is None or is_joined:
        ending = line_around(text, last.start())[-LINE_SHOWN:]
        raise Unmeasured(
            f"ended with {ending!r}, which is ambiguous; print a plain number such as 1234.5 last"
        )
    if not math.isfinite(value):
        raise Unmeasured(f"printed {last[0]}")
    return value


def to_float(token: str) -> float | None:
    """The value, or None for a token such as 1,5 or 1.2.3."""
    if IN_THOUSANDS.fullmatch(token):
        token = token.replace(",", "")
    try:
        return float(token)
    except ValueError:
        return None


def line_around(text: str, at: int) -> str:
    start = text.rfind("\n", 0, at) + 1
    return text[start:].partition("\n")[0]
