"""What the tests of improve-prose share."""

import re
import shlex
import sys

import pytest
from standin import RUBRIC
from wide_kit import Editor

from improve_prose.cli import main

GUIDE = """# The guide

The tool reads each page and maybe-1 writes a short report about it.
Reports are kept in one folder for the whole team to read.

## Setup

Install the package and then run the maybe-2 first check by hand.
"""
NOTES = """# Notes

Über 🎉 naïve café tests pass maybe-3 whenever the build is green.
Nobody has asked for another format since the spring.
"""
NEW_NOTES = NOTES.replace("Nobody has", "Déjà 🎉 nobody maybe-4 has")
# It has a finding for each hedge, and for each "very".
LINTER = r"""
import re, sys
for name in sys.argv[1:]:
    for n, line in enumerate(open(name, encoding="utf-8"), 1):
        for word in re.finditer(r"maybe|very", line):
            print(f"{name}:{n}:{word.start() + 1}: avoid '{word[0]}'")
"""
LINT = shlex.join([sys.executable, "-S", "-c", LINTER])


@pytest.fixture
def editor(service):
    service.script = Editor(GUIDE + NOTES + NEW_NOTES)
    return service.script


@pytest.fixture
def project(empty_repo, editor):
    """A repository with two pages. `prose` runs any command there, and `fix` that one."""
    repo = empty_repo
    repo.write("docs/guide.md", GUIDE)
    repo.write("docs/notes.md", NOTES)
    repo.write("rubric.md", RUBRIC)
    repo.commit()
    repo.prose = lambda *args: repo.run(*args, main=main)
    repo.fix = lambda *args: repo.prose("fix", "--tag=t", "--criteria=rubric.md", *args)
    repo.result = lambda path: repo.git("show", f"improve/t:{path}", binary=True).decode()
    return repo


def take_suggestions(data, diagnostics):
    """A file's bytes after a forge has taken every suggestion, as reviewdog builds them."""
    lines = data.split(b"\n")
    ends_in_a_line_end = not lines[-1]
    if ends_in_a_line_end:
        lines.pop()
    below = len(lines) + 1
    for diagnostic in reversed(diagnostics):
        [suggestion] = diagnostic["suggestions"]
        start, end = suggestion["range"]["start"], suggestion["range"]["end"]
        assert 1 <= start["line"] <= end["line"] < below, "each has lines of its own, which exist"
        below = start["line"]
        head = lines[start["line"] - 1][: start["column"] - 1]
        tail = lines[end["line"] - 1][end["column"] - 1 :]
        lines[start["line"] - 1 : end["line"]] = [head + suggestion["text"].encode() + tail]
    return b"\n".join(lines) + b"\n" * ends_in_a_line_end


def critiques(service):
    """What the mutator was told of each file, in the order of its calls."""
    prompts = [request.prompt for request in service.asked("proposal")]
    return [re.search(r"(?s)<critique>(.*)</critique>", prompt)[1] for prompt in prompts]
