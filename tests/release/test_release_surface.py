"""Programs written against the release keep working: its names, flags, prompts and outputs stay."""

import json

import pytest
from release_kit import RELEASE, describe_flags, describe_name, request_digests
from suite_kit import set_up, suite

import improve

NAMES = json.loads((RELEASE / "names.json").read_text())
FLAGS = json.loads((RELEASE / "flags.json").read_text())
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
OUTCOME_FIELDS = "tag branch baseline score keeps verdict stop_reason calls tokens"


def assert_takes_the_same_calls(released, current):
    by_position = [parameter for parameter in released if parameter[1] in POSITIONAL]
    assert current[: len(by_position)] == by_position
    assert all(parameter in current for parameter in released)
    for name, kind, default in current:
        is_new = [name, kind, default] not in released
        assert not is_new or default is not None or kind.startswith("VAR_"), f"{name} is required"


@pytest.mark.parametrize("name", NAMES)
def test_an_exported_name_keeps_its_members_and_signatures(name):
    assert name in improve.__all__
    released = NAMES[name]
    current = describe_name(name)
    for member, parameters in released["members"].items():
        assert member in current["members"]
        if parameters is not None:
            assert_takes_the_same_calls(parameters, current["members"][member])
    assert set(released.get("bases", [])) <= set(current.get("bases", []))
    assert set(released.get("fields", [])) <= set(current.get("fields", []))
    assert released.get("abstract") == current.get("abstract")


def test_a_run_and_its_parts_keep_their_attributes(repo, service):
    with improve.Run(improve.Settings("t"), ["draft.txt"]) as run:
        assert (run.settings.tag, run.root, list(run.files)) == ("t", repo.path, ["draft.txt"])
        model = run.model("mutator")
        assert (model.name, model.calls) == ("writer", run.calls)
        service.script = lambda request: "Hello."
        assert model.ask(["Four"]) == "Hello."
        assert (run.calls.made, run.calls.tokens, run.calls.characters) == (1, 6, 4)
        assert improve.Guards(run.files, context="facts").context == "facts"
    busy = improve.Busy("later", 3, limited=True)
    assert (busy.wait, busy.limited) == (3, True)


def test_every_commands_flags_stay():
    current = describe_flags()
    assert {flag: current.get(flag) for flag in FLAGS} == FLAGS
    commands = {flag.rpartition(" -")[0] for flag in FLAGS}
    added = [flag for flag in current.keys() - FLAGS.keys() if flag.rpartition(" -")[0] in commands]
    assert not [flag for flag in added if current[flag]["required"]]


def test_every_request_keeps_its_bytes(repo, service):
    released = json.loads((RELEASE / "requests.json").read_text())
    assert request_digests(repo, service) == released["climb"]


def test_the_json_fields_the_columns_and_the_events_stay(repo, service, monkeypatch):
    monkeypatch.setenv("IMPROVE_EVENTS_LOG", "../events.jsonl")
    outcome = repo.climb("--max-iterations", 1, "--json").json
    assert " ".join(list(outcome)[:9]) == OUTCOME_FIELDS
    columns = "iteration commit score delta status description timestamp reason better verdict"
    assert " ".join(list(repo.rows()[0])[:10]) == columns

    status = repo.run("--status", "--tag", "t", "--json").json
    run = {
        "tag": "t",
        "iterations": 1,
        "keeps": 1,
        "baseline": 61,
        "score": 65,
        "verdict": "improved",
    }
    row = {"iteration": 1, "score": 65, "delta": 4, "status": "keep", "description": "cut maybe-0"}
    row["commit"] = repo.git("rev-parse", "improve/t")[:12]
    assert status["runs"][0].items() >= run.items()
    assert status["rows"][1].items() >= row.items()

    events = [json.loads(line) for line in (repo.path / "../events.jsonl").read_text().splitlines()]
    fields = {
        "row": "iteration commit score delta status description timestamp reason",
        "candidate": "iteration description edits outcome reason score digest rungs",
        "vote": "iteration vote",
        "verdict": "verdict reason votes",
        "end": OUTCOME_FIELDS,
    }
    assert {event["event"] for event in events} == set(fields)
    for event in events:
        assert {"tag", "time", *fields[event["event"]].split()} <= set(event)
    vote = next(event["vote"] for event in events if event["event"] == "vote")
    assert vote == {
        "sweep": 0,
        "challenger": "B",
        "for": "challenger",
        "reason": "fewer hedges",
        "unsupported": [],
        "lost": [],
    }


def test_the_suites_json_fields_stay(empty_repo, monkeypatch, tmp_path):
    monkeypatch.setenv("RUNS", str(tmp_path / "runs"))
    repo = set_up(empty_repo)
    assessed = suite(repo, "assess", "--json").json
    assert {"format", "score", "cases"} <= set(assessed)
    case = assessed["cases"][0]
    assert {"id", "category", "held_out", "passed", "assertions", "output", "note"} <= set(case)
    compared = suite(repo, "compare", repo.write("../other.txt", "red green blue"), "--json").json
    assert {"format", "better", "fixed", "broken"} <= set(compared)
    assert {"path", "why", "command"} <= set(suite(repo, "find", "--json").json["targets"][0])
    measured = suite(repo, "assess", "--metric", "echo 3", "--json").json
    assert measured.items() >= {"format": 1, "score": 3, "values": [3] * 7}.items()
