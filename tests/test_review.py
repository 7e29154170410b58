"""--review, through a pipe and in a real terminal."""

import io
import os
import pty
import select
import subprocess
import sys
from pathlib import Path

import pytest
from standin import draft
from test_author import HELD_TEXT, hedges, status, with_a_held_edit
from wide_kit import edit, mend, result_of, subjects


@pytest.fixture
def review(repo, monkeypatch):
    def answer(answers, *args):
        monkeypatch.setattr(sys, "stdin", io.StringIO("".join(f"{a}\n" for a in answers)))
        return repo.run(*args or ["--tag", "draft"], "--review")

    monkeypatch.delenv("VISUAL", raising=False)
    return answer


class Terminal:
    """A command on a pseudo-terminal."""

    def __init__(self, *args, **env):
        self.screen, theirs = pty.openpty()
        command = [sys.executable, "-m", "improve", *args]
        env = os.environ | {"TERM": "xterm", "VISUAL": "", **env}
        self.process = subprocess.Popen(
            command, stdin=theirs, stdout=theirs, stderr=theirs, env=env
        )
        os.close(theirs)

    def answer(self, question, reply):
        """Wait for a question and answer it. Returns all that was shown before."""
        shown = b""
        while question.encode() not in shown:
            assert select.select([self.screen], [], [], 60)[0], shown
            shown += os.read(self.screen, 4096)
        os.write(self.screen, f"{reply}\n".encode())
        return shown.decode()


def test_a_review_in_a_real_terminal(repo, service):
    with_a_held_edit(repo, service)
    editor = repo.write(
        "../editor.sh", 'printf "Your word? "; read word; sed -i "s/good/$word/" "$1"'
    )
    terminal = Terminal("draft.txt", "--review", EDITOR=f"sh {editor}")
    first = terminal.answer("[q]uit? ", "what")
    assert "Keep 1 of 2: cut 1" in first and "won 2 of 2 votes: plainer" in first
    assert "\x1b[31m[-maybe-1-]\x1b[0m a year." in first and "The pay was good." in first
    assert "$EDITOR" in terminal.answer("[q]uit? ", "d")
    assert "Keep 2 of 2" in terminal.answer("[q]uit? ", "e")
    terminal.answer("Your word? ", "fair")
    assert "loses or changes the employer" in terminal.answer("[q]uit? ", "k")
    terminal.answer("Apply the result to draft.txt? [y/N] ", "y")
    assert terminal.process.wait(60) == 0
    assert Path("draft.txt").read_text() == "I worked for maybe-1 a year.\n\nThe pay was fair.\n"
    assert subjects(repo) == ["cut 2", "Reword: cut 2", "drop the job"]


def test_what_was_reviewed_needs_no_force(repo, service, review):
    editor = edit(repo, service, draft(3))
    editor.vote = lambda old, new, letter: {
        "winner": letter if len(service.asked("proposal")) == 1 else "tie"
    }
    mend(repo)
    review("dq")
    assert hedges(result_of(repo)) == [0], "what was decided before quitting is saved"
    assert repo.run("--tag", "draft", "--apply").code == 1
    assert "--force" not in review("an").out
    assert Path("draft.txt").read_text() == draft(3)
    assert repo.run("--tag", "draft", "--apply").code == 0
    assert hedges(Path("draft.txt").read_text()) == [0]


def test_a_file_is_climbed_first_and_applied_only_after_the_review(repo, service, review):
    edit(repo, service, draft(3))
    assert review("kna", "draft.txt", "--apply").code == 0
    assert hedges(Path("draft.txt").read_text()) == [1]
    service.requests.clear()
    assert review("", "draft.txt").code == 0
    assert not service.requests


def test_all_the_rest_takes_no_held_edit_unseen_and_a_declined_one_is_gone(repo, service, review):
    with_a_held_edit(repo, service)
    assert "Left as they are: 1 held edit" in review("an").out
    assert len(status(repo)["held"]) == 1
    review("kkdn")
    assert (status(repo)["held"], status(repo)["runs"][0]["verdict"]) == ([], "improved")
    assert "Acme" in result_of(repo)


@pytest.mark.parametrize("editor", ["false", "no-such-editor", "'"])
def test_an_editor_that_fails_changes_nothing(repo, service, review, monkeypatch, editor):
    with_a_held_edit(repo, service)
    monkeypatch.setenv("EDITOR", editor)
    before = status(repo)
    assert "set EDITOR" in review("kkeq").out
    assert status(repo) == before
    assert Path("draft.txt").read_text() == HELD_TEXT


def test_a_rewording_keeps_line_ends_and_is_left_out_of_the_verdict(
    repo, service, review, monkeypatch
):
    text = draft(3).replace("\n", "\r\n")
    edit(repo, service, text)
    mend(repo)
    monkeypatch.setenv("EDITOR", r"sed -i 's/true/so.\nIt is 42/'")
    review("ean")
    assert result_of(repo).startswith("Line 0 is so.\r\nIt is 42.\r\n\r\nLine 1 is true.")
    service.script.known += "Line0isso.Itis42."
    service.requests.clear()
    assert mend(repo).json["verdict"] == "improved"
    assert "It is 42" not in service.asked("verdict")[0].prompt
