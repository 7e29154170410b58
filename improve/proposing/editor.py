"""The mutator of one text: it reads what is not finished, a section at a time where it is long."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from improve.base.errors import EditError, Spent, Unjudged
from improve.base.goal import count_words
from improve.base.memory import Memory
from improve.base.safe_text import digest, fence
from improve.base.vocabulary import TURNED_DOWN, Attempt, Candidate, Version
from improve.formats.fitting import patch_for_file
from improve.formats.reading import is_code
from improve.judging.assignment import Assignment
from improve.models.model import Model
from improve.proposing.proposer import (
    ONE_IS_KEPT,
    PROPOSE,
    Proposal,
    advice,
    ask_for_edits,
    document,
)
from improve.text.pages import SECTION, Page
from improve.text.patches import apply_patch, collide
from improve.text.spans import Span, Splice

# A block of the text is finished once its replies add up to this. An empty reply finishes it, and
# one with only repeats counts 1. One that the mutator calls complete counts 2, so that if its
# edits fail, the block goes back once, with the judge's words.
FINISHED = 3
DRAFTED = 6000  # characters; the mutator writes a shorter text out in full, before its edits
ABOUT_CODE = (
    "The document is code. You may add names, types and errors. Change public names or behaviour "
    "only where the goal or the rubric calls for it, and then mend the code, not its comments. "
    "Write the compact, idiomatic code that an expert would, in which types and defaults prevent "
    "misuse better than checks do. Keep a way to do all that it could do."
)


@dataclass(frozen=True)
class SectionCandidate(Candidate):
    """A candidate from a mutator that saw one section, in which its quotes are looked for first."""

    section: Span | None = None


@dataclass(frozen=True)
class Editor:
    """With `one_at_a_time`, an iteration keeps only one edit, and any text is shown whole."""

    model: Model
    assignment: Assignment
    memory: Memory
    one_at_a_time: bool = False

    def __call__(self, champion: Version, history: Sequence[Attempt], n: int) -> list[Candidate]:
        """Read on until there are `n` new candidates, or every section was read once."""
        [(path, text)] = champion.files.items()
        page = Page(text, whole=self.one_at_a_time)
        is_unmet = bool(self.assignment.goal.unmet(text))
        tried = {attempt.edits for attempt in history if attempt.outcome in TURNED_DOWN}
        found: list[Candidate] = []
        fresh = 0
        for section in self.unfinished_sections(page, is_unmet):
            blocks = [page.blocks[index] for index in section]
            try:
                proposal = self.ask(champion, page, blocks, history, n)
            except (Spent, Unjudged):
                if not found:
                    raise
                break
            new = [candidate for candidate in proposal.candidates if candidate.edits not in tried]
            self.note_reading([page[block] for block in blocks], proposal, bool(new), is_unmet)
            if proposal.is_complete:
                self.note_finished(path, page, blocks, proposal.candidates)
            self.memory.next_block = section.stop
            found += proposal.candidates
            fresh += len(new)
            if fresh >= n:
                break
        return found

    def key(self, block: str, is_unmet: bool) -> str:
        """A block is read afresh where it, or what the mutator is told of it, has changed."""
        told = [self.assignment.goal.text, self.assignment.context, self.model.name]
        return digest([block, *told, "unmet"] if is_unmet else [block, *told])

    def note_reading(
        self, blocks: Sequence[str], proposal: Proposal, has_new: bool, is_unmet: bool
    ) -> None:
        weight = 0 if has_new else 1
        if not proposal.candidates:
            weight = FINISHED
        elif proposal.is_complete and not self.one_at_a_time:
            weight = 2
        for key in {self.key(block, state) for block in blocks for state in (False, is_unmet)}:
            self.memory.idle[key] = self.memory.idle.get(key, 0) + weight

    def note_finished(
        self, path: str, page: Page, blocks: Sequence[Span], edits: Sequence[Candidate]
    ) -> None:
        """The text that all these edits make needs no reading, unless it misses the goal."""
        section = Span(blocks[0].start, blocks[-1].end)
        patch: list[Splice] = []
        for candidate in edits:
            try:
                own, _ = patch_for_file(path, page.text, candidate.edits, section)
            except EditError:
                return
            if collide(own, patch):
                return
            patch += own
        result = Page(apply_patch(page.text, patch), whole=self.one_at_a_time)
        others = {page[block] for block in page.blocks if block not in blocks}
        for block in result.blocks:
            if result[block] not in others:
                self.memory.idle[self.key(result[block], False)] = FINISHED

    def unfinished_sections(self, page: Page, is_unmet: bool) -> list[range]:
        """Runs of blocks, by index, from where the last reading stopped and round to there."""
        count = len(page.blocks)
        first = min(self.memory.next_block, count)
        sections: list[range] = []
        for index in [*range(first, count), *range(first)]:
            block = page.blocks[index]
            if self.memory.idle.get(self.key(page[block], is_unmet), 0) >= FINISHED:
                continue
            start = sections[-1].start if sections else index
            if start < index and block.end - page.blocks[start].start <= SECTION:
                sections[-1] = range(start, index + 1)
            else:
                sections.append(range(index, index + 1))
        return sections

    def ask(
        self,
        champion: Version,
        page: Page,
        blocks: Sequence[Span],
        history: Sequence[Attempt],
        n: int,
    ) -> Proposal:
        [path] = champion.files
        section = Span(blocks[0].start, blocks[-1].end)
        shown = page.blocks_around([section])
        parts = [
            self.assignment.opening(PROPOSE),
            *self.assignment.first_draft(page.text),
            *page.outline(shown),
            document(path, page.excerpt(shown)),
            *self.limits(),
            *([ABOUT_CODE] if is_code(path, page.text) else []),
            *self.checklist(page),
            *advice(champion, history, page.text, page[section]),
        ]
        if self.one_at_a_time:
            parts.append(ONE_IS_KEPT)
        seen = Span(shown[0].start, shown[-1].end)
        proposal = ask_for_edits(self.model, parts, n, page[seen], draft=len(page.text) <= DRAFTED)
        candidates: list[Candidate] = [
            SectionCandidate(each.description, each.edits, section=seen)
            for each in proposal.candidates
        ]
        return proposal._replace(candidates=candidates)

    def limits(self) -> list[str]:
        rules = self.assignment.off_limits
        return [fence("protected", "\n".join(f"- {rule}" for rule in rules))] if rules else []

    def checklist(self, page: Page) -> list[str]:
        goal = self.assignment.goal
        states = {True: "met", False: "NOT MET", None: "to meet"}
        lines = [
            f"- {states[item.met]}: {item.text}" + (f" ({item.note})" if item.note else "")
            for item in goal.checklist(page.text)
        ]
        if not lines:
            return []
        part = "The goal's checklist:\n" + fence("checklist", "\n".join(lines))
        if goal.sets_a_length:
            part += "\nCode counts words by their spaces, so a lone mark such as # or - is one."
            part += " Use the room that a limit leaves for details that earn it, and never pad."
        if goal.sets_a_length and page.is_long:
            began = count_words(self.assignment.original)
            part += f" The whole began with {began}. Change this part's length in proportion."
        return [part]
