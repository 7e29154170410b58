"""What --protect is given: plain words, or a regular expression."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from improve.base.errors import InputError
from improve.base.safe_text import lf


def protected_pattern(given: str, texts: Collection[str]) -> re.Pattern[str] | None:
    """As plain words where a text has those, as it may have C++ or $5, and else as a pattern.

    None where it matches nothing either way.
    """
    as_words = re.escape(given).replace(r"\ ", r"\s+")  # which a line may be wrapped between
    for source in (as_words, given):
        if not fault_in(source) and any(
            re.search(source, lf(text), re.MULTILINE) for text in texts
        ):
            return re.compile(source, re.MULTILINE)
    return None


def fault_in(pattern: str) -> str:
    try:
        re.compile(pattern, re.MULTILINE)
    except (re.error, OverflowError) as error:
        return str(error)
    return ""


def protected_patterns(protect: Sequence[str], texts: Collection[str]) -> list[re.Pattern[str]]:
    """Raises InputError for one that matches nothing."""
    patterns = []
    for given in protect:
        pattern = protected_pattern(given, texts)
        if not pattern:
            fault = fault_in(given)
            more = f", and is no regular expression: {fault}" if fault else ""
            raise InputError(
                f"--protect {given!r} matches nothing in the artifact{more}. Check the spelling."
            )
        patterns.append(pattern)
    return patterns
