"""Which voice a command uses, and what it says where the account cannot use one."""

import json

import pytest
from improve_voice import account
from improve_voice.delivery import ELEVENLABS_VOICE
from standin import Raw
from voice_kit import OTHER_VOICE, climb, kept, repo, say, studio
from voice_standin import KEY, SCRIPT, as_json, error

__all__ = ["repo", "studio"]  # fixtures


def voice(name, category, **fields):
    return {"voice_id": name.ljust(20, "0"), "name": name, "category": category, **fields}


GEORGE = voice("George", "premade", voice_id=ELEVENLABS_VOICE)
ALICE = voice("Alice", "premade")
DESIGNED = voice("Dee", "generated", created_at_unix=200)
NEWER = voice("Ada", "generated", created_at_unix=300)
CLONE = voice("Clo", "cloned", is_owner=True)
TRAINED = voice("Pro", "professional", is_owner=True, fine_tuning={"state": {"m": "fine_tuned"}})
LIBRARY = voice("Lib", "professional", is_owner=False, sharing={"status": "copied"})
DESIGNED_BY_ANOTHER = voice("Bor", "generated", sharing={"status": "copied"})
NOT_READY = [
    voice("Banned", "generated", safety_control="BAN"),
    voice("Gone", "generated", sharing={"status": "copied_disabled"}),
    voice("Unproven", "cloned", voice_verification={"requires_verification": True}),
    voice("Raw", "professional", is_owner=True, fine_tuning={"state": {"m": "queued"}}),
    voice("../user", "generated"),
    {"voice_id": 7},
    None,
]
FREE = {"tier": "free"}
PAID = {"tier": "creator"}
UNKNOWN = None
NEEDS_A_PLAN = Raw(402, b'{"detail": {"code": "paid_plan_required", "message": "Not free."}}')


def voices_used(studio):
    return {request.path.split("/")[-1].split("?")[0] for request in studio.requests}


@pytest.mark.parametrize(
    ("plan", "voices", "chosen"),
    [
        (FREE, [GEORGE, LIBRARY, CLONE, NEWER, DESIGNED], DESIGNED),
        (FREE, [LIBRARY, DESIGNED_BY_ANOTHER, CLONE, TRAINED, ALICE, GEORGE], GEORGE),
        (FREE, [LIBRARY, ALICE], ALICE),
        (PAID, [GEORGE, LIBRARY], LIBRARY),
        (PAID, [GEORGE, LIBRARY, TRAINED], TRAINED),
        (PAID, [GEORGE, LIBRARY, CLONE], CLONE),
        (PAID | {"can_use_instant_voice_cloning": False}, [CLONE, LIBRARY], LIBRARY),
        (PAID, [*NOT_READY, GEORGE], GEORGE),
        (UNKNOWN, [LIBRARY, GEORGE], GEORGE),
        (UNKNOWN, [GEORGE, CLONE], CLONE),
        (UNKNOWN, [LIBRARY], LIBRARY),
        (FREE, [GEORGE, *[LIBRARY] * 250, DESIGNED], DESIGNED),
    ],
)
def test_the_voice_is_the_best_that_the_plan_can_use(repo, studio, plan, voices, chosen):
    studio.plan, studio.voices = plan, voices
    result = say(repo, "--text", SCRIPT)
    assert (result.code, voices_used(studio)) == (0, {chosen["voice_id"]})
    notice = result.err.splitlines()[0]
    assert notice.startswith(f"Voice: {chosen['name']} ({chosen['voice_id']})")
    assert "--voice ID" in notice
    assert ("31 December 2026" in notice) == (chosen["category"] == "premade")
    assert {request.key for request in studio.look_ups} == {KEY}


def test_the_notice_names_only_usable_voices_and_as_plain_text(repo, studio):
    odd = DESIGNED | {"name": f"\x1b[2JDee\n{KEY}" + "e" * 500}
    studio.plan, studio.voices = FREE, [odd, LIBRARY, GEORGE]
    notice = say(repo, "--text", SCRIPT).err.splitlines()[0]
    assert notice.endswith(f"it also has George ({ELEVENLABS_VOICE}).")
    assert ("\x1b" in notice, KEY in notice, len(notice) < 250) == (False, False, True)


def test_a_resumed_run_keeps_its_voice_and_a_restart_chooses_again(repo, studio):
    studio.voices = [GEORGE, NEWER]
    first = climb(repo, "--max-iterations", 1, "--json")
    assert "Voice: Ada" in first.err
    assert first.json["calls"] == len(studio.requests)
    studio.voices, studio.look_ups = [DESIGNED, NEWER], []
    assert climb(repo, "--threshold", 101, "--max-iterations", 2).code == 0
    assert (len(repo.rows()), studio.look_ups) == (3, [])
    assert voices_used(studio) == {NEWER["voice_id"]}
    assert climb(repo, "--restart", "--max-iterations", 1).code == 0
    assert kept(repo)["voice"] == DESIGNED["voice_id"]


def test_a_named_voice_is_used_without_a_look_up(repo, studio):
    studio.voices = [DESIGNED]
    assert say(repo, "--text", SCRIPT, "--voice", OTHER_VOICE).code == 0
    assert climb(repo, "--voice", OTHER_VOICE, "--max-iterations", 1).code == 0
    repo.write("note.voice.json", json.dumps({"voice": OTHER_VOICE}))
    assert say(repo, "--text", SCRIPT, "--settings", "note.voice.json").code == 0
    assert climb(repo, "--restart", "--max-iterations", 1).code == 0
    assert (voices_used(studio), studio.look_ups) == ({OTHER_VOICE}, [])


@pytest.mark.parametrize(
    ("voices", "remedy"),
    [([], "Add one"), (NOT_READY, "Add one"), ([LIBRARY, CLONE], "Upgrade the plan")],
)
def test_an_account_with_no_usable_voice_gets_one_line(repo, studio, voices, remedy):
    studio.plan, studio.voices = FREE, voices
    climbed = climb(repo, "--json")
    for result in (climbed, say(repo, "--text", SCRIPT)):
        assert (result.code, result.err.count("\n"), studio.requests) == (1, 1, [])
        assert remedy in result.err
        assert "--voice en_US-ljspeech-medium" in result.err
    assert climbed.json["stop_reason"] == "failed"
    assert repo.git("branch", "--list", "improve/*") == ""


@pytest.mark.parametrize(
    ("reply", "why", "tries"),
    [
        (error(401, "missing_permissions"), "allow it voices_read", 1),
        (error(403, "missing_permissions"), "allow it voices_read", 1),
        (Raw(404, b""), "answered 404", 1),
        (Raw(501, b""), "answered 501", 1),
        (Raw(200, b"\xff\xfb audio"), "no list of voices", 1),
        (as_json({"voices": "many"}), "no list of voices", 1),
        (Raw(503, b"down"), "answered 503", 5),
        (Raw(0), "no answer from", 5),
    ],
)
def test_with_no_list_george_is_tried_and_one_line_says_why(repo, studio, reply, why, tries):
    studio.look_up = lambda request: reply
    result = say(repo, "--text", SCRIPT)
    assert (result.code, voices_used(studio)) == (0, {ELEVENLABS_VOICE})
    assert len(studio.look_ups) == tries
    notice = result.err.splitlines()[0]
    assert why in notice
    assert "--voice ID" in notice


def test_a_bad_key_stops_at_the_look_up(repo, studio):
    studio.look_up = lambda request: error(401, "invalid_api_key")
    result = say(repo, "--text", SCRIPT)
    assert (result.code, result.err.count("\n"), studio.requests) == (1, 1, [])
    assert "Set ELEVENLABS_API_KEY to a valid key" in result.err


def test_a_list_with_no_end_is_left_and_one_that_breaks_off_stops_the_command(repo, studio):
    page = as_json({"voices": [DESIGNED], "has_more": True, "next_page_token": "again"})
    studio.look_up = lambda request: page
    assert say(repo, "--text", SCRIPT).code == 0
    assert len(studio.look_ups) == account.MOST_PAGES
    studio.look_up = lambda request: Raw(500, b"") if "again" in request.path else page
    result = say(repo, "--text", SCRIPT)
    assert (result.code, len(studio.requests)) == (1, 1)
    assert "The list of voices broke off" in result.err


@pytest.mark.parametrize(
    "reply",
    [
        NEEDS_A_PLAN,
        error(402, "payment_required", "Free users cannot use library voices via the API."),
        error(401, "ivc_not_permitted"),
    ],
)
def test_a_voice_beyond_the_plan_is_asked_for_once(repo, studio, reply):
    studio.script = lambda request: reply
    result = say(repo, "--text", SCRIPT, "--voice", OTHER_VOICE)
    assert (result.code, len(studio.requests)) == (1, 1)
    assert f"This plan cannot use {OTHER_VOICE}" in result.err.splitlines()[-1]


def test_a_candidate_beyond_the_plan_stops_the_climb_and_is_not_held_against_it(repo, studio):
    studio.script = lambda request: NEEDS_A_PLAN if OTHER_VOICE in request.path else None
    flags = ["--voice", ELEVENLABS_VOICE, "--voice", OTHER_VOICE, "--candidates", 6, "--json"]
    result = climb(repo, *flags)
    assert (result.code, result.json["stop_reason"], repo.statuses()) == (1, "failed", ["baseline"])
    assert "upgrade it and run this again" in result.err.splitlines()[-1]
    assert sum(OTHER_VOICE in request.path for request in studio.requests) == 1
    studio.script = lambda request: None
    assert climb(repo, *flags).json["verdict"] == "improved"
    assert sum(OTHER_VOICE in request.path for request in studio.requests) > 1


def test_the_remedy_for_a_voice_that_expired_during_a_run_works(repo, studio):
    climb(repo, "--max-iterations", 1)
    studio.voices = [DESIGNED]
    gone = error(404, "voice_not_found")
    studio.script = lambda request: gone if ELEVENLABS_VOICE in request.path else None
    result = climb(repo, "--threshold", 101)
    assert result.code == 1
    assert f"There is no voice {ELEVENLABS_VOICE}" in result.err.splitlines()[-1]
    assert "--restart" in result.err.splitlines()[-1]
    assert climb(repo, "--restart", "--voice", DESIGNED["voice_id"]).code == 0
