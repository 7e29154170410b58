"""Chooses among the edits that mend a test, and finds out whether the tests settle the choice."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from improve import Refused

from ..judge.dead_code import check_live
from ..shared.launch import Mutation
from ..shared.records import Measured, Rival
from ..shared.results import PASSED, Evidence, having
from ..shared.screening import Found, Screener
from .behaviour import Conduct, Standing, in_words, size_of
from .places import edited_lines, function_at
from .settling import stand_ins, thin_support


@dataclass(frozen=True)
class Choice:
    """A search, with its best edit first, and what the author should know of that edit."""

    found: Found
    refusals: Sequence[str] = ()  # of edits that mended the goal
    doubts: Measured = field(default_factory=lambda: Measured())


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
            if live := [hit for hit in found.hits if self.is_live(hit, refusals)]:
                best, doubts = self.best_of(live, found.mended)
                doubts |= self.doubts_of(best, found.mended[best])
                return Choice(replace(total, hits=[best]), refusals, doubts)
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

    def best_of(
        self, hits: Sequence[Mutation], mended: Mapping[Mutation, Sequence[str]]
    ) -> tuple[Mutation, Measured]:
        """The most plausible of the edits that mend the most tests, and its rival if it has one."""
        most = max(len(mended[hit]) for hit in hits)
        hits = [hit for hit in hits if len(mended[hit]) == most]
        if len(hits) == 1:
            return hits[0], Measured()
        files = self.screener.files
        functions = [function_at(files[hit.path], hit.line) for hit in hits]
        tests = [self.goal, *self.failing, *self.passing]
        conduct = Conduct(self.screener.compare(hits, list(filter(None, functions)), tests))
        sizes = {hit.path: size_of(ast.parse(files[hit.path])) for hit in hits}
        standings = []
        for index, hit in enumerate(hits):
            growth = size_of(ast.parse(hit.apply_to(files[hit.path]))) - sizes[hit.path]
            standings.append(Standing(conduct.breaks(index), len(hit.edits), abs(growth)))

        best, *others = sorted(range(len(hits)), key=lambda i: (standings[i], conduct.changes(i)))
        # A pair of edits is no rival to a single one: some pair always passes.
        others = [i for i in others if standings[i].edits <= standings[best].edits]
        if others and not conduct.steady():
            return hits[best], Measured(uncompared=len(others))
        splits = {hits[index]: conduct.split(best, index) for index in others}
        other = self.first_to_pass([hit for hit, split in splits.items() if split])
        if not other or not (split := splits[other]):
            return hits[best], Measured()
        rival = Rival(
            line=" ".join(edited_lines(other, files)),
            call=split.call,
            ours=in_words(split.ours),
            theirs=in_words(split.theirs),
            tie=standings[hits.index(other)] == standings[best],
        )
        return hits[best], Measured(rival=rival)

    def doubts_of(self, repair: Mutation, mended: Sequence[str]) -> Measured:
        """Whether a cruder edit passes the same tests, or too few of them bear the repair out."""
        files = self.screener.files
        if cruder := stand_ins(repair, files[repair.path]):
            others = [test for test in mended if test != self.goal]
            passed = self.screen(cruder, [], [*others, *self.passing]).hits
            if stand_in := self.first_to_pass(list(passed)):
                return Measured(stand_in=" ".join(edited_lines(stand_in, files)))
        if support := thin_support(self.screener, repair, mended):
            return Measured(support=support)
        return Measured()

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
