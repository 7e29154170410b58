"""Wrapping a paragraph again after an edit, with as few lines changed as can be."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from improve.text.spans import Span, Splice

Line = list[Span]  # its words; a line is broken only between two of them


@dataclass(frozen=True)
class Paragraph:
    text: str  # of which it is a part
    lines: Sequence[Line]
    margin: str  # what a further line opens with
    width: int

    def length(self, line: Line) -> int:
        """As it would be on one line."""
        start = line[0].start
        is_first = line[0] == self.lines[0][0]
        length = start - self.text.rfind("\n", 0, start) - 1 if is_first else len(self.margin)
        for word, following in itertools.pairwise(line):
            gap = self.text[word.end : following.start]
            length += 1 if "\n" in gap else len(gap)
        return length + sum(end - start for start, end in line)

    def filled(self, words: Line, width: int) -> list[Line]:
        lines = [words[:1]]
        for word in words[1:]:
            if self.length([*lines[-1], word]) <= width:
                lines[-1].append(word)
            else:
                lines.append([word])
        return lines

    def is_short(self, line: Line) -> bool:
        return self.length(line) < self.width / 2

    def is_tidy(self, first: int, last: int) -> bool:
        """Whether none of these lines is too long, and none leaves a hole."""
        for index in range(first, last + 1):
            line = self.lines[index]
            if len(line) > 1 and self.length(line) > self.width:
                return False
            if index + 1 < len(self.lines) and (index < last or self.is_short(line)):
                taken = self.lines[index + 1] if index == last else self.lines[index + 1][:1]
                if self.length(line + taken) <= self.width:
                    return False
            if index > first and not self.text.endswith(self.margin, 0, line[0].start):
                return False
        return True

    def refilled(self, first: int, last: int) -> list[Line]:
        """These lines, and at most one more, with their words shared out again."""
        words = [word for line in self.lines[first : last + 1] for word in line]
        lines = self.filled(words, self.width)
        if last + 1 == len(self.lines) or not self.is_short(lines[-1]):
            return lines
        words += self.lines[last + 1]
        lines = self.filled(words, self.width)
        # To push the spare words on would change every line below, so these lines share the room.
        if last + 2 == len(self.lines) or not self.is_short(lines[-1]):
            return lines
        for width in range(self.width - 1, self.width // 2, -1):
            narrower = self.filled(words, width)
            if len(narrower) > len(lines):
                break
            lines = narrower
        return lines

    def rewrapped(self, changed: Collection[int]) -> list[Splice]:
        """The line breaks to move, now that the lines with these numbers have changed."""
        patch = []
        for is_changed, run in itertools.groupby(range(len(self.lines)), lambda n: n in changed):
            numbers = list(run)
            if not is_changed or self.is_tidy(numbers[0], numbers[-1]):
                continue
            lines = self.refilled(numbers[0], numbers[-1])
            openings = {line[0] for line in lines}
            for word, following in itertools.pairwise(itertools.chain(*lines)):
                old = self.text[word.end : following.start]
                gap = f"\n{self.margin}" if following in openings else " "
                if gap != old and "\n" in gap + old:
                    patch.append(Splice(word.end, following.start, gap))
        return patch
