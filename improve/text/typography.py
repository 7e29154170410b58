"""A text's own apostrophes, quotation marks, dashes and ellipses."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

from improve.text.spans import Splice

APOSTROPHES = {"'": r"(?<=\w)'(?=\w)|(?<=s)'(?=\s)", "’": r"(?<=\w)’(?=\w)|(?<=s)’(?=\s)"}
DASHES = {
    "—": r"(?<=\w)—(?=\w)",
    " — ": r"(?<=\w) — (?=\w)",
    " – ": r"(?<=[^\W\d]) – (?=\w)",
    " -- ": r"(?<=\w) -- (?=\w)",
    "---": r"(?<=\w)---(?=\w)",
}
ELLIPSES = {"…": r"(?<=\w)…", "...": r"(?<=\w)\.\.\.(?!\.)"}
QUOTATION_MARKS = [('"', '"'), ("“", "”"), ("„", "“"), ("„", "”"), ("«", "»"), ("``", "''")]
MAJORITY = 0.8  # of the uses, which one form must have to be the text's own
NO_BREAK_SPACES = "\u00a0\u202f"
AS_TYPED = str.maketrans(f"‘’“”{NO_BREAK_SPACES}", "''\"\"  ")


def quoted(opening: str, closing: str) -> str:
    """A pattern for words in these marks. A key or a value, as in JSON, is none."""
    inside = r"(?:[^\"“”„«»`{}\n]|\n(?!\n)){1,500}?"
    return rf"(?<![^\s(\[—–*_])(?<!\":\s)({opening})(?=\S){inside}(?<=\S)({closing})(?![\w:])"


def prevailing(counts: Mapping[str, int]) -> str:
    form = max(counts, key=lambda form: counts[form])
    return form if counts[form] >= max(1, MAJORITY * sum(counts.values())) else ""


@lru_cache(maxsize=4)
def own_forms(prose: str) -> dict[str, str]:
    """By the name of each kind of mark, the form that a text uses. Empty where it has no habit."""
    kinds = {"apostrophe": APOSTROPHES, "dash": DASHES, "ellipsis": ELLIPSES}
    kinds["quotation"] = {" ".join(marks): quoted(*marks) for marks in QUOTATION_MARKS}
    counts = {
        kind: {
            form: len(re.findall(pattern, prose)) if form.split()[0] in prose else 0
            for form, pattern in forms.items()
        }
        for kind, forms in kinds.items()
    }
    own = {kind: prevailing(counts[kind]) for kind in kinds}
    # Whoever curls the one curls the other.
    if not any(counts["quotation"].values()):
        own["quotation"] = {"’": "“ ”", "'": '" "'}.get(own["apostrophe"], "")
    if not any(counts["apostrophe"].values()):
        own["apostrophe"] = {"“ ”": "’", '" "': "'", "`` ''": "'"}.get(own["quotation"], "")
    return own


def in_own_forms(prose: str, own: Mapping[str, str]) -> Iterator[list[Splice]]:
    """For each mark or pair of marks in another form, the splices that give it the text's own."""
    for kind, forms in (("apostrophe", APOSTROPHES), ("dash", DASHES), ("ellipsis", ELLIPSES)):
        for form, pattern in forms.items():
            if own[kind] not in ("", form):
                for mark in re.finditer(pattern, prose):
                    yield [Splice(*mark.span(), own[kind])]
    for marks in QUOTATION_MARKS[:2]:
        if own["quotation"] not in ("", " ".join(marks)):
            opening, closing = own["quotation"].split()
            for pair in re.finditer(quoted(*marks), prose):
                yield [Splice(*pair.span(1), opening), Splice(*pair.span(2), closing)]


def with_no_break_spaces(prose: str, source: str) -> Iterator[list[Splice]]:
    """For each two words that the source ties together, the splice that ties them in the prose."""
    tied = re.findall(rf"(\w+|«)([{NO_BREAK_SPACES}])(?=(\w+|\S))", source)
    for left, space, right in set(tied):
        for gap in re.finditer(rf"(?<!\w){left}( ){re.escape(right)}(?!\w)", prose):
            yield [Splice(*gap.span(1), space)]
