"""What a run tells its user."""

from __future__ import annotations

import json
import math
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from improve.base.safe_text import brief, number, plain
from improve.base.settings import Settings
from improve.base.vocabulary import Attempt, Cost, Judge, Outcome, Row, Verdict
from improve.judging.votes import lost_facts
from improve.reporting.console import Console
from improve.store.copies import write_copies
from improve.store.ledger import Ledger
from improve.store.state import VERDICTS, State
from improve.store.working import WorkingFiles
from improve.text.differences import Change, changes
from improve.text.pages import Page, Passage
from improve.text.patches import patch_between, trimmed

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
    "plateau": "a plateau, with no keep within --patience iterations",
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
        if attempt.outcome != "kept":
            line += self.console.paint(f"  ({brief(attempt.reason, 160)})", "dim")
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
        if row.reason and row.status != "keep":
            line += self.console.paint(f"  ({brief(row.reason, 160)})", "dim")
        self.console.write(line + "\n")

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
        if not state:
            return
        self.differences(state)
        self.for_the_author(state)
        self.verdict(state, outcome.stop_reason)
        scores = [number(score) or "not measured" for score in (outcome.baseline, outcome.score)]
        console.say(f"Score:   {' -> '.join(scores)}, keeps: {outcome.keeps}")
        self.decoys()
        tokens = f", {outcome.tokens:,} tokens"
        if outcome.calls and not outcome.tokens:  # as with a program, which reports none
            tokens = ""
        console.say(f"Used:    {outcome.calls} calls{tokens}")
        if outcome.score is not None:
            console.say(judge.remarks(state.champion, final=True))
        self.next_steps(state)

    def differences(self, state: State) -> None:
        for path, text in state.champion.files.items():
            if text == state.original.files.get(path):
                continue
            self.console.write(f"\n{self.console.paint(path, 'bold')}\n")
            old = state.original.files.get(path, "")
            found: Sequence[Change | Passage] = changes(old, text)
            if self.settings.edits > 1:  # a wrapped sentence with several edits is shown whole
                found = Page(old).passages(trimmed(old, patch_between(old, text)))
            for change in found:
                self.console.write(self.console.word_diff(change.old, change.new) + "\n")

    def for_the_author(self, state: State) -> None:
        console = self.console
        if state.held:
            console.say("\nHeld for you to decide, and not on the branch:")
        for n, attempt in enumerate(state.held, 1):
            console.say(f"{n}. {titled(attempt)}: {attempt.reason}")
            for edit in attempt.edits:
                console.write(console.word_diff(edit.find, edit.replace) + "\n")
        for step in state.steps:
            for caution in step.cautions:
                console.say(f"\nWarning: an edit {caution} ({step.description}).")

    def decoys(self) -> None:
        memories = [self.ledger.memory, *self.ledger.memory.files.values()]
        results = [result for memory in memories for result in memory.decoys.values()]
        if results:
            right = sum(right for right, _ in results)
            total = sum(total for _, total in results)
            self.console.say(f"Decoys:  the judge got {right} of {total} right")

    def verdict(self, state: State, stop: str) -> None:
        word = "unchecked"
        why = "since the run stopped before its result was compared with the original"
        if not state.has_result:
            why = "since the run stopped before it had tried all that it could"
        is_cut_short = stop in ("failed", "interrupted", "crashes") and not state.has_result
        if state.verdict and not is_cut_short:
            word = VERDICTS[state.improved]
            why = explain(state.verdict)
        colour = "keep" if state.improved else "crash"
        self.console.write(f"\nVerdict: {self.console.paint(word, colour)}, ")
        self.console.say(why)

    def next_steps(self, state: State) -> None:
        if state.keeps:
            home = self.ledger.repository.home
            git = ["git"]
            if not Path.cwd().is_relative_to(home):
                git += ["-C", str(home)]
            commits = f"{state.rows[0].commit[:7]}..{self.ledger.branch}"
            self.console.say(f"Inspect: {shlex.join([*git, 'log', '-p', commits])}")
        write_copies(WorkingFiles(self.ledger), self.console.say)
        if self.settings.piped:
            return
        command = f"{own_command()} --tag {self.settings.tag}"
        if state.has_result or state.held:
            self.console.say(f"Review:  {command} --review")
        is_decided = state.verdict or state.approved
        if state.has_result and is_decided and not self.settings.apply:
            force = "" if (state.improved and not state.doubt) or state.approved else " --force"
            self.console.say(f"Apply:   {command} --apply{force}")


def titled(attempt: Attempt) -> str:
    """An edit's description, after its file where the run has several."""
    if attempt.path:
        return f"{attempt.path}: {attempt.description}"
    return attempt.description


def explain(verdict: Verdict) -> str:
    """A verdict's reason, and any facts that its votes found missing."""
    lost = lost_facts(verdict.votes)
    if not lost:
        return plain(verdict.reason)
    return f"{plain(verdict.reason)}\nLeft out, says the judge: {'; '.join(lost)}"


def own_command() -> str:
    """What the user types to run `improve`."""
    script = Path(sys.argv[0])
    if script.name == "improve.py":
        return shlex.join([sys.orig_argv[0], sys.argv[0]])
    if shutil.which("improve"):
        return "improve"
    beside_it = script.with_stem("improve")
    if beside_it.exists():
        return shlex.quote(str(beside_it))
    return shlex.join([sys.executable, "-m", "improve"])
