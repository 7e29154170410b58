"""The working files: the artifact as the user has it."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from improve.base.errors import InputError, Refused, RunFailed
from improve.base.vocabulary import Files
from improve.store.git import Repository
from improve.text.files import (
    BINARY,
    Encoding,
    decode_file,
    read_start,
    write_together,
)
from improve.text.spans import with_line_ends_like


class Artifact:
    """The files that a run climbs, as they stand in the user's checkout.

    With a `starter`, a path that does not exist yet is taken to hold that text.
    """

    def __init__(
        self,
        paths: Sequence[str | Path],
        starter: str | None,
        find_repository: Callable[[Sequence[Path]], Repository],
        known_codec: Callable[[Path, bytes], str],
    ) -> None:
        self.known_codec = known_codec  # gives "" where it is to be detected
        read = {}
        missing = []
        for path in map(Path, paths):
            if starter is not None and not os.path.lexists(path):
                missing.append(path.resolve())
                read[path.resolve()] = starter, Encoding()
            else:
                read[path.resolve()] = self.decode(read_start(path), path)
        self.repository = find_repository(list(read))
        self.root = self.repository.root

        self.files: dict[str, str] = {}
        self.encodings: dict[str, Encoding] = {}
        for path, (text, encoding) in read.items():
            self.files[self.name_of(path)] = text
            self.encodings[self.name_of(path)] = encoding
        self.unwritten = [self.name_of(path) for path in missing]

    def decode(self, data: bytes, path: Path) -> tuple[str, Encoding]:
        return decode_file(data, str(path), self.known_codec(path.resolve(), data))

    @property
    def legacy_codecs(self) -> dict[str, str]:
        """By path, each codec that is no form of Unicode."""
        return {
            path: encoding.codec
            for path, encoding in self.encodings.items()
            if not encoding.codec.startswith("utf")
        }

    def name_of(self, path: Path) -> str:
        if not path.is_relative_to(self.root):
            raise InputError(f"{path} is outside {self.root}. Give files of one repository.")
        return path.relative_to(self.root).as_posix()

    def go_on_from(self, original: Files) -> None:
        """Give each file that is still unwritten the text that an earlier run began with."""
        for path in self.unwritten:
            if path in original:
                self.files[path] = original[path]

    def encode(self, files: Files) -> dict[str, bytes]:
        """The bytes of each file. Raises Refused for a path or a text that cannot be saved."""
        contents = {}
        for path, text in files.items():
            leads_to = (self.root / path).resolve().as_posix()
            if leads_to != f"{self.root.as_posix()}/{path}" or ".git" in path.lower().split("/"):
                raise Refused(f"{path!r} is no plain path inside the repository")
            if BINARY.search(text):  # we could never read the file again
                raise Refused(f"{path} would hold a control character that no text has")
            encoding = self.encodings.get(path, Encoding())
            try:
                contents[path] = encoding.encode(text)
            except UnicodeEncodeError as error:
                char = error.object[error.start]
                raise Refused(
                    f"the file's encoding, {encoding.codec}, cannot hold {char!r}"
                ) from error
        return contents

    def read_at(self, commit: str, like: Files) -> dict[str, str]:
        """Those of some files that a commit has, with their line ends, which git may change."""
        files = {}
        for path, known in like.items():
            data = self.repository.read(commit, path)
            if data is None:
                continue
            text, _ = self.decode(data, self.root / path)
            files[path] = with_line_ends_like(known, text)
        return files

    def read_afresh(self, path: str) -> str | None:
        """What a working file holds at this moment; None where there is none."""
        file = self.root / path
        if not file.exists():
            return None
        text, self.encodings[path] = self.decode(read_start(file), file)
        return text

    def write(self, files: Files) -> None:
        """Write working files: all of them, or where one cannot be saved, none."""
        try:
            contents = self.encode(files)
        except Refused as error:
            raise RunFailed(
                f"Nothing was changed: {error}. Save the file as UTF-8 and apply again."
            ) from error
        try:
            for path in contents:
                (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            write_together({self.root / path: data for path, data in contents.items()})
        except OSError as error:
            raise RunFailed(
                f"Cannot write {', '.join(contents)}: {error.strerror}. "
                "Check the permissions and the free space, and apply again."
            ) from error
