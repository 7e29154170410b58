"""Where a run is kept: private text stays private, and a run is found again."""

import os
from pathlib import Path

import pytest
from standin import HEDGES, draft
from wide_kit import Editor, edit, mend, result_of

SECRET = "My salary is maybe-1 too low.\n"


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    assert os.umask(before) == 0o022


def readable_by_others(folder):
    """The files in a folder that another user could read."""
    for path in folder.iterdir():
        if path.is_dir() and path.stat().st_mode & 0o011:
            yield from readable_by_others(path)
        elif path.is_file() and path.stat().st_mode & 0o044:
            yield path


@pytest.mark.parametrize(("ignored", "mode"), [(True, 0o600), (True, 0o644), (False, 0o600)])
def test_no_copy_is_easier_to_read_or_commit_than_the_file(repo, service, ignored, mode):
    repo.write(".gitignore", "diary.txt\n" * ignored)
    repo.write("results/.gitignore", "*.tmp\n")
    repo.write("results/diary.md", "The user's own.")
    repo.commit()
    repo.write("results/diary.html", "The user's own, and new.")
    repo.write("notes/diary.txt", SECRET).chmod(mode)
    objects = repo.git("count-objects")
    service.script = Editor(SECRET)
    check = ["--check", "test -f rubric.md -a -f notes/diary.txt"]
    assert repo.run("notes/diary.txt", *check, "--json").json["keeps"] == 1
    assert repo.run("notes/diary.txt", "--restart", "--apply").code == 0
    assert Path("notes/diary.txt").read_text() == HEDGES.sub("", SECRET)

    assert (repo.git("branch", "--list", "improve/*"), repo.git("count-objects")) == ("", objects)
    if mode == 0o600:
        shown = {path.name for path in readable_by_others(Path("results"))}
        assert shown == {".gitignore", "diary.md", "diary.html"}
    repo.git("add", "-A")
    staged = repo.git("diff", "--cached", "--name-only").split()
    assert staged == ["notes/diary.txt"] * (not ignored) + ["results/diary.html"]


def test_a_run_is_found_from_another_folder(repo, service, monkeypatch):
    edit(repo, service, draft(2))
    for folder in "ab":
        os.mkdir(folder)
    monkeypatch.chdir("a")
    assert repo.run("../draft.txt", "--json").json["keeps"] == 2
    monkeypatch.chdir("../b")
    again = repo.run("../draft.txt", "--json").json
    assert (again["tag"], again["calls"], os.listdir()) == ("draft", 0, [])
    assert len(repo.run("--tag", "draft", "--status", "--json").json["keeps"]) == 2
    assert repo.run("--tag", "draft", "--apply").code == 0
    assert "maybe" not in Path("../draft.txt").read_text()


def test_a_run_in_no_repository_is_found_from_another_folder(repo, service, monkeypatch, tmp_path):
    letter = repo.write("../loose/letter.txt", draft(2))
    service.script = Editor(draft(2))
    monkeypatch.chdir(letter.parent)
    repo.run("letter.txt")
    monkeypatch.chdir(tmp_path)
    assert repo.run(letter, "--json").json["calls"] == 0
    assert repo.run("--tag", "letter", "--apply").code == 0
    assert "maybe" not in letter.read_text()


def test_another_branchs_version_gets_its_own_run(repo, service):
    edit(repo, service, draft(2))
    mend(repo)
    repo.git("switch", "-qc", "other")
    edit(repo, service, "Quite another maybe-5 text.\n")
    assert mend(repo).json.items() >= {"tag": "draft-2", "keeps": 1}.items()
    assert "on the branch main" in mend(repo, "--tag", "draft").err
    repo.git("switch", "-q", "main")
    assert mend(repo).json.items() >= {"tag": "draft", "keeps": 2, "calls": 0}.items()

    repo.git("switch", "-qc", "editing")
    longer = draft(2) + "One maybe-7 more.\n"
    repo.write("draft.txt", longer)
    service.script = Editor(longer)
    assert mend(repo).json["tag"] == "draft", "a new branch with the same version goes on"
    assert result_of(repo) == HEDGES.sub("", longer)


def test_a_branch_that_has_the_result_goes_on(repo, service):
    edit(repo, service, draft(2))
    mend(repo, "--apply")
    repo.git("switch", "-qc", "editing")
    edit(repo, service, Path("draft.txt").read_text() + "One maybe-7 more.\n")
    assert mend(repo).json.items() >= {"tag": "draft", "keeps": 3}.items()
