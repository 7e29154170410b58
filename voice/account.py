"""Chooses a voice from an ElevenLabs account, for a user who has named none."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

from improve import Calls, RunFailed, Settings, Unjudged, plain

from .delivery import ELEVENLABS_ID, ELEVENLABS_VOICE, PIPER_VOICES
from .elevenlabs import ElevenLabs

PAGE_SIZE = "100"  # the most that the service gives
MOST_PAGES = 20
LONGEST_NAME = 40  # characters
OTHERS_NAMED = 3
EXPIRY = "31 December 2026"

Record = Mapping[str, Any]


class Kind(Enum):
    """Where a voice comes from, in order of preference."""

    DESIGNED = "a voice designed in this account"
    INSTANT = "an instant clone in this account"
    PROFESSIONAL = "a professional clone in this account"
    LIBRARY = "a library voice saved in this account"
    DEFAULT = f"a Default voice, which ElevenLabs retires on {EXPIRY}"


ON_EVERY_PLAN = (Kind.DESIGNED, Kind.DEFAULT)
PLAN_FLAGS = {
    Kind.INSTANT: "can_use_instant_voice_cloning",
    Kind.PROFESSIONAL: "can_use_professional_voice_cloning",
}


@dataclass(frozen=True)
class Voice:
    id: str
    name: str
    kind: Kind
    created: int

    def __str__(self) -> str:
        return f"{self.name} ({self.id})"


@dataclass(frozen=True)
class Choice:
    voice: str
    notice: str  # tells the user which it is, why, and how to have another


def choose_voice(say: Callable[[str], None]) -> Choice:
    """The best voice that the account can use by API. Raises InputError or RunFailed.

    A key or a server that gives no list may still speak, so George is tried there.
    """
    account = Account(ElevenLabs(), Calls(Settings("voices"), say))
    try:
        voices = account.voices()
    except Unjudged as error:
        return without_a_list(str(error))
    voices.sort(key=preference)
    plan: Record = {}
    if any(voice.kind not in ON_EVERY_PLAN for voice in voices):
        plan = account.plan()
    usable = [voice for voice in voices if allows(plan, voice.kind)]
    if not plan:  # it may be the free one, so a library voice is the last resort
        usable.sort(key=lambda voice: voice.kind is Kind.LIBRARY)
    if not usable:
        raise RunFailed(why_there_is_none(voices))
    return Choice(usable[0].id, notice(usable[0], usable[1:]))


@dataclass(frozen=True)
class Account:
    """Its look-ups are free, so they are retried by a `Calls` that is not the run's."""

    client: ElevenLabs
    calls: Calls

    def get(self, path: str, query: Mapping[str, str]) -> Record:
        """Raises Unjudged where the answer cannot be had, and RunFailed."""
        text = self.calls.make(path, lambda: self.client.look_up(path, query), str)
        try:
            return record(json.loads(text))
        except (ValueError, RecursionError):
            return {}

    def page(self, **query: str) -> Record:
        page = self.get("/v2/voices", {"page_size": PAGE_SIZE, **query})
        if not isinstance(page.get("voices"), list):
            raise Unjudged("the reply is no list of voices")
        return page

    def voices(self) -> list[Voice]:
        """Those that are ready to speak. Raises Unjudged where there is no list, and RunFailed."""
        page = self.page()
        entries = list(page["voices"])
        for _ in range(MOST_PAGES - 1):
            if not page.get("has_more") or not page.get("next_page_token"):
                break
            try:
                page = self.page(next_page_token=str(page["next_page_token"]))
            except Unjudged as error:
                raise RunFailed(
                    f"The list of voices broke off: {error}. Run this again, or give --voice ID."
                ) from error
            entries += page["voices"]
        ready = [read_voice(entry) for entry in map(record, entries) if is_ready(entry)]
        return list(dict.fromkeys(ready))

    def plan(self) -> Record:
        """The subscription, or nothing where it cannot be read, as with a restricted key."""
        try:
            plan = self.get("/v1/user/subscription", {})
        except (Unjudged, RunFailed):
            return {}
        return plan if "tier" in plan else {}


def record(value: object) -> Record:
    """A JSON object, which is empty where the service sent anything else."""
    return value if isinstance(value, dict) else {}


def kind_of(entry: Record) -> Kind:
    category = entry.get("category")
    if record(entry.get("sharing")).get("status") == "copied":  # it keeps its maker's category
        return Kind.LIBRARY
    if category == "premade":
        return Kind.DEFAULT
    if category == "generated":
        return Kind.DESIGNED
    if category == "cloned":
        return Kind.INSTANT
    if entry.get("is_owner"):
        return Kind.PROFESSIONAL
    return Kind.LIBRARY


def is_ready(entry: Record) -> bool:
    """Whether a listed voice has a sound ID, and is not barred, withdrawn or unfinished."""
    voice_id = entry.get("voice_id")
    if not isinstance(voice_id, str) or not ELEVENLABS_ID.fullmatch(voice_id):
        return False
    if entry.get("safety_control") not in (None, "NONE"):
        return False
    if record(entry.get("sharing")).get("status") == "copied_disabled":
        return False
    verification = record(entry.get("voice_verification"))
    if verification.get("requires_verification") and not verification.get("is_verified"):
        return False
    training = record(entry.get("fine_tuning")).get("state")
    if kind_of(entry) is Kind.PROFESSIONAL and isinstance(training, dict):
        return "fine_tuned" in training.values()
    return True


def read_voice(entry: Record) -> Voice:
    name = plain(str(entry.get("name") or ""))[:LONGEST_NAME].strip() or "Unnamed"
    created = entry.get("created_at_unix")
    if not isinstance(created, int):
        created = 0
    return Voice(entry["voice_id"], name, kind_of(entry), created)


def preference(voice: Voice) -> tuple[int, bool, int, str]:
    """Within a kind: George, then the oldest, so that adding a voice does not change the choice."""
    return list(Kind).index(voice.kind), voice.id != ELEVENLABS_VOICE, voice.created, voice.id


def allows(plan: Record, kind: Kind) -> bool:
    """Whether the plan may use such a voice by API. An unknown plan is taken to."""
    if kind in ON_EVERY_PLAN:
        return True
    is_paid = plan.get("tier") != "free"
    if kind in PLAN_FLAGS:
        return bool(plan.get(PLAN_FLAGS[kind], is_paid))
    return is_paid


def notice(chosen: Voice, others: Sequence[Voice]) -> str:
    line = f"Voice: {chosen}, {chosen.kind.value}. For another, give --voice ID"
    if not others:
        return f"{line}."
    named = ", ".join(str(voice) for voice in others[:OTHERS_NAMED])
    if len(others) > OTHERS_NAMED:
        named += f" and {len(others) - OTHERS_NAMED} more"
    return f"{line}: it also has {named}."


def without_a_list(why: str) -> Choice:
    return Choice(
        ELEVENLABS_VOICE,
        f"Voice: George ({ELEVENLABS_VOICE}), which newer accounts lack and ElevenLabs retires on "
        f"{EXPIRY}. The account's voices could not be listed: {why}. For another, give --voice ID.",
    )


def why_there_is_none(voices: Sequence[Voice]) -> str:
    local = f"or speak locally with --voice {PIPER_VOICES[0]}."
    if voices:
        return (
            "This ElevenLabs account has only library voices or clones, which its plan cannot use "
            f"by API. Upgrade the plan, {local}"
        )
    return (
        "This ElevenLabs account has no voice that is ready to speak. "
        f"Add one to My Voices at elevenlabs.io (a library voice needs a paid plan), {local}"
    )
