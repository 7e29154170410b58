"""--review, through a pipe and in a real terminal."""

import io
import os
import pty
import re
import select
import subprocess
import sys
import termios
from pathlib import Path

import pytest
from standin import draft
from test_author import HELD_TEXT, hedges, status, with_a_held_edit
from wide_kit import edit, fix, mend, page, result_of, subjects

from improve.cli.editor import editor_command


@pytest.fixture
def review(repo, monkeypatch):
    def answer(answers, *args):
        monkeypatch.setattr(sys, "stdin", io.StringIO("".join(f"{a}\n" for a in answers)))
        return repo.run(*args or ["--tag", "draft"], "--review")

    monkeypatch.delenv("VISUAL", raising=False)
    return answer


class Terminal:
    """A command on a pseudo-terminal of 80 columns."""

    def __init__(self, *args, **env):
        self.screen, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (24, 80))
        command = [sys.executable, "-m", "improve", *args]
        env = os.environ | {"TERM": "xterm", "VISUAL": "", "COLUMNS": "", **env}
        self.process = subprocess.Popen(
            command, stdin=theirs, stdout=theirs, stderr=theirs, env=env
        )
        os.close(theirs)

    def answer(self, question, keys=""):
        """Wait for a question and press some keys. Returns all that was sent to the screen."""
        shown = b""
        while question.encode() not in shown:
            assert select.select([self.screen], [], [], 60)[0], shown
            shown += os.read(self.screen, 4096)
        os.write(self.screen, keys.encode())
        return shown.decode()


def visible(sent):
    """The lines that are left on the screen, once what was erased has gone."""
    lines = (line.rpartition("\r\x1b[K")[2] for line in sent.split("\r\n"))
    return [re.sub(r"\x1b\[[?\d;]*[a-z]", "", line) for line in lines]


def test_the_summary_is_whole_and_fits_a_screen(repo, service):
    edit(repo, service, page(400, 14))
    terminal = Terminal("draft.txt", "--criteria", "rubric.md")
    lines = visible(terminal.answer("--apply"))
    assert terminal.process.wait(60) == 0
    summary = lines[next(n for n, line in enumerate(lines) if line.startswith("Verdict")) :]
    assert summary[0].startswith("Verdict: improved, the judge preferred the result")
    assert "  and 5 more, on the page" in summary and "Page:    results/draft.html" in summary
    assert sum(1 + len(line) // 81 for line in summary) <= 22
    assert not re.search(r"vote|[Dd]ecoy|sweep|\[-", "\n".join(summary))


def test_a_review_in_a_real_terminal(repo, service):
    with_a_held_edit(repo, service)
    editor = repo.write(
        "../editor.sh", 'printf "Your word? "; read word; sed -i "s/good/$word/" "$1"'
    )
    terminal = Terminal("draft.txt", "--review", EDITOR=f"sh {editor}")
    first = terminal.answer("[q]uit? ", "\x1b[A")  # an arrow, which is no A
    assert visible(first)[1:6] == [
        "Change 1 of 2: cut 1",
        "draft.txt:1",
        "  - I worked at Acme for maybe-1 a year.",
        "  + I worked at Acme for a year.",
        "Plainer.",
    ]
    assert "\x1b[31;9mmaybe-1 " in first
    assert "$EDITOR" in terminal.answer("[q]uit? ", "k")
    assert "draft.txt:3" in terminal.answer("[q]uit? ", "b")
    assert "Change 1 of 2" in terminal.answer("[q]uit? ", "d")
    assert "Change 2 of 2" in terminal.answer("[q]uit? ", "e")
    terminal.answer("Your word? ", "fair\n")
    assert "loses or changes the employer" in terminal.answer("[q]uit? ", "k")
    terminal.answer("Apply the result to draft.txt? [y/N] ", "y")
    assert terminal.process.wait(60) == 0
    assert Path("draft.txt").read_text() == "I worked for maybe-1 a year.\n\nThe pay was fair.\n"
    assert subjects(repo) == ["cut 2", "Reword: cut 2", "drop the job"]


@pytest.mark.parametrize("is_checked_out", [False, True])
def test_a_review_that_is_killed_has_saved_each_decision(repo, service, review, is_checked_out):
    edit(repo, service, draft(4))
    mend(repo)
    terminal = Terminal("--tag", "draft", "--review", EDITOR="sed -i s/true/mine/")
    terminal.answer("[q]uit? ", "k")
    terminal.answer("[q]uit? ")
    if is_checked_out:
        repo.git("checkout", "-q", "improve/draft")
    terminal.answer("", "e")
    terminal.answer("[q]uit? ", "d")
    terminal.answer("[q]uit? ")
    terminal.process.kill()
    terminal.process.wait()
    repo.git("checkout", "-q", "main")
    again = review("q").out
    assert "Change 3 of 3: cut maybe-3" in again and "Change 1" not in again
    assert "Line 1 is mine." in result_of(repo) and hedges(result_of(repo)) == [2]


def test_going_back_takes_back_a_drop_but_never_a_rewording(repo, service, review, monkeypatch):
    edit(repo, service, draft(4))
    mend(repo)
    monkeypatch.setenv("EDITOR", "sed -i s/true/mine/")
    review("bddbbq")
    assert hedges(result_of(repo)) == []
    review("kedbbbq")
    assert hedges(result_of(repo)) == [] and "Line 1 is mine." in result_of(repo)


def test_words_that_were_refused_come_back_in_the_editor(repo, service, review, monkeypatch):
    text = "It is maybe-0 true.\n\nThis stays.\n\nIt is maybe-1 so.\n"
    edit(repo, service, text, [[fix("both", ("maybe-0 ", ""), ("maybe-1 ", ""))]])
    mend(repo)
    # The first visit spoils the line between the passages, and the second mends it.
    script = r'sed -i "s/^GAP$/[...]/; t; s/^\[\.\.\.\]$/GAP/" "$1"'
    script += '; grep -q GAP "$1" && sed -i s/true/mine/ "$1"; true'
    monkeypatch.setenv("EDITOR", f"sh {repo.write('../editor.sh', script)}")
    assert "must keep the [...] lines" in review("een").out
    assert result_of(repo) == "It is mine.\n\nThis stays.\n\nIt is so.\n"


@pytest.mark.parametrize(
    ("editor", "command"),
    [("", ["notepad"]), (r'"C:\My Tools\ed.exe" --wait', [r"C:\My Tools\ed.exe", "--wait"])],
)
def test_the_editor_on_windows(monkeypatch, editor, command):
    monkeypatch.setenv("VISUAL", "")
    monkeypatch.setenv("EDITOR", editor)
    assert editor_command("win32") == command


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
    review("dn")  # which starts after the keeps that were accepted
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
