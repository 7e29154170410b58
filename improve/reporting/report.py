"""What a run tells its user."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from improve.base.processes import shell_line
from improve.base.safe_text import brief, number, plain
from improve.base.settings import Settings
from improve.base.vocabulary import Attempt, Cost, Judge, Outcome, Row, Verdict
from improve.reporting.console import Console
from improve.reporting.copies import write_copies
from improve.reporting.page import open_in_browser, page_path, write_page
from improve.reporting.summary import Summary
from improve.reporting.wording import command_for, left_out, needs_force, without_votes
from improve.store.ledger import Ledger
from improve.store.state import State
from improve.store.working import WorkingFiles

FATES = {  # for each outcome of an edit: the word for it, and its colour
    "kept": ("kept", "keep"),
    "held": ("held", "crash"),
    "lost": ("lost", "discard"),
    "outscored": ("lost", "discard"),
    "refused": ("refused", "discard"),
    "failed": ("failed", "crash"),
    "spare": ("waits", "dim"),
    "waiting": ("waits", "dim"),
}
CRASH_LIMIT = 3  # iterations in a row with nothing judged
STOPS = {  # any other stop reason is the name of a budget
    "threshold": "the score reached --threshold",
    "max-iterations": "reached --max-iterations",
    "plateau": "nothing was kept in the last --patience iterations",
    "exhausted": "nothing is left to try",
    "stop-file": "found the stop file",
    "crashes": f"{CRASH_LIMIT} iterations in a row had nothing to judge",
    "interrupted": "interrupted; the same command resumes",
    "failed": "the run failed; the same command resumes",
}


class Report:
    """What a run tells its user: what to expect, each iteration, and the summary."""

    def __init__(self, settings: Settings, console: Console, ledger: Ledger) -> None:
        self.settings = settings
        self.console = console
        self.ledger = ledger

    def expectation(self, cost: Cost, each: int) -> None:
        """Say how many calls the climb may make, where an iteration takes `each`."""
        state = self.ledger.saved
        left = self.settings.max_iterations
        fixed = cost.verdict
        if state:
            left -= state.iterations_used
            self.console.say(f"Resuming {self.ledger.branch} after iteration {state.iterations}.")
        else:
            fixed += cost.baseline
        if left <= 0:
            return
        limit = self.settings.max_calls or math.inf
        if self.ledger.memory.files:
            self.console.say(
                f"For each file, expect about {each} calls in an iteration of up to "
                f"{self.settings.edits} edits, and {fixed} more."
            )
        elif self.settings.edits > 1:
            self.console.say(
                f"Expect about {each} calls for each iteration of up to {self.settings.edits} "
                f"edits, and {fixed} more."
            )
        elif any(cost):
            expected = min(fixed + left * each, limit)
            self.console.say(f"Expect about {expected} calls if all {left} iterations run.")
        if limit < fixed + each:
            self.console.say(
                f"Warning: --max-calls {limit} cannot cover one iteration, "
                f"which takes {fixed + each} with the verdict."
            )

    def edit(self, attempt: Attempt, cautions: Sequence[str] = ()) -> None:
        fate, colour = FATES[attempt.outcome]
        line = f"  {self.console.paint(f'{fate:7}', colour)} {brief(attempt.description, 100)}"
        if attempt.outcome != "kept" or self.settings.verbose:
            line += self.because(attempt.reason)
        for caution in cautions:
            line += self.console.paint(f"  (warning: it {brief(caution)})", "crash")
        self.console.write(line + "\n")

    def row(self, row: Row) -> None:
        self.console.event("row", **vars(row))
        scores = number(row.score)
        is_unchanged = self.settings.edits > 1 and row.status == "discard"
        if row.score is not None and row.delta is not None and not is_unchanged:
            scores = f"{number(row.score - row.delta)} -> {scores}"
        label = self.console.paint(f"[{row.status.upper()}]", row.status)
        line = f"[Iter {row.iteration}] {label} " + f"{plain(row.description)}  {scores}".strip()
        if row.status != "keep":
            line += self.because(row.reason)
        self.console.write(line + "\n")

    def because(self, reason: str) -> str:
        if not self.settings.verbose:
            reason = without_votes(reason)
        return self.console.paint(f"  ({brief(reason, 160)})", "dim") if reason else ""

    def outcome(self, outcome: Outcome) -> None:
        """Honour --json."""
        if self.settings.json and not self.settings.piped:
            print(json.dumps(vars(outcome)))

    def summary(self, outcome: Outcome, judge: Judge) -> None:
        console = self.console
        state = self.ledger.saved
        console.step("")
        console.event("end", **vars(outcome))
        self.outcome(outcome)
        if state or outcome.stop_reason != "failed":
            why = STOPS.get(outcome.stop_reason, f"--{outcome.stop_reason} cannot cover more")
            console.say(f"\nStopped: {why}.")
        if state:
            remarks = judge.remarks(state.champion, final=True) if outcome.score is not None else ""
            Summary(console, self.ledger).show(outcome, remarks)
            self.next_steps(state)

    def page(self) -> None:
        """Bring the review page up to date, say where it is, and honour --open."""
        try:
            path = write_page(self.ledger)
        except OSError as error:  # the run is safe without it
            self.console.say(f"The review page could not be written: {error}")
            return
        self.console.say(f"Page:    {path}")
        if self.settings.open:
            open_in_browser(path)

    def refresh_page(self) -> None:
        """Write the page again, if there is one and the run has changed since."""
        with suppress(OSError):
            page, state = page_path(self.ledger).stat(), self.ledger.file("state.json").stat()
            if self.ledger.saved and page.st_mtime_ns <= state.st_mtime_ns:
                write_page(self.ledger)

    def next_steps(self, state: State) -> None:
        """The page, and the one command that most likely comes next."""
        if state.keeps:
            home = self.ledger.repository.home
            git = ["git"]
            if not Path.cwd().is_relative_to(home):
                git += ["-C", str(home)]
            commits = f"{state.rows[0].commit[:7]}..{self.ledger.branch}"
            self.console.detail(f"Inspect: {shell_line([*git, 'log', '-p', commits])}")
        write_copies(WorkingFiles(self.ledger), self.console.say)
        self.page()
        if self.settings.piped or self.settings.apply:
            return
        command = command_for(self.settings.tag)
        is_ready = state.has_result and not needs_force(state)
        was_reviewed = 0 < state.keeps == len(state.accepted)
        if is_ready and (was_reviewed or not state.held):
            if not WorkingFiles(self.ledger).have_the_result():
                self.console.say(f"Next:    {command} --apply")
        elif state.has_result or state.held:
            self.console.say(f"Next:    {command} --review")


def explain(verdict: Verdict) -> str:
    """A verdict's reason, and any facts that its votes found missing."""
    return f"{plain(verdict.reason)}\n{left_out(verdict)}".strip()
