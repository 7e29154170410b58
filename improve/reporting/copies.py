"""The copy of a Word file that shows a run's result, and the comments in it."""

from __future__ import annotations

import itertools
import zipfile
from collections.abc import Callable, Iterator
from io import BytesIO
from pathlib import Path

from improve.base.errors import InputError, Refused, RunFailed
from improve.base.safe_text import digest
from improve.reporting.remarks import remarks_on
from improve.store.working import WorkingFiles
from improve.text.files import write_whole


def write_copies(working: WorkingFiles, say: Callable[[str], None]) -> None:
    """Write each Word file again in the results folder, as --apply would leave it."""
    state = working.state
    for path in state.champion.files:
        if working.artifact.branch_path(path) == path:
            continue
        copy = place_for_copy(working, path)
        try:
            if copy.exists() and not is_as_written(copy):
                kept = copy.rename(next(free_names(copy)))
                say(f"{copy} was saved by another program, so it is kept as {kept}.")
            copy.unlink(missing_ok=True)  # an outdated copy is worse than none
            copy.parent.mkdir(parents=True, exist_ok=True)
            write_whole(copy, stamped(as_if_applied(working, path)))
        except OSError as error:
            say(f"{copy} could not be written: {error.strerror}. Close it, and run this again.")
        except Refused as refusal:
            say(f"{copy} was not written, since {refusal}. Drop that edit, with --review.")
        except (InputError, RunFailed) as error:
            say(f"{copy} was not written. {error}")
        else:
            if state.has_result or state.held:
                say(f"Word:    {copy}")


def place_for_copy(working: WorkingFiles, path: str) -> Path:
    copy = working.ledger.file(Path(path).suffix.removeprefix(".").lower())
    source = working.artifact.root / path
    if len(working.state.champion.files) > 1:
        return working.ledger.file("files") / path
    if copy.exists() and source.exists() and copy.samefile(source):
        return copy.with_stem(f"{copy.stem}-improved")  # the results folder is the file's own
    return copy


def as_if_applied(working: WorkingFiles, path: str) -> bytes:
    merged = working.merged_with({path: working.state.champion.files[path]})
    files = {path: merged[path][1] if merged else working.artifact.containers[path].text}
    return working.artifact.encode(files, remarks_on(working.ledger, files))[path]


def free_names(copy: Path) -> Iterator[Path]:
    names = (copy.with_stem(f"{copy.stem}-edited{n}") for n in itertools.count(1))
    return (name for name in names if not name.exists())


def stamp_of(archive: zipfile.ZipFile) -> bytes:
    return digest([(entry.filename, entry.CRC) for entry in archive.infolist()]).encode()


def stamped(data: bytes) -> bytes:
    """With a digest of its parts as the archive's comment, which tells it from an edited copy."""
    file = BytesIO(data)
    with zipfile.ZipFile(file, "a") as archive:
        archive.comment = stamp_of(archive)
    return file.getvalue()


def is_as_written(copy: Path) -> bool:
    try:
        with zipfile.ZipFile(copy) as archive:
            return archive.comment == stamp_of(archive)
    except zipfile.BadZipFile:
        return False
