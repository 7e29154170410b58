"""`optimize`, from a folder that is in no repository."""

import json
import os

import pytest
from standin import proposal

from improve import InputError, RunFailed
from improve_suite import optimize

CASES = [{"word": f"word{n}", "expected": f"WORD{n}"} for n in range(18)]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def evaluate(text, case):
    output = case["word"].upper() if "Shout" in text else case["word"]
    score = 1 if output == case["expected"] else 0.25
    return {"score": score, "feedback": "too quiet", "output": output}


def test_it_gives_the_text_the_verdict_and_the_history(service, capsys):
    service.script = lambda request: proposal(("Say", "Whisper"), ("Say", "Shout"))
    result = optimize("Say it.", CASES, evaluate)
    assert (result.text, result.improved, result.baseline, result.score) == (
        "Shout it.",
        True,
        25,
        100,
    )
    assert "on 6 held-out cases" in result.reason
    assert [attempt.outcome for attempt in result.history] == ["outscored", "kept"]
    shown = service.requests[0].prompt
    assert "evaluate: too quiet" in shown
    assert "<output>\nword" in shown
    assert capsys.readouterr().out == ""
    assert os.listdir() == []


def test_it_takes_several_texts_any_cases_and_a_function_as_the_mutator_and_resumes():
    def mutator(prompt):
        edit = {"path": "second", "find": "Say", "replace": "Shout"}
        return json.dumps({"candidates": [{"description": "shout", "edits": [edit]}]})

    def shouts(texts, number):
        seen.append(number)
        return "Shout" in texts["second"]

    seen = []
    texts = {"first": "Think.", "second": "Say it."}
    result = optimize(texts, range(6), shouts, mutator=mutator, folder="kept", workers=2)
    assert result.text == {"first": "Think.", "second": "Shout it."}
    assert set(seen) == set(range(6))
    seen.clear()
    assert optimize(texts, range(6), shouts, mutator=mutator, folder="kept") == result
    assert not seen


def test_no_gain_gives_the_original_and_an_outage_gives_no_result(service, monkeypatch):
    monkeypatch.setattr("improve_suite.grading.calling.WAITS", ())
    service.script = lambda request: proposal(("Say", "Whisper"))
    result = optimize("Say it.", CASES, evaluate, max_iterations=1)
    assert (result.text, result.verdict) == ("Say it.", "no-reliable-gain")

    def unreachable(text, case):
        raise ConnectionError("down")

    with pytest.raises(RunFailed, match="could not judge"):
        optimize("Say it.", CASES, unreachable)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"text": " "}, "no text to improve"),
        ({"text": {"../x": "a"}}, "cannot name a text"),
        ({"cases": []}, "no cases"),
        ({"evaluate": lambda case: 1}, r"takes \(text, case\)"),
        ({"evaluate": lambda text, case: "good"}, "which is no score"),
        ({"holdout": 30}, "share from 0"),
        ({"workers": 0}, "above 0"),
    ],
)
def test_bad_input_is_named_before_any_call(service, change, said):
    with pytest.raises(InputError, match=said):
        optimize(**{"text": "Say it.", "cases": CASES, "evaluate": evaluate, **change})
    assert not service.requests


def test_an_interrupted_run_is_kept_and_says_how_to_resume(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))

    def interrupted(prompt):
        raise RunFailed("no credit")

    with pytest.raises(RunFailed) as failure:
        optimize("Say it.", CASES, evaluate, mutator=interrupted)
    (folder,) = tmp_path.glob("optimize-*")
    assert str(folder) in failure.value.__notes__[0]

    def not_again(text, case):
        pytest.fail("the baseline was paid for")

    not_again.__name__ = "evaluate"
    optimize("Say it.", CASES, not_again, mutator=lambda _: '{"candidates": []}', folder=folder)
    optimize("Say it.", CASES, evaluate, mutator=lambda _: '{"candidates": []}')
    assert list(tmp_path.glob("optimize-*")) == [folder]
