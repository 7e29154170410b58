"""What the mutator is told about the cases, and what is kept from it."""

import difflib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from improve import Version, fence

from .analysis import analyse, marks_of
from .assertions import Assertion
from .cache import Cache
from .cases import Case
from .grading import Result, Results, broken_cases, fixed_cases
from .text import excerpt, words

FAILURES_SHOWN = 8
LOSERS_SHOWN = 3
IDS_SHOWN = 10  # of the cases that a loser fixed, and of those that it broke
ASSERTION_CHARACTERS = 600
DIFF_CHARACTERS = 2000
DIFF_HEADER_LINES = 2  # "---" and "+++"

COMBINE = "These variants lost, yet each fixed cases that fail now. Combine what worked in them."


@dataclass(frozen=True)
class Loser:
    """A text that is not the champion, and the ids of the cases on which the two differ."""

    text: str
    fixed: list[str]
    broken: list[str]


@dataclass(frozen=True)
class Critic:
    """All that a mutator may learn of the suite. It has no held-out case to pass on."""

    cases: Sequence[Case]
    assertions: Sequence[Assertion]
    cache: Cache

    def __call__(self, champion: Version, turn: int) -> str:
        """The critique: the assertions, the champion's failures, and the losers to learn from."""
        results = self.results(champion)
        listing = "\n".join(describe_assertion(assertion) for assertion in self.assertions)
        sections = [
            f"The assertions:\n{listing}",
            analyse(self.assertions, self.cases, results, FAILURES_SHOWN, turn),
        ]
        losers = list(itertools.islice(self.losers(champion, results), LOSERS_SHOWN))
        if losers:
            (text,) = champion.files.values()
            sections.append(COMBINE)
            sections += [describe_loser(loser, text) for loser in losers]
        return "\n\n".join(sections)

    def results(self, champion: Version) -> Results:
        """The champion's results as they were scored, with the outputs that the cache still has."""
        cached = self.cache.get(champion.files)
        results = {}
        for case_id, scored in marks_of(champion).items():
            if case_id in cached and cached[case_id].marks == scored.marks:
                results[case_id] = cached[case_id]
            else:
                results[case_id] = Result(scored.marks, note="its output is no longer on record")
        return results

    def losers(self, champion: Version, standing: Results) -> Iterator[Loser]:
        """The texts that between them fix the most of the champion's failures, the best first.

        A case counts as fixed only for the first of them that fixes it.
        """
        fixes: dict[str, set[str]] = {}  # by version
        for version, results in self.cache.results.items():
            if self.cache.versions[version] != champion.files:
                fixes[version] = set(fixed_cases(standing, results))
        while any(fixes.values()):
            best = max(fixes, key=lambda version: len(fixes[version]))
            fixed = fixes[best]
            broken = broken_cases(standing, self.cache.results[best])
            (text,) = self.cache.versions[best].values()
            yield Loser(text, sorted(fixed), sorted(broken))
            fixes = {version: case_ids - fixed for version, case_ids in fixes.items()}


def describe_assertion(assertion: Assertion) -> str:
    description = excerpt(assertion.doc or assertion.code, ASSERTION_CHARACTERS)
    return f"- {assertion.name}: {description}".removesuffix(": ")


def describe_loser(loser: Loser, champion: str) -> str:
    lines = difflib.unified_diff(champion.splitlines(), loser.text.splitlines(), n=1, lineterm="")
    diff = "\n".join(list(lines)[DIFF_HEADER_LINES:])
    title = f"Fixed {loser.fixed[:IDS_SHOWN]} and broke {loser.broken[:IDS_SHOWN]}:"
    return f"{title}\n{fence('diff', excerpt(diff, DIFF_CHARACTERS))}"


def without_secrets(
    assertions: Sequence[Assertion], cases: Sequence[Case], held_out: Sequence[Case]
) -> list[Assertion]:
    """Blank any docstring or source that quotes a held-out case, as a table of answers would."""
    shown = words(" ".join(field_values(cases)))
    secrets = []
    for value in field_values(held_out):
        phrase = words(value)
        if phrase not in shown and not phrase.strip().isdigit():
            secrets.append(phrase)

    def censor(text: str) -> str:
        its_words = words(text)
        if any(secret in its_words for secret in secrets):
            return ""
        return text

    return [
        replace(assertion, doc=censor(assertion.doc), code=censor(assertion.code))
        for assertion in assertions
    ]


def field_values(cases: Sequence[Case]) -> Iterator[str]:
    for case in cases:
        for value in case.fields.values():
            yield str(value)
