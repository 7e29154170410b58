"""Resuming, budgets, signals and kills."""

import itertools
import json
import os
import random
import signal
import threading
import time

import pytest
from conftest import wait_for
from standin import RUBRIC, Raw, draft, only

from improve.store import ledger
from improve.store.branch import Branch
from improve.store.saved import load_state


def assert_log_and_branch_agree(repo):
    rows = repo.rows()
    commits = repo.git("rev-list", "--reverse", "main..improve/t").split()
    logged = [row["commit"] for row in rows if row["status"] == "keep"]
    assert logged == [commit[:12] for commit in commits]
    assert [int(row["iteration"]) for row in rows] == list(range(len(rows)))


def ending(outcome):
    return outcome["stop_reason"], outcome["keeps"], outcome["verdict"]


def test_the_same_command_goes_on_and_the_limit_is_the_tags_total(repo, service):
    repo.climb("--max-iterations", 1)
    outcome = repo.climb("--max-iterations", 3, "--json").json
    assert (outcome["baseline"], outcome["score"], outcome["keeps"]) == (61, 73, 3)
    assert [row["verdict"] for row in repo.rows()] == ["", "", "", "improved"]
    assert repo.climb("--max-iterations", 3, "--json").json["calls"] == 0
    assert_log_and_branch_agree(repo)


def test_answered_calls_are_not_paid_for_again(repo, service):
    service.script = only("verdict", Raw(401))
    assert repo.climb("--max-iterations", 1).code == 1
    with open("results/t.calls.jsonl", "a") as journal:
        journal.write('\n[1, 1, "cut short')
    service.script = lambda request: None
    service.requests = []
    assert repo.climb("--max-iterations", 1, "--json").json["keeps"] == 1
    assert not service.asked("proposal")
    assert len(service.asked("score")) <= 1  # the second pass ran beside the votes
    assert sorted(os.listdir("results")) == [".gitignore", "t.html", "t.state.json", "t.tsv"]


def climb_until_killed(repo, service, rng):
    """Start a climb, and kill it a moment after one of its first nine calls."""
    calls = len(service.requests) + rng.randint(1, 9)
    with repo.spawn("--max-iterations", 6, start_new_session=True) as process:
        wait_for(lambda: len(service.requests) >= calls or process.poll() is not None)
        time.sleep(rng.uniform(0, 0.05))
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.parametrize("seed", range(3))
def test_kills_at_random_moments_lose_nothing(repo, service, seed):
    rng = random.Random(seed)
    for _ in range(5):
        climb_until_killed(repo, service, rng)
    outcome = repo.climb("--max-iterations", 6, "--json").json
    assert (outcome["keeps"], outcome["verdict"]) == (6, "improved")
    assert "maybe" not in repo.git("show", "improve/t:draft.txt")
    assert_log_and_branch_agree(repo)
    assert repo.git("status", "--porcelain") == ""


@pytest.mark.parametrize(("owner", "step"), [(Branch, "move"), (ledger, "write_log")])
@pytest.mark.parametrize("after", [0, 1])
def test_a_run_cut_between_state_branch_and_log_is_mended(
    repo, service, monkeypatch, owner, step, after
):
    real = getattr(owner, step)

    def cut(*args):
        if len(load_state(repo.path / "results/t.state.json").rows) > after:
            raise KeyboardInterrupt
        real(*args)

    with monkeypatch.context() as patch:
        patch.setattr(owner, step, cut)
        assert repo.climb().code == 130
    assert repo.climb("--max-iterations", 2, "--json").json["keeps"] == 2
    assert_log_and_branch_agree(repo)


def test_a_git_failure_is_never_logged_as_a_keep(repo, service):
    def lock_the_branch(request):
        repo.write(".git/refs/heads/improve/t.lock", "")

    service.script = only("verdict", lock_the_branch)
    result = repo.climb("--json")
    assert (result.code, result.json["keeps"], repo.statuses()) == (1, 0, ["baseline"])
    assert "update-ref" in result.err


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda repo: repo.write("draft.txt", draft() + "More."), "draft.txt changed"),
        (lambda repo: repo.write("rubric.md", RUBRIC + "- More."), "the rubric changed"),
        (lambda repo: repo.git("branch", "-f", "improve/t", "main"), "moved or deleted"),
        (lambda repo: repo.git("branch", "-D", "improve/t"), "moved or deleted"),
        (lambda repo: os.remove("results/t.state.json"), "is missing"),
        (lambda repo: repo.write("results/t.state.json", "{"), "is damaged"),
    ],
)
def test_a_change_since_is_named_and_restart_keeps_the_old_run(repo, service, change, cause):
    repo.climb("--max-iterations", 1)
    change(repo)
    log = repo.rows()
    tip = repo.git("for-each-ref", "--format=%(objectname)", "refs/heads/improve/t")
    result = repo.climb()
    assert result.code == 2
    assert cause in result.err
    assert "--restart" in result.err
    assert "t-old1" in repo.climb("--restart", "--max-iterations", 2).out
    assert repo.rows("t-old1") == log
    assert repo.git("for-each-ref", "--format=%(objectname)", "refs/heads/improve/t-old1") == tip
    assert repo.statuses() == ["baseline", "keep", "keep"]


def test_state_from_a_newer_format_is_left_alone(repo, service):
    repo.write("results/t.state.json", '{"format": 99}')
    assert "newer auto-improve" in repo.climb().err


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_does_not_wait_for_calls_and_prints_the_summary(repo, service, how):
    released = threading.Event()

    def stall_after_the_first_gate(request):
        if len(service.asked("verdict")) > 4:
            released.wait(60)

    service.script = stall_after_the_first_gate
    with repo.spawn("--json") as process:
        wait_for(lambda: len(service.asked("verdict")) == 8)
        process.send_signal(how)
        out, err = process.communicate(timeout=30)
    released.set()
    outcome = json.loads(out)
    assert process.returncode == 130
    assert (outcome["stop_reason"], outcome["keeps"]) == ("interrupted", 1)
    assert "Stopped: interrupted" in err
    assert "Traceback" not in err


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_child_or_scratch_checkout_outlives_a_run(
    repo, service, tmp_path, gone, monkeypatch, how
):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    pid = tmp_path / "pid"
    check = f"sleep 600 & echo $! > {pid}; sleep 0.1; touch {pid}.ready; wait"
    with repo.spawn("--check", check) as process:
        wait_for(lambda: pid.with_suffix(".ready").exists())
        process.send_signal(how)
    assert gone(int(pid.read_text()))
    if how == signal.SIGKILL:  # nothing can tidy up until the next run
        repo.spawn("--max-iterations", 1).communicate()
    assert not list(scratch.iterdir())


def test_a_stop_file_ends_the_run_cleanly(repo, service):
    def write_the_stop_file(request):
        repo.write("results/t.stop", "")

    service.script = only("proposal", write_the_stop_file)
    assert ending(repo.climb("--json").json) == ("stop-file", 1, "improved")
    assert not (repo.path / "results/t.stop").exists()


def test_tags_share_a_repository_but_one_tag_runs_once(repo, service, monkeypatch):
    released = threading.Event()

    def stall_the_slow_model(request):
        if request.body["model"] == "slow":
            released.wait(60)

    service.script = stall_the_slow_model
    with repo.spawn("--max-iterations", 1, "--mutator", "openai:slow") as first:
        wait_for(lambda: service.asked("proposal"))
        assert repo.climb("--tag", "other", "--max-iterations", 1, "--json").json["keeps"] == 1
        monkeypatch.setenv("RESULTS_DIR", "elsewhere")
        second = repo.climb("--restart")
        released.set()
    assert (second.code, first.returncode) == (2, 0)
    assert "Another run" in second.err
    assert_log_and_branch_agree(repo)


@pytest.mark.parametrize(("limit", "keeps"), [(1, 0), (14, 0), (15, 1), (23, 1), (24, 2)])
def test_max_calls_is_never_passed_and_pays_for_the_verdict(repo, service, limit, keeps):
    result = repo.climb("--max-calls", limit, "--json")
    verdict = "improved" if keeps else "no-reliable-gain"
    assert result.code == 0
    assert ending(result.json) == ("max-calls", keeps, verdict)
    assert result.json["calls"] <= limit
    assert ("cannot cover one iteration" in result.err) == (limit < 15)


def test_retries_cannot_eat_the_verdicts_calls(repo, service):
    def spoil_the_second_gate(request):
        if "maybe-1" in "".join(request.sides):
            return "bad"
        return None

    service.script = only("verdict", spoil_the_second_gate)
    outcome = repo.climb("--max-calls", 24, "--json").json
    assert ending(outcome) == ("max-calls", 1, "improved")
    assert outcome["calls"] == 24


def test_max_minutes_does_not_sit_out_a_wait_and_pays_for_the_verdict(repo, service):
    def answer_only_once(request):
        if len(service.asked("proposal")) > 1:
            return Raw(429, "", {"Retry-After": "600"})
        return None

    service.script = only("proposal", answer_only_once)
    outcome = repo.climb("--max-minutes", 5, "--json").json
    assert ending(outcome) == ("max-minutes", 3, "improved")


def test_the_expected_calls_come_first(repo, service):
    out = repo.climb("--max-iterations", 2).out
    assert "Expect about 24 calls if all 2 iterations run.\n[Iter 0]" in out


def test_workers_bounds_the_calls_in_flight(repo, service):
    flying = []
    seen = []

    def script(request):
        flying.append(request)
        seen.append(len(flying))
        time.sleep(0.02)
        flying.pop()

    service.script = script
    assert repo.climb("--workers", 2, "--max-iterations", 1, "--json").json["keeps"] == 1
    assert max(seen) <= 2


def test_votes_and_the_second_pass_go_out_together(repo, service):
    together = threading.Barrier(5)
    calls = itertools.count(1)

    def script(request):
        if 6 < next(calls) <= 11:
            together.wait(30)

    service.script = script
    assert repo.climb("--max-iterations", 1, "--json").json["keeps"] == 1
    assert not together.broken
