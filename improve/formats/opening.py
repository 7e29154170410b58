"""Opening a Word file or a notebook."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from improve.base.errors import InputError
from improve.formats.container import Container
from improve.text.files import BINARY, MAX_BYTES, read_start, read_text

WORD_SUFFIXES = (".docx", ".docm", ".dotx")
NOTEBOOK_SUFFIX = ".ipynb"
COMPOUND_FILE = b"\xd0\xcf\x11\xe0"  # an old .doc, or a .docx with a password
MAX_CONTAINER = 500 * MAX_BYTES


def is_container(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix == ".doc":  # which some plain texts are called too
        return read_start(path).startswith((COMPOUND_FILE, b"PK\x03\x04"))
    return suffix in (*WORD_SUFFIXES, NOTEBOOK_SUFFIX)


def open_container(path: Path) -> Container:
    """Raises InputError."""
    if os.path.isfile(path) and os.path.getsize(path) > MAX_CONTAINER:
        raise InputError(f"{path} is over {MAX_CONTAINER // MAX_BYTES} MB. Split it.")
    container = container_of(read_start(path, MAX_CONTAINER), path)
    if len(container.text.encode()) > MAX_BYTES:
        raise InputError(f"{path} has over 1 MB of text. Split it and give one part at a time.")
    if found := BINARY.search(container.text):
        raise InputError(f"{path} has the control character {found[0]!r} in its text. Remove it.")
    return container


def container_of(data: bytes, path: Path) -> Container:
    if path.suffix.lower() == NOTEBOOK_SUFFIX:
        from improve.formats.notebook import Notebook

        return Notebook(data, str(path))
    if data.startswith(COMPOUND_FILE):
        if "EncryptedPackage".encode("utf-16-le") in data:
            raise InputError(f"{path} is encrypted. In Word, save a copy with no password.")
        raise InputError(
            f"{path} is in Word's old .doc format, or is encrypted. "
            "In Word, save it as .docx with no password."
        )
    from improve.formats.word.file import WordFile

    return WordFile(data, str(path))


def text_in(path: str | Path) -> str:
    """The text of a text file, a Word file or a notebook. Raises InputError."""
    return open_container(Path(path)).text if is_container(Path(path)) else read_text(path)


def text_size(path: str) -> int:
    """In bytes; 0 where the file cannot be read."""
    with suppress(InputError, OSError):
        return len(text_in(path).encode()) if is_container(Path(path)) else os.path.getsize(path)
    return 0
