"""improve-prose fix, against a scripted editor. live_prose.py has the real tools around it."""

import json
import re
from pathlib import Path

import pytest
from prose_kit import GUIDE, LINT, NEW_NOTES, NOTES, critiques, editor, project, take_suggestions
from standin import HEDGES
from wide_kit import fix
from word_kit import docx, p, run

from improve_prose.suggestions import as_text

__all__ = ["editor", "project"]


def test_a_folder_is_mended_past_a_bad_file_and_nothing_is_paid_for_twice(project, service):
    project.write("docs/report.md", b"%PDF-1.7")
    project.write("docs/tool.py", "print('maybe-9 ')\n")
    result = project.prose("fix", "docs", "--tag=t", "--apply")
    assert (result.code, len(service.asked("rubric"))) == (1, 1)
    assert result.err.startswith("error: docs/report.md is a PDF")
    assert re.search(r"\ndocs/guide.md +89.1 -> 95 +2 +0 +improved +finished\n", result.out)
    assert re.search(r"\ndocs/report.md +0 +0 +unchanged +failed\n", result.out)
    assert project.git("rev-list", "--count", "main..improve/t") == "3"
    assert (project.path / "docs/notes.md").read_text() == HEDGES.sub("", NOTES)

    service.requests.clear()
    for tag in ("t", "another"):
        again = project.prose("fix", "docs/[gn]*.md", "--tag", tag, "--json")
        assert [file["status"] for file in again.json["files"]] == ["finished", "finished"]
    assert (again.code, service.requests) == (0, [])

    project.write("docs/notes.md", NOTES.replace("maybe-3", "again"))
    project.prose("fix", "docs/[gn]*.md", "--tag=third")
    assert [request.document[:7] for request in service.requests] == ["# Notes"] * 2
    project.prose("fix", "docs/guide.md", "--tag=fourth", "--criteria=rubric.md")
    assert service.requests[-1].document.startswith("# The guide")


def test_since_takes_only_changed_lines_and_gives_them_to_reviewdog(project, service):
    project.git("switch", "-qc", "topic")
    project.write("docs/notes.md", NEW_NOTES)
    project.commit()
    result = project.fix("--since=main", "--format=rdjson")
    assert "touches a line that has not changed" in result.err
    assert not any("The guide" in request.prompt for request in service.requests)
    assert 'is refused:\n- "Déjà 🎉 nobody maybe-4 has' in critiques(service)[0]
    [found] = result.json["diagnostics"]
    assert (found["location"]["path"], found["message"]) == (
        "docs/notes.md",
        "cut maybe-4 (won 2 of 2 votes: plainer)",
    )
    assert take_suggestions(NEW_NOTES.encode(), [found]).decode() == NEW_NOTES.replace(
        "maybe-4 ", ""
    )


def test_with_no_changed_line_the_output_is_whole_and_no_call_is_made(project, service):
    project.write("docs/notes.md", NOTES.replace("\n", "\r\n"))
    project.git("mv", "docs/guide.md", "docs/manual.md")
    assert project.fix("--since=HEAD", "--format=rdjson").json["diagnostics"] == []
    assert project.fix("--since=HEAD", "--json").json["files"] == []
    assert (service.requests, project.git("branch")) == ([], "* main")


def test_findings_go_to_the_mutator_and_no_edit_adds_one_or_breaks_a_link(project, service, editor):
    project.write("README.md", "See [how to begin](docs/guide.md#setup).\n")
    editor.offers = [
        [
            fix("cut", ("maybe-1 ", "")),
            fix("stress", ("one folder", "one very folder")),
            fix("rename", ("## Setup", "## Beginning")),
        ]
    ]
    result = project.fix("docs/guide.md", "--lint", LINT, "--json")
    assert "- avoid 'maybe' (line 3, which begins \"The tool reads" in critiques(service)[0]
    assert "adds a finding of --lint: avoid 'very'" in result.err
    assert "breaks the link to #setup in README.md" in result.err
    assert "Lint:    2 -> 1 findings" in result.err
    [row] = result.json["files"]
    assert (row["findings_before"], row["findings_after"]) == (2, 1)
    assert project.result("docs/guide.md") == GUIDE.replace("maybe-1 ", "")


def test_the_settings_give_the_files_the_rubric_the_models_and_the_patterns(
    project, service, monkeypatch
):
    monkeypatch.delenv("IMPROVE_MUTATOR")
    project.write(
        "pyproject.toml",
        """[tool.improve]
        paths = ["."]
        exclude = ["notes.md"]
        criteria = "rubric.md"
        mutator = "openai:chosen"
        evaluator = "openai:outranked"
        protect = ["the maybe-2 first", "matches nothing"]
        """,
    )
    monkeypatch.chdir("docs")
    result = project.prose("fix", "--tag=t", "--format=patch", "--patience=1")
    assert {request.body["model"] for request in service.requests} == {"chosen", "judge"}
    project.git("apply", project.write("../fixes.patch", result.out))
    assert project.git("diff", "--name-only") == "docs/guide.md"
    assert (project.path / "docs/guide.md").read_text() == GUIDE.replace("maybe-1 ", "")
    assert json.loads(project.prose("fix", "--tag=t", "--drop=1", "--json").out)["keeps"] == 0


@pytest.mark.parametrize(
    ("args", "said"),
    [
        ([], "Give files, folders or globs"),
        (["absent.md"], "absent.md is no file or folder"),
        (["docs/*.rst"], "has no prose file"),
        (["docs", "--since=absent"], "'absent' is no commit"),
        (["docs", "--format=patch", "--apply"], "--format goes with none of"),
        (["docs", "--edits=1"], "--edits must be 2 or more"),
        (["docs", "--lint=absent-linter"], "with no finding. It said:"),
        (["docs", "--mutator=gpt"], "'gpt' is unknown"),
    ],
)
def test_bad_input_gets_one_line_before_any_call(project, service, args, said):
    result = project.fix(*args)
    assert (result.code, result.err.count("\n"), service.requests) == (2, 1, [])
    assert said in result.err


def test_a_patch_keeps_a_line_that_was_added_during_the_run(project, service, editor):
    def add_a_line(request):
        if request.kind == "proposal":
            project.write("docs/notes.md", NOTES.replace("\nNobody", "\nMine.\nNobody"))
        return editor(request)

    service.script = add_a_line
    project.git("apply", project.write("../fixes.patch", project.fix("docs", "--format=patch").out))
    expected = HEDGES.sub("", NOTES).replace("\nNobody", "\nMine.\nNobody")
    assert Path("docs/notes.md").read_text() == expected


def test_a_stored_run_gives_its_patch_without_its_files_and_rubric_being_named(project, service):
    patch = project.fix("docs", "--format=patch").out
    service.requests.clear()
    assert project.prose("fix", "--tag=t", "--format=patch").out == patch
    assert "maybe-3" in patch and not service.requests


@pytest.mark.parametrize(
    "active", ["/approve", "https://a.example", "www.a.example", "@team", "#12", "GH-12"]
)
def test_a_comment_keeps_nothing_active(active):
    comment = as_text(f"{active} now, and {active}")
    assert active not in comment
    assert comment.replace("\u200b", "").replace("\\", "") == f"{active} now, and {active}"


def test_a_goal_stands_when_it_is_left_out_and_its_rubric_judges_no_other(project, service):
    project.prose("fix", "docs", "--tag=t", "--goal=sound sure")
    service.requests.clear()
    assert "maybe-1" in project.prose("fix", "--tag=t", "--format=patch").out
    assert service.requests == []
    project.prose("fix", "docs", "--tag=same", "--goal=sound sure")
    assert not service.asked("rubric")
    project.prose("fix", "docs", "--tag=other", "--goal=add examples")
    assert len(service.asked("rubric")) == 1


def test_reviewdog_gets_a_notebooks_own_lines_and_none_for_a_word_file(project):
    code = {"cell_type": "code", "source": GUIDE.splitlines(keepends=True)}
    cells = [{"cell_type": "markdown", "source": text.splitlines(True)} for text in (NOTES, GUIDE)]
    notebook = json.dumps({"cells": [code, cells[0], code, cells[1]]}, indent=1)
    project.write("n.ipynb", notebook)
    project.write("w.docx", docx(p(run("Reports are maybe-7 kept in one folder."))))
    *found, in_word = project.fix("n.ipynb", "w.docx", "--format=rdjson").json["diagnostics"]
    hedged = [n for n, line in enumerate(notebook.split("\n"), 1) if HEDGES.search(line)]
    lines = [each["location"]["range"]["start"]["line"] for each in found]
    assert lines == [hedged[2], *hedged[5:]]  # the rest are in code
    assert in_word["location"] == {"path": "w.docx"}


def test_an_apply_is_taken_back_by_the_command_that_it_names(project):
    said = project.fix("docs", "--apply").out
    assert project.run(*re.search("take it back: improve (.*)", said)[1].split()).code == 0
    assert (project.path / "docs/guide.md").read_text() == GUIDE


def as_word(text):
    return docx(*[p(run(line)) for line in text.splitlines()[2:]])


def as_notebook(text):
    return json.dumps({"cells": [{"cell_type": "markdown", "source": text}]})


@pytest.mark.parametrize(("name", "saved"), [("n.docx", as_word), ("n.ipynb", as_notebook)])
def test_since_reads_an_earlier_word_file_or_notebook_and_the_patch_applies(project, name, saved):
    project.write(name, saved(NOTES))
    project.commit()
    project.write(name, saved(NEW_NOTES))
    project.write("docs/notes.md", NEW_NOTES)
    result = project.fix(name, "docs/notes.md", "--since=HEAD", "--format=patch")
    assert result.err.count("touches a line that has not changed") >= 2
    assert "cut maybe-3" not in project.git("log", "improve/t")
    assert (f"The patch leaves out {name}" in result.err) == (saved is as_word)
    project.git("apply", project.write("../changes.patch", result.out))
    assert "maybe-4" not in (project.path / "docs/notes.md").read_text()
