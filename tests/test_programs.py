"""`command:CMD`, with real processes."""

import json
import re
import shlex
import shutil
import sys
import tomllib
from pathlib import Path

import pytest
from conftest import ROOT
from model_kit import SCHEMA

import improve
from improve.loop.roles import ASSISTANTS
from improve.models.replies import portable

pytestmark = pytest.mark.usefixtures("no_waiting")
SCRIPTED = f"""#!{sys.executable} -S
import json, sys
sys.path.insert(0, {str(ROOT / "tests")!r})
from standin import Request, hedge_cutter, schema_in
prompt = sys.stdin.read()
answer = hedge_cutter(Request("", {{}}, {{}}, prompt, schema_in(prompt)))
print("Loaded cached credentials.", json.dumps(answer), sep="\\n")
"""


def program(run, line):
    return run.model("evaluator", f"command:{line}")


def test_a_program_completes_a_climb_and_its_line_stays_out_of_the_record(repo):
    repo.write("a model", SCRIPTED).chmod(0o755)
    model = "command:./'a model' --key hunter2"
    result = repo.climb("--mutator", model, "--evaluator", model, "--max-iterations", 1)
    assert "Verdict: improved" in result.out
    assert "0 tokens" not in result.out
    log = repo.git("log", "improve/t")
    assert "Mutator: command:a model #" in log
    stored = "".join(path.read_text() for path in (repo.path / "results").iterdir())
    assert "hunter2" not in result.out + log + stored


def test_it_runs_in_an_empty_folder_with_the_users_environment(run, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "k")
    model = program(run, 'pwd; ls -A; touch litter; echo "$OPENAI_API_KEY"')
    for _ in range(2):
        folder, key = model.ask(["q"]).splitlines()
        assert key == "k"
        assert not Path(folder).exists()


def test_the_prompt_is_only_ever_its_input(run, repo):
    marker = repo.path / "ran"
    prompt = f"'; touch {marker}; $(touch {marker}) é 字\n" * 3000
    assert program(run, "cat").ask([prompt], system="Be brief.") == f"Be brief.\n\n{prompt}"
    assert program(run, 'echo "[$*]"').ask([prompt]) == "[]\n"  # which reads none of it
    assert not marker.exists()


def test_the_schema_comes_first_in_words(run, repo):
    seen = repo.path / "seen"
    model = program(run, f'cat > {shlex.quote(str(seen))}; echo \'{{"winner": "B"}}\'')
    assert model.ask(["shared", "Pair 1"], SCHEMA)["winner"] == "B"
    opening, rest = seen.read_text().split("\n\n", 1)
    assert json.dumps(portable(SCHEMA)) in opening
    assert rest == "shared\n\nPair 1"


def test_its_thinking_is_removed(run):
    assert program(run, "printf 'billing?</think>shipping'").ask(["q"]) == "shipping"


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("seq 999 >&2; printf '\\033[2JPlease log in' >&2; exit 3", "status 3: .* Please log in"),
        ("echo Not logged in; exit 1", "Not logged in"),
        ("no-such-assistant -p", "no-such-assistant.* not found.*Install it"),
        ("yes", "more than 1 MB"),
    ],
)
def test_a_failure_shows_its_last_words(repo, service, line, said):
    result = repo.climb("--evaluator", f"command:{line}")
    assert (result.code, result.err.count("\n")) == (1, 1)
    assert re.search(said, result.err)
    assert "\x1b" not in result.err


def test_one_that_hangs_is_ended_with_its_children(run, repo, gone):
    pid = repo.path / "pid"
    model = program(run, f"sleep 600 & echo $! > {shlex.quote(str(pid))}; wait")
    run.calls.longest_call = 1
    with pytest.raises(improve.Spent):
        model.ask(["q"])
    assert gone(int(pid.read_text()))


@pytest.mark.parametrize("name", ["command:", "command:  ", "command:llm 'open"])
def test_a_line_that_cannot_run_is_bad_input(repo, service, name):
    result = repo.climb("--mutator", name)
    assert (result.code, result.err.count("\n")) == (2, 1)


@pytest.fixture
def assistant(repo, tmp_path, monkeypatch):
    """A stand-in named `claude`, alone on the path with git. Gives the file that shows it ran."""
    folder = tmp_path / "bin"
    folder.mkdir()
    (folder / "git").symlink_to(shutil.which("git"))
    (folder / "claude").write_text(f"#!/bin/sh\n: > {tmp_path}/ran\n")
    (folder / "claude").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setenv("ANTHROPIC_API_KEY", "k")
    return tmp_path / "ran"


@pytest.mark.parametrize("has_runtime", [True, False])
def test_what_is_at_hand_is_offered_and_never_used(
    repo, assistant, monkeypatch, capsys, has_runtime
):
    monkeypatch.setattr("improve.loop.roles.has_runtime", lambda: has_runtime)
    monkeypatch.setattr("improve.embedded.model.has_runtime", lambda: has_runtime)
    if has_runtime:
        with improve.Run(improve.Settings("t"), ["draft.txt"]) as run:
            assert run.model("mutator").small and run.model("evaluator").small
            run.begin()
        out = capsys.readouterr().out
    else:
        result = repo.climb()
        assert result.code == 2
        out = result.out
    offered = [shlex.split(flags) for flags in re.findall("To use it: (.*)", out)]
    models = ["anthropic:claude-sonnet-5-6", f"command:{ASSISTANTS['claude']}"]
    assert offered == [["--mutator", model, "--evaluator", model] for model in models]
    assert not assistant.exists()


def test_nothing_is_offered_where_a_model_is_chosen(repo, service, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "k")
    assert "To use it" not in repo.climb("--max-iterations", 1).out


def test_the_manual_has_each_line_that_is_offered():
    manual = (ROOT / "docs/models.md").read_text()
    assert all(f"`{line}`" in manual for line in ASSISTANTS.values())


def test_gemini_cli_never_runs_without_its_policy(repo, run, monkeypatch):
    repo.write("bin/gemini", '#!/bin/sh\nfor last; do :; done; cat "$last"').chmod(0o755)
    monkeypatch.setenv("PATH", str(repo.path / "bin"), prepend=":")
    policy = tomllib.loads(program(run, ASSISTANTS["gemini"]).ask(["q"]))
    assert policy["rule"] == [{"toolName": "*", "decision": "deny", "priority": 999}]
    with pytest.raises(improve.InputError, match="tools on"):
        program(run, f"gemini --policy {repo.path}/missing.toml")


def test_a_failing_program_shows_no_secret(run, monkeypatch):
    monkeypatch.setenv("MISTRAL_API_KEY", "made-up-key")
    with pytest.raises(improve.Unjudged, match=r"bad \[MISTRAL_API_KEY\]"):
        program(run, "echo bad $MISTRAL_API_KEY; false").ask(["q"])
