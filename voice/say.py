"""The `say` command: render a text once, with no repository and no run."""

import argparse
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from improve import (
    Calls,
    InputError,
    RunFailed,
    Settings,
    Spent,
    Unjudged,
    plain,
    read_text,
    temporary_folder,
    write_whole,
)

from . import audio, script
from .account import choose_voice
from .choices import as_input, default_delivery, speaker_for
from .delivery import Delivery
from .takes import TRIAL, Takes


def say(args: argparse.Namespace) -> int:
    """Write one take to --out. On any failure that file is left as it was."""
    out = Path(args.out)
    if out.suffix.lower() not in (".wav", ".mp3") or out.is_dir() or not out.parent.is_dir():
        raise InputError(f"Cannot write {out}. Give a .wav or .mp3 file in a folder that exists.")
    words = read_words(args)
    delivery = read_delivery(args, words)
    with closing(speaker_for(delivery)) as speaker, temporary_folder() as folder:
        takes = Takes(speaker, words, lambda: folder, Calls(Settings("say"), tell))
        with as_input(args.script or "--text"):
            size = takes.size(delivery)
        if not (args.voice or args.settings or delivery.on_piper):
            choice = choose_voice(tell)
            tell(choice.notice)
            delivery = replace(delivery, voice=choice.voice)
        if delivery.caveat:
            tell(delivery.caveat)
        if speaker.paid:
            takes.cap = args.max_characters
            tell(f"ElevenLabs bills by the character: this take has {size:,}.")
        speaker.prepare([delivery.voice], tell)
        data = render(takes, delivery)
    if out.suffix.lower() != speaker.suffix:
        data = audio.convert(data, out.suffix)
    write_whole(out, data)
    print(plain(f"Wrote {out}. To hear it: {audio.play_line(out)}"))
    return 0


def tell(text: str) -> None:
    print(plain(text), file=sys.stderr)


def read_words(args: argparse.Namespace) -> str:
    if not args.script:
        return script.accept(args.text, "--text")
    words, _ = script.read_script(args.script)
    return words


def read_delivery(args: argparse.Namespace, words: str) -> Delivery:
    """The settings for these words, with --voice in place of their own. Raises InputError."""
    if not args.settings:
        return default_delivery(args.voice)
    with as_input(args.settings):
        delivery = Delivery.parse(read_text(args.settings))
    if args.voice:
        delivery = replace(delivery, voice=args.voice)
        with as_input("--voice"):
            delivery.check()
    if delivery.text and script.unmarked(delivery.text).split() != words.split():
        tell("The settings' own `text` is not this one, so its marks are left out.")
        return replace(delivery, text="")
    return delivery


def render(takes: Takes, delivery: Delivery) -> bytes:
    """One take. What a climb would outlive ends this command, as InputError or RunFailed."""
    try:
        return takes.get(delivery, TRIAL)
    except Spent as error:
        message = f"This would pass the cap of {takes.cap:,} characters. Raise --max-characters."
        if takes.spent:  # the take fits the cap, and failed tries used it up
            raise RunFailed(message) from error
        raise InputError(message) from error
    except Unjudged as error:
        raise RunFailed(
            f"Nothing was written: {error}. Check the settings, and try again."
        ) from error
