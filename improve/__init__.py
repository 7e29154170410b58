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

Programs may use what `__all__` lists. The modules are internal.
"""

from improve.base.errors import (
    BadReply,
    Beaten,
    Busy,
    EditError,
    InputError,
    Refused,
    Rejected,
    RunFailed,
    Spent,
    Unjudged,
)
from improve.base.processes import Completed, run_command, temporary_folder
from improve.base.safe_text import digest, fence, keyless_env, plain
from improve.base.settings import Settings
from improve.base.threads import parallel, under_deadline
from improve.base.version import __version__ as __version__
from improve.base.vocabulary import (
    Attempt,
    Candidate,
    Cost,
    Edit,
    Files,
    Flag,
    Judge,
    Outcome,
    Propose,
    Score,
    Verdict,
    Version,
)
from improve.cli.by_file import ByFile, FileOutcome
from improve.cli.command import main
from improve.cli.judges import rubric_judge
from improve.cli.parser import Parser, positive
from improve.cli.project import Project
from improve.embedded.model import LocalModel
from improve.formats.opening import text_in as read_text
from improve.guards.guards import Guards
from improve.judging.rubric import Rubric
from improve.loop.roles import open_model
from improve.loop.run import Run, climb
from improve.models.calls import Calls
from improve.models.model import Message, Model
from improve.models.replies import Audio, shape
from improve.models.transport import HttpReply, fetch, read_key, read_url, retry_after
from improve.proposing.proposer import Proposer
from improve.sandbox.sandbox import Sandbox
from improve.store.git import run_git
from improve.store.scratch import Scratch
from improve.text.files import write_whole
from improve.text.ladder import Edited, apply_edit
from improve.text.patterns import novel

__all__ = [
    "Attempt",
    "Audio",
    "BadReply",
    "Beaten",
    "Busy",
    "ByFile",
    "Calls",
    "Candidate",
    "Completed",
    "Cost",
    "Edit",
    "EditError",
    "Edited",
    "FileOutcome",
    "Files",
    "Flag",
    "Guards",
    "HttpReply",
    "InputError",
    "Judge",
    "LocalModel",
    "Message",
    "Model",
    "Outcome",
    "Parser",
    "Project",
    "Propose",
    "Proposer",
    "Refused",
    "Rejected",
    "Rubric",
    "Run",
    "RunFailed",
    "Sandbox",
    "Score",
    "Scratch",
    "Settings",
    "Spent",
    "Unjudged",
    "Verdict",
    "Version",
    "apply_edit",
    "climb",
    "digest",
    "fence",
    "fetch",
    "keyless_env",
    "main",
    "novel",
    "open_model",
    "parallel",
    "plain",
    "positive",
    "read_key",
    "read_text",
    "read_url",
    "retry_after",
    "rubric_judge",
    "run_command",
    "run_git",
    "shape",
    "temporary_folder",
    "under_deadline",
    "write_whole",
]
