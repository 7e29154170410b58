"""The guard against learning the test by heart."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from improve import Refused

from .cases import Case, as_text

ANSWER_FIELD = re.compile(r"(?i)expect|answer|output|label|target|reference|gold|ideal|solution|truth|want")
PASSAGE = 8  # words in a row; fewer are shared by chance
OWN_INPUT, LONG_INPUT = 3, 20  # words, or characters; a shorter input, such as "2+2", is pasted only with its answer
OWN_ANSWER = 4  # characters; a shorter answer, such as "12" or "no", counts as pasted only beside its input


def words(text: str) -> str:
    """The words of a text, between single spaces, so that case, quotes, escapes and wrapping hide nothing."""
    found = re.findall(r"[\u3040-\u9fff]|[^\W_]+", re.sub(r"\\[nrt]", " ", text).casefold())
    return f" {' '.join(found)} "


def passages(text: str) -> set[str]:
    """Every long run of words in a text, or all of a short one."""
    found = words(text).split()
    return {f" {' '.join(found[at : at + PASSAGE])} " for at in range(max(1, len(found) - PASSAGE + 1)) if found}


def answers(case: Case) -> Iterator[str]:
    for name, value in case.extras.items():
        if ANSWER_FIELD.search(name) and value is not None:
            yield from map(as_text, value if isinstance(value, list) else [value])


class PasteGuard:
    """Refuses text that newly holds a case's input or answer.

    What several cases share, such as a label or a preamble, describes the task and may be named. So may whatever the
    `known` text (the original, the context and the assertions' descriptions) already says.
    """

    def __init__(self, cases: Sequence[Case], held_out: Sequence[Case], known: str) -> None:
        self.cases, self.hidden = [*cases, *held_out], {case.id for case in held_out}
        self.known = words(" ".join([known, *(case.category for case in self.cases)]))
        self.inputs = {case.id: passages(case.input) for case in self.cases}
        self.answers = {case.id: {part for text in answers(case) for part in passages(text)} for case in self.cases}
        distinct = {case.input: case.id for case in self.cases}.values()
        self.in_inputs = Counter(part for case_id in distinct for part in self.inputs[case_id])
        self.in_answers = Counter(part for case_id in distinct for part in self.answers[case_id])

    def __call__(self, old: str, new: str) -> None:
        before, after, old_lines = words(old), words(new), set(old.splitlines())
        added = [words(line) for line in new.splitlines() if line not in old_lines]

        def brought(part: str) -> bool:
            return part in after and part not in before and part not in self.known

        for case in self.cases:
            inputs, expected = self.inputs[case.id], self.answers[case.id]
            whole = len(inputs) == 1 or all(part in after for part in inputs)
            new_inputs = [part for part in inputs if brought(part) and (whole or self.in_inputs[part] == 1)]
            paired = any(
                part in line and answer in line for part in new_inputs for answer in expected for line in added
            )
            own_answers = [part for part in expected if self.in_answers[part] <= 1 and len(part.strip()) >= OWN_ANSWER]
            if paired or any(len(part.split()) >= OWN_INPUT or len(part) > LONG_INPUT for part in new_inputs):
                self.refuse("input", case)
            if any(map(brought, own_answers)):
                self.refuse("answer", case)

    def refuse(self, what: str, case: Case) -> None:
        # The mutator reads this reason, so it must say nothing of a case that is held out.
        source = "a case" if case.id in self.hidden else f"case {case.id!r}"
        raise Refused(f"pastes the {what} of {source}; state the general rule instead")
