"""The embedded judge: scores and votes, read from token probabilities."""

from __future__ import annotations

import random
import re
from collections.abc import Sequence
from functools import cached_property, partial
from statistics import fmean

from improve.base.errors import Refused
from improve.base.memory import Memory
from improve.base.safe_text import digest, lf
from improve.base.vocabulary import Cost, Files, Flag, Score, Verdict, Version
from improve.embedded.meaning import Meaning, broken_rule
from improve.embedded.questions import asks_to_tighten, log_odds, says_nothing
from improve.embedded.rewrite import Rewrite
from improve.embedded.sentences import sentences_of
from improve.guards.guards import Guards
from improve.judging.decoys import AUDIT, DECOYS, WHOLE_SENTENCE, audit, damaged
from improve.judging.judge import WideJudge, only_text
from improve.judging.rubric import Rubric
from improve.judging.scoring import Marks
from improve.judging.votes import Vote, count_votes
from improve.models.model import Model
from improve.text.differences import Change, changes
from improve.text.pages import BLOCK, Page, Passage, evenly, separate_changes
from improve.text.patches import Patch, patch_between, trimmed
from improve.text.patterns import words
from improve.text.sentences import pieces_of

# Each model's log-odds have a scale of their own. So a vote must lead by this share of the lead
# that a sound sentence has over a scrambled copy.
MARGIN = 0.1
VERDICT_PASSAGES = 3  # that the final verdict reads, spread over the changes
SCORED_AT_ONCE = 1500  # characters, after which the paragraph that is under way ends a part
HALF_A_STAR = 12.5  # points; sound edits move the score by several either way
SCORE = "Grade the text strictly by the rubric."
VOTE = (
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
LINE_OPENING = re.compile(r"(?m)^[ \t]*(?:#+|//+|[-*+•]|\d{1,3}[.)])[ ]")  # a bullet, a comment
PLAIN_SENTENCES = (  # to scramble as decoys, and to set beside a sentence that is cut
    "The train to the coast leaves at noon.",
    "She keeps her keys in the top drawer.",
    "Each report is saved in its own folder.",
)


def on_one_line(text: str) -> str:
    return " ".join(LINE_OPENING.sub("", lf(text)).split())


def as_rewrite(passages: Sequence[Passage] | Sequence[Change]) -> Rewrite:
    """The sentences that change. Where whole ones are only cut, the new text is empty."""
    old = [on_one_line(piece) for passage in passages for piece in pieces_of(passage.old)]
    new = [on_one_line(piece) for passage in passages for piece in pieces_of(passage.new)]
    gone = " ".join(piece for piece in old if piece and piece not in new)
    if set(new) <= {*old, ""} and WHOLE_SENTENCE.fullmatch(gone):
        return Rewrite(gone, "")
    return Rewrite(" ".join(filter(None, old)), " ".join(filter(None, new)))


def rewrites_by(patches: Sequence[Patch], files: Files) -> list[Rewrite]:
    """Each patch within its whole sentence or, where it reaches further, its passages."""
    [(path, text)] = files.items()
    page = Page(text)
    spans = [sentence.span for sentence in sentences_of(path, text)]
    rewrites = []
    for patch in patches:
        around = [
            span for span in spans if span.start <= patch[0].start <= patch[-1].end <= span.end
        ]
        passages = page.passages_at(around, patch)
        if not passages or not passages[0].new.strip():
            passages = page.passages(patch)
        rewrites.append(as_rewrite(passages))
    return rewrites


def as_vote(sweep: int, lead: float, bar: float) -> Vote:
    side = "tie"
    if lead > bar:
        side = "challenger"
    elif lead < -bar:
        side = "champion"
    reason = f"log-odds {lead:+.1f} over both orders, where it takes {bar:.1f}"
    return {"sweep": sweep, "for": side, "margin": round(lead, 2), "reason": reason}


def parts_to_score(text: str) -> list[str]:
    """A long text in runs of paragraphs. Those that an edit leaves alone are not read again."""
    parts = [""]
    for block in BLOCK.findall(text):
        if len(parts[-1]) >= SCORED_AT_ONCE:
            parts.append("")
        parts[-1] += block
    return parts


class EmbeddedJudge(WideJudge):
    """Probabilities do not vary, so one pass is enough."""

    concurrent = False  # taking turns would spoil the prefix cache
    scores_each_iteration = False

    def __init__(
        self, model: Model, rubric: Rubric, guards: Guards, memory: Memory, sweeps: int
    ) -> None:
        self.model = model
        self.name = model.name
        self.rubric = rubric
        self.guards = guards
        self.sweeps = sweeps
        self.memory = memory
        memory.meet(self.name)
        one_pass = len(rubric.points)
        verdict = 2 * sweeps * VERDICT_PASSAGES
        self.cost = Cost(baseline=one_pass, score=one_pass, gate=2 * sweeps + 2, verdict=verdict)

    @cached_property
    def meaning(self) -> Meaning:
        return Meaning(self.model)

    def guard(self, champion: Files, candidate: Files) -> None:
        self.guards(champion, candidate)
        old = only_text(champion)
        rewrite = as_rewrite(changes(old, only_text(candidate)))
        fault = broken_rule(rewrite, f"{old}\n{self.guards.context}")
        if fault and "faithful" not in self.guards.allow:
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
        system = f"Rubric:\n{self.rubric.text}\n\n{SCORE}"
        begun = f'{{"criterion": "{dimension}", "stars_out_of_5": '
        odds = self.model.odds([system, text, begun], "12345")
        return sum((int(stars) - 1) / 4 * chance for stars, chance in odds.items())

    def leads(self, one: str, other: str, questions: Sequence[str], sweeps: range) -> list[float]:
        """In each sweep, the log-odds that the answer is `one`, over both orders."""

        def for_the_first(a: str, b: str) -> list[float]:
            pair = f"A: {a}\nB: {b}\nCompare them."
            asked = [questions[sweep % len(questions)] for sweep in sweeps]
            return [log_odds(self.model, [VOTE, pair, question], "A", "B") for question in asked]

        # Position bias adds the same in both orders, so half their difference is free of it.
        both = zip(for_the_first(one, other), for_the_first(other, one), strict=True)
        return [(first - second) / 2 for first, second in both]

    def leads_of(self, rewrite: Rewrite, sweeps: range) -> list[float]:
        old, new = rewrite.old, rewrite.new
        if not new:  # the model takes any sentence for better than none
            old, new = f"{old} {PLAIN_SENTENCES[0]}", PLAIN_SENTENCES[0]
        tightens = len(words(new)) < len(words(old)) and asks_to_tighten(
            self.model, self.rubric.text
        )
        return self.leads(new, old, ABOUT_PADDING if tightens else ABOUT_ERRORS, sweeps)

    def bar(self) -> float:
        """The lead that wins a vote. Each call is slow, so the judge is tested once in a run."""
        if not self.memory.bars:
            self.model.calls.step("Testing the judge with decoys")
            leads: list[float] = []
            audit(self.name, partial(self.try_decoys, leads))
            self.memory.bars = [MARGIN * fmean(map(abs, leads))]
        return self.memory.bars[0]

    def try_decoys(self, leads: list[float], attempt: int) -> int:
        """Two sweeps on each plain sentence, against a scrambled copy."""
        rng = random.Random(attempt)
        for sentence in PLAIN_SENTENCES:
            leads += self.leads(sentence, damaged(sentence, rng), ABOUT_ERRORS, range(2))
        right = sum(lead > 0 for lead in leads[-AUDIT:])
        self.memory.decoys[digest([PLAIN_SENTENCES, attempt])] = [right, AUDIT]
        return right

    def doubt_about(self, rewrite: Rewrite) -> str:
        if rewrite.new:
            return self.meaning.doubt_about(rewrite)
        if all(says_nothing(self.model, piece.strip()) for piece in pieces_of(rewrite.old)):
            return ""
        return "a sentence that may say something"

    def votes_on(self, rewrite: Rewrite) -> list[Vote]:
        bar = self.bar()
        leads = self.leads_of(rewrite, range(self.sweeps))
        votes = [as_vote(sweep, lead, bar) for sweep, lead in enumerate(leads)]
        if doubt := self.doubt_about(rewrite):
            votes[0]["lost"] = [doubt]
        else:
            for vote in votes:
                vote["reversed"] = False
        return votes

    def poll_cost(self, edits: int) -> int:
        decoys = 0 if self.memory.bars else 4 * DECOYS
        return self.cost.gate * edits + decoys

    def poll_edits(self, files: Files, patches: Sequence[Patch]) -> list[list[Vote]]:
        return [self.votes_on(rewrite) for rewrite in rewrites_by(patches, files)]

    def gate(self, champion: Version, challenger: Version) -> Verdict:
        """With one edit in an iteration none can be held, so a doubtful one loses."""
        old = only_text(champion.files)
        patch = trimmed(old, patch_between(old, only_text(challenger.files)))
        [votes] = self.poll_edits(champion.files, [patch])
        ruling = self.decide(votes, self.flags(champion.files, challenger.files))
        return Verdict(ruling.keep, ruling.reason, votes)

    def conclude(self, original: Version, result: Version) -> Verdict:
        patches = separate_changes(only_text(original.files), only_text(result.files))
        return self.conclude_on(original, result, patches)

    def conclude_on(self, original: Version, result: Version, patches: Sequence[Patch]) -> Verdict:
        """The mean lead of some changed passages, on questions that the gate did not ask."""
        if not patches:
            return Verdict(False, "the two are the same")
        sweeps = range(self.sweeps, 2 * self.sweeps)
        rewrites = rewrites_by(evenly(patches, VERDICT_PASSAGES), original.files)
        leads = zip(*(self.leads_of(rewrite, sweeps) for rewrite in rewrites), strict=True)
        means = zip(sweeps, map(fmean, leads), strict=True)
        return count_votes([as_vote(sweep, mean, self.bar()) for sweep, mean in means])
