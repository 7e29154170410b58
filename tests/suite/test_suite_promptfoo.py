"""promptfoo projects: the same results as promptfoo's own, and a name for all that is left out."""

import json
import random
import shutil
from pathlib import Path

import pytest
import yaml
from promptfoo_kit import PROJECT, RECORDED, echo, requests_to_echo
from standin import proposal
from suite_kit import assessed, suite

from improve import InputError
from improve_suite.promptfoo.config import Promptfoo

CONFIG = ["--promptfoo", "evals/promptfooconfig.yaml"]
TESTS = [{"vars": {"city": city}} for city in ("Lima", "Oslo", "Cairo", "Quito", "Hanoi", "Accra")]
SHOUTS = {"assert": [{"type": "equals", "value": "{{city | upper}}"}]}


def project(repo, prompt="Say {{city}}\n", **config):
    defaults = {
        "prompts": ["file://prompt.txt"],
        "providers": ["openai:task"],
        "defaultTest": SHOUTS,
        "tests": TESTS,
    }
    repo.write("evals/prompt.txt", prompt)
    repo.write("evals/promptfooconfig.yaml", yaml.dump(defaults | config))
    return repo


def test_each_test_gets_the_request_and_the_result_that_promptfoo_gave_it(empty_repo, service):
    shutil.copytree(PROJECT, "evals")
    service.script = echo
    recorded = json.loads(RECORDED.read_text())
    cases = assessed(empty_repo, *CONFIG).values()
    pairs = zip(cases, recorded["passed"], strict=True)
    differing = [case["output"] for case, passed in pairs if case["passed"] != passed]
    assert differing == ["BARE", "2024-01-02"], "the two that promptfoo cannot run"
    sent = {request for request in requests_to_echo(service) if "2024-01-02" not in request}
    assert sent == set(recorded["requests"])


def test_a_project_climbs_its_prompt_file(empty_repo, service):
    def script(request):
        if request.kind == "proposal":
            return proposal(("Say", "Say\n---\nShout"), ("Say", "Shout"))
        verb, city = request.prompt.split()
        return city.upper() if verb == "Shout" else city

    service.script = script
    found = suite(project(empty_repo), "find", "--json").json["targets"][0]
    result = suite(empty_repo, *found["command"].split()[1:], "--apply", "--json")
    assert result.json["verdict"] == "improved"
    assert Path("evals/prompt.txt").read_text() == "Shout {{city}}\n"
    assert "reads as a second prompt" in result.err
    assert 'wanted equals "LIMA"' in service.asked("proposal")[0].prompt
    assert {request.body["model"] for request in service.asked("other")} == {"task"}


def test_all_that_is_unsupported_is_named(empty_repo, service):
    service.script = lambda request: "LIMA"
    only_similar = {
        "assert": [{"type": "similar", "value": "x"}],
        "options": {"disableDefaultAsserts": True},
    }
    tests = [
        {**TESTS[0], "assert": [{"type": "javascript", "value": "true"}, {"type": "not-is-xml"}]},
        {**TESTS[1], **only_similar},
        {**TESTS[2], "options": {"transform": "output.trim()"}},
        {**TESTS[3], "assert": [{"type": "contains", "value": "x", "transform": "output"}]},
        {**TESTS[4], "assert": [{"type": "regex", "value": r"\p{L}"}]},
        "file://tests.csv",
        "file://make.py:tests",
        {**TESTS[5], "options": {"disableDefaultAsserts": True}},
    ]
    providers = [{"id": "openai:task", "config": {"tools": []}}, "openai:other"]
    repo = project(empty_repo, tests=tests, providers=providers, scenarios=[{}])
    repo.write("evals/tests.csv", "city,__expected\nLima,cost(0.1)\n")
    result = suite(repo, "assess", *CONFIG, "--json")
    assert [case["id"] for case in result.json["cases"]] == ["1", "4", "5", "6", "7"]
    for named in (
        "javascript (test 1)",
        "not-is-xml (test 1)",
        "similar (test 2)",
        "`options.transform` (test 3)",
        "contains with `transform` (test 4)",
        "regex with a pattern that Python cannot read",
        "cost (test 6)",
        "make.py:tests",
        "`tools`",
        "openai:other",
        "`scenarios`",
        "leaves out 2 of the tests",
        "any reply passes 1 of the tests, such as test 7",
    ):
        assert named in result.err
    suite(repo, "try", repo.write("new.txt", "Shout {{city}}"), *CONFIG, "--tag", "t")
    assert "javascript (test 1)" in suite(repo, "report", "--tag", "t").out


def test_the_line_end_that_a_program_prints_is_no_part_of_its_reply(empty_repo):
    found = assessed(project(empty_repo), *CONFIG, "--model", "command:echo LIMA")
    assert [case_id for case_id, case in found.items() if case["passed"]] == ["1"]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"prompts": ["Say {{city}}"]}, "Move the prompt into one"),
        ({"prompts": ["file://prompt.txt", "Or {{city}}"]}, "--artifact evals/prompt.txt"),
        ({"prompt": "{% if city %}Say{% endif %}"}, "only plain variables are supported"),
        ({"prompt": "- role: user\n  content: file://a.txt"}, "a message in another file"),
        ({"providers": ["bedrock:x"]}, "Give --model"),
        (
            {"providers": [{"id": "openai:x", "config": {"apiBaseUrl": "SERVER/other"}}]},
            "Set OPENAI_BASE_URL",
        ),
        ({"defaultTest": {"assert": [{"type": "bleu"}]}}, "Unsupported: bleu (6 tests)"),
        ({"defaultTest": {"assert": [{"type": "contains"}]}}, "test 1: contains needs a text"),
        ({"tests": "file://none.csv"}, "none.csv is no file"),
        ({"tests": "file://titled.csv"}, "line 2: this is a header"),
    ],
)
def test_what_cannot_be_measured_is_refused_in_one_line(empty_repo, service, change, said):
    empty_repo.write("evals/titled.csv", "Our tests,\ncity,__expected\nLima,LIMA\n")
    change = json.loads(json.dumps(change).replace("SERVER", service.url))
    result = suite(project(empty_repo, **change), "assess", *CONFIG)
    assert (result.code, result.err.count("\n")) == (2, 1)
    assert said in result.err
    assert not service.requests


def test_a_damaged_config_never_gives_a_traceback(tmp_path):
    def slots(node):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            yield node, key
            if isinstance(node[key], dict | list):
                yield from slots(node[key])

    asserts = [
        {"type": kind, "value": value, "threshold": 1, "weight": 1}
        for kind, value in [("regex", "a"), ("contains-all", ["a"]), ("is-json", {"type": "null"})]
    ]
    sound = {
        "prompts": [{"id": "file://p.txt", "config": {"seed": 1}}],
        "providers": [{"id": "openai:m", "config": {"temperature": 0}}],
        "defaultTest": {"options": {"provider": "openai:g"}, "assert": [{"type": "is-json"}]},
        "tests": [{"vars": {"a": ["b"]}, "metadata": {"category": "c"}, "assert": asserts}],
    }
    (tmp_path / "p.txt").write_text("{{a}}")
    path = tmp_path / "config.json"
    dice = random.Random(0)
    outcomes = set()
    for _ in range(400):
        config = json.loads(json.dumps(sound))
        node, key = dice.choice(list(slots(config)))
        node[key] = dice.choice([None, 3, "", "x", "file://", [], [[]], [None], {}, {"x": 1}])
        path.write_text(json.dumps(config))
        try:
            loaded = Promptfoo.load(path, None, "")
            assert loaded.load_tests(["a"], loaded.request, 1, None).cases
            outcomes.add("read")
        except InputError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}
