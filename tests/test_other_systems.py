"""What differs on Windows and macOS. These tests need no POSIX shell, so they suit all three."""

import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from conftest import ROOT
from standin import draft

from improve.base import processes
from improve.base.processes import leading_variables, shell_word, split_words
from improve.sandbox.places import editable_folders
from improve.sandbox.systems import sandbox_exec


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setattr(processes, "sys", SimpleNamespace(platform="win32"))


def test_a_file_is_improved_checked_and_applied(repo, service):
    repo.write(".gitignore", "node_modules\n")
    repo.write("node_modules/a tool/check.py", "import os; assert os.environ['MODE'] == 'a b'")
    file = repo.write("my notes/déjà.txt", draft().replace("\n", "\r\n"))
    script = os.path.join("node_modules", "a tool", "check.py")
    check = f'MODE="a b" {shell_word(sys.executable)} {shell_word(script)}'
    flags = ["--tag", "t", "--max-iterations", 1, "--check", check, "--apply"]
    assert repo.run("--artifact", file, *flags).code == 0
    assert file.read_bytes().count(b"maybe") == draft().count("maybe") - 1
    assert file.read_bytes().count(b"\r\n") == draft().count("\n")


@pytest.mark.parametrize(
    ("text", "word"),
    [
        (r"C:\Users\me\a.txt", r"C:\Users\me\a.txt"),
        (r"C:\My Files\a.txt", r'"C:\My Files\a.txt"'),
        ("R&D", '"R&D"'),
        ('claude --tools ""', r'"claude --tools \"\""'),
    ],
)
def test_a_word_is_quoted_for_windows(windows, text, word):
    assert shell_word(text) == word


def test_a_windows_line_keeps_its_backslashes(windows):
    assert split_words(r'"C:\My Tools\llm.exe" -m a\b') == [r"C:\My Tools\llm.exe", "-m", r"a\b"]


def test_variables_in_front_of_a_line_are_taken_off():
    assert leading_variables('A=1 B="x y" C= run D=2') == (
        {"A": "1", "B": "x y", "C": ""},
        "run D=2",
    )


@pytest.mark.parametrize("packages", ["Lib/site-packages", "lib/python3.11/site-packages"])
def test_an_editable_install_is_found_in_either_layout(tmp_path, packages):
    (tmp_path / packages).mkdir(parents=True)
    (tmp_path / packages / "a.pth").write_text(f"import x\n{tmp_path / 'src'}\n")
    finder = f"MAPPING: dict = { ({'b': str(tmp_path / 'more' / 'b')})!r}\n"
    (tmp_path / packages / "__editable___b_finder.py").write_text(finder)
    assert editable_folders(tmp_path) == [tmp_path / "src", tmp_path / "more"]


def test_no_path_enters_the_text_of_the_macos_profile():
    *words, profile = sandbox_exec([Path("tools")], [Path('a") (allow default')], "none")
    assert words[1:5] == ["-D", "PATH0=tools", "-D", 'PATH1=a") (allow default']
    assert profile.count("(allow default") == 1 and profile.count("(") == profile.count(")")


def test_no_workflow_runs_a_third_partys_action():
    for file in [*ROOT.glob(".github/workflows/*.yml"), *ROOT.glob("examples/*/*.yml")]:
        for job in yaml.safe_load(file.read_bytes()).get("jobs", {}).values():
            for step in job["steps"]:
                assert step.get("uses", "actions/").startswith("actions/"), file
