import io
import json
import os
import re
import shlex
import sys
import time
from pathlib import Path

import pytest
import yaml
from improve_suite import cli, workspace
from standin import Raw, proposal
from suite_kit import add_next_category, attempt, cases, set_up, suite, system_of

import improve

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    monkeypatch.setenv("RUNS", str(tmp_path / "runs"))
    return lambda: (tmp_path / "runs").read_text().split()


def assessed(repo, *flags):
    return {case["id"]: case for case in suite(repo, "assess", "--json", *flags).json["cases"]}


def test_a_prompt_climbs_and_the_mutator_never_sees_a_held_out_case(empty_repo, service):
    repo, service.script = set_up(empty_repo, each=6, runner=None), add_next_category
    held = [case for case in cases(6) if case["id"] in {i for i, c in assessed(repo).items() if c["held_out"]}]
    service.requests.clear()
    result = suite(repo, "run", "--tag", "t", "--json")
    assert (result.json["verdict"], result.json["score"], result.json["stop_reason"]) == ("improved", 100, "threshold")
    assert repo.statuses() == ["baseline", "keep", "keep", "keep"] and "on 6 held-out cases" in result.err
    assert repo.git("status", "--porcelain") == "" and "blue" in repo.git("show", "improve/t:prompt.txt")
    shown = (
        " ".join(r.prompt for r in service.asked("proposal")) + Path("results/assess.suite/failures.txt").read_text()
    )
    assert len(held) == 6 and "goes here" in shown and "<output>\nno" in shown
    assert not [case for case in held if case["id"] in shown or case["input"] in shown]
    is_held = [request.prompt in {case["input"] for case in held} for request in service.requests]
    assert is_held == sorted(is_held), "held-out cases run only at the end"
    assert "| 3 | kept | 100 |" in suite(repo, "report", "--tag", "t").out
    assert suite(repo, "run", "--tag", "t", "--apply", "--json").json["calls"] == 0
    assert "blue" in Path("prompt.txt").read_text()


def test_an_autoresearch_project_needs_only_anthropics_key(empty_repo, service, monkeypatch):
    repo, service.script = set_up(empty_repo, runner=None), add_next_category
    repo.write(".autoresearch/config.json", '\ufeff{"prompt": "prompt.txt", "model": "haiku", "cycles": [1]}')
    monkeypatch.delenv("IMPROVE_MUTATOR")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-test-anthropic")
    result = suite(repo, "run", "--tag", "t")
    assert "Too few cases to hold 5 out" in result.out and "Verdict: improved" in result.out
    assert {(r.path, r.body["model"]) for r in service.requests} == {("/v1/messages", "claude-haiku-5-5")}


def test_an_outage_is_no_failed_case_and_the_run_resumes(empty_repo, service, no_waiting):
    repo = set_up(empty_repo, runner=None)
    service.script = lambda r: Raw(503) if "Know" in system_of(r) and r.kind == "other" else add_next_category(r)
    assert suite(repo, "run", "--tag", "t").code == 1
    assert [(row["status"], row["score"]) for row in repo.rows()[1:]] == [("crash", "")] * 3
    service.script = add_next_category
    assert suite(repo, "run", "--tag", "t", "--json").json["score"] == 100
    service.script = lambda request: Raw(503)
    assert suite(repo, "assess").code == 1
    service.script = lambda request: "" if "r0x" in request.prompt else "ok"
    assert [i for i, case in assessed(repo).items() if not case["passed"]] == ["red-0"]


def test_the_budget_covers_the_verdict(empty_repo, service):
    repo, service.script = set_up(empty_repo, each=6, runner=None), add_next_category
    result = suite(repo, "run", "--tag", "t", "--max-calls", 60, "--candidates", 1, "--json")
    assert (result.code, result.json["stop_reason"]) == (0, "max-calls")
    assert result.json["keeps"] and len(service.requests) <= 60


def test_losers_are_remembered_and_a_flat_climb_asks_for_structure(empty_repo, service):
    repo = set_up(empty_repo, prompt="Know red.\n")
    service.script = lambda r: proposal(("red", "green" + "!" * len(service.requests)))
    assert suite(repo, "run", "--tag", "t", "--max-iterations", 4).code == 0
    prompts = [request.prompt for request in service.requests]
    assert repo.statuses() == ["baseline"] + ["discard"] * 4
    assert "Fixed ['green-0', 'green-1'] and broke ['red-0', 'red-1']" in prompts[1] and "+Know green!." in prompts[1]
    assert ["structural change" in prompt for prompt in prompts] == [False, False, False, True]


def test_assertions_passed_lift_a_climb_from_zero(empty_repo):
    repo = set_up(empty_repo, assertions='ASSERTIONS = [lambda out: False, lambda out: out == "ok"]')
    result = attempt(repo, "Be kind.\n", "Know red.\n", "Know red and blue.\n")
    assert (result.json["keeps"], result.json["score"], result.json["verdict"]) == (1, 0, "no-reliable-gain")
    assert repo.git("show", "improve/t:prompt.txt") == "Know red and blue."


def test_try_keeps_one_more_case_with_no_model(empty_repo, runs):
    repo = set_up(empty_repo, prompt="Know red and green.\r\n")
    assert attempt(repo, "Know red, green.\n").json["keeps"] == 0
    assert len(runs()) == 6 + 2 and (repo.rows()[1]["status"], repo.rows()[1]["score"]) == ("discard", "")
    result = attempt(repo, "Know red and green. Question b1x goes here, fixblue-1\n", "Know red and green. fixblue-0\n")
    assert (result.json["verdict"], result.json["score"], result.json["calls"]) == ("improved", 83.33, 0)
    assert "refused; pastes the input of case 'blue-1'" in result.err
    assert repo.git("show", "improve/t:prompt.txt", binary=True).endswith(b"fixblue-0\r\n")


def test_the_core_guards_and_the_check_apply(empty_repo):
    repo = set_up(empty_repo, prompt="Greet {name}.\n")
    flags = ["--check", "test -f .autoresearch/config.json && ! grep -q blue prompt.txt"]
    result = attempt(repo, "Know red.\n", "Greet {name}. Know blue.\n", flags=flags)
    assert result.json["keeps"] == 0 and "template variable" in result.err and "fails --check" in result.err


def test_a_run_refuses_to_resume_on_other_assertions(empty_repo):
    repo = set_up(empty_repo)
    attempt(repo, "Be kind.\n")
    repo.write(".autoresearch/assertions.py", "ASSERTIONS = [bool]")
    assert "the assertions changed" in attempt(repo, "Know red.\n").err


def test_a_runner_gets_any_text_as_text_and_fails_by_status_time_or_flood(empty_repo, monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-the-users-own")
    repo = set_up(empty_repo, assertions="ASSERTIONS = [lambda out, case: out == case['input']]")
    odd = "../$(touch hit) `x`\n'\"é"
    repo.write("cases.json", json.dumps([{"id": i, "input": odd} for i in (odd, "exit", "hang", "flood", "key")]))
    repo.write(
        "run.sh",
        """printf '%s\\n' "$AUTORESEARCH_TEST_INPUT"; echo scribble > "$AUTORESEARCH_ARTIFACT"
        case $AUTORESEARCH_TEST_ID in
          exit) exit 3;; hang) (sleep 1.5; touch "$RUNS") & wait;; flood) yes;; key) echo "$OPENAI_API_KEY";;
        esac""",
    )
    found = assessed(repo, "--cases", "cases.json", "--timeout", 1, "--parallel")
    assert [i for i in found if found[i]["passed"]] == [odd]
    assert [found[i]["note"][11:] for i in ("exit", "hang", "flood")] == [
        "exited with status 3", "timed out after 1 s", "printed more than 1 MB",
    ]  # fmt: skip
    assert found["key"]["output"].endswith("[OPENAI_API_KEY]") and Path("prompt.txt").read_text() == "Be helpful.\n"
    time.sleep(0.8)
    assert not (tmp_path / "runs").exists(), "the runner's child outlived it"


def test_a_runner_finds_ignored_files_and_imports_the_candidate(empty_repo, monkeypatch):
    monkeypatch.setattr(workspace, "COPY_FILES", 3)
    repo = set_up(empty_repo)
    repo.write(".gitignore", ".autoresearch\n.env\n.venv\nnode_modules\nbig\nsmall\ntarget\n")
    for name in (".env", "small/x", "node_modules/m", ".venv/pyvenv.cfg", "target/CACHEDIR.TAG", "untracked"):
        repo.write(name, "kept")
    for n in range(4):
        repo.write(f"big/{n}", "")
    repo.write(".venv/lib/python3/site-packages/editable.pth", f"{repo.path}/src\n")
    repo.write("src/answer.py", "print('no')\n")
    Path("small/link").symlink_to("../src/answer.py")
    script = f"""set -e; cat .env small/x node_modules/m big/0 untracked >&2; test ! -e target; cmp small/link src/answer.py; echo changed > small/x
        {shlex.quote(sys.executable)} -S -c 'import answer'"""
    repo.write("one.csv", "input\nx\n")
    flags = ["--artifact", "src/answer.py", "--cases", "one.csv", "--runner", script]
    result = attempt(repo, "print('ok')\n", flags=flags)
    assert result.json["verdict"] == "improved" and result.err.count("big is too large to copy") == 1
    assert Path("small/x").read_text() == "kept"


def test_a_metric_keeps_only_a_checked_finite_gain(empty_repo, service):
    repo = empty_repo
    repo.write("job.sh", "echo took 50\n")
    edits = [["nan", "1; exit 1", "2; sleep 9"], ["3 # wrong", "60", "40"]]
    service.script = lambda request: proposal(*[("50", new) for new in edits.pop(0)])
    flags = ["--metric", "sh job.sh", "--minimize", "--check", "! grep -q wrong job.sh", "--timeout", 1]
    result = suite(repo, "run", "--artifact", "job.sh", "--tag", "t", "--max-iterations", 2, "--json", *flags)
    assert (result.json["verdict"], result.json["baseline"], result.json["score"]) == ("improved", 50, 40)
    assert repo.statuses() == ["baseline", "discard", "keep"] and repo.rows()[0]["better"] == "lower"
    assert all(fault in service.requests[1].prompt for fault in ("printed nan", "status 1", "timed out"))
    assert suite(repo, "assess", "--artifact", "job.sh", "--metric", "sh job.sh", "--json").json["score"] == 50


def test_compare_names_the_cases_that_changed(empty_repo):
    repo = set_up(empty_repo, prompt="Know red.\n")
    repo.write("other.txt", "Know green, blue and fixred-0.\n")
    found = suite(repo, "compare", "other.txt", "--json").json
    assert (found["better"], len(found["fixed"]), found["broken"]) == (True, 4, ["red-1"])
    assert "prompt.txt is not reliably better" in suite(repo, "compare", "other.txt", "prompt.txt").out
    assert repo.git("branch", "--list", "improve/*") == ""


def test_init_gives_a_project_that_runs_and_overwrites_nothing(empty_repo, service):
    service.script = lambda request: "Paris"
    empty_repo.write("prompt.txt", "Mine.\n")
    assert "Kept prompt.txt" in suite(empty_repo, "init").out and Path("prompt.txt").read_text() == "Mine.\n"
    assert suite(empty_repo, "assess", "--json").json["score"] == 33.33
    assert "Wrote" not in suite(empty_repo, "init", "--runner", "true").out


def test_find_lists_prompts_and_configs_with_commands_that_run(empty_repo):
    files = {
        "it's a bot.md": "You are a travel agent.", "prompts/summary.txt": "Summarise.", "rag.yaml": "top_k: 4",
        "app.py": '\nSYSTEM = "You are a tutor."', "README.md": "You are a reader.", "notes.txt": "Milk.",
        "ignored/prompt.txt": "x", ".gitignore": "ignored", "prompt.md": "\0\1\2", "package.json": '{"name": "x"}',
    }  # fmt: skip
    for name, text in files.items():
        empty_repo.write(name, text)
    targets = suite(empty_repo, "find", "--json").json["targets"]
    assert [target["path"] for target in targets] == ["it's a bot.md", "prompts/summary.txt", "app.py", "rag.yaml"]
    assert suite(empty_repo, *shlex.split(targets[0]["command"])[1:]).code == 0
    assert suite(empty_repo, "find").out.startswith(".autoresearch/config.json: a project that is set up")


def test_clean_asks_and_spares_what_it_was_not_told_to_remove(empty_repo, monkeypatch):
    repo = set_up(empty_repo)
    attempt(repo, "Be kind.\n")
    repo.write("results/other.tsv", "another command's log")
    monkeypatch.setattr(sys, "stdin", io.StringIO("\ny\n"))
    assert "results/t.tsv" in suite(repo, "clean").out and Path("results/t.tsv").exists()
    with improve.Run(improve.Settings("t")):
        assert suite(repo, "clean", "--yes").code == 2
    suite(repo, "clean")
    assert sorted(os.listdir("results")) == [".gitignore", "other.tsv"] and len(os.listdir(".autoresearch")) == 3
    assert repo.git("branch", "--list", "improve/t")
    attempt(repo, "Be kind.\n", flags=["--restart"])
    suite(repo, "clean", "--tag", "t", "--branches", "--inputs", "--yes")
    assert repo.git("branch", "--list", "improve/*") == "improve/t-old1" and not os.listdir(".autoresearch")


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
    assert (result.code, result.err.count("\n")) == (2, 1) and said in result.err
    assert not service.requests and not empty_repo.git("branch", "--list", "improve/*")


@pytest.mark.parametrize(
    ("text", "said"), [('{\n"a": 1,\n}', "line "), ("[]", "no JSON object"), ('{"parallel": "no"}', "true or false")]
)
def test_a_bad_config_is_named(empty_repo, text, said):
    empty_repo.write(".autoresearch/config.json", text)
    assert said in suite(empty_repo, "assess").err


def test_the_plugin_is_well_formed():
    plugin, market = (json.loads((ROOT / f".claude-plugin/{n}.json").read_text()) for n in ("plugin", "marketplace"))
    assert plugin["version"] == improve.__version__ and market["owner"]["name"]
    assert [(entry["name"], entry["source"]) for entry in market["plugins"]] == [(plugin["name"], "./")]
    front = yaml.safe_load((ROOT / "skills/improve-suite/SKILL.md").read_text().split("---")[1])
    assert front["name"] == "improve-suite" and re.fullmatch(r"[^<>]{1,1024}", front["description"])


@pytest.mark.parametrize("page", ["skills/improve-suite/SKILL.md", "docs/suite.md"])
def test_the_documented_commands_parse(page):
    text = (ROOT / page).read_text().replace("\\\n", "")
    commands = re.findall(r"(?m)(?:`|^(?:\$ )?)improve-suite ([a-z]+\b[^`\n#]*)", text)
    assert len(commands) > 5
    for command in commands:
        assert cli.build().parse_args(shlex.split(command)).command
