import json
import random
from types import SimpleNamespace

import pytest
from improve_voice import script
from improve_voice.acoustic import AcousticJudge, targets, weigh_takes
from improve_voice.delivery import ELEVENLABS_VOICE, PIPER_VOICES, Delivery
from improve_voice.elevenlabs import wire_text
from improve_voice.measure import MEASURES, measure
from improve_voice.piper import phrases
from improve_voice.rules import RuleProposer
from voice_standin import SCRIPT, buzz, clip, silence

from improve import Attempt, InputError, Refused, Rubric, Score, Unjudged, Version, digest

LOCAL = Delivery.default(PIPER_VOICES[0])
HOSTED = Delivery.default(ELEVENLABS_VOICE)


def settings(**values):
    return json.dumps({"voice": ELEVENLABS_VOICE} | values)


def spoken(text, model="eleven_v3"):
    return Delivery.parse(settings(model=model, text=text)).spoken(SCRIPT)


@pytest.mark.parametrize(
    "text",
    [
        SCRIPT.replace("green", "not green"),
        SCRIPT.replace("green.", "green?"),
        SCRIPT.replace("green", "GREEN"),
        SCRIPT.replace("green", "gr[calm]een"),
        SCRIPT.removesuffix(" all."),
        SCRIPT + " Bye.",
        SCRIPT + " [end]",
        "[buy now] " + SCRIPT,
        "[[həloʊ]] " + SCRIPT,
        "[pause [calm] 9] " + SCRIPT,
        "[pause 9] " + SCRIPT,
        "[pause 0] " + SCRIPT,
        '<break time="9s" /> ' + SCRIPT,
        "[calm]",
    ],
)
def test_the_guard_refuses_any_change_to_the_words(text):
    with pytest.raises(Refused):
        spoken(text)


def with_random_marks(rng):
    tokens = SCRIPT.split()
    for _ in range(rng.randrange(4)):
        at = rng.randrange(len(tokens) + 1)
        tokens.insert(at, rng.choice(["[calm]", "[pause 0.5]", "[pause 2]"]))
    return " ".join(tokens)


def test_random_marks_pass_the_guard_and_random_edits_never_do():
    rng = random.Random(0)
    for _ in range(300):
        text = with_random_marks(rng)
        assert script.unmarked(spoken(text)) == SCRIPT
        paused = script.with_pauses(text, rng.choice(["sentence", "clause"]), rng.choice([0, 0.3]))
        assert script.unmarked(spoken(paused)) == SCRIPT
        at = rng.randrange(len(text))
        with pytest.raises(Refused):
            spoken(text[:at] + rng.choice("x[]<!") + text[at:])


def test_a_tag_is_refused_on_a_model_that_would_read_it_aloud():
    with pytest.raises(Refused, match="would read"):
        spoken("[calm] " + SCRIPT, "eleven_multilingual_v2")


@pytest.mark.parametrize(
    ("source", "fault"),
    [
        (settings(speed=1.21), "from 0.7 to 1.2"),
        (settings(speed="1"), "must be a number"),
        (settings(speed=True), "must be a number"),
        (settings(speed=float("nan")), "must be a number"),
        (settings(speaker_boost=1), "true or false"),
        (settings(model="eleven_v3", stability=0.3), "steps of 0.5"),
        (settings(model="eleven_v3", speaker_boost=True), "has no setting"),
        (settings(sped=1), "has no setting 'sped'"),
        (settings(model="piper"), "cannot speak as"),
        (settings(voice="../user"), "is no voice"),
        (settings(format=2), "upgrade"),
        (settings(text=3), "must be strings"),
        ('{"voice": "a", "voice": "b"}', "twice"),
        ("[]", "need a voice"),
        ("", "not JSON"),
    ],
)
def test_settings_are_typed_and_range_checked(source, fault):
    with pytest.raises(Refused, match=fault):
        Delivery.parse(source)


def test_any_settings_either_round_trip_or_are_refused():
    rng = random.Random(0)
    levers = ["speed", "stability", "style", "speaker_boost", "variation"]
    names = ["voice", "model", "text", "format", *levers]
    texts = ["", "eleven_v3", "eleven_v4", "piper", *PIPER_VOICES]
    values = [0, 1, 0.5, 0.9, -1, 10**400, True, None, [], {}, *texts]
    accepted = 0
    for _ in range(2000):
        chosen = {name: rng.choice(values) for name in rng.sample(names, 2)}
        try:
            delivery = Delivery.parse(settings(**chosen))
        except Refused:
            continue
        accepted += 1
        assert Delivery.parse(delivery.dump()) == delivery
    assert accepted > 20


def test_a_change_of_model_keeps_only_what_that_model_takes():
    moved = Delivery.parse(settings(stability=0.8, style=0.4, speed=0.9)).on("eleven_v3")
    assert moved.levers == {"stability": 1.0}
    tagged = Delivery.parse(settings(model="eleven_v3", text="[calm] Go. [pause 0.5] Now."))
    assert tagged.on("eleven_multilingual_v2").text == "Go. [pause 0.5] Now."


def test_pauses_are_written_as_each_engine_takes_them():
    text = "Hi Dr. Lee, [pause 0.3] hello. It is J. R. Smith. [pause 1.5] Bye\n\nSam"
    assert wire_text(HOSTED, text).startswith('Hi Dr. Lee, <break time="0.3s" /> hello.')
    tagged = wire_text(HOSTED.on("eleven_v3"), text)
    assert "[short pause] hello. It is J. R. Smith. [long pause] Bye" in tagged
    assert list(phrases(text, 0.6)) == [
        (0, "Hi Dr. Lee,"),
        (0.3, "hello."),
        (0.6, "It is J. R. Smith."),
        (1.5, "Bye"),
        (0.6, "Sam"),
    ]


def test_invisible_characters_and_line_wrapping_are_no_part_of_a_script():
    pasted = "\x1b[32mHi\x1b[0m  Sam,\nre\u00adad\u00a0on.\n \n\nBye.\x1a"
    assert script.accept(pasted, "x") == "Hi Sam, read on.\n\nBye."


def test_measurements_match_a_clip_of_known_make():
    pieces = [silence(1), buzz(1.2), silence(0.5), buzz(1.2), silence(0.7), buzz(1.2), silence(1)]
    found = measure(clip(*pieces), SCRIPT)
    assert found["pace"] == pytest.approx(12 * 60 / 4.8, rel=0.02)
    assert found["pauses"] == pytest.approx(0.6, abs=0.05)
    assert found["pitch range"] == pytest.approx(8, abs=0.4)
    assert found["loudness"] < 0.5
    assert found["clipping"] == 0


def test_flat_uneven_and_clipped_audio_measures_so():
    assert measure(clip(buzz(2, semitones=0)), SCRIPT)["pitch range"] < 0.1
    uneven = clip(buzz(2, level=0.8), buzz(2, level=0.2))
    assert measure(uneven, SCRIPT)["loudness"] == pytest.approx(6, abs=0.5)
    assert measure(clip(buzz(2, level=2)), SCRIPT)["clipping"] > 20
    with pytest.raises(Unjudged):
        measure(clip(silence(2)), SCRIPT)


def test_a_gain_must_exceed_the_variation_between_takes():
    assert weigh_takes([70, 71, 72], [74, 75, 76]).keep
    assert not weigh_takes([66, 70, 74], [75, 76, 77]).keep
    assert not weigh_takes([70, 70, 70], [70.5, 70.5, 70.5]).keep


def test_noise_alone_is_seldom_kept():
    rng = random.Random(0)

    def takes():
        return [rng.gauss(70, 5) for _ in range(3)]

    kept = [weigh_takes(takes(), takes()).keep for _ in range(4000)]
    assert sum(kept) / len(kept) < 0.04


def test_the_bundled_rubric_states_the_default_targets():
    rubric = Rubric.load("voice-delivery-quality")
    assert targets(rubric) == MEASURES
    assert sum(rubric.points.values()) == 100


@pytest.mark.parametrize(
    "line",
    ["- Target pace: 90 to 110", "* **Target Pace:** 90–110 wpm", "1. target pace: 90,0-110"],
)
def test_a_rubric_sets_its_own_targets(line):
    rubric = Rubric.parse(f"### Pace (60 points)\n{line}\n### Warmth (40 points)")
    (pace,) = targets(rubric).values()
    assert (pace.low, pace.high) == (90, 110)


@pytest.mark.parametrize(
    "line", ["Target pace: 110 to 90", "Target pace: about 100", "Target speed: 1 to 2"]
)
def test_a_target_that_cannot_be_read_is_never_ignored(line):
    with pytest.raises(InputError, match="Target NAME"):
        targets(Rubric.parse(f"### Pace (60 points)\n- {line}\n### Warmth (40 points)"))


@pytest.mark.parametrize("start", [LOCAL, HOSTED, HOSTED.on("eleven_v3"), HOSTED.on("eleven_v4")])
@pytest.mark.parametrize("measured", [True, False])
def test_the_rules_propose_only_sound_new_settings_until_they_run_out(start, measured):
    evidence = {"lost": {"pace": 9, "pauses": 8, "pitch range": 3, "loudness": 2, "clipping": 1}}
    if measured:
        evidence["measured"] = {
            "pace": 200,
            "pauses": 0.1,
            "pitch range": 3,
            "loudness": 4,
            "clipping": 1,
        }
        evidence["targets"] = {name: [target.low, target.high] for name, target in MEASURES.items()}
    champion = Version({"v.json": start.dump()}, Score(50, "", evidence))
    propose = RuleProposer(SCRIPT, [start.voice], champion.files)
    history = []
    while found := propose(champion, history, 3):
        for candidate in found:
            delivery = Delivery.of(candidate.files)
            assert script.unmarked(delivery.spoken(SCRIPT)) == SCRIPT
            if measured:
                assert delivery.levers.get("speed", 1) <= 1
            key = digest(candidate.files)
            history.append(Attempt(1, candidate.description, (), "outscored", "", 0, key))
    assert len({attempt.digest for attempt in history}) == len(history) > 5


def test_markdowns_symbols_are_not_spoken(tmp_path):
    text = "# Hello\n<!-- a -->\n- See **the** [plan](https://x.test/a) [pause 0.4]\n  `now`.\n"
    (tmp_path / "a.md").write_text(text)
    assert script.read_script(str(tmp_path / "a.md"))[0] == "Hello\n\nSee the plan [pause 0.4] now."


@pytest.mark.parametrize(
    ("words", "has_pace"),
    [("Come at 5. Bring tea.", True), ("Pay $1,250 by 2027.", False), ("明天见。谢谢。", False)],
)
def test_pace_is_scored_only_where_the_words_can_be_counted(words, has_pace):
    rubric = Rubric.load("voice-delivery-quality")
    judge = AcousticJudge(SimpleNamespace(words=words), rubric, [])
    assert ("pace" in judge.points) == has_pace
