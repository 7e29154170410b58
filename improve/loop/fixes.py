"""The edits of a wide iteration, as patches that can be put one on top of another."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from improve.base.errors import Refused
from improve.base.safe_text import digest, lf
from improve.base.vocabulary import Candidate, Files
from improve.formats.fitting import patch_for_file
from improve.judging.comparison import capitalises_nouns
from improve.judging.judge import only_text
from improve.loop.iteration import NO_EDITS, Draft
from improve.proposing.editor import SectionCandidate
from improve.proposing.proposer import still_applies
from improve.store.state import State, Step
from improve.text.pages import Page, Passage, touches
from improve.text.patches import (
    Patch,
    apply_patch,
    patch_between,
    trimmed,
)
from improve.text.patterns import GLUE, LINK, novel
from improve.text.spans import Span


@dataclass
class Fix(Draft):
    """A draft in a wide iteration, as a patch to the champion's one file."""

    quoted: Patch = ()  # with all that its edits quote, which no other fix may touch
    patch: Patch = ()  # only what changes
    passages: Sequence[Passage] = ()

    def place(self, champion: Files, page: Page) -> None:
        """Find what the candidate changes. Raises Refused."""
        [path] = champion
        if self.candidate.files:
            self.quoted = patch_between(page.text, only_text(self.apply_to(champion)))
        elif not self.candidate.edits:
            raise Refused(NO_EDITS)
        else:
            near = self.candidate.section if isinstance(self.candidate, SectionCandidate) else None
            self.quoted, self.rungs = patch_for_file(path, page.text, self.candidate.edits, near)
        self.patch = trimmed(page.text, self.quoted)
        self.files = {path: apply_patch(page.text, self.patch)}
        if self.files == champion:
            raise Refused("changes nothing")
        self.passages = page.passages(self.patch)

    def patches(self, champion: Files) -> Mapping[str, Patch]:
        return dict.fromkeys(champion, self.patch)

    def fingerprint(self) -> str:
        """The same for the same change, however it is quoted and whatever else has changed."""
        return digest([(passage.old, passage.new) for passage in self.passages])

    def fingerprint_undone(self) -> str:
        return digest([(passage.new, passage.old) for passage in self.passages])


class Layer(NamedTuple):
    """A winner, applied on top of those before it."""

    fix: Fix
    patch: Patch  # to the layer below
    files: Files


def queued(state: State) -> list[Candidate]:
    """The edits that got no verdict in the last iteration, and whose quotes still stand."""
    text = lf(only_text(state.champion.files))
    failures = Counter(attempt.edits for attempt in state.attempts if attempt.outcome == "failed")
    candidates = []
    for attempt in state.attempts:
        if attempt.iteration != state.iterations or not still_applies(attempt, text):
            continue
        gets_a_second_try = attempt.outcome == "failed" and failures[attempt.edits] == 1
        if attempt.outcome == "waiting" or gets_a_second_try:
            candidates.append(Candidate(attempt.description, attempt.edits))
    return candidates


def last_writer(patch: Patch, footprints: Sequence[tuple[Step, Patch]]) -> str:
    """Who last wrote where this patch does: a "keep", the "author", or "" where no step shows."""
    written = [Span(start, start + len(new)) for start, _, new in patch]
    for step, places in reversed(footprints):
        if any(touches(span, places) for span in written):
            return "author" if step.attempt is None else "keep"
    return ""


def last_copies(fix: Fix, champion: str, before: str, after: str) -> list[str]:
    """What a fix leaves in the text by itself, but removes now that others cut the other copies."""
    alone = only_text(fix.files)
    passages = "\n".join(passage.old for passage in fix.passages)
    gone = set(novel(passages, after)) - set(novel(passages, alone)) - set(novel(passages, before))
    if capitalises_nouns(champion):
        gone = {name for name in gone if name[0].isdigit()}
    gone |= {link for link in LINK.findall(passages) if link in alone and link not in after}
    cut = [champion[start:end] for start, end, _ in fix.patch]
    phrases = {phrase for text in cut for phrase in phrases_in(text)}
    if phrases:
        gone |= (phrases & phrases_in(alone) & phrases_in(before)) - phrases_in(after)
    return sorted(gone)


def phrases_in(text: str) -> set[str]:
    """Each three neighbouring words, of which two carry some content."""
    found = re.findall(r"[^\W\u3040-\u9fff]+|\w", text.lower())
    triples = zip(found, found[1:], found[2:], strict=False)
    return {" ".join(triple) for triple in triples if sum(word in GLUE for word in triple) <= 1}
