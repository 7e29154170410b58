"""One file's turn in a wide iteration: mutate, guard, vote, combine."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Sequence

from improve.base.errors import Refused, Spent, Unjudged
from improve.base.safe_text import brief, counted, digest, number, plain
from improve.base.vocabulary import Attempt, Candidate, Files, Score, Verdict
from improve.judging.judge import WideJudge, only_text
from improve.loop.fixes import Fix, Layer, last_copies, last_writer, queued
from improve.loop.iteration import Setup, Worker, in_play
from improve.store.ledger import Commit
from improve.text.pages import Page
from improve.text.patches import (
    apply_patch,
    collide,
    shifted,
)
from improve.text.spans import Splice

MOST_CULPRITS = 3  # edits that are hunted down in one iteration; each takes several scores


class Turn(Worker):
    """Has many separate edits to one file voted on, and stacks up those that win."""

    judge: WideJudge
    path = ""  # for its attempts, where the run has several files

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.fixes: list[Fix] = []
        self.layers: list[Layer] = []
        self.scores: dict[str, Score] = {}  # by the digest of the files

    def take(self) -> None:
        """Raises Spent where nothing is left to try, or Unjudged."""
        room = self.room()
        self.fixes = [Fix(candidate, path=self.path) for candidate in self.mutate(room)]
        self.prepare(self.fixes, room)
        self.vote(in_play(self.fixes))
        self.layers = self.combine(self.fixes)

    @property
    def is_scored(self) -> bool:
        return self.judge.scores_each_iteration

    def calls_to_judge(self, edits: int) -> int:
        return self.judge.poll_cost(edits) + self.judge.cost.baseline

    def room(self) -> int:
        """The most edits that it may keep and that the budget can judge; at least one."""
        edits = self.settings.edits
        while edits > 1 and 1 + self.calls_to_judge(edits) > self.setup.calls.spare:
            edits -= 1
        return edits

    def cost(self) -> int:
        return 1 + self.calls_to_judge(self.room())

    def mutate(self, room: int) -> list[Candidate]:
        """The edits that have waited, and then new ones. A short text first has those judged."""
        candidates = queued(self.state)
        has_more_to_read = Page(only_text(self.champion.files)).is_long and len(candidates) < room
        if not candidates or has_more_to_read:
            waited = {candidate.edits for candidate in candidates}
            with self.setup.calls.holding_back(self.calls_to_judge(room)):
                proposed = self.propose(self.settings.edits)
            candidates += [candidate for candidate in proposed if candidate.edits not in waited]
        if not candidates:
            raise Spent("exhausted")
        return candidates

    def prepare(self, fixes: Sequence[Fix], room: int) -> None:
        """Apply and guard each fix by itself, until the iteration is full."""
        page = Page(only_text(self.champion.files))
        ready: list[Fix] = []
        for fix in fixes:
            try:
                fix.place(self.champion.files, page)
                self.refuse_unwanted(fix.candidate, fix.files)
                self.refuse_a_repeat(fix)
                rivals = [other for other in ready if collide(fix.quoted, other.quoted)]
                if rivals:
                    fix.end("waiting", f'overlaps "{brief(rivals[0].candidate.description, 60)}"')
                elif len(ready) == room:
                    fix.end("waiting", "this iteration is full")
                else:
                    self.guard(self.champion.files, fix.files)
                    ready.append(fix)
            except Refused as refusal:
                fix.end("refused", refusal)

    def refuse_a_repeat(self, fix: Fix) -> None:
        fingerprint = fix.fingerprint()
        undone = fix.fingerprint_undone()
        failures = 0
        for attempt in self.state.history:
            same_words = bool(attempt.edits) and attempt.edits == fix.candidate.edits
            is_the_same = same_words or attempt.digest == fingerprint
            if is_the_same and attempt.outcome in ("lost", "held"):
                raise Refused(f"repeats an edit that was already judged, and {attempt.outcome}")
            if is_the_same and attempt.outcome == "failed":
                failures += 1
            if attempt.outcome == "kept" and attempt.digest == undone:
                raise Refused(f'undoes "{brief(attempt.description, 60)}", which was kept')
        if failures > 1:
            raise Refused("repeats an edit on which the judge twice gave no vote")

    def vote(self, fixes: Sequence[Fix]) -> None:
        """End every fix that does not win all its votes, or that the author must see."""
        if not fixes:
            return
        self.step(f"voting on {counted(len(fixes), 'edit')}")
        with self.setup.calls.holding_back(self.judge.cost.baseline):
            polled = self.judge.poll_edits(self.champion.files, [fix.patch for fix in fixes])
        for fix, votes in zip(fixes, polled, strict=True):
            for vote in votes:
                description = brief(fix.candidate.description)
                self.console.event("vote", iteration=self.number, vote=vote, edit=description)
            try:
                flags = self.judge.flags(self.champion.files, fix.files)
                fix.take_note_of(self.judge.decide(votes, flags))
            except Unjudged as error:
                fix.end("failed", error)

    def combine(self, fixes: Sequence[Fix]) -> list[Layer]:
        """Put the winners together, without any that breaks a guard or the score in company."""
        layers = self.stack(in_play(fixes))
        if not self.is_scored:
            return layers
        self.step("scoring the result")
        self.tell_the_judge(fixes)
        culprits = 0
        while layers and self.is_clearly_worse(layers[-1].files):
            at_fault = self.first_to_fall(layers)
            layers[at_fault].fix.end("lost", "won its votes, but the score clearly fell with it")
            culprits += 1
            if culprits == MOST_CULPRITS:
                for layer in layers[at_fault + 1 :]:
                    layer.fix.end("waiting", "several edits before it lowered the score")
            layers = self.stack(in_play(fixes))
        return layers

    def stack(self, winners: Sequence[Fix]) -> list[Layer]:
        """Apply each winner on top of the others. Each layer is a commit, so each is guarded."""
        [path] = self.champion.files
        layers: list[Layer] = []
        applied: list[Splice] = []
        below = self.champion.files
        for fix in winners:
            patch = shifted(fix.patch, applied)
            files = {path: apply_patch(below[path], patch)}
            try:
                if layers:  # the first has been guarded as it stands
                    self.guard(below, files)
            except Refused as refusal:
                fix.end("refused", f"with the edits before it, {refusal}")
                continue
            if gone := last_copies(fix, self.champion.files[path], below[path], files[path]):
                # Its votes were cast while the other copy stood, so it must be judged again.
                fix.end("waiting", f"with another edit, it cuts the last of: {', '.join(gone)}")
                continue
            layers.append(Layer(fix, patch, files))
            applied += fix.patch
            below = files
        return layers

    def score(self, files: Files) -> Score:
        key = digest(files)
        if key not in self.scores:
            self.scores[key] = self.judge.score(files, None)
        return self.scores[key]

    def is_clearly_worse(self, files: Files) -> bool:
        """One low score may be chance, and the champion's may have been luck, so ask again."""
        score = self.score(files).value
        if not self.judge.clearly_below(score, self.champion.score.value):
            return False
        champion = self.score(self.champion.files).value
        if not self.judge.clearly_below(score, champion):
            return False
        return self.judge.clearly_below(self.judge.score(files, None).value, champion)

    def first_to_fall(self, layers: Sequence[Layer]) -> int:
        """Bisect for a layer that is clearly worse than the champion, over one that is not."""
        champion = self.score(self.champion.files).value

        def has_fallen(layer: Layer) -> bool:
            return self.judge.clearly_below(self.score(layer.files).value, champion)

        return bisect.bisect_left(layers, True, hi=len(layers) - 1, key=has_fallen)

    def score_after(self) -> Score:
        return self.score(self.layers[-1].files) if self.layers else self.champion.score

    def commits(self) -> list[Commit]:
        """Mark each layer's fix as kept, and write its message."""
        [path] = self.champion.files
        layers = self.layers
        commits = []
        for fix, patch, files in layers:
            fix.outcome = "kept"
            scores = ""
            if fix is layers[-1].fix and self.is_scored:  # the texts before it were not scored
                after = self.score_after().value
                scores = f"{number(self.champion.score.value)} -> {number(after)}, "
                scores += f"over {counted(len(layers), 'edit')}"
            subject = brief(fix.candidate.description, 100) or "edit"
            body = [plain(fix.reason), *fix.notes()]
            message = "\n\n".join([subject, "\n".join(body), self.trailers(scores)])
            attempt = fix.as_attempt(self.number)
            commits.append(Commit(files, message, attempt, {path: patch}, fix.cautions))
        return commits

    def attempts(self) -> list[Attempt]:
        """What became of each fix. The user and the events log are told too."""
        attempts = []
        for fix in self.fixes:
            attempts.append(self.attempt(fix))
            self.setup.report.edit(attempts[-1], fix.cautions if fix.outcome == "kept" else ())
        return attempts

    def conclude(self) -> Verdict:
        state = self.state
        [path] = self.champion.files
        patches = self.ledger.changes_since(path, state.original.files[path])
        everything = list(itertools.chain(*patches))
        footprints = self.ledger.footprints(path)
        writers = [last_writer(shifted(patch, everything), footprints) for patch in patches]
        if "keep" not in writers:
            return Verdict(False, "every change is the author's own")
        # What the author reworded is not ours to prove.
        ours = [patch for patch, writer in zip(patches, writers, strict=True) if writer != "author"]
        return self.judge.conclude_on(state.original, self.champion, ours)
