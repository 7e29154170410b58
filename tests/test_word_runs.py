"""A run on a Word file, as its author sees it."""

import random
from pathlib import Path

import pytest
from wide_kit import Editor, fates, fix
from word_kit import comments_in, docx, item, link, marked_up, p, saved_with, table, unzipped

from improve.formats.opening import text_in

FIRST = "The path is maybe-7 open again, and most walkers now come by bus."
LAST = "We hope to maybe-2 mend the gate before the winter."
REPORT = [
    p("The river path", style="Titre1"),
    FIRST,
    item("Clear the maybe-5 ditch", numbered=True),
    item("Paint the benches", numbered=True),
    p("Please maybe-3 read ", link("the whole survey"), " before we meet."),
    table(["Work", "Who"], ["Fence maybe-4 repairs", "Council"]),
    LAST,
]
OPEN = fix("Say that it is open", ("maybe-7 open", "open"))
MEND = fix("Promise the repair", ("hope to maybe-2 mend", "will mend"))
LINK = fix("Shorten the request", ("maybe-3 read the whole survey", "study it"))
ROW = fix("Cut the row", ("| Fence maybe-4 repairs | Council |\n", ""))
COPY = Path("results/report.docx")


@pytest.fixture
def climb(repo, service):
    def climb(*offers, flags=()):
        if not Path("report.docx").exists():
            repo.write("report.docx", docx(*REPORT))
            repo.commit()
        service.script = Editor(text_in("report.docx"), [list(offers)])
        result = repo.run("report.docx", "--criteria", "rubric.md", "--json", *flags)
        assert result.code == 0, result.err
        return result

    return climb


def test_the_copy_has_keeps_as_tracked_changes_and_held_edits_as_comments(repo, climb):
    result = climb(OPEN, MEND, LINK)
    assert sorted(fates(result)) == ["held", "kept", "kept"]
    assert str(COPY) in result.err
    assert repo.git("status", "--porcelain") == ""
    seen = marked_up(COPY.read_bytes())
    assert "is [-maybe-7 -]open" in seen and "We [-hope to maybe-2-]{+will+} mend" in seen
    assert "maybe-3 read <the whole survey> before" in seen
    kept, _, held = comments_in(COPY.read_bytes())
    assert kept == ("maybe-7 ", "Say that it is open.\nPlainer.")
    assert held == (
        "maybe-3 read the whole survey",
        "Held, not made: Shorten the request.\nIt cuts a link.\n"
        "It would read: Please study it before we meet.",
    )

    page = Path("results/report.html").read_text()
    assert "report.docx.md" in page  # a download of the text must not pass for the document

    assert "+We will mend the gate" in repo.git("log", "-p", "main..improve/report")
    repo.git("merge", "improve/report")
    assert Path("report.docx").read_bytes() == docx(*REPORT)


def test_the_copy_follows_drop_and_take_and_an_edited_copy_is_kept(repo, climb):
    climb(OPEN, MEND, LINK, ROW)
    reviewed = saved_with(COPY.read_bytes(), "walkers", "hikers")
    COPY.write_bytes(reviewed)
    refused = repo.run("--tag", "report", "--take", "2")
    assert refused.code == 2 and "a table's rows" in refused.err
    assert repo.run("--tag", "report", "--drop", "1", "--take", "1").code == 0
    seen = marked_up(COPY.read_bytes())
    assert FIRST in seen and "[-maybe-3 read -]{+study it+}<[-the whole survey-]>" in seen
    assert [path.read_bytes() for path in COPY.parent.glob("*-edited*")] == [reviewed]


def test_apply_writes_tracked_changes_unless_word_has_the_file_open(repo, climb):
    climb(OPEN, MEND, fix("Cut a step", ("1. Clear the maybe-5 ditch\n", "")))
    lock = repo.write("~$report.docx", "")
    refused = repo.run("--tag", "report", "--apply")
    assert refused.code == 1 and "is open in Word" in refused.err
    assert Path("report.docx").read_bytes() == docx(*REPORT)

    lock.unlink()
    assert repo.run("--tag", "report", "--apply").code == 0
    applied = Path("report.docx").read_bytes()
    assert marked_up(applied) == marked_up(COPY.read_bytes())
    assert (
        "[-Clear the maybe-5 ditch-][-¶-]" in marked_up(applied) and len(comments_in(applied)) == 3
    )
    assert "nothing to apply" in repo.run("--tag", "report", "--apply").out
    assert "Your changes" not in climb().err  # though Word now numbers the list otherwise

    assert repo.run("--tag", "report", "--drop", "1", "--apply").code == 0
    applied = Path("report.docx").read_bytes()
    assert FIRST in marked_up(applied) and len(comments_in(applied)) == 2


def test_the_run_goes_on_from_the_authors_version(repo, climb):
    climb(OPEN, MEND)
    repo.write("report.docx", saved_with(docx(*REPORT), "hope to maybe-2 mend", "cannot mend"))
    assert 'Your words stand in the place of "Promise the repair"' in climb().err
    seen = marked_up(COPY.read_bytes())
    assert "We cannot mend the gate" in seen and "[-maybe-7 -]" in seen
    assert len(comments_in(COPY.read_bytes())) == 1


def test_photographs_do_not_count_and_a_word_file_serves_as_context(repo, service, climb):
    photograph = random.Random(0).randbytes(2_000_000)
    repo.write("report.docx", docx(*REPORT, picture=photograph))
    repo.write("cv.docx", docx("I have led walks for nine years."))
    climb(OPEN, flags=["--context", "cv.docx"])
    assert unzipped(COPY.read_bytes())["word/media/plan.png"] == photograph
    proposal = next(each for each in service.requests if each.kind == "proposal")
    assert "led walks for nine years" in proposal.prompt and "Word document" in proposal.prompt


def test_undo_gives_the_file_back_or_keeps_what_the_author_has_written_since(repo, climb):
    climb(OPEN, MEND, LINK, flags=["--apply"])
    assert len(comments_in(Path("report.docx").read_bytes())) == 3
    assert repo.run("--tag", "report", "--undo").code == 0
    assert Path("report.docx").read_bytes() == docx(*REPORT)

    assert repo.run("--tag", "report", "--apply").code == 0
    repo.write("report.docx", saved_with(Path("report.docx").read_bytes(), "winter", "frost"))
    assert repo.run("--tag", "report", "--undo").code == 0
    undone = Path("report.docx").read_bytes()
    assert marked_up(undone) == marked_up(docx(*REPORT)).replace("winter", "frost")
    assert not comments_in(undone)
