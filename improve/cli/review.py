"""Walking the author through the edits."""

from __future__ import annotations

import re
import shlex
import subprocess
import sys
from pathlib import PurePosixPath

from improve.base.errors import InputError, Refused
from improve.base.processes import temporary_folder
from improve.base.safe_text import brief, counted, env_value, lf
from improve.reporting.console import Console
from improve.store.revision import Revision
from improve.store.state import history_of
from improve.text.files import read_text
from improve.text.pages import GAP, Page, joined
from improve.text.patches import Patch, apply_patch, patch_between, trimmed
from improve.text.patterns import trailing_space
from improve.text.spans import Span, Splice, with_line_ends_of

CHOICES = {"k": "keep", "y": "keep", "d": "drop", "n": "drop", "e": "edit", "a": "all", "q": "quit"}
QUESTION = "[k]eep, [d]rop, [e]dit, take [a]ll the rest, or [q]uit? "
HELP = """k  keep this edit, or take it if it is held
d  drop it; it is never offered again
e  reword it in $EDITOR
a  keep this one and the other keeps; or, among the held edits, take those that are left
q  stop here; what you have decided so far is saved"""
TRAILER = re.compile(r"(?m)^(Score|Judge|Mutator): .*")


class Review:
    """Shows each keep and then each held edit, and asks the author what to do with it."""

    def __init__(self, revision: Revision, console: Console) -> None:
        self.revision = revision
        self.console = console

    def walk(self) -> bool:
        """Returns whether the author went through to the end."""
        keeps = self.revision.keeps
        held = self.revision.held
        for n, keep in enumerate(keeps, 1):
            if keep not in self.revision.keeps:  # it built on one that was dropped
                continue
            choice = self.decide(keep, f"Keep {n} of {len(keeps)}")
            if choice == "all" and held:
                self.console.say(f"Left as they are: {counted(len(held), 'held edit')}.")
            if choice in ("all", "quit"):
                return choice == "all"
        choice = ""
        for n, index in enumerate(held, 1):
            choice = self.decide(index, f"Held {n} of {len(held)}", take_it=choice == "all")
            if choice == "quit":
                return False
        return True

    def decide(self, index: int, title: str, take_it: bool = False) -> str:
        """Show one edit, and ask until the author's choice has been carried out."""
        attempt = self.revision.attempts[index]
        self.console.write(f"\n{self.console.paint(f'{title}: {attempt.description}', 'bold')}\n")
        try:
            self.show(index)
        except Refused as refusal:
            self.console.say(f"It cannot be taken, since {refusal}, so it is no longer held.")
            self.revision.mark(index, "refused", str(refusal))
            return "all" if take_it else "keep"
        while True:
            choice = "all" if take_it else self.ask()
            try:
                self.carry_out(choice, index)
            except Refused as refusal:
                self.console.say(f"That cannot be done: {refusal}.")
            else:
                return choice

    def show(self, index: int) -> None:
        before, after = self.revision.either_side(index)
        for path, text in after.items():
            old = before.get(path, "")
            if text == old:
                continue
            if len(after) > 1:
                self.console.say(path)
            page = Page(old)
            patch = trimmed(old, patch_between(old, text))
            # One sentence more on either side gives the change its context.
            own = [page.sentences_around(start, end) for start, end, _ in patch]
            spans = joined(page.sentences_around(start - 1, end + 1) for start, end in own)
            for passage in page.passages_at(spans, patch):
                self.console.write(self.console.word_diff(passage.old, passage.new) + "\n")
        self.console.write(self.console.paint(self.reasons(index), "dim") + "\n")

    def reasons(self, index: int) -> str:
        attempt = self.revision.attempts[index]
        if attempt.outcome == "held":
            return f"Held, since it {attempt.reason}"
        # The commit has the judge's reason, with any lost fact or warning.
        message = self.revision.ledger.repository.message(self.revision.step_of(index).commit)
        body = TRAILER.sub("", message.partition("\n\n")[2]).strip()
        return f"Why: {body or attempt.reason}"

    def ask(self) -> str:
        while True:
            answer = self.prompt(QUESTION)
            if answer is None:
                return "quit"
            if answer in CHOICES.values():
                return answer
            if answer in CHOICES:
                return CHOICES[answer]
            self.console.say(HELP)

    def prompt(self, question: str) -> str | None:
        """The author's answer, in lower case; None at the end of the input."""
        print(question, end="", file=self.console.stream, flush=True)
        line = sys.stdin.readline()
        if not line or not sys.stdin.isatty():  # no terminal has echoed a line end
            print(file=self.console.stream)
        return line.strip().lower() if line else None

    def carry_out(self, choice: str, index: int) -> None:
        revision = self.revision
        is_held = revision.attempts[index].outcome == "held"
        if choice == "edit":
            self.reword(index)
        elif choice == "drop" and is_held:
            revision.decline(index)
        elif choice == "drop":
            for dependant in revision.drop(index):
                description = revision.attempts[dependant].description
                self.console.say(f'"{description}" builds on it, so it is off the branch too.')
        elif choice in ("keep", "all") and is_held:
            revision.take(index)

    def reword(self, index: int) -> None:
        """Have the author write this edit's sentences, as they now stand on the branch."""
        trial = self.revision.copy()
        if trial.attempts[index].outcome == "held":
            trial.take(index)
        step = trial.step_of(index)
        files = dict(trial.files)
        for path in step.patches:
            places = history_of(path, trial.state.first_files, trial.steps).footprint(
                trial.steps.index(step) + 1
            )
            files[path] = edited_by_author(path, files[path], places)
        if files != trial.files:
            trial.turn_down(files, trial.files)
            trial.add_own(files, f"Reword: {step.description}")
        self.revision.become(trial)


def edited_by_author(path: str, text: str, places: Patch) -> str:
    """The text, after the author has had the sentences at these places in an editor."""
    page = Page(text)
    spans = []
    for span in joined(
        page.sentences_around(start, max(end, start + 1)) for start, end, _ in places
    ):
        spans.append(Span(span.start, span.end - len(trailing_space(page[span]))))
    if not spans:
        raise Refused("nothing is left of it in the text")
    shown = GAP.join(lf(page[span]) for span in spans) + "\n"
    written = run_editor(PurePosixPath(path).name, shown).removesuffix("\n").split(GAP)
    if len(written) != len(spans):
        raise Refused(f"the {len(spans)} passages must keep the [...] lines between them")
    patch = [
        Splice(span.start, span.end, with_line_ends_of(text, span, new))
        for span, new in zip(spans, written, strict=True)
    ]
    return apply_patch(text, patch)


def run_editor(name: str, text: str) -> str:
    """What the author makes of a text in $VISUAL or $EDITOR. Raises Refused."""
    editor = env_value("VISUAL") or env_value("EDITOR") or "vi"
    with temporary_folder() as folder:
        file = folder / name
        file.write_bytes(text.encode())
        try:  # as in git, the variable may hold arguments too
            subprocess.run([*shlex.split(editor), file], check=True)
            return read_text(file)
        except (OSError, ValueError, InputError, subprocess.CalledProcessError) as error:
            raise Refused(f"{editor} failed ({brief(str(error), 80)}); set EDITOR") from error
