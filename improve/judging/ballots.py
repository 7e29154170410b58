"""Ballots: votes on many edits in one call. A judge that cannot take so many is given fewer."""

from __future__ import annotations

import itertools
import math
import random
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from improve.base.errors import Outage, Rejected, RunFailed, Unjudged
from improve.base.memory import Memory
from improve.base.safe_text import brief, counted, digest, fence, lf
from improve.base.threads import parallel
from improve.base.vocabulary import Files, Flag
from improve.judging.comparison import (
    FIELDS,
    NAMES,
    RULES,
    VERDICT_SCHEMA,
    Comparison,
    Voter,
    is_most_of,
    marker_for,
    notes_on,
    pointer_to,
    question_for,
    sign_for,
    suspects_in,
)
from improve.judging.decoys import AUDIT, audit, decoys_for, make_decoys
from improve.judging.votes import Vote, read_vote
from improve.models.replies import shape
from improve.text.pages import GAP, Page, Passage
from improve.text.patches import Patch, apply_patch
from improve.text.spans import Span, Splice, joined, splits_word

WIDEST = 40  # edits on one ballot; a strong model was sound on 80, and a reply must stay short
NARROWING = 3  # a ballot that is too wide for the judge is cut into so many

BALLOT = f"""You are comparing versions of passages in a document. It is shown once, with a marker \
such as @PAIR-3 where each pair belongs, and then come the pairs. In a pair with several passages, \
[...] stands between them. Judge each pair by itself, though two may overlap. {RULES}
Reply as JSON: {{"verdicts": [{{"pair", {NAMES}}}]}}, with every pair once, by its number.
{FIELDS}"""
FILLED_IN = (
    "So that it reads as a whole, the document has one version of each passage after its marker, "
    "drawn by lot. That is no evidence for either version of that pair. The other pairs count as "
    "the rest of the document."
)
BALLOT_SCHEMA = shape(
    verdicts={
        "type": "array",
        "items": shape(pair={"type": "integer"}, **VERDICT_SCHEMA["properties"]),
        "salvage": True,
    }
)
BALLOT_LINE = re.compile(r"(?im)^\s*(pair \d+|version [AB]:)")


@dataclass(frozen=True)
class Pair:
    """Two versions of the same passages, to be voted on."""

    passages: Sequence[Passage]
    edit: int | None = None  # its index among the edits; None for a decoy
    patch: Patch = ()
    suspects: Sequence[str] = ()  # the numbers and names that only one version has
    flagged: Sequence[str] = ()  # the subjects of its flags

    @property
    def spans(self) -> list[Span]:
        return [passage.span for passage in self.passages]

    def sides(self, letter: str) -> tuple[str, str]:
        """Versions A and B, with the new one under that letter."""
        old = as_version(passage.old for passage in self.passages)
        new = as_version(passage.new for passage in self.passages)
        if letter == "A":
            return new, old
        return old, new


Ballot = Sequence[tuple[Pair, str]]  # each pair, with the letter of its new version


class Batch(NamedTuple):
    """The edits that go on one ballot and its mirror image."""

    sweep: int
    pairs: Sequence[Pair]


class BallotResult(NamedTuple):
    votes: Mapping[int, Vote]  # by edit
    fault: str = ""  # why it is void; empty where it counts
    is_an_outage: bool = False  # whether the service gave no answer at all


def as_version(texts: Iterable[str]) -> str:
    version = GAP.join(lf(text).strip("\n").rstrip() for text in texts)
    if BALLOT_LINE.search(version):  # it must not pass for the ballot's own lines
        return fence("passage", version)
    return version


def document_for(page: Page, ballot: Ballot) -> list[str]:
    """The parts of a prompt that show where each pair belongs, but not which version is there."""
    sign = sign_for(page.text)
    labels = sorted(
        (span, f"{sign}PAIR-{n}") for n, (pair, _) in enumerate(ballot, 1) for span in pair.spans
    )
    if is_most_of(page, [passage for pair, _ in ballot for passage in pair.passages]):
        drawn = [splice for pair, letter in ballot if letter == "A" for splice in pair.patch]
        for span, label in labels:
            at = min([span.start, *(a for a, b, _ in drawn if a < span.start < b)])
            while splits_word(page.text, at):
                at -= 1
            drawn.append(Splice(at, at, f"{label} "))
        return [FILLED_IN, fence("document", apply_patch(page.text, drawn))]

    markers = []
    for span in joined(span for span, _ in labels):
        here = [label for at, label in labels if span.start <= at.start <= span.end]
        markers.append(Splice(*span, marker_for(page[span], " ".join(here))))
    shown = page.blocks_around([span for span, _ in labels])
    return [*page.outline(shown), fence("document", page.excerpt(shown, markers))]


def width_of(memory: Memory) -> int:
    return memory.width or WIDEST


def calls_for_a_sweep(edits: int, memory: Memory) -> int:
    votes = 2 * math.ceil(edits / width_of(memory))
    return votes + AUDIT if width_of(memory) == 1 else votes


class Poll:
    """The votes on some edits to one file.

    Whatever is drawn by lot is seeded by the text, so that a resumed run asks the same questions.
    """

    def __init__(
        self,
        voter: Voter,
        memory: Memory,
        files: Files,
        patches: Sequence[Patch],
        find_flags: Callable[[Files, Files], Sequence[Flag]],
    ) -> None:
        [(path, text)] = files.items()
        self.voter = voter
        self.memory = memory
        self.page = Page(text)
        first_draft = voter.assignment.first_draft(text)
        self.notes = [*notes_on(path, text), *first_draft]
        sources = "\n".join([voter.assignment.context, *first_draft])
        self.pairs = []
        for edit, patch in enumerate(patches):
            suspects = suspects_in(path, self.page, patch, sources)
            flags = find_flags(files, {path: apply_patch(text, patch)})
            flagged = [flag.subject for flag in flags]
            self.pairs.append(Pair(self.page.passages(patch), edit, patch, suspects, flagged))
        self.votes: list[list[Vote]] = [[] for _ in patches]

    def take(self, sweeps: Sequence[int], edits: Iterable[int]) -> None:
        """Add two votes for each sweep to each of these edits. Raises Unjudged, or Unfit."""
        width_before = self.memory.width
        pairs = sorted((self.pairs[edit] for edit in edits), key=lambda pair: pair.spans)
        try:
            self.take_singly(self.take_on_ballots([Batch(sweep, pairs) for sweep in sweeps]))
        except (Unjudged, RunFailed):  # the width was not the trouble
            self.memory.width = width_before
            raise

    def lots(self, *purpose: object) -> random.Random:
        return random.Random(digest([self.page.text, purpose]))

    def decoys(self, near: Sequence[Pair], count: int, rng: random.Random) -> list[Pair]:
        changes = [splice for pair in self.pairs for splice in pair.patch]
        spans = [span for pair in near for span in pair.spans]
        return [Pair([passage]) for passage in make_decoys(self.page, changes, spans, count, rng)]

    def take_on_ballots(self, batches: list[Batch]) -> list[Batch]:
        """Cast ballots, narrower each time that they are void. Returns what is left for singles."""
        second_try = False
        untested = False
        while batches and width_of(self.memory) > 1:
            batches = [part for batch in batches for part in self.cut_to_width(batch)]
            cast = batches[:1] if untested else batches  # a new width is tried on one batch first
            void, faults = self.cast_all(cast, second_try)
            batches = void + batches[len(cast) :]
            untested = untested and bool(faults)
            # Even a good judge slips, so a rare void ballot is asked again with fresh decoys.
            is_a_slip = len(faults) <= max(1, len(cast) // 2) and not second_try
            second_try = bool(faults) and is_a_slip
            if faults and not is_a_slip:
                self.narrow(max(len(batch.pairs) for batch in void), faults[0])
                untested = True
        return batches

    def cut_to_width(self, batch: Batch) -> list[Batch]:
        width = width_of(self.memory)
        starts = range(0, len(batch.pairs), width)
        return [Batch(batch.sweep, batch.pairs[start : start + width]) for start in starts]

    def narrow(self, too_wide: int, fault: str) -> None:
        self.memory.width = math.ceil(too_wide / NARROWING)
        self.voter.model.calls.say(
            f"A ballot on {counted(too_wide, 'edit')} was void ({fault}), "
            f"so the judge now takes {self.memory.width} at a time."
        )

    def cast_all(self, batches: Sequence[Batch], second_try: bool) -> tuple[list[Batch], list[str]]:
        """Count the votes of each batch whose two ballots are sound. Returns the rest, and why."""
        jobs = []
        for batch in batches:
            ballot = self.draw(batch, second_try)
            mirror = [(pair, "B" if letter == "A" else "A") for pair, letter in ballot]
            jobs += [partial(self.cast, batch.sweep, side) for side in (ballot, mirror)]
        results = parallel(jobs)
        if any(result.is_an_outage for result in results):
            # Where a single verdict is answered, it is the ballot that the service cannot take.
            self.decoy_votes(self.decoys(self.pairs, 1, self.lots("outage")), batches[0].sweep)

        void = []
        for batch, first, second in zip(batches, results[::2], results[1::2], strict=True):
            if first.fault or second.fault:
                void.append(batch)
                continue
            for edit in first.votes:
                self.votes[edit] += [first.votes[edit], second.votes[edit]]
        return void, [result.fault for result in results if result.fault]

    def draw(self, batch: Batch, second_try: bool) -> Ballot:
        """The edits and some decoys, in the order of the text."""
        rng = self.lots(batch.sweep, [pair.spans for pair in batch.pairs], second_try)
        decoys = self.decoys(batch.pairs, decoys_for(len(batch.pairs)), rng)
        ballot = [(pair, rng.choice("AB")) for pair in batch.pairs]
        # The decoys take turns, so that one letter throughout is never right.
        ballot += zip(decoys, itertools.cycle(rng.sample("AB", 2)))
        return sorted(ballot, key=lambda entry: entry[0].spans)

    def prompt(self, sweep: int, ballot: Ballot) -> list[str]:
        suspects = []
        flagged = []
        shown = []
        for n, (pair, letter) in enumerate(ballot, 1):
            if pair.suspects:
                suspects.append(f"{', '.join(pair.suspects)} (in pair {n})")
            if pair.flagged:
                flagged.append(f"{', '.join(pair.flagged)} (in pair {n})")
            a, b = pair.sides(letter)
            shown.append(f"Pair {n}\nVersion A:\n{a}\nVersion B:\n{b}")
        question = f"{pointer_to(suspects, flagged)}For each pair: {question_for(sweep)}"
        return [
            self.voter.assignment.opening(BALLOT),
            *self.notes,
            *document_for(self.page, ballot),
            "\n\n".join([question, *shown]),
        ]

    def cast(self, sweep: int, ballot: Ballot) -> BallotResult:
        parts = self.prompt(sweep, ballot)
        try:
            verdicts = self.voter.model.ask(parts, BALLOT_SCHEMA)["verdicts"]
        except (Unjudged, Rejected) as error:
            return BallotResult({}, brief(str(error), 100), isinstance(error, Outage))
        by_number = defaultdict(list)
        for verdict in verdicts:
            if verdict:
                by_number[verdict["pair"]].append(verdict)

        votes = {}
        decoys = []  # whether each was seen
        for n, (pair, letter) in enumerate(ballot, 1):
            reason = "the judge left it off a ballot, or voted on it twice"
            vote: Vote = {"sweep": sweep, "challenger": letter, "for": None, "reason": reason}
            if len(by_number[n]) == 1:
                vote = read_vote(by_number[n][0], sweep, letter)
            if pair.edit is None:
                decoys.append(vote["for"] == "champion")
            else:
                votes[pair.edit] = vote
        self.memory.decoys[digest(parts)] = [sum(decoys), len(decoys)]
        if not all(decoys):
            missed = f"{decoys.count(False)} of {counted(len(decoys), 'decoy')}"
            return BallotResult({}, f"the judge missed {missed}")
        return BallotResult(votes)

    def take_singly(self, batches: Sequence[Batch]) -> None:
        """Ask for one verdict in each call, once the judge has shown that it can give those."""
        if batches:
            audit(self.voter.model.name, partial(self.try_decoys, batches[0].sweep))
        for batch in batches:
            votes = self.single_votes(batch.pairs, batch.sweep)
            for pair, first, second in zip(batch.pairs, votes[::2], votes[1::2], strict=True):
                assert pair.edit is not None
                self.votes[pair.edit] += [first, second]

    def try_decoys(self, sweep: int, attempt: int) -> int:
        rng = self.lots("audit", sweep, attempt, [pair.spans for pair in self.pairs])
        decoys = self.decoys(self.pairs, AUDIT // 2, rng)
        right = sum(vote["for"] == "champion" for vote in self.decoy_votes(decoys, sweep))
        self.memory.decoys[digest([decoys, sweep])] = [right, AUDIT]
        return right

    def decoy_votes(self, decoys: Sequence[Pair], sweep: int) -> list[Vote]:
        """Raises Outage unless each is answered."""
        votes = self.single_votes(decoys, sweep)
        for vote in votes:
            if vote["for"] is None:
                raise Outage(vote["reason"])
        return votes

    def single_votes(self, pairs: Sequence[Pair], sweep: int) -> list[Vote]:
        comparisons = [
            Comparison.of(
                self.page, pair.passages, self.notes, pointer_to(pair.suspects, pair.flagged)
            )
            for pair in pairs
        ]
        return self.voter.sweep(comparisons, [sweep])
