"""What a run prints at its end: a screenful, for a person who has read no manual."""

from __future__ import annotations

import textwrap

from improve.base.safe_text import brief, counted, lf, number
from improve.base.vocabulary import Outcome
from improve.reporting.console import Console
from improve.reporting.diff import show_changes
from improve.reporting.wording import goal_status, left_out, titled, verdict_of
from improve.store.ledger import Ledger
from improve.text.patterns import word_count

SHORT_RESULT = 30  # lines of the screen; a longer result is left to the page
LISTED = 10  # lines for the lists together, so that the summary fits 24


class Summary:
    def __init__(self, console: Console, ledger: Ledger) -> None:
        self.console = console
        self.ledger = ledger
        self.state = ledger.state
        self.verbose = console.settings.verbose

    def show(self, outcome: Outcome, remarks: str) -> None:
        if self.verbose:
            self.differences()
        self.short_result()
        self.console.write("\n")
        self.goal()
        self.verdict(outcome.stop_reason)
        self.lists(outcome)
        self.console.say(remarks)
        self.decoys()
        used = counted(outcome.calls, "call")
        if outcome.tokens or not outcome.calls:  # a program reports no tokens
            used += f", {outcome.tokens:,} tokens"
        self.console.say(f"Used:    {used}")

    def differences(self) -> None:
        for path in self.state.changed:
            self.console.write("\n")
            old = self.state.original.files.get(path, "")
            show_changes(self.console, path, old, self.state.champion.files[path])

    def short_result(self) -> None:
        """Print it with no mark and no indent, so that it can be copied."""
        if len(self.state.changed) != 1 or self.console.settings.piped:
            return
        [path] = self.state.changed
        text = lf(self.state.champion.files[path]).strip("\n")
        width = max(20, self.console.width)
        if sum(1 + len(line) // width for line in text.split("\n")) <= SHORT_RESULT:
            title = f"--- {path}, with the changes ".ljust(min(width, 72), "-")
            self.console.write(f"\n{self.console.paint(title, 'dim')}\n")
            self.console.say(text)
            self.console.write(self.console.paint("-" * min(width, 72), "dim") + "\n")

    def goal(self) -> None:
        status = goal_status(self.state)
        if not status:
            return
        self.console.write(self.console.paint(status, "keep" if self.state.goal_met else "crash"))
        if self.state.unmet:
            self.console.say(f". Still to do: {'; '.join(self.state.unmet)}")
        else:
            items = "; ".join(item.text for item in self.state.checklist)
            self.console.say(f": {self.clipped(items, len(status) + 2)}")

    def verdict(self, stop: str) -> None:
        state = self.state
        word, why = verdict_of(state, stop in ("failed", "interrupted", "crashes"))
        if state.verdict and word != "unchecked":
            why = state.verdict.reason if self.verbose else why
            why = f"{why}\n{left_out(state.verdict)}".strip()
        colour = "keep" if state.improved else "crash"
        self.console.write(f"Verdict: {self.console.paint(word, colour)}, ")
        self.console.say(why)

    def lists(self, outcome: Outcome) -> None:
        steps = [step for step in self.state.steps if step.attempt is not None]
        keeps = [self.state.attempts[step.attempt] for step in steps if step.attempt is not None]
        self.console.say(f"Changed: {self.totals(outcome)}")
        lists = {
            "": [f"{n}. {titled(keep)}" for n, keep in enumerate(keeps, 1)],
            "Cut, as the goal asked (--drop N puts one back):": [
                f"{fact} (edit {n})" for n, keep in enumerate(keeps, 1) for fact in keep.cuts
            ],
            "Warnings:": [
                f"Change {n} {caution}" for n, s in enumerate(steps, 1) for caution in s.cautions
            ],
            "Held for you to decide, and not in the result (--take N adds one):": [
                f"{n}. {brief(titled(held), 50)}: it {held.reason}"
                for n, held in enumerate(self.state.held, 1)
            ],
        }
        lists = {title: lines for title, lines in lists.items() if lines}
        for title, lines in lists.items():
            room = len(lines) if self.verbose else max(3, LISTED // len(lists))
            if len(lines) > room:
                lines = [*lines[: room - 1], f"and {len(lines) - room + 1} more, on the page"]
            self.console.say(title)
            self.console.say(textwrap.indent("\n".join(self.clipped(x, 2) for x in lines), "  "))

    def totals(self, outcome: Outcome) -> str:
        state = self.state
        if not state.keeps and not state.has_result:
            return "nothing" + ("" if outcome.score is None else f"; score {number(outcome.score)}")
        before, after = word_count(state.original.files), word_count(state.champion.files)
        totals = f"{counted(outcome.keeps, 'edit')}; {before:,} -> {after:,} words"
        if outcome.baseline is not None and outcome.score is not None:
            totals += f"; score {number(outcome.baseline)} -> {number(outcome.score)}"
        return totals

    def clipped(self, text: str, indent: int) -> str:
        """One line of the screen, where there is a screen."""
        is_clipped = self.console.stream.isatty() and not self.verbose
        return brief(text, max(40, self.console.width - indent) if is_clipped else 1000)

    def decoys(self) -> None:
        memories = [self.ledger.memory, *self.ledger.memory.files.values()]
        results = [result for memory in memories for result in memory.decoys.values()]
        if results:
            right = sum(right for right, _ in results)
            total = sum(total for _, total in results)
            self.console.detail(f"Decoys:  the judge got {right} of {total} right")
