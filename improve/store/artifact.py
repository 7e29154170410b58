"""The working files: the artifact as the user has it."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from improve.base.errors import InputError, Refused, RunFailed
from improve.base.vocabulary import Files
from improve.formats.container import Container, Remark
from improve.formats.opening import container_of, is_container, open_container
from improve.store.backups import Backups
from improve.store.git import Repository
from improve.store.overwriting import overwrite_all
from improve.text.files import (
    BINARY,
    Encoding,
    decode_file,
    read_start,
)
from improve.text.spans import with_line_ends_like

Remarks = Mapping[str, Sequence[Remark]]  # by path


class Artifact:
    """The files that a run climbs, as they stand in the user's checkout.

    With a `starter`, a path that does not exist yet is taken to hold that text. This is the one
    place where bytes become text and back: by an encoding, or by a container such as a Word file.
    """

    def __init__(
        self,
        paths: Sequence[str | Path],
        starter: str | None,
        find_repository: Callable[[Sequence[Path]], Repository],
        known_codec: Callable[[Path, bytes], str],
        is_climbed_raw: Callable[[Path], bool] = lambda _: False,
    ) -> None:
        self.known_codec = known_codec  # gives "" where it is to be detected
        self.is_climbed_raw = is_climbed_raw  # as a notebook is, in the run of an earlier release
        self.known_versions: Sequence[Files] = ()
        self.container_at = lru_cache(maxsize=1)(self.read_container_at)
        read: dict[Path, tuple[str, Encoding | Container]] = {}
        missing = []
        for path in map(Path, paths):
            if starter is not None and not os.path.lexists(path):
                missing.append(path.resolve())
                read[path.resolve()] = starter, Encoding()
            else:
                read[path.resolve()] = self.read(path)
        self.repository = find_repository(list(read))
        self.root = self.repository.root

        self.files: dict[str, str] = {}
        self.encodings: dict[str, Encoding] = {}
        self.containers: dict[str, Container] = {}
        for path, (text, form) in read.items():
            self.files[self.name_of(path)] = self.take_note(self.name_of(path), text, form)
        self.unwritten = [self.name_of(path) for path in missing]

    def read(self, path: Path) -> tuple[str, Encoding | Container]:
        if is_container(path) and not self.is_climbed_raw(path.resolve()):
            container = open_container(path)
            return container.text, container
        return self.decode(read_start(path), path)

    def take_note(self, path: str, text: str, form: Encoding | Container) -> str:
        """Remember how to write a file that was read. Returns its text as the run spells it."""
        if isinstance(form, Encoding):
            self.encodings[path] = form
            return text
        self.containers[path] = form
        known = (files[path] for files in self.known_versions if path in files)
        return next(filter(form.says, known), text)

    def recognise(self, versions: Sequence[Files]) -> None:
        """Take a container for one of these versions, though it may number a list otherwise."""
        self.known_versions = versions
        for path, container in self.containers.items():
            self.files[path] = self.take_note(path, container.text, container)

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

    def encode_text(self, path: str, text: str) -> bytes:
        """Raises Refused for a path or a text that cannot be saved."""
        leads_to = (self.root / path).resolve().as_posix()
        if leads_to != f"{self.root.as_posix()}/{path}" or ".git" in path.lower().split("/"):
            raise Refused(f"{path!r} is no plain path inside the repository")
        if BINARY.search(text):  # we could never read the file again
            raise Refused(f"{path} would hold a control character that no text has")
        encoding = self.encodings.get(path, Encoding())
        try:
            return encoding.encode(text)
        except UnicodeEncodeError as error:
            char = error.object[error.start]
            raise Refused(f"the file's encoding, {encoding.codec}, cannot hold {char!r}") from error

    def check(self, old: Files, new: Files) -> None:
        """Raise Refused for an edit that could not be saved, or makes no sense in its file."""
        for path, text in new.items():
            self.encode_text(path, text)
            if path in self.containers and text != old.get(path, text):
                self.containers[path].check(old[path], text)

    def harm_of(self, old: Files, new: Files) -> str:
        """Why a held edit cannot be written, even at the author's wish. Empty where it can."""
        for path, container in self.containers.items():
            for hazard in container.hazards(old[path], new[path]) if path in old else ():
                if hazard.is_fatal:
                    return hazard.reason
        return ""

    def encode(self, files: Files, remarks: Remarks | None = None) -> dict[str, bytes]:
        """The bytes of each file, as the user is to have it. Raises Refused."""
        contents = {}
        for path, text in files.items():
            contents[path] = self.encode_text(path, text)
            if path in self.containers:
                contents[path] = self.containers[path].with_text(
                    text, (remarks or {}).get(path, ())
                )
        return contents

    def branch_path(self, path: str) -> str:
        """A Word file is not on the branch: its text is, beside it."""
        return path + self.containers[path].text_suffix if path in self.containers else path

    def encode_for_branch(self, files: Files, like: str = "") -> dict[str, bytes]:
        """What a commit holds. A notebook's code stays as in the commit `like`, where it can."""
        contents = {}
        for path, text in files.items():
            if self.branch_path(path) != path:
                contents[self.branch_path(path)] = self.encode_text(path, text)
                continue
            if path in self.containers and like and (earlier := self.container_at(like, path)):
                with suppress(Refused):  # where the author has added or removed a cell since
                    contents[path] = earlier.with_text(text)
                    continue
            contents |= self.encode({path: text})
        return contents

    def read_container_at(self, commit: str, path: str) -> Container | None:
        data = self.repository.read(commit, path)
        with suppress(InputError):
            return container_of(data or b"", self.root / path)
        return None

    def read_at(self, commit: str, like: Files) -> dict[str, str]:
        """Those of some files that a commit has, with their line ends, which git may change."""
        files = {}
        for path, known in like.items():
            data = self.repository.read(commit, self.branch_path(path))
            if data is None:
                continue
            if path in self.containers and self.branch_path(path) == path:
                files[path] = container_of(data, self.root / path).text
            else:
                files[path] = with_line_ends_like(known, self.decode(data, self.root / path)[0])
        return files

    def read_afresh(self, path: str) -> str | None:
        """What a working file holds at this moment; None where there is none."""
        file = self.root / path
        if not file.exists():
            return None
        return self.take_note(path, *self.read(file))

    def write(self, files: Files, remarks: Remarks, backups: Backups) -> None:
        """Write working files: all of them, or where one cannot be saved, none."""
        contents = {path: self.content_for(path, text, remarks) for path, text in files.items()}
        self.save(contents, backups)

    def write_back(self, files: Files, backups: Backups) -> None:
        """Like `write`. A container that has not been saved since gets its very bytes back."""
        contents = {}
        for path, text in files.items():
            backup = None
            if path in self.containers:
                backup = backups.before(path, self.containers[path].data)
            contents[path] = backup or self.content_for(path, text, {})
        self.save(contents)

    def content_for(self, path: str, text: str, remarks: Remarks) -> bytes:
        try:
            return self.encode({path: text}, remarks)[path]
        except Refused as error:
            remedy = "Save the file as UTF-8 and apply again."
            if path in self.containers:
                remedy = f"Run `improve {path}` again, or drop that edit with --review."
            raise RunFailed(f"Nothing was changed: {error}. {remedy}") from error

    def save(self, contents: Mapping[str, bytes], backups: Backups | None = None) -> None:
        containers = {path: self.containers[path] for path in contents if path in self.containers}
        for path, container in containers.items():
            if container.is_open(self.root / path):
                raise RunFailed(
                    f"Nothing was changed, since {path} is open in Word or LibreOffice. "
                    "Close it there, and run this again."
                )
        try:
            if backups:
                for path, container in containers.items():
                    backups.keep(path, container.data, contents[path])
            overwrite_all({self.root / path: data for path, data in contents.items()})
        except OSError as error:
            raise RunFailed(
                f"Cannot write {', '.join(contents)}: {error.strerror}. "
                "Check the permissions and the free space, and apply again."
            ) from error
