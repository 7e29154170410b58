"""Correcting and tightening, one sentence after another."""

from __future__ import annotations

import itertools
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from improve.base.errors import Spent, Unjudged
from improve.base.memory import Memory
from improve.base.safe_text import brief, counted, digest, lf
from improve.base.vocabulary import Attempt, Candidate, Edit, Version
from improve.embedded.english import (
    AGREEING,
    IRREGULAR,
    LIGHT_WORDS,
    SYMBOL,
    doubt_about,
    in_one_style,
    is_a_matter_of_style,
    is_english,
    mends_an_error,
    missing_from,
    says_nothing,
    struck_out,
    unfaithful,
)
from improve.embedded.jobs import Jobs
from improve.embedded.sentences import Sentence, bare_words, sentences_of
from improve.judging.rubric import Rubric
from improve.models.model import Model
from improve.proposing.editor import FINISHED, SectionCandidate
from improve.text.differences import differing_stretches, one_by_one, with_margin
from improve.text.numbers import DIGITS
from improve.text.patches import WORD_OR_MARK, apply_patch
from improve.text.patterns import leading_space, trailing_space, words
from improve.text.spans import Span, Splice

READ_AT_ONCE = 20  # sentences in an iteration, so that a long text is committed as it is read
CERTAIN = 0.95  # how sure the model must be of a change that may be a matter of taste
SPELLING = re.compile(r"[\w'’]+")
CORRECT = (  # the instruction, and then worked examples
    "Correct the spelling, grammar and punctuation. Change as little as you can. If nothing is "
    "wrong, repeat the text.",
    "Him and me has visit the librery last week, but it's doors was lock.",
    "He and I visited the library last week, but its doors were locked.",
    "A lot of people do not know that it is a very old town.",
    "A lot of people do not know that it is a very old town.",
)
TIGHTEN = (
    "Make the sentence direct: cut its filler, hedges and hype, and correct any errors. Keep every "
    "fact, and add nothing.",
    "Prior to opening, the museum conducts an inspection of its rooms on a daily basis.",
    "Before opening, the museum inspects its rooms daily.",
    "I was hoping that you could return it by 5 pm.",
    "Could you return it by 5 pm?",
    "We were wondering whether you might have a spare key.",
    "Do you have a spare key?",
)


def with_own_style(sentence: str, rewrite: str) -> str:
    """A rewrite, with the author's contractions, quotation marks and national spellings back."""

    def as_the_author_has_it(contraction: re.Match[str]) -> str:
        in_full = in_one_style(contraction[0])
        is_new = contraction[0] not in sentence and in_full in sentence
        return in_full if is_new else contraction[0]

    old = sentence.split()
    new = re.sub(r"\w+['’]\w+", as_the_author_has_it, rewrite).split()
    stretches = [pair for found in differing_stretches(old, new) for pair in one_by_one(found)]
    for old_start, old_end, new_start, new_end in reversed(stretches):
        cut = old[old_start:old_end]
        if is_a_matter_of_style(" ".join(cut), " ".join(new[new_start:new_end])):
            new[new_start:new_end] = cut
    return " ".join(new)


def differs_in_its_ending(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    is_inflected = long.removeprefix(short) in ("s", "es", "d", "ed", "ing")
    return is_inflected or any({one, other} <= forms for forms in AGREEING + IRREGULAR)


def with_only_its_spellings(sentence: Sentence, rewrite: str) -> str:
    """The sentence, with just the forms that a rewrite gives to its own words."""
    from rapidfuzz.distance import Indel

    old = list(SPELLING.finditer(sentence.text))
    new = SPELLING.findall(rewrite)
    fixed = SPELLING.findall(" ".join(sentence.fixed))
    dropped = sorted({word[0] for word in old if not DIGITS.search(word[0])} - {*new, *fixed})

    def origin(word: str) -> str:
        kin = [other for other in dropped if mends_an_error(other, word)]
        return max(kin, key=lambda other: Indel.normalized_similarity(other, word), default=word)

    had = [word[0] for word in old]
    patch = []
    for block in Indel.opcodes(had, [word if word in had else origin(word) for word in new]):
        if block.tag != "equal":
            continue
        for at in range(block.src_start, block.src_end):
            form = new[at - block.src_start + block.dest_start]
            # Beside other changes, a new ending may be right only with those.
            is_beside = 0 < at == block.src_start or at + 1 == block.src_end < len(old)
            if not (is_beside and differs_in_its_ending(had[at], form)):
                patch.append(Splice(*old[at].span(), form))
    return apply_patch(sentence.text, patch)


def in_the_same_shape(sentence: str, rewrite: str) -> str:
    """A list item that is no whole sentence stays that way, and a name keeps its small letter."""
    is_whole = sentence.endswith((".", "?", "!"))
    if not is_whole:
        rewrite = rewrite.rstrip(".,;:") + sentence[len(sentence.rstrip(",;:")) :]
    may_be_a_name = sentence.split()[0] not in LIGHT_WORDS
    if sentence[0].islower() and (may_be_a_name or not is_whole) and not rewrite.startswith("I "):
        return rewrite[:1].lower() + rewrite[1:]
    return rewrite


def is_sound(sentence: Sentence, rewrite: str) -> bool:
    """Whether a rewrite is worth a vote."""
    text = sentence.text
    if rewrite == text or not words(rewrite):
        return False
    if text.endswith((".", "?", "!")) and not rewrite.endswith((".", "?", "!")):
        return False  # it was cut short
    keeps_markup = SYMBOL.findall(text.replace("!", "")) == SYMBOL.findall(rewrite.replace("!", ""))
    keeps_fixed = sentence.fixed <= bare_words(rewrite.split())
    return keeps_markup and keeps_fixed and not unfaithful(text, rewrite, text)


def edits_ruled_out(history: Sequence[Attempt]) -> set[tuple[Edit, ...]]:
    """Scores are rough, so an edit that was only outscored gets another turn after a keep."""
    keeps = [attempt.iteration for attempt in history if attempt.outcome == "kept"]
    last_keep = max(keeps, default=0)
    ruled_out = set()
    for attempt in history:
        outscored_long_ago = attempt.outcome == "outscored" and attempt.iteration <= last_keep
        if attempt.outcome not in ("spare", "waiting", "kept") and not outscored_long_ago:
            ruled_out.add(attempt.edits)
    return ruled_out


def with_its_space(text: str, span: Span) -> Span | None:
    """What goes when these sentences are cut. None where a bare bullet or comment would be left."""
    before = text[: span.start]
    after = text[span.end :]
    if re.match(r"[ \t]+\S", after):
        return Span(span.start, span.end + len(leading_space(after)))
    if re.search(r"[.!?][ \t]+\Z", before[-10:]):
        return Span(len(before.rstrip()), span.end)
    if before and not before.endswith(("\n", "\r")):
        return None
    opens_a_paragraph = not before or lf(trailing_space(before)).count("\n") > 1
    if after.strip() and opens_a_paragraph:
        return Span(span.start, span.end + len(leading_space(after).rstrip(" \t")))
    if before.strip():
        return Span(len(before.rstrip()), span.end)
    return None


def first_change(old: str, new: str) -> str:
    """For a commit's subject: "he go" to "he goes", and 2 more."""
    before = old.split()
    after = new.split()
    first, *others = differing_stretches(before, after)
    first = with_margin(first, 1)
    cut = brief(" ".join(before[first.old_start : first.old_end]), 30)
    put = brief(" ".join(after[first.new_start : first.new_end]), 30)
    more = f", and {len(others)} more" if others else ""
    return f'"{cut}" to "{put}"{more}'


def time_left(seconds: float) -> str:
    return f"about {counted(max(1, round(seconds / 60)), 'minute')} left"


class SmallProposer:
    """Goes through a text's sentences in order, and has a small model edit each by itself."""

    def __init__(self, model: Model, rubric: Rubric, memory: Memory) -> None:
        self.model = model
        self.jobs = Jobs.asked_by(rubric.text)
        self.memory = memory
        self.replies: dict[str, str] = {}
        self.began = 0.0
        self.unread_at_first = 0  # characters

    def __call__(self, champion: Version, history: Sequence[Attempt], n: int) -> list[Candidate]:
        [(path, text)] = champion.files.items()
        sentences = sentences_of(path, text)
        if not sentences or not is_english(" ".join(sentence.text for sentence in sentences)):
            self.model.calls.say(f"The embedded model finds no English sentences in {path}.")
            return []
        ruled_out = edits_ruled_out(history)
        # Correcting comes last, so a corrected sentence is finished. A tightened one is read again.
        corrected = {
            edit.replace
            for attempt in history
            if attempt.outcome == "kept" and attempt.description.startswith("correct")
            for edit in attempt.edits
        }
        unread = [
            index
            for index, sentence in enumerate(sentences)
            if self.key(sentence) not in self.memory.idle
            and lf(text[slice(*sentence.span)]) not in corrected
        ]
        pace = self.pace([sentences[index] for index in unread])
        if pace and len(unread) > READ_AT_ONCE / 2:
            self.model.calls.say(f"{len(unread)} of {len(sentences)} sentences to go{pace}.")

        found: list[Candidate] = []
        taken = 0  # the offset up to which the text has its candidates
        # The votes take about twice as long as the reading, and need time too.
        enough = time.monotonic() + (self.model.calls.deadline - time.monotonic()) / 5
        for read, index in enumerate(unread):
            if len(found) == n or (found and (read >= READ_AT_ONCE or time.monotonic() > enough)):
                break
            if sentences[index].span.start < taken:
                continue
            self.model.calls.step(f"Reading sentence {index + 1} of {len(sentences)}{pace}")
            ideas = self.ideas(text, sentences[index:])
            try:
                idea = next((idea for idea in ideas if idea.edits not in ruled_out), None)
            except (Spent, Unjudged):
                if not found:
                    raise
                break
            if idea and idea.section:
                found.append(idea)
                taken = idea.section.end
            else:
                self.memory.idle[self.key(sentences[index])] = FINISHED
        return found

    def key(self, sentence: Sentence) -> str:
        return digest([sentence.text, self.jobs, self.model.name])

    def pace(self, unread: Sequence[Sentence]) -> str:
        """The time left, to go on a line of progress, once an iteration has shown the speed."""
        left = sum(len(sentence.text) for sentence in unread)
        if not self.began:
            self.began = time.monotonic()
            self.unread_at_first = left
        if left >= self.unread_at_first:
            return ""
        seconds = (time.monotonic() - self.began) * left / (self.unread_at_first - left)
        return f", {time_left(seconds)}"

    def has_a_fault(self, sentence: Sentence) -> bool:
        own_words = " ".join(word.text for word in sentence.words if not word.is_fixed)
        return self.jobs.finds_fault_with(own_words)

    def ideas(self, text: str, sentences: Sequence[Sentence]) -> Iterator[SectionCandidate]:
        """Edits to the first of these sentences, the best first. Each is made only if needed."""
        sentence = sentences[0]
        if self.jobs.cut:
            yield from self.cuts(text, sentences)
        written = lf(text[slice(*sentence.span)])
        for verb, rewrite in self.rewrites(sentence):
            if is_sound(sentence, rewrite):
                edit = Edit(written, sentence.as_written(rewrite))
                subject = f'"{brief(sentence.text, 50)}"'
                if verb == "correct":
                    subject = first_change(sentence.text, rewrite)
                yield SectionCandidate(f"{verb} {subject}", (edit,), section=sentence.span)

    def cuts(self, text: str, sentences: Sequence[Sentence]) -> Iterator[SectionCandidate]:
        """Neighbours that say nothing go together, so that they leave no empty paragraph."""
        start = end = sentences[0].span.start
        for sentence in sentences:
            between = lf(text[end : sentence.span.start])
            is_a_neighbour = not between.strip() and between.count("\n") < 2
            if not is_a_neighbour or sentence.fixed or not says_nothing(sentence.text):
                break
            end = sentence.span.end
        span = with_its_space(text, Span(start, end))
        if start < end and span:
            edit = Edit(lf(text[span.start : span.end]), "")
            yield SectionCandidate(f'cut "{brief(edit.find, 50)}"', (edit,), section=span)

    def rewrites(self, sentence: Sentence) -> Iterator[tuple[str, str]]:
        text = sentence.text
        if self.has_a_fault(sentence):
            # Striking out is safer than new words, so the model gets only what that leaves.
            tighter = [struck_out(text, self.jobs.padding)]
            if self.jobs.tighten and self.jobs.finds_fault_with(tighter[0]):
                tighter.insert(0, struck_out(self.ask(TIGHTEN, tighter[0]), self.jobs.padding))
            # One that would only be held comes after one that can be kept.
            tighter.sort(key=lambda rewrite: bool(doubt_about(text, rewrite)))
            yield from (("tighten", rewrite) for rewrite in tighter if len(rewrite) < len(text))
        rewrite = self.ask(CORRECT, text)
        has_other_words = missing_from(rewrite, text) or doubt_about(text, rewrite)
        is_whole = is_sound(sentence, rewrite) and not has_other_words
        if is_whole and (mends_an_error(text, rewrite) or self.insists(text, rewrite)):
            yield "correct", rewrite
        yield "correct", with_only_its_spellings(sentence, rewrite)

    def insists(self, old: str, new: str) -> bool:
        """Whether the model all but rules out the author's choice, where they first differ."""
        atoms = itertools.zip_longest(
            re.finditer(WORD_OR_MARK, old), re.finditer(WORD_OR_MARK, new)
        )
        for theirs, ours in atoms:
            if not theirs or not ours:
                break
            if theirs[0] != ours[0]:
                begun = old[: theirs.start()].rstrip()
                turns = [*CORRECT, old, begun]
                with suppress(Unjudged):  # where neither is a token of its own
                    return self.model.odds(turns, [theirs[0], ours[0]])[ours[0]] >= CERTAIN
                break
        return False

    def ask(self, lesson: Sequence[str], sentence: str) -> str:
        turns = [*lesson, sentence]
        key = digest(turns)
        if key not in self.replies:
            most = len(sentence) // 2 + 10
            self.replies[key] = self.model.write(turns, temperature=0, stop=["\n"], max_tokens=most)
        return with_own_style(sentence, in_the_same_shape(sentence, self.replies[key]))
