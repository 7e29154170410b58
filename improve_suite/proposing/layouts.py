"""Where lines and worked examples go in a prompt, so that they come before the case's own part."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from improve import Message
from improve_suite.base.templates import VARIABLE, fill
from improve_suite.base.text import with_line_ends
from improve_suite.cases.cases import Case
from improve_suite.prompts import chats


class Example(NamedTuple):
    case: Case
    answer: str


def as_example(given: str, output: str) -> str:
    return f"Input: {given}\nOutput: {output}"


def with_lines(text: str, lines: str) -> str:
    return f"{text.rstrip()}\n{lines}\n".lstrip("\n")


class Layout:
    """A plain prompt, which is all instructions. Texts go in with LF line ends."""

    def __init__(self, text: str) -> None:
        self.saved = text
        self.text = text.replace("\r\n", "\n")
        self.instructions = self.text

    def joined(self, instructions: str) -> str:
        return instructions

    def with_instructions(self, instructions: str) -> str:
        """The whole file, with these in the place of its own."""
        return with_line_ends(self.joined(instructions), like=self.saved)

    def with_examples(self, examples: Sequence[Example]) -> str:
        shown = "\n".join(as_example(case.given, answer) for case, answer in examples)
        return self.with_instructions(with_lines(self.instructions, shown))


class TemplateLayout(Layout):
    """Instructions, and then from the first paragraph that has a variable, the case's part."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        before = VARIABLE.split(self.text, maxsplit=1)[0]
        self.instructions = before.rpartition("\n\n")[0]
        self.rest = self.text[len(self.instructions) :].lstrip("\n")

    def joined(self, instructions: str) -> str:
        return f"{instructions.rstrip()}\n\n{self.rest}".lstrip("\n")


class ChatLayout(Layout):
    """The first message holds the instructions. A worked example is a pair of turns."""

    def __init__(self, text: str, messages: Sequence[Message]) -> None:
        super().__init__(text)
        self.last = messages[-1]
        self.first = text_layout(messages[0].content)
        self.instructions = self.first.instructions

    def joined(self, instructions: str) -> str:
        return chats.with_first_content(self.text, self.first.joined(instructions).rstrip())

    def with_examples(self, examples: Sequence[Example]) -> str:
        if self.last.role != "user" or not VARIABLE.search(self.last.content):
            return super().with_examples(examples)
        turns = []
        for case, answer in examples:
            turns.append(Message("user", fill(self.last.content, case.fields)))
            turns.append(Message("assistant", answer))
        return with_line_ends(chats.with_turns_before_last(self.text, turns), like=self.saved)


def text_layout(text: str) -> Layout:
    return TemplateLayout(text) if VARIABLE.search(text) else Layout(text)


def layout_of(text: str) -> Layout:
    if chats.opens_as_chat(text):
        with suppress(ValueError):
            return ChatLayout(text, chats.read_chat(text))
    return text_layout(text)
