"""Filling a prompt or a value from a test's vars, as promptfoo's Nunjucks would."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from improve import Message, Refused
from improve_suite.base.templates import VARIABLE, fill
from improve_suite.cases.cases import Case
from improve_suite.promptfoo.references import Unsupported, is_reference
from improve_suite.prompts import chats
from improve_suite.prompts.prompts import Prompts, Stage

BEYOND_VARIABLES = re.compile(r"\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}", re.DOTALL)
OWN_VARIABLES = ("env", "_conversation")  # which promptfoo fills from elsewhere
SEPARATOR = re.compile(r"(?m)^[ \t]*---[ \t]*$")  # between the prompts of one .txt file


def javascript_text(value: Any) -> str:
    """What String(value) gives."""
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return ",".join("" if item is None else javascript_text(item) for item in value)
    if isinstance(value, dict):
        return "[object Object]"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return json.dumps(value)


def unfillable(text: str) -> str:
    """The first piece of template syntax that we cannot fill as promptfoo does, if any."""
    for match in BEYOND_VARIABLES.finditer(text):
        variable = VARIABLE.fullmatch(match[0])
        if not variable or variable["name"] in OWN_VARIABLES or re.search("[ -]", variable["name"]):
            return match[0][:60]
    return ""


def render(text: str, variables: Mapping[str, Any]) -> str:
    """A variable that is missing becomes empty. Raises Unsupported for logic."""
    if unfillable(text):
        raise Unsupported("template logic")
    return fill(text, variables, keep_unknown=False, show=javascript_text, exact=True)


class PromptfooPrompts(Prompts):
    """A plain text is the user's turn, and no field of a case is special."""

    trims_replies = False
    unknown_variable = "is left empty"

    def is_chat(self, path: str, text: str) -> bool:
        return path.endswith(chats.SUFFIXES) or chats.opens_as_chat(text)

    def stage(self, path: str, text: str) -> Stage:
        if path.endswith(".txt"):
            text = text.strip()
            if SEPARATOR.search(text):
                raise Refused(f"{path} has a line of ---, which promptfoo reads as a second prompt")
        stage = super().stage(path, text)
        for message in stage.messages:
            if found := unfillable(message.content):
                raise Refused(f"{path} has {found}, and only plain variables are supported")
            if stage.is_chat and is_reference(message.content):
                raise Refused(f"{path} has a message in another file, which is unsupported")
        return stage

    def meet(self, cases: Sequence[Case]) -> None:
        self.blanks = dict.fromkeys(self.variables, "")

    def conversation(self, stage: Stage, case: Case, previous: str | None) -> list[Message]:
        messages = [Message(role, render(text, case.fields)) for role, text in stage.messages]
        if stage.is_chat:
            return messages
        return [Message("user", messages[0].content)]
