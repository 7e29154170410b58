"""Opening a tag's ledger, and then starting, resuming, rescoring or restarting its run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from pathlib import Path

from improve.base.errors import InputError
from improve.base.memory import FileMemory
from improve.base.safe_text import digest
from improve.base.settings import Settings
from improve.base.threads import uninterrupted
from improve.store.artifact import Artifact
from improve.store.branch import Branch
from improve.store.ledger import START_AGAIN, Ledger
from improve.store.places import codec_for, is_climbed_raw, leave_notes, repository_for
from improve.store.privacy import as_private_as, keep_out_of_git
from improve.store.saved import saved_paths
from improve.text.files import read_text

ARCHIVED_FILES = ("tsv", "state.json", "rubric.md", "files")  # what --restart sets aside


@contextmanager
def open_ledger(
    settings: Settings, paths: Sequence[str | Path], starter: str, anywhere: bool
) -> Iterator[Ledger]:
    """Read the files and the saved run, and hold the tag's lock. The arguments are a Run's."""
    artifact = Artifact(
        paths or saved_paths(settings),
        starter if starter or not paths else None,  # a saved run opens without its files too
        partial(repository_for, settings, anywhere),
        partial(codec_for, settings),
        partial(is_climbed_raw, settings),
    )
    files = [artifact.root / path for path in artifact.files]
    with Branch(settings, artifact).lock(), as_private_as(files, settings):
        keep_out_of_git(settings, artifact.repository.home)
        ledger = Ledger(settings, artifact, settings.restart and bool(paths))
        if state := ledger.saved:
            artifact.go_on_from(state.original.files)
            artifact.recognise([state.champion.files, state.base or {}, state.original.files])
        yield ledger


def begin(ledger: Ledger, identity: Mapping[str, str]) -> str:
    """Check that the run can start or go on. Returns where --restart put the old run."""
    ledger.identity = identity
    ledger.branch.check_is_free()
    old_tag = ""
    if ledger.restart:
        old_tag = archive(ledger)
    elif ledger.saved:
        check_nothing_changed(ledger)
        ledger.catch_up(finished=False)
        if changed_standards(ledger):
            rescore(ledger)
    elif ledger.branch.tip() or ledger.file("tsv").exists():
        raise InputError(
            f"The tag {ledger.settings.tag!r} is taken, "
            f"but {ledger.file('state.json')} is missing. {START_AGAIN}"
        )
    leave_notes(ledger.settings, ledger.artifact.root / next(iter(ledger.artifact.files)))
    return old_tag


def check_nothing_changed(ledger: Ledger) -> None:
    if ledger.was_moved():
        raise InputError(f"{ledger.branch} was moved or deleted since the last run. {START_AGAIN}")
    if changed := ledger.state.unseen(ledger.artifact.files):
        raise InputError(
            f"Since {ledger.branch} began, {' and '.join(changed)} changed. {START_AGAIN}"
        )
    if (changed := changed_standards(ledger)) and not ledger.settings.rescore:
        raise InputError(
            f"Since {ledger.branch} began, the {' and the '.join(changed)} changed. "
            "Add --rescore to go on from its best text, or --restart to begin again."
        )


def changed_standards(ledger: Ledger) -> list[str]:
    """The names of whatever the run was judged by that is no longer the same."""
    stored = ledger.state.identity
    return [name for name, value in ledger.identity.items() if value != stored.get(name)]


def rescore(ledger: Ledger) -> None:
    """Keep the keeps, and forget all that was measured by the old standard."""
    identity = {**ledger.state.identity, **ledger.identity}
    if "rubric" in changed_standards(ledger):
        for name in ("dimensions", "points"):  # as a model read them in the old rubric
            identity.pop(name, None)
        saved = ledger.file("rubric.md")
        if saved.exists() and read_text(saved).strip() != identity["rubric"].strip():
            saved.replace(ledger.settings.results / f"{ledger.settings.tag}-old.rubric.md")
    ledger.memory.idle.clear()
    ledger.memory.sections.clear()
    for path in ledger.memory.files:
        ledger.memory.files[path] = FileMemory()
    ledger.amend(
        identity=identity,
        memory=deepcopy(ledger.memory),
        unmeasured=["champion", "original"],
        verdict=None,
        approved=False,
        briefed_at=ledger.next_iteration(),
        allowed_from=ledger.next_iteration(),
    )


def archive(ledger: Ledger) -> str:
    """Give the branch and the run's files a new tag. Empty where there is nothing to keep."""
    tip = ledger.branch.tip()
    suffixes = [suffix for suffix in ARCHIVED_FILES if ledger.file(suffix).exists()]
    with uninterrupted():
        old_tag = ledger.branch.set_aside(tip)
        for suffix in suffixes:
            ledger.file(suffix).rename(ledger.settings.results / f"{old_tag}.{suffix}")
        ledger.branch.delete()
    return old_tag if tip or suffixes else ""


def brief_with(ledger: Ledger, goal: str, context: str) -> bool:
    """Note a goal and a context. True where a finished run should look again for them."""
    given = {digest(text) for text in (goal, context) if text.strip()}
    if not ledger.saved:
        ledger.briefings = sorted(given)
        return False
    if given.issubset(ledger.state.briefings):
        return False
    briefings = sorted(given.union(ledger.state.briefings))
    if not ledger.state.verdict and not ledger.state.unmeasured:
        ledger.amend(briefings=briefings)
        return False
    ledger.amend(
        briefings=briefings,
        briefed_at=ledger.next_iteration(),
        allowed_from=ledger.next_iteration(),
        unmeasured=["champion", "original"],  # scores under two goals do not compare
    )
    return True
