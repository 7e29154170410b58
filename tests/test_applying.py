"""--apply, --undo and --squash: what ends up in the user's files and branches."""

import errno
import os
from pathlib import Path

import pytest
from standin import HEDGES, draft
from suite_kit import add_next_category, set_up, suite
from wide_kit import Editor, edit, fix, mend

from improve.store import overwriting
from improve.store.messages import inert
from improve.store.saved import load_state

TEXT = "It is maybe-0 red. We are maybe-1 open all day. They maybe-2 agree with us.\n"
MENDED = HEDGES.sub("", TEXT)


@pytest.fixture
def say(repo, service):
    """A finished run, with three keeps on one line."""
    edit(repo, service, TEXT)
    assert mend(repo).json["keeps"] == 3
    return lambda *args: repo.run("--tag", "draft", *args)


def text():
    return Path("draft.txt").read_text()


def test_the_file_stays_the_same_file(say):
    os.link("draft.txt", "other-name.txt")
    before = os.stat("draft.txt")
    assert say("--apply").code == 0
    assert os.path.samestat(before, os.stat("draft.txt")), "and so has its owner and attributes"
    assert Path("other-name.txt").read_text() == MENDED


def test_a_moved_or_read_only_file_is_left_so(say):
    os.rename("draft.txt", "moved.txt")
    result = say("--apply")
    assert (result.code, "moved or deleted" in result.err) == (1, True)
    assert not os.path.exists("draft.txt")
    os.rename("moved.txt", "draft.txt")
    os.chmod("draft.txt", 0o444)
    result = say("--apply")
    assert (result.code, "read-only" in result.err, text()) == (1, True, TEXT)
    assert "no --apply to undo" in say("--undo").err


def test_a_full_disk_leaves_every_file_as_it_was(tmp_path, monkeypatch):
    first, new, last = (tmp_path / name for name in "abc")
    first.write_text("old a")
    last.write_text("old c")
    errors = [None, None, OSError(errno.ENOSPC, "No space left")]

    def fsync(_):
        if errors and (error := errors.pop(0)):
            raise error

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(OSError, match="No space"):
        overwriting.overwrite_all({first: b"a longer text", new: b"new", last: b"c"})
    assert (first.read_text(), new.exists(), last.read_text()) == ("old a", False, "old c")


def test_a_new_sentence_after_an_apply_is_climbed_and_undone_by_itself(say, repo, service):
    say("--apply")
    longer = MENDED + "\nA new maybe-7 thought.\n"
    repo.write("draft.txt", longer)
    service.script = Editor(longer)
    assert mend(repo, "--apply").json["keeps"] == 4
    assert text() == HEDGES.sub("", longer)
    assert (say("--undo").code, text()) == (0, longer)
    assert (say("--undo").code, text()) == (2, longer)


def test_an_undone_run_can_be_applied_again(say, repo):
    say("--apply")
    assert (say("--undo", "--json").json["stop_reason"], text()) == ("undo", TEXT)
    assert repo.git("status", "--porcelain") == ""
    assert mend(repo, "--apply").json.items() >= {"keeps": 3, "calls": 0}.items()
    assert text() == MENDED


def test_undo_keeps_what_was_written_since_even_on_the_same_line(say, repo):
    say("--apply")
    repo.write("draft.txt", MENDED.replace("They agree with us", "Nobody objects") + "\nMine.\n")
    result = say("--undo")
    assert text() == "It is maybe-0 red. We are maybe-1 open all day. Nobody objects.\n\nMine.\n"
    assert "Left in draft.txt: 1 change " in result.out


def test_the_pages_command_applies_its_choices_once(say):
    fingerprint = load_state(Path("results/draft.state.json")).fingerprint
    command = ["--drop", "2-3", "--expect", fingerprint, "--apply"]
    assert (say(*command).code, text()) == (0, TEXT.replace("maybe-0 ", ""))
    assert load_state(Path("results/draft.state.json")).accepted == [0]
    assert "the run has changed" in say("--drop", 1, "--expect", fingerprint).err


def test_squash_offers_one_commit_and_never_replaces_the_users_work(say, repo):
    assert "- cut maybe-1" in say("--squash").out
    assert say("--drop", 2, "--squash").code == 0
    log = repo.git("log", "--format=%B", "main..improve/draft-squashed")
    assert log == "Improve draft.txt\n\n- cut maybe-0\n- cut maybe-2"
    assert repo.git("diff", "improve/draft", "improve/draft-squashed") == ""
    repo.git("branch", "-f", "improve/draft-squashed", "main")
    assert "work of yours" in say("--squash").err


def test_a_models_words_give_no_orders_in_a_commit(repo, service):
    description = "fixup! Closes #12 [skip ci]"
    editor = edit(repo, service, TEXT, [[fix(description, ("maybe-0 ", ""))]])
    editor.vote = lambda old, new, letter: {"winner": letter, "reason": "ask @team; fixes #7"}
    mend(repo)
    message = repo.git("log", "-1", "--format=%B", "improve/draft")
    assert message.startswith("fixup: Closes # 12 (skip ci)\n")
    assert "@team" not in message and "#7" not in message


@pytest.mark.parametrize(
    ("message", "written"),
    [
        ("squash! Tidy", "squash: Tidy"),
        ("Tidy [CI skip] [no ci] ***NO_CI***", "Tidy (CI skip) (no ci) no CI"),
        ("Fixes a/b#3", "Fixes a/b# 3"),
        ("Resolves: https://x.example/issues/3", 'Resolves: "https://x.example/issues/3"'),
        ("closes GH-3", 'closes "GH-3"'),
        ("Tidy\n\nCo-authored-by: A <a@x.example>", "Tidy\n\nCo-authored-by, A <a@x.example>"),
        ("Fix the [link] in C#\n\nJudge: a@b", "Fix the [link] in C#\n\nJudge: a@b"),
    ],
)
def test_each_kind_of_order_is_made_plain_words(message, written):
    assert inert(message) == inert(written) == written


def test_rescore_goes_on_from_the_best_text(repo, service):
    edit(repo, service, draft(3))
    repo.run("draft.txt", "--edits", 2, "--max-iterations", 1)
    tip = repo.git("rev-parse", "improve/draft")
    assert "--rescore" in mend(repo).err
    service.requests.clear()
    outcome = mend(repo, "--rescore", "--max-iterations", 1).json
    assert (outcome["keeps"], outcome["verdict"]) == (3, "improved")
    assert repo.git("rev-parse", "improve/draft~1") == tip
    assert all(Path("rubric.md").read_text().strip() in r.prompt for r in service.asked("score"))
    assert mend(repo, "--rescore", "--max-iterations", 1).json["calls"] == 0
    assert repo.run("draft.txt", "--max-iterations", 1, "--json").json["calls"] == 0


def test_rescore_goes_on_after_the_cases_have_changed(empty_repo, service, monkeypatch, tmp_path):
    monkeypatch.setenv("RUNS", str(tmp_path / "runs"))
    repo = set_up(empty_repo, each=6)
    service.script = add_next_category
    command = ["run", "--tag", "t", "--max-iterations", 1, "--json"]
    assert suite(repo, *command).json["keeps"] == 1
    repo.write("notes.txt", "Three more cases.")
    set_up(repo, each=7)
    assert "--rescore" in suite(repo, *command).err
    assert suite(repo, *command, "--rescore").json["keeps"] == 2
    assert repo.git("show", "improve/t:prompt.txt").count("Know") == 2
