"""Decides what a model is shown of a project: first what fails, and what that or the goal uses."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from improve import Files, fence

from ..shared.paths import sources_in
from ..shared.results import FAILED, Evidence, file_of, files_run, having
from ..shared.screening import Screener
from ..shared.suite import Suite
from .goals import Goal
from .pieces import IMPORTS, Library, Piece
from .view import View

FAILING_SHOWN = 5
TRACEBACK_SHARE = 0.2  # of the room
WORD = re.compile(r"[^\W\d]\w*(?:\.[^\W\d]\w*)*")  # total, Cart.total
FRAME = re.compile(r"([^\s\"]+\.py)(?::|\", line )(\d+)")  # as pytest or Python prints one


@dataclass
class Briefing:
    """For one goal, on one version of the source."""

    suite: Suite
    files: Files  # the champion's
    tests: Files
    evidence: Evidence
    goal: Goal

    @cached_property
    def library(self) -> Library:
        return Library({**self.tests, **self.files})

    @cached_property
    def sources(self) -> list[str]:
        return list(sources_in(self.files))

    @cached_property
    def words(self) -> list[str]:
        """Those of the goal that may name code, with the last part of each dotted one."""
        words = WORD.findall(f"{self.goal.text}\n{self.goal.detail}")
        return list(dict.fromkeys(words + [word.rpartition(".")[2] for word in words]))

    @cached_property
    def named(self) -> list[Piece]:
        """The source that the goal names. A word that names many things, such as `get`, is last."""
        found = [self.library.named(word, self.sources) for word in self.words]
        pieces = [piece for each in sorted(found, key=len) for piece in each]
        return [piece for piece in pieces if piece.name != IMPORTS]

    @cached_property
    def failing(self) -> list[str]:
        """The failing tests that have most to do with the goal."""
        names = {piece.short_name for piece in self.named}

        def distance(test: str) -> tuple[bool, bool, bool]:
            code = "\n".join(map(self.library.text, self.test_pieces(test)))
            in_its_id = any(name.lower() in test.lower() for name in names)
            return test not in self.goal.text, not in_its_id, names.isdisjoint(words_in(code))

        return sorted(having(FAILED, self.evidence["results"]), key=distance)[:FAILING_SHOWN]

    @cached_property
    def failures(self) -> dict[str, str]:
        """How each of those fails. The evidence holds that only for the suite's first failures."""
        known = dict(self.evidence["failures"])
        if missing := [test for test in self.failing if test not in known]:
            known |= self.suite.after(self.evidence).run(self.files, missing).failures
        return {test: known.get(test, "") for test in self.failing}

    @cached_property
    def example(self) -> str:
        """A test file that shows how tests are written, and beside which a new one goes."""
        paths = files_run(self.evidence, self.tests)
        names = {piece.short_name for piece in self.named}
        failing = [file_of(test) for test in self.failing]
        for path in [*(path for path in paths if path in self.goal.text), *failing]:
            if path in paths:
                return path
        return min(
            paths,
            key=lambda path: (names.isdisjoint(words_in(self.tests[path])), len(self.tests[path])),
            default="",
        )

    def whole(self, room: int) -> str:
        """All the source, with the failing tests' files and tracebacks. Empty if it is too long."""
        test_files = [file_of(test) for test in self.failing]
        paths = dict.fromkeys([*self.sources, self.example, *test_files])
        files = self.library.files
        parts = [
            f"File {path}:\n{fence('document', files[path])}" for path in paths if path in files
        ]
        text = "\n\n".join([*parts, *self.tracebacks(room)])
        return text if len(text) <= room else ""

    def excerpts(self, room: int, asked: Sequence[Piece]) -> str:
        """What fits of the project, beginning with what the model has asked for."""
        tracebacks = "".join(f"\n\n{text}" for text in self.tracebacks(room))
        view = View(self.library, room - len(tracebacks))
        view.add(asked, cut=True)
        core = [*self.named[:1]]
        for test in self.failing:
            core += [*self.test_pieces(test), *self.in_traceback(test), *self.ran.get(test, ())]
            core += self.named
        core += self.named or self.in_passing()
        view.add(core)
        view.add(self.example_pieces())
        view.add(self.surroundings([piece for piece in core if view.holds(piece)]))
        view.add(core, cut=True)
        return view.render(self.sources) + tracebacks

    def tracebacks(self, room: int) -> Iterator[str]:
        """The end of each, where the error is. The first test may take half of their share."""
        left = int(room * TRACEBACK_SHARE)
        for test, output in self.failures.items():
            heading = f"{test} fails:\n"
            size = left // 2 - len(heading)
            if size > 0:
                text = fence("failure", heading + output[-size:])
                left -= len(text)
                yield text

    def test_pieces(self, test: str) -> list[Piece]:
        """A test's own code. For a doctest, that is the function whose docstring it is."""
        path = file_of(test)
        if path not in self.library.files:
            return []
        if path == test:  # it could not be imported
            return [self.library.whole(path)]
        return self.library.asked_for(test)

    def in_traceback(self, test: str) -> Iterator[Piece]:
        """The functions in a test's traceback, the innermost first."""
        for file, line in reversed(FRAME.findall(self.failures[test])):
            for path in self.sources:
                if f"/{path}".endswith(f"/{file}") or file.endswith(f"/{path}"):
                    pieces = self.library.pieces(path)
                    yield from (piece for piece in pieces if int(line) in piece.numbers)

    @cached_property
    def ran(self) -> dict[str, list[Piece]]:
        """The functions that each failing test runs: those that it calls, then those most run."""
        if not self.failing:
            return {}
        screener = Screener(self.suite, self.files, self.evidence.get("hung", ()))
        screener.trace(self.failing, {})
        ran = {}
        for test, reached in screener.lines.items():
            ran[test] = [
                piece
                for path, numbers in reached.items()
                for piece in self.library.pieces(path)
                if piece.signature and any(number in piece.numbers for number in numbers)
            ]
        runs = Counter(piece for pieces in ran.values() for piece in pieces)
        for test, pieces in ran.items():
            entered = screener.entered[test]
            pieces.sort(key=lambda piece: (piece.short_name not in entered, -runs[piece]))
        return ran

    def in_passing(self) -> list[Piece]:
        """Where nothing fails and the goal names no code: the files that it names, or else any."""
        if self.failing:
            return []
        named = [path for path in self.sources if path.rpartition("/")[2] in self.goal.text]
        return [piece for path in named or self.sources for piece in self.library.pieces(path)]

    def example_pieces(self) -> list[Piece]:
        """The example's imports, and one of its tests, if possible of what the goal names."""
        if not self.example:
            return []
        pieces = self.library.pieces(self.example)
        names = {piece.short_name for piece in self.named}
        tests = [piece for piece in pieces if piece.short_name.startswith("test")]
        tests.sort(key=lambda piece: names.isdisjoint(words_in(self.library.text(piece))))
        return [*(piece for piece in pieces if piece.name == IMPORTS), *tests[:1]]

    def surroundings(self, shown: Sequence[Piece]) -> Iterator[Piece]:
        """Of each piece's own file: its class's head, the imports, and what else it names."""
        for piece in dict.fromkeys(shown):
            wanted = {piece.name.rpartition(".")[0], IMPORTS, *words_in(self.library.text(piece))}
            yield from (other for other in self.library.pieces(piece.path) if other.name in wanted)


def words_in(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))
