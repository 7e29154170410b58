"""Climbs under the real promptfoo, which must be on PATH. The models are scripted, on loopback.

promptfoo calls its maker even with telemetry off, so run this through .ci/suite, which gives it
no network.
"""

import json
import re

import pytest
import yaml
from standin import Raw, Service, proposal
from suite_kit import suite

WORDS = "ant bee cat dog eel fox gnu hen ibis jay kiwi lynx mole newt owl pig ram seal".split()  # noqa: SIM905
CONFIG = "promptfooconfig.yaml"
PROJECT = ("--promptfoo", CONFIG, "--json")


@pytest.fixture
def repo(empty_repo, service, monkeypatch):
    """`service` is the default server, and holds the mutator."""
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    service.script = answer
    return empty_repo


def answer(request):
    """As the mutator, ask for capitals. As a provider, repeat the word that is in <>."""
    if request.kind == "proposal":
        return proposal(("Repeat", "In capitals, repeat"))
    sent = " ".join(message["content"] for message in request.body["messages"])
    word = re.search("<(.*?)>", sent)[1]
    return word.upper() if "capitals" in sent else word


def listed(words=WORDS[:6]):
    tests = [
        {"vars": {"word": word}, "assert": [{"type": "equals", "value": word.upper()}]}
        for word in words
    ]
    return yaml.safe_dump({"tests": tests})


def climb(repo, *flags):
    result = suite(repo, "run", "--tag", "t", "--apply", *PROJECT, *flags)
    assert result.code == 0, result.err
    assert result.json["verdict"] == "improved", result.err
    return result.json


def test_a_string_in_the_config_climbs_with_logic_a_script_and_two_providers(repo, service):
    with Service() as first, Service() as second:
        first.script = second.script = answer
        config = f"""\
# My project
prompts:
  - label: main
    raw: |   # the one that matters
      Repeat <{{{{word}}}}>.
      {{% if word | length > 3 %}}It is long.{{% endif %}}
  - {{label: other, raw: "Ignore <{{{{word}}}}>."}}
providers:
  - id: openai:chat:elsewhere
    prompts: [other]
  - id: openai:chat:one
    env: {{OPENAI_BASE_URL: "{first.url}/v1"}}
  - id: openai:chat:two
    config: {{apiBaseUrl: "{second.url}/v1"}}
defaultTest:
  assert:
    - {{type: javascript, metric: loud, value: "output === output.toUpperCase()"}}
{listed(WORDS)}"""
        file = repo.write(CONFIG, config)
        several = suite(repo, "assess", *PROJECT)
        assert several.code == 2
        assert f"1. main in {CONFIG}; 2. other in {CONFIG}" in several.err
        outcome = climb(repo, "--prompt", "main")

    assert file.read_text() == config.replace("Repeat", "In capitals, repeat")
    # Requests go only where the config sends them, and each is counted.
    assert [request.body["model"] for request in service.requests] == ["writer"]
    assert {request.body["model"] for request in first.requests} == {"one"}
    assert {request.body["model"] for request in second.requests} == {"two"}
    assert outcome["calls"] == 1 + len(first.requests) + len(second.requests)
    assert not any("Ignore" in request.prompt for request in first.requests)
    assert any("<ibis>.\nIt is long." in request.prompt for request in first.requests)

    # The baseline, the candidate and the gate ran 12 cases afresh, and the verdict the other 6.
    words = [re.search("<(.*?)>", request.prompt)[1] for request in first.requests]
    assert len(words) == 4 * 12 + 2 * 6
    shown = service.requests[0]
    assert shown.document.startswith("Repeat") and "tests:" not in shown.prompt
    assert "loud (openai:chat:two)" in shown.prompt
    assert not any(re.search(rf"(?i)\b{word}\b", shown.prompt) for word in words[-12:])


CHAT = "- role: system\n  content: Repeat it.\n- role: user\n  content: <{{word}}>\n"


@pytest.mark.parametrize(
    ("name", "text", "flags"),
    [
        ("my prompts/main.md", "Repeat <{{word}}>.\n", []),
        ("chat.yaml", CHAT, []),
        ("all.txt", "Say <{{word}}>.\r\n---\r\nRepeat <{{word}}>.\r\n", ["--prompt", 2]),
    ],
)
def test_a_file_a_chat_and_one_prompt_of_several_climb(repo, service, name, text, flags):
    file = repo.write(name, text)
    repo.write(CONFIG, f"prompts: ['file://{name}']\nproviders: [openai:chat:m]\n{listed()}")
    climb(repo, *flags)
    assert file.read_bytes().decode() == text.replace("Repeat", "In capitals, repeat")
    assert not any("Say" in request.prompt for request in service.requests)


def test_a_providers_error_is_no_failed_test_and_a_transforms_is(repo, service, no_waiting):
    """Its tests come from a list of values and a scenario, and get a new id in each reading."""
    config = {
        "prompts": ["Repeat <{{word}}>."],
        "providers": ["openai:chat:m"],
        "defaultTest": {"options": {"transformVars": "({...vars, session: context.uuid})"}},
        "tests": [
            {"vars": {"word": ["ant", "bee"]}, "assert": [{"type": "equals", "value": "ant"}]},
            {"vars": {"word": "cat"}, "options": {"transform": "JSON.parse(output)"}},
            {"vars": {"word": "dog"}, "assert": [{"type": "llm-rubric", "value": "Is an animal"}]},
        ],
        "scenarios": [{"config": [{"vars": {"word": "eel"}}], "tests": [{"vars": {"n": 1}}]}],
    }
    config["defaultTest"]["options"]["provider"] = "openai:chat:grader"
    repo.write("promptfooconfig.json", json.dumps(config))
    failed_once = set()

    def unsteady(request):
        grading = request.body["model"] == "grader"
        if (grading or "<ant>" in request.prompt) and grading not in failed_once:
            failed_once.add(grading)
            return Raw(500, {"error": {"message": "down"}})
        return {"pass": True, "score": 1, "reason": "It is."} if grading else answer(request)

    service.script = unsteady
    result = suite(repo, "assess", "--promptfoo", "promptfooconfig.json", "--json")
    assert result.code == 0, result.err
    cases = result.json["cases"]
    assert [case["passed"] for case in cases] == [True, False, False, True, True]
    assert "Transform failed" in cases[2]["note"]
    assert sum("<bee>" in request.prompt for request in service.requests) == 1

    service.script = lambda request: Raw(401, {"error": {"message": "wrong key"}})
    refused = suite(repo, "assess", "--promptfoo", "promptfooconfig.json")
    assert refused.code == 1 and "401" in refused.err
