"""Programs written to the release's manual keep working: its names, flags and outputs stay."""

import json

import pytest
from describe import describe_flags, describe_name
from release_kit import FORMAT_2
from suite_kit import set_up, suite

import improve

NAMES = json.loads((FORMAT_2 / "names.json").read_text())
FLAGS = json.loads((FORMAT_2 / "flags.json").read_text())
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
OUTCOME_FIELDS = "tag branch baseline score keeps verdict stop_reason calls tokens"


def assert_takes_the_same_calls(released, current):
    by_position = [name for name, kind, _ in released if kind in POSITIONAL]
    now_by_position = [name for name, kind, _ in current if kind in POSITIONAL]
    assert now_by_position[: len(by_position)] == by_position
    assert {name for name, _, _ in released} <= {name for name, _, _ in current}
    was_required = {name for name, _, required in released if required}
    assert {name for name, _, required in current if required} <= was_required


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
    for flag, released in FLAGS.items():
        assert current[flag]["takes a value"] == released["takes a value"], flag
        assert current[flag]["repeats"] >= released["repeats"], flag
        assert current[flag]["required"] <= released["required"], flag
        assert set(current[flag]["choices"]) >= set(released["choices"]), flag
    commands = {flag.rpartition(" -")[0] for flag in FLAGS}
    added = [flag for flag in current.keys() - FLAGS.keys() if flag.rpartition(" -")[0] in commands]
    assert not [flag for flag in added if current[flag]["required"]]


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
    assert {event["event"] for event in events} >= set(fields)
    for event in events:
        assert {"tag", "time", *fields.get(event["event"], "").split()} <= set(event)
    vote = next(event["vote"] for event in events if event["event"] == "vote")
    assert (
        vote.items()
        >= {
            "sweep": 0,
            "challenger": "B",
            "for": "challenger",
            "reason": "fewer hedges",
            "unsupported": [],
            "lost": [],
        }.items()
    )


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
