"""The ordinary jobs of prompt work, each from the command to the verdict."""

import json
import socket
import threading
from pathlib import Path

import pytest
from standin import proposal
from suite_kit import assessed, attempt, set_up, suite, system_of

from improve_suite.grading import calling

CITIES = ["Lima", "Oslo", "Cairo", "Quito", "Hanoi", "Accra"]


@pytest.fixture(autouse=True)
def quick(tmp_path, monkeypatch):
    monkeypatch.setenv("RUNS", str(tmp_path / "runs"))
    monkeypatch.setattr(calling, "WAITS", (0, 0))


def project(repo, prompts, cases, assertions, **config):
    """A project whose prompts a model answers. `prompts` are by file name."""
    for name, text in prompts.items():
        repo.write(name, text)
    repo.write(".autoresearch/config.json", json.dumps({"artifact": list(prompts), **config}))
    repo.write(".autoresearch/test_cases.jsonl", json.dumps(cases))
    repo.write(".autoresearch/assertions.py", assertions)
    repo.commit()
    return repo


def climb(repo, *flags):
    return suite(repo, "run", "--tag", "t", "--max-iterations", 1, "--json", *flags)


def city_cases():
    return [{"city": city, "expected": city.upper()} for city in CITIES]


IS_EXPECTED = "ASSERTIONS = [lambda out, case: out == case['expected']]"


def answers(service):
    return [request for request in service.requests if not request.schema]


def test_a_template_is_filled_and_may_not_take_in_the_answer(empty_repo, service):
    def script(request):
        if request.kind == "proposal":
            return proposal(("Say", "Say {{expected}} for"), ("Say", "Shout"))
        verb, city, _ = request.prompt.split(" ", 2)
        return city.upper() if verb == "Shout" else city

    service.script = script
    prompt = "Say {{ city }} {{tone}}"
    result = climb(project(empty_repo, {"p.txt": prompt}, city_cases(), IS_EXPECTED))
    assert result.json["verdict"] == "improved"
    assert "no case has a field for {{tone}}" in result.err
    assert "brings in the case's field {{expected}}" in result.err
    sent = [request.body["messages"] for request in answers(service)]
    assert [{"role": "user", "content": "Say Lima {{tone}}"}] in sent
    assert "city: " in service.asked("proposal")[0].prompt


def test_a_chat_is_sent_with_its_settings_and_stays_a_chat(empty_repo, service):
    def script(request):
        if request.kind == "proposal":
            return proposal(("role: user", "role: guest"), ("Echo.", "Echo loudly."))
        return request.prompt.upper() if "loudly" in system_of(request) else request.prompt

    service.script = script
    chat = "- role: system\n  content: Echo.\n- role: user\n  content: '{{city}}'\n"
    request = {"temperature": 1, "response_format": {"type": "json_object"}}
    repo = project(empty_repo, {"p.yaml": chat}, city_cases(), IS_EXPECTED, request=request)
    result = climb(repo, "--request", "temperature=0")
    assert result.json["verdict"] == "improved"
    assert "the role of message 2" in result.err
    for sent in answers(service):
        assert (sent.body["temperature"], sent.body["response_format"]) == (
            0,
            {"type": "json_object"},
        )
        assert [message["role"] for message in sent.body["messages"]] == ["system", "user"]
    assert "temperature" not in service.asked("proposal")[0].body
    assert "the runner or model changed" in climb(repo).err


def test_a_baseline_on_which_every_assertion_raises_is_zero(empty_repo, service):
    def script(request):
        if request.kind == "proposal":
            return proposal(("Answer.", "Answer in JSON."))
        return "[1]" if "JSON" in system_of(request) else "It is one."

    service.script = script
    cases = [{"input": city, "expected": [1]} for city in CITIES]
    assertions = "import json\nASSERTIONS = [lambda out, c: json.loads(out) == c['expected']]"
    outcome = climb(project(empty_repo, {"p.txt": "Answer."}, cases, assertions)).json
    assert (outcome["baseline"], outcome["score"], outcome["verdict"]) == (0, 100, "improved")


SCORED = '''
def coverage(output):
    """Cover all four points."""
    print("A stray line, which must not spoil the JSON.")
    return len(output) / 4, f"covers only {len(output)} of the points"

ASSERTIONS = [lambda out: ("!" not in out, "shouts")]
SCORERS = [coverage]
'''


def test_scorers_give_partial_credit_and_feedback(empty_repo, service):
    def script(request):
        if request.kind == "proposal":
            return proposal(("Brief.", "Full."))
        if request.prompt == "case 0":
            return "!!!!"
        return "abc" if "Full" in system_of(request) else "a"

    service.script = script
    cases = [{"input": f"case {n}"} for n in range(18)]
    repo = project(empty_repo, {"p.txt": "Brief."}, cases, SCORED)
    found = assessed(repo)
    assert (found["2"]["credit"], found["2"]["scores"]) == (0.25, {"coverage": 0.25})
    assert (found["1"]["credit"], found["1"]["reasons"]) == (0, ["lambda: shouts"])

    result = climb(repo, "--seed", 1)
    assert result.json["verdict"] == "improved"
    assert "on 6 held-out cases: 25% -> 75%" in result.err
    shown = service.asked("proposal")[0].prompt
    assert "covers only 1 of the points" in shown
    assert "lambda: shouts" in shown


def test_a_scorer_out_of_range_stops_the_run(empty_repo):
    result = suite(set_up(empty_repo, assertions="SCORERS = [lambda out: 7]"), "assess")
    assert result.code == 2
    assert "returned 7, which is no score" in result.err


RUBRICS = """
from improve_suite import rubric
ASSERTIONS = [rubric("Is polite about {{input}}.", name="polite")]
SCORERS = [rubric("Is warm.")]
"""


def test_the_evaluator_grades_rubrics_in_parallel_and_within_the_budget(empty_repo, service):
    two_at_once = threading.Barrier(2, timeout=30)
    first_two = iter(range(2))

    def script(request):
        if request.kind == "proposal":
            return proposal(("Be.", "Be kind."))
        if not request.schema:
            return "please" if "kind" in system_of(request) else "no"
        if next(first_two, None) is not None:
            two_at_once.wait()
        return {"reason": "too curt", "pass": "please" in request.prompt, "score": 0.8}

    service.script = script
    cases = [{"input": city} for city in CITIES]
    repo = project(
        empty_repo, {"p.txt": "Be."}, cases, RUBRICS, model="openai:task", parallel=False
    )
    flags = ["--evaluator", "openai:grader", "--candidates", 1]
    short = climb(repo, *flags, "--max-calls", 60).json
    assert (short["stop_reason"], short["calls"]) == ("max-calls", 6 * 3)

    outcome = climb(repo, *flags).json
    assert (outcome["score"], outcome["verdict"]) == (80, "improved")
    assert short["calls"] + outcome["calls"] == len(service.requests)
    graded = [request for request in service.asked("other") if request.schema]
    assert {request.body["model"] for request in graded} == {"grader"}
    assert {request.body["model"] for request in answers(service)} == {"task"}
    assert any("Is polite about Lima." in request.prompt for request in graded)
    assert "polite: too curt" in service.asked("proposal")[0].prompt


def test_a_pipeline_climbs_each_of_its_prompts(empty_repo, service):
    def script(request):
        if request.kind == "proposal":
            path, find = ("a.txt", "Say") if "Cut." in request.prompt else ("z.txt", "Find.")
            edit = {"path": path, "find": find, "replace": {"Find.": "Cut.", "Say": "Shout"}[find]}
            return {"candidates": [{"description": f"mend {path}", "edits": [edit]}]}
        if len(request.body["messages"]) == 2:
            return request.prompt.split()[-1] if "Cut" in system_of(request) else request.prompt
        verb, rest = request.prompt.split(" ", 1)
        return rest.upper() if verb == "Shout" else rest

    service.script = script
    cases = [{"input": f"go to {city}"} for city in CITIES]
    scorers = "SCORERS = [lambda out: ' ' not in out, str.isupper]"
    repo = project(empty_repo, {"a.txt": "Say {{previous}}", "z.txt": "Find."}, cases, scorers)
    flags = ["--artifact", "z.txt", "--artifact", "a.txt", "--artifact", "./z.txt"]
    assert climb(repo, *flags).json["score"] == 50
    assert "<reply-to-prompt-1>\ngo to" in service.asked("proposal")[0].prompt

    outcome = climb(repo, *flags, "--max-iterations", 2, "--apply").json
    assert (outcome["keeps"], outcome["score"], outcome["verdict"]) == (2, 100, "improved")
    assert Path("z.txt").read_text() == "Cut."
    assert Path("a.txt").read_text() == "Shout {{previous}}"


def test_a_variant_of_several_artifacts_goes_by_its_name(empty_repo):
    repo = set_up(empty_repo, each=1, artifact=["other.txt", "prompt.txt"])
    repo.write("other.txt", "Unread.\n")
    assert "Cannot tell which of other.txt, prompt.txt" in attempt(repo, "Know red.\n").err
    repo.write("../v/prompt.txt", "Know red.\n")
    assert suite(repo, "compare", "../v/prompt.txt", "--json").json["fixed"] == ["red-0"]
    assert suite(repo, "try", "../v", "--tag", "t", "--json").json["keeps"] == 1


def test_worked_examples_may_quote_climbed_cases_only(empty_repo):
    repo = set_up(empty_repo, each=5)
    held_out = {case_id: case["held_out"] for case_id, case in assessed(repo).items()}
    examples = {
        is_held: f"Know red, as in: question {case_id[0]}{case_id[-1]}x goes here\n"
        for case_id, is_held in held_out.items()
    }
    assert "pastes the input of case" in attempt(repo, examples[False]).err
    result = attempt(repo, examples[True], examples[False], flags=["--worked-examples"])
    assert "variant0.txt: refused; pastes the input of a case" in result.err
    assert "variant1.txt: kept" in result.err
    none_held = attempt(repo, examples[False], flags=["--worked-examples", "--holdout", 0])
    assert "Worked examples need held-out cases" in none_held.err


ASKS_A_SERVICE = """
import os, socket

def is_approved(output):
    if output == "ok" and not os.path.exists("../up"):
        socket.create_connection(("127.0.0.1", {port}))
    return output == "ok"

ASSERTIONS = [is_approved]
"""


def test_a_winner_whose_assertion_could_not_judge_is_tried_again(empty_repo, service):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        assertions = ASKS_A_SERVICE.format(port=refusing.getsockname()[1])
        repo = set_up(empty_repo, each=1, assertions=assertions)
        service.script = lambda request: proposal(("helpful", "red"))
        assert "is_approved could not judge (ConnectionRefusedError" in climb(repo).err
    assert repo.statuses() == ["baseline", "crash"]
    repo.write("../up", "")
    assert climb(repo, "--max-iterations", 2).json["keeps"] == 1
    assert len(service.requests) == 1


@pytest.mark.parametrize("flag", ["--parallel", "--no-parallel"])
@pytest.mark.parametrize(
    ("body", "said"),
    [("time.sleep(5)", "longer than its timeout"), ("raise Unjudged('no quota')", "no quota")],
)
def test_an_assertion_that_cannot_judge_gives_no_score(empty_repo, service, flag, body, said):
    service.script = lambda request: "ok"
    source = f"import time\nfrom improve import Unjudged\ndef f(out): {body}\nASSERTIONS = [f]"
    repo = set_up(empty_repo, each=1, runner=None, assertions=source)
    result = suite(repo, "assess", "--timeout", 0.1, flag)
    assert result.code == 1
    assert said in result.err


TRADE_OFF = """
def is_right(output, case):
    return output == "no" or case["id"] != "red-0"

ASSERTIONS = [is_right, lambda out: out == "ok"]
"""


def test_the_summary_names_what_got_worse_and_the_commit_warns_and_holds_no_token(empty_repo):
    repo = set_up(empty_repo, prompt="Do not guess.\n", assertions=TRADE_OFF)
    runner = "TOKEN=hunter2 sh run.sh"
    result = attempt(repo, "Do guess red, green, blue.\n", flags=["--runner", runner])
    assert result.json["verdict"] == "improved"
    assert "Warning: the result is worse on is_right (6/6 100% -> 5/6 83%)" in result.err
    log = repo.git("log", "improve/t")
    assert "Warning: it drops a negation" in log
    assert "hunter2" not in log


def test_a_report_escapes_a_models_html(empty_repo, service):
    repo = set_up(empty_repo, each=1)
    edits = [{"find": "helpful", "replace": "kind"}]
    description = "<img src=x> | [a](b)"
    service.script = lambda request: {"candidates": [{"description": description, "edits": edits}]}
    climb(repo)
    assert r"&lt;img src=x&gt; \| \[a](b)" in suite(repo, "report", "--tag", "t").out


def test_init_expands_the_home_folder(empty_repo, monkeypatch):
    monkeypatch.setenv("HOME", str(empty_repo.path))
    empty_repo.write("mine.txt", "Mine.\n")
    assert suite(empty_repo, "init", "--artifact", "~/mine.txt").code == 0
    assert not Path("~").exists()
    assert Path("mine.txt").read_text() == "Mine.\n"


TRAINING = 'echo >> "$RUNS"\necho "val_bpb: 1.125"\necho "depth: 8"\n'
METRIC = ["--artifact", "train.sh", "--metric", "KEY=hunter2 sh train.sh", "--minimize"]


def test_a_metric_shows_its_line_and_is_never_guessed_among_others(empty_repo, service):
    for last in ("depth: 8", "took 8 seconds"):
        empty_repo.write("train.sh", TRAINING.replace("depth: 8", last))
        refused = climb(empty_repo, *METRIC)
        assert (refused.code, service.requests) == (2, [])
        assert f"val_bpb, and last '{last}'. Choose one with --metric-name" in refused.err
    empty_repo.write("train.sh", TRAINING.replace("depth: ", ""))
    assert suite(empty_repo, "assess", *METRIC, "--json").json["score"] == 8

    empty_repo.write("train.sh", 'echo "depth: 8"\n')
    service.script = lambda request: proposal(('8"', '8 loss: 1"'))
    said = climb(empty_repo, *METRIC).err
    assert "Read from the line: depth: 8" in said
    assert "now ends with 'depth: 8 loss: 1', and not with depth" in said

    empty_repo.write("train.sh", TRAINING)

    absent = suite(empty_repo, "assess", *METRIC, "--metric-name", "loss")
    assert "no number named 'loss' on stdout, only val_bpb, depth" in absent.err


def test_an_iteration_on_a_steady_metric_takes_seven_runs(empty_repo, service, tmp_path):
    empty_repo.write("train.sh", TRAINING)
    edits = [("1.125", "1.2"), ("1.125", "1.1"), ("depth: 8", "depth: 4")]
    service.script = lambda request: proposal(*edits)
    result = climb(empty_repo, *METRIC, "--metric-name", "val_bpb", "--no-sandbox")
    assert (result.json["score"], result.json["verdict"]) == (1.1, "improved")
    baseline, iteration, verdict = 7, 7, 4
    assert len((tmp_path / "runs").read_text()) == baseline + iteration + verdict
    shown = service.asked("proposal")[0].prompt
    assert "KEY=[hidden] sh train.sh" in shown
    assert "hunter2" not in shown + empty_repo.git("log", "improve/t")

    empty_repo.write("../new.sh", TRAINING.replace("8", "4"))
    compared = suite(empty_repo, "compare", "../new.sh", *METRIC, "--metric-name=depth").out
    assert "is better than" in compared
    assert "Read from the line: depth: 4" in compared


def test_a_program_cannot_look_up_its_answers_unless_they_are_granted(empty_repo):
    cases = empty_repo.write("cases.jsonl", '{"input": "a", "expected": "ok"}\n')
    empty_repo.write("assertions.py", 'ASSERTIONS = [lambda out: out == "ok"]')
    empty_repo.write("job.sh", "grep -o ok cases.jsonl\n")
    empty_repo.commit()
    flags = ["--artifact=job.sh", "--runner=sh job.sh", "--cases=cases.jsonl"]
    flags += ["--assertions=assertions.py", "--json"]
    assert suite(empty_repo, "assess", *flags).json["score"] == 0
    assert suite(empty_repo, "assess", *flags, "--grant=read:cases.jsonl").json["score"] == 100
    assert cases.exists()
