"""The command line.

It imports no audio library, so that --help and --status work without the `voice` extra.
"""

import argparse
import importlib.util
import sys
from collections.abc import Sequence

from improve import InputError, Parser, positive

DESCRIPTION = (
    "Climb how a note sounds. The words stay fixed; the voice, pace, pauses and tone change, and "
    "each real win is a commit on improve/TAG. To render once, see: improve-voice say --help."
)
SCRIPT = "the words to speak: a text file, or BRANCH:FILE such as improve/email:email.txt"
VOICE = "an ElevenLabs voice ID, a Piper name such as en_US-john-medium, or a Piper .onnx file"
MAX_CHARACTERS = 10_000  # spending more than this should be a choice
WORKERS = 2  # two requests at a time is what every ElevenLabs plan allows
AUDIO_LIBRARIES = ("numpy", "parselmouth", "soundfile")


def add_cap(parser: Parser) -> None:
    parser.add_argument(
        "--max-characters",
        type=positive(int),
        default=MAX_CHARACTERS,
        metavar="N",
        help="send at most so many characters to ElevenLabs (%(default)s)",
    )


def climb_parser() -> Parser:
    # "resolve" lets --mutator and --evaluator be added again, with help of their own.
    parser = Parser(prog="improve-voice", description=DESCRIPTION, conflict_handler="resolve")
    parser.add_run_flags(threshold=95, workers=WORKERS)
    parser.add_argument("--script", metavar="FILE", help=SCRIPT)
    parser.add_argument(
        "--settings",
        metavar="FILE",
        help="the settings to climb (NAME.voice.json beside the script, if it exists)",
    )
    parser.add_argument(
        "--voice",
        action="append",
        default=[],
        metavar="ID",
        help=f"{VOICE}; repeat it to have others tried",
    )
    parser.add_argument(
        "--criteria",
        default="voice-delivery-quality",
        metavar="RUBRIC",
        help="the rubric (%(default)s)",
    )
    parser.add_argument(
        "--mutator",
        metavar="MODEL",
        help="proposes: rules, or a model (Gemini where its key is set, else rules)",
    )
    parser.add_argument(
        "--evaluator",
        metavar="MODEL",
        help="judges: acoustic, or gemini-NAME (Gemini where its key is set)",
    )
    add_cap(parser)
    return parser


def say_parser() -> Parser:
    parser = Parser(prog="improve-voice say", description="Render a text once.")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--text", help="the words to speak")
    source.add_argument("--script", metavar="FILE", help=SCRIPT)
    parser.add_argument(
        "--out", required=True, metavar="FILE", help="the .wav or .mp3 file to write"
    )
    parser.add_argument(
        "--settings", metavar="FILE", help="delivery settings, such as those that a climb left"
    )
    parser.add_argument("--voice", metavar="ID", help=VOICE)
    add_cap(parser)
    return parser


def require_audio_libraries() -> None:
    if not all(importlib.util.find_spec(name) for name in AUDIO_LIBRARIES):
        raise InputError(
            "The audio libraries are not installed. Run pip install '.[voice]' in a clone."
        )


def run_climb(args: argparse.Namespace) -> int:
    require_audio_libraries()
    from .climb import climb

    return climb(args)


def run_say(args: argparse.Namespace) -> int:
    require_audio_libraries()
    from .say import say

    return say(args)


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:
        argv = sys.argv[1:]
    if argv and argv[0] == "say":
        return say_parser().execute(run_say, argv[1:])
    return climb_parser().execute(run_climb, argv)
