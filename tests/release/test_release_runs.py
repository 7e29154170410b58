"""What earlier releases stored opens whole: each run has a status, resumes, drops and applies."""

import json
import tarfile
from pathlib import Path

import improve_voice.cli
import pytest
from evolve_kit import PYTEST, own_project, patch, records, script
from fork_server import forks
from prose_kit import GUIDE, NOTES
from release_kit import EVOLVE_RUN, FORMAT_1, FORMAT_2, INFERRED_CLIMB, LETTER, RUSSIAN, VOICE_RUN
from standin import HEDGES, draft
from suite_kit import add_next_category, suite
from voice_standin import Studio
from wide_kit import Editor

import improve
import improve_evolve.cli
import improve_prose.cli
from improve_evolve import command
from improve_evolve.judge.exam import Task

ARTIFACTS = {
    "finished": (improve.main, [], "draft.txt"),
    "killed": (improve.main, ["--force"], "draft.txt"),
    "suite": (improve.main, [], "prompt.txt"),
    "evolve": (improve_evolve.cli.main, ["run"], "calc.py"),
    "voice": (improve_voice.cli.main, [], "note.voice.json"),
    "wide": (improve.main, [], "draft.txt"),
    "narrow": (improve.main, [], "draft.txt"),
    "prose": (improve_prose.cli.main, ["fix"], "docs/notes.md"),
}


@pytest.fixture
def stored(empty_repo):
    def unpack(name):
        folder = FORMAT_1 if (FORMAT_1 / f"{name}.tar.gz").exists() else FORMAT_2
        with tarfile.open(folder / f"{name}.tar.gz") as archive:
            archive.extractall(empty_repo.path, filter="data")
        return empty_repo

    return unpack


def assert_goes_on_from(repo, rows):
    """The stored rows stand as they were, but for the verdict, which moves to the last row."""
    for old, new in zip(rows, repo.rows(), strict=False):
        assert (old | {"verdict": ""}).items() <= new.items()
    keeps = [row["commit"] for row in repo.rows() if row["status"] == "keep"]
    commits = repo.git("rev-list", "--reverse", f"{rows[0]['commit']}..improve/t").split()
    assert keeps == [commit[:12] for commit in commits]


@pytest.mark.parametrize("name", ARTIFACTS)
def test_a_stored_run_shows_its_status_and_applies(stored, name):
    repo, (main, words, artifact) = stored(name), ARTIFACTS[name]
    shown = repo.run("--status", "--tag", "t", "--json").json["rows"]
    assert [row["description"] for row in shown] == [row["description"] for row in repo.rows()]
    assert repo.run(*words, "--tag", "t", "--apply", main=main).code == 0
    assert Path(artifact).read_bytes() == repo.git("show", f"improve/t:{artifact}", binary=True)
    assert artifact in repo.git("status", "--porcelain")


@pytest.mark.parametrize("name", ARTIFACTS)
def test_a_stored_runs_keep_can_be_dropped_and_its_branch_moved(stored, name):
    repo, (main, words, artifact) = stored(name), ARTIFACTS[name]
    keeps = repo.run("--status", "--tag", "t", "--json").json["keeps"]
    old_tip = repo.git("rev-parse", "improve/t")
    assert repo.run("--tag", "t", "--drop", 1).code == 0
    assert "improve/t-old" in repo.git("branch", "--points-at", old_tip)
    left = repo.run("--status", "--tag", "t", "--json").json["keeps"]
    assert [keep["description"] for keep in left] == [keep["description"] for keep in keeps[1:]]

    repo.git("branch", "-f", "improve/t", f"{old_tip}~1")
    assert repo.run(*words, "--tag", "t", "--apply", "--force", main=main).code == 0
    assert Path(artifact).read_bytes() == repo.git("show", f"improve/t:{artifact}", binary=True)


def test_every_stored_field_is_read(stored):
    stored("finished")
    saved = json.loads(Path("results/t.state.json").read_text())
    with improve.Run(improve.Settings("t")) as run:
        state = run.state
    assert (state.keeps, state.improved, state.tip) == (2, True, saved["rows"][-1]["commit"])
    for name in ("original", "champion"):
        assert getattr(state, name).files == saved[name]["files"]
        assert vars(getattr(state, name).score) == saved[name]["score"]
    for row, stored_row in zip(state.rows, saved["rows"], strict=True):
        assert vars(row).items() >= stored_row.items()
    for attempt, stored_attempt in zip(state.attempts, saved["attempts"], strict=True):
        edits = tuple(improve.Edit(**edit) for edit in stored_attempt["edits"])
        assert vars(attempt).items() >= (stored_attempt | {"edits": edits}).items()
    assert vars(state.verdict).items() >= saved["verdict"].items()


def test_a_finished_climb_keeps_its_verdict_and_its_inferred_rubric(stored, service):
    repo = stored("finished")
    rows = repo.rows()
    again = repo.run(*INFERRED_CLIMB, "--max-iterations", 2).json
    assert (again["calls"], again["keeps"], again["verdict"]) == (0, 2, "improved")
    further = repo.run(*INFERRED_CLIMB, "--max-iterations", 3).json
    assert (further["baseline"], further["score"], further["keeps"]) == (61, 73, 3)
    assert not service.asked("rubric")
    assert not service.asked("proposal"), "the stored runner-up is tried first"
    assert_goes_on_from(repo, rows)


def test_a_killed_climb_resumes(stored, service):
    repo = stored("killed")
    rows = repo.rows()
    outcome = repo.climb("--max-iterations", 4, "--json", "--apply").json
    assert (outcome["keeps"], outcome["verdict"]) == (4, "improved")
    assert Path("draft.txt").read_text().count("maybe") == draft().count("maybe") - 4
    assert_goes_on_from(repo, rows)


def test_a_file_that_format_1_read_as_western_is_still_read_so(stored, service):
    stored("narrow")
    file = Path("results/t.state.json")
    state = json.loads(file.read_text()) | {"format": 1}
    del state["encodings"]
    misread = json.dumps(state, ensure_ascii=False).encode("cp1251").decode("cp1252")
    file.write_text(json.dumps(json.loads(misread)))
    with improve.Run(improve.Settings("t")) as run:
        assert run.files == run.state.original.files


def test_a_run_that_was_killed_before_its_branch_moved_catches_up(stored):
    repo = stored("finished")
    tip = repo.git("rev-parse", "improve/t")
    repo.git("branch", "-f", "improve/t", f"{tip}~1")
    log = Path("results/t.tsv")
    log.write_text("".join(log.read_text().splitlines(keepends=True)[:-1]))
    assert repo.run("--tag", "t", "--apply", "--json").json["keeps"] == 2
    assert (repo.git("rev-parse", "improve/t"), len(repo.rows())) == (tip, 3)


def test_a_wide_run_remembers_its_goal_its_held_edit_and_its_drop(stored, service):
    repo = stored("wide")
    service.script = Editor(LETTER + LETTER.replace("at Acme ", ""))
    assert repo.run("--tag", "t", "--take", 1).code == 0
    climb = ["draft.txt", "--tag", "t", "--goal", "sound sure", "--force", "--apply"]
    result = repo.run(*climb)
    assert (result.code, "is new" in result.out) == (0, False)
    assert HEDGES.findall(Path("draft.txt").read_text()) == ["maybe-2 "]
    assert "Acme" not in Path("draft.txt").read_text()
    assert json.loads(Path("results/t.state.json").read_text())["format"] == 3


def test_a_run_keeps_its_encoding(stored, service):
    repo = stored("narrow")
    assert repo.climb("--max-iterations", 3, "--threshold", 100, "--apply").code == 0
    mended = HEDGES.sub("", RUSSIAN).replace("\n", "\r\n")
    assert Path("draft.txt").read_bytes() == mended.encode("cp1251")


def test_a_run_outside_any_repository_drops_and_goes_on(stored, service):
    repo = stored("loose")
    assert len(repo.run("--status", "--tag", "t", "--json").json["keeps"]) == 3
    assert repo.run("--tag", "t", "--drop", 1, "--apply").code == 0
    assert HEDGES.findall(Path("draft.txt").read_text()) == ["maybe-0 "]
    text = Path("draft.txt").read_text() + "A new maybe-7 thought.\n"
    repo.write("draft.txt", text)
    service.script = Editor(text)
    assert repo.run("draft.txt", "--tag", "t", "--json").json["keeps"] == 3
    branch = repo.git("-C", "results/history", "show", "improve/t:draft.txt")
    assert branch == text.replace("maybe-7 ", "").strip()


def test_a_stored_apply_can_be_undone(stored):
    assert stored("loose").run("--tag", "t", "--undo").code == 0
    assert Path("draft.txt").read_text() == draft(3)


def test_a_stored_run_is_not_merged_with_another_branchs_version(stored, service):
    repo = stored("wide")
    repo.git("switch", "-qc", "other")
    repo.write("draft.txt", "Quite another text.\n")
    repo.commit()
    assert "on the branch main" in repo.run("draft.txt", "--tag", "t").err


def test_a_prose_run_goes_on(stored, service):
    repo = stored("prose")
    notes = NOTES + "\nOne more line is maybe-7 here.\n"
    repo.write("docs/notes.md", notes)
    service.script = Editor(GUIDE + notes)
    flags = ["fix", "docs", "--tag", "t", "--criteria", "rubric.md", "--apply", "--json"]
    assert repo.run(*flags, main=improve_prose.cli.main).json["keeps"] == 4
    assert Path("docs/notes.md").read_text() == HEDGES.sub("", notes)
    assert Path("docs/guide.md").read_text() == HEDGES.sub("", GUIDE)


def test_a_suite_run_resumes_from_its_cache(stored, service, monkeypatch, tmp_path):
    monkeypatch.setenv("RUNS", str(tmp_path / "runs"))
    repo, service.script = stored("suite"), add_next_category
    rows, runs_before_proposing = repo.rows(), []

    def watch(request):
        runs_before_proposing.append((tmp_path / "runs").exists())
        return add_next_category(request)

    service.script = watch
    outcome = suite(repo, "run", "--tag", "t", "--json").json
    assert (outcome["keeps"], outcome["score"], outcome["verdict"]) == (3, 100, "improved")
    assert runs_before_proposing == [False, True], "the champion's results come from the cache"
    assert "<output>\nno" in service.requests[0].prompt
    assert "| 1 | kept | 33.33 |" in suite(repo, "report", "--tag", "t").out
    assert_goes_on_from(repo, rows)


@forks()
def test_an_evolve_run_resumes_with_its_records(stored, service):
    repo = stored("evolve")
    rows, before = repo.rows(), records()
    script(service, patch(("calc.py", "", "def negate(x):\n    return -x\n")))
    outcome = repo.run(*EVOLVE_RUN, "--max-iterations", 2, main=improve_evolve.cli.main).json
    assert (outcome["keeps"], outcome["score"], outcome["verdict"]) == (2, 3, "improved")
    assert [record["outcome"] for record in records()] == ["refused", "kept", "kept"]
    assert all(old.items() <= new.items() for old, new in zip(before, records(), strict=False))
    assert "mend triple" in Path("results/t.files/summary.md").read_text()
    assert_goes_on_from(repo, rows)


@forks()
def test_an_archives_entry_reaches_the_exam(empty_repo, monkeypatch):
    """Its stored test imports the generator by name, and must pass only after the change."""
    task = Task("band", "def f(a):\n    return a < 5\n", ["f(5) and not f(6)"])
    monkeypatch.setattr(command, "load_tasks", lambda name: [task])  # the real exam takes 20 s
    repo = own_project(empty_repo, {})
    with tarfile.open(FORMAT_1 / "evolve.tar.gz") as archive:
        file = repo.write("../archive.json", archive.extractfile("./results/archive.json").read())
    entry = json.loads(file.read_text())["entries"][0]
    flags = ["--from-archive", file, "--goal", entry["id"], "--test", PYTEST]
    flags += ["--tag", "t", "--max-iterations", 1]
    assert repo.run("run", *flags, main=improve_evolve.cli.main).code == 0
    (record,) = records()
    assert record["description"] == entry["description"]
    assert record["stage"] in ("exam", "suite", "rerun"), record["reason"]


def test_a_voice_run_resumes_without_rendering_its_takes_again(stored, monkeypatch):
    repo = stored("voice")
    rows, main = repo.rows(), improve_voice.cli.main
    after = Path("results/t.files/after.mp3").read_bytes()
    Path("results/t.files/after.mp3").unlink()
    with Studio() as studio:
        for name, value in studio.env.items():
            monkeypatch.setenv(name, value)
        again = repo.run(*VOICE_RUN, main=main).json
        assert (again["score"], again["verdict"], studio.requests) == (96.5, "improved", [])
        assert Path("results/t.files/after.mp3").read_bytes() == after
        assert repo.run(*VOICE_RUN, "--threshold", 101, "--max-iterations", 2, main=main).code == 0
        assert len(repo.rows()) == 3
        flags = ["--settings", "results/t.files/settings.json", "--script", "note.txt"]
        spoken = repo.run("say", *flags, "--out", "a.mp3", main=main)
        assert spoken.code == 0
        assert "<break" in studio.requests[-1].body["text"]
    assert_goes_on_from(repo, rows)
