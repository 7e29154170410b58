"""Which files are taken, and what a settings file may not do."""

import argparse
import re
from pathlib import Path

import pytest
from conftest import ROOT

from improve import InputError, Project
from improve_prose import project
from improve_prose.cli import main
from improve_prose.text import shown

FILES = [
    *("README", "LICENSE.txt", "requirements.txt", "a b.md", "[x].md", "build/out.md"),
    *("docs/a.md", "docs/page.html", "docs/deep/b.rst", "docs/deep/CHANGELOG.md", "src/a.py"),
]


def select(*paths, exclude=(), takes_ignored=False):
    args = argparse.Namespace(paths=paths, exclude=exclude, criteria="", context=[])
    selection = project.select(Project.find(), args, Path("results"), takes_ignored)
    return sorted(map(shown, selection.files)), list(selection.problems.values())


@pytest.fixture
def tree(empty_repo, tmp_path):
    for name in FILES:
        empty_repo.write(name, "Words.\n")
    empty_repo.write(".gitignore", "build/\n")
    empty_repo.write(".env", "SECRET=1\n")
    (tmp_path / "secret.md").write_text("Secret.\n")
    (empty_repo.path / "docs/link.md").symlink_to(tmp_path / "secret.md")
    (empty_repo.path / "out").symlink_to(tmp_path)
    return empty_repo


def test_folders_and_globs_give_the_prose_that_git_does_not_ignore(tree):
    deep = ["docs/deep/CHANGELOG.md", "docs/deep/b.rst"]
    assert select(".") == (["README", "[x].md", "a b.md", "docs/a.md", *deep], [])
    assert select("docs/*.md", "[x].md", "docs/a.md")[0] == ["[x].md", "docs/a.md"]
    assert select("**/*.html", "src/a.py")[0] == ["docs/page.html", "src/a.py"]
    assert select("docs", exclude=["CHANGELOG.md", "docs/*.md"])[0] == ["docs/deep/b.rst"]
    assert select("docs", "docs/deep/b.rst", exclude=["deep/"])[0] == ["docs/a.md"]
    assert select("build/out.md", takes_ignored=True)[0] == ["build/out.md"]
    files, [ignored, linked] = select("build/out.md", "docs/link.md")
    assert (files, "Git ignores" in ignored, "is a link" in linked) == ([], True, True)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('check = "touch ran"', "would choose a command"),
        ('lint = "touch ran"', "would choose a command"),
        ('evaluator = "command:touch ran"', "may be only"),
        ('mutator = "openai:m\\ncommand:touch ran"', "may be only"),
        ('mutator = "local:someone/weights"', "may be only"),
        ('evaluator = "gemini:../../upload"', "may be only"),
        ('base_url = "http://127.0.0.1:1"', "is no setting"),
        ('context = [".env"]', "not in git"),
        ('context = ["build/out.md"]', "not in git"),
        ('context = "../secret.md"', "leads out of the repository"),
        ('paths = ["../secret.md"]', "leads out of the repository"),
        ('paths = ["*/../../*.md"]', "leads out of the repository"),
        ('paths = ["out/*.md"]', "leads out of the repository"),
        ('paths = ["docs/link.md"]', "leads out of the repository"),
        ('paths = [".git/config"]', "leads out of the repository"),
        ('paths = [".env"]', "is not in git"),
        ('paths = ["build/out.md"]', "Git ignores"),
        ('criteria = "docs/link.md"', "leads out of the repository"),
        ('criteria = ".env"', "not in git"),
        ("paths = 3", "must be a list"),
        ("paths = [", "is not TOML"),
    ],
)
def test_settings_choose_no_command_address_or_foreign_file(tree, line, said):
    tree.write(".improve.toml", line)
    result = tree.run("score", main=main)
    assert (result.code, result.err.count("\n"), result.out) == (2, 1, "")
    assert said in result.err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("header", ["", "[tool.improve]\r\n"])
def test_settings_are_read_as_people_save_them(empty_repo, encoding, header):
    empty_repo.write("pyproject.toml", '[tool.improve]\npaths = ["outranked"]\n')
    text = f'{header}paths = "café"\r\nrubric = "readme-quality"\r\n'
    empty_repo.write(".improve.toml", text.encode(encoding))
    assert Project.find() == Project(empty_repo.path, ["café"], criteria="readme-quality")


def test_a_settings_file_may_not_be_a_link_out(tree, tmp_path):
    (tree.path / ".improve.toml").symlink_to(tmp_path / "secret.md")
    with pytest.raises(InputError, match="link out of the repository"):
        Project.find()


def test_the_manual_has_every_own_flag_and_settings_that_load(empty_repo, capsys):
    manual = (ROOT / "docs/prose.md").read_text()
    for command in ("fix", "score", "compare"):
        with pytest.raises(SystemExit):
            main([command, "--help"])
    flags = set(re.findall(r"--[a-z-]+", capsys.readouterr().out)) - {"--help"}
    assert flags <= set(re.findall(r"--[a-z-]+", manual + (ROOT / "docs/usage.md").read_text()))
    empty_repo.write("pyproject.toml", re.search(r"(?s)```toml\n(.*?)```", manual)[1])
    assert Project.find().paths == ["README.md", "docs"]
