"""What each ElevenLabs model is offered and sent, and what becomes of older settings files."""

import json
from pathlib import Path

import pytest
from improve_voice.delivery import Delivery
from voice_kit import OTHER_VOICE, climb, repo, say, studio
from voice_standin import SCRIPT

from improve import digest

__all__ = ["repo", "studio"]  # fixtures

BASIC = {"speed", "stability", "similarity_boost"}
HAS = {  # each model's settings, and how its pauses are written
    "eleven_multilingual_v2": (BASIC | {"style", "use_speaker_boost"}, "<break"),
    "eleven_flash_v2": (BASIC, "<break"),
    "eleven_flash_v2_5": (BASIC, "<break"),
    "eleven_turbo_v2_5": (BASIC, "<break"),
    "eleven_v3": ({"stability"}, "pause]"),
    "eleven_v4": ({"stability", "similarity_boost"}, "pause]"),
    "eleven_v9": (BASIC, None),
}


def released(model, speed):
    """A settings file as version 0.1.0 wrote it."""
    levers = {"speed": speed, "stability": 0.5, "similarity": 0.75}
    return (
        json.dumps({"format": 1, "model": model, "voice": OTHER_VOICE, **levers}, indent=2) + "\n"
    )


@pytest.mark.parametrize("model", HAS)
def test_the_rules_have_each_model_sent_only_what_it_has(repo, studio, model):
    repo.write("note.voice.json", json.dumps({"voice": OTHER_VOICE, "model": model}))
    assert climb(repo, "--max-iterations", 1, "--candidates", 8).code == 0
    marks = set()
    for request in studio.requests:
        settings, _ = HAS[request.body["model_id"]]
        assert set(request.body["voice_settings"]) == settings
        if request.body["model_id"] == model:
            marks |= {mark for mark in ("<break", "pause]") if mark in request.body["text"]}
    assert marks == {HAS[model][1]} - {None}
    attempts = json.loads(Path("results/t.state.json").read_text())["attempts"]
    assert "refused" not in {attempt["outcome"] for attempt in attempts}


@pytest.mark.parametrize(
    ("model", "speed", "sent", "warned"),
    [
        ("eleven_v3", 1.0, {"stability": 0.5}, False),
        ("eleven_v3", 0.8, {"stability": 0.5}, True),
        ("eleven_v4", 0.8, {"stability": 0.5, "similarity_boost": 0.75}, True),
        ("eleven_v9", 1.0, {"stability": 0.5, "speed": 1.0, "similarity_boost": 0.75}, False),
        ("eleven_v9", 0.8, {"stability": 0.5, "speed": 0.8, "similarity_boost": 0.75}, False),
    ],
)
def test_a_file_with_settings_that_its_model_lacks_opens(repo, studio, model, speed, sent, warned):
    source = released(model, speed)
    repo.write("note.voice.json", source)
    spoken = say(repo, "--settings", "note.voice.json", "--text", SCRIPT)
    for result in (spoken, climb(repo, "--max-calls", 1, "--json")):
        assert (f"Not sent, since {model} has no such setting: `speed`" in result.err) == warned
    assert spoken.code == 0
    assert [request.body["voice_settings"] for request in studio.requests] == [sent, sent]
    assert Delivery.parse(source).dump() == source  # attempts are known by a digest of this text


@pytest.mark.parametrize("written", [{}, {"speed": 0.8}])
def test_takes_keep_the_names_that_the_release_gave_them(repo, written):
    settings = {"voice": OTHER_VOICE, "model": "eleven_v3", **written}
    repo.write("note.voice.json", json.dumps(settings))
    climb(repo, "--max-iterations", 1)
    levers = {"speed": 1.0, "stability": 0.5, "similarity": 0.75} | written
    key = digest([1, "eleven_v3", OTHER_VOICE, levers, SCRIPT])
    assert Path(f"results/t.files/takes/{key}-1.mp3").exists()


def test_v4_takes_tags_and_longer_texts(repo, studio):
    repo.write("s.json", json.dumps({"voice": OTHER_VOICE, "model": "eleven_v4"}))
    assert say(repo, "--settings", "s.json", "--text", "[calm] Go. [pause 2] Now.").code == 0
    assert studio.requests[0].body["text"] == "[calm] Go. [long pause] Now."
    assert "takes 10,000" in say(repo, "--settings", "s.json", "--text", "word " * 2001).err
