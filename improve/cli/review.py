"""Walking the author through the edits."""

from __future__ import annotations

from improve.base.errors import Refused
from improve.base.safe_text import counted
from improve.cli.editor import Editor
from improve.cli.keys import ask
from improve.reporting.console import Console
from improve.reporting.diff import show_changes
from improve.reporting.wording import cautions_for, reason_for
from improve.store.revision import Revision
from improve.store.state import history_of

CHOICES = {
    "k": "keep",
    "y": "keep",
    "d": "drop",
    "n": "drop",
    "e": "edit",
    "b": "back",
    "a": "all",
    "q": "quit",
}
QUESTION = "[k]eep, [d]rop, [e]dit, go [b]ack, keep [a]ll the rest, or [q]uit? "
HELP = """k  keep this edit, or take it if it is held
d  drop it; it is never offered again
e  reword it in $EDITOR
b  go back to the edit before, and decide again
a  keep this one and the other keeps; or, among the held edits, take those that are left
q  stop here; each decision is already saved"""


class Review:
    """Shows each keep and then each held edit, and saves what the author decides at once."""

    def __init__(self, revision: Revision, console: Console) -> None:
        self.revision = revision
        self.console = console
        self.editor = Editor()
        self.keeps = revision.keeps
        self.held = revision.held
        self.edits = [*self.keeps, *self.held]  # each by its attempt's index
        self.before: dict[int, Revision] = {}  # how things stood before each decision

    def walk(self) -> bool:
        """Returns whether the author went through to the end."""
        undecided = [index for index in self.edits if index not in self.revision.accepted]
        at = self.edits.index(undecided[0]) if undecided else 0
        if at:
            self.console.say(f"You have accepted {counted(at, 'change')} already; b goes back.")
        while at < len(self.edits):
            choice = self.decide(self.edits[at]) if self.is_open(self.edits[at]) else "keep"
            if choice == "quit":
                return False
            if choice == "all":
                self.keep_all(self.edits[at:])
                break
            at = self.go_back(at) if choice == "back" else at + 1
        return True

    def is_open(self, index: int) -> bool:
        """A keep is not, once it is dropped, or built on one that was."""
        return index in self.revision.keeps or (index in self.held and index in self.revision.held)

    def go_back(self, at: int) -> int:
        """Take back the decision before this place, and return the place of its edit."""
        for earlier in reversed(range(at)):
            index = self.edits[earlier]
            if index in self.before:
                self.revision.become(self.before.pop(index))
                self.revision.save()
            if self.is_open(index):
                return earlier
        self.console.say("There is nothing to go back to.")
        return at

    def keep_all(self, rest: list[int]) -> None:
        if rest[0] in self.keeps and self.held:  # which the author has not seen
            self.console.say(f"Left as they are: {counted(len(self.held), 'held edit')}.")
            rest = [index for index in rest if index in self.keeps]
        for index in filter(self.is_open, rest):
            try:
                self.carry_out("keep", index)
            except Refused as refusal:
                description = self.revision.attempts[index].description
                self.console.say(f'"{description}" cannot be taken, since {refusal}.')
        self.revision.save()

    def decide(self, index: int) -> str:
        """Show one edit, and ask until the author's choice has been carried out."""
        try:
            self.show(index)
        except Refused as refusal:
            self.console.say(f"It cannot be taken, since {refusal}, so it is no longer held.")
            self.revision.mark(index, "refused", str(refusal))
            return "keep"
        while (choice := self.choice()) in ("keep", "drop", "edit"):
            before = self.revision.copy()
            try:
                self.carry_out(choice, index)
            except Refused as refusal:
                self.console.say(f"That cannot be done: {refusal}.")
                continue
            self.revision.save()
            if choice == "edit":  # going back must never undo the author's own words
                self.before.clear()
            else:
                self.before[index] = before
            break
        return choice

    def show(self, index: int) -> None:
        console = self.console
        attempt = self.revision.attempts[index]
        kind, among = ("Change", self.keeps) if index in self.keeps else ("Held", self.held)
        title = f"{kind} {among.index(index) + 1} of {len(among)}: {attempt.description}"
        console.write(f"\n{console.paint(title, 'bold')}\n")
        before, after = self.revision.either_side(index)
        for path, text in after.items():
            if text != before.get(path):
                show_changes(console, path, before.get(path, ""), text)
        warnings = () if attempt.outcome == "held" else self.revision.step_of(index).cautions
        console.say(attempt.reason if console.settings.verbose else reason_for(attempt))
        for caution in cautions_for(attempt, warnings):
            console.write(console.paint(caution, "crash") + "\n")

    def choice(self) -> str:
        while True:
            answer = self.prompt(QUESTION)
            if answer is None:
                return "quit"
            if answer in CHOICES.values():
                return answer
            if answer in CHOICES:
                return CHOICES[answer]
            if answer:
                self.console.say(HELP)

    def prompt(self, question: str) -> str | None:
        return ask(self.console, question)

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
        elif is_held:
            revision.take(index)
        else:
            revision.accept(index)

    def reword(self, index: int) -> None:
        """Have the author write this edit's sentences, as they now stand on the branch."""
        trial = self.revision.copy()
        if trial.attempts[index].outcome == "held":
            trial.take(index)
        step = trial.step_of(index)
        files = dict(trial.files)
        for path in step.patches:
            history = history_of(path, trial.state.first_files, trial.steps)
            places = history.footprint(trial.steps.index(step) + 1)
            files[path] = self.editor.reword(path, files[path], places)
        if files != trial.files:
            trial.turn_down(files, trial.files)
            trial.add_own(files, f"Reword: {step.description}")
        trial.accept(index)
        self.revision.become(trial)
