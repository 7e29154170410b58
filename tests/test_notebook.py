"""A notebook's Markdown cells are its text."""

import json
import random
import re
from pathlib import Path

import pytest
from wide_kit import Editor, fates, fix

from improve.base.errors import InputError, Refused
from improve.formats.notebook import Notebook

PROSE = "# Birds\n\nWe maybe-1 count the birds in each gardn.\n\nRun the cell below."
CLOSING = 'The café’s "total" is maybe-2 right \\ wrong 🐦.'


def cell(kind, text):
    made = {"cell_type": kind, "metadata": {}, "source": text.splitlines(keepends=True)}
    if kind == "code":
        made["outputs"] = [{"output_type": "stream", "text": ["seen: 7\n"] * 3}]
    return made


def notebook(*cells, **style):
    cells = cells or [
        cell("markdown", PROSE),
        cell("code", "counts = [3]"),
        cell("markdown", CLOSING),
    ]
    style = {"indent": 1, "ensure_ascii": False} | style
    return (json.dumps({"cells": cells, "metadata": {}, "nbformat": 4}, **style) + "\n").encode()


AS_SAVED = {
    "jupyter": notebook(),
    "escaped": notebook(ensure_ascii=True),
    "one line": notebook(indent=None),
    "windows": b"\xef\xbb\xbf" + notebook().replace(b"\n", b"\r\n"),
    "odd escapes": notebook().replace(b"# Birds", b"\\u0023 Birds"),
    "strings": notebook({"cell_type": "markdown", "source": PROSE}, cell("markdown", CLOSING)),
}


@pytest.mark.parametrize("data", AS_SAVED.values(), ids=AS_SAVED)
def test_no_byte_changes_outside_the_changed_words(data):
    file = Notebook(data, "a.ipynb")
    words = ["Birds", "count", "gardn", "below", "total", "wrong", "The"]
    rng = random.Random(0)
    for _ in range(20):
        text, expected = file.text, data
        for word in rng.sample(words, 3):
            new = "".join(rng.choices('xyz "\\\t', k=rng.randint(0, 9)))
            text = text.replace(word, new, 1)
            expected = expected.replace(word.encode(), json.dumps(new)[1:-1].encode(), 1)
        assert file.with_text(text) == expected


@pytest.mark.parametrize("escapes", [False, True])
def test_new_lines_and_letters_are_written_as_jupyter_would(escapes):
    def saved(prose, closing):
        return notebook(cell("markdown", prose), cell("markdown", closing), ensure_ascii=escapes)

    file = Notebook(saved(PROSE, CLOSING), "a.ipynb")
    prose = PROSE.replace("# Birds\n\n", "").replace("count ", "count\n\nnaïve ")
    closing = f"First\n{CLOSING}\n\nLast"
    text = file.text.replace(PROSE, prose).replace(CLOSING, closing)
    assert file.with_text(text) == saved(prose, closing)


def test_cells_stay_apart_even_where_one_quotes_a_divider():
    quoting = cell("markdown", "A\n\n<!-- next cell -->\n\nB")
    file = Notebook(
        notebook(cell("code", "x"), quoting, cell("markdown", "C"), cell("raw", "")), "a"
    )
    assert Notebook(file.with_text(file.text.replace("B", "D")), "a").sources[0].text[-1] == "D"
    for text in (file.text.replace("<!-- next cell. -->\n\n", ""), "Z\n\n" + file.text):
        with pytest.raises(Refused, match="where the notebook's cells begin"):
            file.check(file.text, text)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (notebook()[:90], "damaged at line 7"),
        (b'{"worksheets": [], "nbformat": 3}', "format 4"),
        (b'{"cells": [3]}', "damaged"),
        (b'{"cells": 3}', "damaged"),
        (b"[]", "damaged"),
        (notebook(cell("code", "x = 1")), "no Markdown cells"),
    ],
)
def test_a_notebook_that_cannot_be_read_gets_one_line(data, message):
    with pytest.raises(InputError, match=message):
        Notebook(data, "a.ipynb")


OFFERS = [
    fix("Be sure", ("maybe-1 count", "count")),
    fix("Be surer", ("maybe-2 right", "right")),
    fix("Rename", ("counts = [3]", "sightings = [3]")),
]


def test_code_is_neither_sent_nor_edited_and_the_branch_holds_a_notebook(repo, service):
    data = notebook().replace(b"seen: 7", b"seen: 7" * 60_000)
    repo.write("birds.ipynb", data)
    repo.commit()
    service.script = Editor(PROSE + CLOSING, [OFFERS])
    result = repo.run("birds.ipynb", "--criteria", "rubric.md", "--json")
    assert sorted(fates(result)) == ["kept", "kept", "refused"]
    assert result.json["calls"] < 12
    assert not any("seen: 7" in request.prompt for request in service.requests)
    branch = repo.git("show", "improve/birds:birds.ipynb", binary=True)
    assert branch == re.sub(rb"maybe-\d ", b"", data)

    rerun = data.replace(b"seen: 7", b"seen: 8")
    repo.write("birds.ipynb", rerun)
    assert repo.run("--tag", "birds", "--apply").code == 0
    assert Path("birds.ipynb").read_bytes() == re.sub(rb"maybe-\d ", b"", rerun)


def test_a_keep_can_be_dropped_after_the_author_has_added_a_cell(repo, service):
    repo.write("birds.ipynb", notebook())
    service.script = Editor(PROSE + CLOSING, [OFFERS[:2]])
    repo.run("birds.ipynb", "--criteria", "rubric.md")
    longer = notebook(*json.loads(notebook())["cells"], cell("markdown", "That is all."))
    repo.write("birds.ipynb", longer)
    assert repo.run("birds.ipynb", "--criteria", "rubric.md").code == 0
    assert repo.run("--tag", "birds", "--drop", "1", "--apply", "--force").code == 0
    expected = longer.replace(b"maybe-2 ", b"")
    assert Path("birds.ipynb").read_bytes() == expected
    assert repo.git("show", "improve/birds:birds.ipynb", binary=True) == expected


def test_a_run_that_has_the_notebooks_json_as_its_text_still_applies(repo, service, monkeypatch):
    repo.write("birds.ipynb", notebook())
    service.script = Editor(notebook().decode(), [OFFERS[:1]])
    with monkeypatch.context() as as_in_the_release:
        as_in_the_release.setattr("improve.store.artifact.is_container", lambda path: False)
        repo.run("birds.ipynb", "--criteria", "rubric.md")
    assert repo.run("--tag", "birds", "--apply").code == 0
    assert Path("birds.ipynb").read_bytes() == notebook().replace(b"maybe-1 ", b"")
