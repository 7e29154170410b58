"""What is climbed of the artifact: all of it, or one prompt among other things in a file."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from improve import Files, Refused
from improve_suite.base.text import with_line_ends


class View:
    """The whole artifact."""

    fixed = ""  # the text that no edit may touch

    def shown(self, files: Files) -> Files:
        """What the mutator, the guards and the runner are given. Raises Refused."""
        return files

    def whole(self, shown: Files) -> Files:
        """The artifact that holds what was shown."""
        return shown


@dataclass(frozen=True)
class Part(View, ABC):
    """One stretch of a file, shown as if it were a file by itself. Its text has LF line ends."""

    path: str
    before: str
    written: str  # as the file had it when it was found
    after: str
    name: str = "prompt.txt"  # under which it is shown

    @property
    def fixed(self) -> str:  # type: ignore[override]
        return self.before + self.after

    @abstractmethod
    def read(self, written: str) -> str:
        """The text that is so written in the file. Raises ValueError."""

    @abstractmethod
    def write(self, text: str) -> str:
        """How a text is written in the file, as like the original as it can be."""

    def shown(self, files: Files) -> Files:
        text = files[self.path]
        if not (text.startswith(self.before) and text.endswith(self.after)):
            raise Refused(f"changes {self.path} outside its prompt")
        written = text[len(self.before) : len(text) - len(self.after)]
        try:
            return {self.name: self.read(written.replace("\r\n", "\n"))}
        except ValueError as error:
            raise Refused(f"leaves no one prompt in its place in {self.path}") from error

    def whole(self, shown: Files) -> Files:
        text = shown[self.name].replace("\r\n", "\n")
        written = self.written.replace("\r\n", "\n")
        if text != self.read(written):
            written = self.write(text)
        return {self.path: self.before + with_line_ends(written, like=self.fixed) + self.after}
