"""The command line. It imports no audio library, so that --help and --status work without the `voice` extra."""

import argparse
import importlib.util
import sys
from collections.abc import Sequence

from improve import InputError, Parser, positive

DESCRIPTION = """Climb how a note sounds. The words stay fixed; the voice, pace, pauses and tone change, and each real
win is a commit on improve/TAG. To render once, see: improve-voice say --help."""
SCRIPT = "the words to speak: a text file, or BRANCH:FILE such as improve/email:email.txt"
VOICE = "an ElevenLabs voice ID, a Piper name such as en_US-john-medium, or a Piper .onnx file"
MAX_CHARACTERS = 10_000  # spending more than this should be a choice


def add_cap(parser: Parser) -> None:
    parser.add_argument(
        "--max-characters", type=positive(int), default=MAX_CHARACTERS, metavar="N",
        help="send at most so many characters to ElevenLabs (%(default)s)",
    )  # fmt: skip


def climb_parser() -> Parser:
    parser = Parser(prog="improve-voice", description=DESCRIPTION, conflict_handler="resolve")
    add = parser.add_argument
    parser.add_run_flags(threshold=95, workers=2)  # two at a time is what every ElevenLabs plan allows
    add("--script", metavar="FILE", help=SCRIPT)
    add("--settings", metavar="FILE", help="the settings to climb (NAME.voice.json beside the script, if it exists)")
    add("--voice", action="append", default=[], metavar="ID", help=f"{VOICE}; repeat it to have others tried")
    add("--criteria", default="voice-delivery-quality", metavar="RUBRIC", help="the rubric (%(default)s)")
    add("--mutator", metavar="MODEL", help="proposes: rules, or a model (Gemini where its key is set, else rules)")
    add("--evaluator", metavar="MODEL", help="judges: acoustic, or gemini-NAME (Gemini where its key is set)")
    add_cap(parser)
    return parser


def say_parser() -> Parser:
    parser = Parser(prog="improve-voice say", description="Render a text once.")
    source, add = parser.add_mutually_exclusive_group(required=True), parser.add_argument
    source.add_argument("--text", help="the words to speak")
    source.add_argument("--script", metavar="FILE", help=SCRIPT)
    add("--out", required=True, metavar="FILE", help="the .wav or .mp3 file to write")
    add("--settings", metavar="FILE", help="delivery settings, such as those that a climb left")
    add("--voice", metavar="ID", help=VOICE)
    add_cap(parser)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    argv = list(sys.argv[1:] if argv is None else argv)
    once = argv[:1] == ["say"]

    def command(args: argparse.Namespace) -> int:
        if not all(map(importlib.util.find_spec, ["numpy", "parselmouth", "soundfile"])):
            raise InputError("The audio libraries are not installed. Run pip install '.[voice]' in a clone.")
        from . import commands

        return commands.say(args) if once else commands.climb(args)

    return (say_parser() if once else climb_parser()).execute(command, argv[once:])
