"""The small model's judge and proposer, against scripted token probabilities.

live_embedded.py runs real weights.
"""

import importlib.util
import math

import pytest
from standin import Raw

import improve

WORDY = "It is really the case that the door is basically open on Mondays."


def odds_reply(odds):
    """A reply whose first token has these chances."""
    top = [{"token": token, "logprob": math.log(chance)} for token, chance in odds.items()]
    return Raw(200, {"choices": [{"logprobs": {"content": [{"top_logprobs": top}]}}]})


@pytest.fixture
def small(service, monkeypatch):
    """Answer as a model that prefers the shorter text by `lead`, and leans to A by far more."""
    find_spec = importlib.util.find_spec

    def find_as_if_installed(name):
        return find_spec("json" if name in improve.RUNTIME else name)

    def start(model):
        model.url = service.url + "/v1/chat"

    def script(request):
        if not request.body.get("logprobs"):
            return service.rewrite
        if "winner" not in request.prompt:
            return odds_reply({"3": 0.3, "5": 0.3, "x": 0.2, "y": 1e-9})
        a, b = request.body["messages"][1]["content"].removeprefix("A: ").split("\n\nB: ")
        lead_of_a = service.lead if len(a) < len(b) else -service.lead
        return odds_reply({"A": 0.01 * math.exp(3 + lead_of_a), "B": 0.01})

    monkeypatch.setattr(importlib.util, "find_spec", find_as_if_installed)
    monkeypatch.setattr(improve.LocalModel, "start", start)
    monkeypatch.delenv("IMPROVE_MUTATOR")
    monkeypatch.delenv("IMPROVE_EVALUATOR")
    service.lead = 1
    service.rewrite = "The door is open on Mondays."
    service.script = script
    return service


@pytest.mark.parametrize(("lead", "keeps"), [(1, 1), (0.05, 0), (-1, 0)])
def test_a_vote_counts_only_beyond_position_bias_and_the_margin(repo, small, lead, keeps):
    small.lead = lead
    repo.write("draft.txt", f"{WORDY}\n")
    result = repo.climb("--json")
    assert (result.code, result.json["baseline"], result.json["keeps"]) == (0, 75, keeps)
    assert result.json["stop_reason"] == "exhausted"
    assert "no Gemini key is set" in result.err


@pytest.mark.parametrize(
    "rewrite",
    [
        "The museum is open on Mondays.",
        "The door is open.",
        "The door is not open on Mondays.",
        "The door is open on 2 Mondays.",
        "The door is open on Mondays",
        "The door is [open] on Mondays.",
        "",
        WORDY,
    ],
)
def test_a_rewrite_that_invents_or_loses_is_never_proposed(repo, small, rewrite):
    small.rewrite = rewrite
    repo.write("draft.txt", f"{WORDY}\n")
    assert repo.climb().code == 0
    assert repo.statuses() == ["baseline"]


@pytest.mark.parametrize(
    ("text", "found"),
    [
        (
            "Subject: Hello\n\nOne thing. It costs 1.5 pounds at a.example now! Two?",
            ["One thing.", "It costs 1.5 pounds at a.example now!", "Two?"],
        ),
        (
            "# Title\n\nA line that is\nwrapped. Next.\n- An item.\n",
            ["A line that is\nwrapped.", "Next.", "An item."],
        ),
        (
            'def f():\n    """Does a thing."""\n    # Note this.\n    x = A.b\n',
            ["Does a thing.", "Note this."],
        ),
        ("we met Acme at noon.", []),
    ],
)
def test_sentences_are_found_whole(text, found):
    assert improve.SENTENCE.findall(text) == found


def test_with_no_key_and_no_runtime_both_remedies_are_given(repo, monkeypatch):
    monkeypatch.setattr(improve, "RUNTIME", ["absent_runtime"])
    result = repo.climb()
    assert result.code == 2
    assert "GEMINI_API_KEY" in result.err
    assert ".[local]" in result.err


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        (
            "The age is in ms, although the stored times are in seconds.",
            "The age is in ms, stored in seconds.",
            True,
        ),
        ("If the disk is full, delete the logs.", "The disk is full, delete the logs.", True),
        ("I am writing because I saw your shop.", "I saw your shop.", False),
        ("I wondered if you have time, if that is no trouble.", "Do you have time?", False),
    ],
)
def test_a_rewrite_keeps_the_word_that_relates_two_clauses(old, new, fault):
    assert improve.spliced(improve.words(old), improve.words(new)) == fault


def test_a_comma_between_two_kept_words_stays(repo, small):
    small.rewrite = "It is a big red door on Mondays."
    repo.write("draft.txt", "It is really basically a big, red door on Mondays.\n")
    repo.climb()
    assert repo.git("show", "improve/t:draft.txt") == "It is a big, red door on Mondays."


@pytest.mark.parametrize("gap", ["\n\nHello.\n\n", "\n\n", " "])
def test_the_final_verdict_reads_the_changed_passages_apart(repo, small, gap):
    repo.write("draft.txt", f"{WORDY}{gap}{WORDY.replace('really', 'truly')}\n")
    outcome = repo.climb("--json").json
    assert (outcome["keeps"], outcome["verdict"]) == (2, "improved")
    for request in small.requests[-4:]:
        assert str(request.body["messages"][1]).count("door") == 2
