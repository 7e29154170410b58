"""Scores and votes from token probabilities."""

from __future__ import annotations

import itertools
import math
import random
import re
from collections.abc import Sequence
from functools import partial
from statistics import fmean
from typing import NamedTuple

from improve.base.errors import Refused
from improve.base.memory import Memory
from improve.base.safe_text import digest, lf
from improve.base.vocabulary import Cost, Files, Flag, Score, Verdict, Version
from improve.embedded.english import (
    MODALS,
    WORDY,
    are_kin,
    doubt_about,
    is_a_request,
    missing_from,
    says_nothing,
    substance_of,
    unfaithful,
    without_padding,
)
from improve.embedded.jobs import Jobs
from improve.embedded.sentences import sentences_of
from improve.guards.guards import Guards
from improve.judging.decoys import AUDIT, DECOYS, WHOLE_SENTENCE, audit, damaged, scrambles
from improve.judging.judge import WideJudge, only_text
from improve.judging.rubric import Rubric
from improve.judging.scoring import Marks
from improve.judging.votes import Vote, count_votes, lost_facts
from improve.models.model import Model
from improve.text.differences import Change, changes
from improve.text.pages import BLOCK, Page, Passage, evenly, separate_changes
from improve.text.patches import Patch, patch_between, trimmed
from improve.text.patterns import words
from improve.text.sentences import pieces_of

# A small model's log-odds have a scale of their own, so each bar is a share of its decoys' figures.
# A vote must lead by this share of the lead that a sound sentence has over a scrambled copy.
MARGIN = 0.1
VERDICT_PASSAGES = 6  # that the final verdict reads, spread over the changes
SCORED_AT_ONCE = 1500  # characters, after which the paragraph that is under way ends a part
HALF_A_STAR = 12.5  # points; sound edits move a small model's score by several either way
SMALL_SCORE = "Grade the text strictly by the rubric."
SMALL_VOTE = (
    "You are a strict copy editor. Errors and lost facts count most against a version, and then "
    "filler, hedges and hype."
)
# Each question opens the model's own reply, so that a pair is read once for all of them. Asked only
# which version is better, the model is slow to part with filler and hype.
ABOUT_ERRORS = (  # one for each sweep
    "The more correct and direct version is **",
    "The version with fewer faults is **",
    "The better version is **",
    "The version with better English is **",
)
ABOUT_PADDING = (
    "The version that is more concise, and still grammatical, is **",
    "The plainer version is **",
    "The version with less filler is **",
    "The more direct version is **",
)
SAME_FACTS = "Is every fact in B also in A? Answer: **"
SAYS_NOTHING = "The one that is only a pleasantry or a boast, with no information, is **"
LINE_OPENING = re.compile(r"(?m)^[ \t]*(?:#+|//+|[-*+•]|\d{1,3}[.)])[ ]")  # a bullet, a comment
SPARE_SENTENCES = (  # decoys for a text that has too few of its own
    "The train to the coast leaves at noon.",
    "She keeps her keys in the top drawer.",
    "Each report is saved in its own folder.",
)


def on_one_line(text: str) -> str:
    return " ".join(LINE_OPENING.sub("", lf(text)).split())


class ChangedPassage(NamedTuple):
    """A changed passage, on one line."""

    before: str
    after: str
    cut: Sequence[str] = ()  # the sentences that go, where that is all that the edit does

    @classmethod
    def of(cls, passages: Sequence[Passage] | Sequence[Change]) -> ChangedPassage:
        old = [on_one_line(piece) for passage in passages for piece in pieces_of(passage.old)]
        new = [on_one_line(piece) for passage in passages for piece in pieces_of(passage.new)]
        gone = " ".join(piece for piece in old if piece and piece not in new)
        cut = []
        if set(new) <= {*old, ""} and WHOLE_SENTENCE.fullmatch(gone):
            cut = [piece.strip() for piece in pieces_of(gone)]
        return cls(" ".join(filter(None, old)), " ".join(filter(None, new)), cut)

    @property
    def cuts_nothing_of_substance(self) -> bool:
        return bool(self.cut) and all(map(says_nothing, self.cut))

    @property
    def is_reworded(self) -> bool:
        """Whether rules cannot judge its meaning, since words were swapped or reordered.

        Only then is the model asked, which takes many a sound edit for a change of facts.
        """
        if self.cut:
            return False
        if missing_from(self.after, self.before):
            return True
        left = iter(words(self.before))
        is_in_order = all(
            any(are_kin(word, other) for other in left) for word in substance_of(self.after)
        )
        has_a_new_modal = bool(MODALS.intersection(words(self.after)) - set(words(self.before)))
        is_another_claim = has_a_new_modal and not is_a_request(self.after)
        return self.is_a_tightening and (is_another_claim or not is_in_order)

    @property
    def is_a_tightening(self) -> bool:
        dropped = len(words(self.before)) - len(words(self.after))
        is_padded = without_padding(self.before) != self.before or WORDY.search(self.before)
        return dropped > 2 or (dropped > 0 and bool(is_padded))


def changed_passages(files: Files, patches: Sequence[Patch]) -> list[ChangedPassage]:
    """Each patch within its whole sentence or, where it reaches further, its passages."""
    [(path, text)] = files.items()
    page = Page(text)
    sentences = sentences_of(path, text)
    lots = []
    for patch in patches:
        first, last = patch[0].start, patch[-1].end
        around = [
            each.span for each in sentences if each.span.start <= first <= last <= each.span.end
        ]
        passages = page.passages_at(around, patch)
        if not passages or not passages[0].new.strip():
            passages = page.passages(patch)
        lot = ChangedPassage.of(passages)
        if lot.cut and not WHOLE_SENTENCE.fullmatch(lot.after):
            # Beside a mere greeting, the model takes any sentence for better than none.
            neighbour = plain_sentences(files)[0]
            lot = ChangedPassage(" ".join([*lot.cut, neighbour]), neighbour, lot.cut)
        lots.append(lot)
    return lots


class Thresholds(NamedTuple):
    """What a model's log-odds must clear."""

    vote: float
    same_facts: float  # how sure it was that a scrambled copy says the same


class Findings(NamedTuple):
    """A model's answers about one pair, as log-odds."""

    leads: Sequence[float]  # the edit's, in each sweep
    same_facts: Sequence[float]  # in each direction, where it was asked


def as_vote(sweep: int, lead: float, bar: float) -> Vote:
    side = "tie"
    if lead > bar:
        side = "challenger"
    elif lead < -bar:
        side = "champion"
    reason = f"log-odds {lead:+.1f} over both orders, where it takes {bar:.1f}"
    return {"sweep": sweep, "for": side, "margin": round(lead, 2), "reason": reason}


def plain_sentences(files: Files) -> list[str]:
    """A text's shortest whole sentences that say something, and then some spare ones."""
    [(path, text)] = files.items()
    own = [sentence.text for sentence in sentences_of(path, text) if not sentence.fixed]
    fit = [each for each in own if WHOLE_SENTENCE.fullmatch(each) and scrambles(each)]
    plain_ones = [each for each in fit if without_padding(each) == each and not says_nothing(each)]
    return [*sorted(dict.fromkeys(plain_ones), key=len), *SPARE_SENTENCES]


def parts_to_score(text: str) -> list[str]:
    """A long text in runs of paragraphs. Those that an edit leaves alone are not read again."""
    parts = [""]
    for block in BLOCK.findall(text):
        if len(parts[-1]) >= SCORED_AT_ONCE:
            parts.append("")
        parts[-1] += block
    return parts


class SmallJudge(WideJudge):
    """Reads scores and votes from token probabilities. They do not vary, so one pass is enough."""

    concurrent = False  # taking turns would spoil the prefix cache

    def __init__(
        self,
        model: Model,
        rubric: Rubric,
        guards: Guards,
        memory: Memory,
        sweeps: int,
    ) -> None:
        self.model = model
        self.name = model.name
        self.rubric = rubric
        self.guards = guards
        self.context = guards.context
        self.allow = guards.allow
        self.sweeps = sweeps
        self.memory = memory
        memory.meet(self.name)
        self.jobs = Jobs.asked_by(rubric.text)
        one_pass = len(rubric.points)
        gate = 2 * (self.sweeps + 1)
        verdict = 2 * self.sweeps * VERDICT_PASSAGES
        self.cost = Cost(baseline=one_pass, score=one_pass, gate=gate, verdict=verdict)

    def guard(self, champion: Files, candidate: Files) -> None:
        self.guards(champion, candidate)
        old = only_text(champion)
        lot = ChangedPassage.of(changes(old, only_text(candidate)))
        if lot.cuts_nothing_of_substance:
            return
        fault = unfaithful(lot.before, lot.after, f"{old}\n{self.context}")
        if fault and "faithful" not in self.allow:
            raise Refused(f"{fault} (guard: faithful)")

    def clearly_below(self, score: float, other: float) -> bool:
        return score < other - HALF_A_STAR

    def flags(self, champion: Files, candidate: Files) -> Sequence[Flag]:
        return self.guards.flags(champion, candidate)

    def remarks(self, version: Version, final: bool) -> str:
        return "" if final else Marks.of(version.score).table(self.rubric)

    def score(self, files: Files, champion: Version | None) -> Score:
        text = only_text(files)
        parts = parts_to_score(text)
        awarded = dict.fromkeys(self.rubric.points, 0.0)
        for n, part in enumerate(parts, 1):
            if len(parts) > 1:
                self.model.calls.step(f"Scoring part {n} of {len(parts)}")
            for name, most in self.rubric.points.items():
                awarded[name] += most * self.grade(part, name) * len(part) / max(1, len(text))
        return Marks(awarded).as_score(self.rubric)

    def grade(self, text: str, dimension: str) -> float:
        """From 0 to 1."""
        system = f"Rubric:\n{self.rubric.text}\n\n{SMALL_SCORE}"
        begun = f'{{"criterion": "{dimension}", "stars_out_of_5": '
        odds = self.model.odds([system, text, begun], "12345")
        return sum((int(stars) - 1) / 4 * chance for stars, chance in odds.items())

    def log_odds(self, turns: Sequence[str], one: str, other: str) -> float:
        odds = self.model.odds(turns, [one, other])
        return math.log(odds[one] / odds[other])

    def answers(self, a: str, b: str, questions: Sequence[str]) -> list[float]:
        """For each question about a pair, the log-odds of A, or of Yes."""
        pair = f"A: {a}\nB: {b}\nCompare them."
        found = []
        for question in questions:
            options = ("Yes", "No") if question == SAME_FACTS else ("A", "B")
            found.append(self.log_odds([SMALL_VOTE, pair, question], *options))
        return found

    def examine(self, lot: ChangedPassage, sweeps: range, on_facts: bool) -> Findings:
        is_about_padding = any(self.jobs) and lot.is_a_tightening
        kind = ABOUT_PADDING if is_about_padding else ABOUT_ERRORS
        questions = [kind[sweep % len(kind)] for sweep in sweeps]
        if on_facts:
            questions.append(SAME_FACTS)
        first = self.answers(lot.after, lot.before, questions)
        second = self.answers(lot.before, lot.after, questions)
        # Position bias adds the same in both orders, so half their difference is free of it.
        leads = [(first[n] - second[n]) / 2 for n in range(len(sweeps))]
        return Findings(leads, first[len(sweeps) :] + second[len(sweeps) :])

    def bars(self, files: Files) -> Thresholds:
        """Each call is slow, so the judge is tested and measured once in a run."""
        if not self.memory.bars:
            self.model.calls.step("Testing the judge with decoys")
            found: list[Findings] = []
            audit(self.name, partial(self.try_decoys, files, found))
            lead = fmean(abs(each) for findings in found for each in findings.leads)
            same_facts = fmean(max(findings.same_facts) for findings in found)
            self.memory.bars = [MARGIN * lead, same_facts]
        return Thresholds(*self.memory.bars)

    def try_decoys(self, files: Files, found: list[Findings], attempt: int) -> int:
        """Two sweeps on each of a few short sentences, against a scrambled copy."""
        rng = random.Random(digest([files, attempt]))
        sentences = itertools.islice(
            itertools.cycle(plain_sentences(files)), attempt * DECOYS, None
        )
        right = 0
        for sentence in itertools.islice(sentences, DECOYS):
            found.append(
                self.examine(ChangedPassage(sentence, damaged(sentence, rng)), range(2), True)
            )
            right += sum(lead < 0 for lead in found[-1].leads)
        self.memory.decoys[digest([files, attempt])] = [right, AUDIT]
        return right

    def votes_on(self, lot: ChangedPassage, files: Files) -> list[Vote]:
        bars = self.bars(files)
        doubt = ""
        if lot.cut and not lot.cuts_nothing_of_substance:
            doubt = "a sentence that may say something"
        elif not lot.cut:
            doubt = doubt_about(lot.before, lot.after)
        findings = self.examine(lot, range(self.sweeps), lot.is_reworded and not doubt)
        votes = [as_vote(sweep, lead, bars.vote) for sweep, lead in enumerate(findings.leads)]
        if any(answer < bars.same_facts for answer in findings.same_facts):
            doubt = "the meaning, as the judge reads it"
        wins = all(vote["for"] == "challenger" for vote in votes)
        if wins and not doubt and any(self.finds_substance(cut, files) for cut in lot.cut):
            doubt = "a sentence in which the judge finds something"
        if doubt:
            votes[0]["lost"] = [doubt]
        return votes

    def finds_substance(self, sentence: str, files: Files) -> bool:
        """Unless the model finds it clearly emptier than one of the text's plain sentences."""
        plain_one = plain_sentences(files)[0]
        [first] = self.answers(sentence, plain_one, [SAYS_NOTHING])
        [second] = self.answers(plain_one, sentence, [SAYS_NOTHING])
        return (first - second) / 2 <= self.bars(files).vote

    def poll_cost(self, edits: int) -> int:
        decoys = 0 if self.memory.bars else 6 * DECOYS
        return self.cost.gate * edits + decoys

    def poll_edits(self, files: Files, patches: Sequence[Patch]) -> list[list[Vote]]:
        self.bars(files)
        votes = []
        for n, lot in enumerate(changed_passages(files, patches), 1):
            self.model.calls.step(f"Voting on edit {n} of {len(patches)}")
            votes.append(self.votes_on(lot, files))
        return votes

    def gate(self, champion: Version, challenger: Version) -> Verdict:
        """With one edit in an iteration none can be held, so a doubtful one loses."""
        old = only_text(champion.files)
        patch = trimmed(old, patch_between(old, only_text(challenger.files)))
        verdict = count_votes(self.poll_edits(champion.files, [patch])[0])
        doubts = lost_facts(verdict.votes)
        if verdict.keep and doubts:
            return Verdict(False, f"may lose or change {doubts[0]}", verdict.votes)
        return verdict

    def conclude(self, original: Version, result: Version) -> Verdict:
        patches = separate_changes(only_text(original.files), only_text(result.files))
        return self.conclude_on(original, result, patches)

    def conclude_on(self, original: Version, result: Version, patches: Sequence[Patch]) -> Verdict:
        """The mean lead of some changed passages, on questions that the gate did not ask."""
        if not patches:
            return Verdict(False, "the two are the same")
        bar = self.bars(original.files).vote
        sweeps = range(self.sweeps, 2 * self.sweeps)
        lots = changed_passages(original.files, evenly(patches, VERDICT_PASSAGES))
        leads = [self.examine(lot, sweeps, False).leads for lot in lots]
        means = map(fmean, zip(*leads, strict=True))
        verdict = count_votes([as_vote(*each, bar) for each in zip(sweeps, means, strict=True)])
        if verdict.keep and result.score.value < original.score.value:
            return Verdict(False, "won its votes, but scores below the original", verdict.votes)
        return verdict
