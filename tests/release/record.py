"""Records a release's names, flags and stored runs, to which the tests hold later versions.

Give it a checkout of the release, and a new folder:

    RELEASE=../checkout INTO=tests/release/abc1234 pytest tests/release/record.py

It runs that checkout's code, and never replaces a file.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tomllib
from pathlib import Path

import pytest
from prose_kit import GUIDE, NOTES
from release_kit import LETTER, RUSSIAN, letter_editor
from standin import RUBRIC, draft
from wide_kit import Editor

RELEASE = Path(os.environ["RELEASE"]).resolve()
INTO = Path(os.environ["INTO"]).resolve()


@pytest.fixture
def release(tmp_path):
    """Runs Python with the release's packages in the place of ours."""
    project = tomllib.loads((RELEASE / "pyproject.toml").read_text())
    packages = tmp_path / "packages"
    packages.mkdir()
    for name, folder in project["tool"]["setuptools"]["package-dir"].items():
        (packages / name).symlink_to(RELEASE / folder)
    env = {"PYTHONPATH": f"{packages}{os.pathsep}{RELEASE}", "PYTHONDONTWRITEBYTECODE": "1"}

    def run(*args):
        return subprocess.check_output([sys.executable, *args], env=os.environ | env)

    return run


def save_folder(name, folder):
    shutil.rmtree(folder / ".git/hooks", ignore_errors=True)
    with tarfile.open(INTO / f"{name}.tar.gz", "x:gz") as archive:
        archive.add(folder, ".")


def test_names_and_flags(release):
    described = json.loads(release(Path(__file__).with_name("describe.py"), RELEASE))
    for name, entries in described.items():
        lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items()]
        with (INTO / f"{name}.json").open("x") as file:
            file.write("{\n" + ",\n".join(lines) + "\n}\n")


def test_a_wide_run_with_a_held_edit_and_a_drop(release, repo, service):
    repo.write("draft.txt", LETTER)
    repo.commit()
    service.script = letter_editor()
    release("-m", "improve", "draft.txt", "--tag=t", "--criteria=rubric.md", "--goal=sound sure")
    assert json.loads(release("-m", "improve", "--tag=t", "--drop=2", "--json"))["keeps"] == 2
    save_folder("wide", repo.path)


def test_a_file_in_no_repository_that_was_applied(release, service, tmp_path, monkeypatch):
    folder = tmp_path / "loose"
    folder.mkdir()
    monkeypatch.chdir(folder)
    Path("draft.txt").write_text(draft(3))
    service.script = Editor(draft(3))
    release("-m", "improve", "draft.txt", "--tag=t", "--apply")
    assert "maybe" not in Path("draft.txt").read_text()
    save_folder("loose", folder)


def test_one_edit_at_a_time_in_another_encoding(release, repo, service):
    repo.write("draft.txt", RUSSIAN.replace("\n", "\r\n").encode("cp1251"))
    release("-m", "improve", *repo.CLIMB, "--encoding=cp1251", "--max-iterations=2")
    assert repo.statuses() == ["baseline", "keep", "keep"]
    save_folder("narrow", repo.path)


def test_prose(release, empty_repo, service):
    for path, text in {"docs/guide.md": GUIDE, "docs/notes.md": NOTES, "rubric.md": RUBRIC}.items():
        empty_repo.write(path, text)
    empty_repo.commit()
    service.script = Editor(GUIDE + NOTES)
    fix = ["fix", "docs", "--tag=t", "--criteria=rubric.md", "--json"]
    assert json.loads(release("-m", "improve_prose", *fix))["keeps"] == 3
    save_folder("prose", empty_repo.path)
