"""The two commands: climb a script's delivery, and say it once."""

import argparse
import math
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from improve import (
    Attempt,
    Calls,
    Candidate,
    InputError,
    Propose,
    Refused,
    Rubric,
    Run,
    RunFailed,
    Settings,
    Spent,
    Unjudged,
    Version,
    plain,
    read_text,
    write_whole,
)

from . import audio, script
from .acoustic import AcousticJudge
from .delivery import ELEVENLABS_VOICE, PIPER, PIPER_VOICES, Delivery
from .elevenlabs import KEY_NAME, ElevenLabs
from .judge import VoiceJudge
from .listener import Listener
from .piper import Piper
from .propose import ModelProposer, RuleProposer
from .speaker import Speaker
from .takes import TRIAL, Takes

LONGEST_CLIMB = 4_000  # characters, or about five minutes: two such clips still fit one request to the listener
PLAYERS = (["afplay"], ["ffplay", "-nodisp", "-autoexit"], ["mpv"], ["paplay"], ["xdg-open"])


@contextmanager
def as_input(source: object) -> Iterator[None]:
    """A fault that would only turn a candidate away is an error in what the user gave."""
    try:
        yield
    except Refused as fault:
        raise InputError(f"Cannot use {source}: {fault}.") from fault


def default_delivery(voice: str | None) -> Delivery:
    delivery = Delivery.default(voice or (ELEVENLABS_VOICE if env(KEY_NAME) else PIPER_VOICES[0]))
    with as_input("--voice"):
        delivery.check()
    return delivery


def env(name: str) -> str:
    return os.environ.get(name, "").strip()


def speaker_for(delivery: Delivery) -> Speaker:
    return Piper() if delivery.model == PIPER else ElevenLabs()


def play_line(clip: Path) -> str:
    player = next((player for player in PLAYERS if shutil.which(player[0])), None)
    return shlex.join([*player, str(clip)]) if player else f"open {clip} in any audio player"


def choose_voices(start: Delivery, given: Sequence[str]) -> list[str]:
    """The voices that a climb may use: those given, or else its own, and the other stock one on Piper."""
    for voice in given:
        if (default_delivery(voice).model == PIPER) != (start.model == PIPER):
            raise InputError(f"{voice} and {start.voice} belong to different engines. Climb one engine at a time.")
    if given and start.voice not in given:
        raise InputError(f"The settings start from {start.voice}. Give it as a --voice too, or change them.")
    return [start.voice, *(given or (PIPER_VOICES if start.voice in PIPER_VOICES else ()))]


def choose_models(settings: Settings) -> tuple[str, str]:
    """The mutator and the evaluator. Of the models set for text climbs, those that cannot do this job are ignored."""
    gemini = "gemini-flash-latest" if env("GEMINI_API_KEY") or env("GOOGLE_API_KEY") else ""
    mutator, evaluator = env("IMPROVE_MUTATOR"), env("IMPROVE_EVALUATOR")
    mutator = settings.mutator or ("" if mutator.startswith("local") else mutator) or gemini or "rules"
    evaluator = settings.evaluator or (evaluator if evaluator.startswith("gemini") else gemini) or "acoustic"
    if evaluator != "acoustic" and not evaluator.startswith("gemini"):
        raise InputError(f"The evaluator {evaluator} cannot listen. Use a Gemini model, or --evaluator acoustic.")
    return mutator, evaluator


def within_cap(run: Run, judge: VoiceJudge, size: int, propose: Propose) -> Propose:
    """Say what a paid climb may cost, and start no iteration that the cap could not see through to the verdict."""
    takes, renders = judge.takes, judge.renders
    each = run.settings.candidates * renders.score + renders.gate
    fixed = renders.verdict + (0 if run.state else renders.baseline)
    left = max(0, run.settings.max_iterations - (len(run.state.rows) - 1 if run.state else 0))
    if not run.state and (least := size * (fixed + each)) > takes.cap:
        raise InputError(
            f"One iteration and the verdict take about {least:,} characters, over the cap of {takes.cap:,}. "
            "Raise --max-characters, or shorten the script."
        )
    run.say(
        f"ElevenLabs bills by the character: {size:,} a take, and about {size * (fixed + left * each):,} "
        f"if all {left} iterations run. The cap is {takes.cap:,} (--max-characters)."
    )

    def capped(champion: Version, history: Sequence[Attempt], n: int) -> Sequence[Candidate]:
        if takes.spent + takes.size(Delivery.of(champion.files)) * (each + renders.verdict) > takes.cap:
            raise Spent("max-characters")
        return propose(champion, history, n)

    return capped


def leave_results(run: Run, takes: Takes) -> None:
    """Leave the before and after clips and the champion's settings, however the run ended."""
    if takes.speaker.paid:
        run.say(f"Sent:    {takes.spent:,} characters to ElevenLabs")
    if not (state := run.state):
        return
    write_whole(settings := run.folder() / "settings.json", Delivery.of(state.champion.files).dump().encode())
    for name, version in [("before", state.original), ("after", state.champion)][: 2 if state.keeps else 1]:
        if take := takes.exhibit(Delivery.of(version.files)):
            write_whole(clip := run.folder() / f"{name}{take.suffix}", take.read_bytes())
            run.say(f"{name.capitalize() + ':':8} {play_line(clip)}")
    run.say(f"Reuse:   improve-voice say --settings {shlex.quote(str(settings))} --text TEXT --out FILE")


def climb(args: argparse.Namespace) -> int:
    settings = Settings.from_args(args)
    if not args.script:
        if not args.apply:
            raise InputError("--script is missing. Give the file with the words to speak, or see --help.")
        with Run(settings) as run:
            return run.apply()
    words, place = script.read_script(args.script)
    if len(words) > LONGEST_CLIMB:
        raise InputError(
            f"{args.script} has {len(words):,} characters, and a climb takes {LONGEST_CLIMB:,}. "
            "Climb an excerpt, then read the whole with `improve-voice say --settings`."
        )
    artifact = Path(args.settings) if args.settings else place.with_suffix(".voice.json")
    if not artifact.parent.is_dir():
        raise InputError(f"There is no folder {artifact.parent} for the settings. Give their place with --settings.")
    starter = "" if args.settings else default_delivery(args.voice[0] if args.voice else None).dump()
    rubric, (mutator, evaluator) = Rubric.load(args.criteria), choose_models(settings)
    with Run(settings, [artifact], starter=starter) as run:
        if args.apply and run.state and run.files not in (run.state.original.files, run.state.champion.files):
            return run.apply()  # the settings were edited since, so they are merged and not climbed
        with as_input(artifact):
            start = Delivery.of(run.files)
        champion = Delivery.of(run.state.champion.files) if run.state else start
        voices = list(dict.fromkeys([*choose_voices(start, args.voice), champion.voice]))
        with closing(speaker_for(start)) as speaker:
            cap = args.max_characters if speaker.paid else math.inf
            takes = Takes(speaker, words, lambda: run.folder() / "takes", run.calls, cap)
            with as_input(f"{args.script} with {artifact}" if artifact.exists() else args.script):
                size = takes.size(start)
            judge: VoiceJudge = (
                AcousticJudge(takes, rubric, voices)
                if evaluator == "acoustic"
                else Listener(takes, rubric, voices, run.model("evaluator", evaluator))
            )
            propose: Propose = (
                RuleProposer(words, voices, run.state.original.files if run.state else run.files)
                if mutator == "rules"
                else ModelProposer(run.model("mutator", mutator), rubric, words, voices)
            )
            if speaker.paid:
                propose = within_cap(run, judge, size, propose)
            speaker.prepare(voices, run.say)
            run.begin(script=words, rubric=rubric.text, judge="acoustic" if evaluator == "acoustic" else "listener")
            run.say(f"Speech: {start.voice} on {start.model}. Judge: {judge.name}.")
            try:
                return run.finish(judge, propose)
            finally:
                leave_results(run, takes)


def say(args: argparse.Namespace) -> int:
    def tell(text: str) -> None:
        print(plain(text), file=sys.stderr)

    out = Path(args.out)
    if out.suffix.lower() not in (".wav", ".mp3") or out.is_dir() or not out.parent.is_dir():
        raise InputError(f"Cannot write {out}. Give a .wav or .mp3 file in a folder that exists.")
    words = script.read_script(args.script)[0] if args.script else script.accept(args.text, "--text")
    with as_input(args.settings):
        delivery = Delivery.parse(read_text(args.settings)) if args.settings else default_delivery(args.voice)
    with as_input("--voice"):
        (delivery := replace(delivery, voice=args.voice or delivery.voice)).check()
    if delivery.text and script.unmarked(delivery.text).split() != words.split():
        tell("The settings' own `text` is not this one, so its marks are left out.")
        delivery = replace(delivery, text="")
    with closing(speaker_for(delivery)) as speaker, tempfile.TemporaryDirectory() as folder:
        takes = Takes(speaker, words, lambda: Path(folder), Calls(Settings("say"), tell))
        with as_input(args.script or "--text"):
            size = takes.size(delivery)
        if speaker.paid:
            takes.cap = args.max_characters
            tell(f"ElevenLabs bills by the character: this take has {size:,}.")
        speaker.prepare([delivery.voice], tell)
        try:
            data = takes.get(delivery, TRIAL)
        except Spent as error:
            failure = RunFailed if takes.spent else InputError
            raise failure(f"This would pass the cap of {takes.cap:,} characters. Raise --max-characters.") from error
        except Unjudged as error:
            raise RunFailed(f"Nothing was written: {error}. Check the settings, and try again.") from error
    write_whole(out, data if out.suffix.lower() == speaker.suffix else audio.encode(*audio.decode(data), out.suffix))
    print(plain(f"Wrote {out}. To hear it: {play_line(out)}"))
    return 0
