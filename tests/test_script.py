"""The generated script, copied alone. `.ci/script` runs these with only its four packages."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from conftest import ROOT
from standin import HEDGES, draft
from wide_kit import Editor

from tools.make_script import as_literal, generate

PYTHON = os.environ.get("SCRIPT_PYTHON", sys.executable)


@pytest.fixture
def alone(tmp_path):
    """Runs Python in a folder that holds only the script."""
    shutil.copy(ROOT / "improve.py", tmp_path)
    return lambda *args: subprocess.run(
        [PYTHON, *args], cwd=tmp_path, capture_output=True, text=True
    )


def test_it_is_up_to_date():
    assert (ROOT / "improve.py").read_text(encoding="utf-8") == generate(), "run: make script"


def test_it_climbs_writes_its_page_and_applies(alone, service, tmp_path):
    (tmp_path / "note.md").write_text(draft())
    service.script = Editor(draft())
    done = alone("improve.py", "note.md", "--apply", "--json")
    assert json.loads(done.stdout)["verdict"] == "improved", done.stderr
    assert (tmp_path / "note.md").read_text() == HEDGES.sub("", draft())
    assert "Line 0 is" in (tmp_path / "results/note.html").read_text(encoding="utf-8")


def test_a_program_beside_it_imports_it_and_a_traceback_names_its_line(alone, tmp_path):
    done = alone("-c", "from improve import apply_edit; apply_edit('a', '', 'b')")
    *_, line = re.findall(r'improve\.py", line (\d+)', done.stderr)
    source = (tmp_path / "improve.py").read_text(encoding="utf-8").split("\n")
    assert "raise EditError" in source[int(line) - 1]


@pytest.mark.parametrize("text", ["a\n", "'''\n", 'x = r"\\n" """\n', "'''a''' ''''''\n"])
def test_a_file_is_held_word_for_word_on_its_own_lines(text):
    literal = as_literal(text)
    assert (eval(literal), literal.count("\n")) == (text, text.count("\n"))
