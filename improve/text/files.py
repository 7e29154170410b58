"""Reading text as people save it, and writing it whole."""

from __future__ import annotations

import codecs
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from improve.base.errors import InputError
from improve.base.safe_text import lf

MAX_BYTES = 1024 * 1024
# The encodings that people's editors save in. Among all that exist, a short text fits too many.
ENCODINGS = [
    *("utf_16", "utf_16_le", "utf_16_be", "utf_32"),
    *("cp1252", "cp1250", "cp1254"),  # Latin
    *("cp1251", "koi8_r", "cp1253", "cp1255", "cp1256"),  # Cyrillic, Greek, Hebrew and Arabic
    *("gb18030", "big5", "cp932", "euc_jp", "cp949"),  # Chinese, Japanese and Korean
]
WESTERN = "cp1252"
BOM = "\ufeff"
DOCUMENTS = (b"%PDF-", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"{\\rtf")  # PDF, .odt, .doc, RTF
BINARY = re.compile(r"[\x00-\x06\x0e-\x19]")  # control characters that no text has


class Encoding(NamedTuple):
    codec: str = "utf-8"
    bom: bytes = b""

    def encode(self, text: str) -> bytes:
        return self.bom + text.encode(self.codec)


def read_file(path: Path, codec: str = "") -> tuple[str, Encoding]:
    """Read text with its line ends untouched, and the encoding that gives back the same bytes."""
    return decode_file(read_start(path), str(path), codec)


def decode_file(data: bytes, path: str, codec: str = "") -> tuple[str, Encoding]:
    if data.startswith(DOCUMENTS):
        raise InputError(
            f"{path} is a PDF or office document. "
            "Save it as .docx, text or Markdown first (pandoc, pdftotext)."
        )
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} is over 1 MB. Split it and give one part at a time.")
    if not codec:
        refuse_damaged_utf8(data, path)
    kind = codec or "text"
    codec = with_byte_order(codec or detect_codec(data), data)
    with suppress(UnicodeError):
        text = data.decode(codec)
        encoding = Encoding(codec, BOM.encode(codec) if text.startswith(BOM) else b"")
        text = text.removeprefix(BOM)
        if not BINARY.search(text) and encoding.encode(text) == data:
            return text, encoding
    raise InputError(
        f"{path} is binary, or cannot be read as {kind} and written back unchanged. "
        "Save it as UTF-8 text."
    )


def read_start(path: Path, most: int = MAX_BYTES) -> bytes:
    """A file's bytes, up to one more than we take."""
    try:
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path.")
        if not path.is_file():
            raise InputError(f"{path} is not a file. Check the path.")
        with path.open("rb") as file:
            return file.read(min(most, path.stat().st_size + MAX_BYTES) + 1)
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Check the path and its permissions."
        ) from error


def is_utf8(data: bytes) -> bool:
    return b"\0" not in data and data.decode(errors="ignore").encode() == data


def is_unicode(data: bytes) -> bool:
    """Whether bytes are UTF-8, or look like UTF-16 or UTF-32."""
    boms = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    return is_utf8(data) or b"\0" in data or data.startswith(boms)


def refuse_damaged_utf8(data: bytes, path: str) -> None:
    """Text that is mostly UTF-8 is in no other encoding, however well one may seem to fit."""
    if is_unicode(data):
        return
    text = data.decode(errors="surrogateescape")
    stray = list(re.finditer("[\udc80-\udcff]", text))
    sound = len(re.findall("[^\x00-\x7f\udc80-\udcff]", text))
    if stray and sound >= len(stray):
        line = text.count("\n", 0, stray[0].start()) + 1
        byte = stray[0][0].encode(errors="surrogateescape").hex().upper()
        raise InputError(
            f"{path} is UTF-8, but line {line} has a stray byte, 0x{byte}. "
            "Retype or delete that character. If the file is in another encoding, give --encoding."
        )


def detect_codec(data: bytes) -> str:
    if is_utf8(data):
        return "utf-8"
    from charset_normalizer import from_bytes

    matches = from_bytes(data, cp_isolation=ENCODINGS, preemptive_behaviour=False)
    best = matches.best()
    if best is None:
        return WESTERN
    # It breaks ties by name, and so calls most Western text cp1250, in which our "è" is "č".
    for match in matches:
        is_as_likely = best.encoding in ("cp1250", "cp1254") or match.chaos <= best.chaos
        is_as_coherent = match.coherence >= best.coherence - 0.05
        if WESTERN in match.could_be_from_charset and is_as_likely and is_as_coherent:
            return WESTERN
    return best.encoding


def with_byte_order(codec: str, data: bytes) -> str:
    """The name of a codec that neither reads nor writes a BOM by itself."""
    name = codecs.lookup(codec).name.removesuffix("-sig")
    if name not in ("utf-16", "utf-32"):
        return name
    return f"{name}-be" if data.startswith(BOM.encode(f"{name}-be")) else f"{name}-le"


def read_text(path: str | Path) -> str:
    """Read a text file as people save them, with LF line ends. Raises InputError if it is none."""
    text, _ = read_file(Path(path))
    return lf(text)


def write_whole(path: Path, data: bytes) -> None:
    """Replace a file in one step, so that a kill leaves the old content or the new."""
    partial_file = path.with_name(f".{path.name}.partial")
    try:
        with partial_file.open("wb") as file:
            if path.exists():
                shutil.copymode(path, partial_file)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial_file.replace(path)
    finally:
        with suppress(OSError):
            partial_file.unlink()


def nearest_existing(path: Path) -> Path:
    """The path itself where it exists, or else the nearest one above it that does."""
    return next(place for place in (path, *path.absolute().parents) if place.exists())
