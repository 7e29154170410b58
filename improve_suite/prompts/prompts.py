"""How the artifacts become conversations: as system prompts, templates or chats, in a row."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from improve import Files, InputError, Message, Refused
from improve_suite.base.templates import field_for, fill, logic_in, variables_in
from improve_suite.cases.cases import Case
from improve_suite.prompts import chats

INPUT = "input"  # what comes in to the first prompt
PREVIOUS = "previous"  # and to each later one: the reply to the prompt before it
ANSWER_NAME = re.compile(r"(?i)expected.*|answer|label|category")


@dataclass(frozen=True)
class Stage:
    """One prompt of a version, not yet filled."""

    messages: Sequence[Message]  # a plain text is one system message
    is_chat: bool

    @property
    def variables(self) -> list[str]:
        return variables_in("\n".join(message.content for message in self.messages))


class Prompts:
    """The artifacts in their order. Whether each is a chat is decided once, by its original."""

    def __init__(self, original: Files) -> None:
        """Raises InputError for a chat that cannot be read."""
        self.paths = list(original)
        self.chats = {path for path, text in original.items() if self.is_chat(path, text)}
        try:
            self.original = self.stages(original)
        except Refused as error:
            raise InputError(f"{error}. Mend it.") from error
        self.blanks: dict[str, str] = {}  # for the fields that some cases have and others lack

    def is_chat(self, path: str, text: str) -> bool:
        return path.lower().endswith(chats.SUFFIXES) and chats.opens_as_chat(text)

    def stages(self, files: Files) -> list[Stage]:
        """Raises Refused for a chat that cannot be read."""
        return [self.stage(path, files[path].replace("\r\n", "\n")) for path in self.paths]

    def stage(self, path: str, text: str) -> Stage:
        if path not in self.chats:
            return Stage([Message("system", text)], is_chat=False)
        try:
            return Stage(chats.read_chat(text), is_chat=True)
        except ValueError as error:
            raise Refused(f"{path} cannot be read as a chat: {error}") from error

    @property
    def variables(self) -> list[str]:
        """The names that the original asks of a case."""
        first, *later = self.original
        names = first.variables
        for stage in later:
            names += [name for name in stage.variables if name != PREVIOUS]
        return list(dict.fromkeys(names))

    @property
    def logic(self) -> list[str]:
        """The original's template syntax that is more than a variable."""
        messages = [message for stage in self.original for message in stage.messages]
        return logic_in("\n".join(message.content for message in messages))

    @property
    def is_plain(self) -> bool:
        """Whether there is one system prompt, which is sent as it stands."""
        return len(self.paths) == 1 and not self.chats and not self.blanks

    def meet(self, cases: Sequence[Case]) -> None:
        """Learn the cases' fields. Raises InputError for a case that cannot be sent."""
        for case in cases:
            if not case.given.strip():
                raise InputError(
                    f"The case {case.id!r} has an empty input, which a model cannot be sent. "
                    "Fill it in."
                )
        fields = {name for case in cases for name in case.fields}
        for logic in self.logic:
            if any(field_for(word, fields) for word in re.findall(r"\w+", logic)):
                raise InputError(
                    f"The prompt has the template logic {logic}, and only variables are filled. "
                    "Climb it with --promptfoo, or with a --runner that fills it."
                )
        used = [field_for(variable, fields) for variable in self.variables]
        self.blanks = {name: "" for name in used if name}
        for case in cases:
            roles = [role for role, _ in self.conversation(self.original[0], case, previous=None)]
            if "user" not in roles:
                raise InputError(
                    f"{self.paths[0]} has no user message, and the case {case.id!r} has no "
                    "`input`. Add either."
                )

    def warnings(self, cases: Sequence[Case]) -> Iterator[str]:
        for logic in self.logic[:1]:
            yield f"Warning: {logic} names no field of a case, so it is sent as it stands."
        yield from describe_lacking("the prompt", self.variables, cases)
        for variable in self.variables:
            if ANSWER_NAME.fullmatch(field_for(variable, self.blanks)):
                yield (
                    f"Warning: {{{{{variable}}}}} in the prompt is filled from the case, "
                    "so the model may be given its answer."
                )

    def fill(self, text: str, fields: Mapping[str, Any]) -> str:
        return fill(text, {**self.blanks, **fields})

    def conversation(self, stage: Stage, case: Case, previous: str | None) -> list[Message]:
        """What the model is sent. `previous` is the reply to the stage before, if there was one.

        What comes in is the user's last turn, unless the prompt places it with a variable. A plain
        text that no turn follows is itself the user's turn.
        """
        fields = case.fields
        name, incoming = INPUT, case.input
        if previous is not None:
            name, incoming = PREVIOUS, previous
            fields = {**fields, PREVIOUS: previous}
        messages = [Message(role, self.fill(text, fields)) for role, text in stage.messages]
        is_placed = any(field_for(variable, [name]) for variable in stage.variables)
        if incoming.strip() and not is_placed:
            return [*messages, Message("user", incoming)]
        if stage.is_chat:
            return messages
        return [Message("user", messages[0].content)]

    def guard(self, champion: Files, candidate: Files) -> None:
        """Raises Refused for a candidate that cannot be sent."""
        for path, old, new in zip(self.paths, self.original, self.stages(candidate), strict=True):
            if has_user_turn(old) and not has_user_turn(new):
                raise Refused(f"leaves {path} without a user message")


def has_user_turn(stage: Stage) -> bool:
    return any(message.role == "user" for message in stage.messages)


def describe_lacking(owner: str, variables: Sequence[str], cases: Sequence[Case]) -> Iterator[str]:
    """A warning for each variable that some or all of the cases have no field for."""
    for variable in variables:
        lacking = [case.id for case in cases if not field_for(variable, case.fields)]
        written = f"{{{{{variable}}}}} in {owner}"
        if len(lacking) == len(cases):
            yield f"Warning: no case has a field for {written}, so it stays as it is."
        elif lacking:
            yield (
                f"Warning: {len(lacking)} of the cases, such as {lacking[0]!r}, "
                f"have no field for {written}."
            )


def refuse_new_fields(champion: Files, candidate: Files, fields: Collection[str]) -> None:
    """A new variable, such as {{expected}}, would hand the model its answer on every case."""
    used = {
        field_for(variable, fields) for text in champion.values() for variable in variables_in(text)
    }
    for text in candidate.values():
        for variable in variables_in(text):
            if field_for(variable, fields) not in {*used, "", INPUT}:
                raise Refused(
                    f"brings in the case's field {{{{{variable}}}}}, which the prompt is not given "
                    "(guard: variable)"
                )
