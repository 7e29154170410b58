"""improve-prose score and compare, and all three commands on the embedded model."""

from pathlib import Path

import pytest
from prose_kit import GUIDE, NOTES, editor, project
from standin import RUBRIC, only
from test_embedded import TIGHT, WORDY, embedded

from improve_prose.cli import main

__all__ = ["editor", "embedded", "project"]


@pytest.fixture
def folder(empty_repo, tmp_path, monkeypatch):
    """A working directory in no repository, with two drafts."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old.md").write_text(GUIDE + "It costs 40 pounds.\n")
    (tmp_path / "new.md").write_text(GUIDE.replace("maybe-1 ", "") + "Ask Marta.\n")
    (tmp_path / "rubric.md").write_text(RUBRIC)
    return lambda *args: empty_repo.run(*args, main=main)


def test_score_prints_dimensions_and_notes_and_changes_nothing(project):
    result = project.prose("score", "docs", "--min-score=90")
    assert result.out.startswith("docs/guide.md  89.1\n  Aim   29.4 / 33  hedged\n")
    assert result.out.endswith("1 file below --min-score 90: docs/guide.md\n")
    assert result.code == 1
    assert (project.git("status", "--short", "--ignored"), project.git("branch")) == ("", "* main")


def test_a_file_with_no_score_fails_the_check_and_the_rest_are_scored(folder, service):
    assert folder("score", "*.md", "--criteria=rubric.md", "--min-score=77").code == 0
    service.script = lambda request: "no JSON" if "Marta" in request.prompt else None
    result = folder("score", ".", "--criteria=rubric.md", "--json")
    failed, scored = result.json["files"]
    assert (result.code, result.json["passed"], failed["score"]) == (1, False, None)
    assert scored["dimensions"][0] == {
        "name": "Clarity",
        "score": 46.2,
        "points": 60,
        "note": "hedged",
    }
    assert "error: new.md has no score" in result.err


@pytest.mark.parametrize(
    ("drafts", "script", "winner"),
    [
        (["old.md", "new.md"], lambda request: None, "new"),
        (["new.md", "old.md"], lambda request: None, "old"),
        (["old.md", "new.md"], only("verdict", {"winner": "A"}), "neither"),
        (["old.md", "new.md"], only("verdict", {"winner": "tie"}), "neither"),
    ],
)
def test_a_draft_wins_only_in_both_orders(folder, service, drafts, script, winner):
    service.script = script
    result = folder("compare", *drafts, "--json")
    assert (result.code, result.json["winner"], len(result.json["votes"])) == (0, winner, 4)


def test_compare_names_the_facts_that_were_added_or_lost(folder, service):
    def vote(request):
        new = "a" if "Marta" in request.sides[0] else "b"
        return {
            "winner": "tie",
            "reason": "\x1b[2Jalike",
            f"lost_{new}": ["the price of 40 pounds"],
            f"cut_{new}": ["the weather"],
        }

    service.script = only("verdict", vote)
    out = folder("compare", "old.md", "new.md").out
    assert out.startswith("Neither is reliably better. Votes: 0 for old.md, 0 for new.md, 4 tied.")
    assert "  tie: alike\n\nFacts added in new.md:\n  Marta\n" in out
    assert "Facts lost in new.md:\n  the price of 40 pounds\n  the weather\n" in out


def test_a_failed_vote_is_no_tie_and_the_same_words_need_none(folder, service):
    service.script = only("verdict", "no JSON")
    result = folder("compare", "old.md", "new.md", "--criteria=rubric.md")
    assert (result.code, result.out, "A vote failed" in result.err) == (1, "", True)
    Path("old.md").write_text("Un caf\u00e9\nnoir.\n")
    Path("new.md").write_text("Un cafe\u0301 noir.")
    result = folder("compare", "old.md", "new.md", "--json").json
    assert (result["winner"], result["calls"]) == ("neither", 0)


def test_all_three_commands_work_with_the_embedded_model(project, embedded):
    embedded.tightenings = {WORDY: TIGHT}
    project.write("docs/notes.md", f"{NOTES}\n{WORDY}\n")
    project.write("old.md", f"{WORDY}\n")
    project.write("new.md", f"{TIGHT}\n")
    flags = ["--criteria=rubric.md", "--json"]
    [scored] = project.prose("score", "old.md", *flags).json["files"]
    assert [each["name"] for each in scored["dimensions"]] == ["Clarity", "Brevity"]
    assert scored["score"] == 75
    assert project.prose("compare", "old.md", "new.md", *flags).json["winner"] == "new"
    backwards = project.prose("compare", "new.md", "old.md", *flags).json
    assert [vote["winner"] for vote in backwards["votes"]] == ["old", "old"]

    outcome = project.fix("docs", "--since=HEAD", "--json")
    assert (outcome.json["keeps"], outcome.json["verdict"]) == (1, "improved"), outcome.err
    assert project.result("docs/notes.md") == f"{NOTES}\n{TIGHT}\n"
