"""The commands, run on real repositories with real runners and a scripted model."""

import io
import json
import os
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import pytest
from conftest import ROOT
from standin import Raw, proposal
from suite_kit import add_next_category, assessed, attempt, cases, set_up, suite, system_of

import improve


@pytest.fixture(autouse=True)
def runs_log(tmp_path, monkeypatch):
    """The file to which the kit's runner adds the id of each case that it runs."""
    path = tmp_path / "runs"
    monkeypatch.setenv("RUNS", str(path))
    return path


def test_a_prompt_climbs_and_the_mutator_never_sees_a_held_out_case(empty_repo, service):
    repo = set_up(empty_repo, each=6, runner=None)
    service.script = add_next_category
    by_id = assessed(repo)
    held_out = [case for case in cases(6) if by_id[case["id"]]["held_out"]]
    assert len(held_out) == 6
    service.requests.clear()

    result = suite(repo, "run", "--tag", "t", "--json")
    assert result.json["verdict"] == "improved"
    assert result.json["score"] == 100
    assert result.json["stop_reason"] == "threshold"
    assert "on 6 held-out cases" in result.err
    assert repo.statuses() == ["baseline", "keep", "keep", "keep"]
    assert repo.git("status", "--porcelain") == ""
    assert "blue" in repo.git("show", "improve/t:prompt.txt")

    shown = " ".join(request.prompt for request in service.asked("proposal"))
    shown += Path("results/assess.suite/failures.txt").read_text()
    assert "goes here" in shown
    assert "<output>\nno" in shown
    for case in held_out:
        assert case["id"] not in shown
        assert case["input"] not in shown
    held_out_inputs = {case["input"] for case in held_out}
    is_held_out = [request.prompt in held_out_inputs for request in service.requests]
    assert is_held_out == sorted(is_held_out), "held-out cases run only at the end"

    assert "| 3 | kept | 100 |" in suite(repo, "report", "--tag", "t").out
    assert suite(repo, "run", "--tag", "t", "--apply", "--json").json["calls"] == 0
    assert "blue" in Path("prompt.txt").read_text()


def test_an_autoresearch_project_needs_only_anthropics_key(empty_repo, service, monkeypatch):
    repo = set_up(empty_repo, runner=None)
    config = '\ufeff{"prompt": "prompt.txt", "model": "haiku", "cycles": [1]}'
    repo.write(".autoresearch/config.json", config)
    service.script = add_next_category
    monkeypatch.delenv("IMPROVE_MUTATOR")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-test-anthropic")

    result = suite(repo, "run", "--tag", "t")
    assert "Too few cases to hold 5 out" in result.out
    assert "Verdict: improved" in result.out
    called = {(request.path, request.body["model"]) for request in service.requests}
    assert called == {("/v1/messages", "claude-haiku-5-5")}


def test_an_outage_is_no_failed_case_and_the_run_resumes(empty_repo, service, no_waiting):
    def down_for_candidates(request):
        if request.kind == "other" and "Know" in system_of(request):
            return Raw(503)
        return add_next_category(request)

    repo = set_up(empty_repo, runner=None)
    service.script = down_for_candidates
    assert suite(repo, "run", "--tag", "t").code == 1
    assert [(row["status"], row["score"]) for row in repo.rows()[1:]] == [("crash", "")] * 3

    service.script = add_next_category
    assert suite(repo, "run", "--tag", "t", "--json").json["score"] == 100

    service.script = lambda request: Raw(503)
    assert suite(repo, "assess").code == 1


def test_an_empty_reply_fails_its_case(empty_repo, service):
    repo = set_up(empty_repo, runner=None)
    service.script = lambda request: "" if "r0x" in request.prompt else "ok"
    failing = [case_id for case_id, case in assessed(repo).items() if not case["passed"]]
    assert failing == ["red-0"]


def test_the_budget_covers_the_verdict(empty_repo, service):
    repo = set_up(empty_repo, each=6, runner=None)
    service.script = add_next_category
    result = suite(repo, "run", "--tag", "t", "--max-calls", 60, "--candidates", 1, "--json")
    assert result.code == 0
    assert result.json["stop_reason"] == "max-calls"
    assert result.json["keeps"]
    assert len(service.requests) <= 60


def test_losers_are_remembered_and_a_flat_climb_asks_for_structure(empty_repo, service):
    repo = set_up(empty_repo, prompt="Know red.\n")
    service.script = lambda request: proposal(("red", "green" + "!" * len(service.requests)))
    assert suite(repo, "run", "--tag", "t", "--max-iterations", 4).code == 0
    assert repo.statuses() == ["baseline"] + ["discard"] * 4

    prompts = [request.prompt for request in service.requests]
    assert "Fixed ['green-0', 'green-1'] and broke ['red-0', 'red-1']" in prompts[1]
    assert "+Know green!." in prompts[1]
    assert ["structural change" in prompt for prompt in prompts] == [False, False, False, True]


def test_assertions_passed_lift_a_climb_from_zero(empty_repo):
    assertions = 'ASSERTIONS = [lambda out: False, lambda out: out == "ok"]'
    repo = set_up(empty_repo, assertions=assertions)
    outcome = attempt(repo, "Be kind.\n", "Know red.\n", "Know red and blue.\n").json
    assert (outcome["keeps"], outcome["score"], outcome["verdict"]) == (1, 0, "no-reliable-gain")
    assert repo.git("show", "improve/t:prompt.txt") == "Know red and blue."


def test_try_keeps_one_more_case_with_no_model(empty_repo, runs_log):
    repo = set_up(empty_repo, prompt="Know red and green.\r\n")
    assert attempt(repo, "Know red, green.\n").json["keeps"] == 0
    assert len(runs_log.read_text().split()) == 6 + 2  # the baseline, then its two failures
    dropped = repo.rows()[1]
    assert (dropped["status"], dropped["score"]) == ("discard", "")

    pasted = "Know red and green. Question b1x goes here, fixblue-1\n"
    result = attempt(repo, pasted, "Know red and green. fixblue-0\n")
    assert result.json["verdict"] == "improved"
    assert result.json["score"] == 83.33
    assert result.json["calls"] == 0
    assert "refused; pastes the input of case 'blue-1'" in result.err
    assert repo.git("show", "improve/t:prompt.txt", binary=True).endswith(b"fixblue-0\r\n")


def test_try_sets_its_limits_by_its_variants(empty_repo, service):
    repo = set_up(empty_repo, runner=None)
    service.script = add_next_category
    flags = ["--max-iterations", 1]
    assert "if all 2 iterations run" in attempt(repo, "Be kind.\n", flags=flags).err
    result = attempt(repo, "Be nice.\n", "Know red.\n", flags=flags)
    assert "if all 3 iterations run" in result.err
    assert result.json["keeps"] == 1


def test_the_core_guards_and_the_check_apply(empty_repo):
    repo = set_up(empty_repo, prompt="Greet {name}.\n")
    flags = ["--check", "test -f .autoresearch/config.json && ! grep -q blue prompt.txt"]
    result = attempt(repo, "Know red.\n", "Greet {name}. Know blue.\n", flags=flags)
    assert result.json["keeps"] == 0
    assert "template variable" in result.err
    assert "fails --check" in result.err


def test_a_run_refuses_to_resume_on_other_assertions(empty_repo):
    repo = set_up(empty_repo)
    attempt(repo, "Be kind.\n")
    repo.write(".autoresearch/assertions.py", "ASSERTIONS = [bool]")
    assert "the assertions changed" in attempt(repo, "Know red.\n").err


UNRULY_RUNNER = """\
printf '%s\\n' "$AUTORESEARCH_TEST_INPUT"
echo scribble > "$AUTORESEARCH_ARTIFACT"
case $AUTORESEARCH_TEST_ID in
  exit) exit 3;;
  hang) (sleep 1.5; touch "$RUNS") & wait;;
  flood) yes;;
  key) echo "$OPENAI_API_KEY";;
esac
"""


def test_a_runner_gets_any_text_as_text_and_fails_by_status_time_or_flood(
    empty_repo, monkeypatch, runs_log
):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-the-users-own")
    repo = set_up(empty_repo, assertions="ASSERTIONS = [lambda out, case: out == case['input']]")
    odd = "../$(touch hit) `x`\n'\"é"
    ids = [odd, "exit", "hang", "flood", "key"]
    repo.write("cases.json", json.dumps([{"id": case_id, "input": odd} for case_id in ids]))
    repo.write("run.sh", UNRULY_RUNNER)

    found = assessed(repo, "--cases", "cases.json", "--timeout", 1, "--parallel")
    assert [case_id for case_id in found if found[case_id]["passed"]] == [odd]
    assert found["exit"]["note"] == "the runner exited with status 3"
    assert found["hang"]["note"] == "the runner timed out after 1 s"
    assert found["flood"]["note"] == "the runner printed more than 1 MB"
    assert found["key"]["output"].endswith("[OPENAI_API_KEY]")
    assert Path("prompt.txt").read_text() == "Be helpful.\n"
    time.sleep(0.8)
    assert not runs_log.exists(), "the runner's child outlived it"


def test_a_runner_finds_ignored_files_and_imports_the_candidate(empty_repo, monkeypatch):
    monkeypatch.setattr("improve.store.scratch.COPY_FILES", 3)
    repo = set_up(empty_repo)
    repo.write(".gitignore", ".autoresearch\n.env\n.venv\nnode_modules\nbig\nsmall\ntarget\n")
    for name in (".env", "small/x", "node_modules/m", "untracked"):
        repo.write(name, "kept")
    for n in range(4):
        repo.write(f"big/{n}", "")
    repo.write("target/CACHEDIR.TAG", "kept")
    repo.write(".venv/pyvenv.cfg", "kept")
    repo.write(".venv/lib/python3/site-packages/editable.pth", f"{repo.path}/src\n")
    repo.write("src/answer.py", "print('no')\n")
    Path("small/link").symlink_to("../src/answer.py")
    repo.write("one.csv", "input\nx\n")
    script = f"""
        set -e
        cat .env small/x node_modules/m big/0 untracked >&2
        test ! -e target
        cmp small/link src/answer.py
        echo changed > small/x
        {shlex.quote(sys.executable)} -S -c 'import answer'
    """

    flags = ["--artifact", "src/answer.py", "--cases", "one.csv", "--runner", script]
    result = attempt(repo, "print('ok')\n", flags=flags)
    assert result.json["verdict"] == "improved"
    assert result.err.count("big is too large to copy") == 1
    assert Path("small/x").read_text() == "kept"


def test_a_metric_keeps_only_a_checked_finite_gain(empty_repo, service):
    repo = empty_repo
    repo.write("job.sh", "echo took 50\n")
    by_iteration = [["nan", "1; exit 1", "2; sleep 9"], ["3 # wrong", "60", "40"]]
    service.script = lambda request: proposal(*[("50", new) for new in by_iteration.pop(0)])
    metric = ["--artifact", "job.sh", "--metric", "sh job.sh", "--json"]
    flags = ["--minimize", "--check", "! grep -q wrong job.sh", "--timeout", 1]

    outcome = suite(repo, "run", "--tag", "t", "--max-iterations", 2, *metric, *flags).json
    assert (outcome["verdict"], outcome["baseline"], outcome["score"]) == ("improved", 50, 40)
    assert repo.statuses() == ["baseline", "discard", "keep"]
    assert repo.rows()[0]["better"] == "lower"
    for fault in ("printed nan", "status 1", "timed out"):
        assert fault in service.requests[1].prompt
    assert suite(repo, "assess", *metric).json["score"] == 50


@pytest.mark.parametrize("way_in", ["--force", "--review"])
def test_a_metrics_unchecked_result_waits_for_the_author(empty_repo, monkeypatch, way_in):
    repo = empty_repo
    job = repo.write("job.sh", "echo 50\n")
    repo.commit()
    flags = ["--artifact", "job.sh", "--metric", "sh job.sh", "--minimize", "--apply"]
    assert "Not applied: no --check" in attempt(repo, "echo 0\n", flags=flags).err
    assert repo.run("--tag", "t", "--apply").code == 1
    assert job.read_text() == "echo 50\n"

    monkeypatch.setattr("sys.stdin", io.StringIO("k\n"))
    repo.run("--tag", "t", "--apply", way_in)
    assert job.read_text() == "echo 0\n"


def test_a_report_says_that_the_author_changed_the_result(empty_repo, monkeypatch):
    repo = set_up(empty_repo)
    attempt(repo, "Know red.\n")
    attempt(repo, "Know red.\n\nKnow green.\n")
    monkeypatch.setattr("sys.stdin", io.StringIO("k\nd\n"))
    repo.run("--tag", "t", "--review")
    assert "Verdict: you approved this result" in suite(repo, "report", "--tag", "t").out


def test_the_page_shows_each_output_as_text_with_regressions_first(empty_repo):
    runner = "sh run.sh; echo '</pre><script>$x'"
    passes = 'ASSERTIONS = [lambda out: out.startswith("ok")]'
    repo = set_up(empty_repo, each=6, prompt="Know blue.\n", runner=runner, assertions=passes)
    attempt(repo, "Know red and green.\n")
    page = Path("results/t.html").read_text()
    held_out, climbed = page.split("<h2>Held-out cases")[1].split("<h2>Cases that were climbed")
    for group, each in ((held_out, 2), (climbed, 4)):
        changes = re.findall(r"<b>(\w+)</b> ([a-z]+)-", group)
        assert changes == [("worse", "blue")] * each + [
            ("better", kind) for kind in ("red", "green") for _ in range(each)
        ]
    assert "Before: passes</h3><pre>ok\n&lt;/pre&gt;&lt;script&gt;$x</pre>" in held_out

    repo.run("--tag", "t", "--drop", 1)  # so the outputs are no longer the result's
    assert "Held-out cases" not in Path("results/t.html").read_text()


def test_accented_cases_reach_a_runner_in_an_ascii_locale(empty_repo):
    wanted = 'ASSERTIONS = [lambda out: out == "né señal 猫"]'
    runner = 'echo "$AUTORESEARCH_TEST_ID $AUTORESEARCH_TEST_INPUT"'
    repo = set_up(empty_repo, assertions=wanted, runner=runner)
    repo.write(".autoresearch/test_cases.jsonl", '{"id": "né", "input": "señal 猫"}')
    ascii_locale = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    env = {**os.environ, **ascii_locale, "PYTHONPATH": str(ROOT)}

    def ask(*args):
        command = [sys.executable, "-m", "improve_suite", *args, "--json"]
        return json.loads(subprocess.check_output(command, env=env))

    assert ask("assess")["score"] == 100
    repo.write("prompté.txt", "You are a guide.")
    assert len(ask("find")["targets"]) == 3
    repo.write(".autoresearch/config.json", '{"artifact": "prompt.txt"}')
    assert ask("assess", "--metric", "echo durée: 3 x: 4", "--metric-name", "durée")["score"] == 3


@pytest.mark.parametrize(
    ("flags", "stop_reason"), [([], "max-iterations"), (["--threshold", 90], "threshold")]
)
def test_a_metric_stops_only_at_a_threshold_that_was_typed(empty_repo, service, flags, stop_reason):
    empty_repo.write("job.sh", "echo 95\n")
    service.script = lambda request: proposal(("95", "94"))
    metric = ["--artifact", "job.sh", "--metric", "sh job.sh", "--maximize"]
    result = suite(
        empty_repo, "run", "--tag", "t", "--max-iterations", 1, "--json", *metric, *flags
    )
    assert result.json["stop_reason"] == stop_reason


def test_compare_names_the_cases_that_changed(empty_repo):
    repo = set_up(empty_repo, prompt="Know red.\n")
    repo.write("other.txt", "Know green, blue and fixred-0.\n")
    found = suite(repo, "compare", "other.txt", "--json").json
    assert found["better"] is True
    assert len(found["fixed"]) == 4
    assert found["broken"] == ["red-1"]

    backwards = suite(repo, "compare", "other.txt", "prompt.txt")
    assert "prompt.txt is not reliably better" in backwards.out
    assert repo.git("branch", "--list", "improve/*") == ""


def test_init_gives_a_project_that_runs_and_overwrites_nothing(empty_repo, service):
    service.script = lambda request: "Paris"
    empty_repo.write("prompt.txt", "Mine.\n")
    assert "Kept prompt.txt" in suite(empty_repo, "init").out
    assert Path("prompt.txt").read_text() == "Mine.\n"
    assert suite(empty_repo, "assess", "--json").json["score"] == 33.33
    assert "Wrote" not in suite(empty_repo, "init").out


def test_init_puts_a_second_artifact_in_the_config(empty_repo):
    config = empty_repo.write(".autoresearch/config.json", '{"artifact": "a.txt", "model": "m"}')
    empty_repo.write("b.txt", "Mine.\n")
    assert "now b.txt, and was a.txt" in suite(empty_repo, "init", "--artifact", "b.txt").out
    assert json.loads(config.read_text()) == {"artifact": "b.txt", "model": "m"}


def test_a_draft_runs_is_marked_and_keeps_a_models_words_as_text(empty_repo, service):
    def case(ticket, expected=""):
        return {"category": "c", "ticket": ticket, "input": "", "expected": expected}

    def assertion(name, kind, *values):
        return {"name": name, "description": '"""\nexit()\\', "kind": kind, "values": values}

    drafted = {
        "cases": [case("a", "bug"), case("b", "debug"), case("c"), case("c"), case(" ")],
        "assertions": [
            assertion("len", "max_words", "2"),
            assertion("len", "avoids", '"); exit("'),
            assertion("class", "is_one_of", "Bug", "Idea"),
            assertion("1 + 1", "contains", "bug"),
            assertion("json", "is_json"),
        ],
    }
    service.script = lambda request: drafted if request.schema else "Bug."
    empty_repo.write("prompt.txt", "Sort this: {{ticket}}\n")
    suite(empty_repo, "init")  # its starter files give way
    assert suite(empty_repo, "init", "--draft", "--goal", "one word").code == 0
    assert "goal: one word" in service.requests[0].prompt
    assert Path(".autoresearch/test_cases.jsonl").read_text().count("the model writer") == 3
    passes = [list(case["assertions"].values()) for case in assessed(empty_repo).values()]
    assert passes == [[right, True, True, True, True, False] for right in (True, False, True)]

    asked = len(service.requests)
    assert "would replace" in suite(empty_repo, "init", "--draft").err
    assert len(service.requests) == asked


def test_an_empty_proposal_means_that_nothing_is_left(empty_repo, service):
    service.script = lambda request: proposal()
    result = suite(set_up(empty_repo), "run", "--tag", "t", "--json")
    assert (result.code, result.json["stop_reason"], result.json["calls"]) == (0, "exhausted", 1)
    assert empty_repo.statuses() == ["baseline"]


def test_find_lists_prompts_and_configs_with_commands_that_run(empty_repo):
    worth_climbing = {
        "it's a bot.md": "You are a travel agent.",
        "prompts/summary.txt": "Summarise.",
        "app.py": '\nSYSTEM = "You are a tutor."',
        "rag.yaml": "top_k: 4",
    }
    others = {
        "README.md": "You are a reader.",
        "notes.txt": "Milk.",
        "ignored/prompt.txt": "x",
        ".gitignore": "ignored",
        "prompt.md": "\0\1\2",
        "package.json": '{"name": "x"}',
    }
    for name, text in (worth_climbing | others).items():
        empty_repo.write(name, text)
    targets = suite(empty_repo, "find", "--json").json["targets"]
    assert [target["path"] for target in targets] == list(worth_climbing)

    _, *arguments = shlex.split(targets[0]["command"])
    assert suite(empty_repo, *arguments).code == 0
    listing = suite(empty_repo, "find").out
    assert listing.startswith(".autoresearch/config.json: a project that is set up")


def test_find_outside_a_repository_gives_the_remedy(empty_repo, monkeypatch, tmp_path):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    result = suite(empty_repo, "find", "..")
    assert result.code == 2
    assert "Run this in a git repository" in result.err


def test_clean_asks_and_spares_what_it_was_not_told_to_remove(empty_repo, monkeypatch):
    repo = set_up(empty_repo)
    attempt(repo, "Be kind.\n")
    repo.write("results/other.tsv", "another command's log")

    monkeypatch.setattr(sys, "stdin", io.StringIO("\n"))
    assert "results/t.tsv" in suite(repo, "clean").out
    assert Path("results/t.tsv").exists()

    with improve.Run(improve.Settings("t")):
        assert suite(repo, "clean", "--yes").code == 2

    monkeypatch.setattr(sys, "stdin", io.StringIO("y\n"))
    suite(repo, "clean")
    assert sorted(os.listdir("results")) == [".gitignore", "other.tsv"]
    assert len(os.listdir(".autoresearch")) == 3
    assert repo.git("branch", "--list", "improve/t")

    attempt(repo, "Be kind.\n", flags=["--restart"])
    suite(repo, "clean", "--tag", "t", "--branches", "--inputs", "--yes")
    assert repo.git("branch", "--list", "improve/*") == "improve/t-old1"
    assert not os.listdir(".autoresearch")


def test_clean_removes_no_file_where_a_branch_cannot_go(empty_repo):
    repo = set_up(empty_repo)
    attempt(repo, "Be kind.\n")
    repo.git("switch", "-q", "improve/t")
    result = suite(repo, "clean", "--branches", "--yes")
    assert result.code == 1
    assert "Could not remove improve/t" in result.err
    assert Path("results/t.tsv").exists()


@pytest.mark.parametrize(
    ("args", "said"),
    [
        ("run", "--tag is missing"),
        ("run --tag t --metric true", "needs a direction"),
        ("run --tag t --minimize", "go with --metric"),
        ("run --tag t --artifact .autoresearch/assertions.py", "never edited"),
        ("run --tag t --cases none.csv", "none.csv does not exist"),
        ("run --tag t --holdout 30", "share from 0 to 0.9"),
        ("run --tag t --runner no-such-program", "status 127"),
        ("try none.txt --tag t", "none.txt does not exist"),
        ("report --tag none", "no run named"),
        ("", "COMMAND"),
    ],
)
def test_bad_input_gets_one_line_and_costs_nothing(empty_repo, service, args, said):
    result = suite(set_up(empty_repo), *args.split())
    assert result.code == 2
    assert result.err.count("\n") == 1
    assert said in result.err
    assert not service.requests
    assert not empty_repo.git("branch", "--list", "improve/*")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{\n"a": 1,\n}', "line "),
        ("[]", "no JSON object"),
        ('{"parallel": "no"}', "true or false"),
    ],
)
def test_a_bad_config_is_named(empty_repo, text, said):
    empty_repo.write(".autoresearch/config.json", text)
    assert said in suite(empty_repo, "assess").err


def test_what_would_be_measured_wrongly_is_refused(empty_repo, service):
    repo = set_up(empty_repo, assertions="ASSERTIONS = [lambda out: 0.01]")
    assert "returned 0.01, which is neither a pass nor a failure" in suite(repo, "assess").err

    set_up(repo, prompt="{% if input %}Answer.{% endif %}\n", runner="")
    result = suite(repo, "assess")
    assert result.code == 2 and "template logic {% if input %}" in result.err
    assert not service.requests
