"""Chooses among the edits that mend a test, and finds out whether the tests settle the choice."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, replace

from improve import Refused

from ..judge.dead_code import check_live
from ..probe.messages import Outcome
from ..shared.launch import Mutation
from ..shared.records import Rival
from ..shared.results import PASSED, Evidence, having
from ..shared.screening import Found, Screener
from .behaviour import Conduct, Standing, size_of
from .places import edited_lines, function_at


@dataclass(frozen=True)
class Choice:
    """A search, with its best edit first, and what the author should know of that edit."""

    found: Found
    refusals: Sequence[str] = ()  # of edits that mended the goal
    rival: Rival | None = None
    uncompared: int = 0  # other edits that pass, where no call could be made to compare them


@dataclass(frozen=True)
class Chooser:
    """For one goal."""

    screener: Screener
    evidence: Evidence
    goal: str
    failing: Sequence[str]
    passing: Sequence[str]

    def choose(self, mutations: Sequence[Mutation]) -> Choice:
        """Screen edits until some are plausible, or none is left."""
        refusals: list[str] = []
        total = Found([], 0, 0)
        while total.tried < len(mutations) and not total.cut:
            found = self.screen(mutations[total.tried :], self.failing, self.passing, total.seconds)
            tried = total.tried + found.tried
            total = replace(found, hits=[], tried=tried, seconds=total.seconds + found.seconds)
            live = [hit for hit in found.hits if self.is_live(hit, refusals)]
            if live and (choice := self.best_of(live, total, refusals)):
                return choice
        return Choice(total, refusals)

    def screen(
        self,
        mutations: Sequence[Mutation],
        failing: Sequence[str],
        passing: Sequence[str],
        spent: float = 0,
    ) -> Found:
        searches = {self.goal: mutations}
        return self.screener.screen(searches, failing, passing, gather=True, spent=spent)[self.goal]

    def is_live(self, hit: Mutation, refusals: list[str]) -> bool:
        old = self.screener.files[hit.path]
        try:
            check_live(hit.path, old, hit.apply_to(old))
        except Refused as refusal:
            refusals.append(str(refusal))
            return False
        return True

    def best_of(self, hits: Sequence[Mutation], found: Found, refusals: list[str]) -> Choice | None:
        """None where each of these edits proves to switch a condition off."""
        files = self.screener.files
        functions = [function_at(files[hit.path], hit.line) for hit in hits]
        tests = [self.goal, *self.failing, *self.passing]
        conduct = Conduct(self.screener.compare(hits, list(filter(None, functions)), tests))
        sizes = {hit.path: size_of(ast.parse(files[hit.path])) for hit in hits}
        standings = {}
        for index, hit in enumerate(hits):
            growth = size_of(ast.parse(hit.apply_to(files[hit.path]))) - sizes[hit.path]
            stuck = conduct.stuck(index)
            # Only with an addition: `n <= 0` may rightly become `n < 0`, which no call then meets.
            if stuck and growth > 0:
                refusals.append(f"in {functions[index]}, it makes `{stuck}` go only one way")
                continue
            standings[index] = Standing(
                conduct.breaks(index), bool(stuck), len(hit.edits), abs(growth)
            )
        if not standings:
            return None

        most = max(len(found.mended[hits[index]]) for index in standings)
        plausible = [index for index in standings if len(found.mended[hits[index]]) == most]
        best, *others = sorted(plausible, key=lambda i: (standings[i], conduct.changes(i)))
        # A pair of edits is no rival to a single one: some pair always passes.
        others = [i for i in others if standings[i].edits <= standings[best].edits]
        choice = Choice(replace(found, hits=[hits[best]]), refusals)
        if not conduct.steady():
            return replace(choice, uncompared=len(others))
        splits = {hits[index]: conduct.split(best, index) for index in others}
        other = self.first_to_pass([hit for hit, split in splits.items() if split])
        if not other or not (split := splits[other]):
            return choice
        rival = Rival(
            line=" ".join(edited_lines(other, files)),
            call=split.call,
            ours=in_words(split.ours),
            theirs=in_words(split.theirs),
            tie=standings[hits.index(other)] == standings[best],
        )
        return replace(choice, rival=rival)

    def first_to_pass(self, rivals: list[Mutation]) -> Mutation | None:
        """The first that passes the whole suite, where the screening has run only a part of it."""
        screener = self.screener
        passing = having(PASSED, self.evidence["results"])
        unscreened = [test for test in passing if not screener.lines.get(test)]
        while rivals:
            first, *rivals = rivals
            if not unscreened:
                return first
            report = screener.suite.run({**screener.files, **first.apply(screener.files)}, passing)
            broken = report.not_passed(passing)[:1]
            if not broken:
                return first
            screener.trace(broken, self.evidence["durations"])
            if rivals and broken[0] in screener.lines:
                survivors = self.screen(rivals, [], broken).hits
                rivals = [rival for rival in rivals if rival in survivors]
        return None


def in_words(outcome: Outcome) -> str:
    """As in "returns 3", "raises KeyError" and "hangs"."""
    return f"{outcome['kind']} {outcome['text']}".strip()
