import json
import re
import sys
from pathlib import Path

import pytest
import soundfile
from improve_voice import listener
from improve_voice.cli import main
from improve_voice.delivery import ELEVENLABS_VOICE
from standin import Raw, score
from voice_kit import OTHER_VOICE, climb, kept, repo, say, studio
from voice_standin import KEY, SCRIPT, buzz, clip, error, heard, silence

__all__ = ["repo", "studio"]  # fixtures


@pytest.fixture
def gemini(service, monkeypatch):
    """A scripted listener that votes by `pick`, and a mutator that offers what `offers` holds."""

    def script(request):
        if request.kind == "proposal":
            return {"candidates": service.offers}
        if request.kind == "score":
            return score(request, 10 * heard(request)[0])
        return {"winner": service.pick(*heard(request)), "reason": "calmer"}

    monkeypatch.setenv("GEMINI_API_KEY", "test-gemini-key")
    # IMPROVE_EVALUATOR stays, naming a model that cannot listen.
    monkeypatch.delenv("IMPROVE_MUTATOR")
    service.script = script
    service.offers = [offer(speed="0.8")]
    service.pick = the_longer
    return service


def the_longer(a, b):
    return "A" if a > b else "B"


def buzzing(seconds):
    """A reply of so many seconds. The script is at its best pace in 4.7, and too fast in 3."""
    return Raw(200, clip(buzz(seconds)))


def offer(text="", **settings):
    changes = [{"setting": name, "value": value} for name, value in settings.items()]
    return {"changes": changes, "text": text}


def test_a_measured_climb_leaves_commits_clips_and_settings_and_the_checkout_as_found(repo, studio):
    result = climb(repo, "--json")
    assert (result.code, result.json["verdict"]) == (0, "improved")
    assert result.json["score"] > result.json["baseline"] + 20
    assert kept(repo)["text"].count("[pause") == 2
    assert json.loads(Path("results/t.files/settings.json").read_text()) == kept(repo)
    before = soundfile.info("results/t.files/before.mp3").duration
    after = soundfile.info("results/t.files/after.mp3").duration
    assert after > before + 1
    assert repo.git("status", "--porcelain") == ""
    assert "not a listener's taste" in result.err
    assert "results/t.files/after.mp3" in result.err
    assert result.err.index("bills by the character") < result.err.index("[BASELINE]")
    assert f"Sent:    {studio.characters:,} characters" in result.err
    assert result.json["calls"] == len(studio.requests)
    assert studio.most_flying <= 2

    paid = len(studio.requests)
    assert climb(repo).code == 0
    assert repo.run("--tag", "t", "--apply", main=main).code == 0
    assert json.loads(Path("note.voice.json").read_text()) == kept(repo)
    assert climb(repo).code == 0
    assert len(studio.requests) == paid

    repo.write("note.txt", "Other words.")
    assert "where the script has 'Other'" in climb(repo, "--restart").err


def test_a_voice_that_ignores_its_settings_gains_nothing(repo, studio):
    studio.script = lambda request: buzzing(studio.random.uniform(3.0, 3.1))
    result = climb(repo, "--json", "--max-iterations", 3)
    assert (result.code, result.json["keeps"], result.json["verdict"]) == (0, 0, "no-reliable-gain")
    assert not Path("results/t.files/after.mp3").exists()


def test_the_rules_try_another_voice_and_then_run_out_without_going_back(repo, studio):
    studio.script = lambda request: buzzing(4.7 if OTHER_VOICE in request.path else 3)
    voices = ["--voice", ELEVENLABS_VOICE, "--voice", OTHER_VOICE]
    result = climb(repo, *voices, "--candidates", 6, "--json")
    assert (result.code, result.json["stop_reason"]) == (0, "exhausted")
    assert kept(repo)["voice"] == OTHER_VOICE
    assert "crash" not in repo.statuses()


def test_one_lucky_take_is_not_kept(repo, studio):
    studio.script = lambda request: buzzing(4.7 if len(studio.requests) == 4 else 3)
    climb(repo, "--max-iterations", 1)
    assert repo.statuses() == ["baseline", "discard"]
    assert len(studio.requests) == 9


def test_the_request_has_the_documented_form(repo, studio):
    assert say(repo, "--text", "Hello, [pause 0.5] world.", out="out.wav").code == 0
    (request,) = studio.requests
    assert request.path == f"/v1/text-to-speech/{ELEVENLABS_VOICE}?output_format=mp3_44100_128"
    assert request.key == KEY
    assert request.body == {
        "text": 'Hello, <break time="0.5s" /> world.',
        "model_id": "eleven_multilingual_v2",
        "voice_settings": {
            "speed": 1,
            "stability": 0.5,
            "similarity_boost": 0.75,
            "style": 0,
            "use_speaker_boost": True,
        },
    }
    assert soundfile.info("out.wav").format == "WAV"


def test_say_uses_the_marks_only_for_their_own_text(repo, studio):
    marked = f"[calm] {SCRIPT}"
    settings = {"voice": OTHER_VOICE, "model": "eleven_v3", "speed": 0.9, "text": marked}
    repo.write("s.json", json.dumps(settings))
    say(repo, "--settings", "s.json", "--script", "note.txt")
    assert "marks are left out" in say(repo, "--settings", "s.json", "--text", "Hello.").err
    assert [request.body["text"] for request in studio.requests] == [marked, "Hello."]
    levers = studio.requests[1].body["voice_settings"]
    assert levers == {"stability": 0.5}


@pytest.mark.parametrize(
    ("reply", "message", "requests"),
    [
        (
            error(401, "invalid_api_key", f"bad key {KEY}"),
            "Set ELEVENLABS_API_KEY to a valid key",
            1,
        ),
        (error(401, "quota_exceeded"), "credit is spent", 1),
        (error(404, "voice_not_found"), "There is no voice", 1),
        (Raw(422, b'{"detail": [{"msg": "bad field"}]}'), "bad field", 1),
        (Raw(302, b"", {"Location": "/elsewhere"}), "answered 302", 1),
        (Raw(503, b"<html>down"), "answered 503", 5),
        (Raw(200, b"cut", {"Content-Length": 99}), "no answer from", 5),
        (Raw(200, b""), "audio is empty", 3),
        (Raw(200, b"<html>hello</html>"), "audio is broken", 3),
        (Raw(200, clip(silence(3))), "audio is silent", 3),
        (Raw(200, clip(buzz(0.5))), "audio is cut short", 3),
    ],
)
def test_a_failed_render_gets_one_clear_line_and_overwrites_nothing(
    repo, studio, reply, message, requests
):
    studio.script = lambda request: reply
    earlier = repo.write("out.mp3", b"earlier")
    result = say(repo, "--text", SCRIPT)
    assert (result.code, len(studio.requests), earlier.read_bytes()) == (1, requests, b"earlier")
    assert message in result.err.splitlines()[-1]
    assert KEY not in result.err


def test_a_concurrency_limit_is_waited_out_and_not_charged(repo, studio):
    busy = error(429, "too_many_concurrent_requests", **{"Retry-After": "0"})

    def busy_twice(request):
        if len(studio.requests) < 3:
            return busy
        return None

    studio.script = busy_twice
    assert say(repo, "--text", SCRIPT, "--max-characters", len(SCRIPT)).code == 0


def test_spent_credit_keeps_the_takes_and_the_same_command_goes_on(repo, studio):
    def credit_for_five(request):
        if len(studio.requests) > 5:
            return error(401, "quota_exceeded")
        return None

    studio.script = credit_for_five
    result = climb(repo, "--workers", 1)
    assert result.code == 1
    assert "credit is spent" in result.err
    takes = {path: path.read_bytes() for path in Path("results/t.files/takes").iterdir()}
    assert len(takes) == 5
    assert Path("results/t.files/before.mp3").exists()
    studio.script = lambda request: None
    studio.requests = []
    assert climb(repo, "--json").json["verdict"] == "improved"
    assert all(path.read_bytes() == data for path, data in takes.items())
    assert len(list(Path("results/t.files/takes").iterdir())) == 5 + len(studio.requests)


def test_a_damaged_take_is_rendered_again(repo, studio):
    climb(repo, "--max-calls", 2, "--workers", 1)
    first, _ = Path("results/t.files/takes").iterdir()
    first.write_bytes(b"damaged")
    assert climb(repo, "--json").json["verdict"] == "improved"
    assert soundfile.info(first).duration > 1


@pytest.mark.parametrize("cap", [900, 1300, 1700])
def test_the_cap_is_never_passed_and_leaves_room_for_the_verdict(repo, studio, cap):
    result = climb(repo, "--max-characters", cap, "--threshold", 101, "--json")
    assert (result.code, result.json["stop_reason"]) == (0, "max-characters")
    assert 0 < studio.characters <= cap
    room_for_a_keep = cap == 1700
    assert bool(result.json["keeps"]) == room_for_a_keep
    assert (result.json["verdict"] == "improved") == room_for_a_keep


@pytest.mark.parametrize(
    ("text", "args", "message"),
    [
        (" \n", [], "no words to speak"),
        ("... [pause 1]", [], "no words to speak"),
        ("word " * 900, [], "a climb takes 4,000"),
        ("Dear [Name], hello.", [], "[Name] is neither a word nor a mark"),
        ("[calm] Hello.", [], "would read [calm] aloud"),
        (SCRIPT, ["--max-characters", 500], "over the cap of 500"),
        (SCRIPT, ["--settings", "none.json"], "does not exist"),
        (SCRIPT, ["--voice", "Rachel"], "is no voice"),
        (SCRIPT, ["--voice", OTHER_VOICE, "--voice", "en_US-john-medium"], "different engines"),
        (SCRIPT, ["--evaluator", "openai:judge"], "cannot listen"),
        (SCRIPT, ["--criteria", "cold-email-quality"], "nothing to measure"),
        (SCRIPT, ["--script", "improve/none:note.txt"], "Cannot read improve/none:note.txt"),
    ],
)
def test_bad_input_is_refused_before_anything_is_spent(repo, studio, text, args, message):
    repo.write("note.txt", text)
    result = climb(repo, *args)
    assert (result.code, result.err.count("\n"), studio.requests) == (2, 1, [])
    assert message in result.err
    assert repo.git("branch", "--list", "improve/*") == ""


def test_say_respects_the_models_limit_and_the_cap(repo, studio):
    repo.write("s.json", json.dumps({"voice": OTHER_VOICE, "model": "eleven_v3"}))
    too_long = say(repo, "--settings", "s.json", "--text", "word " * 1001)
    assert "eleven_v3 takes 5,000" in too_long.err
    assert say(repo, "--text", SCRIPT, "--max-characters", 10).code == 2
    assert say(repo, "--text", SCRIPT, out="out.txt").code == 2
    assert studio.requests == []


def test_a_missing_engine_names_its_remedy(repo, monkeypatch):
    monkeypatch.delenv("ELEVENLABS_API_KEY")
    monkeypatch.setitem(sys.modules, "piper", None)
    assert "pip install '.[voice]'" in climb(repo).err
    assert "Set ELEVENLABS_API_KEY" in climb(repo, "--voice", OTHER_VOICE).err


def test_the_script_can_come_from_a_branch(repo, studio, monkeypatch):
    repo.git("switch", "-qc", "improve/text")
    repo.write("notes/a.txt", "Caf\u00e9 first.\r\nThen work.\r\n".encode("utf-16"))
    repo.commit()
    repo.git("switch", "-q", "main")
    repo.write("notes/a.txt", "The old words.")
    monkeypatch.chdir("notes")
    assert climb(repo, "--script", "improve/text:notes/a.txt", "--max-iterations", 1).code == 0
    assert studio.requests[0].body["text"] == "Caf\u00e9 first. Then work."
    assert json.loads(repo.git("show", "improve/t:notes/a.voice.json"))["format"] == 1
    assert "the script changed" in climb(repo, "--script", "a.txt").err


def test_the_listener_hears_both_clips_in_both_orders_on_two_pairs_of_takes(repo, gemini, studio):
    gemini.offers = [offer(f"[calm] {SCRIPT}", model="eleven_v3")]
    studio.script = lambda request: buzzing(4.7 if "[calm]" in request.body["text"] else 3)
    assert climb(repo, "--max-iterations", 1, "--json").json["verdict"] == "improved"
    assert (kept(repo)["model"], kept(repo)["text"]) == ("eleven_v3", f"[calm] {SCRIPT}")
    votes = gemini.asked("verdict")
    assert sorted(a > b for a, b in map(heard, votes)) == [False] * 4 + [True] * 4
    assert len(studio.requests) == 8
    assert len({vote.prompt for vote in votes}) == 1
    assert "[calm]" not in votes[0].prompt
    assert "Pace" in gemini.asked("proposal")[0].prompt.split("<critique>")[1]


@pytest.mark.parametrize("winner", ["A", "B", "tie"])
def test_a_listener_that_always_gives_one_answer_keeps_nothing(repo, gemini, winner):
    gemini.pick = lambda a, b: winner
    climb(repo, "--max-iterations", 1)
    assert repo.statuses() == ["baseline", "discard"]


def test_a_win_that_other_takes_do_not_repeat_is_a_discard(repo, gemini):
    def tie_after_the_first_pair(a, b):
        if len(gemini.asked("verdict")) > 2:
            return "tie"
        return the_longer(a, b)

    gemini.pick = tie_after_the_first_pair
    climb(repo, "--max-iterations", 1)
    assert repo.rows()[1]["reason"].startswith("won 2 of 4 votes")
    assert repo.statuses() == ["baseline", "discard"]


def test_a_failed_vote_is_no_keep_and_no_discard(repo, gemini):
    gemini.pick = lambda a, b: "neither"
    climb(repo, "--max-iterations", 1)
    assert repo.statuses() == ["baseline", "crash"]


def test_unfit_proposals_are_never_rendered_and_the_mutator_hears_why(repo, gemini, studio):
    gemini.offers = [
        offer(speed="3"),
        offer(speed="nan"),
        offer(speed="slow"),
        offer(voice=OTHER_VOICE),
        offer(model="eleven_x"),
        offer(SCRIPT.replace("green", "red")),
        offer(f"[calm] {SCRIPT}"),
        offer(),
        offer(pitch="2"),
    ]
    climb(repo, "--max-iterations", 2, "--candidates", 9)
    assert len(studio.requests) == 1
    told = gemini.asked("proposal")[1].prompt
    for why in ("from 0.7 to 1.2", "is not one of", "has 'red.'", "would read [calm] aloud"):
        assert why in told


def test_nan_for_a_lever_that_the_model_lacks_is_refused(repo, gemini):
    repo.write("note.voice.json", json.dumps({"voice": OTHER_VOICE, "model": "eleven_v3"}))
    gemini.offers = [offer(style="nan")]
    assert climb(repo, "--max-iterations", 1).code == 0
    assert "has no setting 'style'" in repo.rows()[1]["reason"]


@pytest.mark.parametrize(
    ("model", "settings", "lacked", "why"),
    [
        ("eleven_flash_v2_5", "speed stability similarity", offer(style="0.5"), "'style'"),
        ("eleven_v4", "stability similarity", offer(model="eleven_v3", speed="1"), "'speed'"),
        ("eleven_v3", "stability", offer(speed="0.8"), "no setting 'speed'; it takes stability"),
        ("eleven_v3", "stability", offer(similarity="1"), "no setting 'similarity'"),
        ("eleven_v4", "stability similarity", offer(speed="0.8"), "no setting 'speed'"),
        ("eleven_v9", "stability", offer(speed="0.8"), "no setting 'speed'"),
        ("eleven_v9", "stability", offer(f"[pause 1] {SCRIPT}"), "not known to take pauses"),
        ("eleven_v9", "stability", offer(f"[calm] {SCRIPT}"), "would read [calm] aloud"),
    ],
)
def test_the_mutator_is_offered_what_the_model_has_and_refused_the_rest(
    repo, gemini, studio, model, settings, lacked, why
):
    repo.write("note.voice.json", json.dumps({"voice": OTHER_VOICE, "model": model, "speed": 1}))
    gemini.offers = [lacked]
    assert climb(repo, "--max-iterations", 1).code == 0
    assert why in repo.rows()[1]["reason"]
    assert len(studio.requests) == 1
    prompt = gemini.asked("proposal")[0].prompt
    guide = prompt.split(f"On {model}:")[1].split("\nOn ")[0]
    assert re.findall(r"^- (\w+):", guide, re.MULTILINE) == settings.split()
    assert ("[calm]" in guide) == (model in ("eleven_v3", "eleven_v4"))
    assert ("pauses in `text`: none" in guide) == (model == "eleven_v9")
    assert ('"speed"' in prompt.split("<settings>")[1]) == ("speed" in settings)


def test_rules_can_propose_for_the_listener_and_a_large_clip_is_compressed(
    repo, gemini, studio, monkeypatch
):
    monkeypatch.setattr(listener, "LARGEST_CLIP", 30_000)
    studio.script = lambda request: buzzing(3 / request.body["voice_settings"]["speed"])
    outcome = climb(repo, "--mutator", "rules", "--max-iterations", 1, "--json").json
    assert outcome["verdict"] == "improved"
    assert gemini.asked("proposal") == []
