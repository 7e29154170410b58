"""Improve a file by small edits, and keep only the ones that prove themselves.

The loop is in `loop/loop.py`. Each part imports only from those above it:

    base       Vocabulary, errors, settings, threads and child processes.
    text       Encodings, sentences, patches and the edit ladder.
    formats    For each kind of file: which spans are prose, and whether a text is still sound.
    sandbox    Running the user's commands on code that a model wrote.
    models     One client for each service, and the counting, retrying and journalling of calls.
    store      Git, the state and its migrations, the log, and the working files.
    guards     What is refused or held before a judge is paid.
    judging    Rubrics, goals, ballots, decoys and the verdict.
    proposing  The mutator.
    embedded   The keyless model, with its own judge and mutator.
    reporting  What a run shows: progress, the summary and the review page.
    loop       The loop and its iterations. Start with `loop.py`.
    cli        The commands, their flags and the review.

Programs may use what `exports.py` lists. The modules are internal.
"""

import importlib
from typing import TYPE_CHECKING

from improve.base.version import __version__ as __version__
from improve.cli.command import main as main

if TYPE_CHECKING:
    from improve.exports import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        """Load the rest when a name is first used, so that --help starts at once."""
        return getattr(importlib.import_module("improve.exports"), name)

    def __dir__() -> list[str]:
        return importlib.import_module("improve.exports").__all__
