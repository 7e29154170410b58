"""What a run says and allows when the embedded model is its mutator."""

from __future__ import annotations

import argparse
import dataclasses
from typing import Any

from improve.base.safe_text import counted
from improve.embedded.model import LocalModel
from improve.embedded.sentences import sentences_of
from improve.loop.run import Run
from improve.models.model import Model

SECONDS_TO_START = 90  # on two cores, as the demo takes to its first fix
SECONDS_A_SENTENCE = 10
DOWNLOAD = "2.5 GB"  # of the default's ready build, and the entailment model


def introduce(run: Run, args: argparse.Namespace, mutator: Model) -> None:
    """Say what to expect, before any download. It stops by itself, so lift the usual limits."""
    lines = [
        "The embedded model corrects, tightens and cuts English sentences, one at a time. "
        "It cannot restructure, change the tone, add anything or follow any other goal."
    ]
    if isinstance(mutator, LocalModel) and mutator.needs_the_default_download():
        lines.append(f"It must first be downloaded, once: about {DOWNLOAD}.")
    if not run.state:
        sentences = sum(len(sentences_of(path, text)) for path, text in run.files.items())
        minutes = max(1, round((SECONDS_TO_START + SECONDS_A_SENTENCE * sentences) / 60))
        lines.append(
            f"On two cores, expect about {counted(minutes, 'minute')} "
            f"for {counted(sentences, 'sentence')}."
        )
    lines.append(
        "For a stronger, faster model: export GEMINI_API_KEY=... "
        "(free at https://aistudio.google.com/apikey)"
    )
    run.say("\n".join(lines))

    if run.settings.edits > 1:
        enough = max(run.settings.max_iterations, sum(map(len, run.files.values())))
        limits = {"max_iterations": enough, "patience": enough, "threshold": None}
        limits["edits"] = 2  # it offers one at a time, beside any that has waited
        given = getattr(args, "given", ())
        lifted: dict[str, Any] = {name: limits[name] for name in limits if name not in given}
        run.settings = dataclasses.replace(run.settings, **lifted)
