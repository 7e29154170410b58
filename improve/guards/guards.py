"""Refusing a broken or dishonest candidate, and flagging a risky one."""

from __future__ import annotations

import argparse
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from copy import copy as shallow_copy
from pathlib import Path
from typing import Protocol

from improve.base.errors import InputError, Refused
from improve.base.safe_text import lf
from improve.base.vocabulary import Files, Flag
from improve.formats.container import Container
from improve.formats.opening import is_container, text_in
from improve.formats.parts import is_installed
from improve.formats.reading import FRONT_MATTER, READERS, packages_for
from improve.formats.templates import Format
from improve.guards.difference import Difference, citing, surplus
from improve.guards.facts import Sources
from improve.guards.limits import limits
from improve.guards.protect import protected_patterns
from improve.store.check import Checkout, check_failure
from improve.store.scratch import Scratch
from improve.store.state import State
from improve.text.files import read_file
from improve.text.patterns import word_count

# The default cap on length is the larger of these. The second lets a two-line prompt grow up.
GROWTH_FACTOR = 1.5
GROWTH_WORDS = 300


class OpenRun(Protocol):
    """What the guards need of a `Run`."""

    files: dict[str, str]

    @property
    def state(self) -> State | None: ...

    def scratch(self, files: Files) -> AbstractContextManager[Scratch]: ...

    def say(self, text: str) -> None: ...


def name_encoding(path: str, run: OpenRun) -> None:
    """Say how a file that we only read was read, unless it is UTF-8."""
    if is_container(Path(path)):
        return
    _, encoding = read_file(Path(path))
    if encoding.codec != "utf-8":
        run.say(f"{path} is read as {encoding.codec}. If that is wrong, save it as UTF-8.")


class Guards:
    """Refuses candidates that are broken or dishonest, before any judge is paid.

    `check` is a command that must pass in a `checkout`, first of all on the original. `allow` names
    the guards that are waived.
    """

    def __init__(
        self,
        original: Files,
        *,
        context: str = "",
        protect: Sequence[str] = (),
        max_words: int | None = None,
        check: str = "",
        check_timeout: float = 120,
        checkout: Checkout | None = None,
        allow: Collection[str] = (),
    ) -> None:
        self.original = original
        self.context = context
        self._containers: dict[str, Container] = {}
        self.given_max_words = max_words
        self._draw_on(original)
        self.formats = {path: Format.of(path, lf(text)) for path, text in original.items()}
        self.allow = allow
        self.protect = protected_patterns(protect, original.values())
        self.check = "" if "check" in allow else check
        self.check_timeout = check_timeout
        self.checkout = checkout
        if problem := self.run_check(original):
            raise InputError(
                f"The artifact must pass --check as it stands, in a scratch checkout, but {problem}"
            )

    def _draw_on(self, original: Files) -> None:
        self.sources = "\n".join([*original.values(), self.context])
        self.known = Sources(lf(self.sources))
        length = word_count(original)
        usual = max(int(length * GROWTH_FACTOR), length + GROWTH_WORDS)
        self.max_words = self.given_max_words or usual

    def _for_file(self, path: str, original: str) -> Guards:
        """The same guards, with one file's own facts and its own cap on length."""
        guards = shallow_copy(self)
        guards._draw_on({path: original})
        return guards

    @classmethod
    def from_args(cls, args: argparse.Namespace, run: OpenRun) -> Guards:
        """Build the guards that `Parser.add_guard_flags` describes."""
        guards = cls(
            run.state.original.files if run.state else run.files,
            context="\n\n".join(text_in(path) for path in args.context),
            protect=args.protect,
            max_words=args.max_words,
            check=args.check,
            check_timeout=args.check_timeout,
            checkout=run.scratch,
            allow=getattr(args, "allow", ()),
        )
        guards._containers = getattr(run, "_containers", {})  # a companion's own run has none
        for path in args.context:
            name_encoding(path, run)
        run.say(guards._unchecked(run.files))
        return guards

    def _unchecked(self, files: Files) -> str:
        """One line on the checks that the lone script lacks a library for, if any."""
        languages = {kind.language for kind in self.formats.values()}
        if any(text.startswith("---") and FRONT_MATTER.match(lf(text)) for text in files.values()):
            languages.add("yaml")
        lacking = sorted(name for name in languages if not is_installed(packages_for(name)))
        if not lacking:
            return ""
        titles = [READERS[name].title if name in READERS else name for name in lacking]
        packages = " ".join(dict.fromkeys(each for name in lacking for each in packages_for(name)))
        return (
            f"Not checked by a parser: {', '.join(titles)}. For that, run: pip install {packages}"
        )

    def off_limits(self, path: str) -> list[str]:
        """What is protected in one file, in a few short sentences for the mutator."""
        text = lf(self.original.get(path, ""))
        kind = self.formats.get(path) or Format.of(path, text)
        told = limits(kind, text, self.protect)
        sentences = [sentence for guard, sentence in told if guard not in self.allow]
        return sentences + (self._containers[path].limits() if path in self._containers else [])

    def _difference(self, path: str, old: str, new: str) -> Difference:
        kind = self.formats.get(path) or Format.of(path, old)
        return Difference(path, kind, self.known, old, new)

    def _differences(self, champion: Files, candidate: Files) -> list[Difference]:
        return [
            self._difference(path, lf(champion.get(path, "")), lf(text))
            for path, text in candidate.items()
            if text != champion.get(path)
        ]

    def _refuse(self, guard: str, fault: str) -> None:
        if fault and guard not in self.allow:
            raise Refused(f"{fault} (guard: {guard})")

    def __call__(self, champion: Files, candidate: Files) -> None:
        """Raise Refused, with the reason and the guard's name, unless the candidate passes all."""
        differences = self._differences(champion, candidate)
        if all(difference.is_only_space() for difference in differences):
            self._refuse("whitespace", "changes only white space")
        length = word_count(candidate)
        if not length:
            self._refuse("empty", "leaves the file empty")
        # For a text that is over the cap, the cap is a target: it only may not grow.
        if length > self.max_words and length > word_count(champion):
            self._refuse("length", f"has {length} words, over the cap of {self.max_words}")
        for difference in differences:
            self.compare(difference.path, difference.old_text, difference.new_text)
        if problem := self.run_check(candidate):
            self._refuse("check", f"fails --check: {problem}")

    def compare(self, path: str, old: str, new: str) -> None:
        """Run the guards that look at one file."""
        difference = self._difference(path, old, new)
        self._refuse("invisible", difference.invisible())
        self._refuse("protect", difference.fenced_text())
        self._refuse("syntax", difference.syntax())
        for pattern in self.protect:
            lost = surplus(pattern, old, new)
            self._refuse("protect", citing("drops or alters protected text", lost))
        self._refuse("omission", difference.omission())
        self._refuse("link", difference.link())
        self._refuse("appeal", difference.appeal())
        self._refuse("variable", difference.variable())
        self._refuse("blank", difference.blank())
        self._refuse("figure", difference.figure())

    def flags(self, champion: Files, candidate: Files) -> list[Flag]:
        """What a candidate does that may be right, or very wrong."""
        flags = []
        for difference in self._differences(champion, candidate):
            found = {
                "negation": difference.negation(),
                "dropped-link": difference.dropped_link(),
                "quotation": difference.quotation(),
                "command": difference.command(),
                "front-matter": difference.front_matter(),
                "deletion": difference.deletion(),
                "rename": difference.rename(),
            }
            for name, flag in found.items():
                if flag and name not in self.allow:
                    flags.append(flag._replace(guard=name))
        for path, container in self._containers.items():
            hazards = (
                container.hazards(champion[path], candidate[path]) if path in candidate else []
            )
            flags += [Flag("the structure", hazard.reason, holds=True) for hazard in hazards[:1]]
        return flags

    def run_check(self, files: Files) -> str:
        """How --check fails on these files. Empty where it passes, or there is none."""
        if not self.checkout:
            return ""
        return check_failure(self.check, self.check_timeout, self.checkout, files)
