"""`improve FILE` needs nothing else: no tag, no rubric and no repository."""

import json
import os
import re
import shlex
import subprocess
import sys

import pytest
from conftest import ROOT
from standin import HEDGES, draft
from wide_kit import Editor

MENDED = HEDGES.sub("", draft())


@pytest.fixture
def loose(repo, service, monkeypatch, tmp_path):
    """A working directory that is in no repository."""
    service.script = Editor(draft())
    (tmp_path / "loose").mkdir()
    monkeypatch.chdir(tmp_path / "loose")
    return tmp_path / "loose"


def run_improve(*args, stdin=b""):
    command = [sys.executable, "-m", "improve", *args]
    return subprocess.run(command, input=stdin, capture_output=True)


@pytest.mark.parametrize(
    ("name", "tag"),
    [
        ("My letter (2).v1.txt", "My-letter-2-v1"),
        (".env.md", "env"),
        ("résumé", "résumé"),
        ("!", "text"),
    ],
)
def test_the_tag_comes_from_the_name(repo, service, name, tag):
    repo.write(name, draft())
    service.script = Editor(draft())
    assert repo.run(name, "--json").json["branch"] == f"improve/{tag}"
    assert repo.run(name, "--status", "--json").json["runs"][0]["tag"] == tag


def test_files_of_one_name_get_a_tag_each_and_keep_it(repo, service):
    service.script = Editor(draft())
    repo.write("docs/draft.md", draft())
    names = ["draft.txt", "docs/draft.md", "./docs/draft.md", "draft.txt"]
    tags = [repo.run(name, "--json").json["tag"] for name in names]
    assert tags == ["draft", "draft-2", "draft-2", "draft"]


def test_a_branch_from_another_results_folder_keeps_its_tag(repo, service, monkeypatch):
    service.script = Editor(draft())
    repo.run("draft.txt")
    monkeypatch.chdir(repo.write("docs/draft.md", draft()).parent)
    assert repo.run("draft.md", "--json").json["tag"] == "draft-2"


def test_a_file_outside_any_repository_and_the_summarys_commands(loose):
    (loose / "letter.txt").write_text(draft())
    (loose / "check.sh").write_text("grep -q Line letter.txt")
    shown = run_improve("letter.txt", "--check", "sh check.sh", "--verbose").stdout.decode()
    assert sorted(os.listdir()) == ["check.sh", "letter.txt", "results"]
    assert (loose / "letter.txt").read_text() == draft()
    inspect, apply = (re.search(rf"{word}: +(.*)", shown)[1] for word in ("Inspect", "Next"))
    assert subprocess.check_output(shlex.split(inspect)).count(b"\ncommit ") == 5

    (loose / "letter.txt").write_text(draft() + "\nP.S. Mine.\n")
    subprocess.run(["git", "init", "-q"], check=True)  # the run's history stays where it is
    subprocess.run(shlex.split(apply), check=True)
    assert (loose / "letter.txt").read_text() == MENDED + "\nP.S. Mine.\n"


def test_stdin_gives_the_result_on_stdout_and_the_same_pipe_resumes(loose, service):
    def encoded(text):
        return text.replace("\n", "\r\n").encode("utf-16")

    done = run_improve("-", stdin=encoded(draft()))
    assert (done.returncode, done.stdout) == (0, encoded(MENDED))
    assert b"Verdict: improved" in done.stderr and b"Next:" not in done.stderr
    again = json.loads(run_improve("-", "--json", stdin=encoded(draft())).stdout)
    assert (again["calls"], again["text"]) == (0, MENDED.replace("\n", "\r\n"))


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ([], "improve letter.txt"),
        (["missing.txt"], "does not exist"),
        (["."], "is not a file"),
        (["a.txt", "b.txt"], "b.txt"),
        (["a.txt", "--artifact", "b.txt"], "only one"),
        (["a.txt", "--edits", "0"], "above 0"),
        (["-"], "no text on stdin"),
        (["-", "--apply"], "stdout"),
    ],
)
def test_bad_usage_gets_one_line_and_leaves_nothing(loose, args, cause):
    done = run_improve(*args)
    assert (done.returncode, done.stdout, done.stderr.count(b"\n")) == (2, b"", 1)
    assert cause in done.stderr.decode()
    assert os.listdir() == []


def test_the_demo_on_gemini_fits_in_twenty_calls(repo, service, monkeypatch):
    """Even with a mutator that never runs out of edits."""
    monkeypatch.setenv("GEMINI_API_KEY", "for-the-stand-in")
    monkeypatch.delenv("IMPROVE_MUTATOR")
    monkeypatch.delenv("IMPROVE_EVALUATOR")
    recipe = subprocess.check_output(["make", "-n", "demo"], cwd=ROOT, text=True)
    args = shlex.split(recipe.replace("\\\n", "").split("-m improve")[1].splitlines()[0])
    repo.write(args[0], draft(90))
    service.script = Editor(draft(90))
    assert repo.run(*args, "--json").json["verdict"] == "improved"
    assert 10 < len(service.requests) <= 20
    assert all(":generateContent" in request.path for request in service.requests)
