"""The names that programs may use, as `improve.NAME`. docs/reference.md describes them."""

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
from improve.base.processes import Completed, run_command, shell_line, temporary_folder
from improve.base.safe_text import digest, fence, keyless_env, plain
from improve.base.settings import Settings
from improve.base.threads import parallel, under_deadline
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
    "shell_line",
    "temporary_folder",
    "under_deadline",
    "write_whole",
]
