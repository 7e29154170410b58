"""What the mutator is told about the cases, and what is kept from it."""

import difflib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from improve import Files, Version, fence
from improve_suite.base.text import excerpt, words
from improve_suite.cases.cases import Case
from improve_suite.grading.criteria import Criterion
from improve_suite.running.analysis import analyse, marks_of
from improve_suite.running.cache import Cache
from improve_suite.running.grader import Results, broken_cases, fixed_cases

FAILURES_SHOWN = 8
LOSERS_SHOWN = 3
IDS_SHOWN = 10  # of the cases that a loser fixed, and of those that it broke
ASSERTION_CHARACTERS = 600
DIFF_CHARACTERS = 2000
DIFF_HEADER_LINES = 2  # "---" and "+++"

HEADINGS = {  # by whether they are of scorers
    False: "The assertions:",
    True: "The scorers, each from 0 to 1. A case earns their mean, if it fails no assertion:",
}
COMBINE = "These variants lost, yet each fixed cases that fail now. Combine what worked in them."


@dataclass(frozen=True)
class Loser:
    """A version that is not the champion, and the ids of the cases on which the two differ."""

    files: Files
    fixed: list[str]
    broken: list[str]


@dataclass(frozen=True)
class Critic:
    """All that a mutator may learn of the suite. It has no held-out case to pass on."""

    cases: Sequence[Case]
    criteria: Sequence[Criterion]
    cache: Cache

    def __call__(self, champion: Version, turn: int) -> str:
        """The critique: the assertions, the champion's failures, and the losers to learn from."""
        results = self.results(champion)
        sections = []
        for is_scorer, heading in HEADINGS.items():
            listed = [describe(each) for each in self.criteria if each.is_scorer == is_scorer]
            if listed:
                sections.append("\n".join([heading, *listed]))
        sections.append(analyse(self.criteria, self.cases, results, FAILURES_SHOWN, turn))
        losers = list(itertools.islice(self.losers(champion, results), LOSERS_SHOWN))
        if losers:
            sections.append(COMBINE)
            sections += [describe_loser(loser, champion.files) for loser in losers]
        return "\n\n".join(sections)

    def results(self, champion: Version) -> Results:
        """The champion's results as they were scored, with the outputs that the cache still has."""
        cached = self.cache.get(champion.files)
        results = {}
        for case_id, scored in marks_of(champion).items():
            if case_id in cached and cached[case_id].credits == scored.credits:
                results[case_id] = cached[case_id]
            else:
                results[case_id] = replace(scored, note="its output is no longer on record")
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
            yield Loser(self.cache.versions[best], sorted(fixed), sorted(broken))
            fixes = {version: case_ids - fixed for version, case_ids in fixes.items()}


def describe(criterion: Criterion) -> str:
    description = excerpt(criterion.doc or criterion.code, ASSERTION_CHARACTERS)
    return f"- {criterion.name}: {description}".removesuffix(": ")


def describe_loser(loser: Loser, champion: Files) -> str:
    shown = []
    for path, text in loser.files.items():
        old_lines = champion[path].splitlines()
        lines = list(difflib.unified_diff(old_lines, text.splitlines(), n=1, lineterm=""))
        if lines and len(champion) > 1:
            shown.append(f"In {path}:")
        shown += lines[DIFF_HEADER_LINES:]
    diff = excerpt("\n".join(shown), DIFF_CHARACTERS)
    title = f"Fixed {loser.fixed[:IDS_SHOWN]} and broke {loser.broken[:IDS_SHOWN]}:"
    return f"{title}\n{fence('diff', diff)}"


def without_secrets(
    criteria: Sequence[Criterion], cases: Sequence[Case], held_out: Sequence[Case]
) -> list[Criterion]:
    """Blank any docstring or source that quotes a held-out case, as a table of answers would."""
    shown = words(" ".join(field_values(cases)))
    phrases = {words(value) for value in field_values(held_out)}
    phrases = {phrase for phrase in phrases if phrase.strip() and not phrase.strip().isdigit()}

    def censor(text: str) -> str:
        its_words = words(text)
        if any(phrase in its_words and phrase not in shown for phrase in phrases):
            return ""
        return text

    return [replace(each, doc=censor(each.doc), code=censor(each.code)) for each in criteria]


def field_values(cases: Sequence[Case]) -> Iterator[str]:
    for case in cases:
        for value in case.fields.values():
            yield str(value)
