"""--estimate: what a climb should cost, worked out with no model and no change to any file."""

from __future__ import annotations

import argparse
import json
import math
from typing import NamedTuple

from improve.base.errors import InputError
from improve.base.safe_text import lf
from improve.base.settings import STDIN, Settings, run_file
from improve.cli.climb import own_settings
from improve.formats.opening import text_in
from improve.loop.roles import is_embedded
from improve.store.saved import peek
from improve.text.pages import SECTION, Page
from improve.text.sentences import sentence_stops

CHARACTERS_IN_A_TOKEN = 4
# These two are fitted to the runs in docs/measurements.md. In characters, sent and received:
EACH_CALL = 4200  # the instructions, the rubric, the schema and the reply
COPIES_IN_A_CALL = 1.5  # of the text, since a ballot or a verdict has two versions of a part
ROUND = 4  # calls: a proposal, a ballot and its mirror image, and a score
# For each sentence that the embedded model reads: its calls, and the tokens in each.
EMBEDDED_CALLS = 8
EMBEDDED_TOKENS = 150


class Estimate(NamedTuple):
    calls: int
    tokens: int


def estimate_for(text: str, context: str, args: argparse.Namespace) -> Estimate:
    page = Page(text, whole=args.edits == 1)
    sections = math.ceil(len(text) / SECTION) if page.is_long else 1
    if args.edits == 1:
        each = 1 + args.candidates + (args.eval_runs - 1) + 4
        calls = args.eval_runs + args.max_iterations * each + 4
    else:  # a short text often gets a second round, for a repair or for more votes
        calls = sections * (1 + ROUND) + 2 + ROUND // 2
    calls += not args.criteria
    calls = min(calls, args.max_calls or calls)
    characters = EACH_CALL + len(context) + COPIES_IN_A_CALL * len(text) / sections
    if page.is_long:  # the verdict reads all the sections at once
        characters += 2 * COPIES_IN_A_CALL * len(text) / calls
    return Estimate(calls, round(calls * characters / CHARACTERS_IN_A_TOKEN))


def is_finished(settings: Settings, text: str, goal: str) -> bool:
    """Whether the saved run has its verdict on this text, for this goal."""
    state = None if settings.restart else peek(run_file(settings, "state.json"))
    if not state or not state.verdict or goal not in ("", state.memory.goal.text):
        return False
    known = [*state.original.files.values(), *state.champion.files.values()]
    return text in map(lf, known)


def show_estimate(args: argparse.Namespace) -> int:
    if not args.artifact or args.file == STDIN:
        raise InputError("--estimate needs a file, as in: improve letter.txt --estimate")
    settings = own_settings(args)
    text = text_in(args.artifact)
    context = "\n\n".join(text_in(path) for path in args.context)
    estimate = estimate_for(text, context, args)
    if is_finished(settings, text, args.goal):
        estimate = Estimate(0, 0)
    elif is_embedded(settings, "mutator"):
        calls = EMBEDDED_CALLS * len(sentence_stops(text))
        estimate = Estimate(calls, calls * EMBEDDED_TOKENS)
    if args.json:
        print(json.dumps(estimate._asdict()))
    else:
        print(f"Expect about {estimate.calls} calls and {round(estimate.tokens, -2):,} tokens.")
    return 0
