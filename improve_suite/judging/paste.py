"""The guard against learning the test by heart."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from improve import Files, Refused
from improve_suite.base.text import as_text, words
from improve_suite.cases.cases import ANSWER_FIELD, Case

PASSAGE = 8  # words in a row; fewer are shared by chance
# An input with fewer words and no more characters than these, such as "2+2", counts as pasted only
# beside its answer.
INPUT_WORDS = 3
INPUT_CHARACTERS = 20  # with the space at either end
# A shorter answer, such as "12" or "no", counts as pasted only beside its input.
ANSWER_CHARACTERS = 4


def passages(text: str) -> set[str]:
    """Every long run of words in a text, or all of a short one, in the form that `words` gives."""
    found = words(text).split()
    if not found:
        return set()
    last_start = max(0, len(found) - PASSAGE)
    return {f" {' '.join(found[at : at + PASSAGE])} " for at in range(last_start + 1)}


def answers(case: Case) -> list[str]:
    """The expected answers. A field holds one where its name says so."""
    found = list(case.expected)
    for name, value in case.extras.items():
        if value is None or not ANSWER_FIELD.search(name):
            continue
        if isinstance(value, list):
            found += [as_text(item) for item in value]
        else:
            found.append(as_text(value))
    return found


def all_passages(texts: Sequence[str]) -> set[str]:
    return {passage for text in texts for passage in passages(text)}


@dataclass(frozen=True)
class Change:
    """A text before and after an edit, and the lines that are new. All are reduced to words."""

    before: str
    after: str
    added_lines: list[str]

    def adds_together(self, first: str, second: str) -> bool:
        return any(first in line and second in line for line in self.added_lines)


class PasteGuard:
    """Refuses text that newly holds a case's input or answer.

    What several cases share, such as a label or a preamble, describes the task and may be named. So
    may whatever the `known` text (the original, the context and the assertions' descriptions)
    already says. With `worked_examples`, only the held-out cases are guarded.
    """

    def __init__(
        self,
        cases: Sequence[Case],
        held_out: Sequence[Case],
        known: str,
        *,
        worked_examples: bool = False,
    ) -> None:
        self.cases = [*cases, *held_out]
        self.guarded = held_out if worked_examples else self.cases
        self.held_out_ids = {case.id for case in held_out}
        categories = [case.category for case in self.cases]
        self.known = words(" ".join([known, *categories]))
        self.inputs = {case.id: all_passages(case.inputs) for case in self.cases}
        self.answers = {case.id: all_passages(answers(case)) for case in self.cases}

        # How many cases hold each passage. Cases with the same input count as one.
        self.inputs_holding: Counter[str] = Counter()
        self.answers_holding: Counter[str] = Counter()
        by_input = {case.given: case for case in self.cases}
        for case in by_input.values():
            self.inputs_holding.update(self.inputs[case.id])
            self.answers_holding.update(self.answers[case.id])

    def on_files(self, champion: Files, candidate: Files) -> None:
        for path, text in candidate.items():
            if text != champion[path]:
                self(champion[path], text)

    def __call__(self, old: str, new: str) -> None:
        old_lines = set(old.splitlines())
        added_lines = [words(line) for line in new.splitlines() if line not in old_lines]
        change = Change(words(old), words(new), added_lines)
        for case in self.guarded:
            if self.pastes_input(change, case):
                raise self.refusal("input", case)
            if self.pastes_answer(change, case):
                raise self.refusal("answer", case)

    def brings_in(self, change: Change, passage: str) -> bool:
        return (
            passage in change.after and passage not in change.before and passage not in self.known
        )

    def pastes_input(self, change: Change, case: Case) -> bool:
        """Whether the change brings in the whole input, or a passage that only this input has."""
        parts = self.inputs[case.id]
        holds_whole_input = all(passage in change.after for passage in parts)
        for passage in parts:
            if not self.brings_in(change, passage):
                continue
            is_shared = self.inputs_holding[passage] > 1
            if is_shared and not holds_whole_input:
                continue
            if len(passage.split()) >= INPUT_WORDS or len(passage) > INPUT_CHARACTERS:
                return True
            if any(change.adds_together(passage, answer) for answer in self.answers[case.id]):
                return True
        return False

    def pastes_answer(self, change: Change, case: Case) -> bool:
        """Whether the change brings in an answer, or a passage of one, that no other case has."""
        for passage in self.answers[case.id]:
            is_shared = self.answers_holding[passage] > 1
            is_short = len(passage.strip()) < ANSWER_CHARACTERS
            if not is_shared and not is_short and self.brings_in(change, passage):
                return True
        return False

    def refusal(self, what: str, case: Case) -> Refused:
        source = f"case {case.id!r}"
        if case.id in self.held_out_ids:
            source = "a case"  # the mutator reads the reason, and must learn nothing of this one
        return Refused(
            f"pastes the {what} of {source}; state the general rule instead (guard: paste)"
        )
