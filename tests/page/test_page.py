"""What the review page is given, and when it is written. live_page.py uses it in a browser."""

import io
import os
import random
import stat
import subprocess
from pathlib import Path

import pytest
from conftest import wait_for
from page_kit import EDITS, README, data_of, make_run, random_run
from test_goal import BIO, CAT, GoalEditor
from wide_kit import Editor, edit, fix

from improve.reporting.passages import Part, changes_in, parts_of, passages_of, text_of
from improve.text.patches import patch_between


def as_shown(old, new):
    return "".join(
        f"[{text_of(each, ())}|{text_of(each, {1})}]" if changes_in(each) else each[0].text
        for each in passages_of(parts_of(old, patch_between(old, new)))
    )


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        (
            "It was a long day for us. We did not get much done. Bye.",
            "Work was slow and tiring. Few jobs got finished. Bye.",
            "[It was a long day for us. We did not get much done|"
            "Work was slow and tiring. Few jobs got finished]. Bye.",
        ),
        ("It is big. Go on.", "It is huge. Go on.", "It is [big|huge]. Go on."),
        (
            "Hi. The cat sat on a mat by the door. Bye.",
            "Hi. A cat lay on the rug near the door. Bye.",
            "Hi. [The cat sat on a mat by the door.|A cat lay on the rug near the door.] Bye.",
        ),
        (
            "We use it on each of the days when the shop is shut, and then stop.",
            "I use it on each of the days when the shop is shut, and then rest.",
            "[We|I] use it on each of the days when the shop is shut, and then [stop|rest].",
        ),
    ],
)
def test_a_rewritten_sentence_is_one_old_and_one_new(old, new, shown):
    assert as_shown(old, new) == shown


def chosen_text(file, accepted):
    passages = ([[each, 0, ()]] if isinstance(each, str) else each for each in file["passages"])
    return text_of((Part(*part) for passage in passages for part in passage), accepted)


@pytest.mark.parametrize("seed", range(int(os.environ.get("PAGE_SEEDS", 6))))
def test_any_choice_that_the_page_allows_is_what_the_command_writes(empty_repo, seed):
    rng = random.Random(seed)
    files, attempts = random_run(rng)
    path = make_run(files, attempts)
    for _ in range(2):  # the second round chooses among what the first has left
        page = data_of(path)
        accepted = set()
        flags = page["applying"].split()
        for change in page["changes"]:
            is_free = accepted.issuperset(change["needs"]) and accepted.isdisjoint(
                change["clashes"]
            )
            if is_free and not change["fixed"] and rng.random() < 0.7:
                accepted.add(change["id"])
            if change["held"] == (change["id"] in accepted):
                flags += ["--take" if change["held"] else "--drop", change["number"]]
        done = empty_repo.run("--tag", "t", *flags)
        assert done.code == 0, done
        for file in page["files"]:
            table = file["bytes"]
            text = chosen_text(file, accepted)
            data = bytes(byte for each in text for byte in table[each]) if table else text.encode()
            assert Path(file["path"]).read_bytes() == bytes(file["bom"]) + data


def test_the_page_follows_the_run_and_an_old_pages_command_is_refused(empty_repo):
    path = make_run({"README.md": README}, EDITS)
    old = data_of(path)
    assert empty_repo.run("--tag", "t", "--drop", "1-2", "--apply").code == 0
    assert len(data_of(path)["changes"]) == len(old["changes"]) - 2
    assert empty_repo.run("--tag", "t", "--drop", 1, *old["applying"].split()).code == 2


def test_the_page_is_as_private_as_the_state(empty_repo):
    empty_repo.write("results/mine.txt", "A folder of the user's own.")
    empty_repo.write(".gitignore", "README.md\n")
    empty_repo.write("README.md", "").chmod(0o600)
    path = make_run({"README.md": README}, EDITS)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    subprocess.run(["git", "add", "-A"], check=True)
    assert "html" not in empty_repo.git("ls-files")


def test_open_gives_the_page_of_a_stored_run_to_the_browser(empty_repo, monkeypatch):
    path = make_run({"README.md": README}, EDITS)
    path.unlink()
    browser = empty_repo.write("browser", '#!/bin/sh\necho "$1" >opening; mv opening opened\n')
    browser.chmod(0o755)
    monkeypatch.setenv("BROWSER", str(browser))
    assert empty_repo.run("--tag", "t", "--open").code == 0
    wait_for(Path("opened").exists)
    assert Path("opened").read_text().strip() == path.as_uri()
    assert data_of(path)["subject"] == "README.md"


def test_a_file_of_the_users_with_the_pages_name_is_left_alone(empty_repo):
    mine = empty_repo.write("results/t.html", "<p>My own report.</p>")
    make_run({"README.md": README}, EDITS)
    assert "Page:    results/t.review.html" in empty_repo.run("--tag", "t", "--drop", 1).out
    assert mine.read_text() == "<p>My own report.</p>"


def test_the_summary_and_the_page_say_what_is_left_and_what_was_cut(repo, service):
    edit(repo, service, BIO + "It is tall and wide.\n")
    service.script = GoalEditor(BIO + "It is tall and wide.\n", [[fix("cut the cat", CAT)]])
    shown = repo.run("draft.txt", "--criteria", "rubric.md", "--goal", "a short bio").out
    summary = shown.split("-" * 72 + "\n\n")[1]
    assert summary.startswith("Goal not met. Still to do: At most 12 words: it has 16")
    assert "(--drop N puts one back):\n  the cat (edit 1)\n" in summary
    page = data_of("results/draft.html")
    assert (page["headline"], page["changes"][0]["cuts"]) == ("Goal not met", ["the cat"])
    assert page["checklist"][0][:2] == ["At most 12 words", False]


def test_text_from_stdin_has_a_page_with_no_command(repo, service, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"It is maybe-0 true.\n")))
    service.script = Editor("It is true.")
    assert repo.run("-", "--tag", "t").out == "It is true.\n"
    assert data_of("results/t.html")["command"] == ""
