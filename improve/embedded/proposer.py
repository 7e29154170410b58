"""The embedded mutator: it cuts, tightens or corrects one sentence after another."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from improve.base.errors import Unjudged
from improve.base.memory import Memory
from improve.base.safe_text import brief, counted, digest, lf
from improve.base.vocabulary import Attempt, Candidate, Edit, Version
from improve.embedded.meaning import SYMBOL, Meaning, broken_rule
from improve.embedded.questions import asks_to_tighten, says_nothing
from improve.embedded.rewrite import Rewrite, in_the_authors_style
from improve.embedded.sentences import (
    Sentence,
    bare_words,
    can_be_cut,
    is_english,
    sentences_of,
)
from improve.judging.rubric import Rubric
from improve.models.model import Model
from improve.proposing.editor import FINISHED, SectionCandidate
from improve.text.differences import Stretch, with_margin
from improve.text.patches import WORD_OR_MARK
from improve.text.patterns import names, words

CERTAIN = 0.95  # how sure the model must be of a correction, or it may be a matter of taste
SAY_PROGRESS_EVERY = 60  # seconds
SOUND = "OK"
# The model is quick to restyle, so its answer SOUND counts tenfold. In trials it gave that answer
# a chance of under 9% on wordy sentences.
LEAN_TO_SOUND = [[SOUND, 2.3]]
# Each is an instruction, and then worked examples.
CORRECT = (
    "Correct the spelling, grammar and punctuation. Change as little as you can. If nothing is "
    "wrong, repeat the text.",
    "Him and me has visit the librery last week, but it's doors was lock.",
    "He and I visited the library last week, but its doors were locked.",
    "Plenty of visitors do not know that the town is so old.",
    "Plenty of visitors do not know that the town is so old.",
)
TIGHTEN = (
    "Edit the sentence: take out its filler, hedges and hype, put plain words for wordy phrases, "
    f"and correct any error. Keep every fact, and the other words. If it has no such fault, answer "
    f"{SOUND}.",
    "It should be stressed that the museum carries out an inspection of its rooms day in, day out.",
    "The museum inspects its rooms daily.",
    "The ferry usually leaves from the north pier, but only when the sea is calm.",
    SOUND,
    "Frankly, our breathtaking, best-of-breed app quite literally let drivers pay by phone.",
    "Our app lets drivers pay by phone.",
    "Both methods can be used to estimate the age of a tree.",
    SOUND,
    "This gorgeous cottage has a phenomenal view of the lake.",
    "This cottage has a view of the lake.",
    "I am getting in touch to tell you that, in my humble opinion, the roof is somewhat in need of "
    "repair before winter.",
    "I think the roof needs repair before winter.",
)


def is_worth_a_vote(sentence: Sentence, rewrite: Rewrite) -> bool:
    old, new = rewrite.old, rewrite.new
    if new == old or not words(new):
        return False
    if old.endswith((".", "?", "!")) and not new.endswith((".", "?", "!")):
        return False  # it was cut short
    keeps_markup = SYMBOL.findall(old.replace("!", "")) == SYMBOL.findall(new.replace("!", ""))
    keeps_fixed = sentence.fixed <= bare_words(new.split())
    return keeps_markup and keeps_fixed and not broken_rule(rewrite, old)


def first_change(rewrite: Rewrite) -> str:
    """For a commit's subject: "he go" to "he goes", and 2 more."""
    first, *others = rewrite.stretches
    first = with_margin(first, 1)
    more = f", and {len(others)} more" if others else ""
    return f'"{brief(rewrite.cut(first), 30)}" to "{brief(rewrite.put(first), 30)}"{more}'


class EmbeddedProposer:
    """Reads on until it has one edit, so that each fix is shown as it lands."""

    def __init__(self, model: Model, rubric: Rubric, memory: Memory) -> None:
        self.model = model
        self.rubric = rubric
        self.memory = memory
        self.meaning = Meaning(model)
        self.replies: dict[str, str] = {}
        self.began = self.last_spoke = 0.0
        self.unread_at_first = 0

    def __call__(self, champion: Version, history: Sequence[Attempt], n: int) -> list[Candidate]:
        [(path, text)] = champion.files.items()
        sentences = sentences_of(path, text)
        if not sentences or not is_english(" ".join(sentence.text for sentence in sentences)):
            self.model.calls.say(f"The embedded model finds no English sentences in {path}.")
            return []
        tried = {each.edits for each in history if each.outcome not in ("waiting", "kept")}
        unread = [each for each in sentences if self.key(each.text) not in self.memory.idle]
        for read, sentence in enumerate(unread):
            self.show_progress(len(unread) - read, len(sentences))
            for candidate in self.candidates(text, sentence):
                if candidate.edits not in tried:
                    return [candidate]
            self.finish(sentence.text)
        return []

    def key(self, sentence: str) -> str:
        return digest([sentence, self.rubric.text, self.model.name])

    def finish(self, sentence: str) -> None:
        self.memory.idle[self.key(sentence)] = FINISHED

    def show_progress(self, unread: int, total: int) -> None:
        now = time.monotonic()
        if not self.began:
            self.began = self.last_spoke = now
            self.unread_at_first = unread
        self.model.calls.step(f"Reading sentence {total - unread + 1} of {total}")
        read = self.unread_at_first - unread
        if read > 0 and now - self.last_spoke >= SAY_PROGRESS_EVERY:
            self.last_spoke = now
            minutes = counted(max(1, round((now - self.began) * unread / read / 60)), "minute")
            self.model.calls.say(f"{unread} of {total} sentences to go, about {minutes} left.")

    def candidates(self, text: str, sentence: Sentence) -> Iterator[SectionCandidate]:
        """The boldest first. Each is made only if those before it were turned down."""
        if asks_to_tighten(self.model, self.rubric.text):
            has_particulars = sentence.fixed or names(sentence.text)
            may_go = not has_particulars and can_be_cut(text, sentence.span)
            if may_go and says_nothing(self.model, sentence.text):
                yield self.offer(f'cut "{brief(sentence.text, 50)}"', text, sentence, "")
            tighter = self.tightened(sentence.text)
            if is_worth_a_vote(sentence, tighter):
                yield self.offer(
                    f'tighten "{brief(sentence.text, 50)}"', text, sentence, tighter.new
                )
        for rewrite in self.corrections(sentence.text):
            if is_worth_a_vote(sentence, rewrite):
                yield self.offer(f"correct {first_change(rewrite)}", text, sentence, rewrite.new)

    def offer(self, description: str, text: str, sentence: Sentence, new: str) -> SectionCandidate:
        self.finish(new)  # or the model would polish its own work
        edit = Edit(lf(text[slice(*sentence.span)]), sentence.as_written(new))
        return SectionCandidate(description, (edit,), section=sentence.span)

    def tightened(self, sentence: str) -> Rewrite:
        """The sentence in fewer words, or else as it is."""
        reply = self.ask(TIGHTEN, sentence, logit_bias=LEAN_TO_SOUND)
        if not reply.startswith(SOUND):
            rewrite = self.with_its_details(in_the_authors_style(sentence, reply))
            if len(words(rewrite.new)) < len(words(sentence)):
                return rewrite
        return Rewrite(sentence, sentence)

    def corrections(self, sentence: str) -> Iterator[Rewrite]:
        """All that the model would correct, and then only the spelling."""
        rewrite = in_the_authors_style(sentence, self.ask(CORRECT, sentence))
        respelled = self.meaning.respelled(rewrite)
        if respelled != sentence or any(self.insists(rewrite, at) for at in rewrite.stretches):
            yield self.with_its_details(rewrite)
            yield Rewrite(sentence, respelled)

    def with_its_details(self, rewrite: Rewrite) -> Rewrite:
        """Put back what was dropped and is no filler, so that the rest of the edit can be kept."""
        return rewrite.without(
            [at for at in self.meaning.losses(rewrite) if rewrite.only_drops(at)]
        )

    def insists(self, rewrite: Rewrite, stretch: Stretch) -> bool:
        """Whether the model all but rules out the author's choice in this place."""
        old = rewrite.old
        alone = rewrite.without(set(rewrite.stretches) - {stretch}).new
        pairs = zip(re.finditer(WORD_OR_MARK, old), re.findall(WORD_OR_MARK, alone), strict=False)
        for theirs, ours in pairs:
            if theirs[0] != ours:
                turns = [*CORRECT, old, old[: theirs.start()].rstrip()]
                with suppress(Unjudged):  # where the two begin with the same token
                    return self.model.odds(turns, [theirs[0], ours])[ours] >= CERTAIN
                break
        return False

    def ask(self, lesson: Sequence[str], sentence: str, **options: object) -> str:
        turns = [*lesson, sentence]
        key = digest(turns)
        if key not in self.replies:
            most = len(sentence) // 2 + 10
            self.replies[key] = self.model.write(
                turns, temperature=0, stop=["\n"], max_tokens=most, **options
            )
        return self.replies[key]
