"""Outages, stale locks, failed writes, kills and early interrupts."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT, wait_for
from standin import Raw, draft, only
from wide_kit import edit, mend, subjects


@pytest.mark.parametrize("kind", ["proposal", "score", "verdict"])
@pytest.mark.parametrize("reply", [Raw(503), Raw(0), Raw(200, "<html>Sign in to the proxy</html>")])
def test_an_outage_uses_up_no_iteration_and_gives_no_verdict(
    repo, service, no_waiting, kind, reply
):
    service.script = only(kind, lambda request: reply if service.asked("proposal") else None)
    failed = repo.climb("--max-iterations", 3, "--json")
    assert (failed.code, failed.json["verdict"]) == (1, "no-reliable-gain")
    assert "Verdict: unchecked" in failed.err and "no-reliable-gain" not in failed.err
    service.script = lambda request: None
    assert repo.climb("--max-iterations", 3, "--json").json["keeps"] == 3


def test_a_run_that_fails_with_keeps_calls_them_unchecked(repo, service):
    service.script = lambda request: Raw(401) if len(service.asked("proposal")) > 1 else None
    shown = repo.climb().out
    assert "Verdict: unchecked" in shown and "no-reliable-gain" not in shown


@pytest.mark.parametrize(("locked_at", "edits"), [("score", 1), ("verdict", 1), ("ballot", 3)])
def test_a_stale_lock_and_then_a_prune_lose_nothing(repo, service, locked_at, edits):
    editor = edit(repo, service, draft(3))
    repo.write("draft.txt", draft(3) + "Uncommitted.\n")
    editor.known += "Uncommitted."

    def lock(request):
        if request.kind == locked_at:
            repo.write(".git/refs/heads/improve/t.lock", "")
        return editor(request)

    flags = ["--edits", edits, "--max-iterations", 3, "--threshold", 100, "--json"]
    service.script = lock
    assert repo.climb(*flags).code == 1
    repo.git("prune", "--expire=now")
    service.script = editor
    outcome = repo.climb(*flags).json
    assert (outcome["keeps"], outcome["verdict"]) == (3, "improved")
    assert subjects(repo, "t")[1:] == [f"cut maybe-{n}" for n in range(3)]
    for row in repo.rows():
        assert not row["commit"] or row["commit"] in repo.git("rev-list", "improve/t")


def test_a_drop_that_meets_a_stale_lock_changes_nothing(repo, service):
    repo.climb("--max-iterations", 2)
    lock = repo.write(".git/refs/heads/improve/t.lock", "")
    assert f"remove {lock}" in repo.run("--tag", "t", "--drop", 1).err
    lock.unlink()
    assert repo.run("--tag", "t", "--drop", 1).code == 0
    assert subjects(repo, "t") == ["cut maybe-1"]


@pytest.mark.parametrize("kinds", [["proposal"], ["ballot", "verdict"]])
def test_an_outage_that_spends_the_budget_gives_no_verdict_and_narrows_nothing(
    repo, service, no_waiting, kinds
):
    editor = edit(repo, service, draft())
    service.script = lambda request: Raw(503) if request.kind in kinds else editor(request)
    assert "Verdict: unchecked" in mend(repo, "--max-calls", 20).err
    service.script = editor
    assert mend(repo, "--max-calls", 20).json["keeps"] == 6


def test_a_retry_in_a_budgeted_verdict_costs_only_its_last_sweep(repo, service, no_waiting):
    editor = edit(repo, service, draft())
    service.script = lambda r: Raw(503) if len(service.requests) == 8 else editor(r)
    result = mend(repo, "--max-calls", 13)
    assert (result.code, result.json["verdict"]) == (0, "improved")


@pytest.mark.parametrize("failing", ["fsync", "replace"])
def test_a_failed_apply_leaves_nothing_behind(repo, service, monkeypatch, failing):
    def fail(*_):
        raise OSError(28, "No space left on device")

    repo.climb("--max-iterations", 1)
    monkeypatch.setattr(os, failing, fail)
    result = repo.run("--tag", "t", "--apply")
    assert (result.code, "free space" in result.err) == (1, True)
    assert repo.git("status", "--porcelain") == ""


def test_a_temporary_folder_goes_with_a_process_that_is_killed(tmp_path):
    code = "import improve\nwith improve.temporary_folder() as f: print(f, flush=True); input()"
    env = os.environ | {"TMPDIR": str(tmp_path), "PYTHONPATH": str(ROOT)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [sys.executable, "-c", code], env=env, start_new_session=True, **pipes
    ) as p:
        folder = Path(p.stdout.readline().strip())
        (folder / "file").touch()
        os.killpg(p.pid, signal.SIGKILL)
    assert wait_for(lambda: not folder.exists())


def test_every_temporary_folder_is_of_that_kind():
    sources = [*ROOT.glob("improve*/**/*.py"), *ROOT.glob("voice/*.py")]
    users = [path.name for path in sources if "TemporaryDirectory" in path.read_text()]
    assert users == ["processes.py"]


@pytest.mark.parametrize(
    "command",
    [
        [ROOT / "improve.py"],
        ["-m", "improve_suite"],
        ["-m", "improve_voice"],
        *[
            ["-c", f"import sys, improve_launch; sys.exit(improve_launch.{name}())"]
            for name in ("improve", "suite", "evolve", "voice")
        ],
    ],
)
def test_ctrl_c_during_start_up_prints_no_traceback(tmp_path, command):
    (tmp_path / "argparse.py").write_text("import signal; signal.raise_signal(signal.SIGINT)")
    env = os.environ | {"PYTHONPATH": f"{tmp_path}{os.pathsep}{ROOT}"}
    done = subprocess.run([sys.executable, *command, "--help"], env=env, capture_output=True)
    assert (done.returncode, done.stderr) == (130, b"")
