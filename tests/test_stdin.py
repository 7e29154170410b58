"""`improve -` never loses the text, and never touches a file of the user's."""

import io
import os
from pathlib import Path

import pytest
from standin import HEDGES, Raw, draft
from wide_kit import Editor, fix

from improve.formats.unnamed import suffix_for


@pytest.fixture
def pipe(repo, service, monkeypatch):
    service.script = Editor(draft(2))

    def run(text, *args):
        source = io.BytesIO(text.encode()) if isinstance(text, str) else text
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(source))
        return repo.run("-", *args)

    return run


def test_an_unproven_result_gives_back_the_original(pipe, service):
    def vote(old, new, letter):
        return {"winner": letter if len(service.asked("proposal")) == 1 else "tie"}

    service.script.vote = vote
    result = pipe(draft(2))
    assert (result.code, result.out) == (0, draft(2))
    assert pipe(draft(2), "--force").out == HEDGES.sub("", draft(2))


@pytest.mark.parametrize(
    ("text", "args", "code"),
    [
        (draft(2), [], 1),
        (draft(2), ["--gaol", "x"], 2),
        (draft(2), ["--apply"], 2),
        (draft(2), ["--tag", "a b"], 2),
        (" \n", [], 2),
    ],
)
def test_a_failure_gives_back_the_text(pipe, service, text, args, code):
    service.script = lambda request: Raw(401)
    result = pipe(text, *args)
    assert (result.code, result.out) == (code, text)


def test_too_long_a_text_is_given_back_and_not_stored(pipe):
    text = "word " * 300_000
    result = pipe(text)
    assert (result.code, result.out == text, "over 1 MB" in result.err) == (2, True, True)
    assert not os.path.exists("results")


def test_endless_input_is_refused(pipe):
    class Endless(io.RawIOBase):
        def readable(self):
            return True

        def readinto(self, buffer):
            return len(buffer)

    result = pipe(io.BufferedReader(Endless()))
    assert (result.code, result.out, "over 1 MB" in result.err) == (2, "", True)


def test_the_users_own_history_folder_is_left_alone(pipe, repo):
    repo.write("results/history/notes.txt", "Mine.")
    assert pipe(draft(2), "--tag", "notes").out == HEDGES.sub("", draft(2))
    assert os.listdir("results/history") == ["notes.txt"]
    assert Path("results/history/notes.txt").read_text() == "Mine."
    repo.git("add", "-A")
    assert repo.git("diff", "--cached", "--name-only") == "results/history/notes.txt"


def test_the_tag_of_a_files_run_is_refused(pipe, repo):
    repo.climb("--max-iterations", 1)
    result = pipe("Other words.", "--tag", "t")
    assert (result.code, result.out, "another --tag" in result.err) == (2, "Other words.", True)
    assert Path("draft.txt").read_text() == draft()


def test_code_is_not_printed_broken(pipe, service):
    code = "def total(prices):\n    return sum(prices)  # maybe-1 so\n"
    service.script = Editor(code, [[fix("shorten", ("sum(prices)", "sum(prices"))]])
    result = pipe(code, "--force")
    assert (result.out, "was never closed" in result.err) == (code, True)


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        (".py", "import os\nprint(os.name)\n"),
        (".py", "    total = sum(prices)\n    return total\n"),
        (".json", '{"a": [1, 2]}'),
        (".toml", '[tool]\nname = "x"\n'),
        (".yaml", "# Settings\nname: x\nports:\n  - 80\n"),
        (".yaml", "---\nname: x\n---\nname: y\n"),
        (".js", "function f(a) {\n  return a;\n}\n"),
        (".ts", "interface A {\n  name: string;\n}\n"),
        (".sh", "for f in *; do\n  echo $f\ndone\n"),
        (".html", "<p>Hello.<br>"),
        (".md", "---\ntitle: x\n---\n\n# Hello\n\nIt is so.\n"),
        (".txt", "Hello"),
        (".txt", "Subject: Lunch\n\nShall we meet at noon?\n"),
        (".txt", "- Fast: it is quick\n- Small: it is light\n"),
        (".txt", "[Draft] We meet at noon; bring the notes.\n"),
        (".txt", "Thanks (really)\n"),
    ],
)
def test_the_kind_of_text_is_told_from_the_text(suffix, text):
    assert suffix_for(text) == suffix
